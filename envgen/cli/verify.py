"""envgen verify"""

import shutil
from pathlib import Path
from typing import Any

import click

from envgen.cli.options import request_from
from envgen.cli.places import place_options, prefix_from
from envgen.cli.report import Report, reporting
from envgen.model.codes import VerifyCode
from envgen.model.findings import EnvgenError, errors_in
from envgen.project.manifest import load_project

SECONDS = click.FloatRange(0, min_open=True)


@click.command("verify", short_help="Prove that an environment really uses the GPU.")
@place_options
@click.option("--python", "program", metavar="PROGRAM", help="Examine this Python, such as /usr/bin/python3.")
@click.option(
    "--from", "project", type=click.Path(exists=True, path_type=Path), metavar="DIR",
    help="Also look up every module and name that this project's code uses. None of its code is run.",
)  # fmt: skip
@click.option("--no-gpu", is_flag=True, help="Only the checks that need no GPU, for build machines and login nodes.")
@click.option("--gpu", "gpus", multiple=True, metavar="NAME", help="With --no-gpu, the card to judge for. Or `none`.")
@click.option("--driver", metavar="VERSION", help="With --no-gpu, the driver to judge for.")
@click.option("--allow-jit", is_flag=True, help="Wait while the driver compiles the kernels that the stack lacks.")
@click.option("--timeout", type=SECONDS, metavar="SECONDS", help="For each step of the probe.")
@click.option("--offline", is_flag=True, help="Ask no package index, and say what could not be checked.")
@reporting(prefix=None, checks=[])
def command(
    report: Report, name: str | None, prefix: Path | None, program: str | None, gpus: tuple[str, ...],
    driver: str | None, **given: Any,
) -> None:  # fmt: skip
    """Prove that an environment, made by envgen or not, really uses the GPU.

    By default it is the active environment, or else this project's.
    """
    from envgen.diagnose.verify.context import Options, context_of, default_environment, python_in
    from envgen.diagnose.verify.verification import Verification, without_repeats

    matrix = load_project().matrix
    machine = request_from(matrix, {"gpus": gpus, "driver": driver})
    if (gpus or driver) and not (given["no_gpu"] or machine.cpu_only):
        raise click.UsageError("--gpu and --driver describe another machine, so they need --no-gpu.")
    if program and (name or prefix):
        raise click.UsageError("Give only one of --name, --prefix and --python.")
    if program:
        python = _python_named(program)
    else:
        prefix = prefix_from(name, prefix) or default_environment()
        report.data["prefix"] = str(prefix)
        python = python_in(prefix)

    report.progress(f"Examining {python}")
    context = context_of(matrix, python, Options(machine=machine, **given), report.progress)
    report.data["prefix"] = str(prefix or context.environment.prefix)
    verification = Verification(context)
    checks = list(verification.checks())
    for number, check in enumerate(checks, 1):
        status, detail = check.result.status, check.result.detail
        report.result(f"{number}. {check.title}".ljust(24) + f"{status:<8} {detail}")
        report.data["checks"].append({"number": number, "name": check.title, "status": status, "detail": detail})
    report.add(without_repeats(checks), as_result=True)
    if not errors_in(report.findings):
        report.result(verification.conclusion())


def _python_named(program: str) -> Path:
    found = shutil.which(Path(program).expanduser())
    if not found:
        raise EnvgenError(VerifyCode.NO_ENVIRONMENT, f"--python: {program} is not a program.")
    return Path(found).absolute()  # Following its link would leave a virtual environment.
