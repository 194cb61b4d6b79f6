"""Resolves the pip half as of a day.

A card may need a framework from after that day. Then each package is of one of three times:

- What the project's own packages need, and what the stack sets limits on, is of the project's day.
- Where that cannot work beside something later, it is the oldest later release that can.
- What only the framework needs is of the framework's day. The project never had it, and a framework often sets no
  lower bound on a package whose older releases would break it.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.lock.asking import UvSession, refuse_undated, versions_on
from envgen.lock.graph import reached
from envgen.lock.job import SETUPTOOLS, Conflict, LockJob, Solution
from envgen.lock.lagging import caught_up, lagging
from envgen.lock.lockfile import Locked
from envgen.lock.uv_solver import Question, UvAnswer, best_file
from envgen.model.codes import LockCode
from envgen.model.findings import EnvgenError
from envgen.model.specs import parse_pip
from envgen.model.versions import requirement_name


class DatedSolve:
    def __init__(self, asker: UvSession, day: str) -> None:
        job = asker.job
        self.job, self.asker, self.day = job, asker, day
        self.named = {requirement_name(text) for text in job.all_pip} - set(job.undated)
        # An exact version says more than a day does.
        exact = [requirement_name(text) for text in job.all_pip if re.fullmatch(r"==[^*,]+", _specifier(text))]
        self.own_days: dict[str, str | None] = dict.fromkeys([*job.undated, *exact])
        self.forced: dict[str, str] = {}  # Packages that must be later, each with its lower bound.
        self.need_wheels: list[str] = []
        self.tried_archives: set[str] = set()

    def resolve(self, question: Question) -> list[Locked]:
        if unmoved := self._with_earlier_answer(question):
            return unmoved
        of_the_stack = self._of_a_later_stack(question)
        self._force_by_limits(of_the_stack)
        private = of_the_stack - self.named - self.job.limits.keys() - self.own_days.keys()
        self.own_days |= dict.fromkeys(private, self.job.stack_day)
        while True:
            answer = self._with_wheels(question, self._forcing(question))
            packages = self.asker.linked(self._dated(question), answer)
            shared = private & {p.name for p in reached(packages, self.named, avoiding=self.job.undated)}
            if not shared:
                packages = caught_up(self.asker, self._dated(question), packages)
                # uv was asked for the forced ones by name, also where nothing needs them in the end.
                return reached(packages, map(requirement_name, question.requirements))
            private -= shared
            self.own_days = {name: day for name, day in self.own_days.items() if name not in shared}

    def _with_earlier_answer(self, question: Question) -> list[Locked] | None:
        """The quick way. The earlier lock has settled which packages are later, for as long as none of them moves."""
        earlier = {package.name: package.version for package in question.preferred}
        if not earlier:
            return None
        dated = replace(question, day=self.day, own_days=self.own_days | dict.fromkeys(earlier))
        try:
            answer = self._ask(dated)
        except Conflict:
            return None
        for package in answer.packages:
            has_moved = earlier.get(package.name, package.version) != package.version
            if has_moved or (package.is_source and package.name not in earlier):
                return None
        packages = self.asker.linked(dated, answer)
        return None if lagging(self.asker, dated, packages) else packages

    def _of_a_later_stack(self, question: Question) -> set[str]:
        """All that the frameworks need, if they are from after the day."""
        job = self.job
        own = [text for text in question.requirements if requirement_name(text) in job.undated]
        if not own or not job.stack_day or job.stack_day <= self.day:
            return set()
        names = {package.name for package in self.asker.ask(replace(question, requirements=own)).packages}
        return names - question.stand_ins.keys()

    def _force_by_limits(self, of_the_stack: set[str]) -> None:
        """uv would find these one by one, each at the cost of a whole resolution."""
        limited = sorted(of_the_stack & self.job.limits.keys() - self.own_days.keys())
        in_time = versions_on(self.asker.uv, self.day, limited, self._limits())
        self.forced |= {name: "" for name in limited if name not in in_time}

    def _limits(self) -> list[str]:
        return [name + limit.specifier for name, limit in self.job.limits.items()]

    def _dated(self, question: Question) -> Question:
        return replace(
            question,
            day=self.day,
            own_days=self.own_days | dict.fromkeys(self.forced),
            oldest=[name + bound for name, bound in self.forced.items()],
            wheels_only=[*question.wheels_only, *self.need_wheels],
        )

    def _forcing(self, question: Question) -> UvAnswer:
        """Lets one package after another be later, until there is an answer."""
        movable: set[str] | None = None
        while True:
            try:
                return self._ask(self._dated(question))
            except Conflict as conflict:
                if movable is None:
                    # This raises where the day is not to blame.
                    movable = {package.name for package in self.asker.ask(question).packages}
                self._make_room(conflict, movable - question.stand_ins.keys())

    def _make_room(self, conflict: Conflict, movable: set[str]) -> None:
        settled = {*self.forced, *(name for name, day in self.own_days.items() if day is None)}
        # uv names what the day kept from it, except where the day's releases lack a wheel.
        too_early = set(re.findall(r"`([\w.-]+)` was filtered by `exclude-newer", conflict.said)) - settled
        too_early = too_early or set(conflict.mentions(movable - settled))
        bounded = [name for name in conflict.mentions(self.forced) if self.forced[name]]
        if too_early:
            for name in sorted(too_early):
                day = self.own_days.get(name) or self.day
                version = versions_on(self.asker.uv, day, [name], self._limits()).get(name)
                self.forced[name] = f">={version}" if version else ""
        elif bounded:
            self.forced |= dict.fromkeys(bounded, "")
        else:
            raise conflict

    def _with_wheels(self, question: Question, answer: UvAnswer) -> UvAnswer:
        """A compiled package that has no wheel for this Python would need a compiler. It moves on to one that has."""
        tried = self.tried_archives
        self.asker.look_for_wheels([p for p in answer.packages if p.is_source and p.exact_spec not in tried])
        while archive := next((p for p in answer.packages if p.is_source and p.exact_spec not in tried), None):
            tried.add(archive.exact_spec)
            if archive.name in self.own_days and self.own_days[archive.name] is None:
                continue
            wheel = self.asker.compiled_wheel(archive.name, oldest_from=archive.version)
            limit = self.job.limits.get(archive.name)
            if not wheel or (limit and not SpecifierSet(limit.specifier).contains(wheel.version)):
                continue
            before = dict(self.forced), list(self.need_wheels)
            self.forced[archive.name] = f">={archive.version}"
            self.need_wheels.append(archive.name)
            try:
                answer = self._forcing(question)
            except Conflict:
                self.forced, self.need_wheels = before
        return answer

    def _ask(self, question: Question) -> UvAnswer:
        try:
            answer = self.asker.ask(question)
        except Conflict as conflict:
            refuse_undated(conflict.said)
            raise
        return answer


def _specifier(requirement: str) -> str:
    return str(parse_pip(requirement).specifier)


# Many company mirrors and private indexes give no upload dates. A date that nobody typed gives way to them.


def solve_despite_missing_dates(job: LockJob, python: Version, solve: Callable[[LockJob], Solution]) -> Solution:
    """The packages that have no dates get the newest versions that fit, and the solution lists them."""
    while True:
        try:
            solution = solve(job)
        except EnvgenError as error:
            names = set(error.finding.about) - set(job.dateless)
            if error.finding.code != LockCode.NO_UPLOAD_DATES or job.date_is_typed or not names:
                raise
            if not job.dateless and _has_no_dates_at_all(job, python):
                return replace(solve(replace(job, as_of=None)), is_dateless=True)
            job = replace(job, dateless=sorted({*job.dateless, *names}))
        else:
            return replace(
                solution, dateless=[package for package in solution.packages if package.name in job.dateless]
            )


def _has_no_dates_at_all(job: LockJob, python: Version) -> bool:
    """Every mirror has setuptools. If that has no date, it is the main index that lacks them, and not a private one."""
    setuptools = best_file(job, python, SETUPTOOLS)
    return setuptools is not None and not setuptools.uploaded
