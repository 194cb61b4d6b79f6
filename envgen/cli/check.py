"""envgen check"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from envgen.cli.options import machine_options, request_from
from envgen.cli.report import Report, reporting
from envgen.cli.trust import consent, trust_option
from envgen.facts.matrix import Matrix
from envgen.host.machine import detect_or_warn
from envgen.host.system import host_platform, platform_for_cards
from envgen.model.codes import LogCode, MachineCode
from envgen.model.findings import EnvgenError, Finding, errors_in, findings_of
from envgen.project.manifest import load_project
from envgen.resolve.request import Request


@click.command("check", short_help="Tell whether an environment file or a project will use a card.")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@machine_options
@click.option("--offline", is_flag=True, help="Ask no package index, and say what could not be checked.")
@trust_option
@reporting(files=[])
def command(report: Report, paths: tuple[Path, ...], offline: bool, **options: Any) -> None:
    """Tell whether each PATH gives a TensorFlow, PyTorch or JAX that uses the card. It runs nothing.

    PATH is a project's directory, or one file: an environment.yml, a requirements.txt, a pyproject.toml, a lockfile,
    a Dockerfile, or the output of `conda list`.
    """
    from envgen.diagnose.check.checker import Checker

    matrix = load_project().matrix
    machine = _machine(report, matrix, request_from(matrix, options))
    own_platform = machine.platform or _own_platform(report, matrix, machine)
    machine = replace(machine, platform=machine.platform if options["platform"] else "")
    checker = Checker(matrix, offline=offline, is_trusted=consent().is_given)
    for path in paths:
        platform = None
        try:
            checked = checker.check(path, machine, own_platform)
            platform, findings = checked.platform, checked.findings
        except (EnvgenError, OSError) as error:
            findings = findings_of(error)
        report.add(findings, as_result=True)
        severity, words = _summary(findings)
        report.data["files"].append({"file": str(path), "platform": platform, "verdict": severity})
        if platform:
            where = f"{platform} with no card" if machine.cpu_only else ", ".join([*machine.gpus, platform])
            report.result(f"{path}: {words} on {where}")


def _machine(report: Report, matrix: Matrix, given: Request) -> Request:
    """The cards that are named, or else all those of this machine."""
    given.target(matrix)  # An unknown card is refused once, and not for each path.
    if given.gpus:
        return given
    detected = detect_or_warn(matrix).requests(matrix, given)
    if detected:
        return replace(detected[0], gpus=tuple(request.gpus[0] for request in detected))
    message = "No GPU was found here, so nothing is checked against a card."
    report.add([Finding(MachineCode.NO_GPU, "warning", message, "Add --gpu NAME, or --gpu none.")])
    return given


def _own_platform(report: Report, matrix: Matrix, machine: Request) -> str:
    if machine.cpu_only:
        return host_platform(matrix).name
    platform, notes = platform_for_cards(matrix, machine.gpus)
    report.add(notes)
    return platform.name


def _summary(findings: list[Finding]) -> tuple[str, str]:
    """The verdict for JSON, and in words."""
    if errors_in(findings):
        return "error", "will not work"
    if any(finding.code == LogCode.UNDETERMINED for finding in findings):
        return "warning", "undetermined"
    if any(finding.severity == "warning" for finding in findings):
        return "warning", "may work"
    return "ok", "nothing found against it"
