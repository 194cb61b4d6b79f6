"""The bounds that a listing breaks: names that its code or its packages use, and that its versions lack."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.diagnose.check.resolution import Resolution
from envgen.facts import names
from envgen.facts.matrix import Matrix
from envgen.host.parallel import in_parallel
from envgen.infer.lookups import not_from_an_index
from envgen.infer.used_names import UsedName, bounding_names, lines_of, spelled
from envgen.model import wheel
from envgen.model.codes import CheckCode, SourceCode, StackCode
from envgen.model.findings import Finding, Severity
from envgen.model.platform import Platform
from envgen.model.specs import can_meet
from envgen.model.text import first_of
from envgen.model.versions import matches, requirement_name, version_or_none
from envgen.project.folder import Folder
from envgen.releases import bounds
from envgen.releases.lookup import Lookup
from envgen.releases.release import Release
from envgen.sources.code import Use
from envgen.sources.known import known_packages
from envgen.sources.listing import Listing, evidence_of

_ROUNDS = 3  # So deep are requirements followed.
MOST_NAMED = 5


def broken_bounds(
    matrix: Matrix, lookup: Lookup, listing: Listing, resolution: Resolution, platform: Platform, uses: Sequence[Use]
) -> Iterator[Finding]:
    said = resolution.packages.said
    needed = [use for use in uses if not use.guarded and not names.look_up(use.name)]
    evidence = {use.name: use.evidence for use in needed}
    used = [use for use in (_with_its_package(use, resolution) for use in needed) if use.package]
    fixed, versions = _versions(matrix, lookup, listing, resolution, platform, {use.package for use in used})
    frameworks = [name for name in versions if matrix.framework_of(name)]

    if len(frameworks) == len(versions) and not used:
        return

    for bound in bounds.bounds_of_neighbours(lookup, versions, used, skip=frameworks):
        user = said.get(bound.needed_by.split()[0])
        # A package that no line asks for by hand may never be imported.
        is_certain = user and user.name in fixed and not listing.is_export and listing.kind != "installed"
        is_too_new = not bound.specifier.startswith(">")
        code = StackCode.PACKAGE_TOO_NEW if is_too_new else StackCode.PACKAGE_CONFLICT
        severity: Severity = "error" if is_certain else "warning"
        later = bounds.first_release_that_fits(lookup, bound, versions, used)
        lines = evidence_of(user, said.get(bound.package))
        yield Finding(code, severity, _message(bound, fixed), _fix(bound, later), lines, about=(bound.package,))
    for bound in bounds.bounds_of_names(lookup, versions, used):
        severity = "error" if bound.package in fixed or bound.package in said else "warning"
        yield Finding(SourceCode.NAME_GONE, severity, _message(bound, fixed), _fix(bound), evidence[bound.name])


def moving_checkouts(listing: Listing, resolution: Resolution) -> Iterator[Finding]:
    """A repository's newest commit soon needs more than the fixed versions beside it."""
    if sum(bool(entry.version) for entry in resolution.packages.said.values()) < 3 or listing.by_envgen:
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


def _fix(bound: bounds.Bound, later: Release | None = None) -> str:
    """`later` is a release of the package that needs the bound, which no longer does."""
    otherwise = f', or for "{later.package}>={later.version}"' if later else ""
    return f'Ask for "{bound.requirement}"{otherwise}'


def _with_its_package(use: Use, resolution: Resolution) -> bounds.NameUse:
    """The package is empty where it is not known, so that the index never hears of the project's own modules."""
    givers = known_packages().modules.get(use.module, [])
    listed = [name for name in [*givers, requirement_name(use.module)] if name in resolution.packages.said]
    line = use.evidence[0]
    return bounds.NameUse(use.for_lookup, f"{Path(line.file).name}:{line.line}", next(iter([*listed, *givers]), ""))


def _versions(
    matrix: Matrix, lookup: Lookup, listing: Listing, resolution: Resolution, platform: Platform, used: set[str]
) -> tuple[set[str], dict[str, Version]]:
    """The packages whose versions are fixed, and the versions that pip would most likely take of all."""
    if listing.by_envgen and listing.kind != "lock":
        versions = {}
        for package in Folder(Path(listing.source).parent).packages:
            is_published = package.manager == "pip" and not package.is_checkout and package.name != wheel.DISTRIBUTION
            if is_published and (version := version_or_none(package.version)):
                versions[package.name] = version
        return set(versions), versions

    versions = {build.framework: build.version for build in resolution.stack.builds}
    wanted: dict[str, SpecifierSet] = {}
    unknown = {wheel.DISTRIBUTION, "python", "pip", *not_from_an_index(listing)}
    for name, entry in resolution.packages.said.items():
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
        python = resolution.stack.python
        marked_python = python or matrix.defaults.newest_python
        # Each release of one of these requires its own framework, so pip may not take the newest.
        bundled = {name for facts in matrix.frameworks.values() for name in facts.bundled}
        for _ in range(_ROUNDS):
            versions |= _newest(lookup, wanted, python, unknown | fixed)
            required = _requirements(lookup, versions, listed | bundled, platform, marked_python)
            pins = {name: SpecifierSet(f"=={versions[name].public}") for name in fixed}
            # The fixed packages come first, because they cannot give way.
            for asker in sorted(required, key=lambda name: name not in fixed):
                needs = [(requirement_name(need.name), need.specifier) for need in required[asker]]
                allowed = wanted | pins
                if asker not in fixed and not all(can_meet(need, allowed.get(name, "")) for name, need in needs):
                    unknown.add(asker)  # pip goes back to an older release, and which one is not worked out here.
                    del versions[asker]
                    continue
                for name, need in needs:
                    wanted[name] = wanted.get(name, SpecifierSet()) & need
        unknown |= {name for name in wanted if matches(name, matrix.foreign.gpu_stack)}
        versions = {name: versions[name] for name in fixed} | _newest(lookup, wanted, python, unknown | fixed)
    return fixed, versions


def _newest(
    lookup: Lookup, wanted: dict[str, SpecifierSet], python: Version | None, without: set[str]
) -> dict[str, Version]:
    packages = [name for name in wanted if name not in without and not name.startswith("nvidia-")]
    newest = in_parallel(lambda name: lookup.newest(name, wanted[name].contains, python), packages)
    return {release.package: release.version for release in newest if release}


def _requirements(
    lookup: Lookup, versions: dict[str, Version], listed: set[str], platform: Platform, python: Version
) -> dict[str, list[Requirement]]:
    """Those of the listed packages, and of others that are held back. A newest release seldom holds another back."""

    def requirements(name: str) -> list[Requirement]:
        release = lookup.release(name, versions[name])
        if not release or (name not in listed and release in lookup.releases(name)[-1:]):
            return []
        return lookup.dependencies(release, platform, python)

    return dict(zip(versions, in_parallel(requirements, versions), strict=True))


# The names of the frameworks, NumPy and SciPy, which come from envgen's table and need no index.


def missing_names(resolution: Resolution, uses: Sequence[Use], switches: Collection[str]) -> Iterator[Finding]:
    """An error where the release is known. `switches` are those that a generated folder was made with."""
    for package in sorted(names.packages()):
        used = bounding_names(uses, package)
        if build := resolution.stack.build_of(package):
            yield from _missing_from(build.version, str(build), used, package, switches)
        elif version := _pinned(resolution, package):
            yield from _missing_from(version, f"{package} {version}", used, package, switches)
        elif not any(
            requested.framework == package and requested.entry.specifier for requested in resolution.frameworks
        ):
            yield from _gone_from_the_newest(resolution, used, package)


def _pinned(resolution: Resolution, package: str) -> Version | None:
    entry = resolution.packages.said.get(package)
    return entry.version if entry else None


def _missing_from(
    version: Version, title: str, used: Sequence[UsedName], package: str, switches: Collection[str]
) -> Iterator[Finding]:
    stand_in = known_packages().stand_ins.get(package)
    in_force = stand_in if stand_in and stand_in.switch in switches else None
    if missing := [one for one in used if not one.exists_in(version, in_force)]:
        message = f"The code uses {first_of(spelled(missing), MOST_NAMED)}, which {title} does not have."
        yield Finding(SourceCode.NAME_GONE, "error", message, evidence=lines_of(missing))


def _gone_from_the_newest(resolution: Resolution, used: Sequence[UsedName], package: str) -> Iterator[Finding]:
    """Of a package that is not pinned. An old Python, or another package, may still hold it back."""
    bounds = [build.bounds(resolution.stack.python).get(package, "") for build in resolution.stack.builds]
    entry = resolution.packages.said.get(package)
    bounds.append(str(entry.specifier) if entry else "")
    if gone := [one for one in used if (end := _end_of(one.name)) and can_meet(*bounds, f">={end}")]:
        end = min(end for one in gone if (end := _end_of(one.name)))
        message = f"The code uses {first_of(spelled(gone), MOST_NAMED)}, and nothing keeps {package} below {end}."
        yield Finding(SourceCode.NAME_GONE, "warning", message, f'Ask for "{package}<{end}"', lines_of(gone))


def _end_of(name: names.Name) -> Version | None:
    """The release from which a name is gone for good. None for one that the newest release has."""
    last = name.ranges[-1] if name.ranges else ()
    return next((Version(clause.version) for clause in last if clause.operator == "<"), None)
