"""Keeps a framework's dependencies at the versions that it was tested with, unless something needs newer ones.

A framework seldom sets upper limits, so the next release of NumPy can break it on any day. These limits are soft: each
one is given up where the request cannot be met under it, or only with an ancient release of another package.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from envgen.lock.graph import python_among, reached, supplied_by
from envgen.lock.job import Conflict, LockJob, Pins, Solution
from envgen.lock.lagging import is_ancient, is_far_behind
from envgen.lock.lockfile import Locked
from envgen.lock.uv_solver import Question, Refused, Unreadable, Uv
from envgen.model.specs import parse_pip
from envgen.model.versions import requirement_name

Limits = Mapping[str, str]  # An upper limit such as "<2.6", by pip's name.
# Solves the job with those limits as hard ones. Raises Conflict.
Solve = Callable[[Limits], Solution]


def solve_within_tested(job: LockJob, pins: Pins, solve: Solve, scratch: Path) -> Solution:
    """A solution that keeps as many of the job's `tested` limits as it can, and lists the packages that exceed one."""
    limits = _limits_in_force(job, pins)
    if not limits:
        return solve({})
    limited = _attempt(solve, limits)
    if limited and not _may_have_suffered(job, pins, limited, limits, scratch):
        return limited
    free = solve({})
    if limited and not _is_much_worse(job, limited, free):
        return limited

    # What a free solve keeps anyway costs nothing. The other limits are taken back one at a time.
    exceeded = _exceeding(job, free.packages, limits)
    kept = {name: limit for name, limit in limits.items() if name not in exceeded}
    best = free
    for name in sorted(exceeded):
        stricter = kept | {name: limits[name]}
        if stricter == limits:  # That has been tried.
            continue
        solution = _attempt(solve, stricter)
        if solution and not _is_much_worse(job, solution, free):
            kept, best = stricter, solution
    return replace(best, untested=_exceeding(job, best.packages, limits))


def is_under(version: str, limit: str) -> bool:
    return SpecifierSet(limit).contains(version, prereleases=True)


def _limits_in_force(job: LockJob, pins: Pins) -> dict[str, str]:
    """A version that a lock has already stays, so its limit does not apply."""
    locked = dict(pins.team) | _by_pip_name(job, pins.own)
    limits = {}
    for name, limit in job.tested.items():
        if name not in locked or is_under(locked[name].version, limit):
            limits[name] = limit
    return limits


def _by_pip_name(job: LockJob, packages: Iterable[Locked]) -> dict[str, Locked]:
    """The Python packages of both halves."""
    packages = list(packages)
    from_conda = supplied_by(job, [package for package in packages if package.manager == "conda"])
    return from_conda | {package.name: package for package in packages if package.manager == "pip"}


def _exceeding(job: LockJob, packages: Iterable[Locked], limits: Limits) -> dict[str, Locked]:
    locked = _by_pip_name(job, packages)
    return {
        name: locked[name] for name in limits if name in locked and not is_under(locked[name].version, limits[name])
    }


def _attempt(solve: Solve, limits: Limits) -> Solution | None:
    try:
        return solve(limits)
    except (Conflict, Unreadable):
        return None


def _may_have_suffered(job: LockJob, pins: Pins, solution: Solution, limits: Limits, scratch: Path) -> bool:
    """Whether the limits may have forced an ancient release or a source archive. If not, one solve is enough."""
    earlier = {package.exact_spec for package in pins.own}
    locked = _by_pip_name(job, solution.packages)
    suspects = _suspects(job, locked, limits)
    suspects = {name: package for name, package in suspects.items() if package.exact_spec not in earlier}
    if not suspects:
        return False
    # The index tells in one quick question whether any of them has a much better release at all.
    asked = [parse_pip(text) for text in job.all_pip]
    bounds = [name + limit.specifier for name, limit in job.limits.items()]
    bounds += [f"{requirement.name}{requirement.specifier}" for requirement in asked if not requirement.marker]
    bounds += [job.pip_name(extra.name) + extra.specifier for extra in job.extras if extra.manager == "conda"]
    question = Question(requirements=list(suspects), constraints=bounds, day=job.as_of, alone=True)
    python = python_among(package for package in solution.packages if package.manager == "conda")
    try:
        newest = Uv(job, python, scratch).ask(question).packages
    except (Conflict, Refused, Unreadable):
        return True
    for better in newest:
        package = suspects.get(better.name)
        if package and package.is_source and not better.is_source:
            return True
        if package and is_far_behind(package, better):
            return True
    return False


def _suspects(job: LockJob, locked: Mapping[str, Locked], limits: Limits) -> dict[str, Locked]:
    """By pip's name: the user's packages that are old or have no date, and the limited ones that must be built."""
    pip = [package for package in locked.values() if package.manager == "pip"]
    suspects = {package.name: package for package in pip if package.name in limits and package.is_source}
    latest = job.as_of or max((package.uploaded for package in pip), default="")
    roots = [requirement_name(extra.name) for extra in job.extras if extra.manager == "pip"]
    for package in reached(pip, roots, avoiding=job.undated):
        is_old = not package.uploaded or is_ancient(package.uploaded, latest)
        if is_old and package.name not in limits and not package.is_checkout:
            suspects[package.name] = package
    # conda's have no dates here, so only those that the user named are looked at.
    for extra in job.extras:
        name = job.pip_name(extra.name)
        if extra.manager == "conda" and name in locked and name not in limits:
            suspects[name] = locked[name]
    by_address = {requirement_name(text) for text in job.all_pip if parse_pip(text).url}
    return {name: package for name, package in suspects.items() if name not in by_address | job.own_indexes.keys()}


def _is_much_worse(job: LockJob, limited: Solution, free: Solution) -> bool:
    """Whether the limits cost a compiler, or drag a package that has no limit itself back to an ancient release."""
    unlimited = {(package.manager, package.name): package for package in free.packages}
    for package in limited.packages:
        other = unlimited.get((package.manager, package.name))
        if other is None or other.version == package.version:
            continue
        if package.is_source and not other.is_source:
            return True
        name = job.pip_name(package.name) if package.manager == "conda" else package.name
        if name not in job.tested and is_far_behind(package, other):
            return True
    return False
