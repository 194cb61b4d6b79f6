"""Between a project and the lookups in its packages' releases: the names to look up, and the limits that come back."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.infer.frameworks import without_builds
from envgen.model.codes import SourceCode
from envgen.model.findings import Evidence, Finding
from envgen.model.packages import Extra
from envgen.model.specs import can_meet
from envgen.model.text import command_line
from envgen.model.versions import requirement_name, version_or_none
from envgen.resolve.request import Request
from envgen.resolve.wishes import extras_of
from envgen.sources.known import known_packages
from envgen.sources.listing import Entry, Listing, Strength, joint_specifier, place
from envgen.sources.merge import same_package
from envgen.sources.references import is_remote
from envgen.sources.source import Source

if TYPE_CHECKING:
    from envgen.releases.bounds import Bound, NameUse

RequirementsOf = Callable[[str, Version], Sequence[Requirement]]  # By a release's name and version.


def third_party_names(source: Source) -> "list[NameUse]":
    """The names that the code uses of any package from an index.

    It leaves out guarded uses, the project's own modules, the standard library, and packages from a path or an address.
    """
    from envgen.releases.bounds import NameUse  # Slow to import, and only a lock needs it.

    known = known_packages()
    listed = {same_package(entry.name): entry.name for entry in reversed(source.listing.find(["*"]))}
    elsewhere = not_from_an_index(source.listing)
    names = []
    for use in source.uses:
        package = same_package(known.modules.get(use.module, [requirement_name(use.module)])[0])
        if use.guarded or package in elsewhere:
            continue
        distribution = listed.get(package, package)
        names.append(NameUse(use.for_lookup, place(use.evidence), known.renamed.get(distribution, distribution)))
    return names


def not_from_an_index(listing: Listing) -> set[str]:
    """The project itself, and the packages from a path or an address. Their namesakes on an index say nothing."""
    names = {entry.name for entry in listing.entries if is_remote(entry.url)}
    for reference in listing.references:
        if reference.is_required:
            names |= reference.names
    return set(map(same_package, filter(None, [listing.project_name, *names])))


def bounds_on_frameworks(
    matrix: Matrix, request: Request, extra: Extra, requirements_of: RequirementsOf
) -> "list[Bound]":
    """What a package that is pinned to one release requires of the request's frameworks, and does not get."""
    from envgen.releases.bounds import Bound

    version = version_or_none(extra.specifier.removeprefix("=="))
    if extra.manager != "pip" or not version:
        return []
    bounds = []
    for requirement in requirements_of(extra.name, version):
        framework = matrix.framework_of(requirement_name(requirement.name))
        chosen = request.pin(framework) if framework else None
        versions = without_builds(requirement.specifier)
        if framework and chosen and chosen not in versions:
            bounds.append(
                Bound(
                    package=framework,
                    specifier=str(versions),
                    version=chosen,
                    name=f"{requirement.name}{versions}",
                    origin=extra.text,
                    needed_by=extra.text,
                )
            )
    return bounds


def with_bound(matrix: Matrix, source: Source, bound: "Bound") -> Source | None:
    """A copy that also requires the bound. It beats a README or a Dockerfile. None where a list rules it out."""
    framework = matrix.framework_of(bound.package)
    entries = []
    own: list[Entry] = []
    for entry in source.listing.entries:
        is_same = same_package(entry.name) == same_package(bound.package)
        is_same = is_same or bool(framework and matrix.framework_of(entry.name) == framework)
        if is_same and entry.is_remark and not can_meet(entry.specifier, bound.specifier):
            entry = replace(entry, specifier=SpecifierSet(), text=entry.name)
        entries.append(entry)
        if is_same and not entry.marker:
            own.append(entry)
    if not can_meet(joint_specifier(own), bound.specifier):
        return None
    file, _, line = bound.origin.rpartition(":")
    added = Entry(
        name=bound.package,
        manager="pip",
        specifier=SpecifierSet(bound.specifier),
        text=bound.requirement,
        strength=Strength.SYNTAX,
        imported=True,
        needed_for=f"{bound.name} in {bound.needed_by}" if bound.needed_by else bound.name,
        evidence=(Evidence(file, int(line), bound.name),)
        if line.isdigit()
        else (Evidence(bound.origin, 1, bound.name),),
    )
    return replace(source, listing=replace(source.listing, entries=[*entries, added]))


def meets(matrix: Matrix, request: Request, bound: "Bound") -> bool:
    """Whether the request keeps the package from the version that lacks the name."""
    framework = matrix.framework_of(bound.package)
    if framework and (version := request.pin(framework)):
        return version in SpecifierSet(bound.specifier)
    for extra in extras_of(request):
        if same_package(extra.name) == same_package(bound.package) and can_meet(extra.specifier, bound.specifier):
            return bound.version not in SpecifierSet(extra.specifier)
    return False


def unmet(bound: "Bound", *, can_be_typed: bool) -> Finding:
    """The warning for a bound that cannot hold."""
    fix = f"To follow the code, add {command_line('--pip', bound.requirement)}." if can_be_typed else ""
    message = f"{bound.reason} That takes {bound.requirement}, which does not fit the rest, so the line will fail."
    return Finding(SourceCode.NAME_GONE, "warning", message, fix)


def pythons_of(tags: Iterable[str]) -> list[Version]:
    """The Pythons of wheel tags such as cp37, the newest first. Empty where a wheel suits every Python."""
    versions = []
    for tag in tags:
        minor = re.fullmatch(r"cp3(\d+)", tag)
        if minor:
            versions.append(Version(f"3.{minor[1]}"))
        elif tag.startswith(("py3", "py2.py3", "abi3")):
            return []
    return sorted(versions, reverse=True)
