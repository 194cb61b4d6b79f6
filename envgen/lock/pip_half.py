"""Resolves the pip section, around the packages that conda supplies."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from envgen.host.network import Network
from envgen.lock.dating import Dating, versions_on
from envgen.lock.errors import Conflict
from envgen.lock.job import SETUPTOOLS, LockJob
from envgen.lock.keeping import answer_that_moves_nothing
from envgen.lock.lagging import caught_up
from envgen.lock.lockfile import Locked
from envgen.lock.source_archives import stated_requirements
from envgen.lock.uv_solver import Answer, Question, Unreadable, Uv
from envgen.model.versions import requirement_name


@dataclass(frozen=True, kw_only=True)
class PipHalf:
    packages: list[Locked]  # What pip must install.
    unbuilt: list[Locked]  # Source archives that could not be built here, and were taken at their word.
    missed_wheels: dict[str, Locked]  # See Solution.


class PipResolver:
    def __init__(self, job: LockJob, python: Version, scratch: Path, held: Sequence[str] = ()) -> None:
        self.job, self.uv = job, Uv(job, python, scratch)
        self._constraints = held
        self._unbuilt: dict[str, tuple[Locked, list[str]]] = {}  # Each with the requirements that it states.
        self._needed_whole: set[str] = set()
        # uv asks a source archive for its requirements on envgen's own Python, where an old day's tools may not run.
        self._builds_with_todays_tools = False
        self.trusts_its_cache = False  # For what the index said of the preferred packages.
        self.obstacles: list[Conflict] = []  # Why packages had to stay years behind.

    def resolve(self, supplied: Mapping[str, str], preferred: Sequence[Locked]) -> PipHalf:
        """Each `supplied` name and version is shown to uv as an empty wheel.

        Its version is then checked like any other, even where the index lacks it, or has it only for other Pythons.
        """
        question = Question(
            requirements=self.job.all_pip,
            constraints=self._constraints,
            stand_ins={name: (version, ()) for name, version in supplied.items()},
            preferred=preferred,
            wheels_only=[name for name in self.job.wheels_only if name not in supplied],
        )
        day = self.job.as_of
        packages = Dating(self.job, self, day).resolve(question) if day else self._with_wheels(question)
        return PipHalf(
            packages=[self._with_tools(package) for package in packages if package.name not in supplied],
            unbuilt=[package for package in packages if package.is_source and package.name in self._unbuilt],
            missed_wheels=self._missed_wheels(packages),
        )

    def compiled_wheel(self, name: str, oldest_from: str = "") -> Locked | None:
        """The package's newest wheel for this machine, or its oldest from a version on, if that holds compiled code."""
        question = Question(requirements=[name], wheels_only=[name], alone=True)
        if oldest_from:
            question = replace(question, requirements=[], oldest=[f"{name}>={oldest_from}"])
        try:
            [wheel] = self.uv.ask(question).packages
        except Conflict:
            return None
        return None if wheel.file.endswith("-any.whl") else wheel

    def _with_wheels(self, question: Question) -> list[Locked]:
        """Where a compiled package has stopped making wheels for this machine, its last one spares a compiler."""
        # Offline, uv would pass over an index that it has never read, and take its packages from the next one.
        search = self.job.search
        may_spare_the_index = self.trusts_its_cache and search and not search.indexes.first
        kept = answer_that_moves_nothing(self.ask, question) if may_spare_the_index else None
        answer = kept or self.ask(question)
        settled = {package.name for package in question.preferred if package.is_source}
        while name := next((p.name for p in answer.packages if p.is_source and p.name not in settled), None):
            settled.add(name)
            if self.compiled_wheel(name):
                stricter = replace(question, wheels_only=[*question.wheels_only, name])
                with contextlib.suppress(Conflict):
                    question, answer = stricter, self.ask(stricter)
        return caught_up(self, question, self.linked(question, answer))

    def _missed_wheels(self, packages: Sequence[Locked]) -> dict[str, Locked]:
        named = {requirement_name(text) for text in self.job.all_pip}
        archives = [package for package in packages if package.is_source and package.name in named]
        wheels = [self.compiled_wheel(archive.name, oldest_from=archive.version) for archive in archives]
        return {wheel.name: wheel for wheel in wheels if wheel}

    def linked(self, question: Question, answer: Answer) -> list[Locked]:
        """The packages that answer a question, each with its dependencies."""
        return self.uv.with_dependencies(self._mended(question), answer)

    def ask(self, question: Question) -> Answer:
        """As Uv.ask, but it finds its way round a package whose requirements uv cannot see."""
        while True:
            try:
                answer = self.uv.ask(self._mended(question))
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

    def _mended(self, question: Question) -> Question:
        stand_ins, constraints = dict(question.stand_ins), list(question.constraints)
        own_days = dict(question.own_days)
        if self._builds_with_todays_tools and (day := own_days.get(SETUPTOOLS, question.day)):
            own_days[SETUPTOOLS] = None
            # A constraint does not reach builds, so it keeps only the lock's own setuptools at its day.
            dated = {} if SETUPTOOLS in stand_ins else versions_on(self.uv, day, [SETUPTOOLS])
            constraints += [f"{name}<={version}" for name, version in dated.items()]
        for name in self._needed_whole & stand_ins.keys():
            constraints.append(f"{name}=={stand_ins.pop(name)[0]}")
            own_days[name] = None
        for name, (archive, requirements) in self._unbuilt.items():
            if name not in question.wheels_only:
                stand_ins.setdefault(name, (archive.version, requirements))
        return replace(question, stand_ins=stand_ins, constraints=constraints, own_days=own_days)

    def _read_archive(self, error: Unreadable) -> None:
        """An old setup.py may refuse envgen's own Python, and still work on the environment's."""
        if error.name in self._unbuilt:
            raise error
        [archive] = self.uv.ask(Question(requirements=[f"{error.name}=={error.version}"], alone=True)).packages
        if not archive.is_source:  # uv would not install such a wheel either, so another release must do.
            raise Conflict("pip", error.said)
        requirements = stated_requirements(archive, Network())
        if requirements is None:
            raise error
        self._unbuilt[error.name] = (archive, requirements)

    def _real(self, package: Locked) -> Locked:
        archive = self._unbuilt[package.name][0] if package.name in self._unbuilt else package
        return archive if archive.version == package.version else package

    def _with_tools(self, package: Locked) -> Locked:
        """In a dated lock, today's setuptools would refuse much of what was written then."""
        if self.job.as_of and package.is_source:
            return replace(package, tools_as_of=max(self.job.as_of, package.uploaded))
        return package
