"""What an environment.yml says of itself, so that its folder can be checked, installed and remade alone."""

import re
from dataclasses import asdict, field
from pathlib import Path
from typing import Any, NamedTuple

from packaging.version import Version

from envgen.facts.builds import MAIN
from envgen.facts.matrix import Matrix
from envgen.model.packages import Editable, Extra
from envgen.model.records import frozen, table
from envgen.model.seal import records_of
from envgen.model.stack import Choice, Stack
from envgen.model.tables import TableError, convert
from envgen.model.text import listed
from envgen.model.tried import Tried
from envgen.project.naming import is_project_name
from envgen.project.team_templates import is_added_name
from envgen.resolve.request import KEYS, Request, values_of

FORMAT = 3


class Origin(NamedTuple):
    """All that the user decides about a folder. The rest follows from this and from envgen's version."""

    request: Request
    manifest: bool
    overrides: str
    root: str


@table
class StackRecord:
    architecture: str
    builds: dict[str, Version]  # The release of each framework.
    variants: dict[str, str] = field(default_factory=dict)  # The label of each one's build.
    python: Version
    cuda: Version | None = None
    cudnn: Version | None = None
    jit: bool = False

    @classmethod
    def of(cls, choice: Choice, architecture: str) -> "StackRecord":
        return cls(
            architecture=architecture,
            builds={build.framework: build.version for build in choice.builds},
            variants={build.framework: build.label for build in choice.builds},
            python=choice.python,
            cuda=choice.cuda,
            cudnn=choice.cudnn,
            jit=choice.allow_jit,
        )

    def stack(self, matrix: Matrix) -> Stack:
        """For the rules. A build that this matrix does not have is left out."""
        builds = []
        for framework in filter(self.builds.__contains__, matrix.frameworks):
            recorded = self.builds[framework], self.variants.get(framework)
            builds += [build for build in matrix.builds(framework) if (build.version, build.label) == recorded]
        return Stack(builds=tuple(builds), python=self.python, cuda=self.cuda, cudnn=self.cudnn, allow_jit=self.jit)

    def in_words(self, matrix: Matrix) -> str:
        titles = {name: facts.title for name, facts in matrix.frameworks.items()}
        releases = listed(f"{titles.get(name, name)} {version}" for name, version in self.builds.items())
        cuda = f"CUDA {self.cuda}, cuDNN {self.cudnn}" if self.cuda else "no CUDA"
        return f"{releases}, Python {self.python}, {cuda}"

    def record(self) -> dict[str, object]:
        versions = {"python": self.python, "cuda": self.cuda, "cudnn": self.cudnn}
        return {
            "architecture": self.architecture,
            "builds": {name: str(version) for name, version in self.builds.items()},
            "variants": self.variants,
            **{key: str(version) for key, version in versions.items() if version},
            "jit": self.jit,
        }


@frozen(kw_only=True)
class WheelRecord:
    file: str
    sha256: str


@frozen(kw_only=True)
class ToolchainRecord:
    """For a folder that compiles CUDA code."""

    cuda: Version
    locked: bool  # Whether nvcc is in the lock.
    architectures: tuple[Version, ...]
    packages: tuple[str, ...] = ()  # Those of the lock that are compiled.

    def record(self) -> dict[str, object]:
        return {**vars(self), "cuda": str(self.cuda), "architectures": list(map(str, self.architectures))}


@table
class Header:
    format: int = FORMAT
    request: Request
    project: str = ""  # It starts the environment's name. It is recorded, because each clone has its own directory.
    manifest: bool = False
    overrides: str = ""  # A digest of the team's own matrix entries.
    root: str = ""  # The way from the folder to the project's directory, where the request's paths start.
    templates: str = ""  # A digest of the team's own templates.
    files: dict[str, str] = field(default_factory=dict)  # The checksum of each file that those add.
    # What the lock found among the extras' dependencies, so that the folder can be checked with no network.
    learned: tuple[Extra, ...] = ()
    # With --from: a digest of the request that the project's files gave first. The lock may have led to another.
    inferred: str = ""
    # The address that the lock has for each package of a private index, for which pip might take a namesake.
    pip_files: dict[str, str] = field(default_factory=dict)
    capabilities: tuple[Version, ...] = ()
    stack: StackRecord
    toolchain: ToolchainRecord | None = None
    wheel: WheelRecord
    inputs: str  # A digest of all that the lock depends on. The lock repeats it.

    @property
    def origin(self) -> Origin:
        return Origin(self.request, self.manifest, self.overrides, self.root)

    def base_of(self, folder: Path) -> Path:
        """The directory where the request's paths start, for the folder that has this header."""
        return (folder.resolve() / self.root).resolve()

    def compiles(self, package: Editable) -> bool:
        """Whether an install compiles the CUDA code of one of the request's `own_packages`."""
        return bool(self.toolchain and package.kernels)

    def directory_of(self, package: Editable, folder: Path) -> Path:
        """Where one of the request's `own_packages` is."""
        return (self.base_of(folder) / package.path).resolve()

    def records(self) -> dict[str, object]:
        records = {
            **vars(self),
            "learned": None,  # Its key is "arrivals".
            "request": self._request_record(),
            "editables": list(map(_filled, self.request.own_packages)),
            "tried": _tried_record(self.request.tried),
            "arrivals": [asdict(extra) for extra in self.learned],
            "capabilities": list(map(str, self.capabilities)),
            "stack": self.stack.record(),
            "toolchain": self.toolchain and self.toolchain.record(),
            "wheel": asdict(self.wheel),
        }
        return {key: value for key, value in records.items() if value}

    def _request_record(self) -> dict[str, object]:
        record: dict[str, object] = {**self.request.given()}
        if self.request.groups:
            record["groups"] = {name: _filled(group) for name, group in self.request.groups}
        return record


def _filled(record: Any) -> dict[str, object]:
    """The fields of a dataclass that are not empty."""
    return {key: value for key, value in asdict(record).items() if value}


def _tried_record(tried: Tried) -> dict[str, object]:
    record: dict[str, object] = _filled(tried)
    if tried.fixes:
        record["fixes"] = list(map(_filled, tried.fixes))
    return record


def header_of(text: str) -> Header | None:
    """None for a file that envgen did not write, that is damaged, or that comes from a later envgen."""
    records: dict[str, Any] = records_of(text)
    records.pop("checksum", None)
    request, stack = records.get("request"), records.get("stack")
    if records.get("format") not in range(1, FORMAT + 1) or not (isinstance(request, dict) and isinstance(stack, dict)):
        return None
    if records["format"] == 1:
        records["stack"] = _from_format_1(stack)
    records["learned"] = records.pop("arrivals", [])
    try:
        own_packages = convert(records.pop("editables", []), tuple[Editable, ...])
        tried = convert(records.pop("tried", {}), Tried)
        records["request"] = Request(own_packages=own_packages, tried=tried).having(values_of(request, KEYS))
        header = convert(records, Header)
    except TableError:
        return None
    if header.project and not is_project_name(header.project):
        return None
    # These files get replaced and deleted, so none may lie outside the folder.
    return header if all(map(is_added_name, header.files)) else None


def promised_driver(environment: str) -> str:
    """The drivers that an environment.yml names, in words. Today's matrix might say otherwise. Empty without a card."""
    line = re.search(r"^# Driver: +(.*?) *$", environment, re.MULTILINE)
    return line[1] if line else ""


def _from_format_1(stack: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew TensorFlow alone, and named conda-forge's build as a series of its own."""
    series, version = str(stack.pop("series", "")), stack.pop("tensorflow", None)
    label = series.partition("-")[2] or MAIN
    return {**stack, "builds": {"tensorflow": version}, "variants": {"tensorflow": label}}
