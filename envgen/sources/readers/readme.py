"""A README: its install commands, and the versions that its sentences and lists state."""

import re
from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from envgen.model.findings import Evidence
from envgen.model.versions import requirement_name
from envgen.sources.document import Document
from envgen.sources.entries import MAX_LINE, pip_entry
from envgen.sources.known import known_packages
from envgen.sources.readers.requirements import is_install_command, read_commands

_STATEMENT = re.compile(
    r"(?<![\w./=-])(?P<name>[A-Za-z][\w-]{1,40}?)"
    r"(?:[ :(|]{0,5}(?:versions?:? ?)?(?P<operator>[=>~]=|=|≥|>)? {0,2}v?)"
    r"(?P<version>\d{1,4}(?:\.\d{1,3}){1,2}|\d(?=\.[xX]\b))(?!\.?\d|%)(?:\.[xX*]|\.post\d|rc\d)?"
    r"(?P<later>\+(?!cu)|\)?,? \(?(?:or|and) (?:later|newer|higher|above|greater|up))?",
)
# What carries a statement on to a list or a span, as in "2.9, 2.10 and 2.11" or "1.4 to 1.7".
_NEXT_VERSION = re.compile(r" ?(?:,(?: or| and)?|or|and|to|[/~\u2013-]) ?v?(\d{1,2}(?:\.\d{1,3}){1,2})(?!\.?\d|%)")
# A command in a sentence is in code marks. One that stands alone has at most a prompt or a list's mark before it.
_COMMAND_LINE = re.compile(
    r"[\s>$%!*+-]*(?:\d+\. +)?(?:\(\S+\) *\$? *)?(?:\w+=\S+ +)*"
    r"(?:sudo|pip[\d.]*|python[\d.]*|py|uv|conda|mamba|micromamba|pixi|poetry|pdm|pipenv|apt|apt-get|brew|cd|git) "
)
_HEADING = re.compile(r"(#{1,6}) +(.*)")
# Advice for when something has gone wrong is no part of an ordinary install.
_TROUBLE = re.compile(r"trouble|\bFAQs?\b|frequently asked|(known|common)\b.*\b(issue|error|problem)", re.IGNORECASE)
_SYSTEMS = {
    "darwin": re.compile(r"\b(mac ?(os|book)?|macs|os ?x|apple|M[1-4] (chip|mac)s?)\b", re.IGNORECASE),
    "win32": re.compile(r"\bWindows\b|\b(on|for) windows\b"),
    "linux": re.compile(r"linux|ubuntu|debian|centos|\bwsl", re.IGNORECASE),
}


def read_readme(document: Document) -> None:
    platform = document.matrix.platforms[document.wanted_platform or document.matrix.defaults.platform]
    for number, line, applies in readme_lines(document.text, platform.markers["sys_platform"]):
        evidence = document.evidence(number, line)
        if applies:
            _read_line(document, line, evidence)
        elif is_install_command(line):
            document.leave_out("advice for other systems, or for problems", f"{document.path}:{number}", evidence)


def readme_lines(text: str, system: str) -> Iterator[tuple[int, str, bool]]:
    """Each line with its number, and whether it is for an ordinary set-up on that sys.platform."""
    ignored_level = 0  # Of the heading whose section is being passed over.
    is_code = False
    for number, line in _joined_lines(text):
        is_code ^= line.lstrip().startswith(("```", "~~~"))
        if not is_code and (heading := _HEADING.match(line)):
            level = len(heading[1])
            if level <= ignored_level:
                ignored_level = 0
            # A first heading is the title, and its section is the whole page.
            if not ignored_level and level > 1 and (_TROUBLE.search(line) or _is_for_another_system(line, system)):
                ignored_level = level
        yield number, line, not ignored_level and not _is_for_another_system(line, system)


def _joined_lines(text: str) -> Iterator[tuple[int, str]]:
    """Numbered lines. Those of a continued command are joined under the number of the first."""
    joined, first = "", 0
    for number, line in enumerate(text.replace("\xa0", " ").split("\n"), 1):
        first = first if joined else number
        joined += line[:MAX_LINE].rstrip()
        if joined.endswith("\\") and len(joined) < 5 * MAX_LINE:
            joined = joined.removesuffix("\\") + " "
            continue
        yield first, joined
        joined = ""


def _is_for_another_system(line: str, system: str) -> bool:
    """Whether a line or a heading names operating systems, and not the one that the environment is for."""
    named = [name for name, pattern in _SYSTEMS.items() if pattern.search(line)]
    # Most projects are written on Linux, and what they say of it is the best guess for the others too.
    return bool(named) and "linux" not in named and system not in named


def _read_line(document: Document, line: str, evidence: Evidence) -> None:
    if not is_install_command(line):
        _read_statements(document, line, evidence)
        return
    marked = re.findall(r"`([^`]+)`|<code>(.+?)</code>", line)
    for command in ["".join(groups) for groups in marked] or [line]:
        if _COMMAND_LINE.match(command):
            read_commands(document, command, evidence)


def _read_statements(document: Document, line: str, evidence: Evidence) -> None:
    known = known_packages()
    # Without the addresses of links and the marks of emphasis, `[PyTorch](...) **1.7**` reads as it is shown.
    shown = re.sub(r"\]\([^)]*\)|\w+://\S+|[`\[\]]|\*\*", "", line)
    follows_a_package = False
    stated: list[tuple[str, str, bool]] = []
    for statement in _STATEMENT.finditer(shown):
        word = requirement_name(statement["name"])
        name = known.words.spoken.get(word, word)
        is_plain = name in known.words.spoken.values()
        # Many packages are named by common words, so for them it takes an operator or a list to make a statement.
        is_listed = statement["operator"] or re.fullmatch(r"[\s*+|-]*", shown[: statement.start()])
        if is_plain or (name in known.distributions and (is_listed or follows_a_package)):
            follows_a_package = True
            at_least = statement["later"] or statement["operator"] in (">=", "≥", ">")
            version = statement["version"] if at_least else _newest_named(statement)
            stated.append((name, version, bool(at_least)))
    for name, version, is_a_minimum in stated:
        # "TensorFlow 1.x and TensorFlow 2.x" asks for neither. Nor does "1.x, not 2.x" say which is which.
        majors = {other.partition(".")[0] for same, other, _ in stated if same == name}
        add_stated(document, name, version if len(majors) == 1 else "", evidence, at_least=is_a_minimum)


def _newest_named(statement: re.Match[str]) -> str:
    """A list of tested versions grows with the code, so its newest is the likeliest to work."""
    versions, position = [statement["version"]], statement.end()
    while following := _NEXT_VERSION.match(statement.string, position):
        if Version(following[1]).major != Version(versions[0]).major:  # It is a number of something else.
            break
        versions.append(following[1])
        position = following.end()
    return max(versions, key=Version)


def add_stated(document: Document, name: str, version: str, evidence: Evidence, *, at_least: bool = False) -> None:
    """A version that is told and not asked for. Where it is short, it stands for its whole series."""
    known = known_packages()
    if not version:
        specifier = ""
    elif at_least:
        specifier = f">={version}"
    elif name in known.words.only_from_conda or version.count(".") < 2:
        specifier = f"=={'.'.join(version.split('.')[:2])}.*"
    else:
        specifier = f"=={version}"
    entry = pip_entry(name + specifier, evidence)
    if entry and name in known.words.only_from_conda:
        entry = replace(entry, manager="conda")
    document.add(entry and replace(entry, stated=True), evidence)
