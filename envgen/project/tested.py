"""What a lock shows about the limits at tested versions that its environment.yml states."""

from collections.abc import Sequence

from envgen.lock.lockfile import Locked
from envgen.model.packages import Extra
from envgen.project.plan import Plan
from envgen.resolve.tested_lines import arrival_for


def arrivals_for_limits(plan: Plan, packages: Sequence[Locked]) -> list[Extra]:
    """An arrival for each such line that would lead `conda env create` away from the lock. None once they agree."""
    matrix = plan.order.resolver.matrix
    # Where both managers have a package, pip's copy lies over conda's.
    locked = {matrix.pip_name(package.name): package for package in sorted(packages, key=lambda one: one.manager)}
    arrivals = []
    for fragile in plan.contents.fragile:
        package = locked.get(matrix.pip_name(fragile.name))
        arrival = arrival_for(fragile, package.manager, package.version) if package else None
        if arrival and arrival not in plan.header.arrivals:
            arrivals.append(arrival)
    return arrivals
