"""extensions.toml as types. That file explains each key."""

import re
from dataclasses import field
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from packaging.version import Version

from envgen.model.records import table
from envgen.model.tables import convert, read_toml


@table
class Compilers:
    """The host compilers that one nvcc accepts."""

    gcc: int
    locked_gcc: int  # 0 where conda-forge has none that is old enough.
    msvc: tuple[int, ...]


@table
class KernelPackage:
    releases: str = ""
    conda: str = ""
    wheel: str = ""
    page: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    tools: tuple[str, ...] = ()
    first_card: Version | None = None
    since: Version | None = None

    def is_from_its_makers(self, address: str) -> bool:
        """Whether that is a wheel in the place where they publish theirs."""
        place = (self.wheel or self.page).partition("{")[0].rpartition("/")[0]
        rest = unquote(address.removeprefix(place))
        return bool(place and address.startswith(place) and re.fullmatch(r"(/\w[\w.+-]*)+\.whl", rest))


@table
class Bridge:
    title: str
    torch: Version | None = None
    cuda: Version | None = None
    pattern: str
    unless: str = ""
    replacement: str | None = None
    prelude: str = ""


@table
class ExtensionFacts:
    framework: str
    first_lockable: Version
    first_new_abi: Version
    nvcc_package: str
    gcc_package: str
    nvcc_names: tuple[str, ...]
    gcc_names: tuple[str, ...]
    header_packages: tuple[str, ...]
    at_run_time: tuple[str, ...]
    setuptools: dict[str, str]
    compilers: dict[Version, Compilers]
    build_tools: dict[int, str]
    packages: dict[str, KernelPackage]
    bridges: tuple[Bridge, ...]

    def compilers_for(self, nvcc: Version) -> Compilers:
        earlier = [first for first in self.compilers if first <= nvcc]
        return self.compilers[max(earlier, default=min(self.compilers))]

    def build_tools_for(self, nvcc: Version) -> str:
        """What to install on Windows, in words."""
        highest = self.compilers_for(nvcc).msvc[-1]
        return self.build_tools[min(version for version in self.build_tools if version >= highest)]


@cache
def extension_facts() -> ExtensionFacts:
    return convert(read_toml(Path(__file__).with_suffix(".toml")), ExtensionFacts)
