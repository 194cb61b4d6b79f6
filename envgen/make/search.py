"""The one loop that tries the next candidate, until a plan has a lock whose packages can be imported together.

A lock can teach six things, and each leads to another plan:

- It fails. A request that was inferred from a project may then give way in some point.
- It brings packages that the rules have not seen, such as a second framework.
- Its Python is too new for the user's packages. An older one may have their wheels.
- It has CUDA code to compile. A prebuilt package may spare that, or another CUDA may have a compiler.
- It breaks a row of the table of constraints.
- It holds a release that lacks a name which the project's code, or another package, imports.
"""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from packaging.version import Version

from envgen.lock.lockfile import Locked
from envgen.make import constraints, import_checks, prebuilt, python_fit
from envgen.make.import_checks import ImportChecks, NotImportable
from envgen.make.learning import pip_name
from envgen.make.locking import Lock
from envgen.make.plan import Plan, plan_folder
from envgen.make.python_fit import MissedRelease
from envgen.model.codes import LockCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.packages import Extra
from envgen.model.records import frozen
from envgen.model.text import listed
from envgen.releases.bounds import Bound
from envgen.resolve.request import Request

MOST_BOUNDS = 20  # Each may cost a lock.


@frozen()
class Candidate:
    plan: Plan
    lock: Lock


class Search:
    """For one folder. `lock` locks a plan or raises. `earlier` are the bounds that the folder has recorded.

    `kept_python` is that of the folder's lock. It stays for as long as it can be locked.
    """

    def __init__(
        self, lock: Callable[[Plan], Lock], checks: ImportChecks, earlier: Sequence[Extra], kept_python: Version | None
    ) -> None:
        self._lock, self._checks, self._earlier, self._kept_python = lock, checks, earlier, kept_python

    def find(self, plan: Plan) -> tuple[Candidate, list[Finding]]:
        """The first candidate that works, and what the user should know of it. Raises where there is none."""
        while True:
            try:
                candidate = self._with_a_fitting_python(plan)
                plan = candidate.plan
                following = self._for_the_project(candidate)
                if not following:
                    return self._with_importable_packages(candidate)
            except EnvgenError as error:
                following = self._after_failure(plan, error)
            plan = plan_folder(plan.order.with_request(following))

    def _with_a_fitting_python(self, plan: Plan) -> Candidate:
        try:
            candidate = self._with_least_to_compile(plan)
        except EnvgenError as error:
            if older := self._on_an_older_python(plan, python_fit.missed_in_failure(self._checks, plan, error.finding)):
                return older
            raise
        if candidate.plan.choice.python == self._kept_python:
            return candidate
        missed = self._missed(candidate)
        older = self._on_an_older_python(candidate.plan, missed)
        return older if older and len(self._missed(older)) < len(missed) else candidate

    def _on_an_older_python(self, plan: Plan, missed: list[MissedRelease]) -> Candidate | None:
        limit = python_fit.older_python(plan, missed)
        with contextlib.suppress(EnvgenError):
            return self._with_least_to_compile(_with_more(plan, [limit])) if limit else None
        return None

    def _missed(self, candidate: Candidate) -> list[MissedRelease]:
        return python_fit.missed_in_lock(self._checks, candidate.plan, candidate.lock.packages)

    def _with_least_to_compile(self, plan: Plan) -> Candidate:
        try:
            candidate = self._locked(plan)
        except EnvgenError:
            # pip may be unable even to read a package that conda has ready.
            if other := self._first_that_locks(prebuilt.plans_with_prebuilt(plan, [])):
                return _adopted(plan, other)
            raise
        other = self._first_that_locks(prebuilt.plans_with_prebuilt(candidate.plan, candidate.lock.packages))
        best = other or candidate
        best = self._first_that_locks(prebuilt.plans_with_a_lockable_nvcc(best.plan)) or best
        return _adopted(plan, best)

    def _first_that_locks(self, plans: Iterable[Plan]) -> Candidate | None:
        for plan in plans:
            with contextlib.suppress(EnvgenError):
                return self._locked(plan)
        return None

    def _locked(self, plan: Plan) -> Candidate:
        lock = self._lock(plan)
        while lock.learned:
            if all(extra in plan.header.learned for extra in lock.learned):
                names = listed(extra.name for extra in lock.learned)
                raise EnvgenError(LockCode.LOCK_FAILED, f"No stack was found that suits {names}.")
            plan = _with_more(plan, lock.learned)
            lock = self._lock(plan)
        for requirement in constraints.fixes_to_try(plan, lock.packages):
            if better := self._tried(Candidate(plan, lock), [requirement]):
                return better
        findings = constraints.judged(plan, lock.packages)
        return Candidate(plan, replace(lock, findings=[*findings, *lock.findings]))

    def _after_failure(self, plan: Plan, error: EnvgenError) -> Request:
        """The next best request. Raises the error where nothing may give way."""
        inference, request = plan.order.inference, plan.order.resolver.request
        if not inference:
            raise error
        if isinstance(error, NotImportable):
            following = inference.without_pin(request, error.package)
        else:
            following = inference.after(request, error.finding, partial(self._checks.requirements_of, plan))
        if not following:
            raise error
        return following

    def _for_the_project(self, candidate: Candidate) -> Request | None:
        """Another request, where the lock breaks the project's constraints or lacks names that its code uses."""
        plan, packages = candidate.plan, candidate.lock.packages
        inference, request = plan.order.inference, plan.order.resolver.request
        if not inference:
            return None
        versions = {pip_name(plan.order.resolver.matrix, package): package.version for package in packages}
        if constrained := inference.with_constraints(request, versions):
            return constrained
        bounds = self._checks.broken_by_the_code(plan, packages)
        following = inference.with_bounds(request, bounds, self._checks.pythons_for(bounds)) if bounds else None
        return following if following != request else None

    def _with_importable_packages(self, candidate: Candidate) -> tuple[Candidate, list[Finding]]:
        """Adds bounds until each package finds what it imports from the others. Warns of those that cannot hold."""
        # The lock keeps the versions that these once led to, so no check would find them again.
        if still_needed := import_checks.still_needed(self._earlier, candidate.plan, candidate.lock.packages):
            candidate = self._tried(candidate, still_needed) or candidate

        impossible: list[Bound] = []
        for _ in range(MOST_BOUNDS):
            broken = self._checks.broken_by_neighbours(candidate.plan, candidate.lock.packages)
            open_bounds = [bound for bound in broken if bound not in impossible]
            if not open_bounds:
                break
            if better := self._within(candidate, open_bounds):
                candidate = better
            else:
                impossible.append(open_bounds[0])
        findings = self._checks.judged(candidate.plan, candidate.lock.packages)
        said = {(finding.code, finding.about) for finding in candidate.lock.findings}
        missed = python_fit.warnings_of(candidate.plan, self._missed(candidate))
        findings += [finding for finding in missed if (finding.code, finding.about) not in said]
        return candidate, [*findings, *self._checks.unchecked()]

    def _within(self, candidate: Candidate, bounds: list[Bound]) -> Candidate | None:
        """One in which all the bounds hold, or at least the first is settled. None where that one cannot be."""
        if better := self._tried(candidate, [import_checks.as_requirement(bound) for bound in bounds]):
            return better
        first = bounds[0]
        if len(bounds) > 1 and (better := self._tried(candidate, [import_checks.as_requirement(first)])):
            return better
        # The imported package cannot move, so the one that imports it must.
        later = self._checks.later_release(first, candidate.plan, candidate.lock.packages)
        return self._tried(candidate, [later]) if later else None

    def _tried(self, candidate: Candidate, requirements: list[Extra]) -> Candidate | None:
        """The candidate under more requirements. None where it cannot be locked, or would need a compiler."""
        try:
            following = self._locked(_with_more(candidate.plan, requirements))
        except EnvgenError:
            return None
        compiled = {package.name for package in candidate.lock.packages if _is_compiled_wheel(package)}
        if any(package.is_source and package.name in compiled for package in following.lock.packages):
            return None
        return following


def _adopted(first: Plan, candidate: Candidate) -> Candidate:
    """The user is told what the first plan's inference has to say, so that takes over from the candidate's."""
    inference, other = first.order.inference, candidate.plan.order.inference
    if other is inference or not (inference and other):
        return candidate
    inference.go_on_from(other)
    order = replace(candidate.plan.order, inference=inference)
    return replace(candidate, plan=replace(candidate.plan, order=order))


def _is_compiled_wheel(package: Locked) -> bool:
    return package.file.endswith(".whl") and not package.file.endswith("-any.whl")


def _with_more(plan: Plan, requirements: Sequence[Extra]) -> Plan:
    return plan_folder(plan.order.with_learned([*plan.header.learned, *requirements]))
