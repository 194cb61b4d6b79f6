"""envgen install"""

from dataclasses import replace
from pathlib import Path

import click

from envgen.cli.places import DIRECTORY, command_for, group_option, place_options, prefix_from
from envgen.cli.progress import showing_progress
from envgen.cli.report import Report, reporting
from envgen.cli.trust import consent, trust_option
from envgen.install.choosing import Chooser
from envgen.install.environment import Installer
from envgen.install.ownership import default_place, name_findings
from envgen.install.project_root import project_root
from envgen.install.remembered import remember_folder
from envgen.install.suitability import require_no_known_failure, whole_header
from envgen.install.wanted import remote_packages, wanted_from
from envgen.make.staleness import outgrown_manifest, outgrown_packages
from envgen.model.findings import errors_in
from envgen.model.text import command_line


@click.command("install", short_help="Create the environment from its lockfile.")
@click.argument("path", metavar="[FOLDER]", required=False, type=click.Path(path_type=Path))
@place_options
@group_option
@click.option("--download-only", type=DIRECTORY, help="Only download the packages into this directory.")
@click.option("--offline", type=DIRECTORY, help="Install from a --download-only directory, with no network.")
@click.option("--force", is_flag=True, help="Replace an existing environment.")
@trust_option
@reporting(directory=None, prefix=None)
def command(
    report: Report, path: Path | None, name: str | None, prefix: Path | None, groups: tuple[str, ...],
    download_only: Path | None, offline: Path | None, force: bool,
) -> None:  # fmt: skip
    """Create the environment of FOLDER from its lockfile, with every hash checked.

    With no FOLDER it takes the one in generated/ that suits this machine. Of several, it takes the one that you
    made or named last. The first install of a lock also imports the framework, and fails if it cannot.
    """
    if download_only and (offline or name or prefix):
        raise click.UsageError("--download-only installs nothing, so it takes none of --offline, --name and --prefix.")
    given_prefix = prefix_from(name, prefix)
    chooser = Chooser(project_root())
    folder = chooser.folder_to_install(path, offline)
    if chooser.choice:
        report.tell(chooser.choice)
    header = whole_header(folder)
    report.data["directory"] = str(folder.path)
    require_no_known_failure(chooser.project.matrix, folder, header)
    wanted = wanted_from(folder, header, groups)
    # A lock that the manifest has left behind still works. One that lacks what an editable requires does not.
    report.add(outgrown_packages(folder, header))
    if errors_in(report.findings):
        return
    for stale in outgrown_manifest(folder, header, chooser.root_of(folder)):
        report.tell(replace(stale, severity="warning"))
    if download_only:
        from envgen.install.bundle import Bundle
        from envgen.make.consent import require_for_lock

        require_for_lock(consent(), folder.path, remote_packages(folder))
        with showing_progress(report) as progress:
            report.add(Bundle(download_only, folder.path).fill(header, progress))
        report.result(f"{download_only} holds every package of {folder.path}.")
        there = command_line("envgen", "install", str(folder.path), "--offline", str(download_only))
        report.progress(f"Next, on the other machine: {there}")
        return

    report.add([*chooser.remarks_on_the_machine(header), *chooser.objections(header)])
    if errors_in(report.findings):
        return
    if given_prefix:
        prefix = given_prefix
    else:
        place = default_place(folder, may_share=False)
        name, prefix = place.name, place.resolve()
        report.add(name_findings(place, folder))
        if path:
            remember_folder(folder.path)
    matrix = chooser.project.matrix
    report.progress(f"{folder.path}: {header.stack.in_words(matrix)}")
    with showing_progress(report) as progress:
        environment = Installer(
            prefix=prefix,
            wanted=wanted,
            matrix=matrix,
            bundle=offline,
            progress=progress,
            tell=report.tell,
            has_driver=chooser.has_driver,
            consent=consent(),
        )
        environment.install(force=force)
    report.data["prefix"] = str(prefix)
    report.result(f"Installed {prefix}")
    run = command_for("run", name, prefix, "python")
    if header.capabilities:
        report.progress(f"Its Python starts with: {run}")
        report.progress(f"Next, to check that it uses the card: {command_for('verify', name, prefix)}")
    else:
        report.progress(f"Next: {run}")
