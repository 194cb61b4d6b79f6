"""Resolves the pip section, around the packages that conda supplies."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from envgen.lock.asking import UvSession
from envgen.lock.dating import DatedSolve
from envgen.lock.graph import reached
from envgen.lock.job import Conflict, LockJob
from envgen.lock.lagging import caught_up, is_far_behind
from envgen.lock.lockfile import Locked
from envgen.lock.uv_solver import Question, Unreadable, Uv, UvAnswer
from envgen.lock.wheel_tags import NEWEST_GLIBC, glibc_for
from envgen.model.findings import EnvgenError
from envgen.model.records import frozen
from envgen.model.versions import requirement_name


@frozen(kw_only=True)
class PipHalf:
    packages: list[Locked]  # What pip must install.
    unbuilt: list[Locked]  # Files whose requirements uv could not see, and that were taken at their word.
    missed_wheels: dict[str, Locked]  # See Solution.


class PipResolver:
    def __init__(self, job: LockJob, python: Version, scratch: Path, constraints: Sequence[str] = ()) -> None:
        self.job, self.asker = job, UvSession(Uv(job, python, scratch))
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
        packages = DatedSolve(self.asker, day).resolve(question) if day else self._with_wheels(question)
        unbuilt = {archive.url for archive, _ in self.asker.unbuilt.values()}
        return PipHalf(
            packages=[self._with_tools(package) for package in packages if package.name not in supplied],
            unbuilt=[package for package in packages if package.url in unbuilt],
            missed_wheels=self._missed_wheels(packages, preferred),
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
            if not self.asker.compiled_wheel(name):
                continue
            stricter = replace(question, wheels_only=[*question.wheels_only, name])
            with contextlib.suppress(Conflict):
                with_wheel = self.asker.ask(stricter)
                if not self._sets_back_a_user_of(name, question, answer, with_wheel):
                    question, answer = stricter, with_wheel
        return caught_up(self.asker, question, self.asker.linked(question, answer))

    def _sets_back_a_user_of(self, name: str, question: Question, before: UvAnswer, after: UvAnswer) -> bool:
        """Whether a package that needs `name` had to go back by years. That costs more than a compiler does."""
        earlier = {package.name: package for package in before.packages if package.name != name}
        set_back = [p.name for p in after.packages if p.name in earlier and is_far_behind(p, earlier[p.name])]
        if not set_back:
            return False
        needed = reached(self.asker.linked(question, before), set_back)
        return any(package.name == name for package in needed)

    def _missed_wheels(self, packages: Sequence[Locked], preferred: Sequence[Locked]) -> dict[str, Locked]:
        named = {requirement_name(text) for text in self.job.all_pip}
        earlier = {package.exact_spec for package in preferred}
        archives = [package for package in packages if package.is_source]
        missed = self._for_a_newer_glibc([archive for archive in archives if archive.exact_spec not in earlier])
        for archive in archives:
            if archive.name not in named or archive.name in missed:
                continue
            if wheel := self.asker.compiled_wheel(archive.name, oldest_from=archive.version):
                missed[archive.name] = wheel
        return missed

    def _for_a_newer_glibc(self, archives: Sequence[Locked]) -> dict[str, Locked]:
        """The wheels of those releases that only the job's glibc is too old for."""
        uv = self.asker.uv
        if not archives or not self.job.platform.has_glibc:
            return {}
        question = Question(requirements=[archive.exact_spec for archive in archives], alone=True)
        try:
            files = Uv(replace(self.job, glibc=NEWEST_GLIBC), uv.python, uv.scratch).ask(question).packages
        except EnvgenError:  # It is only for a hint, and the lock is sound without it.
            return {}
        return {file.name: file for file in files if glibc_for(file.file) > self.job.glibc}

    def _with_tools(self, package: Locked) -> Locked:
        """In a dated lock, today's setuptools would refuse much of what was written then."""
        if self.job.as_of and package.is_source:
            return replace(package, tools_as_of=max(self.job.as_of, package.uploaded))
        return package


# A package that a lock already has stays where it is, so uv's cache is as good as the index for it.


def answer_that_moves_nothing(ask: Callable[[Question], UvAnswer], question: Question) -> UvAnswer | None:
    """Only new requirements are looked up in the index. None where a package must move, or the cache lacks one."""
    kept: dict[str, Locked] = {}
    for package in question.preferred:
        if package.name not in question.stand_ins:
            kept.setdefault(package.name, package)  # After a merge a package may stand twice, and the first wins.
    if not kept:
        return None
    settled = kept.keys() | question.stand_ins.keys()
    if new := [text for text in question.requirements if requirement_name(text) not in settled]:
        try:
            added = ask(replace(question, requirements=new)).packages
        except (Conflict, Unreadable):  # The whole question may have a way round it, or a better explanation.
            return None
        kept |= {package.name: package for package in added if package.name not in settled}
        if not _is_among(added, kept, question):
            return None
    # As constraints, they keep uv from searching its cache for other versions.
    pins = [package.exact_spec for package in kept.values() if not package.is_checkout]
    whole = replace(question, constraints=[*question.constraints, *pins], preferred=list(kept.values()), offline=True)
    try:
        answer = ask(whole)
    except EnvgenError:
        return None
    return answer if _is_among(answer.packages, kept, question) else None


def _is_among(packages: list[Locked], kept: Mapping[str, Locked], question: Question) -> bool:
    """The very same files, and not only their versions."""
    files = {package.sha256 for package in kept.values() if package.sha256}
    return all(package.sha256 in files for package in packages if package.name not in question.stand_ins)
