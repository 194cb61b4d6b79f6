"""A build: one release of one framework, in one variant."""

from collections.abc import Mapping
from dataclasses import field
from enum import StrEnum
from fnmatch import fnmatchcase

from packaging.version import Version

from envgen.model.records import frozen, table
from envgen.model.versions import requirement_name, runs_on, specifier_of, without_patch


class BuildSource(StrEnum):
    """Where a build comes from."""

    PYPI = "pypi"
    CONDA = "conda"
    INDEX = "index"  # The framework's own.


class Supplier(StrEnum):
    """Who supplies a build's CUDA libraries."""

    CONDA = "conda"
    WHEELS = "wheels"  # NVIDIA's.
    ITSELF = "itself"


@frozen(kw_only=True)
class GpuCode:
    """What a build holds for NVIDIA cards, and the CUDA that it was made with."""

    cuda: Version
    cudnn: Version
    supplier: Supplier
    sass: tuple[Version, ...]  # Native code, by compute capability.
    ptx: tuple[Version, ...]  # Code that the driver can compile at start-up.
    floats: bool = False  # It takes the newest of NVIDIA's wheels, and pins none.
    rpath: bool = False  # It finds conda's libraries with no help.

    @property
    def is_fixed(self) -> bool:
        """Whether the build brings exactly one CUDA, so that there is nothing to choose."""
        return self.supplier != Supplier.CONDA and not self.floats

    def is_native(self, capability: Version) -> bool:
        return any(runs_on(code, capability) for code in self.sass)

    def can_compile_for(self, capability: Version) -> bool:
        return any(code <= capability for code in self.ptx)


@table
class Build:
    """The matrix makes each build once, so builds compare by identity. matrix.toml explains the fields."""

    framework: str
    title: str
    version: Version
    label: str  # Tells it from the other builds of its release.
    source: BuildSource
    distributions: tuple[str, ...]  # The names that it is published under, the usual one first.
    pythons: Mapping[str, tuple[Version, ...]]  # By platform.
    gpu: GpuCode | None
    date: str = ""
    glibc: Version | None = None
    macos: Version | None = None
    requirements: tuple[str, ...] = ()  # A later one replaces an earlier one of the same name.
    python_requirements: Mapping[Version, tuple[str, ...]] = field(default_factory=dict)
    nvidia: tuple[str, ...] = ()
    bundled: Mapping[str, str] = field(default_factory=dict)  # Versions of the packages that are released with it.
    without: tuple[str, ...] = ()  # Those of them that it does not come with.
    excludes: tuple[str, ...] = ()  # Those of `without` for which no release from elsewhere will do either.
    extra: str = ""
    pins: tuple[str, ...] = ()
    local: str = ""
    conda_build: str = ""
    conda: tuple[str, ...] = ()
    flawed: Mapping[str, str] = field(default_factory=dict)  # Patterns of conda's build strings, each with its flaw.
    unproven: str = ""

    def __str__(self) -> str:
        return f"{self.title} {self.full_version}"

    __repr__ = __str__

    @property
    def full_version(self) -> str:
        return f"{self.version}+{self.local}" if self.local else str(self.version)

    def pythons_on(self, platform: str | None) -> tuple[Version, ...]:
        """Oldest first. For a platform that is unknown, or that it lacks, those of all its platforms."""
        if platform and platform in self.pythons:
            return self.pythons[platform]
        return tuple(sorted({python for pythons in self.pythons.values() for python in pythons}))

    def flaw_of(self, conda_build: str) -> str:
        """What is wrong with the package of that build string. Empty where nothing is."""
        return next((flaw for pattern, flaw in self.flawed.items() if fnmatchcase(conda_build, pattern)), "")

    def bounds(self, python: Version | None = None) -> dict[str, str]:
        """Its own requirements, as specifiers by package name. With no Python, those that hold on every one."""
        specifiers = {requirement_name(text): specifier_of(text) for text in self.requirements}
        for own_python, requirements in self.python_requirements.items():
            for text in requirements:
                if not python:
                    specifiers.pop(requirement_name(text), None)
                elif own_python == without_patch(python):
                    specifiers[requirement_name(text)] = specifier_of(text)
        return {name: specifier for name, specifier in specifiers.items() if specifier}
