"""envgen make"""

from pathlib import Path
from typing import Any

import click

from envgen.cli import requests
from envgen.cli.hints import typed_command
from envgen.cli.making import make_folders, show_how_to_install
from envgen.cli.options import DIRECTORY, folder_name_option, package_options, selection_options, typed_addresses
from envgen.cli.report import Report, reporting
from envgen.cli.trust import consent, trust_option
from envgen.install.project_root import project_root
from envgen.make.run import Settings
from envgen.model.findings import errors_in
from envgen.project.folder import folders_in
from envgen.project.manifest import FILE, load_project
from envgen.resolve.fleet import every_architecture


@click.command("make", short_help="Write an environment and its lockfile for a card.")
@selection_options
@click.option("--all", "everything", is_flag=True, help="Every architecture.")
@package_options
@folder_name_option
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
    settings = Settings(
        given_output=output,
        source=source,
        with_lock=not no_lock,
        check=check,
        update=update,
        freed=freed,
        force=force,
        command_with_a_name=typed_command("--name", "other", without=("--name",)),
    )
    given = consent(typed_addresses(project.matrix, options))

    is_whole_manifest = project.environments is not None and not (options["gpus"] or source)
    if is_whole_manifest:
        orders = requests.from_manifest(report, project, options)
    elif not (source or any(options.values())) and _means_the_folders(settings, output or project.output):
        orders = requests.from_folders(report, project.matrix, output or project.output)
    elif source:
        orders = requests.from_source(report, project, source, options, settings)
    else:
        orders = requests.typed_orders(report, project, options, Path())
    outcomes = make_folders(report, project, settings, given, orders, is_whole_manifest=is_whole_manifest)
    if not (check or errors_in(report.findings)):
        show_how_to_install(report, outcomes, with_lock=not no_lock)


def _manifest(report: Report) -> Path:
    """Within a project that has a manifest, a bare `make` means that project, as `sync` and `run` do."""
    path = project_root() / FILE
    if path.parent == Path() or not path.exists():
        return Path(FILE)
    report.progress(f"Using {path}.")
    return path


def _means_the_folders(settings: Settings, output: Path) -> bool:
    """Whether a command with no options is about the folders that are there, and not about this machine."""
    if settings.check:
        return True
    folders = [folder for folder in folders_in(output) if folder.header]
    return bool(folders and (settings.update or settings.freed)) or any(folder.is_conflicted for folder in folders)
