"""envgen try"""

import contextlib
import os
import sys
from pathlib import Path
from typing import Any

import click

from envgen.cli.options import DIRECTORY, package_options, selection_options
from envgen.cli.places import command_for, place_options, sync_options
from envgen.cli.report import Report, reporting
from envgen.cli.sync import bring_in_sync
from envgen.cli.trust import trust_option
from envgen.model.codes import TrialCode
from envgen.model.findings import Finding
from envgen.model.text import command_line
from envgen.trial.command import Command
from envgen.trial.gpu_use import verdict
from envgen.trial.project_directory import project_directory
from envgen.trial.runs import CommandRun, Runner, Shortcut

MOST_COMMANDS = 8
RERUN_SECONDS = 60
EMPTY: dict[str, object] = {
    "directory": None, "prefix": None, "status": None, "exit_status": None, "gpu_used": None,
    "rounds": [], "commands": [], "environments": [],
}  # fmt: skip


@click.command(
    "try",
    short_help="Make a project's environment, and run its command.",
    context_settings={"allow_interspersed_args": False},
)
@selection_options
@package_options
@place_options
@click.option("--output", type=DIRECTORY, help="Where the folder goes.  [default: generated]")
@click.option("--from", "source", type=click.Path(path_type=Path), help="The project.  [default: the one you are in]")
@click.option("--update", is_flag=True, help="Forget earlier fixes and packages, and take the newest that fit.")
@click.option("--force", is_flag=True, help="Replace generated files that were edited.")
@click.option(
    "--rerun-within", type=click.IntRange(min=0), default=RERUN_SECONDS, metavar="SECONDS", show_default=True,
    help="After a fix, run the command again only if it had failed within this time.",
)  # fmt: skip
@trust_option
@click.argument("words", metavar="[--] [COMMAND...]", nargs=-1, type=click.UNPROCESSED)
@reporting(**EMPTY)
def command(report: Report, words: tuple[str, ...], name: str | None, prefix: Path | None, **options: Any) -> None:
    """Read the project, lock and install what COMMAND needs, and run it. If the environment makes it fail, fix that
    and run it again. At the end, say whether the GPU was used.

    With no COMMAND, list the commands in the README. The exit status is 0 only if COMMAND succeeded.
    """
    if len(options["gpus"]) > 1:
        raise click.UsageError("The command runs on one machine, so give --gpu once.")
    if not words:
        _list_commands(report, options["source"])
        return

    # A README may say to go into a subdirectory first. The command runs there, and envgen works at the top.
    has_paths = any(options[key] for key in ("source", "output", "editable", "editable_no_deps"))
    here, top = Path.cwd(), Path.cwd() if has_paths else project_directory()
    prefix = prefix and prefix.absolute()
    if top != here:
        report.progress(f"Using the project in {top}.")
    with contextlib.chdir(top):
        output = sys.stderr if report.as_json else sys.stdout
        runner = _runner(report, Command(words, Path(os.path.relpath(here)), output), name, prefix)
        shortcut = Shortcut([here, words, name, prefix, options])
        folder = None if options["update"] else shortcut.folder()
        run = runner.run_in(folder) if folder else None
        if not run or run.has_failed:
            from envgen.cli.trial_rounds import make_and_fix  # Slow to import.

            run = make_and_fix(report, runner, shortcut, run, options)
        if run:
            _tell_of_the_end(report, run, command_for("verify", name, run.prefix))


def _runner(report: Report, command: Command, name: str | None, prefix: Path | None) -> Runner:
    def sync(folder: Path | None) -> tuple[Path, Path]:
        synced = Report(as_json=report.as_json, empty={}, verbose=report.verbose)
        synced.findings = report.findings
        # A fix may lead to another folder. That takes over the environment which this command has used so far.
        options = sync_options(name, prefix, folder=folder, only_uses=not (report.data["prefix"] and (name or prefix)))
        place = bring_in_sync(synced, options, report.progress)
        report.data.update(directory=synced.data["directory"], prefix=str(place))
        return Path(synced.data["directory"]), place

    def announce() -> None:
        again = "If the environment makes it fail, envgen fixes that and may run it again."
        report.progress(f"Running {command_line(*command.words)}" + ("" if announced else f"\n{again}"))
        announced.append(True)

    announced: list[bool] = []
    return Runner(command=command, sync=sync, tell=report.tell, announce=announce)


def _tell_of_the_end(report: Report, run: CommandRun, verify: str) -> None:
    result = run.result
    report.data.update(exit_status=result.status, gpu_used=result.gpu.was_used)
    if result.was_stopped:
        report.data["status"] = "stopped"
        report.tell(Finding(TrialCode.COMMAND_STOPPED, "error", "The command was stopped."))
    elif run.has_failed:
        report.data["status"] = report.data["status"] or "failed"
    else:
        report.data["status"] = "succeeded"
        cards, is_for_the_cpu = ([], False) if result.gpu.was_used else _machine_and_folder(run.folder)
        if not cards:
            report.data["gpu_used"] = bool(result.gpu.was_used)
        report.tell(verdict(result.gpu, cards=cards, is_for_the_cpu=is_for_the_cpu, verify=verify))


def _machine_and_folder(folder: Path) -> tuple[list[str], bool]:
    """This machine's cards, and whether the folder was made for none."""
    from envgen.host.machine import detect_or_warn
    from envgen.project.folder import Folder
    from envgen.project.manifest import load_project

    header = Folder(folder).header
    return [gpu.name for gpu in detect_or_warn(load_project().matrix).gpus], not (header and header.capabilities)


def _list_commands(report: Report, source: Path | None) -> None:
    from envgen.cli.hints import typed_command
    from envgen.sources.instructions import read_instructions, readmes_in

    top = source or Path(os.path.relpath(project_directory()))
    readmes = readmes_in(top) if top.is_dir() else [top]
    if not source and top != Path():
        readmes = [*readmes_in(Path()), *readmes]
    top.stat()
    found = read_instructions(top if top.is_dir() else top.parent, readmes, sys.platform).commands
    commands = list({line.text: line for line in found}.values())
    report.data["status"] = "listed"
    report.data["commands"] = [{"command": line.text, "file": line.file, "line": line.line} for line in commands]
    shown = commands if report.verbose else commands[:MOST_COMMANDS]
    report.result("Commands in the README:" if commands else "No command was found in a README here.")
    for line in shown:
        report.result(f"  {line.text}  ({line.file}:{line.line})")
    if len(shown) < len(commands):
        report.result(f"  and {len(commands) - len(shown)} more, which --verbose lists")
    report.progress(f"Nothing was run. Next: {typed_command(without=('--json', '--verbose'))} -- COMMAND")
