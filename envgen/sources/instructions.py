"""What a README tells its reader to do besides installing packages: set variables, fetch data, run commands."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from envgen.host.files import text_or_nothing
from envgen.model.findings import Evidence
from envgen.model.records import frozen
from envgen.sources.document import logical_lines, quoted
from envgen.sources.formats import README, format_by_name
from envgen.sources.readers.readme import readme_lines
from envgen.sources.readers.requirements import is_install_command
from envgen.sources.references import is_inside

_PROMPT = re.compile(r"^[\s>$%!*+-]*(?:\d+\. +)?(?:\(\S+\) *\$? *)?")
_EXPORT = re.compile(r"export +([A-Za-z_]\w*)=(.*)")
_ASSIGNMENT = re.compile(r"(export +)?([A-Za-z_]\w*)=(.*)")
_SOURCE = re.compile(r"(?:source|\.) +([\w./-]{1,200})$")
_RUN = re.compile(
    r"(?:cd \S+ *(?:&&|;) *)?(?:\w+=\S+ +)*"
    r"(?:(?:python[\d.]*|torchrun|deepspeed|accelerate launch)(?: .*\.py\b| +-m +\w)"
    r"|(?:(?:ba)?sh +|\./)\S+\.(?:sh|py)\b)"
)
_SETS_UP = re.compile(r"setup\.py|-m +(pip|venv|pytest|unittest|build|ipykernel)\b|(install|setup)\w*\.sh")
_FETCH = re.compile(r"\b(download|wget|gdown|curl|obtain|request|register|git lfs|apply for)", re.IGNORECASE)
_SUPPLY = re.compile(
    r"data|weights?\b|checkpoints?\b|pre-?trained|licen[cs]e|\.(pt|pth|ckpt|h5|npz|pkl|safetensors)\b", re.IGNORECASE
)


@frozen()
class Assignment:
    """One NAME=VALUE of a shell, as it is written."""

    name: str
    value: str
    is_exported: bool
    directory: Path  # Where the reader stands.
    evidence: Evidence


@dataclass
class Instructions:
    assignments: list[Assignment] = field(default_factory=list)
    commands: list[Evidence] = field(default_factory=list)  # Each with the command as its text.
    downloads: list[Evidence] = field(default_factory=list)  # Lines on data, weights or a licence to fetch.


def readmes_in(directory: Path) -> list[Path]:
    return [path for path in sorted(directory.iterdir()) if format_by_name(path) is README and path.is_file()]


def read_instructions(root: Path, readmes: Iterable[Path], system: str) -> Instructions:
    """Runs nothing. `system` is the machine's sys.platform: advice for other systems is passed over."""
    found = Instructions()
    for readme in readmes:
        text = text_or_nothing(readme) if is_inside(readme, root) else ""
        for number, line, applies in readme_lines(text, system):
            if applies:
                _read_line(found, root, readme, number, line)
    return found


def _read_line(found: Instructions, root: Path, readme: Path, number: int, line: str) -> None:
    evidence = Evidence(str(readme), number, quoted(line))
    if _FETCH.search(line) and _SUPPLY.search(line) and not is_install_command(line) and not line.startswith("#"):
        found.downloads.append(evidence)
    for snippet in re.findall(r"`([^`]+)`", line) or [line]:
        snippet = " ".join(re.split(r"\s#", _PROMPT.sub("", snippet))[0].split())
        if _RUN.match(snippet) and not _SETS_UP.search(snippet):
            found.commands.append(Evidence(str(readme), number, snippet))
        for command in re.split(r" *(?:&&|;) +", snippet):
            if export := _EXPORT.fullmatch(command):
                found.assignments.append(Assignment(export[1], export[2], True, readme.parent, evidence))
            elif (sourced := _SOURCE.fullmatch(command)) and "activate" not in command:
                found.assignments += _assignments_in(readme.parent / sourced[1], root, readme.parent)


def _assignments_in(script: Path, root: Path, directory: Path) -> list[Assignment]:
    if not is_inside(script, root):
        return []
    assignments = []
    for number, line in logical_lines(text_or_nothing(script)):
        if found := _ASSIGNMENT.fullmatch(line):
            evidence = Evidence(str(script), number, quoted(line))
            assignments.append(Assignment(found[2], found[3], bool(found[1]), directory, evidence))
    return assignments
