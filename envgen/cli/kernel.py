"""envgen kernel"""

from pathlib import Path

import click

from envgen.cli.places import frozen_option, group_option, place_options, prefix_from, sync_options
from envgen.cli.report import Report, reporting
from envgen.cli.sync import EMPTY, bring_in_sync


@click.command("kernel", short_help="Offer the environment in Jupyter.")
@place_options
@group_option
@frozen_option
@click.option("--remove", is_flag=True, help="Take the kernel out of Jupyter again.")
@reporting(**EMPTY, kernel=None, file=None)
def command(
    report: Report, name: str | None, prefix: Path | None, groups: tuple[str, ...], frozen: bool, remove: bool
) -> None:
    """Register the environment as a kernel for this user's Jupyter and VS Code, after a sync if one is needed."""
    from envgen.install import kernels
    from envgen.install.choosing import default_prefix

    options = sync_options(name, prefix, groups=groups, frozen=frozen, only_uses=True)
    if remove:
        prefix = prefix_from(name, prefix) or default_prefix(options.root)
        directory = kernels.remove(prefix)
        report.result(f"Removed the kernel {directory.name}")
    else:
        prefix = bring_in_sync(report, options, report.progress)
        directory = kernels.register(prefix)
        report.result(f"Registered the kernel {directory.name} in {directory.parent}")
        report.progress(f'Next: in a notebook, choose the kernel "{directory.name} (envgen)".')
    report.data.update(prefix=str(prefix), kernel=directory.name, file=str(directory / kernels.SPECIFICATION))
