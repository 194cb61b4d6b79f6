"""envgen make"""

from pathlib import Path
from typing import Any

import click

from envgen.cli import requests
from envgen.cli.making import Run
from envgen.cli.options import DIRECTORY, package_options, selection_options, typed_addresses
from envgen.cli.report import Report, reporting
from envgen.cli.trust import consent, trust_option
from envgen.install.project_root import project_root
from envgen.project.folder import folders_in
from envgen.project.manifest import FILE, load_project
from envgen.resolve.fleet import every_architecture


@click.command("make", short_help="Write an environment and its lockfile for a card.")
@selection_options
@click.option("--all", "everything", is_flag=True, help="Every architecture.")
@package_options
@click.option("--output", type=DIRECTORY, help="Where the folders go.  [default: generated]")
@click.option("--from", "source", type=click.Path(path_type=Path), help="Take what this file or directory needs.")
@click.option("--no-lock", is_flag=True, help="Write no lockfile. Needs no network.")
@click.option("--update", is_flag=True, help="Move to the newest packages that fit.")
@click.option("--update-package", "freed", metavar="NAME", multiple=True, help="Move one package, and what it forces.")
@click.option("--check", is_flag=True, help="Write nothing; fail where a file is missing, stale or edited.")
@click.option("--force", is_flag=True, help="Replace files that were edited, or not written by envgen.")
@trust_option
@reporting(environments=[])
def command(
    report: Report, everything: bool, output: Path | None, source: Path | None,
    no_lock: bool, update: bool, freed: tuple[str, ...], check: bool, force: bool, **options: Any,
) -> None:  # fmt: skip
    """Write environment.yml, conda-lock.yml and the runtime wheel, in one folder for each architecture.

    With no --gpu it makes what envgen.toml lists, or else what suits this machine. With no envgen.toml, a bare
    --check or --update works on the folders that are there.
    """
    if check and (update or freed or force):
        raise click.UsageError("--check writes nothing, so it takes none of --update, --update-package and --force.")
    if freed and no_lock:
        raise click.UsageError("--update-package changes the lock, so it does not go with --no-lock.")
    if everything and options["gpus"]:
        raise click.UsageError("Give --all or --gpu, not both.")
    is_bare = not (everything or output or source or any(options.values()))
    project = load_project(_manifest(report) if is_bare else Path(FILE))
    if everything:
        options["gpus"] = every_architecture(project.matrix)
    run = Run(
        report=report,
        project=project,
        given_output=output,
        source=source,
        with_lock=not no_lock,
        check=check,
        update=update,
        freed=freed,
        force=force,
        consent=consent(typed_addresses(project.matrix, options)),
    )

    if project.environments is not None and not (options["gpus"] or source):
        run.carry_out(requests.from_manifest(report, project, options), is_whole_manifest=True)
    elif not (source or any(options.values())) and _means_the_folders(run):
        run.carry_out(requests.from_folders(report, project.matrix, run.output))
    else:
        run.carry_out(requests.from_command_line(report, project, source, options))


def _manifest(report: Report) -> Path:
    """Within a project that has a manifest, a bare `make` means that project, as `sync` and `run` do."""
    path = project_root() / FILE
    if path.parent == Path() or not path.exists():
        return Path(FILE)
    report.progress(f"Using {path}.")
    return path


def _means_the_folders(run: Run) -> bool:
    """Whether a command with no options is about the folders that are there, and not about this machine."""
    if run.check:
        return True
    folders = [folder for folder in folders_in(run.output) if folder.header]
    return bool(folders and (run.update or run.freed)) or any(folder.is_conflicted for folder in folders)
