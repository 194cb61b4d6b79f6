"""What is said of a command that failed: whose fault it is, with the line, and what to do."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from envgen.diagnose.doctor.explanation import Blame, Explanation, explain_failure
from envgen.facts.matrix import Matrix
from envgen.install.inventory import Inventory
from envgen.model.codes import TrialCode
from envgen.model.findings import Evidence, Finding
from envgen.model.text import command_line
from envgen.project.folder import Folder
from envgen.releases.lookup import Lookup
from envgen.resolve.request import Request
from envgen.trial.runs import CommandRun

MOST_DOWNLOADS = 3
_VERDICTS = {
    Blame.ENVIRONMENT: "The environment is the cause, and envgen found no fix that works.",
    Blame.PROJECT: "This is a bug in the project or a wrong argument, not the environment, so it was not run again.",
    Blame.INPUT: "Data or another input is missing. That is not the environment, so it was not run again.",
    Blame.MEMORY: "The memory is full. That is not the environment, so it was not run again.",
    Blame.NEEDS_GPU: "The code needs a GPU, and has none here.",
    Blame.MACHINE: "This machine is the cause, and no other package would help.",
    Blame.UNKNOWN: "envgen does not know the cause.",
}
_IN_OWN_CODE = "No installed package is in the traceback, so this is probably a bug in the project or a wrong argument."


def installed_in(prefix: Path) -> dict[str, str]:
    return {package.name: package.version for package in Inventory(prefix).pip}


def explanation_of(matrix: Matrix, run: CommandRun, lookup: Lookup) -> Explanation:
    header = Folder(run.folder).header
    return explain_failure(
        matrix,
        run.result.output,
        installed=installed_in(run.prefix),
        python=str(header.stack.python) if header else "",
        request=header.request if header else Request(),
        project=run.directory,
        lookup=lookup,
    )


def failure_findings(
    run: CommandRun, explanation: Explanation, downloads: Sequence[Evidence], tried: str
) -> list[Finding]:
    """The cause, and then the verdict. `downloads` are the README's lines on data, and `tried` lists the fixes."""
    lines = [explanation.finding.message, " ".join(filter(None, [explanation.place, explanation.line]))]
    cause = replace(explanation.finding, severity="error", message="\n".join(lines), evidence=())

    status = run.result.status
    how = f"was ended by signal {-status}" if status < 0 else f"failed with status {status}"
    is_in_own_code = explanation.blame == Blame.UNKNOWN and explanation.place and not explanation.suspects
    message = f"The command {how}. {_IN_OWN_CODE if is_in_own_code else _VERDICTS[explanation.blame]}"
    if tried:
        message += f"\nTried: {tried}. {run.folder} is the state in which it got furthest."
    shown = tuple(downloads[:MOST_DOWNLOADS]) if explanation.blame == Blame.INPUT else ()
    if shown:
        message += "\nThe README says:"
    return [cause, Finding(TrialCode.COMMAND_FAILED, "error", message, evidence=shown)]


def for_a_manifest(run: CommandRun, explanation: Explanation) -> list[Finding]:
    """A team's envgen.toml is never edited unasked, so its fix is given as a command."""
    cause, verdict = failure_findings(run, explanation, (), "")
    commands = []
    for suggestion in explanation.suggested[:1]:
        commands += [command_line("envgen", "add", "--pip", *suggestion.pip)] if suggestion.pip else []
        commands += [command_line("envgen", "add", *suggestion.conda)] if suggestion.conda else []
    if commands:
        message = "The command failed because of the environment. envgen.toml decides that, and was not changed."
        verdict = replace(verdict, message=message, fix="\n".join(commands))
    return [cause, verdict]
