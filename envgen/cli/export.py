"""envgen export"""

from dataclasses import replace
from pathlib import Path

import click

from envgen.cli.places import group_option
from envgen.cli.report import Report, reporting
from envgen.cli.streams import to_output
from envgen.facts.matrix import load_matrix
from envgen.install.project_root import project_root
from envgen.install.suitability import whole_header
from envgen.install.wanted import wanted_from
from envgen.make.staleness import staleness
from envgen.model.findings import EnvgenError, Finding, findings_of
from envgen.project.folder import Folder
from envgen.project.header import Header

FORMATS = click.Choice(["conda", "docker", "apptainer", "pixi"])


@click.command("export", short_help="Print a lock for plain conda, Docker, Apptainer or pixi.")
@click.argument("path", metavar="FOLDER", type=click.Path(path_type=Path))
@click.option("--format", "kind", type=FORMATS, default="conda", show_default=True, help="The tool that will read it.")
@group_option
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="Write this file instead of printing.")
@click.option("--force", is_flag=True, help="Replace a file that holds something else.")
@reporting(environment=None)
def command(report: Report, path: Path, kind: str, groups: tuple[str, ...], output: Path | None, force: bool) -> None:
    """Print the lock of FOLDER as a pinned environment.yml, a Dockerfile, an Apptainer definition or a pixi.toml.

    Each installs exactly the packages of the lock, and needs no envgen.
    """
    from envgen.export.formats import export, save
    from envgen.export.subject import Subject

    folder = Folder(path)
    header = whole_header(folder)
    wanted = wanted_from(folder, header, groups)
    subject = Subject(matrix=load_matrix(), folder=folder, header=header, groups=wanted.groups, output=output)
    exported = export(subject, kind)
    report.add([*_doubts(folder, header), *exported.findings])
    report.data["environment"] = exported.text
    if output:
        save(exported.text, output, force=force)
        report.result(f"Wrote {output}")
    elif not report.as_json:
        to_output(exported.text.rstrip())  # As it is, for it is a file. A lock holds no login to hide.


def _doubts(folder: Folder, header: Header) -> list[Finding]:
    """A lock that the project has moved on from can still be exported."""
    try:
        findings = staleness(folder, header, project_root())
    except EnvgenError as error:
        findings = findings_of(error)
    return [replace(finding, severity="warning") for finding in findings]
