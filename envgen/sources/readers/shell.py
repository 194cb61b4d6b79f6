"""A Dockerfile, and a shell script that sets a project up: their install lines, and what an image holds."""

import re
from string import Template

from envgen.model.findings import Evidence
from envgen.sources.document import Document, logical_lines
from envgen.sources.known import known_packages
from envgen.sources.listing import Address
from envgen.sources.readers.readme import add_stated
from envgen.sources.readers.requirements import MAX_COMMAND, read_commands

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


def read_dockerfile(document: Document) -> None:
    variables: dict[str, str] = {}
    for number, line in logical_lines(document.text):
        evidence = document.evidence(number, line)
        instruction, _, rest = line[:MAX_COMMAND].replace("\t", " ").partition(" ")
        rest = Template(rest).safe_substitute(variables)
        match instruction.upper():
            case "ARG" | "ENV":
                pairs = re.findall(r"(\w+)=(\"[^\"]*\"|\S*)", rest) or re.findall(r"^(\w+) +(.*)", rest)
                variables |= {name: value.strip("\"'")[:200] for name, value in pairs}
            case "FROM":
                image = next((word for word in rest.split() if not word.startswith("--")), "")
                _read_image(document, image, evidence)
            case "RUN" if rest.startswith("["):
                read_commands(document, " ".join(re.findall(r'"([^"]*)"', rest)), evidence)
            case "CMD" | "ENTRYPOINT" | "LABEL":
                pass
            case _:  # RUN, and the lines of its here-documents.
                read_commands(document, f"{instruction} {rest}", evidence)


def _read_image(document: Document, image: str, evidence: Evidence) -> None:
    document.add_address(Address("image", image, evidence))
    for name, pattern in known_packages().words.images.items():
        if found := re.search(pattern, image):
            add_stated(document, name, found["version"] or "", evidence)
