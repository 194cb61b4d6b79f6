"""Whether the releases that a listing would get still have the names that the project's code uses."""

from collections.abc import Collection, Iterator, Sequence

from packaging.version import Version

from envgen.diagnose.check.outcome import Outcome
from envgen.facts import names
from envgen.infer.used_names import UsedName, bounding_names, lines_of, spelled
from envgen.model.codes import SourceCode
from envgen.model.findings import Finding
from envgen.model.specs import can_meet
from envgen.model.text import first_of
from envgen.sources.code import Use
from envgen.sources.known import known_packages

MOST_NAMED = 5


def missing_names(outcome: Outcome, uses: Sequence[Use], switches: Collection[str]) -> Iterator[Finding]:
    """An error where the release is known. `switches` are those that a generated folder was made with."""
    for package in sorted(names.packages()):
        used = bounding_names(uses, package)
        if build := outcome.stack.build_of(package):
            yield from _missing_from(build.version, str(build), used, package, switches)
        elif version := _pinned(outcome, package):
            yield from _missing_from(version, f"{package} {version}", used, package, switches)
        elif not any(sighting.framework == package and sighting.entry.specifier for sighting in outcome.sightings):
            yield from _gone_from_the_newest(outcome, used, package)


def _pinned(outcome: Outcome, package: str) -> Version | None:
    entry = outcome.packages.said.get(package)
    return entry.version if entry else None


def _missing_from(
    version: Version, title: str, used: Sequence[UsedName], package: str, switches: Collection[str]
) -> Iterator[Finding]:
    stand_in = known_packages().stand_ins.get(package)
    in_force = stand_in if stand_in and stand_in.switch in switches else None
    if missing := [one for one in used if not one.exists_in(version, in_force)]:
        message = f"The code uses {first_of(spelled(missing), MOST_NAMED)}, which {title} does not have."
        yield Finding(SourceCode.NAME_GONE, "error", message, evidence=lines_of(missing))


def _gone_from_the_newest(outcome: Outcome, used: Sequence[UsedName], package: str) -> Iterator[Finding]:
    """Of a package that is not pinned. An old Python, or another package, may still hold it back."""
    bounds = [build.bounds(outcome.stack.python).get(package, "") for build in outcome.stack.builds]
    entry = outcome.packages.said.get(package)
    bounds.append(str(entry.specifier) if entry else "")
    if gone := [one for one in used if (end := _end_of(one.name)) and can_meet(*bounds, f">={end}")]:
        end = min(end for one in gone if (end := _end_of(one.name)))
        message = f"The code uses {first_of(spelled(gone), MOST_NAMED)}, and nothing keeps {package} below {end}."
        yield Finding(SourceCode.NAME_GONE, "warning", message, f'Ask for "{package}<{end}"', lines_of(gone))


def _end_of(name: names.Name) -> Version | None:
    """The release from which a name is gone for good. None for one that the newest release has."""
    last = name.ranges[-1] if name.ranges else ()
    return next((Version(clause.version) for clause in last if clause.operator == "<"), None)
