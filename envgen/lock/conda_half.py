"""Solves the conda packages, granting as many wishes for particular versions as it can."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from rattler import Version, VersionSpec

from envgen.lock.graph import is_virtual, reached
from envgen.lock.job import Conflict
from envgen.lock.lockfile import Locked
from envgen.model.specs import parse_conda

# From specs and constraints to packages. A constraint limits a version without asking for the package. Raises Conflict.
Solve = Callable[[Sequence[str], Sequence[str]], list[Locked]]


def solve_wishing(solve: Solve, specs: Sequence[str], wishes: Sequence[str]) -> list[Locked]:
    """`wishes` are specs that may be given up, the last ones first. No package is there only for a wish."""
    names = [parse_conda(wish).name for wish in wishes]
    # The usual case. Two wishes for one package would be met by doing without it, at any cost to the others.
    if wishes and len(set(names)) == len(names):
        with contextlib.suppress(Conflict):
            return solve(specs, wishes)
    free = solve(specs, ())
    present = {package.name for package in free}

    def solve_with(granted: Sequence[str]) -> list[Locked]:
        # As a mere constraint, a wish could be met by an ancient release of another package that does not need it.
        required = [wish for wish in granted if parse_conda(wish).name in present]
        return solve([*specs, *required], [wish for wish in granted if wish not in required])

    # Packages that the free solve does without come last: they may not be needed at all.
    ordered = sorted(wishes, key=lambda wish: parse_conda(wish).name not in present)
    return reached(granting(solve_with, ordered, free), [parse_conda(spec).name for spec in specs])


def granting(
    solve_with: Callable[[Sequence[str]], list[Locked]], wishes: Sequence[str], solution: list[Locked]
) -> list[Locked]:
    """Improves a solution until it meets each wish that can be met along with the granted ones before it.

    rattler's locked packages cannot do this: it gives them up for whichever package it happened to decide first.
    """
    granted: list[str] = []
    groups = [wishes]
    while groups:
        group = groups.pop()
        try:
            if not are_met(group, solution):
                solution = solve_with([*granted, *group])
            granted += group
        except Conflict:
            if len(group) > 1:
                half = len(group) // 2
                groups += [group[half:], group[:half]]
    return solution


def wishes_to_keep(earlier: Sequence[Locked], specs: Sequence[str]) -> list[str]:
    """The very builds, or for another Python their versions. Those that the specs rule out are not worth a solve."""
    by_name = {package.name: package for package in earlier}
    named = [(parse_conda(spec).name, spec) for spec in specs]
    possible = [p for p in earlier if all(is_met(spec, {p.name: p}) for name, spec in named if name == p.name)]
    if "python" not in by_name or any(package.name == "python" for package in possible):
        return [package.exact_spec for package in possible]
    return [f"{package.name}=={package.version}" for package in possible if package.name != "python_abi"]


def still_serving(earlier: Sequence[Locked], specs: Sequence[str], virtual: Mapping[str, str]) -> list[Locked] | None:
    """Those of an earlier solution that the specs need, if it meets them all. Then there is nothing to solve."""
    by_name = {package.name: package for package in earlier}
    if len(by_name) < len(earlier) or not all(is_met(spec, by_name) for spec in specs):
        return None
    needed = reached(earlier, [parse_conda(spec).name for spec in specs])
    for package in needed:
        for name, versions in package.depends.items():
            if is_virtual(name):
                if name not in virtual or not _admits(versions, virtual[name].split()[0]):
                    return None
            elif name not in by_name:
                return None
    return needed


def are_met(specs: Iterable[str], packages: Iterable[Locked]) -> bool:
    by_name = {package.name: package for package in packages}
    return all(is_met(spec, by_name) for spec in specs)


def is_met(text: str, by_name: Mapping[str, Locked]) -> bool:
    spec = parse_conda(text)
    package = by_name.get(spec.name)
    if not package or (spec.channel and f"{spec.channel}/" not in package.url):
        return False
    return _admits(spec.version, package.version) and fnmatchcase(package.build, spec.build or "*")


def _admits(versions: str, version: str) -> bool:
    return not versions or VersionSpec(versions).matches(Version(version))
