"""What a solve shows that its plan did not know. The folder is then planned again with that."""

from collections.abc import Iterator, Sequence

from packaging.version import Version

from envgen.facts.companions import is_companion
from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS
from envgen.lock.job import StackUnavailable
from envgen.lock.lockfile import Locked
from envgen.make.plan import Plan, plan_folder
from envgen.model.build import BuildSource
from envgen.model.codes import StackCode
from envgen.model.findings import EnvgenError
from envgen.model.packages import Extra
from envgen.model.text import listed
from envgen.model.versions import cuda_in_name, requirement_name
from envgen.project.folder import Folder
from envgen.resolve.shortages import no_python_after, no_such_build
from envgen.resolve.tested import raised_limit
from envgen.resolve.wishes import pip_name_of

# Packages that the rules have not seen: frameworks, companions, and those for another CUDA.


def with_recorded_requirements(plan: Plan, folder: Folder) -> Plan:
    """The plan with what the folder's lock found earlier, while the extras that brought it are the same."""
    header, request = folder.header, plan.request
    if not (header and header.learned) or header.request.packages != request.packages:
        return plan
    try:
        return plan_folder(plan.order.with_learned(header.learned))
    except EnvgenError:  # The machine or a pin has changed. The next lock finds them anew.
        return plan


def indirect_requirements(plan: Plan, packages: Sequence[Locked]) -> list[Extra]:
    """Those that the plan does not know yet. Raises where conda would bring a second copy of a framework."""
    resolver = plan.order.resolver
    matrix = resolver.matrix
    by_name = {pip_name(matrix, package): package for package in packages}
    _refuse_second_copy(plan, packages)
    _refuse_flawed_build(plan, by_name)
    seen = {pip_name_of(matrix, extra) for extra in resolver.extras}
    seen |= {requirement_name(line.text) for line in plan.contents.pip}
    frameworks = list(_frameworks(plan, by_name, seen))
    # The rest may be there only for a framework's build that is about to change.
    return frameworks or list(_others(plan, by_name, seen))


def pip_name(matrix: Matrix, package: Locked) -> str:
    return matrix.pip_name(package.name) if package.manager == "conda" else requirement_name(package.name)


def _frameworks(plan: Plan, by_name: dict[str, Locked], seen: set[str]) -> Iterator[Extra]:
    matrix = plan.order.resolver.matrix
    for framework, facts in matrix.frameworks.items():
        parts = [package for name, package in by_name.items() if matrix.framework_of(name) == framework]
        if plan.choice.build_of(framework) or seen & set(matrix.packages.names[framework]):
            continue
        requirers = [name for name in _requirers(parts, by_name) if name not in facts.incidental_to]
        if requirers:
            package = by_name.get(framework, parts[0])
            # The solver took the newest that the extras accept, so the build for the card is that or an older one.
            specifier = f"<={package.version.partition('+')[0]}"
            yield Extra(package.manager, framework + specifier, framework, specifier, brought_by=requirers[0])


def _others(plan: Plan, by_name: dict[str, Locked], seen: set[str]) -> Iterator[Extra]:
    new = {
        name: _requirers([package], by_name)
        for name, package in by_name.items()
        if name not in seen and package.manager == "pip" and _concerns_the_rules(plan, name)
    }
    # What only another of them needs may leave again, once that one is held to its release for the stack.
    first = [name for name, requirers in new.items() if not requirers or not new.keys() >= set(requirers)]
    for name in first or new:
        yield Extra("pip", name, name, "", brought_by=new[name][0] if new[name] else "an extra package")


def _concerns_the_rules(plan: Plan, name: str) -> bool:
    """Whether a package is a companion of one of the builds, or is made for another CUDA."""
    matrix, choice = plan.order.resolver.matrix, plan.choice
    major = cuda_in_name(name)[1]
    is_for_another_cuda = bool(major and choice.cuda and major != choice.cuda.major)
    return is_for_another_cuda or any(is_companion(matrix, name, build) for build in choice.builds)


def _requirers(needed: Sequence[Locked], by_name: dict[str, Locked]) -> list[str]:
    """The packages that depend on one of those, and are not among them."""
    names = {requirement_name(package.name) for package in needed}
    others = (package for package in by_name.values() if package not in needed)
    return sorted(package.name for package in others if names & set(map(requirement_name, package.depends)))


def _refuse_second_copy(plan: Plan, packages: Sequence[Locked]) -> None:
    matrix = plan.order.resolver.matrix
    from_conda = {pip_name(matrix, package): package for package in packages if package.manager == "conda"}
    for build in plan.choice.builds:
        parts = [package for name, package in from_conda.items() if matrix.framework_of(name) == build.framework]
        if parts and build.source != BuildSource.CONDA:
            raise EnvgenError(
                FRAMEWORKS[build.framework].duplicate_code,
                f"conda's {listed(_requirers(parts, from_conda))} would put conda's own {build.title} over {build}.",
                "Ask for it with --pip instead of --conda.",
            )


def _refuse_flawed_build(plan: Plan, by_name: dict[str, Locked]) -> None:
    """conda's specs cannot leave out single builds. A solver takes such a one only where it cannot take a later one."""
    for build in plan.choice.builds:
        package = by_name.get(build.framework)
        if package and (flaw := build.flaw_of(package.build)):
            raise EnvgenError(
                StackCode.GPU_TOO_NEW,
                f"The solver took conda's build {package.build} of {build}, but {flaw}.",
                "Leave out the --conda package or the --as-of that holds it back, or update the channel's mirror.",
            )


# The limits at tested versions that environment.yml states.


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


# A channel that lacks one of conda's builds. They appear late, and mirrors hold only some.


def shortage_behind(unserved: StackUnavailable, plan: Plan) -> Extra | None:
    """What to plan again with. None where conda's builds are not to blame, or nothing that is unpinned can mend it."""
    matrix = plan.order.resolver.matrix
    frameworks = set(map(matrix.framework_of, unserved.lacking))
    blamed = [
        build
        for build in plan.choice.builds
        if build.source == BuildSource.CONDA
        and (build.framework in frameworks or build.bundled.keys() & unserved.lacking)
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
