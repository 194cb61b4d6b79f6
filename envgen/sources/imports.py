"""From the code's imports to the distributions that give them, by the table in packages.toml."""

from collections.abc import Mapping
from dataclasses import replace

from envgen.model.codes import SourceCode
from envgen.model.findings import Evidence, Finding
from envgen.model.text import first_of
from envgen.model.versions import requirement_name
from envgen.sources.code import Use
from envgen.sources.known import is_named_after, known_packages, prefixes
from envgen.sources.listing import Entry, LeftOut, Listing
from envgen.sources.merge import same_package


def distributions_imported(uses: list[Use]) -> set[str]:
    """Also those with an unknown module's own name: where a file lists one, that is no guess."""
    names = set()
    for use in _needed(uses):
        names.update(distributions_for(use) or [requirement_name(use.module)])
    return names


def distributions_for(use: Use) -> list[str]:
    """What the table says must be installed for a name: its module's distribution, and any that it needs besides."""
    known = known_packages()
    besides = [known.by_use[prefix] for prefix in prefixes(use.name) if prefix in known.by_use]
    return [*besides, *known.modules.get(use.module, [])[:1]]


def add_imports(listing: Listing, uses: list[Use]) -> dict[str, Use]:
    """Adds what is imported and not listed. Returns the modules that nobody is known to give."""
    known = known_packages()
    listed = {same_package(entry.name) for entry in listing.find(["*"])}
    listed |= _require_references(listing, uses, listed)
    unknown: dict[str, Use] = {}
    # A name such as cv2.imshow chooses among its module's distributions, so those come first.
    for use in sorted(_needed(uses), key=lambda use: len(distributions_for(use)) < 2):
        _add_unlisted(listing, listed, distributions_for(use), use.evidence[0])
        is_unknown = use.is_import and use.module not in known.modules
        if is_unknown and not any(is_named_after(name, use.module) for name in listed):
            unknown.setdefault(use.module, use)
    optional = {use.module: use for use in uses if use.is_import and use.guarded and use.module not in unknown}
    for module, use in optional.items():
        if not listed.intersection(map(same_package, known.modules.get(module, [requirement_name(module)]))):
            listing.left_out.append(LeftOut("optional imports", module, use.evidence[:1]))
    return unknown


def _require_references(listing: Listing, uses: list[Use], listed: set[str]) -> set[str]:
    """Marks the direct references that the code or a list needs. Returns the names that no index may give."""
    unknown = {use.module for use in _needed(uses)} - known_packages().modules.keys()
    imported = set(map(same_package, distributions_imported(uses))) - listed
    plain = {same_package(entry.name) for entry in listing.find(["*"]) if not entry.url}
    reserved = set()
    for index, reference in enumerate(listing.references):
        names = set(map(same_package, reference.names))
        reserved |= names
        is_named_so = any(is_named_after(name, module) for name in names - listed for module in unknown)
        is_listed = any(not known_packages().is_well_known(name) for name in names & plain)
        if names & imported or is_named_so or is_listed:
            listing.references[index] = replace(reference, is_required=True)
            imported -= names  # The first reference to a package is enough.
    return reserved


def add_simulators(listing: Listing, simulations: Mapping[str, Evidence]) -> None:
    """Adds what gym will import to make them, and warns of those that take more than a lock can bring."""
    listed = {same_package(entry.name) for entry in listing.find(["*"])}
    listed.update(same_package(name) for reference in listing.references for name in reference.names)
    by_hand: dict[str, list[str]] = {}
    for name, line in simulations.items():
        simulator = known_packages().simulator_of(name)
        if not simulator:
            continue
        if simulator.by_hand:
            by_hand.setdefault(simulator.by_hand, []).append(name)
        _add_unlisted(listing, listed, simulator.packages, line)
    for fix, names in by_hand.items():
        message = f"The code names {first_of(names)}, for which gym may need software that envgen cannot install."
        listing.findings.append(Finding(SourceCode.BY_HAND, "warning", message, fix, (simulations[names[0]],)))


def _add_unlisted(listing: Listing, listed: set[str], distributions: list[str], line: Evidence) -> None:
    """`listed` has the listing's packages, and is kept up to date."""
    for name in distributions:
        if same_package(name) not in listed:
            listed.add(same_package(name))
            listing.entries.append(Entry(name=name, manager="pip", text=name, imported=True, evidence=(line,)))


def _needed(uses: list[Use]) -> list[Use]:
    return [use for use in uses if not use.guarded or (use.fallback and use.is_import)]
