"""The frameworks that a listing does not name, and that pip installs because one of its packages requires them."""

from dataclasses import replace

from packaging.requirements import Requirement

from envgen.diagnose.check.identify import requested_frameworks
from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS
from envgen.host.parallel import in_parallel
from envgen.infer.lookups import not_from_an_index
from envgen.model import wheel
from envgen.model.stack import Target
from envgen.model.versions import matches, requirement_name
from envgen.releases.lookup import Lookup
from envgen.sources.listing import Entry, Listing

_DEPTH = 2  # A listed package, and the packages that it requires.


def indirect_frameworks(matrix: Matrix, lookup: Lookup, listing: Listing, target: Target) -> list[Entry]:
    """Entries to add to the listing. Each has the line of the package that brings it as its evidence."""
    if listing.is_export or listing.by_envgen:
        return []
    # Beside a framework that a line names, a second one that comes along is seldom the one that trains.
    known = requested_frameworks(matrix, listing, target)
    if any(listing.find(matrix.packages.names[requested.framework]) for requested in known):
        return []

    seen = {wheel.DISTRIBUTION, "python", "pip", *not_from_an_index(listing)}
    level = [entry for entry in listing.find(["*"], "pip") if not entry.url and entry.name not in seen]
    found: list[Entry] = []
    for _ in range(_DEPTH):
        seen |= {entry.name for entry in level}
        levels = in_parallel(lambda entry: _required_by(matrix, lookup, entry, listing, target), level)
        required = [entry for entries in levels for entry in entries]
        found += [entry for entry in required if _framework_in(matrix, entry)]
        if found:
            break
        level = list({entry.name: entry for entry in required if entry.extras or entry.name not in seen}.values())
    from_conda = {requested.framework for requested in known if requested.entry.manager == "conda"}
    return _one_name_each(matrix, [entry for entry in found if _framework_in(matrix, entry) not in from_conda])


def _framework_in(matrix: Matrix, entry: Entry) -> str:
    return next((name for name in FRAMEWORKS if matches(entry.name, matrix.packages.names[name])), "")


def _one_name_each(matrix: Matrix, entries: list[Entry]) -> list[Entry]:
    """Markers that depend on an open Python may ask for one framework under two names."""
    first: dict[str, str] = {}
    return [entry for entry in entries if first.setdefault(_framework_in(matrix, entry), entry.name) == entry.name]


def _required_by(matrix: Matrix, lookup: Lookup, entry: Entry, listing: Listing, target: Target) -> list[Entry]:
    """What the release that pip would take requires, with the extras that are asked of it."""
    if matches(entry.name, matrix.foreign.gpu_stack):
        return []
    release = lookup.newest(entry.name, entry.admits, listing.python)
    if not release:
        return []
    platform, python = target.platform or matrix.default_platform, listing.python or matrix.defaults.newest_python
    return [_as_entry(one, entry) for one in lookup.dependencies(release, platform, python, entry.extras)]


def _as_entry(requirement: Requirement, asker: Entry) -> Entry:
    return replace(
        asker,
        name=requirement_name(requirement.name),
        specifier=requirement.specifier,
        extras=frozenset(requirement.extras),
        text="",
        marker=None,
    )
