"""Resolves the pip section, around the packages that conda supplies."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from envgen.lock.asking import Asker
from envgen.lock.dating import Dating
from envgen.lock.errors import Conflict
from envgen.lock.job import LockJob
from envgen.lock.keeping import answer_that_moves_nothing
from envgen.lock.lagging import caught_up
from envgen.lock.lockfile import Locked
from envgen.lock.uv_solver import Question, Uv
from envgen.model.records import frozen
from envgen.model.versions import requirement_name


@frozen(kw_only=True)
class PipHalf:
    packages: list[Locked]  # What pip must install.
    unbuilt: list[Locked]  # Source archives that could not be built here, and were taken at their word.
    missed_wheels: dict[str, Locked]  # See Solution.


class PipResolver:
    def __init__(self, job: LockJob, python: Version, scratch: Path, constraints: Sequence[str] = ()) -> None:
        self.job, self.asker = job, Asker(Uv(job, python, scratch))
        self._constraints = constraints
        self.trusts_its_cache = False  # For what the index said of the preferred packages.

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
        packages = Dating(self.asker, day).resolve(question) if day else self._with_wheels(question)
        return PipHalf(
            packages=[self._with_tools(package) for package in packages if package.name not in supplied],
            unbuilt=[package for package in packages if package.is_source and package.name in self.asker.unbuilt],
            missed_wheels=self._missed_wheels(packages),
        )

    def _with_wheels(self, question: Question) -> list[Locked]:
        """Where a compiled package has stopped making wheels for this machine, its last one spares a compiler."""
        # Offline, uv would pass over an index that it has never read, and take its packages from the next one.
        search = self.job.search
        may_spare_the_index = self.trusts_its_cache and search and not search.indexes.first
        kept = answer_that_moves_nothing(self.asker.ask, question) if may_spare_the_index else None
        answer = kept or self.asker.ask(question)
        settled = {package.name for package in question.preferred if package.is_source}
        while name := next((p.name for p in answer.packages if p.is_source and p.name not in settled), None):
            settled.add(name)
            if self.asker.compiled_wheel(name):
                stricter = replace(question, wheels_only=[*question.wheels_only, name])
                with contextlib.suppress(Conflict):
                    question, answer = stricter, self.asker.ask(stricter)
        return caught_up(self.asker, question, self.asker.linked(question, answer))

    def _missed_wheels(self, packages: Sequence[Locked]) -> dict[str, Locked]:
        named = {requirement_name(text) for text in self.job.all_pip}
        archives = [package for package in packages if package.is_source and package.name in named]
        wheels = [self.asker.compiled_wheel(archive.name, oldest_from=archive.version) for archive in archives]
        return {wheel.name: wheel for wheel in wheels if wheel}

    def _with_tools(self, package: Locked) -> Locked:
        """In a dated lock, today's setuptools would refuse much of what was written then."""
        if self.job.as_of and package.is_source:
            return replace(package, tools_as_of=max(self.job.as_of, package.uploaded))
        return package
