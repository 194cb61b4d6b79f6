"""What must be written to make a folder what its draft says: all of it or nothing, and no more than differs."""

import contextlib
import difflib
from collections.abc import Callable, Sequence
from dataclasses import field
from pathlib import Path

from envgen.host.files import PARTIAL, staged_files
from envgen.host.signals import uninterrupted
from envgen.lock import lockfile
from envgen.make.drafts import Draft
from envgen.make.plan import Plan, read_back
from envgen.model import wheel
from envgen.model.codes import ProjectCode
from envgen.model.findings import Finding
from envgen.model.records import frozen
from envgen.project.folder import ENVIRONMENT, LOCK, Folder, sides_of
from envgen.project.header import Header


@frozen()
class Outcome:
    """What becomes of one folder."""

    directory: Path
    header: Header
    driver: str | None
    status: str
    changes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)  # Still to be written, in this order.
    dropped: set[Path] = field(default_factory=set)  # Still to be removed.
    unlinked: set[str] = field(default_factory=set)  # Symbolic links that are replaced, and not written through.

    @property
    def paths(self) -> list[Path]:
        """The folder, and each file that is still to be written in it."""
        return [self.directory, *(self.directory / name for name in self.files.keys() - self.unlinked)]


def outcome_of(draft: Draft, *, with_lock: bool) -> Outcome:
    plan, folder, lock = draft.plan, draft.folder, draft.lock
    if draft.is_kept and folder.header:
        return Outcome(folder.path, folder.header, plan.driver, "kept", findings=draft.findings)
    drifted = {item.file for item in folder.drift(plan.header, plan.environment, with_lock=False)}
    files = {name: text.encode() for name, text in plan.added_files.items() if name in drifted}
    changes, findings = list[str](), list(draft.findings)
    if plan.wheel.file in drifted:
        files[plan.wheel.file] = plan.wheel.data
    if ENVIRONMENT in drifted:
        read_back(plan)
        files[ENVIRONMENT] = plan.environment.encode()
        changes += [*_changed_request(folder, plan), *_changed_lines(folder, plan)]
    if lock and lock.text != folder.lock:
        files[LOCK] = lock.text.encode()
        changes += lockfile.changes(folder.pins, lock.packages) if folder.pins else []
    if not with_lock and folder.lock and folder.lock_drift(plan.header):
        message = f"{folder.path / LOCK} no longer matches environment.yml. Run without --no-lock to renew it."
        findings.append(Finding(ProjectCode.STALE_LOCK, "warning", message))
    status = "updated" if folder.environment else "written"
    dropped = {path for path in folder.unedited_additions() if path.name not in plan.added_files}
    unlinked = {name for name in files if not folder.holds_own_file(name)}
    if not files:
        status = "unchanged"
    return Outcome(folder.path, plan.header, plan.driver, status, changes, findings, files, dropped, unlinked)


def write(outcomes: Sequence[Outcome], also_write: Callable[[], None] = lambda: None) -> None:
    """No file is replaced until those of all the folders are on the disk, and `also_write` has succeeded."""
    with contextlib.ExitStack() as stack:
        commits = [stack.enter_context(staged_files(o.directory, o.files, o.unlinked)) for o in outcomes if o.files]
        with uninterrupted():
            also_write()
            for commit in commits:
                commit()
    for outcome in outcomes:
        _remove_leftovers(outcome)


def _remove_leftovers(outcome: Outcome) -> None:
    folder = outcome.directory
    for leftover in [*outcome.dropped, *folder.glob(f"{PARTIAL}*")]:
        leftover.unlink()
    for old_wheel in folder.glob(wheel.PATTERN):
        # After --no-lock the earlier lock is still there, and cannot be installed without its wheel.
        if old_wheel.name != outcome.header.wheel.file and old_wheel.name not in (Folder(folder).lock or ""):
            old_wheel.unlink()


def remove_folder(folder: Folder) -> None:
    """Only the files that envgen wrote, and the folder if that empties it."""
    wheels = folder.path.glob(wheel.PATTERN)
    for path in [*folder.unedited_additions(), folder.path / LOCK, *wheels, folder.path / ENVIRONMENT]:
        path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        folder.path.rmdir()


def _changed_request(folder: Folder, plan: Plan) -> list[str]:
    """A manifest's changes are in its own history."""
    earlier = [f"was: {side.request.command()}" for side in folder.headers if side.request != plan.request]
    if not earlier or plan.header.manifest:
        return []
    return [*dict.fromkeys(earlier), f"now: {plan.request.command()}"]


def _changed_lines(folder: Folder, plan: Plan) -> list[str]:
    if folder.environment is None:
        return []
    changed = []
    for side in sides_of(folder.environment):
        changed += [line for line in difflib.ndiff(_entries(side), _entries(plan.environment)) if line[0] in "+-"]
    return list(dict.fromkeys(changed))


def _entries(environment: str) -> list[str]:
    lines = (line.partition("  # ")[0].strip() for line in environment.splitlines())
    return [line[2:] for line in lines if line.startswith("- ") and "envgen_runtime-" not in line]
