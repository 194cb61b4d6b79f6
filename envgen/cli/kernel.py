"""envgen kernel"""

from dataclasses import replace
from pathlib import Path

import click

from envgen.cli.places import frozen_option, group_option, place_options, prefix_from, sync_options
from envgen.cli.report import Report, reporting
from envgen.cli.sync import EMPTY, bring_in_sync
from envgen.cli.trust import consent, trust_option
from envgen.install.stamp import SyncOptions


@click.command("kernel", short_help="Offer the environment in Jupyter.")
@place_options
@group_option
@frozen_option
@trust_option
@click.option("--remove", is_flag=True, help="Take the kernel out of Jupyter again.")
@reporting(**EMPTY, kernel=None, file=None)
def command(
    report: Report, name: str | None, prefix: Path | None, groups: tuple[str, ...], frozen: bool, remove: bool
) -> None:
    """Register the environment as a kernel for this user's Jupyter and VS Code, after a sync if one is needed.

    Jupyter needs ipykernel in the environment. Where the project lacks it, it is added, as by `envgen add --pip`.
    """
    from envgen.install import kernels
    from envgen.install.choosing import default_prefix

    options = sync_options(name, prefix, groups=groups, frozen=frozen, only_uses=True)
    if remove:
        prefix = prefix_from(name, prefix) or default_prefix(options.root)
        directory = kernels.remove(prefix)
        report.result(f"Removed the kernel {directory.name}")
    else:
        with_ipykernel = _with_ipykernel(report, options)
        if not with_ipykernel:
            return
        prefix = bring_in_sync(report, with_ipykernel, report.progress)
        directory = kernels.register(prefix)
        report.result(f"Registered the kernel {directory.name} in {directory.parent}")
        report.progress(f'Next: in a notebook, choose the kernel "{directory.name} (envgen)".')
    report.data.update(prefix=str(prefix), kernel=directory.name, file=str(directory / kernels.SPECIFICATION))


def _with_ipykernel(report: Report, options: SyncOptions) -> SyncOptions | None:
    """Sees to it that a sync brings ipykernel, and returns the options for that sync. None where adding it failed."""
    from envgen.cli.editing import add_from_pip
    from envgen.install import kernels
    from envgen.install.choosing import Chooser
    from envgen.install.progress import Progress
    from envgen.install.project_root import MANIFEST
    from envgen.install.remembered import remember_folder
    from envgen.install.state import read_installed
    from envgen.install.syncing import Sync

    sync = Sync(options, None, Progress(report.progress), report.tell, consent())
    if any(package.name == kernels.PACKAGE for package in sync.wanted.packages):
        return options
    for package in sync.folder.packages:
        if package.name == kernels.PACKAGE:
            group = package.categories[0]
            report.progress(f"Jupyter needs {kernels.PACKAGE}, so the group {group} is installed too.")
            return replace(options, groups=(*options.groups, group))
    record = read_installed(sync.prefix)
    is_envgens = record and kernels.PACKAGE in {**record.conda, **record.pip}  # Then the sync would take it out.
    if kernels.has_ipykernel(sync.prefix) and not is_envgens:
        return options
    if options.frozen or sync.wanted.folder.parent != Chooser(options.root).output.resolve():
        return options  # This lock is not ours to change.
    report.progress(f"Jupyter needs {kernels.PACKAGE}, so it is added to the project.")
    if not (options.root / MANIFEST).exists():
        remember_folder(sync.folder.path)  # The new manifest takes over the folder that was chosen last.
    return options if add_from_pip(report, kernels.PACKAGE) else None
