"""Resolves the pip half as of a day.

A card may need a framework from after that day. Then each package is of one of three times:

- What the project's own packages need, and what the stack sets limits on, is of the project's day.
- Where that cannot work beside something later, it is the oldest later release that can.
- What only the framework needs is of the framework's day. The project never had it, and a framework often sets no
  lower bound on a package whose older releases would break it.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from packaging.specifiers import SpecifierSet

from envgen.lock.errors import Conflict
from envgen.lock.graph import reached
from envgen.lock.job import LockJob
from envgen.lock.lagging import caught_up, lagging
from envgen.lock.lockfile import Locked
from envgen.lock.uv_solver import Answer, Question, Uv
from envgen.model.codes import LockCode
from envgen.model.findings import EnvgenError
from envgen.model.specs import parse_pip
from envgen.model.versions import requirement_name

if TYPE_CHECKING:
    from envgen.lock.pip_half import PipResolver


class Dating:
    def __init__(self, job: LockJob, resolver: "PipResolver", day: str) -> None:
        self.job, self.resolver, self.day = job, resolver, day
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
            packages = self.resolver.linked(self._dated(question), answer)
            shared = private & {p.name for p in reached(packages, self.named, avoiding=self.job.undated)}
            if not shared:
                packages = caught_up(self.resolver, self._dated(question), packages)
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
        packages = self.resolver.linked(dated, answer)
        return None if lagging(self.resolver, dated, packages) else packages

    def _of_a_later_stack(self, question: Question) -> set[str]:
        """All that the frameworks need, if they are from after the day."""
        job = self.job
        own = [text for text in question.requirements if requirement_name(text) in job.undated]
        if not own or not job.stack_day or job.stack_day <= self.day:
            return set()
        names = {package.name for package in self.resolver.ask(replace(question, requirements=own)).packages}
        return names - question.stand_ins.keys()

    def _force_by_limits(self, of_the_stack: set[str]) -> None:
        """uv would find these one by one, each at the cost of a whole resolution."""
        limited = sorted(of_the_stack & self.job.limits.keys() - self.own_days.keys())
        in_time = versions_on(self.resolver.uv, self.day, limited, self._limits())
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

    def _forcing(self, question: Question) -> Answer:
        """Lets one package after another be later, until there is an answer."""
        movable: set[str] | None = None
        while True:
            try:
                return self._ask(self._dated(question))
            except Conflict as conflict:
                if movable is None:
                    # This raises where the day is not to blame.
                    movable = {package.name for package in self.resolver.ask(question).packages}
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
                version = versions_on(self.resolver.uv, day, [name], self._limits()).get(name)
                self.forced[name] = f">={version}" if version else ""
        elif bounded:
            self.forced |= dict.fromkeys(bounded, "")
        else:
            raise conflict

    def _with_wheels(self, question: Question, answer: Answer) -> Answer:
        """A compiled package that has no wheel for this Python would need a compiler. It moves on to one that has."""
        tried = self.tried_archives
        while archive := next((p for p in answer.packages if p.is_source and p.exact_spec not in tried), None):
            tried.add(archive.exact_spec)
            if archive.name in self.own_days and self.own_days[archive.name] is None:
                continue
            wheel = self.resolver.compiled_wheel(archive.name, oldest_from=archive.version)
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

    def _ask(self, question: Question) -> Answer:
        try:
            answer = self.resolver.ask(question)
        except Conflict as conflict:
            _refuse_undated(conflict.said)
            raise
        return answer


def versions_on(uv: Uv, day: str, names: Iterable[str], constraints: Sequence[str] = ()) -> dict[str, str]:
    """The newest version that each package had on that day. One that had none is left out."""
    names = list(names)
    while names:
        try:
            answer = uv.ask(Question(requirements=names, constraints=constraints, day=day, alone=True))
        except Conflict as conflict:
            _refuse_undated(conflict.said)
            absent = conflict.mentions(names) or names
            names = [name for name in names if name not in absent]
        else:
            return {package.name: package.version for package in answer.packages}
    return {}


def _refuse_undated(said: str) -> None:
    """uv passes over a file that has no date, as if it were too new."""
    if files := re.findall(r"(\S+) is missing an upload date", said):
        raise EnvgenError(
            LockCode.NO_UPLOAD_DATES,
            f"The index gives no upload date for {files[0]}, so nothing can be chosen from it by date.",
            "Use an index or a mirror that gives dates, or ask for that package's exact version, or add --as-of none.",
            about=sorted({requirement_name(re.split(r"-\d", file.strip("`"))[0]) for file in files}),
        )


def _specifier(requirement: str) -> str:
    return str(parse_pip(requirement).specifier)
