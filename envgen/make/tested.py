"""What a lock shows about the limits at tested versions that its environment.yml states."""

from collections.abc import Sequence

from envgen.lock.lockfile import Locked
from envgen.make.plan import Plan
from envgen.model.packages import Extra
from envgen.resolve.tested_lines import raised_limit


def raised_limits(plan: Plan, packages: Sequence[Locked]) -> list[Extra]:
    """A requirement for each such line that would lead `conda env create` away from the lock. None once they agree."""
    matrix = plan.order.resolver.matrix
    # Where both managers have a package, pip's copy lies over conda's.
    locked = {matrix.pip_name(package.name): package for package in sorted(packages, key=lambda one: one.manager)}
    learned = []
    for fragile in plan.contents.fragile:
        package = locked.get(matrix.pip_name(fragile.name))
        extra = raised_limit(fragile, package.manager, package.version) if package else None
        if extra and extra not in plan.header.learned:
            learned.append(extra)
    return learned
