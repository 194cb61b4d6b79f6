"""Takes conda's Python packages from a day.

A channel's timestamp dates a build, which may come years after its release. So the index is asked which release each
package had then. That is done for the packages that are named, and for those that they need directly. The rest stay as
new as those allow: ceilings deep in a tree such as Qt's keep the solver busy for minutes, and no project imports them.
"""

from collections.abc import Callable, Collection, Sequence
from datetime import date, timedelta
from pathlib import Path

from envgen.lock.asking import versions_on
from envgen.lock.conda_half import are_met
from envgen.lock.conda_solver import CondaSolver
from envgen.lock.graph import python_among, supplied_by
from envgen.lock.job import SETUPTOOLS, Conflict, LockJob
from envgen.lock.lockfile import Locked
from envgen.lock.uv_solver import Uv
from envgen.model.records import frozen
from envgen.model.specs import parse_conda

# A package that has no build of the day for this Python, or beside this stack, is sought so many days later.
_DELAYS = (180, 365, 730, 1460)

Solve = Callable[[Sequence[str]], list[Locked]]  # The job's packages under further specs. Raises Conflict.


@frozen()
class _Ceiling:
    day: str
    spec: str  # Such as pandas<=1.0.4.


class CondaDating:
    def __init__(self, job: LockJob, day: str, scratch: Path, solver: CondaSolver) -> None:
        self.job, self.day, self.scratch, self.solver = job, day, scratch, solver
        self._ceilings: dict[tuple[str, str], str | None] = {}  # A spec, by day and by conda's name.
        self._not_in_the_index: set[str] = set()  # On none of the days. Many of conda's names are its own.

    def dated(self, solve: Solve, conda: list[Locked], settled: Collection[str]) -> list[Locked]:
        """Moves a solution back in time, but for the `settled` names. `solve` takes further specs."""
        granted: list[str] = []
        done = set(settled)
        # What is named goes first, for its old releases may need other packages. Moving those may bring still others.
        for days_of in (self._days_of_named, self._days_of_needed, self._days_of_needed):
            days = {name: of_name for name, of_name in days_of(conda).items() if name not in done}
            conda, ceilings = self._moved_back(days, solve, granted, conda)
            granted += ceilings
            done.update(days)
        return conda

    def _moved_back(
        self, days: dict[str, list[str]], solve: Solve, granted: list[str], conda: list[Locked]
    ) -> tuple[list[Locked], list[str]]:
        """A solution with each package under the ceiling of its first day that works, and those ceilings."""
        ceilings = self._first_ceilings(days, conda)
        while True:
            specs = [ceiling.spec for ceiling in ceilings.values()]
            try:
                return (conda if are_met(specs, conda) else solve([*granted, *specs])), specs
            except Conflict as conflict:
                unmet = [name for name, ceiling in ceilings.items() if not are_met([ceiling.spec], conda)]
                blamed = conflict.mentions(unmet) or unmet[-1:]
            # Of packages that conflict with each other, those that are late already give way.
            latest = max(ceilings[name].day for name in blamed)
            failed = {name: ceilings.pop(name) for name in blamed if ceilings[name].day == latest}
            later_days = {}
            for name, ceiling in failed.items():
                later_days[name] = [day for day in days[name] if day > ceiling.day]
            ceilings |= self._first_ceilings(later_days, conda, [ceiling.spec for ceiling in failed.values()])

    def _first_ceilings(
        self, days: dict[str, list[str]], conda: Sequence[Locked], failed: Collection[str] = ()
    ) -> dict[str, _Ceiling]:
        """For each name, the ceiling of the first of its days that is worth a solve."""
        found: dict[str, _Ceiling] = {}
        for day in sorted({day for of_name in days.values() for day in of_name}):
            names = [name for name in days if day in days[name] and name not in found]
            for name, spec in self._ceilings_on(day, names, conda).items():
                if spec not in failed and (are_met([spec], conda) or self._has_a_build(name, spec, conda)):
                    found[name] = _Ceiling(day, spec)
        return found

    def _has_a_build(self, name: str, ceiling: str, conda: Sequence[Locked]) -> bool:
        """Most old releases have none for this Python, and looking that up is far quicker than a solve that fails."""
        asked = [spec for spec in self.job.all_conda if parse_conda(spec).name == name]
        python = [package for package in conda if package.name in ("python", "python_abi")]
        return self.solver.has_build([ceiling, *asked], beside=python)

    def later(self, conda: Sequence[Locked]) -> list[Locked]:
        """Those that were moved back in vain."""
        ceilings = [(package, self._ceilings.get((self.day, package.name))) for package in conda]
        return [package for package, ceiling in ceilings if ceiling and not are_met([ceiling], conda)]

    def _named(self, conda: Sequence[Locked]) -> list[Locked]:
        names = {self.job.pip_name(parse_conda(spec).name) for spec in self.job.all_conda}
        return [package for package in self._datable(conda) if self.job.pip_name(package.name) in names]

    def _days_of_named(self, conda: Sequence[Locked]) -> dict[str, list[str]]:
        """By name: the days whose releases to try, in order."""
        return {package.name: _days_from(self.day) for package in self._named(conda)}

    def _days_of_needed(self, conda: Sequence[Locked]) -> dict[str, list[str]]:
        """The same for what the named packages need directly, and for setuptools."""
        needed = {name for package in self._named(conda) for name in package.depends}
        days = {package.name: _days_from(self.day) for package in self._datable(conda) if package.name in needed}
        if any(package.name == SETUPTOOLS for package in conda):
            # Old packages import parts of setuptools that it has dropped since. The framework's day suits the Python.
            days.setdefault(SETUPTOOLS, _days_from(max(self.day, self.job.stack_day)))
        return days

    def _datable(self, conda: Sequence[Locked]) -> list[Locked]:
        exempt = {*self.job.undated, "pip"}  # A pip of that day could not read today's wheels.
        return [package for name, package in supplied_by(self.job, conda).items() if name not in exempt]

    def _ceilings_on(self, day: str, names: Sequence[str], conda: Sequence[Locked]) -> dict[str, str]:
        """By conda's name. A package that the index did not have then has none."""
        names = [name for name in names if name not in self._not_in_the_index]
        unknown = {self.job.pip_name(name): name for name in names if (day, name) not in self._ceilings}
        uv = Uv(self.job, python_among(conda), self.scratch)
        versions = versions_on(uv, day, unknown)
        for pip_name, name in unknown.items():
            self._ceilings[day, name] = f"{name}<={versions[pip_name]}" if pip_name in versions else None
        if day == self.day and (absent := sorted(unknown.keys() - versions.keys())):
            # One question now spares one on each of the later days.
            in_the_end = versions_on(uv, _days_from(day)[-1], absent)
            self._not_in_the_index.update(unknown[pip_name] for pip_name in absent if pip_name not in in_the_end)
        return {name: spec for name in names if (spec := self._ceilings[day, name])}


def _days_from(day: str) -> list[str]:
    return [str(date.fromisoformat(day) + timedelta(days=delay)) for delay in (0, *_DELAYS)]
