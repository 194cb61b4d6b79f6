"""A shell script that sets a project up, such as install.sh: its install lines."""

import re
from string import Template

from envgen.sources.document import Document, logical_lines
from envgen.sources.readers.commands import MAX_COMMAND, read_commands

_ASSIGNMENT = re.compile(r"(?:export +)?(\w+)=[\"']?([\w.+-]{1,200})[\"']?")
# What a script prints is advice, and may be for a machine on which the install has failed.
_PRINTING = re.compile(r"""\b(?:echo|printf)\b(?:"[^"]*"|'[^']*'|[^;&|"'])*""")


def read_script(document: Document) -> None:
    variables: dict[str, str] = {}
    for number, line in logical_lines(document.text):
        command = Template(line[:MAX_COMMAND]).safe_substitute(variables)
        if assignment := _ASSIGNMENT.fullmatch(command):
            variables[assignment[1]] = assignment[2]
        else:
            read_commands(document, _PRINTING.sub("", command), document.evidence(number, line))
