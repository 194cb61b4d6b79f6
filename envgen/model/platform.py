"""A platform is a row of matrix.toml. Code asks it what it needs to know, and never compares its name."""

from dataclasses import field

from packaging.version import Version

from envgen.model.records import table
from envgen.model.tables import KEY


@table
class Platform:
    """The comment above `platforms` in matrix.toml explains each key."""

    name: str = field(metadata=KEY)
    system: str = ""
    folder_suffix: str = ""
    markers: dict[str, str]
    processors: tuple[str, ...]
    virtual: dict[str, str]
    uv_target: str
    wheel_tags: tuple[str, ...] = ()
    manylinux: str = ""
    macos: Version | None = None
    python: str = "bin/python"
    programs: tuple[str, ...] = ("bin",)
    libraries: str = "lib"
    prefix_pattern: str = ""
    cudnn_library: str = ""
    cudnn_part: str = ""
    cuda_like: str = ""
    cards_unproven: str = ""
    wsl_guest: str = ""
    wsl_host: str = ""

    @property
    def has_cuda(self) -> bool:
        """Whether envgen makes environments for NVIDIA cards here."""
        return bool(self.cudnn_library)

    @property
    def has_glibc(self) -> bool:
        return bool(self.manylinux)

    def __str__(self) -> str:
        return self.name
