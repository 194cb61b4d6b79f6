"""envgen sync"""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import click

from envgen.cli.places import DIRECTORY, frozen_option, group_option, how_to_enter, place_options, sync_options
from envgen.cli.report import Report, reporting
from envgen.install.stamp import valid_stamp
from envgen.install.sync_options import SyncOptions
from envgen.model.codes import InstallCode
from envgen.model.findings import Finding, errors_in
from envgen.model.text import first_of

EMPTY: dict[str, object] = {
    "directory": None, "prefix": None, "groups": [], "status": None, "changes": [], "added_by_hand": [],
}  # fmt: skip


@click.command("sync", short_help="Make the environment match its lockfile.")
@click.argument("path", metavar="[FOLDER]", required=False, type=click.Path(path_type=Path))
@place_options
@group_option
@frozen_option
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
        message = f"Added by hand, and left as they are: {first_of(by_hand, len(by_hand))}."
        report.tell(Finding(InstallCode.ADDED_BY_HAND, "note", message, "`envgen add` puts a package into the lock."))
    if errors_in(report.findings):
        return
    report.result(f"{prefix} matches {report.data['directory']} ({report.data['status']})")
    if report.data["status"] == "created":
        report.progress("Next: " + how_to_enter(name, prefix))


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
        return prefix

    # These take several times as long to import as the lines above take to run.
    from envgen.cli.progress import showing_progress
    from envgen.install.drift import described
    from envgen.install.syncing import Sync

    with showing_progress(report) as progress:
        sync = Sync(options, bundle, progress, report.tell)
        report.data.update(directory=str(sync.folder.path), prefix=str(sync.prefix), groups=sync.wanted.groups)
        comparison = sync.check() if check else sync.carry_out()
    if comparison.in_sync:
        status = "up to date"
    elif check:
        status = "differs"
    else:
        status = "created" if comparison.is_new else "updated"
    report.data.update(status=status, added_by_hand=[described(package) for package in comparison.by_hand])
    report.data["changes"] = [asdict(difference) for difference in comparison.differences]
    if not comparison.is_new:
        for difference in comparison.differences:
            show(str(difference))
    return sync.prefix
