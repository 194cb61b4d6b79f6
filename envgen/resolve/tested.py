"""Upper limits at the versions that a stack was tested with, so that a dependency's next release cannot break it.

A cap says "known to fail", and the rules report it. These limits say only "not tested", so no rule knows them. They
give way to the user's own requirements here, and to those of other packages in the lock.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy

from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.facts.tested import next_series, proven_dependencies, tested_versions
from envgen.model.build import Build, BuildSource
from envgen.model.codes import StackCode
from envgen.model.findings import Finding
from envgen.model.packages import Extra, Line, Lines
from envgen.model.records import frozen
from envgen.model.stack import Choice
from envgen.model.versions import requirement_name, specifier_of, version_or_none, without_patch
from envgen.resolve.wishes import pip_name_of
from envgen.rules.constraints import caps_in_force, limits_of, needs_of

REASON = "later versions are not tested"
FOR_A_LIMIT = "a limit of environment.yml"  # Stands in `brought_by` of those requirements. Generated folders store it.


def tested_limits(matrix: Matrix, choice: Choice, extras: Sequence[Extra]) -> dict[str, Version]:
    """The first untested version of each dependency, by pip's name, except where the user asks for a later one."""
    limits = _first_untested(matrix, choice)
    for extra in extras:
        name = pip_name_of(matrix, extra)
        if name in limits and ("@" in extra.text or _needs_at_least(extra, limits[name])):
            del limits[name]
    return limits


def untested_extras(matrix: Matrix, choice: Choice, extras: Sequence[Extra]) -> Iterator[Finding]:
    """A warning for each package that the user wants newer than the stack was tested with."""
    bounded = [extra for extra in extras if extra.specifier]
    if not bounded:
        return
    limits = _first_untested(matrix, choice)
    already_warned = {requirement_name(requirement) for requirement in choice.lifted_caps}
    for extra in bounded:
        name = pip_name_of(matrix, extra)
        if name in limits and name not in already_warned and _needs_at_least(extra, limits[name]):
            message = f"{extra} is untested with {choice}, which was tested with {name}<{limits[name]}."
            yield Finding(StackCode.UNPROVEN, "warning", message, "If the framework fails, allow an older version.")


def _first_untested(matrix: Matrix, choice: Choice) -> dict[str, Version]:
    """Only the limits that add something to the builds' own requirements and caps, and that those can meet."""
    from envgen.model.specs import can_meet

    limits: dict[str, Version] = {}
    for build in choice.builds:
        for name, version in tested_versions(build, choice.python).items():
            limit = next_series(version)
            limits[name] = min(limit, limits.get(name, limit))

    for name, required in limits_of(matrix, choice).items():
        if name in limits:
            has_both_sides = all(can_meet(required.specifier, f"{sign}{limits[name]}") for sign in ("<", ">="))
            if not has_both_sides:
                del limits[name]

    # A cap such as numpy<2 shows that the next major version is out, so the tested one gets no further series.
    capped = {cap.requirement for cap in caps_in_force(matrix, choice)}
    return {name: limit for name, limit in limits.items() if f"{name}<{limit.major + 1}" not in capped}


def _needs_at_least(extra: Extra, version: Version) -> bool:
    from envgen.model.specs import can_meet

    return bool(extra.specifier) and not can_meet(extra.specifier, f"<{version}")


# The limits that environment.yml states, since `conda env create` does not read the lock. They are only those of the
# packages that have broken a framework before. Two things about them are known only after a lock: that another package
# needs a later version, and that conda supplies the package. A folder records both among its learned requirements, so
# that environment.yml can be written again with no network.


@frozen(kw_only=True)
class Fragile:
    """A dependency that environment.yml keeps below a version."""

    name: str  # conda's, which pip accepts too.
    limit: Version
    manager: str  # conda runs `pip install -U`, so a package that conda supplies must not be named under pip.
    has_line: bool  # environment.yml names it anyway.


def fragile_packages(
    matrix: Matrix, choice: Choice, limits: Mapping[str, Version], required: Lines, learned: Sequence[Extra]
) -> tuple[Fragile, ...]:
    """`limits` has the first untested version of each dependency, by pip's name."""
    found: dict[str, Fragile] = {}
    for build in choice.builds:
        installed = _sure_dependencies(matrix, build)
        for name in matrix.frameworks[build.framework].fragile:
            pip_name = matrix.pip_name(name)
            # A line installs its package, so it must be one that comes anyway.
            if pip_name not in installed or pip_name not in limits:
                continue
            limit, manager = limits[pip_name], _manager_of(matrix, choice, build, name)
            for extra in learned:
                if extra.brought_by == FOR_A_LIMIT and extra.name == name:
                    locked = version_or_none(extra.specifier.removeprefix("==")) or Version("0")
                    limit, manager = max(limit, next_series(locked)), extra.manager
            named_by = _manager_that_names(matrix, required, pip_name)
            found[name] = Fragile(name=name, limit=limit, manager=named_by or manager, has_line=bool(named_by))
    return tuple(found.values())


def _sure_dependencies(matrix: Matrix, build: Build) -> set[str]:
    needs = [need.requirement for need in needs_of(matrix, build)]
    names = {requirement_name(text) for text in [*build.requirements, *needs]}
    if build.source == BuildSource.CONDA and build.bundled:
        return names  # The proofs also had what torchvision needs, which does not come with conda's build.
    return names | proven_dependencies(build)


def _manager_of(matrix: Matrix, choice: Choice, build: Build, name: str) -> str:
    """Who supplies a dependency when nothing else asks for it."""
    comes_with_pip = without_patch(choice.python) <= matrix.defaults.last_python_with_setuptools
    if build.source == BuildSource.CONDA or (comes_with_pip and name in matrix.packages.always_from_conda):
        return "conda"
    return "pip"


def _manager_that_names(matrix: Matrix, required: Lines, pip_name: str) -> str:
    if any(_pip_name(matrix, line) == pip_name for line in required.conda):
        return "conda"
    if any(_pip_name(matrix, line) == pip_name for line in required.pip):
        return "pip"
    return ""


def _pip_name(matrix: Matrix, line: Line) -> str:
    text = line.text.rpartition("::")[2]
    return matrix.pip_name(requirement_name(text))


def raised_limit(package: Fragile, manager: str, version: str) -> Extra | None:
    """What to record where a lock has the package from that manager, at that version, and its line would not."""
    locked = version_or_none(version)
    if not locked:
        return None
    is_above = next_series(locked) > package.limit
    is_under_pip_wrongly = manager == "conda" and package.manager == "pip" and not package.has_line
    if not (is_above or is_under_pip_wrongly):
        return None
    return Extra(manager, f"{package.name}=={locked}", package.name, f"=={locked}", brought_by=FOR_A_LIMIT)


def with_limits(matrix: Matrix, required: Lines, fragile: Sequence[Fragile], asked: Collection[str]) -> Lines:
    """Old pip refuses a name that stands twice, so a package that has a line gets its limit there.

    A new line stands with the stack's, before those of the packages that the user `asked` for.
    """
    lines = {"conda": list(required.conda), "pip": list(required.pip)}
    for package in fragile:
        own = lines[package.manager]
        if not package.has_line:
            users = [position for position, line in enumerate(own) if _pip_name(matrix, line) in asked]
            own.insert(min(users, default=len(own)), Line(f"{package.name}<{package.limit}", REASON))
            continue
        for position, line in enumerate(own):
            if _pip_name(matrix, line) == matrix.pip_name(package.name):
                own[position] = _below(line, package)
    return Lines(conda=tuple(lines["conda"]), pip=tuple(lines["pip"]))


def _below(line: Line, package: Fragile) -> Line:
    """The line with the limit, unless its own bounds already lie wholly on one side of it."""
    from envgen.model.specs import can_meet, parse_conda, parse_pip

    limit = f"<{package.limit}"
    if line.is_plain:
        bounds = specifier_of(line.text)
        text = f"{line.text},{limit}" if bounds else line.text + limit
    elif package.manager == "pip":
        requirement = copy(parse_pip(line.text))  # The parser's answers are cached.
        bounds = str(requirement.specifier)
        requirement.specifier = requirement.specifier & limit
        text = str(requirement)
    else:
        spec = parse_conda(line.text)
        if spec.version and not spec.specifier:  # pip has no words for this range, so it cannot be compared.
            return line
        bounds, text = str(spec.specifier), spec.narrowed(limit)

    if not (can_meet(bounds, limit) and can_meet(bounds, f">={package.limit}")):
        return line
    return Line(text, f"{line.reason}; {REASON}" if line.reason else REASON)
