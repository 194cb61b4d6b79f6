"""Finds a way around a channel that lacks one of conda's builds. They appear late, and mirrors hold only some."""

from packaging.version import Version

from envgen.lock.errors import Unserved
from envgen.make.plan import Plan
from envgen.model.build import Source
from envgen.model.packages import Extra
from envgen.resolve.shortages import no_python_after, no_such_build


def shortage_behind(unserved: Unserved, plan: Plan) -> Extra | None:
    """What to plan again with. None where conda's builds are not to blame, or nothing that is unpinned can mend it."""
    matrix = plan.order.resolver.matrix
    frameworks = set(map(matrix.framework_of, unserved.lacking))
    blamed = [
        build
        for build in plan.choice.builds
        if build.source == Source.CONDA and (build.framework in frameworks or build.bundled.keys() & unserved.lacking)
    ]
    shortages = list(map(no_such_build, blamed))
    if blamed and unserved.python:
        shortages.insert(0, no_python_after(Version(unserved.python)))
    return next((shortage for shortage in shortages if _gives_another_stack(plan, shortage)), None)


def _gives_another_stack(plan: Plan, shortage: Extra) -> bool:
    """One that is as proven as this one. An unproven build is no answer to a channel that lacks builds."""
    choice = plan.order.with_learned([*plan.header.learned, shortage]).resolver.best
    if not choice or (choice.builds, choice.python) == (plan.choice.builds, plan.choice.python):
        return False
    return not any(build.unproven for build in choice.builds if build not in plan.choice.builds)
