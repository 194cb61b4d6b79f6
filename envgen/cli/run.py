"""envgen run"""

from pathlib import Path

import click

from envgen.cli.places import command_for, frozen_option, group_option, place_options, sync_options
from envgen.cli.report import Report, reporting
from envgen.cli.sync import EMPTY, bring_in_sync
from envgen.cli.trust import trust_option
from envgen.install.activation import activated
from envgen.install.running import become, foreign_python, program_for
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError

# As in a shell.
CANNOT_RUN = 126
NOT_FOUND = 127


@click.command(
    "run", short_help="Run a command in the environment.", context_settings={"allow_interspersed_args": False}
)
@place_options
@group_option
@frozen_option
@trust_option
@click.argument("words", metavar="[--] COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
@reporting(**EMPTY)
def command(
    report: Report, name: str | None, prefix: Path | None, groups: tuple[str, ...], frozen: bool,
    words: tuple[str, ...],
) -> None:  # fmt: skip
    """Run COMMAND in the activated environment, after a sync if one is needed. It needs no conda.

    The command gets the signals, and its exit status is envgen's. envgen itself writes only to standard error.
    """
    options = sync_options(name, prefix, groups=groups, frozen=frozen, only_uses=True)
    prefix = bring_in_sync(report, options, report.progress)
    variables = activated(prefix)
    program = program_for(words[0], variables)
    if not program:
        report.failure_status = NOT_FOUND
        fix = "Add its package with `envgen add`, or name its group with --group."
        if Path(words[0]).is_file():
            interpreter = "bash" if words[0].endswith(".sh") else "python"
            again = command_for("run", name, options.prefix, interpreter, *words)
            fix = f"Start a script with its interpreter: {again}"
        raise EnvgenError(
            InstallCode.COMMAND_NOT_FOUND, f"There is no command {words[0]!r} in {prefix} or on PATH.", fix
        )
    report.add(foreign_python(program, prefix))
    report.tell_what_json_held_back()
    try:
        become(program, words, variables)
    except OSError as error:
        report.failure_status = CANNOT_RUN
        raise EnvgenError(InstallCode.COMMAND_NOT_FOUND, f"{program} cannot be run: {error.strerror}.") from None
