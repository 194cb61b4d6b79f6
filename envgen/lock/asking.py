"""Puts the questions of one solve to uv, and finds a way round the packages whose requirements uv cannot see."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from envgen.host.parallel import in_parallel
from envgen.lock.downloads import stated_requirements
from envgen.lock.job import SETUPTOOLS, Conflict
from envgen.lock.lockfile import Locked
from envgen.lock.uv_solver import Question, Refused, Unreadable, Uv, UvAnswer
from envgen.model.codes import LockCode
from envgen.model.findings import EnvgenError
from envgen.model.versions import requirement_name

AT_ONCE = 4


class UvSession:
    """What it learns from one question, it applies to all later ones."""

    def __init__(self, uv: Uv) -> None:
        self.job, self.uv = uv.job, uv
        # The files whose requirements uv cannot see, each with the requirements that it states.
        self.unbuilt: dict[str, tuple[Locked, list[str]]] = {}
        self.obstacles: list[Conflict] = []  # Why packages had to stay years behind.
        self._needed_whole: set[str] = set()
        # uv asks a source archive for its requirements on envgen's own Python, where an old day's tools may not run.
        self._builds_with_todays_tools = False
        self._compiled_wheels: dict[tuple[str, str], Locked | None] = {}
        self._setuptools_on: dict[str, dict[str, str]] = {}

    def ask(self, question: Question) -> UvAnswer:
        """As Uv.ask, but it finds its way round a package whose requirements uv cannot see."""
        while True:
            try:
                answer = self.uv.ask(self._adjusted(question))
            except Unreadable as error:
                if question.day and not self._builds_with_todays_tools:
                    self._builds_with_todays_tools = True
                else:
                    self._read_archive(error)
                continue
            lacking = set(re.findall(r"package `([\w.-]+) @ [^`]*` does not have an extra", answer.remarks))
            lacking = lacking & question.stand_ins.keys() - self._needed_whole
            if not lacking:
                return replace(answer, packages=[self._real(package) for package in answer.packages])
            # Only the real package knows what an extra such as requests[socks] brings.
            self._needed_whole |= lacking

    def linked(self, question: Question, answer: UvAnswer) -> list[Locked]:
        """The packages that answer a question, each with its dependencies."""
        return self.uv.with_dependencies(self._adjusted(question), answer)

    def compiled_wheel(self, name: str, oldest_from: str = "") -> Locked | None:
        """The package's newest wheel for this machine, or its oldest from a version on, if that holds compiled code."""
        if (name, oldest_from) not in self._compiled_wheels:
            self._compiled_wheels[name, oldest_from] = self._find_compiled_wheel(name, oldest_from)
        return self._compiled_wheels[name, oldest_from]

    def look_for_wheels(self, archives: Sequence[Locked]) -> None:
        """Asks side by side what `compiled_wheel` is about to be asked: for the first wheel after each archive."""
        in_parallel(lambda archive: self.compiled_wheel(archive.name, archive.version), archives, AT_ONCE)

    def _find_compiled_wheel(self, name: str, oldest_from: str) -> Locked | None:
        question = Question(requirements=[name], wheels_only=[name], alone=True)
        if oldest_from:
            question = replace(question, requirements=[], oldest=[f"{name}>={oldest_from}"])
        try:
            [wheel] = self.uv.ask(question).packages
        except Conflict:
            return None
        return None if wheel.file.endswith("-any.whl") else wheel

    def _adjusted(self, question: Question) -> Question:
        stand_ins, constraints = dict(question.stand_ins), list(question.constraints)
        own_days = dict(question.own_days)
        if self._builds_with_todays_tools and (day := own_days.get(SETUPTOOLS, question.day)):
            own_days[SETUPTOOLS] = None
            # A constraint does not reach builds, so it keeps only the lock's own setuptools at its day.
            if SETUPTOOLS not in stand_ins:
                if day not in self._setuptools_on:
                    self._setuptools_on[day] = versions_on(self.uv, day, [SETUPTOOLS])
                constraints += [f"{name}<={version}" for name, version in self._setuptools_on[day].items()]
        for name in self._needed_whole & stand_ins.keys():
            constraints.append(f"{name}=={stand_ins.pop(name)[0]}")
            own_days[name] = None
        for name, (archive, requirements) in self.unbuilt.items():
            if name not in question.wheels_only or not archive.is_source:
                stand_ins.setdefault(name, (archive.version, requirements))
        return replace(question, stand_ins=stand_ins, constraints=constraints, own_days=own_days)

    def _read_archive(self, error: Unreadable) -> None:
        """An old setup.py may refuse envgen's own Python, and an old wheel may spell a version as uv forbids."""
        if error.name in self.unbuilt:
            raise error
        [archive] = self.uv.ask(Question(requirements=[f"{error.name}=={error.version}"], alone=True)).packages
        requirements = stated_requirements(archive)
        if requirements is None:
            raise error if archive.is_source else Conflict("pip", error.said)
        self.unbuilt[error.name] = (archive, requirements)

    def _real(self, package: Locked) -> Locked:
        archive = self.unbuilt[package.name][0] if package.name in self.unbuilt else package
        return archive if archive.version == package.version else package


def versions_on(uv: Uv, day: str, names: Iterable[str], constraints: Sequence[str] = ()) -> dict[str, str]:
    """The newest version that each package had on that day. One that had none is left out."""
    names = list(names)
    while names:
        try:
            answer = uv.ask(Question(requirements=names, constraints=constraints, day=day, alone=True))
        except (Conflict, Refused) as error:  # Some names are only conda's. The real solve reports a wrong login.
            refuse_undated(error.said)
            absent = Conflict("pip", error.said).mentions(names) or names
            names = [name for name in names if name not in absent]
        else:
            return {package.name: package.version for package in answer.packages}
    return {}


def refuse_undated(said: str) -> None:
    """uv passes over a file that has no date, as if it were too new."""
    if files := re.findall(r"(\S+) is missing an upload date", said):
        raise EnvgenError(
            LockCode.NO_UPLOAD_DATES,
            f"The index gives no upload date for {files[0]}, so nothing can be chosen from it by date.",
            "Use an index or a mirror that gives dates, or ask for that package's exact version, or add --as-of none.",
            about=sorted({requirement_name(re.split(r"-\d", file.strip("`"))[0]) for file in files}),
        )
