"""Gathers the evidence: one run of the probe for each framework, and from them a Stack."""

import re
from pathlib import Path

from packaging.version import Version

from envgen.diagnose.verify.builds import InstalledFramework, build_of, installed_frameworks, packaged_version
from envgen.diagnose.verify.context import Context
from envgen.diagnose.verify.environment import Environment
from envgen.diagnose.verify.probing import ProbeRun, Step
from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS
from envgen.model.build import Build
from envgen.model.records import frozen
from envgen.model.stack import Stack
from envgen.model.versions import cudnn_version
from envgen.resolve.wishes import extras_of, is_users_own_build


@frozen(kw_only=True)
class Examined:
    """A framework, and what the probe saw of it."""

    installed: InstalledFramework
    build: Build | None
    run: ProbeRun
    after: tuple[str, ...]  # The titles of the frameworks that were imported before it.
    is_compiled: bool  # The probe was asked for a compiled step.
    compiles_by_default: bool  # So without its compiler, no ordinary training runs.

    @property
    def title(self) -> str:
        return self.installed.title

    @property
    def load(self) -> Step:
        return self.run.steps.get("load") or self.run.steps.get("start") or {"failure": "Python ended early"}

    @property
    def libraries(self) -> dict[str, Step]:
        """By the names that it opens: each with its "path", or else an "error"."""
        return dict(self.run.steps.get("libraries", {}).get("libraries", {}))


class Examiner:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.matrix, self.environment, self.target = context.matrix, context.environment, context.target

    def examine_all(self) -> list[Examined]:
        """Each is imported after all the others, for that is when it can get their libraries and not its own."""
        frameworks, examined = list(installed_frameworks(self.matrix, self.environment)), []
        for installed in frameworks:
            others = [other for other in frameworks if other is not installed and not other.is_incidental]
            one = self._examine(installed, others)
            if "failure" in one.run.steps.get("others", {}):  # That is told in the other's own turn.
                one = self._examine(installed, [])
            is_as_asked = "failure" not in one.load and installed.framework in self._asked_for_the_cpu()
            if one.load.get("has_gpu_code") or not (installed.is_incidental or is_as_asked):
                examined.append(one)
        return examined

    def _asked_for_the_cpu(self) -> set[str | None]:
        """Such as --pip tensorflow-cpu, which loads the data for a framework on the card."""
        request = self.context.made_with
        if not request or self.target.cpu_only:
            return set()
        own = [extra for extra in extras_of(request) if is_users_own_build(self.matrix, extra)]
        return {self.matrix.framework_of(extra.name) for extra in own if re.search(r"cpu\b", extra.text)}

    def _examine(self, installed: InstalledFramework, others: list[InstalledFramework]) -> Examined:
        expected = build_of(self.matrix, self.environment, installed, {}, self.target)
        framework = FRAMEWORKS[installed.framework]
        by_default = framework.compiles_by_default(self.matrix, installed.version)
        # For the CPU, an optional compiler may need a C++ compiler, which nobody should miss.
        is_compiled = by_default or self.context.device == "gpu"
        settings = {
            "framework": installed.framework,
            "libraries": self._library_names(expected),
            "others": {
                other.framework: self._library_names(build_of(self.matrix, self.environment, other, {}, self.target))
                for other in others
            },
            "device": self.context.device,
            "mixed": bool(self.context.tensor_cores),
            "compile": is_compiled,
        }
        run = self.context.probe.run("framework", settings, installed.title)
        return Examined(
            installed=installed,
            build=build_of(self.matrix, self.environment, installed, run.steps.get("load", {}), self.target),
            run=run,
            after=tuple(other.title for other in others),
            is_compiled=is_compiled,
            compiles_by_default=by_default,
        )

    def _library_names(self, build: Build | None) -> tuple[str, ...]:
        if self.target.cpu_only or not (build and build.gpu):
            return ()
        return self.matrix.libraries_opened(build.gpu, self.matrix.cuda_platform(self.target).name)


def stack_of(matrix: Matrix, environment: Environment, examined: list[Examined], *, allow_jit: bool) -> Stack:
    """What was seen of the software, for the rules."""
    packages = {name: f"=={one.version}" for name, one in environment.by_name.items() if one.version}
    return Stack(
        builds=tuple(one.build for one in examined if one.build),
        python=environment.python,
        cuda=_cuda(matrix, environment, examined),
        cudnn=_cudnn(matrix, environment, examined),
        packages=packages,
        installed=True,
        lists_all=True,
        allow_jit=allow_jit,
    )


def _cuda(matrix: Matrix, environment: Environment, examined: list[Examined]) -> Version | None:
    codes = [one.build.gpu for one in examined if one.build and one.build.gpu]
    if fixed := [gpu.cuda for gpu in codes if gpu.is_fixed]:
        return fixed[0]
    paths = [library.get("path") for one in examined for name, library in one.libraries.items() if "cudart" in name]
    if not codes or any(path and not environment.holds(Path(path)) for path in paths):
        return None  # It took a CUDA of the system's, so the environment's packages say nothing.
    return packaged_version(environment, matrix.foreign.cuda, codes[0].cuda)


def _cudnn(matrix: Matrix, environment: Environment, examined: list[Examined]) -> Version | None:
    """The oldest that any framework has loaded, or else the one that is installed."""
    told = [library["version"] for one in examined for library in one.libraries.values() if "version" in library]
    if told:
        return cudnn_version(str(min(told)))
    codes = [one.build.gpu for one in examined if one.build and one.build.gpu]
    if not codes or any(gpu.is_fixed for gpu in codes):
        return None
    return packaged_version(environment, matrix.foreign.cudnn, codes[0].cudnn)
