"""The two things that are done to an environment: `install` makes a new one, and `sync` changes what differs."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from envgen.facts.matrix import Matrix
from envgen.host.exclusion import only_run_on
from envgen.host.trust import Consent
from envgen.install import ownership, replacing, state
from envgen.install.comparison import Comparison, compare, comparison_with_nothing
from envgen.install.import_check import ImportCheck
from envgen.install.inventory import Inventory
from envgen.install.progress import Progress
from envgen.install.wanted import Wanted
from envgen.lock.lockfile import Locked
from envgen.lock.secrets import keeping_secret
from envgen.model import wheel
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.records import frozen
from envgen.model.text import first_of
from envgen.project.folder import Folder


@frozen(kw_only=True)
class Installer:
    prefix: Path
    wanted: Wanted
    matrix: Matrix
    bundle: Path | None = None
    progress: Progress
    tell: Callable[[Finding], None]
    has_driver: Callable[[], bool]
    consent: Consent

    def install(self, *, force: bool) -> None:
        """With `force`, an environment that is there is replaced. It comes back if that fails."""
        self._require_room(force=force)  # Before waiting for anyone, and before leaving a lock file anywhere.
        with self._our_turn():
            self._require_room(force=force)
            unfinished = state.read_unfinished(self.prefix)
            if unfinished and unfinished.is_new:
                self.progress.say("finishing an install that was interrupted")
                self._carry_out(compare(self.prefix, self.wanted), afresh=False)
            elif not force and not replacing.is_vacant(self.prefix):
                self._carry_out(compare(self.prefix, self.wanted), afresh=False)
            else:
                self._carry_out(comparison_with_nothing(self.prefix, self.wanted), afresh=True)

    def sync(self, comparison: Comparison) -> Comparison:
        """Takes a recent result of `compare`, and returns how the environment differed when its turn came."""
        if comparison.in_sync and (self._has_its_record() or not _is_writable(self.prefix)):
            self._check_the_import()
            return comparison
        if not _is_writable(self.prefix):
            raise EnvgenError(
                InstallCode.READ_ONLY,
                f"{self.prefix} does not match its lock, and cannot be written to from here.",
                f"On a machine that can write there, run: {self.wanted.sync_command(self.prefix)}",
            )
        with self._our_turn():
            if comparison.is_new or comparison.unfinished or _has_changed_since(comparison):
                comparison = self.compare()  # Another job may have done the work meanwhile.
            if not comparison.in_sync or not state.read_installed(self.prefix):
                self._carry_out(comparison, afresh=replacing.is_vacant(self.prefix))
                return comparison
            if not self._has_its_record():  # The project has moved.
                state.write(self.prefix, replace(comparison.before, folder=str(self.wanted.folder)))
            self._check_the_import()
        return comparison

    def compare(self) -> Comparison:
        """Raises for a place that holds something other than this lock's environment."""
        if replacing.is_vacant(self.prefix):
            return comparison_with_nothing(self.prefix, self.wanted)
        replacing.require_environment(self.prefix, to_replace=False)
        comparison = compare(self.prefix, self.wanted)
        if _is_a_stranger(comparison):
            message = f"The environment {self.prefix} was not made from a folder of envgen's, so it is left as it is."
            raise EnvgenError(InstallCode.ENVIRONMENT_EXISTS, message, self.hint_for_its_own())
        return comparison

    def hint_for_its_own(self) -> str:
        """For a place that somebody else has. It never leads to a change there."""
        command = ownership.command_for_its_own(Folder(self.wanted.folder), self.wanted.group_options)
        return f"Give this project an environment of its own: {command}"

    def _has_its_record(self) -> bool:
        """Whether envgen has noted which folder the environment is from, and that is still there."""
        record = state.read_installed(self.prefix)
        return bool(record and record.folder and not ownership.is_gone(Path(record.folder)))

    def _require_room(self, *, force: bool) -> None:
        if replacing.is_vacant(self.prefix):
            return
        replacing.require_environment(self.prefix, to_replace=True)
        if force:
            return
        if owner := ownership.other_owner(self.prefix, Folder(self.wanted.folder)):
            message = f"The environment {self.prefix} exists, and was made from {owner}."
            raise EnvgenError(InstallCode.ENVIRONMENT_EXISTS, message, self.hint_for_its_own())
        unfinished, record = state.read_unfinished(self.prefix), state.read_installed(self.prefix)
        if unfinished and unfinished.is_new:
            return
        if not record:
            message = f"The environment {self.prefix} exists, and envgen did not install it. Only --force replaces it."
            raise EnvgenError(InstallCode.ENVIRONMENT_EXISTS, message, self.hint_for_its_own())
        # After `clean` only the user's files are there, and after a failed import nothing that works.
        if record.conda and not state.is_import_due(self.prefix):
            raise EnvgenError(
                InstallCode.ENVIRONMENT_EXISTS,
                f"The environment {self.prefix} exists. --force installs all its packages again.",
                f"To change only what differs: {self.wanted.sync_command(self.prefix)}",
            )

    @contextlib.contextmanager
    def _our_turn(self) -> Iterator[None]:
        waiting = f"waiting for another envgen that installs {self.prefix}"
        with only_run_on(self.prefix, lambda: self.progress.say(waiting), shared=True):
            yield

    def _carry_out(self, comparison: Comparison, *, afresh: bool) -> None:
        # Only a change needs rattler, uv and the network's settings.
        from envgen.install import kernels, pip_guard
        from envgen.install.bundle import Bundle
        from envgen.install.changes import Changes, record_installed

        bundle = Bundle(self.bundle, self.wanted.folder) if self.bundle else None
        changes = Changes(comparison, self.wanted, bundle, self.progress)
        to_fetch = [] if self.bundle else changes.packages
        self._require_consent(to_fetch)
        replaces_files = not replacing.is_vacant(self.prefix) and (afresh or not comparison.only_adds)
        with contextlib.ExitStack() as guards:
            guards.enter_context(keeping_secret(package.url for package in to_fetch))
            if replaces_files:
                self._require_closed()
            if not afresh:
                guards.enter_context(replacing.taking_up(self.prefix, self.tell))
            changes.fetch()
            if not afresh and not (comparison.unfinished and comparison.unfinished.is_new):
                changes.build_ahead(self.prefix)
            if replaces_files:
                self._require_closed()  # A download takes long enough to open a notebook.
            kernels.before_a_change(self.prefix)
            if afresh:
                guards.enter_context(replacing.starting_afresh(self.prefix))
            findings = changes.apply(self.prefix)
            inventory = Inventory(self.prefix)
            pip_guard.write(inventory, self.matrix, self.wanted.stack.stack(self.matrix))
            record_installed(inventory, self.wanted)
            self._import_check().mark_if_due()
            old = replacing.set_aside_by(self.prefix)
            if old:  # While it can still come back.
                self._import_check().run_if_due(has_driver=self.has_driver, is_kept=False)
        if old:
            findings += _take_over_from(old, inventory)
        for finding in findings:
            self.tell(finding)
        replacing.finish(self.prefix)
        kernels.refresh(self.prefix)
        for finding in replacing.leftovers(self.prefix):
            self.tell(finding)
        self._check_the_import()

    def _require_consent(self, packages: list[Locked]) -> None:
        from envgen.make.consent import require_for_lock

        remote = [package for package in packages if package.name != wheel.DISTRIBUTION]
        with self.progress.paused():  # It may ask a question.
            require_for_lock(self.consent, self.wanted.folder, remote)

    def _require_closed(self) -> None:
        from envgen.install.in_use import require_closed

        require_closed(self.prefix)

    def _import_check(self) -> ImportCheck:
        return ImportCheck(self.prefix, self.wanted, self.matrix, self.progress, self.tell)

    def _check_the_import(self) -> None:
        self._import_check().run_if_due(has_driver=self.has_driver)


def _has_changed_since(comparison: Comparison) -> bool:
    installed = state.read_installed(comparison.prefix) or state.Installed()
    return installed != comparison.before or state.read_unfinished(comparison.prefix) is not None


def _is_writable(prefix: Path) -> bool:
    nearest = next(path for path in [prefix / "conda-meta", prefix, *prefix.parents] if path.exists())
    return os.access(nearest, os.W_OK)


def _is_a_stranger(comparison: Comparison) -> bool:
    """A slip of --name must not turn the user's other environment into this one."""
    inventory = comparison.inventory
    if not inventory.conda or state.state_folder(inventory.prefix).exists():
        return False
    has_our_wheel = any(package.name == wheel.DISTRIBUTION for package in inventory.pip)
    return not has_our_wheel and any(difference.manager == "conda" for difference in comparison.differences)


def _take_over_from(old: Path, new: Inventory) -> list[Finding]:
    """Moves the user's files out of the environment that --force replaces, and names the packages that are lost."""
    from envgen.install.user_files import move_over, packages_added_by_hand, user_files_in

    before = Inventory(old)
    present = {package.name for package in new.packages}
    findings = []
    if names := [name for name in packages_added_by_hand(before) if name not in present]:
        message = f"The old environment had packages that the lock does not, which are gone: {first_of(names)}."
        findings.append(Finding(InstallCode.FILES_REMOVED, "warning", message, "`envgen add` puts one into the lock."))
    try:
        findings += move_over(user_files_in(before), old, new.prefix)
    except OSError as error:
        state.mark_finished(new.prefix)  # Nothing now marks the old one as ours to delete.
        message = f"{error.filename} could not be moved into the new environment: {error.strerror}."
        findings.append(Finding(InstallCode.LEFTOVER, "warning", message))
    return findings
