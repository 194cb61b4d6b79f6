"""Brings forward the packages that uv has taken from years ago for no good reason.

uv keeps its first choices. Where every recent release of a package caps one of those, it walks back to a release that
sets no bounds at all. That one solves, and seldom works.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

from packaging.version import Version

from envgen.lock.asking import UvSession
from envgen.lock.graph import reached
from envgen.lock.job import Conflict
from envgen.lock.lockfile import Locked
from envgen.lock.uv_solver import Question
from envgen.model.findings import EnvgenError
from envgen.model.specs import can_meet
from envgen.model.versions import requirement_name, version_or_none

GRACE = timedelta(days=365)  # A package lags if a later release has been out for so long.


def caught_up(asker: UvSession, question: Question, packages: list[Locked]) -> list[Locked]:
    """`packages` answer the question, and have their dependencies. The asker is told what stood in the way."""
    for name, floor in lagging(asker, question, packages).items():
        old = next((package for package in packages if package.name == name), None)
        if not old or Version(old.version) >= floor:  # It has moved along with another.
            continue
        # A package that caps it has a reason, and must not fall back to a release from before the cap.
        dependents = [package.exact_spec for package in packages if name in package.depends]
        stricter = replace(question, constraints=[*question.constraints, f"{name}>={floor}"])
        try:
            answer = asker.ask(replace(stricter, constraints=[*stricter.constraints, *dependents]))
        except Conflict as conflict:
            asker.obstacles.append(conflict)
            continue
        except EnvgenError:  # Such as a source archive that cannot be built.
            continue
        before = {package.exact_spec for package in packages}
        moved = [package for package in answer.packages if package.exact_spec not in before]
        if all(package.uploaded > old.uploaded and not package.is_source for package in moved):
            question, packages = stricter, asker.linked(stricter, answer)
    return packages


def lagging(asker: UvSession, question: Question, packages: Sequence[Locked]) -> dict[str, Version]:
    """Those that the user's packages bring newly into the lock, each with the version that it should at least have."""
    job = asker.job
    day = question.day or max((package.uploaded for package in packages), default="")
    if not day:  # The index gives no dates.
        return {}
    cutoff = (date.fromisoformat(day) - GRACE).isoformat()
    settled = {*job.limits, *question.stand_ins, *(package.name for package in question.preferred)}
    extras = [requirement_name(extra.name) for extra in job.extras]
    old = {
        package.name: Version(package.version)
        for package in reached(packages, extras, avoiding=job.undated)
        if "" < package.uploaded < cutoff and not package.is_source and package.name not in settled
    }
    if not old:
        return {}
    try:
        answer = asker.uv.ask(Question(requirements=list(old), wheels_only=list(old), day=cutoff, alone=True))
    except Conflict:
        return {}
    floors = {package.name: Version(package.version) for package in answer.packages}
    bounded = {extra.name: extra.specifier for extra in job.extras}
    return {
        name: floor
        for name, floor in floors.items()
        if floor > old[name] and can_meet(bounded.get(name, ""), f">={floor}")
    }


def is_far_behind(package: Locked, newer: Locked) -> bool:
    """For two releases of one package."""
    if package.uploaded and newer.uploaded:
        return is_ancient(package.uploaded, newer.uploaded)
    # With no dates, another major version is the best sign that there is.
    old, new = version_or_none(package.version), version_or_none(newer.version)
    return old is not None and new is not None and old.major < new.major


def is_ancient(day: str, later_day: str) -> bool:
    return date.fromisoformat(later_day) - date.fromisoformat(day) > GRACE
