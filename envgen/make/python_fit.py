"""Finds out whether a lock's Python is too new for the user's packages.

Then a solver does not fail. It takes a source archive that needs a compiler, or a release from so long ago that it
asks for nothing. A lock with a date has its own remedies, and is left alone.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from envgen.host.parallel import in_parallel
from envgen.infer.lookups import pythons_of
from envgen.lock.lagging import GRACE
from envgen.lock.lockfile import Locked
from envgen.make.import_checks import ImportChecks, beside_the_stack, public_versions
from envgen.make.locking import no_wheel
from envgen.make.plan import Plan
from envgen.model.codes import LockCode
from envgen.model.findings import Finding
from envgen.model.packages import Extra
from envgen.model.records import frozen
from envgen.model.text import listed
from envgen.releases.lookup import Lookup
from envgen.releases.release import Release
from envgen.resolve.shortages import no_python_after
from envgen.resolve.wishes import extras_of


@frozen()
class MissedRelease:
    """One that the user should have got, and as a wheel."""

    release: Release
    locked: Version | None = None  # What the lock has instead. It is the same version where only the wheel is missed.


def missed_in_lock(checks: ImportChecks, plan: Plan, packages: Sequence[Locked]) -> list[MissedRelease]:
    if plan.request.as_of:
        return []
    beside, _ = beside_the_stack(plan, packages)
    versions = {name: version for name, version in public_versions(plan, packages).items() if name in beside}
    asked = {extra.name: extra for extra in extras_of(plan.request) if extra.manager == "pip"}
    public = [package for package in packages if package.manager == "pip" and package.name in versions]
    suspects = [package for package in public if package.is_source or package.name in asked]
    if not suspects:
        return []
    lookup = checks.lookup

    def missed(package: Locked) -> MissedRelease | None:
        locked = lookup.release(package.name, package.version)
        if not locked:
            return None
        expected = _expected(lookup, plan, asked[package.name]) if package.name in asked else locked
        if expected and expected.date and locked.date and expected.date - locked.date > GRACE:
            return MissedRelease(expected, locked.version)
        if package.is_source and pythons_of(locked.python_tags):
            return MissedRelease(locked, locked.version)
        return None

    return [one for one in in_parallel(missed, suspects) if one]


def missed_in_failure(checks: ImportChecks, plan: Plan, failure: Finding) -> list[MissedRelease]:
    if plan.request.as_of or plan.request.indexes:  # A name may be private, and its namesake a stranger's.
        return []
    asked = [extra for extra in extras_of(plan.request) if extra.manager == "pip" and "@" not in extra.text]
    releases = [_expected(checks.lookup, plan, extra) for extra in asked if extra.name in failure.about]
    return [MissedRelease(release) for release in releases if release]


def older_python(plan: Plan, missed: Iterable[MissedRelease]) -> Extra | None:
    """A limit to the Python of those releases, or as near as the frameworks go. None where that changes nothing."""
    limits = [(python, one.release) for one in missed if (python := _made_for(plan, one.release))]
    if plan.request.python or not limits:
        return None
    made_for, release = min(limits, key=lambda limit: limit[0])
    python = max(made_for, *(min(build.pythons_on(plan.request.platform)) for build in plan.choice.builds))
    if python >= plan.choice.python:
        return None
    reason = f"{release} was made for Python {made_for} or older."
    return replace(no_python_after(python), brought_by=str(release), reason=reason)


def warnings_of(plan: Plan, missed: Iterable[MissedRelease]) -> Iterator[Finding]:
    for one in missed:
        release, python = one.release, _made_for(plan, one.release)
        if one.locked != release.version:
            pin = f"{release.package}=={release.version}"
            fix = f"Ask for {pin}. To get the framework and Python of its time, add --as-of {release.date}."
            message = (
                f"{release.package} {one.locked} is years older than {release.version}, which does not fit "
                f"{listed(plan.choice.builds)}, Python {plan.choice.python} or your other packages. It may not work."
            )
            yield Finding(LockCode.OLD_RELEASE, "warning", message, fix, about=(release.package,))
        elif python and python < plan.choice.python:
            fix = f"It has wheels up to Python {python}: add --python {python}."
            yield no_wheel(release.package, str(release.version), f"Python {plan.choice.python}", fix)


def _expected(lookup: Lookup, plan: Plan, extra: Extra) -> Release | None:
    """The newest release that the user allows, of those that are no newer than the frameworks."""
    stack_date = max(build.date for build in plan.choice.builds)
    allowed = lookup.allowed(extra.name, extra.specifier)
    in_time = [one for one in allowed if not one.date or one.date.isoformat() <= stack_date]
    return (in_time or allowed)[0] if allowed else None


def _made_for(plan: Plan, release: Release) -> Version | None:
    """The newest Python of its wheels. If those suit any, the newest that was in common use when it came out."""
    if compiled_for := pythons_of(release.python_tags):
        return compiled_for[0]
    return plan.order.resolver.matrix.python_in_use(release.date) if release.date else None
