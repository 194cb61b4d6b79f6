"""What envgen asks of a framework. The defaults suit one whose facts are all in matrix.toml."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import field
from typing import ClassVar

from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.facts.schema import AndCuda
from envgen.model.build import Build
from envgen.model.codes import Code, StackCode
from envgen.model.findings import Finding
from envgen.model.packages import Line
from envgen.model.records import frozen
from envgen.model.stack import Stack, Target


@frozen(kw_only=True)
class Packaging:
    """All names are as pip spells them, and may use * and ?."""

    # From pip.
    parts: tuple[str, ...] = ()  # Distributions that its main one installs, which are no second copy of it.
    core: str = ""  # A part without which it cannot be imported.
    plugins: tuple[str, ...] = ()  # Distributions that add the GPU code.
    large_parts: tuple[str, ...] = ()  # Others that come with a release, and change only with it.
    stubs: Mapping[str, Version] = field(default_factory=dict)  # Names that end in an empty release.
    cuda_extra: str = ""  # Adds NVIDIA's wheels to a build that has no CUDA of its own.
    cuda_extra_facts: AndCuda | None = None
    compiles_from: Version | None = None  # From this release on, any training needs ptxas and libdevice.

    # From conda.
    for_gpu: tuple[str, ...] = ()  # Packages that ask for the build with GPU code.
    for_cpu: tuple[str, ...] = ()
    switch: str = ""  # A package whose build string chooses between the two.
    channel: str = ""  # Its makers' own.
    cuda_selector: str = ""  # A package of that channel, whose version is the CUDA's.
    anaconda_cuda: Mapping[Version, Version] = field(default_factory=dict)  # By series, where it is not the wheel's.
    anaconda_cpu_only: tuple[Version, ...] = ()  # Series that have no GPU code on Windows, under any name.


@frozen()
class Move:
    """What it takes to run code for one release on another."""

    remark: str
    switches: tuple[str, ...]


class Framework:
    name: ClassVar[str]  # Of its option, its tables in matrix.toml, its module and its usual distribution.
    help: ClassVar[str]
    uses_xla: ClassVar[bool] = False  # It compiles kernels as it runs, with ptxas and libdevice.
    mixed_precision: ClassVar[str]  # How its users have it compute in float16.
    switches: ClassVar[Mapping[str, str]] = {}  # Options of its own that take no value, each with its help.
    duplicate_code: ClassVar[Code] = StackCode.DUPLICATE_FRAMEWORK

    def distribution(self, matrix: Matrix, build: Build, extras: Collection[str]) -> str:
        """The name to install the build under, beside pip packages of those names."""
        return build.distributions[0]

    def objection_to(self, matrix: Matrix, build: Build, extra: str) -> str:
        """Why a package of that name cannot stand beside the build, for a reason that no rule has. Else empty."""
        return ""

    def packaging(self, matrix: Matrix) -> Packaging:
        """What `check` must know to read other people's files."""
        return Packaging()

    def own_rules(self, matrix: Matrix, build: Build, stack: Stack, target: Target) -> Iterator[Finding]:
        """The rules that hold for this framework alone."""
        return iter(())

    def variables(self, build: Build, stack: Stack, switches: Collection[str]) -> dict[str, str]:
        """Environment variables that the runtime wheel sets, unless the user has."""
        return {}

    def packages_for(self, matrix: Matrix, build: Build, switches: Collection[str]) -> list[Line]:
        """The pip packages that its switches call for."""
        return []

    def runtime_modules(self, build: Build, switches: Collection[str]) -> list[str]:
        """Modules of envgen/runtime that its switches have Python import at every start."""
        return []

    def on_moving(self, wanted: Version, offered: Version) -> Move | None:
        """For a user who asked for one release and is offered another. None where the code runs as it is."""
        return None

    def compiles_by_default(self, matrix: Matrix, version: Version | None) -> bool:
        """Whether ordinary training goes through its compiler, so that none runs where that is broken."""
        return self.uses_xla

    def finds_compiler_wheel(self, matrix: Matrix, version: Version) -> bool:
        """Whether its XLA looks in NVIDIA's wheel for ptxas and libdevice, with no help."""
        return self.uses_xla
