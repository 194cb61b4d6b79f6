"""The bounds that chosen versions break: names that a project or a package uses, and that the chosen release lacks."""

import re
import sys
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping
from datetime import timedelta

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from envgen.host.parallel import in_parallel
from envgen.model.records import frozen
from envgen.model.versions import minor, requirement_name
from envgen.releases.lookup import Lookup
from envgen.releases.release import Answer, Release

# Reading a release costs time, so it is read only if it was hardly tested with the chosen neighbour.
MUCH_LATER = timedelta(days=60)
MUCH_EARLIER = timedelta(days=365)
# A package's newest release gets replaced soon when a neighbour breaks it, unless nobody looks after it.
UNMAINTAINED = timedelta(days=365)
_RELEASES_TRIED = 8


@frozen()
class NameUse:
    """A name that a project's code uses."""

    name: str  # Dotted. With a colon after the module, if it comes from an import statement.
    origin: str  # Such as train.py:12.
    package: str = ""  # That provides it. By default, the one that is named like its top module.


@frozen(kw_only=True)
class Bound:
    package: str
    specifier: str
    version: Version  # The chosen version, which lacks the name.
    name: str
    origin: str  # The file and line that use the name.
    needed_by: str = ""  # A package and its version. Empty for the project's own code.

    @property
    def requirement(self) -> str:
        return f"{self.package}{self.specifier}"

    @property
    def reason(self) -> str:
        user = f"{self.needed_by} imports" if self.needed_by else "The code uses"
        return f"{user} {self.name} ({self.origin}), which {self.package} {self.version} does not have."


def bounds_of_names(lookup: Lookup, versions: Mapping[str, Version], uses: Iterable[NameUse]) -> list[Bound]:
    """One bound for each used name that the chosen version certainly lacks, and that another version has."""
    versions = _normalised(versions)

    def bounds_of(item: tuple[str, list[NameUse]]) -> list[Bound]:
        package, its_uses = item
        release = lookup.release(package, versions[package])
        return _broken(lookup, release, {use.name: use.origin for use in reversed(its_uses)}) if release else []

    by_package = {package: used for package, used in _by_package(uses).items() if package in versions}
    return [bound for bounds in in_parallel(bounds_of, by_package.items()) for bound in bounds]


def bounds_of_neighbours(
    lookup: Lookup, versions: Mapping[str, Version], uses: Iterable[NameUse] = (), skip: Collection[str] = ()
) -> list[Bound]:
    """The bounds that the chosen releases need of each other in order to be imported, and that are broken.

    `versions` is by the names on the index. `uses` leads to the modules that a package loads only on demand. The code
    of the packages in `skip` is not read, but they are bounded like any other.
    """
    versions = _normalised(versions)
    releases = in_parallel(lambda package: lookup.release(package, versions[package]), versions)
    chosen = {release.package: release for release in releases if release}
    used = _by_package(uses)

    def bounds_of(release: Release) -> list[Bound]:
        neighbours = _untested_neighbours(lookup, release, chosen)
        if not neighbours:
            return []
        needs = lookup.needs(release, {use.name for use in used.get(release.package, [])})
        needs = {name: origin for name, origin in needs.items() if _top(name) not in sys.stdlib_module_names}
        bounds = []
        for neighbour in neighbours if needs else []:
            tops = _modules_of(lookup, neighbour, release)
            its_names = {name: origin for name, origin in needs.items() if _top(name) in tops}
            bounds += _broken(lookup, neighbour, its_names, needed_by=str(release))
        return bounds

    read = [release for package, release in chosen.items() if package not in skip]
    return [bound for bounds in in_parallel(bounds_of, read) for bound in bounds]


def first_release_that_fits(
    lookup: Lookup, bound: Bound, versions: Mapping[str, Version], uses: Iterable[NameUse] = ()
) -> Release | None:
    """The oldest later release of the package that needs a bound, which can be imported beside the chosen neighbour.

    Its stated requirements may still move other packages. None if no such release was found.
    """
    package, _, version = bound.needed_by.partition(" ")
    neighbour = lookup.release(bound.package, _normalised(versions).get(bound.package, bound.version))
    if not package or not neighbour:
        return None
    used = {use.name for use in _by_package(uses).get(package, [])}

    def needs_of(release: Release) -> list[str]:
        return [name for name in lookup.needs(release, used) if _top(name) == _top(bound.name)]

    def has_dropped_the_name(release: Release) -> bool:
        return bound.name not in map(_plain, needs_of(release))

    def fits(release: Release) -> bool:
        requirements = lookup.requirements(release)
        if requirements is None or any(lookup.has(neighbour, name) == Answer.NO for name in needs_of(release)):
            return False
        return package not in lookup.unchecked and all(_allows(text, neighbour) for text in requirements)

    later = [release for release in lookup.releases(package) if release.version > Version(version)]
    # Later releases still may need a later neighbour, so only the one name is searched for.
    first = bisect_left(later, True, key=has_dropped_the_name)
    return next(filter(fits, later[first : first + _RELEASES_TRIED]), None)


def _allows(requirement: str, release: Release) -> bool:
    if requirement_name(requirement) != release.package or ";" in requirement:
        return True
    try:
        return Requirement(requirement).specifier.contains(release.version, prereleases=True)
    except InvalidRequirement:
        return True


def _plain(name: str) -> str:
    return name.replace(":", ".").rstrip(".")


def _broken(lookup: Lookup, release: Release, origins: Mapping[str, str], needed_by: str = "") -> list[Bound]:
    """Names that lead to the same bound are told once."""
    bounds: dict[str, Bound] = {}
    for name, origin in sorted(origins.items()):
        specifier = lookup.bound_for(release, name)
        if specifier and specifier not in bounds:
            bounds[specifier] = Bound(
                package=release.package,
                specifier=specifier,
                version=release.version,
                name=_plain(name),
                origin=origin,
                needed_by=needed_by,
            )
    return list(bounds.values())


def _untested_neighbours(lookup: Lookup, release: Release, chosen: Mapping[str, Release]) -> list[Release]:
    """The chosen releases that this one requires, and that are not of its time."""
    is_newest = release in lookup.releases(release.package)[-1:]
    distant = {other.package for other in chosen.values() if _is_distant(other, release, is_newest)} - {release.package}
    if not distant:
        return []
    # Many packages import pkg_resources, and do not say that they need setuptools.
    required = {"setuptools"}
    for requirement in lookup.requirements(release) or []:
        if not re.search(r"\bextra *==|== *[\d.]+\)? *(;|$)", requirement):
            required.add(requirement_name(requirement))
    neighbours = []
    for package in sorted(required & distant):
        current = lookup.current_at(package, release) if release.date else None
        if not current or minor(current.version) != minor(chosen[package].version):
            neighbours.append(chosen[package])
    return neighbours


def _is_distant(neighbour: Release, release: Release, is_newest: bool) -> bool:
    if not release.date or not neighbour.date:
        return not is_newest
    return not -MUCH_EARLIER < neighbour.date - release.date < (UNMAINTAINED if is_newest else MUCH_LATER)


def _modules_of(lookup: Lookup, neighbour: Release, release: Release) -> set[str]:
    """The top modules of a neighbour, with those that it had in the time of the release."""
    modules = lookup.top_modules(neighbour)
    if current := lookup.current_at(neighbour.package, release):
        modules = modules + lookup.top_modules(current)
    return set(map(_top, modules))


def _by_package(uses: Iterable[NameUse]) -> dict[str, list[NameUse]]:
    grouped: dict[str, list[NameUse]] = {}
    for use in uses:
        grouped.setdefault(requirement_name(use.package or _top(use.name)), []).append(use)
    return grouped


def _normalised(versions: Mapping[str, Version]) -> dict[str, Version]:
    return {requirement_name(package): version for package, version in versions.items()}


def _top(name: str) -> str:
    return re.split("[.:]", name)[0]
