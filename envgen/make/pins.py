"""Which versions a new lock starts from: its folder's own, and those of the team's other machines."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.lock.lockfile import Locked
from envgen.make.learning import pip_name
from envgen.make.plan import Plan
from envgen.model import seal, wheel
from envgen.model.codes import LockCode
from envgen.model.findings import Finding
from envgen.model.records import frozen
from envgen.model.text import first_of, listed
from envgen.model.versions import requirement_name, version_or_none
from envgen.project.folder import Folder, sides_of
from envgen.project.header import Header
from envgen.resolve.wishes import extras_of, pip_name_of

SHOWN_DIFFERENCES = 10


@frozen()
class Member:
    """One folder of a team, with the packages that it has or is about to get."""

    path: Path
    header: Header
    packages: Sequence[Locked]


def lock_records(plan: Plan) -> dict[str, object]:
    """What a lock says of itself, so that a later one can tell what its pins are good for."""
    machine = [plan.request.platform, str(plan.glibc), str(plan.choice.cuda), plan.contents.channels]
    records = {"inputs": plan.header.inputs, "solved_for": seal.digest(machine)[:16], "as_of": plan.request.as_of}
    return {key: value for key, value in records.items() if value}


def is_a_solution_for(plan: Plan, folder: Folder) -> bool:
    """Whether the folder's conda packages are one solution, for the plan's machine and channels."""
    solved_for = seal.records_of(folder.lock or "").get("solved_for")
    return bool(folder.packages) and solved_for == lock_records(plan)["solved_for"]


def own_pins(plan: Plan, folder: Folder) -> list[Locked]:
    """None where the day has changed, for a new day is meant to move everything."""
    days = [seal.records_of(side).get("as_of") for side in sides_of(folder.lock or "")]
    if plan.request.as_of not in days:
        return []
    pins = [_with_revision(package, folder) for package in folder.pins or [] if package.name != wheel.DISTRIBUTION]
    # Where the sides of a merge disagree, the newer version is tried first.
    return sorted(pins, key=lambda package: version_or_none(package.version) or Version("0"), reverse=True)


def _with_revision(package: Locked, folder: Folder) -> Locked:
    """A lock of format 1 does not say which branch its commit is of, but the request beside it does."""
    if not package.is_checkout or package.revision or not folder.header:
        return package
    from envgen.model.specs import parse_pip

    repository = package.url.rpartition("@")[0]
    for text in folder.header.request.pip:
        address = (parse_pip(text).url or "").partition("#")[0]
        if address.startswith(repository):
            return replace(package, revision=address.removeprefix(repository).lstrip("@") or "HEAD")
    return package


def without(matrix: Matrix, packages: Iterable[Locked], names: Collection[str]) -> list[Locked]:
    return [package for package in packages if not names_of(matrix, package) & set(names)]


def names_of(matrix: Matrix, package: Locked) -> set[str]:
    """Those that a user may call it by: its own, and pip's."""
    return {requirement_name(package.name), pip_name(matrix, package)}


def are_teammates(one: Header, other: Header) -> bool:
    """Whether they are machines of one environment of the manifest."""
    return one.manifest and other.manifest and one.request.name == other.request.name


def team_pins(matrix: Matrix, header: Header, teammates: Iterable[Member]) -> dict[str, Locked]:
    """By pip's name. Where the teammates differ it is the oldest version, since some machine can have no newer."""
    if header.request.as_of:  # The day gives them all the same.
        return {}
    oldest: dict[str, Locked] = {}
    for teammate in teammates:
        for name, package in _shared(matrix, header, teammate).items():
            if name not in oldest or Version(package.version) < Version(oldest[name].version):
                oldest[name] = package
    return oldest


def _shared(matrix: Matrix, header: Header, teammate: Member) -> dict[str, Locked]:
    """Beside the same Python and frameworks, every Python package. Otherwise only what the user asked for.

    What a framework brings along is left alone then, for it may be too old for another framework or Python.
    """
    stack, other = header.stack, teammate.header.stack
    is_same_stack = (stack.builds, stack.python) == (other.builds, other.python)
    asked = {pip_name_of(matrix, extra) for extra in extras_of(header.request)}
    shared = {}
    for package in teammate.packages:
        name = pip_name(matrix, package)
        is_for_python = package.manager == "pip" or "python" in package.depends
        is_wanted = name in asked or (is_same_stack and is_for_python)
        if is_wanted and not _is_of_the_stack(matrix, name) and version_or_none(package.version):
            shared[name] = package
    return shared


def _is_of_the_stack(matrix: Matrix, name: str) -> bool:
    """Each machine's card decides these."""
    return bool(matrix.framework_of(name)) or name == wheel.DISTRIBUTION or name.startswith(("nvidia-", "cuda-"))


def differences(matrix: Matrix, team: Sequence[Member]) -> Iterator[Finding]:
    """Where one team's machines have different versions of what the user asked for."""
    asked = {pip_name_of(matrix, extra) for member in team for extra in extras_of(member.header.request)}
    folders: dict[str, dict[str, list[str]]] = {}  # By package, and then by version.
    for member in team:
        for package in member.packages:
            name = pip_name(matrix, package)
            if name in asked and not _is_of_the_stack(matrix, name):
                folders.setdefault(name, {}).setdefault(package.version, []).append(member.path.name)
    lines = [
        f"{name}: " + "; ".join(f"{version} in {first_of(names, 3)}" for version, names in versions.items())
        for name, versions in sorted(folders.items())
        if len(versions) > 1
    ]
    if lines:
        rest = [line.partition(":")[0] for line in lines[SHOWN_DIFFERENCES:]]
        shown = [*lines[:SHOWN_DIFFERENCES], *([f"and so do {listed(rest)}"] if rest else [])]
        message = "\n".join(["The machines differ in these packages:", *shown])
        fix = "`envgen make --update-package NAME` gives them all one version, if one fits them all."
        yield Finding(LockCode.VERSIONS_DIFFER, "note", message, fix)
