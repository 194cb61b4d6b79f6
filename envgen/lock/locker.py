"""Solves a job, checks the answer, and explains a failure."""

import contextlib
import importlib
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from envgen.lock.blame import explained
from envgen.lock.conda_solver import CondaSolver
from envgen.lock.graph import missing_from, with_categories
from envgen.lock.halves import Halves
from envgen.lock.job import Conflict, LockJob, Pins, Solution
from envgen.lock.lockfile import Locked
from envgen.lock.secrets import keeping_secret
from envgen.model.codes import LockCode
from envgen.model.findings import EnvgenError
from envgen.model.text import listed


def solve(job: LockJob, pins: Pins, progress: Callable[[str], None]) -> Solution:
    """Every package of the job, checked to lack nothing that any of them needs."""
    addresses = [*job.channels, *job.indexes, *job.own_indexes.values(), *job.all_conda, *job.all_pip]
    with tempfile.TemporaryDirectory(prefix="envgen-") as scratch, keeping_secret(addresses):
        conda = CondaSolver(job, _virtual(job), Path(scratch), progress)
        with _importing_conda_lock() as start_importing:
            # uv's turn is the time for that: beside conda's downloads, both threads would wait for each other.
            conda.after_solving = start_importing
            if pins.are_a_solution:  # conda may have no turn.
                start_importing()
            solution = _solve_or_explain(job, pins, conda, progress)
    _check(job, solution.packages)
    # A teammate's mirror serves the same files under other addresses; that is no change.
    same = {p.sha256: p.url for p in [*pins.team.values(), *pins.own] if p.sha256 and not p.is_checkout}
    packages = [replace(package, url=same.get(package.sha256, package.url)) for package in solution.packages]
    return replace(solution, packages=with_categories(job, packages))


@contextlib.contextmanager
def _importing_conda_lock() -> Iterator[Callable[[], None]]:
    """Yields what starts that import in the background. It is slow, and writing the lock will need it."""
    importer = threading.Thread(target=importlib.import_module, args=["envgen.lock.conda_lock_api"])

    def start() -> None:
        if importer.ident is None:
            # Both threads need these, and two threads that import one package can deadlock.
            for shared in ("requests", "yaml"):
                importlib.import_module(shared)
            importer.start()

    try:
        yield start
    finally:
        if importer.ident is not None:
            importer.join()


def _solve_or_explain(job: LockJob, pins: Pins, conda: CondaSolver, progress: Callable[[str], None]) -> Solution:
    try:
        if not pins.freed:
            return Halves(job, pins, conda, progress).solve()
        # The freed packages get what a first lock would give them, and the others make room.
        anew = Halves(job, Pins(team=_among(pins.team, pins.freed, job)), conda, progress).solve()
        moved = [package for package in anew.packages if package.name in pins.freed]
        return Halves(job, _with_moved(pins, moved), conda, progress, held=moved).solve()
    except Conflict as conflict:
        progress("looking for the cause of a conflict")

        def attempt(part: LockJob, manager: str) -> list[Locked]:
            halves = Halves(part, Pins(), conda, lambda step: None)
            return halves.conda_half() if manager == "conda" else halves.solve().packages

        try:
            error = explained(job, conflict, attempt, conda.names)
        except EnvgenError:  # A part of the job failed in some other way, which is no news of the conflict.
            error = conflict
        raise error from None


def _among(team: Mapping[str, Locked], names: Collection[str], job: LockJob) -> dict[str, Locked]:
    return {name: team[name] for name in {*names, *map(job.pip_name, names)} & team.keys()}


def _with_moved(pins: Pins, moved: Sequence[Locked]) -> Pins:
    """The moved packages come first, for earlier wishes win."""
    own = [*moved, *(package for package in pins.own if package.name not in pins.freed)]
    is_conda_unchanged = all(package.manager == "pip" for package in pins.own if package.name in pins.freed)
    return replace(pins, own=own, are_a_solution=pins.are_a_solution and is_conda_unchanged)


def _check(job: LockJob, packages: Sequence[Locked]) -> None:
    if missing := list(missing_from(job, packages)):
        raise EnvgenError(
            LockCode.LOCK_FAILED,
            f"The solver's answer lacks {listed(missing)}, so an environment made from it would be broken.",
        )
    if unhashed := [package.name for package in packages if package.manager == "conda" and not package.md5]:
        raise EnvgenError(LockCode.LOCK_FAILED, f"The channel gives no hash for {listed(unhashed)}.")


def _virtual(job: LockJob) -> dict[str, str]:
    virtual = dict(job.platform.virtual)
    if job.cuda:
        virtual["__cuda"] = str(job.cuda)
    if job.platform.has_glibc:
        virtual["__glibc"] = str(job.glibc)
    return virtual
