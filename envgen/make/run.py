"""One `envgen make`, from its orders to the files on the disk: plan each folder, lock it, and write it."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from envgen.host.files import only_run_on
from envgen.host.trust import Consent
from envgen.make.changes import Outcome, outcome_of, remove_folder, write
from envgen.make.consent import remember_given, require_for_variables
from envgen.make.drafts import Maker
from envgen.make.drift import check_folder
from envgen.make.learning import with_recorded_requirements
from envgen.make.plan import Order, Plan, plan_folder, with_recorded_request
from envgen.make.team import order_for_folder
from envgen.model.codes import ProjectCode, RequestCode
from envgen.model.findings import EnvgenError, Finding, findings_of
from envgen.model.records import frozen
from envgen.model.text import command_line
from envgen.model.versions import requirement_name
from envgen.project.addresses import written_outside
from envgen.project.folder import ENVIRONMENT, Output, folders_in
from envgen.project.manifest import FILE, Project
from envgen.resolve.remarks import remarks

Item = TypeVar("Item")
Result = TypeVar("Result")


@frozen(kw_only=True)
class Settings:
    """The options of `make` that say how to work, and not what to make."""

    given_output: Path | None = None
    source: Path | None = None
    with_lock: bool = True
    check: bool = False
    update: bool = False
    freed: Sequence[str] = ()  # The names of --update-package.
    force: bool = False
    all_or_nothing: bool = False  # One folder's failure leaves the others as they are.
    also_write: Callable[[], None] = lambda: None  # With `all_or_nothing`: what changes along with the folders.
    command_with_a_name: str = ""  # What the user typed, with a --name that gives another folder.

    @property
    def flags(self) -> tuple[str, ...]:
        """The options that a hinted command must repeat."""
        flags: list[str] = []
        if self.given_output:
            flags += ["--output", str(self.given_output)]
        if not self.with_lock:
            flags.append("--no-lock")
        return tuple(flags)


@dataclass
class Made:
    outcomes: list[Outcome] = field(default_factory=list)
    removed: list[Path] = field(default_factory=list)  # Folders that the manifest no longer asks for.


class MakeRun:
    """`tell` gets findings and `progress` gets steps, both as they come."""

    def __init__(
        self,
        project: Project,
        settings: Settings,
        consent: Consent,
        tell: Callable[[Iterable[Finding]], None],
        progress: Callable[[str], None],
    ) -> None:
        self.project, self.settings, self.consent = project, settings, consent
        self.tell, self.progress = tell, progress
        self.output = Output(settings.given_output or project.output)

    def carry_out(self, orders: list[Order], *, is_whole_manifest: bool = False) -> Made:
        """A folder that is refused or fails is told of. It stops the others only under `all_or_nothing`."""
        made = Made()
        if not self.settings.check:
            self._require_consent_to_write([self.output.path])
        with self._sole_writer():
            plans = self._each(lambda order: self._plan(order, is_alone=len(orders) == 1), orders)
            remember_given(self.consent, self.output.path, plans)
            if self.settings.check:
                made.outcomes = self._each(lambda plan: self._checked(plan, is_whole_manifest), plans)
            else:
                made.outcomes = self._locked_and_written(plans, len(orders))
            if is_whole_manifest and len(made.outcomes) == len(orders):
                made.removed = self._remove_unwanted(made.outcomes)
        return made

    def _each(self, step: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """The results for the items on which the step succeeds. Each failure is told."""
        results = []
        for item in items:
            try:
                results.append(step(item))
            except (EnvgenError, OSError) as error:
                self.tell(findings_of(error))
        return results

    def _sole_writer(self) -> contextlib.AbstractContextManager[object]:
        if self.settings.check:
            return contextlib.nullcontext()
        waiting = f"waiting for another envgen that writes to {self.output.path}"
        return only_run_on(self.output.path, lambda: self.progress(waiting))

    def _require_consent_to_write(self, paths: Iterable[Path]) -> None:
        """An --output is the user's own word. The manifest's, and any symbolic link, may be a stranger's."""
        allowed = self.settings.given_output or self.project.directory
        self.consent.require(self.project.directory, written_outside(allowed, paths))

    def _plan(self, order: Order, *, is_alone: bool) -> Plan:
        settings = self.settings
        starts_afresh = settings.update and settings.with_lock
        order = replace(order, flags=settings.flags).placed_in(self.output)
        if not starts_afresh:
            order = with_recorded_request(order)
        plan = plan_folder(order)
        if not order.manifest:
            plan = self._beside_the_manifest(plan)
        if not starts_afresh:
            plan = with_recorded_requirements(plan, self.output.home_of(plan.name, plan.header))
        if not (order.inference and settings.with_lock) or settings.check:  # Otherwise the lock may move the stack.
            said = remarks(plan.order.resolver, plan.choice, mention_newer=is_alone and not plan.order.manifest)
            if plan.request.pip and settings.with_lock and not settings.check:  # So may pip's packages.
                said = [finding for finding in said if finding.code == RequestCode.NEWER_RELEASE]
            self.tell(said)

        if settings.source and not settings.check:
            if settings.source.resolve() == (self.output.path / plan.name / ENVIRONMENT).resolve():
                message = f"The result would replace {settings.source}."
                raise EnvgenError(ProjectCode.FILE_EDITED, message, "Write elsewhere with --name or --output.")
            if not settings.with_lock:
                require_for_variables(self.consent, plan)
        return plan

    def _beside_the_manifest(self, plan: Plan) -> Plan:
        """Options never replace a folder of the manifest, whose packages would be lost. A card alone selects it."""
        folder = self.output.folder(plan.name)
        if order := order_for_folder(self.project, self.output, plan.name):
            own_plan = plan_folder(replace(order, flags=self.settings.flags).placed_in(self.output))
            typed, listed = plan.order.resolver.request.given(), own_plan.request.given()
            if all(listed.get(key) == value for key, value in typed.items() if key != "gpus"):
                self.progress(f"Using {FILE}, which makes {folder.path}.")
                return own_plan
        elif not (folder.header and folder.header.manifest and _is_under_a_manifest(folder.path)):
            return plan
        raise EnvgenError(
            ProjectCode.MANIFEST_FOLDER,
            f"{folder.path} is made by {FILE}, and these options would replace it. Nothing was changed.",
            f"To change that folder, edit {FILE} or use `envgen add`. To make another one beside it:\n"
            + self.settings.command_with_a_name,
        )

    def _checked(self, plan: Plan, by_manifest: bool) -> Outcome:
        flags = self.settings.flags
        remake = command_line("envgen", "make", *flags) if by_manifest else plan.request.command(*flags)
        return check_folder(self.output, plan, remake, with_lock=self.settings.with_lock)

    def _locked_and_written(self, plans: list[Plan], ordered: int) -> list[Outcome]:
        """Everything is locked before anything is written, because a team's machines take versions from each other."""
        settings = self.settings
        if settings.all_or_nothing and len(plans) < ordered:
            return []
        maker = Maker(
            matrix=self.project.matrix,
            output=self.output,
            with_lock=settings.with_lock,
            update=settings.update,
            freed=[requirement_name(name) for name in settings.freed],
            force=settings.force,
            progress=self.progress,
            consent=self.consent,
        )
        maker.check_freed(plans)
        drafts = self._each(maker.aligned, self._each(maker.draft, plans))
        outcomes = [outcome_of(draft, with_lock=settings.with_lock) for draft in drafts]
        self._require_consent_to_write(path for outcome in outcomes for path in outcome.paths)
        if not settings.all_or_nothing:
            outcomes = self._each(_written, outcomes)
        elif len(outcomes) == ordered:
            write(outcomes, settings.also_write)
        else:
            return []
        self.tell(maker.differences(drafts))
        return outcomes

    def _remove_unwanted(self, outcomes: list[Outcome]) -> list[Path]:
        """Removes the folders that the manifest once made and no longer asks for, unless work would be lost."""
        wanted = {outcome.directory for outcome in outcomes}
        removed = []
        for folder in folders_in(self.output.path):
            if folder.path in wanted or not (folder.header and folder.header.manifest) or folder.is_copy:
                continue
            message = f"{FILE} no longer asks for {folder.path}."
            is_edited = any(drift.kind == "edited" for drift in folder.drift(folder.header, None, with_lock=True))
            fix = "It was edited by hand, so delete it yourself." if is_edited else "envgen make"
            if folder.lock is not None and not self.settings.with_lock:
                message += " It is kept, because it has a lock and --no-lock makes none in its place."
                self.tell([Finding(ProjectCode.FILE_STALE, "warning", message, fix)])
            elif self.settings.check:
                self.tell([Finding(ProjectCode.FILE_STALE, "error", message, fix)])
            elif is_edited:
                self.tell([Finding(ProjectCode.FILE_STALE, "warning", message, fix)])
            else:
                self._require_consent_to_write([folder.path])
                remove_folder(folder)
                removed.append(folder.path)
        return removed


def _is_under_a_manifest(folder: Path) -> bool:
    return any((directory / FILE).is_file() for directory in folder.resolve().parents)


def _written(outcome: Outcome) -> Outcome:
    write([outcome])
    return outcome
