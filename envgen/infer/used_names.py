"""The names in a project's code that bound a version, such as `tf.Session` and `np.bool`."""

from collections.abc import Iterable, Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.facts import names
from envgen.frameworks import FRAMEWORKS
from envgen.model.findings import Evidence
from envgen.model.records import frozen
from envgen.model.specs import can_meet
from envgen.sources.code import Use
from envgen.sources.known import StandIn, known_packages

MAX_LINES_SHOWN = 10


@frozen()
class UsedName:
    """A use of a name that the table of names has a range for."""

    name: names.Name
    use: Use

    def exists_in(self, version: Version, stand_in: StandIn | None = None) -> bool:
        """With a stand-in, a name that the release has lost may be served by that."""
        if self.name.exists_in(version):
            return True
        if not stand_in or self.name.name.startswith(tuple(stand_in.breaks)):
            return False
        if stand_in.is_rebuilt(self.use.name):
            return not stand_in.lacks(self.use.name)
        served = names.look_up(f"{stand_in.module}.{self.use.name.partition('.')[2]}")
        return self.name.exists_in(Version(stand_in.release)) and (not served or served.exists_in(version))


def bounding_names(uses: Iterable[Use], package: str) -> tuple[UsedName, ...]:
    """The names of one package that some of its releases lack, and that the code cannot do without."""
    needed = (use for use in uses if use.module == package and not use.guarded)
    return tuple(UsedName(name, use) for use in needed if (name := names.look_up(use.name)))


def names_of_an_earlier_major(uses: Iterable[Use], framework: str) -> tuple[UsedName, ...]:
    """Names of other libraries that are there with every release of the framework, and fail with the later ones."""
    stand_in = known_packages().stand_ins.get(framework)
    if not stand_in:
        return ()
    releases = (SpecifierSet(f"<{Version(stand_in.release).major + 1}"),)
    needed = (use for use in uses if use.name in stand_in.breaks and not use.guarded)
    return tuple(UsedName(names.Name(name=use.name, distribution=framework, ranges=releases), use) for use in needed)


def files_using(uses: Iterable[Use], package: str) -> int:
    return len({line.file for use in uses if use.module == package for line in use.evidence})


def spelled(used: Iterable[UsedName]) -> list[str]:
    """A part that a stand-in rebuilds is gone as a whole, so there the code's own name says which piece is meant."""
    parts = {stand_in.rebuilds for stand_in in known_packages().stand_ins.values()}
    return list(dict.fromkeys(one.use.name if one.name.name in parts else one.name.name for one in used))


def lines_of(used: Iterable[UsedName]) -> tuple[Evidence, ...]:
    return tuple(dict.fromkeys(line for one in used for line in one.use.evidence))[:MAX_LINES_SHOWN]


def library_ranges(uses: Sequence[Use]) -> dict[str, list[SpecifierSet]]:
    """For each library of which the code uses names that came or went, the releases that have them all."""
    ranges = {}
    for package in sorted(names.packages() - FRAMEWORKS.keys()):
        used = bounding_names(uses, package)
        if used and (with_all := _ranges_with(used)):
            ranges[package] = with_all
    return ranges


def _ranges_with(used: Iterable[UsedName]) -> list[SpecifierSet]:
    """The ranges of releases that have all of the names, oldest first. Empty where no release does."""
    ranges = [SpecifierSet()]
    for name in dict.fromkeys(one.name for one in used):
        ranges = [so_far & own for so_far in ranges for own in name.ranges if can_meet(so_far, own)]
    return [_tightest(specifier) for specifier in ranges]


def _tightest(specifier: SpecifierSet) -> SpecifierSet:
    floors = [Version(clause.version) for clause in specifier if clause.operator == ">="]
    ceilings = [Version(clause.version) for clause in specifier if clause.operator == "<"]
    clauses = [f">={max(floors)}"] if floors else []
    clauses += [f"<{min(ceilings)}"] if ceilings else []
    return SpecifierSet(",".join(clauses))
