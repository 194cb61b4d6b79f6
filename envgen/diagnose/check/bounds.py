"""The bounds that a listing breaks, as the releases on the user's index tell them. `make` applies the same ones."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.diagnose.check.outcome import Outcome
from envgen.facts import names
from envgen.facts.matrix import Matrix
from envgen.infer.lookups import not_from_an_index
from envgen.model import wheel
from envgen.model.codes import CheckCode, SourceCode, StackCode
from envgen.model.findings import Finding, Severity
from envgen.model.platform import Platform
from envgen.model.specs import marker_holds, parse_pip
from envgen.model.versions import matches, requirement_name, version_or_none
from envgen.project.folder import Folder
from envgen.releases import bounds
from envgen.releases.lookup import Lookup, Release, in_parallel
from envgen.sources.code import Use
from envgen.sources.known import known_packages
from envgen.sources.listing import Listing, evidence_of

_ROUNDS = 3  # So deep are requirements followed.


def broken_bounds(
    matrix: Matrix, lookup: Lookup, listing: Listing, outcome: Outcome, platform: Platform, uses: Sequence[Use]
) -> Iterator[Finding]:
    said = outcome.packages.said
    needed = {use.name: use for use in uses if not use.guarded and not names.look_up(use.name)}
    used = [use for use in (_with_its_package(use, outcome) for use in needed.values()) if use.package]
    fixed, versions = _versions(matrix, lookup, listing, outcome, platform, {use.package for use in used})
    frameworks = [name for name in versions if matrix.framework_of(name)]

    for bound in bounds.bounds_of_neighbours(lookup, versions, used, skip=frameworks):
        user = said.get(bound.needed_by.split()[0])
        # A package that no line asks for by hand may never be imported.
        is_certain = user and user.name in fixed and not listing.is_export and listing.kind != "installed"
        is_too_new = not bound.specifier.startswith(">")
        code = StackCode.PACKAGE_TOO_NEW if is_too_new else StackCode.PACKAGE_CONFLICT
        severity: Severity = "error" if is_certain else "warning"
        lines = evidence_of(user, said.get(bound.package))
        yield Finding(code, severity, _message(bound, fixed), _fix(bound), lines, about=(bound.package,))
    for bound in bounds.bounds_of_names(lookup, versions, used):
        severity = "error" if bound.package in fixed or bound.package in said else "warning"
        yield Finding(SourceCode.NAME_GONE, severity, _message(bound, fixed), _fix(bound), needed[bound.name].evidence)


def moving_checkouts(listing: Listing, outcome: Outcome) -> Iterator[Finding]:
    """A repository's newest commit soon needs more than the fixed versions beside it."""
    if sum(bool(entry.version) for entry in outcome.packages.said.values()) < 3 or listing.by_envgen:
        return
    for address in listing.addresses:
        if address.value.startswith("git+") and not re.search(r"@(?!main\b|master\b)[^/@]+$", address.value):
            message = "This takes a repository's newest commit, which may need later versions than the other lines fix."
            fix = "Ask for a release of the same time as the other lines, or add @COMMIT to the address."
            yield Finding(CheckCode.UNPINNED, "warning", message, fix, (address.evidence,))


def _message(bound: bounds.Bound, fixed: set[str]) -> str:
    if bound.package in fixed:
        return bound.reason
    return f"{bound.reason} pip takes that version today."


def _fix(bound: bounds.Bound) -> str:
    otherwise = f", or for another version of {bound.needed_by.split()[0]}" if bound.needed_by else ""
    return f'Ask for "{bound.requirement}"{otherwise}'


def _with_its_package(use: Use, outcome: Outcome) -> bounds.Use:
    """The package is empty where it is not known, so that the index never hears of the project's own modules."""
    givers = known_packages().modules.get(use.module, [])
    listed = [name for name in [*givers, requirement_name(use.module)] if name in outcome.packages.said]
    line = use.evidence[0]
    return bounds.Use(use.name, f"{Path(line.file).name}:{line.line}", next(iter([*listed, *givers]), ""))


def _versions(
    matrix: Matrix, lookup: Lookup, listing: Listing, outcome: Outcome, platform: Platform, used: set[str]
) -> tuple[set[str], dict[str, Version]]:
    """The packages whose versions are fixed, and the versions that pip would most likely take of all."""
    if listing.by_envgen and listing.kind != "lock":
        versions = {}
        for package in Folder(Path(listing.source).parent).packages:
            is_published = package.manager == "pip" and not package.is_checkout and package.name != wheel.DISTRIBUTION
            if is_published and (version := version_or_none(package.version)):
                versions[package.name] = version
        return set(versions), versions

    versions = {build.framework: build.version for build in outcome.stack.builds}
    wanted: dict[str, SpecifierSet] = {}
    unknown = {listing.project_name, wheel.DISTRIBUTION, "python", "pip", *not_from_an_index(listing)}
    for name, entry in outcome.packages.said.items():
        is_exact = entry.version and "*" not in str(entry.specifier) and "~" not in str(entry.specifier)
        # conda has limits of its own that are not seen here, and packages such as libpng that pip lacks.
        is_like_pips = entry.manager == "pip" or (is_exact and name in known_packages().distributions)
        if entry.url or name in unknown or matches(name, matrix.foreign.gpu_stack) or not is_like_pips:
            unknown.add(name)
        elif is_exact and entry.version:
            versions.setdefault(name, entry.version)
        else:
            wanted[name] = entry.specifier
    fixed = set(versions)
    is_complete = listing.is_export or listing.kind in ("installed", "lock")
    listed = {name for name in [*versions, *wanted, *used] if not matrix.framework_of(name)}
    if listed and not is_complete:
        wanted = {name: SpecifierSet() for name in used} | wanted
        python = outcome.stack.python
        for _ in range(_ROUNDS):
            versions |= _newest(lookup, wanted, python, unknown | fixed)
            for text in _requirements(lookup, versions, listed):
                if marker_holds(text, platform, python or matrix.defaults.newest_python):
                    name = requirement_name(text)
                    wanted[name] = wanted.get(name, SpecifierSet()) & parse_pip(text).specifier
        unknown |= {name for name in wanted if matches(name, matrix.foreign.gpu_stack)}
        versions = {name: versions[name] for name in fixed} | _newest(lookup, wanted, python, unknown | fixed)
    return fixed, versions


def _newest(
    lookup: Lookup, wanted: dict[str, SpecifierSet], python: Version | None, without: set[str]
) -> dict[str, Version]:
    def newest(name: str) -> Release | None:
        for release in reversed(lookup.releases(name)):
            if release.version in wanted[name] and (not python or release.supports(python)):
                return release
        return None

    packages = [name for name in wanted if name not in without and not name.startswith("nvidia-")]
    return {release.package: release.version for release in in_parallel(newest, packages) if release}


def _requirements(lookup: Lookup, versions: dict[str, Version], listed: set[str]) -> list[str]:
    """Those of the listed packages, and of others that are held back. A newest release seldom holds another back."""

    def requirements(name: str) -> list[str]:
        release = lookup.release(name, versions[name])
        if not release or (name not in listed and release in lookup.releases(name)[-1:]):
            return []
        return list(filter(_is_valid, lookup.requirements(release) or []))

    return [text for texts in in_parallel(requirements, versions) for text in texts]


def _is_valid(requirement: str) -> bool:
    try:
        return not parse_pip(requirement).url
    except ValueError:
        return False
