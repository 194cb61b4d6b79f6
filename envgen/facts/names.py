"""Which releases of the frameworks, Keras, NumPy and SciPy have a dotted name, such as `numpy.bool`.

`make names` makes names.json from the packages themselves. It holds only names that came or went, and only where
their range is not that of the name above them. Each line is `"PARENT RANGES": "NAME NAME ..."`.
"""

import functools
import json
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.model.records import frozen

TABLE = Path(__file__).with_name("names.json")


@frozen(kw_only=True)
class Name:
    """A name that some releases lack. A release of which that cannot be told counts as having it."""

    name: str
    distribution: str
    ranges: tuple[SpecifierSet, ...]  # Oldest first. They are open beyond the first and last release that was read.

    def exists_in(self, version: Version) -> bool:
        # A release candidate or a local build has the names of its release.
        release = Version(version.base_version)
        return any(release in specifiers for specifiers in self.ranges)

    @property
    def is_gone(self) -> bool:
        """Whether some later release has dropped it."""
        return any(clause.operator == "<" for clause in self.ranges[0])

    def describe(self) -> str:
        """The ranges as text, such as `<1.24 or >=2.0`."""
        lower_bound_first = (sorted(map(str, specifiers), reverse=True) for specifiers in self.ranges)
        return " or ".join(map(",".join, lower_bound_first))


def look_up(dotted: str) -> Name | None:
    """The longest prefix of the name that some releases lack, or None if the table sets no bound on it."""
    package = dotted.partition(".")[0]
    if package not in packages():
        return None
    ranges_of = _ranges_of_names(package)
    name = dotted
    while name and name not in ranges_of:
        name = name.rpartition(".")[0]
    if not name:
        return None
    return Name(name=name, distribution=package, ranges=tuple(map(SpecifierSet, ranges_of[name].split(" or "))))


@functools.cache
def packages() -> frozenset[str]:
    """The top-level imports that the table covers. Each is also the name of its distribution."""
    return frozenset(_table())


@functools.cache
def _table() -> dict[str, Any]:
    return dict(json.loads(TABLE.read_bytes()))


@functools.cache
def _ranges_of_names(package: str) -> dict[str, str]:
    ranges_of = {}
    for key, names in _table()[package]["names"].items():
        parent, _, ranges = key.partition(" ")
        for name in names.split():
            ranges_of[f"{parent}.{name}"] = ranges
    return ranges_of
