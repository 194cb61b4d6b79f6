"""Companions: packages that are made for one release of a framework, whether or not their requirements say so."""

from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.facts.schema import Reach
from envgen.model.build import Build
from envgen.model.versions import minor, short, specifier_of


def companion_names(matrix: Matrix, framework: str) -> tuple[str, ...]:
    """Those that are released with it, and for the default framework those of the table `companions`."""
    listed = tuple(matrix.companions) if framework == matrix.defaults.framework else ()
    return (*matrix.frameworks[framework].bundled, *listed)


def is_companion(matrix: Matrix, name: str, build: Build) -> bool:
    """A package that the build's own requirements bound needs no table."""
    return name in companion_names(matrix, build.framework) and name not in build.bounds()


def companion_requirements(matrix: Matrix, name: str, build: Build) -> list[str]:
    """The companion's own release for this build, then what that release needs. Empty where it has none."""
    if name in build.bundled:
        return [f"{name}=={build.bundled[name]}"]
    return _row(matrix, name, short(build.version))


def accepted_specifiers(matrix: Matrix, name: str, build: Build) -> list[str]:
    """Each release of the companion that works with this build, the nearest first."""
    own = companion_requirements(matrix, name, build)
    if not own:
        return []
    specifiers = [specifier_of(own[0])]
    stable = matrix.frameworks[build.framework].stable_from.get(name)
    if stable and name in build.bundled and Version(build.bundled[name]) >= stable:
        return [*specifiers, f">={stable}"]
    reach = matrix.companion_reach.get(name) or Reach()
    major, series = minor(build.version)
    for step in sorted(range(-reach.older, reach.newer + 1), key=abs)[1:]:
        if series + step >= 0 and (row := _row(matrix, name, f"{major}.{series + step}")):
            specifiers.append(specifier_of(row[0]))
    return specifiers


def half_beside(matrix: Matrix, name: str, build: Build) -> str:
    """The specifier of the releases of Keras that go with a build, whether its requirements or the table say it."""
    return build.bounds().get(name) or next(iter(accepted_specifiers(matrix, name, build)), "")


def _row(matrix: Matrix, name: str, series: str) -> list[str]:
    table = matrix.companions.get(name, {})
    ranges = [key for key in table if key.startswith("<") and Version(series) < Version(key[1:])]
    for key in (series, *ranges, "*"):
        if key in table:
            return [text.replace("{series}", series) for text in table[key]]
    return []
