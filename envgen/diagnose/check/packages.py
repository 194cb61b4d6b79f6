"""The versions that the other packages of a listing would get, where its lines say and where they leave them open."""

from collections.abc import Sequence
from dataclasses import field

from packaging.version import Version

from envgen.diagnose.check.requested import image_of, lines_in_force
from envgen.facts.companions import is_companion
from envgen.facts.constraints import Constraint
from envgen.facts.matrix import Matrix
from envgen.model.build import Build, BuildSource
from envgen.model.findings import Severity
from envgen.model.records import frozen
from envgen.model.specs import can_meet
from envgen.model.stack import Stack
from envgen.model.versions import matches
from envgen.rules.constraints import caps_of, rows_for
from envgen.sources.listing import Entry, Listing, evidence_of, joint_specifier


@frozen()
class OtherPackages:
    said: dict[str, Entry]
    specifiers: dict[str, str] = field(default_factory=dict)  # For a stack.
    # Those that no line holds back, each with the severity of that. None, for the rule's own, where it is certain.
    open: dict[str, Severity | None] = field(default_factory=dict)


def said_of_packages(listing: Listing) -> dict[str, Entry]:
    """`Listing.effective` for every package that is asked for, in one pass."""
    by_name: dict[str, list[Entry]] = {}
    for entry in listing.entries:
        if not entry.needed_for:  # `make` would add that limit, but the file lacks it.
            by_name.setdefault(entry.name, []).append(entry)
    said = {}
    for name, entries in by_name.items():
        entries = [entry for entry in entries if entry.manager == "pip"] or entries
        said[name] = Entry(
            name=name,
            manager=entries[0].manager,
            specifier=joint_specifier(lines_in_force(entries)),
            url=entries[0].url,
            constraint=all(entry.constraint for entry in entries),
            evidence=evidence_of(*entries),
        )
    return said


def packages_beside(
    matrix: Matrix,
    listing: Listing,
    said: dict[str, Entry],
    builds: list[Build],
    python: Version | None,
    uses: frozenset[str],
) -> OtherPackages:
    packages = OtherPackages(said)
    for name, entry in said.items():
        is_used = not entry.constraint or any(name in build.bounds(python) for build in builds)
        is_known = not entry.url or entry.specifier  # An address says nothing of the version behind it.
        if is_used and is_known and not any(_is_settled_by(matrix, listing, build, entry, python) for build in builds):
            packages.specifiers[name] = str(entry.specifier)
    if listing.kind not in ("installed", "lock"):
        is_alone = not may_be_held_back(matrix, listing)
        for build in builds:
            # An image has its framework with the packages of its day, and pip leaves those as they are.
            is_there = any(image_of(listing, entry) for entry in listing.find([build.framework]))
            if build.source != BuildSource.CONDA and not is_there:
                pythons = [python] if python else build.pythons_on(None)
                for cap in caps_of(matrix, build):
                    _open_past(packages, cap, [build], pythons, is_alone=is_alone)
                _open_companions(matrix, packages, build)
        asked = [entry for entry in said.values() if entry.manager == "pip" and not entry.constraint]
        from_pip = {entry.name: str(entry.specifier) for entry in asked}
        pythons = [python] if python else [one for build in builds for one in build.pythons_on(None)]
        for row in rows_for(matrix, Stack(packages=from_pip, uses=uses)):
            if not (row.stated or matrix.framework_of(row.package) or matrix.framework_of(row.when[0].package)):
                _open_past(packages, row, builds, pythons or list(matrix.pythons), is_alone=False)
    return packages


def _is_settled_by(matrix: Matrix, listing: Listing, build: Build, entry: Entry, python: Version | None) -> bool:
    """Whether a conda package ends as the build needs it, whatever its line says."""
    if entry.manager != "conda":
        return False
    if build.source == BuildSource.CONDA:  # conda has its own opinion of which companion goes with it.
        is_tied = is_companion(matrix, entry.name, build) or entry.name in build.bounds(python)
        return is_tied and (listing.is_export or entry.name not in build.bundled)
    is_replaced = not can_meet(entry.specifier, build.bounds(python).get(entry.name, ""))
    return is_replaced and listing.kind not in ("installed", "lock")


def _open_past(
    packages: OtherPackages, row: Constraint, builds: list[Build], pythons: Sequence[Version], *, is_alone: bool
) -> None:
    """Where nothing holds a package below a row's upper limit, pip takes a release past it."""
    name = row.package
    wanted = packages.specifiers.get(name, "")
    bounds = [build.bounds(pythons[0] if len(pythons) == 1 else None).get(name, "") for build in builds]
    reaching = [python for python in pythons if not row.from_python or python >= row.from_python]
    if row.too_new and reaching and can_meet(wanted, row.specifier) and can_meet(wanted, *bounds, row.too_new):
        is_installed = any(bounds) or name in packages.specifiers
        packages.specifiers[name] = row.too_new
        is_certain = is_alone and is_installed and len(reaching) == len(pythons)
        packages.open[name] = None if is_certain else "warning"
        if row.gives_way or row.installs:  # It guards a feature that most code never uses.
            packages.open[name] = "note"


def _open_companions(matrix: Matrix, packages: OtherPackages, build: Build) -> None:
    for name, newest in matrix.foreign.unbound.items():
        wanted = packages.specifiers.get(name)
        entry = packages.said.get(name)
        if wanted is None or not entry or entry.manager != "pip" or not is_companion(matrix, name, build):
            continue
        if can_meet(wanted, f">={newest}") and can_meet(wanted, f"<{newest}"):
            packages.specifiers[name] = f">={newest}"
            packages.open[name] = "warning"  # An old Python may have no release that new.


def may_be_held_back(matrix: Matrix, listing: Listing, manager: str | None = None) -> bool:
    """Whether another package is bounded, which may happen to keep an open version low enough."""
    stack = ["python", "pip", *matrix.foreign.gpu_stack, *matrix.packages.shared_with_conda]
    for framework, facts in matrix.frameworks.items():
        stack += [*matrix.packages.names[framework], *facts.bundled]
    return any(entry.specifier and not matches(entry.name, stack) for entry in listing.find(["*"], manager))
