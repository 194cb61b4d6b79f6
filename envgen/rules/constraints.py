"""The one evaluator of constraints: which of them hold for a stack, and which of those it breaks.

They are the rows of constraints.toml, the builds' own requirements, and the releases that companions must have.
The parser of specifiers is slow to import, so it is imported only where a stack has packages.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

from envgen.facts.companions import accepted_specifiers, companion_requirements, is_companion
from envgen.facts.constraints import Condition, Constraint
from envgen.facts.matrix import Matrix
from envgen.model.build import Build, Supplier
from envgen.model.codes import Code, StackCode, code_named
from envgen.model.findings import Finding, Severity
from envgen.model.packages import Limit
from envgen.model.records import frozen
from envgen.model.stack import Stack, Target
from envgen.model.versions import requirement_name, short, specifier_of

_NO_RELEASE = "<0"
_GRAVITY = {"error": 0, "warning": 1, "note": 2}


def _can_meet(*specifiers: str) -> bool:
    from envgen.model.specs import can_meet

    return can_meet(*specifiers)


# Which constraints hold.


def rows_for(matrix: Matrix, stack: Stack) -> list[Constraint]:
    """The rows whose conditions certainly hold."""
    rows = []
    for row in matrix.constraints.values():
        is_used = not row.uses or row.uses in stack.uses
        if is_used and all(_holds(row, releases, stack) for releases in row.when):
            rows.append(row)
    return rows


def _holds(row: Constraint, releases: Condition, stack: Stack) -> bool:
    if build := stack.build_of(releases.package):
        return row.is_about(releases, build)
    wanted = stack.packages.get(releases.package)
    return wanted is not None and not any(_can_meet(wanted, other) for other in releases.outside())


def caps_of(matrix: Matrix, build: Build) -> list[Constraint]:
    """The rows that limit a package beside a build, whatever else is installed."""
    return [row for row in matrix.constraints.values() if not row.installs and row.holds_for(build)]


def needs_of(matrix: Matrix, build: Build) -> list[Constraint]:
    """The rows that add a package to a build."""
    return [row for row in matrix.constraints.values() if row.installs and row.holds_for(build)]


def caps_in_force(matrix: Matrix, stack: Stack) -> list[Constraint]:
    """Those of all the builds, but for the ones that gave way."""
    caps = {cap.requirement: cap for build in stack.builds for cap in caps_of(matrix, build)}
    return [cap for requirement, cap in caps.items() if requirement not in stack.lifted_caps]


def caps_giving_way(matrix: Matrix, asked: Iterable[tuple[str, str]]) -> frozenset[str]:
    """The requirements of the caps that give way to what is asked for, as pairs of pip's name and a specifier."""
    lifted = set()
    for name, specifier in asked:
        for row in matrix.constraints.values():
            if row.gives_way and not row.uses and row.package == name and not _can_meet(specifier, row.specifier):
                lifted.add(row.requirement)
    return frozenset(lifted)


def limits_of(matrix: Matrix, stack: Stack) -> dict[str, Limit]:
    """The builds' own requirements and their caps together, by pip's name."""
    limits: dict[str, Limit] = {}

    def add(name: str, specifier: str, reason: str) -> None:
        earlier = limits[name].specifier.split(",") if name in limits else []
        limits[name] = Limit(",".join(dict.fromkeys([*earlier, *specifier.split(",")])), reason)

    for build in stack.builds:
        for name, bound in build.bounds(stack.python).items():
            add(name, bound, f"{build} requires it")
    for cap in caps_in_force(matrix, stack):
        add(cap.package, cap.specifier, cap.reason)
    return limits


def releases_beside(matrix: Matrix, stack: Stack, package: str) -> str:
    """The specifier of the package's releases that set no condition which the stack breaks. Empty where all do."""
    specifiers = []
    for row in matrix.constraints.values():
        if [releases.package for releases in row.when] == [package] and not row.uses and _obstacle(matrix, row, stack):
            specifiers += row.when[0].outside()[:1]
    return ",".join(specifiers)


def _own_requirements(matrix: Matrix, stack: Stack, build: Build) -> Iterator[Constraint]:
    bounds = build.bounds(stack.python)
    # Only a build that brings NVIDIA's wheels requires them. Another merely says which it could use.
    if build.gpu and build.gpu.supplier == Supplier.WHEELS:
        for text in (*build.nvidia, *build.pins):
            name = requirement_name(text)
            bounds[name] = ",".join(filter(None, [bounds.get(name), specifier_of(text)]))
    for name in stack.packages:
        if bounds.get(name):
            code = matrix.packages.other_halves.get(name)
            # The two halves of a framework never work apart. Any other package often does.
            yield _of_build(build, name + bounds[name], "", code or StackCode.PACKAGE_CONFLICT, stated=not code)


def _companion_constraints(matrix: Matrix, stack: Stack, build: Build) -> Iterator[Constraint]:
    for name, wanted in stack.packages.items():
        if not is_companion(matrix, name, build):
            continue
        code = matrix.packages.other_halves.get(name, StackCode.COMPANION_MISMATCH)
        accepted = accepted_specifiers(matrix, name, build) or [_NO_RELEASE]
        wanted = _without_build(wanted)
        if not any(_can_meet(wanted, specifier) for specifier in accepted):
            # One that reaches back at all is pure Python, and a still older release of it may work as well.
            reach, own = matrix.companion_reach.get(name), re.fullmatch(r"==([\d.]*\d)(\.\*)?", accepted[0])
            may_work = bool(reach and reach.older and own and _can_meet(wanted, f"<{own[1]}"))
            reason = f"that one was made for another release of {build.title}"
            yield _of_build(build, name + accepted[0], reason, code, partial=may_work)
        for text in companion_requirements(matrix, name, build)[1:]:
            reason = f"{name} uses it beside {build.title} {short(build.version)}, and does not say so"
            when = (Condition(name), Condition(build.framework))
            yield Constraint(origin=name, when=when, requirement=text, reason=reason, installs=True, partial=True)


def _of_build(build: Build, requirement: str, reason: str, code: str, **flags: Any) -> Constraint:
    when = (Condition(build.framework),)
    return Constraint(origin=str(build), when=when, requirement=requirement, reason=reason, code=code, **flags)


# Which are broken.


@frozen()
class Broken:
    constraint: Constraint
    finding: Finding


def broken_constraints(matrix: Matrix, stack: Stack) -> list[Broken]:
    """For each package the worst, and of equals the row's, which has a reason."""
    if not stack.packages:
        return []
    constraints = rows_for(matrix, stack)
    for build in stack.builds:
        constraints += _own_requirements(matrix, stack, build)
        constraints += _companion_constraints(matrix, stack, build)
    worst: dict[str, Broken] = {}
    for constraint in constraints:
        if finding := _judge(matrix, constraint, stack):
            earlier = worst.get(finding.about[0])
            if not earlier or _GRAVITY[finding.severity] < _GRAVITY[earlier.finding.severity]:
                worst[finding.about[0]] = Broken(constraint, finding)
    return list(worst.values())


def _judge(matrix: Matrix, row: Constraint, stack: Stack) -> Finding | None:
    """`about` starts with the package that is easiest to change, which is never a framework."""
    subject = _described(stack, row.when[0].package)
    about = [row.package, *(releases.package for releases in row.when)]
    severity: Severity = "error"
    # No installer passes a requirement that is stated. Once it is passed all the same, that is often harmless.
    if row.partial or (row.stated and stack.installed):
        severity = "warning"

    obstacle = _obstacle(matrix, row, stack)
    if obstacle and row.specifier == _NO_RELEASE:
        message = f"{row.package} has no release for {subject}"
    elif obstacle == row.package:
        message = _mismatch(row, stack, subject)
    elif obstacle:
        limit = limits_of(matrix, stack)[row.package].specifier
        message = f"{subject} needs {row.requirement}, and {stack.build_of(obstacle)} needs {row.package}{limit}"
        about = [*about[1:], row.package, obstacle]
    elif _is_missing(matrix, row, stack):
        message = f"{subject} needs {row.requirement}, which is missing"
        if row.partial:
            severity = "note"
        elif not stack.installed:
            severity = "warning"  # Another package may bring it.
    else:
        return None

    if row.reason and row.specifier != _NO_RELEASE:
        message += f": {row.reason}"
    about.sort(key=lambda name: name in matrix.frameworks)
    return Finding(code_of(row), severity, f"{message}.", _fix(row, about[0]), about=tuple(dict.fromkeys(about)))


def _obstacle(matrix: Matrix, row: Constraint, stack: Stack) -> str:
    """What rules the requirement out: the package's own version, or a framework's limit on it. Else empty."""
    wanted = _wanted(stack, row.package)
    if wanted is not None and not _can_meet(wanted, row.specifier):
        return row.package
    if stack.installed or any(stack.build_of(releases.package) for releases in row.when):
        return ""
    for build in stack.builds:
        limit = limits_of(matrix, replace(stack, builds=(build,))).get(row.package)
        if limit and not _can_meet(limit.specifier, row.specifier):
            return build.framework
    return ""


def _is_missing(matrix: Matrix, row: Constraint, stack: Stack) -> bool:
    if not (row.installs and stack.lists_all) or row.package in stack.packages:
        return False
    # `pip freeze` hides these. And a file need not name what only some features use, for others bring it.
    return row.package not in matrix.packages.always_from_conda and (stack.installed or not row.partial)


def _mismatch(row: Constraint, stack: Stack, subject: str) -> str:
    found, wanted = _described(stack, row.package), _wanted(stack, row.package) or ""
    if row.reason and row.too_new and not _can_meet(wanted, row.too_new.replace(">=", "<")):
        return f"{found} is too new for {subject}, which needs {row.requirement}"
    return f"{subject} requires {row.requirement}, not {found}"


def _fix(row: Constraint, package: str) -> str:
    for requirement in row.ways_out():
        if requirement_name(requirement) == package and row.specifier != _NO_RELEASE and row.reason:
            return f'python -m pip install "{requirement}"'
    return ""


def _wanted(stack: Stack, package: str) -> str | None:
    if build := stack.build_of(package):
        return f"=={build.version}"
    wanted = stack.packages.get(package)
    return None if wanted is None else _without_build(wanted)


def _without_build(specifier: str) -> str:
    """The release is what must match, whichever build of it."""
    return re.sub(r"\+[\w.]+", "", specifier)


def _described(stack: Stack, package: str) -> str:
    if build := stack.build_of(package):
        return str(build)
    wanted = _wanted(stack, package) or ""
    exact = re.fullmatch(r"==([\w.!]+)", wanted)
    return f"{package} {exact[1]}" if exact else package + wanted


def code_of(row: Constraint) -> Code:
    """A team's own row may name a code that envgen does not have."""
    try:
        return code_named(row.code)
    except KeyError:
        return StackCode.PACKAGE_CONFLICT


# The rules.


def constraints_are_met(matrix: Matrix, stack: Stack, target: Target) -> Iterator[Finding]:
    for broken in broken_constraints(matrix, stack):
        yield broken.finding


def builds_agree_on_packages(matrix: Matrix, stack: Stack, target: Target) -> Iterator[Finding]:
    for one, other in combinations(stack.builds, 2):
        its, others = _all_limits(matrix, one, stack), _all_limits(matrix, other, stack)
        for name in sorted(its.keys() & others.keys()):
            if not _can_meet(its[name], others[name]):
                message = f"{one} needs {name}{its[name]}, and {other} needs {name}{others[name]}."
                yield Finding(StackCode.PACKAGE_CONFLICT, "error", message, about=(one.framework, other.framework))
                return


def _all_limits(matrix: Matrix, build: Build, stack: Stack) -> dict[str, str]:
    alone = limits_of(matrix, replace(stack, builds=(build,)))
    limits = {name: limit.specifier for name, limit in alone.items()}
    for text in (*stack.nvidia_wheels_of(build), *build.pins):
        name = requirement_name(text)
        limits[name] = ",".join(filter(None, [limits.get(name), specifier_of(text)]))
    return limits
