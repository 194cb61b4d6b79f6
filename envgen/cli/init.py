"""envgen init"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from envgen.cli.making import show_inferred
from envgen.cli.options import (
    folder_name_option,
    for_each_card,
    package_options,
    request_from,
    selection_options,
    typed_addresses,
)
from envgen.cli.report import Report, reporting
from envgen.cli.trust import consent, trust_option
from envgen.facts.cards import capabilities_of
from envgen.facts.matrix import Matrix, load_matrix
from envgen.host.files import replace_files
from envgen.host.machine import detect_or_warn
from envgen.make.consent import remember_for_request
from envgen.model.codes import MachineCode, ProjectCode
from envgen.model.findings import EnvgenError, Finding
from envgen.project import manifest
from envgen.project.addresses import written_outside
from envgen.project.manifest_file import EXAMPLE_CARD, manifest_text
from envgen.resolve.request import Request
from envgen.resolve.values import refuse_tokens


@click.command("init", short_help="Write envgen.toml, a team's machines and packages.")
@selection_options
@package_options
@folder_name_option
@click.option("--from", "source", type=click.Path(path_type=Path), help="Take what this file or directory needs.")
@click.option("--force", is_flag=True, help="Replace an existing envgen.toml.")
@trust_option
@reporting(file=None)
def command(report: Report, source: Path | None, force: bool, **options: Any) -> None:
    """Write envgen.toml for the cards that --gpu names, or else for this machine."""
    if os.path.lexists(manifest.FILE) and not force:
        raise EnvgenError(ProjectCode.FILE_EDITED, f"{manifest.FILE} exists.", "Edit it, or add --force to replace it.")
    matrix = load_matrix()
    request = request_from(matrix, options)
    for gpu in request.gpus:
        capabilities_of(matrix, gpu)
    machines = for_each_card(report, matrix, request) or detect_or_warn(matrix).requests(matrix, request)
    if not machines:
        machines = for_each_card(report, matrix, replace(request, gpus=(EXAMPLE_CARD,)))
        message = (
            f"No GPU was found here, so {manifest.FILE} lists {EXAMPLE_CARD} as an example. Put your own cards there."
        )
        report.add([Finding(MachineCode.NO_GPU, "warning", message)])
    if source:
        request = _with_needs_of(report, matrix, source, machines, options)
    text = manifest_text(matrix, request, machines)
    given = consent(typed_addresses(matrix, options))
    given.require(Path(), written_outside(Path(), [Path(manifest.FILE)]))
    remember_for_request(given, manifest.Project.output, request)
    replace_files(Path(), {manifest.FILE: text.encode()})
    report.data["file"] = manifest.FILE
    report.result(f"Wrote {manifest.FILE}")
    report.progress("Next: add your other machines and packages to it, then run: envgen make")


def _with_needs_of(
    report: Report, matrix: Matrix, path: Path, machines: list[Request], options: dict[str, Any]
) -> Request:
    """The pins and packages of a file or a directory. All the cards must suit them, and a machine without follows."""
    from envgen.infer.convert import convert
    from envgen.sources.source import read_source

    deciding = [machine for machine in machines if not machine.cpu_only] or machines[:1]
    together = replace(deciding[0], gpus=tuple(gpu for machine in deciding for gpu in machine.gpus))
    source = read_source(matrix, path, together.platform)
    request, account = convert(matrix, source, together, infer_day=not options["as_of"])
    show_inferred(report, account)
    refuse_tokens(request)
    return request
