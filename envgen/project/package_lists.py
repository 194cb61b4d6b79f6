"""Edits the lists of packages in the text of a manifest. Comments, order and layout stay as they are."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from packaging.utils import canonicalize_name

from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError
from envgen.model.records import frozen
from envgen.model.specs import can_meet, parse_conda, parse_pip
from envgen.model.text import command_line, did_you_mean
from envgen.model.versions import requirement_name
from envgen.project.manifest import FILE
from envgen.project.toml_lists import TomlList, parsed
from envgen.resolve.values import directory_and_extras

KINDS = ("conda", "pip", "editable")


@frozen(kw_only=True)
class Place:
    """One list of the manifest."""

    kind: str
    group: str = ""
    environment: str = ""

    @property
    def tables(self) -> list[str]:
        """The keys that lead to the table that has the list."""
        keys = ["environments", self.environment] if self.environment else []
        return [*keys, "groups", self.group] if self.group else keys

    @property
    def options(self) -> list[str]:
        words = [] if self.kind == "conda" else [f"--{self.kind}"]
        words += ["--group", self.group] if self.group else []
        return [*words, "--environment", self.environment] if self.environment else words

    def __str__(self) -> str:
        return ".".join([*self.tables, self.kind])


class PackageLists:
    """Of a manifest that `parse_project` accepts."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.changes: list[str] = []  # Each edit, in words.

    @property
    def environments(self) -> list[str]:
        """The names of those that have one."""
        return list(parsed(self.text).get("environments", {}))

    def add(self, place: Place, spec: str) -> None:
        """A package that is listed there gets the new bounds. Its bare name leaves the old ones alone."""
        listed = self._list(place)
        same = [
            index for index, entry in enumerate(listed.entries) if _identity(place, entry) == _identity(place, spec)
        ]
        is_bare = _name(place, spec) == _spelt_alike(place, spec)
        if not same:
            self.text = listed.appended(spec)
            self.changes.append(f"added {spec} to {place}")
        elif not is_bare and [listed.entries[index] for index in same] != [spec]:
            self.text = listed.replaced(same[0], spec)
            self.changes.append(f"changed {listed.entries[same[0]]} to {spec} in {place}")
            self._drop(place, same[1:])
        if place.kind in ("conda", "pip"):
            self._drop_what_contradicts(place, spec)

    def _drop_what_contradicts(self, place: Place, spec: str) -> None:
        """The other manager's list may hold the same package to other versions. The newer wish wins."""
        other = replace(place, kind="pip" if place.kind == "conda" else "conda")
        name, marker = _identity(place, spec)
        contradicting = [
            index
            for index, entry in enumerate(self._list(other).entries)
            if _identity(other, entry) == (name, marker)
            and not can_meet(_specifier(other, entry), _specifier(place, spec))
        ]
        self._drop(other, contradicting)

    def remove(self, place: Place, spec: str) -> None:
        """Every entry of that package. Raises where there is none."""
        places = self.places_of(spec)
        if place not in places and place.kind == "conda":  # No option has named the kind, so any will do.
            place = next((other for other in places if other.tables == place.tables), place)
        if place not in places:
            raise self._not_listed(place, spec, places)
        self._drop(place, [index for index, name in enumerate(self._names(place)) if name == _name(place, spec)])

    def places_of(self, spec: str) -> list[Place]:
        """The lists that have that package. Those of single machines are not looked at."""
        return [place for place in self._places() if _name(place, spec) in self._names(place)]

    def _not_listed(self, place: Place, spec: str, places: list[Place]) -> EnvgenError:
        message = f"{FILE} does not list {spec} in {place}."
        fix = "\n".join(command_line("envgen", "remove", *other.options, spec) for other in places)
        if not places:
            names = [name for other in self._places() for name in self._names(other)]
            message += f" {did_you_mean(spec, dict.fromkeys(names))}" if names else ""
            fix = "A dependency is removed with the package that needs it. Edit a machine's own packages by hand."
        return EnvgenError(ProjectCode.NOT_LISTED, message, fix)

    def _drop(self, place: Place, indexes: list[int]) -> None:
        for index in reversed(indexes):
            listed = self._list(place)
            self.text = listed.without(index)
            self.changes.append(f"removed {listed.entries[index]} from {place}")

    def _places(self) -> Iterator[Place]:
        document = parsed(self.text)
        for environment, table in {"": document, **document.get("environments", {})}.items():
            for group in ["", *table.get("groups", {})]:
                yield from (Place(kind=kind, group=group, environment=environment) for kind in KINDS)

    def _list(self, place: Place) -> TomlList:
        return TomlList(self.text, [*place.tables, place.kind])

    def _names(self, place: Place) -> list[str]:
        return [_name(place, entry) for entry in self._list(place).entries]


def _name(place: Place, spec: str) -> str:
    """What two entries for the same package have in common."""
    if place.kind == "editable":
        return _spelt_alike(place, directory_and_extras(spec.strip())[0])
    return requirement_name(spec.strip().rpartition("::")[2] if place.kind == "conda" else spec.strip())


def _spelt_alike(place: Place, text: str) -> str:
    if place.kind == "editable":
        return posixpath.normpath(text.replace("\\", "/"))
    return canonicalize_name(text)


def _specifier(place: Place, spec: str) -> str:
    parse = parse_conda if place.kind == "conda" else parse_pip
    return str(parse(spec.strip()).specifier)


def _identity(place: Place, spec: str) -> tuple[str, str]:
    """A pip package may stand once for each marker."""
    marker = parse_pip(spec.strip()).marker if place.kind == "pip" else None
    return _name(place, spec), str(marker or "")
