"""The packages of system.toml, which explains them."""

from functools import cache
from pathlib import Path

from envgen.model.platform import Platform
from envgen.model.records import table
from envgen.model.tables import convert, read_toml


@table
class SystemPackage:
    apt: tuple[str, ...] = ()
    needed_by: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    only_linux: bool = False


@cache
def system_packages(platform: Platform | None = None) -> dict[str, SystemPackage]:
    """By conda's name. With a platform, only those to add there."""
    packages = convert(read_toml(Path(__file__).with_suffix(".toml")), dict[str, SystemPackage])
    is_linux = not platform or platform.has_glibc
    return {name: package for name, package in packages.items() if is_linux or not package.only_linux}
