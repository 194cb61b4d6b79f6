"""The part of `envgen try` that reads the project. A command that has worked before does not need it."""

from pathlib import Path
from typing import Any

from envgen.cli import requests
from envgen.cli.hints import typed_command
from envgen.cli.making import make_folders, show_inferred, show_outcome
from envgen.cli.options import typed_addresses
from envgen.cli.report import Report
from envgen.cli.trust import consent
from envgen.install.remembered import remember_folder
from envgen.make.changes import Outcome
from envgen.make.run import Settings
from envgen.model.codes import TrialCode
from envgen.model.findings import Finding, errors_in
from envgen.project.manifest import Project, load_project
from envgen.releases.lookup import Lookup
from envgen.resolve.request import KEYS
from envgen.trial.failures import explanation_of, failure_findings, for_a_manifest
from envgen.trial.folders import FolderMaker
from envgen.trial.loop import Ending, Trial
from envgen.trial.runs import CommandRun, Runner, Shortcut


def make_and_fix(
    report: Report, runner: Runner, shortcut: Shortcut, failed: CommandRun | None, options: dict[str, Any]
) -> CommandRun | None:
    """The run that counts. None where an error has been told, and nothing was run."""
    project = load_project()
    settings = Settings(
        given_output=options["output"],
        source=options["source"],
        update=options["update"],
        force=options["force"],
        command_with_a_name=typed_command("--output", "other", without=("--output",)),
    )
    selection = {key: value for key, value in options.items() if key in KEYS}
    if project.environments is not None and not (options["gpus"] or options["source"]):
        return _by_the_manifest(report, project, settings, runner, selection)

    directory = options["source"] or Path()
    orders = requests.typed_orders(report, project, selection, directory if directory.is_dir() else directory.parent)
    if not orders:
        return None
    maker = FolderMaker(
        project=project,
        directory=directory,
        command=runner.command,
        typed=orders[-1],  # Of several cards in one machine, the newest.
        settings=settings,
        consent=consent(typed_addresses(project.matrix, selection)),
        progress=report.progress,
    )

    def show(outcome: Outcome, findings: list[Finding]) -> None:
        report.data["environments"] = []
        show_outcome(report, project, outcome, report.progress, with_changes=not trial.rounds)
        show_inferred(report, findings)

    trial = Trial(maker=maker, runner=runner, show=show, rerun_within=options["rerun_within"])
    try:
        ending = trial.carry_out(failed)
    finally:
        report.data["rounds"] = [
            {"constraint": str(one.fix), "reason": one.fix.reason, "outcome": one.outcome} for one in trial.rounds
        ]
    remember_folder(ending.run.folder)
    shortcut.remember(ending.run.folder, maker.files_behind(ending.run.folder))
    _tell_of_the_rounds(report, trial, ending)
    return ending.run


def _tell_of_the_rounds(report: Report, trial: Trial, ending: Ending) -> None:
    run = ending.run
    if ending.unrun:
        report.data["status"] = "fixed"
        message = (
            f"The command failed, and the environment now has the fix: {ending.unrun}. It had run for "
            f"{run.result.seconds:.0f} s, so it was not started again: that could overwrite its results."
        )
        report.tell(Finding(TrialCode.RUN_AGAIN, "error", message, typed_command(without=("--update",))))
    elif ending.explanation:
        tried = "; ".join(f"{one.fix} ({one.outcome})" for one in trial.rounds)
        downloads = trial.maker.source_of(run.folder).instructions.downloads
        report.add(failure_findings(run, ending.explanation, downloads, tried))
    elif trial.rounds:
        report.progress(f"{run.folder} records the fixes. Commit it, and others get them with: envgen install")


def _by_the_manifest(
    report: Report, project: Project, settings: Settings, runner: Runner, selection: dict[str, Any]
) -> CommandRun | None:
    orders = requests.from_manifest(report, project, selection)
    make_folders(report, project, settings, consent(), orders, is_whole_manifest=True, show=report.progress)
    if errors_in(report.findings):
        return None
    run = runner.run_in(None)
    if run.has_failed:
        report.add(for_a_manifest(run, explanation_of(project.matrix, run, Lookup())))
    return run
