"""The machine and the software that the rules compare. Whatever is unknown is None or empty."""

from collections.abc import Iterator, Mapping
from dataclasses import field

from packaging.version import Version

from envgen.model.build import Build, BuildSource, GpuCode, Supplier
from envgen.model.platform import Platform
from envgen.model.records import frozen
from envgen.model.text import listed
from envgen.model.versions import Driver


@frozen(kw_only=True)
class Target:
    """A machine: a platform, and either NVIDIA cards with a driver, or no card."""

    capabilities: tuple[Version, ...] = ()  # A stack must suit each of them.
    cpu_only: bool = False  # Known to have no card, as against a card that is unknown.
    platform: Platform | None = None
    driver: Driver | None = None
    wsl: bool = False
    glibc: Version | None = None
    macos: Version | None = None

    @property
    def platform_name(self) -> str | None:
        return self.platform.name if self.platform else None


@frozen(kw_only=True)
class Stack:
    """A Python, one build for each framework, and at most one CUDA.

    A CUDA or cuDNN that is only a major version, such as 12, stands for the newest of that major.
    """

    builds: tuple[Build, ...] = ()
    python: Version | None = None
    cuda: Version | None = None
    cudnn: Version | None = None
    # What is asked of other packages, as specifiers by pip's name. One that is installed is ==VERSION.
    packages: Mapping[str, str] = field(default_factory=dict)
    installed: bool = False  # The packages are there already, so no resolver will refuse them.
    lists_all: bool = False  # A package that is not among them is missing, and not just unknown.
    uses: frozenset[str] = frozenset()  # The dotted names in the project's code, and each start of one.
    allow_jit: bool = False
    lifted_caps: frozenset[str] = frozenset()  # The requirements of the caps that gave way to the user's own bounds.

    def build_of(self, framework: str) -> Build | None:
        return next((build for build in self.builds if build.framework == framework), None)

    def gpu_builds(self) -> Iterator[tuple[Build, GpuCode]]:
        for build in self.builds:
            if build.gpu:
                yield build, build.gpu

    def nvidia_wheels_of(self, build: Build) -> tuple[str, ...]:
        """What a build needs of them. One that brings none also runs on the later ones that another build pins."""
        brings_none = build.gpu and build.gpu.supplier == Supplier.CONDA
        if brings_none and any(gpu.is_fixed for _, gpu in self.gpu_builds()):
            return tuple(text.replace("==", ">=") for text in build.nvidia)
        return build.nvidia

    @property
    def supplier(self) -> Supplier | None:
        """Who supplies the one CUDA. A build that would take conda's takes what another build brings."""
        suppliers = [gpu.supplier for _, gpu in self.gpu_builds()]
        for supplier in suppliers:
            if supplier != Supplier.CONDA:
                return supplier
        return Supplier.CONDA if suppliers else None


@frozen(kw_only=True)
class Choice(Stack):
    """A whole stack, as the resolver returns it. It allows JIT only where it needs it."""

    python: Version

    def __str__(self) -> str:
        names = [
            f"{build} (conda-forge's build)" if build.source == BuildSource.CONDA else build for build in self.builds
        ]
        cuda = f"CUDA {self.cuda}, cuDNN {self.cudnn}" if self.cuda else "no CUDA"
        return f"{listed(names)}, Python {self.python}, {cuda}"
