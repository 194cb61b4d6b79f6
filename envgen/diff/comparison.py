"""Compares two sides folder by folder, and says what a reviewer should not miss."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal

from envgen.diff.packages import Change, change_of, pairs_of
from envgen.diff.revisions import Side
from envgen.diff.state import State, state_of
from envgen.facts.matrix import Matrix
from envgen.model.codes import ProjectCode
from envgen.model.findings import Finding
from envgen.model.text import listed
from envgen.project.folder import LOCK
from envgen.project.gpu_stack import is_of_the_stack


@dataclass(kw_only=True)
class FolderDiff:
    directory: str
    was: str | None = None  # Its earlier name, where it had another.
    status: Literal["added", "removed", "changed"]
    stack: list[Change] = field(default_factory=list)  # The driver first.
    settings: list[Change] = field(default_factory=list)
    packages: list[Change] = field(default_factory=list)  # Those of the GPU stack first.
    findings: list[Finding] = field(default_factory=list)


def compare(matrix: Matrix, before: Side, after: Side) -> list[FolderDiff]:
    """One for each folder that differs. Those whose stack has changed come first."""
    old, new = (_differing(side, other) for side, other in ((before, after), (after, before)))
    diffs = []
    for was, now in _paired(old, new):
        diff = _folder_diff(matrix, was, now)
        if was and now:
            diff.findings += _warnings(matrix, was, now)
        if now:
            diff.findings += [Finding(code, "warning", message, "envgen make") for message, code in now.flaws.items()]
        for state, side in ((was, before), (now, after)):
            if state and state.packages is None:
                message = f"In {side.title}, {state.path} has no {LOCK}, so its packages were not compared."
                diff.findings.append(Finding(ProjectCode.FILE_MISSING, "warning", message))
        if diff.was or diff.stack or diff.settings or diff.packages or diff.findings:
            diffs.append(diff)
    return sorted(diffs, key=lambda diff: (not diff.stack, diff.directory))


def _differing(side: Side, other: Side) -> list[State]:
    changed = [path for path, texts in sorted(side.folders.items()) if texts != other.folders.get(path)]
    return [state_of(path, side.folders[path], side.title) for path in changed]


def _paired(old: list[State], new: list[State]) -> Iterator[tuple[State | None, State | None]]:
    """A folder is named after its stack, so one that has moved to another release must be found by its machines."""
    old, new = list(old), list(new)
    for likeness in (_path, _machines_and_frameworks, _machines):
        for was in list(old):
            if now := next((state for state in new if likeness(state) == likeness(was)), None):
                old.remove(was)
                new.remove(now)
                yield was, now
    yield from ((was, None) for was in old)
    yield from ((None, now) for now in new)


def _path(state: State) -> object:
    return state.path


def _machines_and_frameworks(state: State) -> object:
    return _machines(state), set(state.header.stack.builds)


def _machines(state: State) -> object:
    request = state.header.request
    return PurePosixPath(state.path).parent, request.name, request.platform, state.header.stack.architecture


def _folder_diff(matrix: Matrix, was: State | None, now: State | None) -> FolderDiff:
    paths = [state.path for state in (was, now) if state]
    diff = FolderDiff(directory=paths[-1], was=paths[0] if len(set(paths)) > 1 else None, status=_kind(was, now))
    diff.stack = _changed_facts(was.stack(matrix) if was else {}, now.stack(matrix) if now else {})
    if not now:
        return diff
    diff.settings = _changed_facts(was.settings() if was else {}, now.settings())
    earlier = was.packages if was else []
    if earlier is not None and now.packages is not None:
        changes = [change for pair in pairs_of(matrix, earlier, now.packages) if (change := change_of(*pair))]
        diff.packages = sorted(changes, key=lambda change: not is_of_the_stack(matrix, change.name))
    return diff


def _kind(before: object, after: object) -> Literal["added", "removed", "changed"]:
    if before is None:
        return "added"
    return "removed" if after is None else "changed"


def _changed_facts(before: dict[str, str], after: dict[str, str]) -> list[Change]:
    changes = []
    for name in after | before:
        was, now = before.get(name), after.get(name)
        if was != now:
            changes.append(Change(name=name, kind=_kind(was, now), before=was, after=now))
    return changes


def _warnings(matrix: Matrix, was: State, now: State) -> Iterator[Finding]:
    old, new = was.minimum_driver, now.minimum_driver
    if old and new and old < new:
        message = f"{now.path} now needs NVIDIA driver {new} or later. Before, {old} was enough."
        yield Finding(ProjectCode.NEEDS_MORE, "warning", message)
    if lost := [capability for capability in was.header.capabilities if capability not in now.header.capabilities]:
        message = f"{now.path} no longer supports cards of compute capability {listed(lost)}."
        yield Finding(ProjectCode.NEEDS_MORE, "warning", message)
    for before, after in pairs_of(matrix, was.packages or [], now.packages or []):
        if before and after and before.file == after.file and before.sha256 != after.sha256:
            message = f"In {now.path}, {after.file} has the same name as before, but different contents."
            yield Finding(ProjectCode.HASH_CHANGED, "warning", message, "Find out why before you install it.")
