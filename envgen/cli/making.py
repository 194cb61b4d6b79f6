"""Carries out the orders of `make`, and tells what became of each folder."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from envgen.cli.report import Report, findings_of
from envgen.cli.typed import typed_command
from envgen.frameworks import FRAMEWORKS
from envgen.host.trust import Consent
from envgen.host.writing import only_run_on
from envgen.install.remembered import remember_folder
from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError, Finding, errors_in
from envgen.model.text import command_line
from envgen.model.versions import requirement_name
from envgen.project.addresses import written_outside
from envgen.project.arrivals import with_recorded_arrivals
from envgen.project.changes import Outcome, outcome_of, remove_folder, write
from envgen.project.consent import remember_given, require_for_variables
from envgen.project.drift import check_folder
from envgen.project.folder import ENVIRONMENT, Folder, Output, folders_in
from envgen.project.make import Draft, Maker
from envgen.project.manifest import FILE, Project
from envgen.project.plan import Order, Plan, plan_folder
from envgen.project.team import order_for_folder
from envgen.resolve.remarks import remarks
from envgen.resolve.resolver import Resolver

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class Run:
    """One `envgen make`."""

    report: Report
    project: Project
    consent: Consent
    given_output: Path | None = None
    source: Path | None = None
    with_lock: bool = True
    check: bool = False
    update: bool = False
    freed: Sequence[str] = ()  # The names of --update-package.
    force: bool = False
    all_or_nothing: bool = False  # One folder's failure leaves the others as they are.
    also_write: Callable[[], None] = lambda: None  # With `all_or_nothing`: what changes along with the folders.
    next_step: str = ""  # In the place of the commands for a first install.
    say_next_step: bool = True

    @property
    def output(self) -> Path:
        return self.given_output.expanduser() if self.given_output else self.project.output

    @property
    def flags(self) -> tuple[str, ...]:
        """The options that a hinted command must repeat."""
        output = ("--output", str(self.given_output)) if self.given_output else ()
        return output if self.with_lock else (*output, "--no-lock")

    def carry_out(self, orders: list[Order], *, is_whole_manifest: bool = False) -> None:
        """A folder that is refused or fails is reported. It stops the others only under `all_or_nothing`."""
        output = Output(self.output)
        if not self.check:
            self._require_consent_to_write([self.output])
        with self._sole_writer():
            plans = self._each(lambda order: self._plan(order, output, is_alone=len(orders) == 1), orders)
            remember_given(self.consent, self.output, plans)
            if self.check:
                outcomes = self._each(lambda plan: self._checked(plan, output, is_whole_manifest), plans)
            else:
                outcomes = self._made(plans, output, len(orders))
            for outcome in outcomes:
                self._show(outcome)
            if is_whole_manifest and len(outcomes) == len(orders):
                self._handle_orphans(outcomes)
        if not (self.check or errors_in(self.report.findings)):
            if self.say_next_step:
                self._show_next_step(outcomes)
            if len(outcomes) == 1:
                remember_folder(outcomes[0].directory)

    def _require_consent_to_write(self, paths: Iterable[Path]) -> None:
        """An --output is the user's own word. The manifest's, and any symbolic link, may be a stranger's."""
        allowed = self.given_output or self.project.directory
        self.consent.require(self.project.directory, written_outside(allowed, paths))

    def _each(self, step: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """The results for the items on which the step succeeds. Each failure is reported."""
        results = []
        for item in items:
            try:
                results.append(step(item))
            except (EnvgenError, OSError) as error:
                self.report.add(findings_of(error))
        return results

    def _sole_writer(self) -> contextlib.AbstractContextManager[object]:
        if self.check:
            return contextlib.nullcontext()
        waiting = f"waiting for another envgen that writes to {self.output}"
        return only_run_on(self.output, lambda: self.report.progress(waiting))

    def _plan(self, order: Order, output: Output, *, is_alone: bool) -> Plan:
        plan = plan_folder(replace(order, flags=self.flags).placed_in(output))
        if not order.manifest:
            plan = self._beside_the_manifest(plan, output)
        if not (self.update and self.with_lock):
            plan = with_recorded_arrivals(plan, output.home_of(plan.name, plan.header))
        self.report.add(remarks(plan.order.resolver, plan.choice, mention_newer=is_alone and not plan.order.manifest))
        if self.source and not (self.with_lock or self.check):
            require_for_variables(self.consent, plan)
        if (
            self.source
            and self.source.resolve() == (self.output / plan.name / ENVIRONMENT).resolve()
            and not self.check
        ):
            message = f"The result would replace {self.source}."
            raise EnvgenError(ProjectCode.FILE_EDITED, message, "Write elsewhere with --name or --output.")
        return plan

    def _beside_the_manifest(self, plan: Plan, output: Output) -> Plan:
        """Options never replace a folder of the manifest, whose packages would be lost. A card alone selects it."""
        folder = output.folder(plan.name)
        if order := order_for_folder(self.project, output, plan.name):
            own_plan = plan_folder(replace(order, flags=self.flags).placed_in(output))
            typed, listed = plan.order.resolver.request.given(), own_plan.request.given()
            if all(listed.get(key) == value for key, value in typed.items() if key != "gpus"):
                self.report.progress(f"Using {FILE}, which makes {folder.path}.")
                return own_plan
        elif not (folder.header and folder.header.manifest and _is_under_a_manifest(folder.path)):
            return plan
        message = f"{folder.path} is made by {FILE}, and these options would replace it. Nothing was changed."
        other = typed_command("--name", "other", without=("--name",))
        fix = f"To change that folder, edit {FILE} or use `envgen add`. To make another one beside it:\n{other}"
        raise EnvgenError(ProjectCode.MANIFEST_FOLDER, message, fix)

    def _checked(self, plan: Plan, output: Output, by_manifest: bool) -> Outcome:
        remake = command_line("envgen", "make", *self.flags) if by_manifest else plan.request.command(*self.flags)
        return check_folder(output, plan, remake, with_lock=self.with_lock)

    def _made(self, plans: list[Plan], output: Output, ordered: int) -> list[Outcome]:
        """Everything is locked before anything is written, because a team's machines take versions from each other."""
        if self.all_or_nothing and len(plans) < ordered:
            return []
        maker = Maker(
            matrix=self.project.matrix,
            output=output,
            with_lock=self.with_lock,
            update=self.update,
            freed=[requirement_name(name) for name in self.freed],
            force=self.force,
            progress=self.report.progress,
            consent=self.consent,
        )
        maker.check_freed(plans)
        drafts = self._each(maker.aligned, self._each(lambda plan: self._draft(maker, plan), plans))
        outcomes = [outcome_of(draft, with_lock=self.with_lock) for draft in drafts]
        self._require_consent_to_write(path for outcome in outcomes for path in outcome.paths)
        if not self.all_or_nothing:
            outcomes = self._each(_written, outcomes)
        elif len(outcomes) == ordered:
            write(outcomes, self.also_write)
        else:
            return []
        self.report.add(maker.differences(drafts))
        return outcomes

    def _draft(self, maker: Maker, plan: Plan) -> Draft:
        """Locks again for as long as the order has a next best request."""
        changes: list[Finding] = []
        try:
            while True:
                try:
                    return maker.draft(plan)
                except EnvgenError as error:
                    order = plan.order
                    if not (following := order.reconsider(order.resolver.request, error.finding)):
                        raise
                request, changes = following
                plan = plan_folder(replace(order, resolver=Resolver(order.resolver.matrix, request)))
        finally:
            self.report.add(changes)

    def _show(self, outcome: Outcome) -> None:
        report, request, stack = self.report, outcome.header.request, outcome.header.stack
        report.result(f"{outcome.directory}: {stack.in_words(self.project.matrix)} ({outcome.status})")
        for line in outcome.changes:
            report.result(f"  {line}")
        report.add(outcome.findings)
        report.data["environments"].append(
            {
                "directory": str(outcome.directory),
                "architecture": stack.architecture,
                "platform": request.platform,
                **{framework: stack.builds.get(framework) for framework in FRAMEWORKS},
                "python": stack.python,
                "cuda": stack.cuda,
                "cudnn": stack.cudnn,
                "driver": outcome.driver,
                "as_of": request.as_of,
                "status": outcome.status,
                "changes": outcome.changes,
            }
        )
        if outcome.driver and outcome.status in ("written", "updated"):
            report.result(f"  needs NVIDIA driver {outcome.driver}")

    def _handle_orphans(self, outcomes: list[Outcome]) -> None:
        """Folders that the manifest once made and no longer asks for."""
        wanted = {outcome.directory for outcome in outcomes}
        for folder in folders_in(self.output):
            if folder.path in wanted or not (folder.header and folder.header.manifest) or folder.is_copy:
                continue
            message = f"{FILE} no longer asks for {folder.path}."
            is_edited = any(drift.kind == "edited" for drift in folder.drift(folder.header, None, with_lock=True))
            fix = "It was edited by hand, so delete it yourself." if is_edited else "envgen make"
            if folder.lock is not None and not self.with_lock:
                message += " It is kept, because it has a lock and --no-lock makes none in its place."
                self.report.add([Finding(ProjectCode.FILE_STALE, "warning", message, fix)])
            elif self.check:
                self.report.add([Finding(ProjectCode.FILE_STALE, "error", message, fix)])
            elif is_edited:
                self.report.add([Finding(ProjectCode.FILE_STALE, "warning", message, fix)])
            else:
                self._require_consent_to_write([folder.path])
                remove_folder(folder)
                self.report.result(f"{folder.path}: removed, because {FILE} no longer asks for it")

    def _show_next_step(self, outcomes: list[Outcome]) -> None:
        say = self.report.progress
        if self.next_step:
            say(f"Next: {self.next_step}")
            return
        if len(outcomes) != 1:
            step = "envgen install" if self.with_lock else f"conda env create -f FOLDER/{ENVIRONMENT}"
            say(f"Next, on each machine: {step}")
            return
        directory, header = outcomes[0].directory, outcomes[0].header
        with_conda = command_line("conda", "env", "create", "-f", str(directory / ENVIRONMENT))
        if not self.with_lock:
            say(f"Next: {with_conda}")
            return
        say(f"Next: {command_line('envgen', 'install', str(directory))}")
        if not header.request.as_of:  # conda would take today's packages.
            self.report.detail(f"  or: {with_conda}")
        if header.wheel.file not in (Folder(directory).lock or ""):
            add_wheel = command_line("python", "-m", "pip", "install", "--no-deps", str(directory / header.wheel.file))
            say(f"  (With `conda-lock install` instead, this Python's pip also needs: {add_wheel})")


def _is_under_a_manifest(folder: Path) -> bool:
    return any((directory / FILE).is_file() for directory in folder.resolve().parents)


def _written(outcome: Outcome) -> Outcome:
    write([outcome])
    return outcome
