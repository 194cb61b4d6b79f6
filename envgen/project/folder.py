"""A generated folder as it is on disk, and how it differs from what it should be."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from envgen.host.files import read_text
from envgen.lock.lockfile import Locked, load_yaml, packages_of
from envgen.model import seal
from envgen.model.records import frozen
from envgen.project.header import FORMAT, Header, Origin, header_of
from envgen.project.naming import environment_name

ENVIRONMENT = "environment.yml"
LOCK = "conda-lock.yml"
_CONFLICTED = "holds the conflicts of a merge"
# The middle part, what both sides started from, is there only under git's diff3 styles.
_CONFLICT = re.compile(
    r"^<{7}.*\n(?P<ours>(?:.*\n)*?)(?:\|{7}.*\n(?:.*\n)*?)?={7}\n(?P<theirs>(?:.*\n)*?)>{7}.*\n?", re.MULTILINE
)


@frozen()
class Drift:
    file: str
    kind: Literal["missing", "stale", "edited"]
    problem: str


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def environment(self) -> str | None:
        return self._text(ENVIRONMENT)

    @cached_property
    def lock(self) -> str | None:
        return self._text(LOCK)

    @cached_property
    def headers(self) -> list[Header]:
        """One, or that of each side of an unfinished merge."""
        return [header for side in sides_of(self.environment or "") if (header := header_of(side))]

    @cached_property
    def header(self) -> Header | None:
        """After an unfinished merge it is ours, with the packages that either side asks for."""
        if len(self.headers) < 2:
            return next(iter(self.headers), None)
        ours, theirs = (header.request for header in self.headers)
        conda, pip = tuple(dict.fromkeys(ours.conda + theirs.conda)), tuple(dict.fromkeys(ours.pip + theirs.pip))
        return replace(self.headers[0], request=replace(ours, conda=conda, pip=pip))

    @property
    def is_conflicted(self) -> bool:
        return is_conflicted(self.environment or "") or is_conflicted(self.lock or "")

    @property
    def environment_name(self) -> str:
        return str(load_yaml(self.environment or "")["name"])

    @property
    def is_copy(self) -> bool:
        """Under a name of the user's own, it is theirs."""
        name = environment_name(self.header.project if self.header else "", self.path.name)
        return not re.search(rf'^name: "?{re.escape(name)}"?\s*$', self.environment or "", re.MULTILINE)

    @cached_property
    def packages(self) -> list[Locked]:
        """Those of an intact lock, stale or not."""
        return packages_of(self.lock) if self.lock and seal.is_intact(self.lock) else []

    @cached_property
    def pins(self) -> list[Locked] | None:
        """Those of any lock, even an edited one, and of both sides of a merge. None where it cannot be read."""
        if self.lock is None or self.packages:
            return self.packages
        from yaml import YAMLError

        try:
            packages = [package for side in sides_of(self.lock) for package in packages_of(side)]
            return list({(package.exact_spec, package.sha256): package for package in packages}.values())
        except (YAMLError, LookupError, TypeError, AttributeError, ValueError):
            return None

    def drift(self, wanted: Header, environment: str | None, *, with_lock: bool) -> list[Drift]:
        """Against a header and the text that goes with it. Without that text, against itself."""
        found = [self._environment_drift(environment), *self._wheel_drift(wanted)]
        if environment:  # What templates add is nothing to those who only install.
            found += self._added_drift(wanted)
        return [drift for drift in [*found, self.lock_drift(wanted) if with_lock else None] if drift]

    def is_whole(self, *, with_lock: bool) -> bool:
        return bool(self.header and not self.drift(self.header, self.environment, with_lock=with_lock))

    def lock_drift(self, wanted: Header) -> Drift | None:
        if damage := _damage(LOCK, self.lock):
            return damage
        if seal.records_of(self.lock or "").get("inputs") != wanted.inputs:
            return Drift(LOCK, "stale", "is stale: it was made for another environment.yml")
        return None

    def _environment_drift(self, wanted: str | None) -> Drift | None:
        if damage := _damage(ENVIRONMENT, self.environment):
            return damage
        if not self.header:
            return Drift(ENVIRONMENT, "edited", f"comes from a newer envgen, and this one reads format {FORMAT}")
        if wanted and seal.checksum(wanted) != seal.checksum(self.environment or ""):
            return Drift(ENVIRONMENT, "stale", "is stale")
        return None

    def _wheel_drift(self, wanted: Header) -> list[Drift]:
        found = []
        for wheel in {header.wheel.file: header.wheel for header in (self.header, wanted) if header}.values():
            path = self.path / wheel.file
            if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() != wheel.sha256:
                found.append(Drift(wheel.file, "edited", "was changed after envgen wrote it"))
            elif wheel == wanted.wheel and not path.is_file():
                found.append(Drift(wheel.file, "missing", "is missing"))
        return found

    def unedited_additions(self) -> list[Path]:
        """The files that the team's templates added, and that nobody has changed since."""
        recorded = {item for header in self.headers for item in header.files.items()}
        return [self.path / name for name, checksum in sorted(recorded) if self._checksum(name) == checksum]

    def holds_own_file(self, name: str) -> bool:
        """Whether envgen wrote what is under that name. A link may lead to any file of the user's instead."""
        if name in (ENVIRONMENT, LOCK):
            return "# envgen-" in (self._text(name) or "")
        return self.path / name in self.unedited_additions()

    def _added_drift(self, wanted: Header) -> Iterator[Drift]:
        unedited = [path.name for path in self.unedited_additions()]
        for name in unedited:
            if self._checksum(name) != wanted.files.get(name):
                yield Drift(name, "stale", "is stale" if name in wanted.files else "no longer has a template")
        for name, checksum in wanted.files.items():
            if not (self.path / name).exists():
                yield Drift(name, "missing", "is missing")
            elif is_conflicted(self._text(name) or ""):
                yield Drift(name, "stale", _CONFLICTED)
            elif name not in unedited and self._checksum(name) != checksum:
                is_envgens = self.header and name in self.header.files
                yield Drift(name, "edited", "was edited by hand" if is_envgens else "was not written by envgen")

    def _checksum(self, name: str) -> str | None:
        text = self._text(name)
        return None if text is None else seal.checksum(text)

    def _text(self, name: str) -> str | None:
        path = self.path / name
        return read_text(path) if path.exists() else None


def _damage(name: str, text: str | None) -> Drift | None:
    if text is None:
        return Drift(name, "missing", "is missing")
    if "# envgen-" in text and is_conflicted(text):
        return Drift(name, "stale", _CONFLICTED)
    if not seal.is_intact(text):
        return Drift(name, "edited", "was edited by hand" if "# envgen-" in text else "was not written by envgen")
    return None


def folders_in(output: Path) -> list[Folder]:
    return [Folder(path.parent) for path in sorted(output.glob(f"*/{ENVIRONMENT}"))]


class Output:
    """The generated folders under one directory, as they were when each was first read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._by_name: dict[str, Folder] = {}

    def folder(self, name: str) -> Folder:
        """It need not exist."""
        return self._by_name.setdefault(name, Folder(self.path / name))

    @cached_property
    def folders(self) -> list[Folder]:
        return [self.folder(folder.path.name) for folder in folders_in(self.path)]

    def home_of(self, name: str, header: Header) -> Folder:
        """The folder of that name. Where there is none, the same request may have made one with another stack."""
        own = self.folder(name)
        return own if own.environment else self._by_origin.get(header.origin, own)

    def project_name_for(self, name: str, unrecorded: str) -> str:
        """The project's name for a folder. One that exists keeps its own, and a new one takes its neighbours'."""
        own = self.folder(name)
        if own.header and not own.is_copy:
            return own.header.project
        if not unrecorded:
            return ""
        for neighbour in self.folders:
            if neighbour.header and neighbour.header.project:
                return neighbour.header.project
        return unrecorded

    @cached_property
    def _by_origin(self) -> dict[Origin, Folder]:
        return {folder.header.origin: folder for folder in self.folders if folder.header and not folder.is_copy}


# A file in which git has left the conflicts of a merge.


def is_conflicted(text: str) -> bool:
    return "<<<<<<<" in text and bool(_CONFLICT.search(text))


def sides_of(text: str) -> list[str]:
    """Ours and theirs, each with what merged cleanly. A text without conflicts is its own only side."""
    if not is_conflicted(text):
        return [text]
    return [_CONFLICT.sub(r"\g<ours>", text), _CONFLICT.sub(r"\g<theirs>", text)]
