"""Solves conda's half and pip's half in turn, until they agree."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from envgen.lock.conda_dating import CondaDating
from envgen.lock.conda_half import solve_wishing, still_serving, wishes_to_keep
from envgen.lock.conda_solver import CondaSolver
from envgen.lock.downloads import with_hashes
from envgen.lock.graph import python_among, reached, supplied_by
from envgen.lock.job import Conflict, LockJob, Pins, Solution
from envgen.lock.lockfile import Locked
from envgen.lock.pip_half import PipHalf, PipResolver
from envgen.lock.tested import is_under, solve_within_tested
from envgen.model.specs import parse_conda
from envgen.model.text import listed
from envgen.model.versions import requirement_name

MAX_ROUNDS = 8


class Halves:
    """One solve of a job, which learns from round to round what the halves need of each other."""

    def __init__(
        self, job: LockJob, pins: Pins, conda: CondaSolver, progress: Callable[[str], None], held: Sequence[Locked] = ()
    ) -> None:
        self.job, self.pins, self.conda, self.progress = job, pins, conda, progress
        # uv would give up a preference for whichever it met first, so these are constraints.
        self.held = [package.exact_spec for package in held if package.manager == "pip"]
        self.bounds: dict[str, str] = {}  # What pip's half turned out to need of conda's packages, by conda's names.
        self.dating = CondaDating(job, job.as_of, conda.scratch, solver=conda) if job.as_of else None
        self.loose: set[str] = set()  # conda's packages whose wished-for versions pip's half cannot live with.
        self.has_helped_laggards = False
        self.tested: Mapping[str, str] = {}  # Those of the job's tested limits that this attempt keeps.
        self.tested_bounds: dict[str, str] = {}  # The ones that conda had to be told of, by conda's names.

    def solve(self) -> Solution:
        """Within the versions that the stack was tested with, as far as the request allows."""
        solution = solve_within_tested(self.job, self.pins, self._solve_under, self.conda.scratch)
        return replace(solution, packages=with_hashes(solution.packages, self.pins.own, self.progress))

    def _solve_under(self, tested: Mapping[str, str]) -> Solution:
        # What one attempt has learnt need not hold under other limits.
        self.tested, self.tested_bounds = tested, {}
        self.bounds, self.loose, self.has_helped_laggards = {}, set(), False
        return self._solve_in_rounds()

    def _solve_in_rounds(self) -> Solution:
        """conda goes first. Where it takes a version that pip's half cannot live with, it goes again under a bound."""
        for _ in range(MAX_ROUNDS):
            conda = self.conda_half()
            supplied = supplied_by(self.job, conda)
            constraints = [*self.held, *(name + limit for name, limit in self.tested.items())]
            resolver = PipResolver(self.job, python_among(conda), self.conda.scratch, constraints)
            resolver.trusts_its_cache = self._is_the_same_environment(conda)
            self.progress("resolving the pip packages with uv")
            try:
                pip = self._pip_half(resolver, supplied)
            except Conflict as conflict:
                self._make_room(conflict, resolver, supplied)
            else:
                solution = self._solution(conda, supplied, pip)
                return self._with_room_for_laggards(resolver, supplied) or solution
        raise Conflict("pip", f"conda and pip could not agree on {listed(self.bounds)}.")

    def _is_the_same_environment(self, conda: list[Locked]) -> bool:
        """Whether conda's half is that of the earlier lock, but for packages that came or went."""
        earlier = {package.name: package.exact_spec for package in self.pins.own if package.manager == "conda"}
        has_moved = any(earlier.get(package.name, package.exact_spec) != package.exact_spec for package in conda)
        return self.pins.are_a_solution and not has_moved

    def conda_half(self) -> list[Locked]:
        """Within the stack's limits, also for the packages that nobody asked conda for."""
        while True:
            bounds = [name + bound for name, bound in [*self.bounds.items(), *self.tested_bounds.items()]]
            conda = self._conda_packages([*self.job.all_conda, *bounds])
            supplied = supplied_by(self.job, conda)
            exceeded = _exceeded({name: limit.specifier for name, limit in self.job.limits.items()}, supplied)
            untested = _exceeded(self.tested, supplied)
            if exceeded.items() <= self.bounds.items() and untested.items() <= self.tested_bounds.items():
                return conda
            self.bounds |= exceeded
            self.tested_bounds |= untested

    def _conda_packages(self, specs: list[str]) -> list[Locked]:
        own = [package for package in self.pins.own if package.manager == "conda" and package.name not in self.loose]
        if self.pins.are_a_solution and (unchanged := still_serving(own, specs, self.conda.virtual)):
            return unchanged
        wishes = wishes_to_keep(own, specs)
        conda = solve_wishing(self.conda.solve, specs, wishes)
        # Only now is it known which packages are new to this lock, or had to move.
        kept = {(package.name, package.version) for package in own}
        new = [package for package in conda if (package.name, package.version) not in kept]
        if shared := self._team_wishes(new):
            conda = solve_wishing(self.conda.solve, specs, [*wishes, *shared])
        if not self.dating:
            return conda
        settled = {name for name, _ in kept} | self.loose
        roots = [parse_conda(spec).name for spec in specs]
        specs = [*specs, *(package.exact_spec for package in conda if package not in new)]
        return self.dating.dated(lambda more: reached(self.conda.solve([*specs, *more]), roots), conda, settled)

    def _team_wishes(self, conda: list[Locked]) -> list[str]:
        wishes = []
        for package in conda:
            shared = self.pins.team.get(self.job.pip_name(package.name))
            if shared and package.name not in self.loose:
                wishes.append(f"{package.name}=={shared.version}")
        return wishes

    def _pip_half(self, resolver: PipResolver, supplied: dict[str, Locked]) -> PipHalf:
        versions = {name: package.version for name, package in supplied.items()} | self._alias_versions()
        own = [package for package in self.pins.own if package.manager == "pip"]
        shared = {name: replace(package, manager="pip", name=name) for name, package in self.pins.team.items()}
        while True:
            own_names = {package.name for package in own}
            pip = resolver.resolve(versions, [*own, *(p for name, p in shared.items() if name not in own_names)])
            kept = {package.exact_spec for package in own}
            new = [package for package in pip.packages if package.name in shared and package.exact_spec not in kept]
            # One that has to move may as well move to the teammates' version, but not if that needs a compiler here.
            moved = {package.name for package in new} & own_names
            unbuilt = {p.name for p in new if p.is_source and not self.pins.team[p.name].is_source} - moved
            if not (moved or unbuilt):
                return pip
            own = [package for package in own if package.name not in moved]
            shared = {name: package for name, package in shared.items() if name not in unbuilt}

    def _alias_versions(self) -> dict[str, str]:
        return {name: alias.version for name, alias in self.job.aliases.items()}

    def _make_room(self, conflict: Conflict, resolver: PipResolver, supplied: dict[str, Locked]) -> None:
        """What pip would take if it were alone tells which way conda must go. Raises where conda is not to blame."""
        alone = resolver.resolve(self._alias_versions(), []).packages
        before = dict(self.bounds), set(self.loose)
        blamed = conflict.mentions(supplied)
        for package in alone:
            condas = supplied.get(package.name)
            if not condas or package.name not in blamed:
                continue
            if Version(condas.version) > Version(package.version):
                self.bounds[condas.name] = f"<={package.version}"
            elif Version(condas.version) < Version(package.version):
                self.loose.add(condas.name)
        if before == (self.bounds, self.loose):
            raise conflict

    def _with_room_for_laggards(self, resolver: PipResolver, supplied: dict[str, Locked]) -> Solution | None:
        """A package of conda's may be so new that only an ancient release of one of pip's admits it."""
        obstacles = [conflict.said for conflict in resolver.asker.obstacles if conflict.mentions(supplied)]
        if not obstacles or self.has_helped_laggards:
            return None
        self.has_helped_laggards = True
        try:
            self._make_room(Conflict("pip", "\n".join(obstacles)), resolver, supplied)
            return self._solve_in_rounds()
        except Conflict:
            return None

    def _solution(self, conda: list[Locked], supplied: dict[str, Locked], pip: PipHalf) -> Solution:
        job = self.job
        needed = {name for package in pip.packages for name in package.depends}
        needed.update(map(requirement_name, job.all_pip))
        return Solution(
            packages=[*conda, *map(self._without_aliases, pip.packages)],
            replaced_by_pip=self._replaced_by_pip(supplied),
            aliases_used=sorted(needed & job.aliases.keys()),
            later=self._later(conda, pip.packages),
            unbuilt=pip.unbuilt,
            missed_wheels=pip.missed_wheels,
        )

    def _later(self, conda: list[Locked], pip: list[Locked]) -> list[Locked]:
        """Of the packages that the project's own code may meet. What only the stack needs is nobody's concern."""
        job = self.job
        if not self.dating:
            return []
        roots = {*job.limits, *(name for extra in job.extras for name in (extra.name, requirement_name(extra.name)))}
        from_pip = reached(pip, roots, avoiding=job.undated)
        later = [package for package in from_pip if package.uploaded > self.dating.day]
        return sorted([*self.dating.later(reached(conda, roots)), *later], key=lambda package: package.name)

    def _without_aliases(self, package: Locked) -> Locked:
        """Its dependencies by the names that they have in the lock."""
        depends = {}
        for name, versions in package.depends.items():
            depends[self.job.aliases[name].installed_as if name in self.job.aliases else name] = versions
        depends.pop(package.name, None)
        return replace(package, depends=depends)

    def _replaced_by_pip(self, supplied: dict[str, Locked]) -> list[str]:
        named = {parse_conda(spec).name for spec in self.job.conda}
        in_pip_section = {requirement_name(text) for text in self.job.pip}
        twice = {name + bound for name, bound in self.bounds.items()}
        for name, package in supplied.items():
            if name in in_pip_section and package.name not in {*named, *self.bounds}:
                twice.add(package.name)
        return sorted(twice)


def _exceeded(limits: Mapping[str, str], supplied: Mapping[str, Locked]) -> dict[str, str]:
    """The limits that conda's packages break, by conda's names."""
    broken = {}
    for name, limit in limits.items():
        if name in supplied and not is_under(supplied[name].version, limit):
            broken[supplied[name].name] = limit
    return broken
