"""Which frameworks an environment has, and the builds and the stack that they stand for before the rules."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from packaging.version import Version

from envgen.diagnose.verify.environment import Distribution, Environment
from envgen.diagnose.verify.probing import Step
from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS
from envgen.install.inventory import CondaPackage
from envgen.model.build import Build, BuildSource, GpuCode, Supplier
from envgen.model.codes import RequestCode
from envgen.model.findings import Finding
from envgen.model.records import frozen
from envgen.model.stack import Target
from envgen.model.text import listed
from envgen.model.versions import cudnn_version, is_conda_gpu_build, matches, minor, version_or_none, without_patch


@frozen(kw_only=True)
class InstalledFramework:
    """A framework as the records of pip and conda show it."""

    framework: str
    title: str
    distribution: Distribution
    rivals: tuple[Distribution, ...]  # Others that hold the same files.
    conda: CondaPackage | None  # The package of conda's that brought it.
    conda_has_gpu_code: bool
    is_incidental: bool  # Another framework requires it, so nobody may have meant to use it.

    @property
    def version(self) -> Version | None:
        return version_or_none(self.conda.version) if self.conda else self.distribution.version

    def __str__(self) -> str:
        return f"{self.distribution.name} {self.version or ''}".strip()


def installed_frameworks(matrix: Matrix, environment: Environment) -> Iterator[InstalledFramework]:
    for framework in FRAMEWORKS:
        holders = _holders(matrix, environment, framework)
        if not holders:
            continue
        first, facts = holders[0], matrix.frameworks[framework]
        parts = [
            one for name, one in environment.conda.items() if matrix.framework_of(matrix.pip_name(name)) == framework
        ]
        requirers = [environment.by_name[name] for name in facts.incidental_to if name in environment.by_name]
        yield InstalledFramework(
            framework=framework,
            title=facts.title,
            distribution=first,
            rivals=tuple(other for other in holders[1:] if _overwrites(first, other, framework)),
            conda=environment.conda_owner(first, parts),
            conda_has_gpu_code=any(is_conda_gpu_build(part.record.stem.rpartition("-")[2]) for part in parts),
            is_incidental=any(requirer.requires(framework) for requirer in requirers),
        )


def _holders(matrix: Matrix, environment: Environment, framework: str) -> list[Distribution]:
    """Those that give the framework's module, the one whose files count first."""
    names = {framework, *matrix.frameworks[framework].aliases}
    module = f"{framework}/__init__.py"
    holders = [one for one in environment.distributions if one.name in names or module in one.files]
    # On some platforms the usual name is an empty package that requires the real one.
    return sorted(holders, key=lambda one: (environment.sites.index(one.site), module not in one.files))


def _overwrites(first: Distribution, other: Distribution, framework: str) -> bool:
    if other.site != first.site:
        return False  # It is only hidden.
    return other.version != first.version or f"{framework}/__init__.py" in first.files & other.files


def own_findings(matrix: Matrix, installed: InstalledFramework) -> Iterator[Finding]:
    """What is wrong with the installation itself, before any rule."""
    if installed.rivals:
        names = listed([installed.distribution, *installed.rivals])
        message = f"There is more than one {installed.title}: {names}. They overwrite each other's files."
        yield Finding(FRAMEWORKS[installed.framework].duplicate_code, "error", message)
    elif not _of_its_series(matrix, installed):
        message = f"{installed} is outside envgen's matrix, so only part of it could be checked."
        yield Finding(RequestCode.UNKNOWN_VERSION, "warning", message)


def build_of(
    matrix: Matrix, environment: Environment, installed: InstalledFramework, said: Step, target: Target
) -> Build | None:
    """The matrix's nearest build, corrected by what the framework `said` as it loaded. None if too little is known."""
    version = installed.version
    if not version:
        return None
    has_gpu_code = said.get("has_gpu_code", installed.conda_has_gpu_code if installed.conda else None)
    if has_gpu_code is False and (for_wsl := _build_for_wsl(matrix, installed, version, target)):
        return for_wsl
    known = _nearest(matrix, installed, has_gpu_code, _toolkit(said), target)
    gpu = None
    if has_gpu_code or (has_gpu_code is None and known and known.gpu):
        gpu = _gpu_code(matrix, environment, installed, known, said)
        if not gpu:
            return None
    elif has_gpu_code is None and not known:
        return None
    bare = Build(
        framework=installed.framework,
        title=installed.title,
        version=version,
        label="installed",
        source=BuildSource.PYPI,
        distributions=(installed.distribution.name,),
        pythons={},
        gpu=None,
    )
    build = replace(known or bare, version=Version(version.base_version), local=version.local or "", gpu=gpu)
    if installed.conda and build.source != BuildSource.CONDA:
        # conda's builds state their own requirements to conda, and those are not the wheel's.
        build = replace(build, source=BuildSource.CONDA, requirements=(), python_requirements={}, nvidia=(), glibc=None)
    # It is here, so there is such a build for this platform and this Python.
    return replace(build, pythons={target.platform_name or "": (without_patch(environment.python),)})


def _build_for_wsl(matrix: Matrix, installed: InstalledFramework, version: Version, target: Target) -> Build | None:
    """Where Windows has no GPU build of the release at all, the rules explain that from Linux's."""
    if target.cpu_only or not (target.platform and target.platform.wsl_guest):
        return None
    if any(build.gpu and target.platform.name in build.pythons for build in _of_its_series(matrix, installed)):
        return None
    return matrix.gpu_wheel(installed.framework, version)


def _of_its_series(matrix: Matrix, installed: InstalledFramework) -> list[Build]:
    version = installed.version
    return [build for build in matrix.builds(installed.framework) if version and minor(build.version) == minor(version)]


def _nearest(
    matrix: Matrix, installed: InstalledFramework, has_gpu_code: bool | None, cuda: Version | None, target: Target
) -> Build | None:
    """Each likeness narrows the choice, unless no build has it."""
    version = installed.version
    likenesses: list[Callable[[Build], bool]] = [
        lambda build: bool(build.gpu) == has_gpu_code,
        lambda build: bool(build.gpu and cuda and build.gpu.cuda.major == cuda.major),
        lambda build: (build.source == BuildSource.CONDA) == bool(installed.conda),
        lambda build: bool(version and build.version.release == version.release),
        lambda build: installed.distribution.name in build.distributions,
        lambda build: bool(version and build.local == (version.local or "")),
        lambda build: bool(build.gpu and cuda and minor(build.gpu.cuda) == minor(cuda)),
        lambda build: target.platform_name in build.pythons,
        lambda build: bool(build.gpu) != target.cpu_only,
    ]
    builds = _of_its_series(matrix, installed)
    for likeness in likenesses:
        builds = list(filter(likeness, builds)) or builds
    return next(iter(builds), None)


def _gpu_code(
    matrix: Matrix, environment: Environment, installed: InstalledFramework, known: Build | None, said: Step
) -> GpuCode | None:
    """The matrix has read the wheels themselves, so it beats what such a wheel only claims."""
    recorded = known.gpu if known else None
    version = installed.version
    is_that_wheel = known and version and not installed.conda and known.full_version == str(version)
    if recorded and is_that_wheel and not said.get("is_exact"):
        return recorded
    cuda, cudnn = _toolkit(said), _cudnn(said)
    sass, ptx = _architectures(said, "sm_"), _architectures(said, "compute_")
    if not said.get("is_exact"):
        sass = tuple(sorted({*sass, *ptx}))  # There, compute_80 asks for native code as well.
    if installed.conda:  # conda has installed the versions that the build asked for.
        cuda = cuda or packaged_version(environment, matrix.foreign.cuda, None)
        cudnn = cudnn or packaged_version(environment, matrix.foreign.cudnn, None)
    if recorded:
        cuda, cudnn = cuda or recorded.cuda, cudnn or recorded.cudnn
        if not sass:
            sass, ptx = recorded.sass, recorded.ptx
    if not (cuda and cudnn and sass):
        return None
    supplier = recorded.supplier if recorded and not installed.conda else Supplier.CONDA
    return GpuCode(
        cuda=cuda, cudnn=cudnn, supplier=supplier, sass=sass, ptx=ptx, floats=bool(recorded and recorded.floats)
    )


def _toolkit(said: Step) -> Version | None:
    """Windows builds give 11.2 as 64_112, which is no version."""
    version = version_or_none(str(said.get("cuda")))
    return without_patch(version) if version else None


def _cudnn(said: Step) -> Version | None:
    version = cudnn_version(str(said.get("cudnn")))
    return without_patch(version) if version else None


def _architectures(said: Step, start: str) -> tuple[Version, ...]:
    numbers = re.findall(rf"\b{start}(\d+)(\d)", " ".join(said.get("architectures", ())))
    return tuple(sorted({Version(f"{major}.{last}") for major, last in numbers}))


def packaged_version(environment: Environment, names: tuple[str, ...], wanted: Version | None) -> Version | None:
    """The version of CUDA or cuDNN by the packages of those names. Of several, one of the major that is `wanted`."""
    versions = [one.version for one in environment.by_name.values() if matches(one.name, names)]
    versions += [version_or_none(one.version) for one in environment.conda.values() if matches(one.name, names)]
    known = [without_patch(version) for version in versions if version]
    fitting = [version for version in known if wanted and version.major == wanted.major]
    return next(iter(fitting or known), None)
