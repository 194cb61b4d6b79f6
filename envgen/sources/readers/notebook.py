"""A Jupyter notebook: its cells as Python, its install lines, and the Python that it last ran on."""

import json
import re
from collections.abc import Iterator

from envgen.model.records import frozen
from envgen.sources.document import MAX_ITEMS, Document, refuse_too_many_items
from envgen.sources.entries import MAX_LINE
from envgen.sources.known import known_packages
from envgen.sources.readers.readme import add_stated
from envgen.sources.readers.requirements import read_commands
from envgen.sources.readers.tables import Table, as_list, parse_json, table_at

MAX_NOTEBOOK_ITEMS = 2_000_000  # Their outputs hold the numbers of plots.
# A line of Python may go on with `!= x` or `% x`.
_MAGIC = re.compile(r"\s*(?:[\w, ]+= *)?(?:!(?!=)|%(?=[\w%!{$./]| +[a-z]+ ))|\s*(pip3?|conda|cd|ls) +[\w./-]|.*\?$")
_DOWNLOAD = re.compile(r"\b(?:wget|curl) .*?(?P<address>https?://\S+/(?P<module>\w+)\.py)\b")
_PYTHON_CELL_MAGICS = ("%%time", "%%capture", "%%prun")


@frozen()
class Cell:
    """Python without magics, and for each of its lines the line of the notebook's file."""

    source: str
    lines: list[int]


def read_notebook(document: Document) -> list[Cell]:
    refuse_too_many_items(document.path, document.text, "\n,[{", MAX_NOTEBOOK_ITEMS)
    root = parse_json(document)
    if "cells" not in root and "worksheets" not in root:
        raise document.mistake("not a notebook: it has no cells")
    language = table_at(root, "metadata", "language_info")
    if language.get("name", "python") != "python":
        return []
    if version := re.match(r"3\.\d+", str(language.get("version", ""))):
        start = max(document.text.rfind('"language_info"'), 0)
        add_stated(document, "python", version[0], document.evidence_for(f'"{language["version"]}"', start))
    return [_read_cell(document, lines) for lines in _code_cells(document, root)]


def _code_cells(document: Document, root: Table) -> Iterator[list[tuple[int, str]]]:
    """The lines of each cell of code, numbered as they stand in the file."""
    sheets = as_list(root.get("worksheets")) or [root]
    keys = re.finditer(r'"(?:source|input)": *[\["]', document.text)
    code_lines = 0
    for cell in [table_at(cell) for sheet in sheets for cell in as_list(table_at(sheet).get("cells"))]:
        key = next(keys, None)
        if cell.get("cell_type") != "code":
            continue
        position = key.start() if key else 0
        pieces = [str(piece) for piece in as_list(cell.get("source", cell.get("input")))]
        code_lines += sum(piece.count("\n") or 1 for piece in pieces)
        if code_lines > MAX_ITEMS:
            raise document.mistake(f"it has more than the limit of {MAX_ITEMS} lines of code")
        lines = []
        for piece in pieces:
            written = json.dumps(re.split(r"[^ -~]|[<>&]", piece)[0])[:-1]
            # The search is kept short, so that a notebook that is written in another way takes no longer.
            found = document.text.find(written, position + 1, position + 4000 + len(written))
            position = max(found, position)
            lines += [(document.line_at(position), line) for line in piece.removesuffix("\n").split("\n")]
            position += len(written)
        yield lines


def _read_cell(document: Document, lines: list[tuple[int, str]]) -> Cell:
    first = next((line.strip() for _, line in lines if line.strip()), "")
    is_python = not first.startswith("%%") or first.startswith(_PYTHON_CELL_MAGICS)
    source = []
    command = ""
    for number, line in lines:
        magic = _MAGIC.match(line) if not line.lstrip().startswith("#") else None
        if is_python and not magic and not command:
            source.append(line)
            continue
        source.append("" if command or not is_python else re.sub(r"\S.*", "pass", line))
        command += line.rstrip()
        if command.endswith("\\"):
            command = command.removesuffix("\\") + " "
            continue
        _read_magic(document, command, number)
        command = ""
    return Cell("\n".join(source), [number for number, _ in lines])


def _read_magic(document: Document, command: str, number: int) -> None:
    evidence = document.evidence(number, command)
    if command.lstrip().startswith("#"):
        return
    read_commands(document, command, evidence)
    if download := _DOWNLOAD.search(command[:MAX_LINE]):
        document.listing.downloaded.append(download["module"])
        document.leave_out("modules that a notebook downloads itself", download["address"], evidence)
    for name, pattern in known_packages().words.magics.items():
        if found := re.search(pattern, command):
            add_stated(document, name, found["version"], evidence)
