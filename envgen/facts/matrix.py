"""Loads matrix.toml and constraints.toml, with a team's overrides, and answers lookups on them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import tomli
from packaging.version import Version

from envgen import resources
from envgen.facts import schema
from envgen.facts.builds import Series, builds_of, series_of
from envgen.facts.constraints import Constraint
from envgen.model.build import Build, BuildSource, GpuCode
from envgen.model.platform import Platform
from envgen.model.stack import Target
from envgen.model.tables import convert, merged
from envgen.model.versions import Driver, minor, newest_minor, requirement_name, runs_on

T = TypeVar("T")
CONSTRAINTS = Path(__file__).with_name("constraints.toml")


class Table(Generic[T]):
    """A top-level table, parsed when it is first used. Most commands need a third of the file."""

    def __init__(self, kind: type[T]) -> None:
        self.kind = kind

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, matrix: "Matrix", owner: type) -> T:
        value = matrix.__dict__[self.name] = matrix.table(self.name, self.kind)
        return value


class Matrix:
    """Everything that envgen knows. Get one from `load_matrix`."""

    defaults = Table(schema.Defaults)
    platforms = Table(dict[str, Platform])
    pythons = Table(dict[Version, str])
    architectures = Table(dict[str, schema.Architecture])
    arm = Table(schema.Arm)
    cards = Table(dict[Version, dict[str, str]])
    families = Table(dict[int, schema.Family])
    libraries = Table(dict[Version, dict[str, tuple[str, ...]]])
    cuda = Table(dict[Version, schema.Toolkit])
    cudnn = Table(dict[Version, schema.Cudnn])
    cudnn_parts = Table(dict[int, tuple[str, ...]])
    frameworks = Table(dict[str, schema.FrameworkFacts])
    constraints = Table(dict[str, Constraint])
    packages = Table(schema.Packages)
    companions = Table(dict[str, dict[str, tuple[str, ...]]])
    companion_reach = Table(dict[str, schema.Reach])
    companion_pythons = Table(dict[str, dict[str, Version]])
    foreign = Table(schema.Foreign)

    def __init__(self, overrides: dict[str, Any]) -> None:
        text = "\n".join(path.read_text(encoding="utf-8") for path in (resources.MATRIX, CONSTRAINTS))
        self.overrides = overrides
        self.without_added_builds = self
        self._sections: dict[str, str] = defaultdict(str)
        self._builds: dict[str, list[Build]] = {}
        self._first_toolkits: dict[Version, Version] = {}
        self._library_sets: dict[tuple[int, ...], Version | None] = {}
        # Each piece runs from one [table] to the next, and is filed under the first word of that name.
        pieces = re.split(r"\n(?=\[(\w+))", text)
        for name, piece in zip(pieces[1::2], pieces[2::2], strict=True):
            self._sections[name] += piece + "\n"

    def table(self, name: str, kind: type[T]) -> T:
        """Raises TableError where the overrides are wrong."""
        return convert(self._parsed(name), kind, "matrix", name)

    def _parsed(self, name: str) -> object:
        return merged(tomli.loads(self._sections[name]), self.overrides).get(name, {})

    # Builds.

    def series(self, framework: str) -> dict[str, Series]:
        return series_of(framework, self._parsed(framework))

    def builds(self, framework: str) -> list[Build]:
        """The newest release first."""
        if framework not in self._builds:
            tables = self.series(framework).values()
            self._builds[framework] = builds_of(self.frameworks[framework], tables, self.pythons)
        return self._builds[framework]

    def with_builds(self, added: Sequence[Build]) -> "Matrix":
        """A copy that knows these too. They are later patches, see resolve/patches.py."""
        other = copy(self)
        other._builds = dict(self._builds)
        for framework in {build.framework for build in added}:
            builds = [*self.builds(framework), *(build for build in added if build.framework == framework)]
            other._builds[framework] = sorted(builds, key=lambda build: build.version, reverse=True)
        return other

    def gpu_wheels(self, framework: str) -> list[Build]:
        """PyPI's builds with GPU code, the newest release first."""
        return [build for build in self.builds(framework) if build.gpu and build.source == BuildSource.PYPI]

    def gpu_wheel(self, framework: str, version: Version) -> Build | None:
        """That of the release, or failing that the newest of its series."""
        series = [build for build in self.gpu_wheels(framework) if minor(build.version) == minor(version)]
        exact = [build for build in series if build.version == version]
        return next(iter(exact or series), None)

    # Packages.

    def python_in_use(self, day: date) -> Version | None:
        """The newest that had been out long enough for packages to support it. None before the first."""
        settled = day - timedelta(self.defaults.python_settles_days)
        return max((python for python, out in self.pythons.items() if date.fromisoformat(out) <= settled), default=None)

    def pip_name(self, conda_name: str) -> str:
        return self.packages.pip_names.get(conda_name) or requirement_name(conda_name)

    def framework_of(self, package: str) -> str | None:
        """The framework that a package of this name is, or is a part of."""
        for framework, names in self.packages.names.items():
            if package in names:
                return framework
        return None

    # Platforms and cards.

    @property
    def default_platform(self) -> Platform:
        return self.platforms[self.defaults.platform]

    def cuda_platform(self, target: Target) -> Platform:
        """The platform whose file names to use, also where the target's is unknown."""
        platform = target.platform
        if not (platform and platform.has_cuda):
            return self.default_platform
        return self.platforms[platform.cuda_like or platform.name]

    def driver_platform(self, target: Target) -> str:
        """Whose driver numbers count. Under WSL2 they are those of Windows."""
        platform = self.cuda_platform(target)
        return platform.wsl_host if target.wsl and platform.wsl_host else platform.name

    @cached_property
    def architecture_of(self) -> dict[Version, schema.Architecture]:
        return {capability: arch for arch in self.architectures.values() for capability in arch.capabilities}

    @cached_property
    def served(self) -> frozenset[Version]:
        """The capabilities that some release has native code for. The default framework spans all but Arm's."""
        codes = {code for build in self.builds(self.defaults.framework) if build.gpu for code in build.gpu.sass}
        served = {cc for cc in self.architecture_of if any(runs_on(code, cc) for code in codes)}
        return frozenset(served | self.architecture_of.keys() & self.arm.capabilities)

    def is_served(self, capability: Version) -> bool:
        return capability in self.served

    def served_capabilities(self, architecture: schema.Architecture) -> tuple[Version, ...]:
        """What the name of an architecture stands for. Cards that come only with an Arm processor are not meant."""
        return tuple(cc for cc in architecture.capabilities if self.is_served(cc) and cc not in self.arm.capabilities)

    def card_title(self, capability: Version) -> str:
        return f"{self.architecture_of[capability].title} (compute capability {capability})"

    def first_toolkit_naming(self, capability: Version) -> Version:
        return self.architecture_of[capability].capabilities[capability]

    def first_toolkit_running(self, capability: Version) -> Version:
        if capability not in self._first_toolkits:
            codes = [code for code in self.architecture_of if runs_on(code, capability)]
            self._first_toolkits[capability] = min(map(self.first_toolkit_naming, codes))
        return self._first_toolkits[capability]

    def first_driver(self, capability: Version, platform: str) -> Driver | None:
        return self.architecture_of[capability].first_driver.get(capability, {}).get(platform)

    # CUDA and cuDNN. A bare major, which stands for its newest minor, has no row of its own.

    def toolkit(self, cuda: Version) -> schema.Toolkit | None:
        return self.cuda.get(Version(f"{cuda.major}.{cuda.minor}")) if len(cuda.release) > 1 else None

    def cudnn_package(self, cudnn: Version) -> schema.Cudnn | None:
        return self.cudnn.get(Version(f"{cudnn.major}.{cudnn.minor}")) if len(cudnn.release) > 1 else None

    def library_set(self, cuda: Version) -> Version | None:
        """The first toolkit that has the same library names as this one."""
        if cuda.release not in self._library_sets:  # Not by version, since 12 equals 12.0.
            same_family = [first for first in self.libraries if first.major == cuda.major]
            reached = [first for first in same_family if minor(first) <= newest_minor(cuda)]
            self._library_sets[cuda.release] = max(reached, default=None)
        return self._library_sets[cuda.release]

    def cuda_libraries(self, cuda: Version, platform: str) -> tuple[str, ...]:
        first = self.library_set(cuda)
        return self.libraries[first].get(self.platforms[platform].cuda_like or platform, ()) if first else ()

    def cudnn_library(self, cudnn: Version, platform: str) -> str:
        return self.platforms[platform].cudnn_library.replace("{major}", str(cudnn.major))

    def libraries_opened(self, gpu: GpuCode, platform: str) -> tuple[str, ...]:
        return (*self.cuda_libraries(gpu.cuda, platform), self.cudnn_library(gpu.cudnn, platform))

    def minimum_driver(self, cuda: Version, platform: str) -> Driver | None:
        """The oldest driver that runs this CUDA's native code."""
        toolkit, family = self.toolkit(cuda), self.families.get(cuda.major)
        drivers = [toolkit and toolkit.driver.get(platform), family and family.floor.get(platform)]
        return min((driver for driver in drivers if isinstance(driver, Driver)), default=None)


def load_matrix() -> Matrix:
    """envgen's own facts."""
    return Matrix({})
