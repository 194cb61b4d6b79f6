"""Upper limits at the versions that a stack was tested with, so that a dependency's next release cannot break it.

A cap says "known to fail", and the rules report it. These limits say only "not tested", so no rule knows them. They
give way to the user's own requirements here, and to those of other packages in the lock.
"""

from collections.abc import Iterator, Sequence

from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.facts.tested import next_series, tested_versions
from envgen.model.codes import StackCode
from envgen.model.findings import Finding
from envgen.model.packages import Extra
from envgen.model.stack import Choice
from envgen.model.versions import requirement_name
from envgen.resolve.wishes import pip_name_of
from envgen.rules.constraints import caps_in_force, limits_of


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
