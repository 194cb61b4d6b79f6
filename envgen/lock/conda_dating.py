"""Takes conda's Python packages from a day.

A channel's timestamp dates a build, which may come years after its release. So the index is asked which release each
package had then. That is done for the packages that are named, and for those that they need directly. The rest stay as
new as those allow: ceilings deep in a tree such as Qt's keep the solver busy for minutes, and no project imports them.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path

from envgen.lock.conda_half import are_met
from envgen.lock.dating import versions_on
from envgen.lock.errors import Conflict
from envgen.lock.graph import python_among, supplied_by
from envgen.lock.job import SETUPTOOLS, LockJob
from envgen.lock.lockfile import Locked
from envgen.lock.uv_solver import Uv
from envgen.model.specs import parse_conda

# A package that has no build of the day for this Python, or beside this stack, is sought so many days later.
_DELAYS = (180, 365, 730, 1460)

Solve = Callable[[Sequence[str]], list[Locked]]  # The job's packages under further specs. Raises Conflict.


class CondaDating:
    def __init__(self, job: LockJob, day: str, scratch: Path) -> None:
        self.job, self.day, self.scratch = job, day, scratch
        self._ceilings: dict[tuple[str, str], str | None] = {}  # A spec, by day and by conda's name.
        self._not_in_the_index: set[str] = set()  # On none of the days. Many of conda's names are its own.

    def dated(self, solve: Solve, conda: list[Locked], settled: Collection[str]) -> list[Locked]:
        """Moves a solution back in time, but for the `settled` names. `solve` takes further specs."""
        granted: dict[str, str] = {}
        # What is named goes first, for its old releases may need quite other packages.
        steps = [(self._named, self.day), (self._needed_by_named, self.day)]
        # Old packages import parts of setuptools that it has dropped since. The framework's day suits the Python.
        steps.append((_setuptools, max(self.day, self.job.stack_day)))
        for chosen, first_day in steps:
            for day in _days_from(first_day):
                waiting = [p for p in chosen(conda) if p.name not in settled and p.name not in granted]
                ceilings = self._ceilings_on(day, waiting, conda)
                conda = _under(ceilings, solve, list(granted.values()), conda)
                granted |= {name: spec for name, spec in ceilings.items() if are_met([spec], conda)}
        return conda

    def later(self, conda: Sequence[Locked]) -> list[Locked]:
        """Those that were moved back in vain."""
        ceilings = [(package, self._ceilings.get((self.day, package.name))) for package in conda]
        return [package for package, ceiling in ceilings if ceiling and not are_met([ceiling], conda)]

    def _named(self, conda: Sequence[Locked]) -> list[Locked]:
        names = {self.job.pip_name(parse_conda(spec).name) for spec in self.job.all_conda}
        return [package for package in self._datable(conda) if self.job.pip_name(package.name) in names]

    def _needed_by_named(self, conda: Sequence[Locked]) -> list[Locked]:
        names = {name for package in self._named(conda) for name in package.depends}
        return [package for package in self._datable(conda) if package.name in names]

    def _datable(self, conda: Sequence[Locked]) -> list[Locked]:
        exempt = {*self.job.undated, "pip"}  # A pip of that day could not read today's wheels.
        return [package for name, package in supplied_by(self.job, conda).items() if name not in exempt]

    def _ceilings_on(self, day: str, packages: Sequence[Locked], conda: Sequence[Locked]) -> dict[str, str]:
        """By conda's name. A package that the index did not have then has none."""
        packages = [package for package in packages if package.name not in self._not_in_the_index]
        unknown = {self.job.pip_name(p.name): p.name for p in packages if (day, p.name) not in self._ceilings}
        uv = Uv(self.job, python_among(conda), self.scratch)
        versions = versions_on(uv, day, unknown)
        for pip_name, name in unknown.items():
            self._ceilings[day, name] = f"{name}<={versions[pip_name]}" if pip_name in versions else None
        if day == self.day and (absent := sorted(unknown.keys() - versions.keys())):
            # One question now spares one on each of the later days.
            in_the_end = versions_on(uv, list(_days_from(day))[-1], absent)
            self._not_in_the_index.update(unknown[pip_name] for pip_name in absent if pip_name not in in_the_end)
        return {package.name: spec for package in packages if (spec := self._ceilings[day, package.name])}


def _days_from(day: str) -> Iterator[str]:
    yield day
    for delay in _DELAYS:
        yield str(date.fromisoformat(day) + timedelta(days=delay))


def _setuptools(conda: Sequence[Locked]) -> list[Locked]:
    return [package for package in conda if package.name == SETUPTOOLS]


def _under(ceilings: dict[str, str], solve: Solve, granted: list[str], conda: list[Locked]) -> list[Locked]:
    """A solution under the ceilings, less those that the solver objects to. It names most of them at once."""
    while not are_met(ceilings.values(), conda):
        try:
            return solve([*granted, *ceilings.values()])
        except Conflict as conflict:
            unmet = [name for name, spec in ceilings.items() if not are_met([spec], conda)]
            blamed = conflict.mentions(ceilings) or unmet[-1:]
            ceilings = {name: spec for name, spec in ceilings.items() if name not in blamed}
    return conda
