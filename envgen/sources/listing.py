"""What a file, a directory or an installed environment lists, in one form whatever its format."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Literal

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.model.findings import Evidence, Finding
from envgen.model.records import frozen
from envgen.model.versions import matches, version_or_none

# "installed" is a state that exists; the others are instructions to conda or pip.
Kind = Literal["environment", "requirements", "lock", "installed"]

FROM_THE_SYSTEM = "of the operating system"  # Why the packages of an apt command are left out.

# A hand-written file may fix a build or two. One that fixes more was written by `conda env export`.
_MOST_BUILDS_BY_HAND = 2


class Strength(IntEnum):
    """Where two files disagree, the one that is nearer to what really ran wins."""

    NOTEBOOK = 1
    README = 2
    IMAGE = 3
    PACKAGE = 4
    ENVIRONMENT = 5
    LOCK = 6
    SYNTAX = 7


@frozen(kw_only=True)
class Entry:
    """One package, as one line names it."""

    name: str  # As pip calls it.
    manager: str
    specifier: SpecifierSet = field(default_factory=SpecifierSet)
    text: str = ""  # What to ask the manager for, without a build string.
    build: str = ""
    channel: str = ""
    url: str = ""
    extras: frozenset[str] = frozenset()
    marker: Marker | None = None
    constraint: bool = False  # It limits the package, but does not ask for it.
    stated: bool = False  # A sentence or an image tells of it, and no line installs it.
    strength: Strength = Strength.ENVIRONMENT  # Of its file.
    imported: bool = False  # Nothing lists it, but the code imports it.
    needed_for: str = ""  # What in the code sets this bound, where no list does.
    group: str = ""  # The extra or group that it belongs to, if it is optional.
    evidence: tuple[Evidence, ...] = ()

    @property
    def advised(self) -> bool:
        """Whether it is from a README, a script or a notebook."""
        return self.strength < Strength.IMAGE

    @property
    def is_remark(self) -> bool:
        """Whether it is from one of those or from a Dockerfile, which go out of date sooner than a list."""
        return self.strength < Strength.PACKAGE

    @property
    def version(self) -> Version | None:
        """Where it is fixed at least to the minor."""
        for clause in self.specifier:
            version = version_or_none(clause.version.removesuffix(".*"))
            if not version:
                continue
            is_range = clause.version.endswith(".*")
            if clause.operator in ("==", "===") and (not is_range or len(version.release) > 1):
                return version
            if clause.operator == "~=" and len(version.release) > 2:
                return version
        return None

    def admits(self, version: Version) -> bool:
        return self.specifier.contains(version, prereleases=True)


@frozen()
class Address:
    """A place that a source would have packages come from."""

    kind: Literal["index", "channel", "page of links", "address", "image"]
    value: str
    evidence: Evidence
    packages: tuple[str, ...] = ()  # Those that it is given for. Empty where it is for its whole file.
    is_only_source: bool = False  # Those packages may come from nowhere else.


@frozen(kw_only=True)
class DirectReference:
    """A package that the project takes from a path, a submodule or an address without a name.

    The same name on an index may be a stranger's package, so it is never asked for there.
    """

    location: str  # As it is written.
    names: frozenset[str]  # What the package may be called.
    evidence: Evidence
    directory: Path | None = None  # Where it is a directory inside the project that pip can install.
    requires: tuple[Entry, ...] = ()  # What its directory's files ask for.
    extras: str = ""  # As in [plots].
    is_required: bool = True  # Otherwise it is needed only if the code imports it, or an entry has its location.


@frozen()
class LeftOut:
    """A line that was understood, and is not taken."""

    reason: str
    what: str
    evidence: tuple[Evidence, ...] = ()
    is_package: bool = False  # Otherwise it is a file, an option or the like, which few users need to hear of.


@dataclass(kw_only=True)
class Listing:
    """Each line that a reader meets ends in `entries`, `optional`, `addresses`, `left_out` or `skipped`."""

    source: str
    kind: Kind
    entries: list[Entry] = field(default_factory=list)
    optional: list[Entry] = field(default_factory=list)  # Of extras and groups.
    addresses: list[Address] = field(default_factory=list)
    references: list[DirectReference] = field(default_factory=list)  # Beside their lines in those.
    left_out: list[LeftOut] = field(default_factory=list)
    skipped: list[Evidence] = field(default_factory=list)  # Lines that name no package that an index has.
    downloaded: list[str] = field(default_factory=list)  # Modules that a notebook fetches as it runs.
    platform: str | None = None
    project_name: str = ""  # What the project itself is called on an index.
    library_path: str | None = None  # LD_LIBRARY_PATH under `variables:`.
    has_prefix: bool = False  # `conda env export` writes a `prefix:` line.
    by_envgen: bool = False
    findings: list[Finding] = field(default_factory=list)

    def find(self, patterns: Iterable[str], manager: str | None = None) -> list[Entry]:
        """The entries that ask for a package whose name matches."""
        wanted = (entry for entry in self.entries if not entry.constraint and manager in (None, entry.manager))
        return [entry for entry in wanted if matches(entry.name, patterns)]

    def effective(self, name: str) -> Entry | None:
        """All that is said of a package. pip runs after conda, so its word counts."""
        named = [entry for entry in self.entries if entry.name == name]
        named = [entry for entry in named if entry.manager == "pip"] or named
        if not named:
            return None
        return Entry(
            name=name,
            manager=named[0].manager,
            specifier=joint_specifier(named),
            build=named[0].build,
            evidence=evidence_of(*named),
        )

    @property
    def python(self) -> Version | None:
        entry = self.effective("python")
        return entry.version if entry else None

    @property
    def channels(self) -> list[str]:
        return self._addresses("channel")

    @property
    def indexes(self) -> list[str]:
        return self._addresses("index")

    @property
    def has_find_links(self) -> bool:
        return bool(self._addresses("page of links"))

    @property
    def is_export(self) -> bool:
        """It names whatever was installed, not just what its author wanted."""
        if self.kind in ("lock", "installed"):
            return True
        from_conda = [entry for entry in self.entries if entry.manager == "conda"]
        if sum(bool(entry.build) for entry in from_conda) > _MOST_BUILDS_BY_HAND:
            return True
        # With --no-builds, it shows in packages that nobody asks for, each at a fixed version.
        has_plumbing = any(entry.name.startswith("-") or entry.name == "ca-certificates" for entry in from_conda)
        return has_plumbing and (self.has_prefix or all(entry.specifier for entry in from_conda))

    def _addresses(self, kind: str) -> list[str]:
        return list(dict.fromkeys(address.value for address in self.addresses if address.kind == kind))


def joint_specifier(entries: Iterable[Entry]) -> SpecifierSet:
    """The versions that all of the entries admit."""
    clauses = dict.fromkeys(str(clause) for entry in entries for clause in entry.specifier)
    return SpecifierSet(",".join(clauses))


def evidence_of(*entries: Entry | None) -> tuple[Evidence, ...]:
    return tuple(dict.fromkeys(item for entry in entries if entry for item in entry.evidence))


def place(evidence: Iterable[Evidence]) -> str:
    """The first of some lines as `file:line`, which editors and terminals can open."""
    return next((f"{item.file}:{item.line}" for item in evidence), "")
