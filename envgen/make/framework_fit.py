"""Chooses `latest` to suit the packages beside it.

vllm pins one PyTorch. Beside a later one, a solver would fall back to a vllm so old that it pinned none. So `latest`
means the newest release of the framework that a current release of each package allows.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, timedelta
from typing import TYPE_CHECKING

from packaging.version import Version

from envgen.make.plan import Order, Plan, plan_folder
from envgen.model.codes import RequestCode
from envgen.model.findings import Finding
from envgen.model.packages import Extra
from envgen.model.stack import Choice
from envgen.model.text import listed
from envgen.model.versions import requirement_name
from envgen.resolve.request import LATEST
from envgen.resolve.shortages import no_python_after

if TYPE_CHECKING:
    from envgen.releases.lookup import Lookup
    from envgen.releases.release import Release

# Marks the requirements that are made here. Generated folders store it.
REASON = "its current release requires it"
CURRENT = timedelta(days=365)  # How much older than a package's newest release another may be, and still be current.
MOST_RELEASES = 12  # Of one package. Each costs a request.


def with_fitting_frameworks(plan: Plan, locked: Mapping[str, str]) -> tuple[Plan, list[Finding]]:
    """The plan, with each `latest` framework held to what the user's pip packages allow, and a note if that moved it.

    `locked` has the versions that the folder's lock keeps, by name. Such a package is taken at that version.
    """
    request, matrix = plan.request, plan.order.resolver.matrix
    frameworks = [name for name, text in request.frameworks if text == LATEST]
    # With an index of the project's own, the user's index may hold a stranger's package of the same name.
    if not frameworks or not request.pip or request.indexes:
        return plan, []
    from envgen.host.parallel import in_parallel
    from envgen.releases.lookup import Lookup

    others = [extra for extra in plan.header.learned if extra.reason != REASON]
    order = plan.order.with_learned(others)
    free = order.resolver.best
    if not free:
        return plan, []

    parts = {name for framework in frameworks for name in (framework, *matrix.frameworks[framework].bundled)}
    packages = []
    for extra in order.resolver.extras:
        is_the_users = extra.manager == "pip" and not extra.brought_by and "@" not in extra.text
        if is_the_users and extra.name not in parts and not matrix.framework_of(extra.name):
            packages.append(extra)

    lookup = Lookup()

    def current_releases(extra: Extra) -> "list[Release]":
        releases = _current(lookup.allowed(extra.name, extra.specifier), request.as_of)
        if releases:
            lookup.requirements(releases[0])  # Most need no other, so this one is fetched in parallel too.
        return releases

    bounds: list[Extra] = []
    choice, causes = free, []
    for extra, current in zip(packages, in_parallel(current_releases, packages), strict=True):
        allowed = lookup.allowed(extra.name, extra.specifier)
        kept = [release for release in allowed if str(release.version) == locked.get(extra.name)]
        for release in kept or current[:MOST_RELEASES]:
            wanted = list(_bounds_of(lookup, release, parts, order, choice))
            fitted = order.with_learned([*others, *bounds, *wanted]).resolver.best
            if fitted and (not wanted or release.supports(fitted.python)):
                if fitted != choice:
                    causes.append(str(release))
                    # Without this, any other conflict would still lead the solver back to an ancient release.
                    floor = f">={min(one.version for one in [release, *current])}"
                    wanted.append(Extra("pip", extra.name + floor, extra.name, floor, str(release), reason=REASON))
                bounds, choice = [*bounds, *wanted], fitted
                break

    if choice == free:
        return plan_folder(order), []
    taken, alone = listed(choice.builds), listed(free.builds)
    if taken == alone:
        taken, alone = f"Python {choice.python}", f"Python {free.python}"
    message = f"Using {taken}, the newest that a current {listed(causes)} can work with. Alone it would be {alone}."
    return plan_folder(order.with_learned([*others, *bounds])), [Finding(RequestCode.HELD_BACK, "note", message)]


def _current(allowed: "list[Release]", as_of: str | None) -> "list[Release]":
    """Those of the releases that the user would call current. Both lists have the newest first."""
    if as_of:
        day = date.fromisoformat(as_of)
        allowed = [release for release in allowed if not release.date or release.date <= day]
    if allowed and (newest_day := allowed[0].date):
        allowed = [release for release in allowed if not release.date or newest_day - release.date <= CURRENT]
    return allowed


def _bounds_of(lookup: "Lookup", release: "Release", parts: set[str], order: Order, choice: Choice) -> Iterator[Extra]:
    """What a release requires of the frameworks and of the packages that come with them, and then of Python."""
    matrix = order.resolver.matrix
    platform = matrix.platforms[order.resolver.request.platform]
    needs_a_framework = False
    for requirement in lookup.dependencies(release, platform, choice.python):
        name, specifier = requirement_name(requirement.name), str(requirement.specifier)
        if specifier and name in parts:
            needs_a_framework = True
            yield Extra("pip", name + specifier, name, specifier, brought_by=str(release), reason=REASON)

    supported: list[Version] = [python for python in matrix.pythons if release.supports(python)]
    if needs_a_framework and supported and max(supported) < max(matrix.pythons):
        yield replace(no_python_after(max(supported)), brought_by=str(release), reason=REASON)
