"""envgen diff"""

from dataclasses import asdict

import click

from envgen.cli.report import Report, reporting
from envgen.facts.matrix import load_matrix
from envgen.install.project_root import project_root
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError


@click.command("diff", short_help="Show what has changed in the locks since a git revision.")
@click.argument("revision", default="HEAD")
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@reporting(environments=[])
def command(report: Report, revision: str, markdown: bool) -> None:
    """Show what has changed in the generated folders since REVISION: the driver and the GPU stack, then the packages.

    REVISION is a branch, a tag or a commit, and HEAD if none is given. A..B compares two, and main...HEAD shows what
    this branch has changed since it left main.
    """
    from envgen.diff.comparison import compare
    from envgen.diff.revisions import sides_of
    from envgen.diff.views import as_markdown, as_text

    before, after = sides_of(project_root(), revision)
    if not (before.folders or after.folders):
        message = f"git knows of no generated folder here, in {before.title} or in {after.title}."
        raise EnvgenError(InstallCode.NO_FOLDER, message, "Run `envgen make`, and see that .gitignore lets it in.")
    diffs = compare(load_matrix(), before, after)
    for diff in diffs:
        report.result(as_markdown(diff) if markdown else as_text(diff))
        report.add(diff.findings)
        report.result()
        report.data["environments"].append({key: value for key, value in asdict(diff).items() if key != "findings"})
    if not diffs:
        report.result("No stack or locked package has changed.")
