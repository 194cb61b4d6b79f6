"""envgen sync"""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import click

from envgen.cli.places import DIRECTORY, command_for, frozen_option, group_option, place_options, sync_options
from envgen.cli.report import Report, reporting
from envgen.cli.trust import consent, trust_option
from envgen.install.remembered import remember_folder
from envgen.install.stamp import SyncOptions, valid_stamp
from envgen.model.codes import InstallCode
from envgen.model.findings import Finding, errors_in
from envgen.model.text import first_of

SHOWN_PACKAGES = 8
EMPTY: dict[str, object] = {
    "directory": None, "prefix": None, "groups": [], "status": None, "changes": [], "added_by_hand": [],
}  # fmt: skip


@click.command("sync", short_help="Make the environment match its lockfile.")
@click.argument("path", metavar="[FOLDER]", required=False, type=click.Path(path_type=Path))
@place_options
@group_option
@frozen_option
@trust_option
@click.option("--check", is_flag=True, help="Change nothing; fail where the environment differs.")
@click.option("--offline", type=DIRECTORY, help="Take the packages from an `install --download-only` directory.")
@reporting(**EMPTY)
def command(
    report: Report, path: Path | None, name: str | None, prefix: Path | None, groups: tuple[str, ...],
    frozen: bool, check: bool, offline: Path | None,
) -> None:  # fmt: skip
    """Make the environment of FOLDER match its lockfile, and create it if need be.

    Only what differs is touched. Packages that you added by hand stay. Groups that you do not name are taken out.
    """
    options = sync_options(name, prefix, groups=groups, frozen=frozen, folder=path)
    prefix = bring_in_sync(report, options, report.result, check=check, bundle=offline)
    if by_hand := [f"{each['name']} {each['version']} ({each['manager']})" for each in report.data["added_by_hand"]]:
        names = first_of(by_hand, len(by_hand) if report.verbose else SHOWN_PACKAGES)
        message = f"Added by hand, and left as they are: {names}."
        report.tell(Finding(InstallCode.ADDED_BY_HAND, "note", message, "`envgen add` puts a package into the lock."))
    if errors_in(report.findings):
        return
    if path and not (check or name or options.prefix):
        remember_folder(Path(report.data["directory"]))
    report.result(f"{prefix} matches {report.data['directory']} ({report.data['status']})")
    if report.data["status"] == "created":
        # A folder that was named need not be the one that suits this machine.
        place = prefix if path else options.prefix
        report.progress("Next: " + command_for("run", name, place, "python"))


def bring_in_sync(
    report: Report,
    options: SyncOptions,
    show: Callable[[str], None],
    *,
    check: bool = False,
    bundle: Path | None = None,
) -> Path:
    """Fills in the report's data, passes each difference to `show`, and returns the environment's directory."""
    if stamp := valid_stamp(options):
        prefix = Path(stamp.place).resolve()
        report.data.update(directory=stamp.folder, prefix=str(prefix), groups=stamp.groups)
        report.data.update(status="up to date", added_by_hand=stamp.by_hand)
        if stamp.choice:
            report.tell(Finding(InstallCode.FOLDER_CHOSEN, "note", stamp.choice[0], stamp.choice[1]))
        return prefix

    # These take several times as long to import as the lines above take to run.
    from envgen.cli.progress import showing_progress
    from envgen.install.drift import described
    from envgen.install.syncing import Sync

    with showing_progress(report) as progress:
        sync = Sync(options, bundle, progress, report.tell, consent())
        report.data["directory"] = str(sync.folder.path)
        try:
            comparison = sync.check() if check else sync.carry_out()
        finally:  # It may have moved on from another project's environment.
            report.data.update(prefix=str(sync.prefix), groups=sync.wanted.groups)
    if comparison.in_sync:
        status = "up to date"
    elif check:
        status = "differs"
    else:
        status = "created" if comparison.is_new else "updated"
    report.data.update(status=status, added_by_hand=[described(package) for package in comparison.by_hand])
    report.data["changes"] = [asdict(difference) for difference in comparison.differences]
    if not comparison.is_new:
        _show_differences([str(difference) for difference in comparison.differences], show, report.verbose)
    return sync.prefix


def _show_differences(lines: list[str], show: Callable[[str], None], verbose: bool) -> None:
    if len(lines) > SHOWN_PACKAGES + 1 and not verbose:
        lines = [*lines[:SHOWN_PACKAGES], f"and {len(lines) - SHOWN_PACKAGES} more, which --verbose and --json list"]
    for line in lines:
        show(line)
