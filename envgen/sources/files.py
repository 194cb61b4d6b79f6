"""Reads one file that describes an environment, whatever its format."""

import os
import re
from collections import Counter
from pathlib import Path

from envgen.facts.matrix import Matrix
from envgen.host.files import read_pasted, read_text, refuse_conflict_markers
from envgen.model import seal
from envgen.model.codes import SourceCode
from envgen.model.findings import EnvgenError
from envgen.sources.document import Document, refuse_too_many_items
from envgen.sources.formats import README, REQUIREMENTS, Format, format_by_name, format_of
from envgen.sources.listing import Listing
from envgen.sources.references import is_inside

MAX_BOUNDS = 100
WHAT_IS_READ = (
    "envgen reads requirements.txt, environment.yml, pyproject.toml, setup.cfg, setup.py, Pipfile, their lockfiles, "
    "a Dockerfile, install.sh, a README, .py and .ipynb files, and the output of `conda list`."
)
_FOLDER_OF_LISTS = re.compile(r"req(uirement)?s|env(ironment)?s?|deps|conda|docker")
_PYTHON_STATEMENT = re.compile(r"^[ \t]*(import \w|from [\w.]+ import |def \w+\(|class \w+[(:])", re.MULTILINE)


def read_file(
    matrix: Matrix,
    path: Path,
    wanted_platform: str | None,
    root: Path | None = None,
    neighbours: frozenset[Path] = frozenset(),
) -> tuple[Listing, Format]:
    """What a file lists, and its format. The other arguments are those of a Document."""
    root = root or _project_of(path)
    text = read_text(path) if format_by_name(path) is README else _pasted_unless_code(path)
    refuse_too_many_items(path, text)
    file_format = format_of(path, text)
    if file_format is not README:
        refuse_conflict_markers(path, text)
    listing = Listing(source=str(path), kind="requirements", by_envgen=bool(seal.records_of(text)))
    document = Document(
        matrix=matrix,
        path=path,
        text=text,
        listing=listing,
        wanted_platform=wanted_platform,
        root=root,
        neighbours=neighbours,
    )
    file_format.read(document)
    if file_format is REQUIREMENTS:
        _refuse_other_text(document)
    _refuse_too_many_bounds(listing)
    for platform, packages in matrix.foreign.only_on.items():
        if not listing.platform and any(not entry.marker for entry in listing.find(packages)):
            listing.platform = platform
    return listing, file_format


def _project_of(file: Path) -> Path:
    """The directory that the includes of a file which is named alone may not lead out of."""
    directory = Path(os.path.abspath(file)).parent  # noqa: PTH100
    checkout = next((folder for folder in (directory, *directory.parents) if (folder / ".git").exists()), None)
    if checkout and checkout != Path.home():
        if file.is_file() and not is_inside(file, checkout):
            message = f"{file} is a link that leads out of its repository, so it was not read."
            raise EnvgenError(SourceCode.BAD_FILE, message, "If you mean the file that it leads to, name that file.")
        return checkout
    return directory.parent if _FOLDER_OF_LISTS.fullmatch(directory.name) else directory


def _pasted_unless_code(path: Path) -> str:
    """A description in setup.py or pyproject.toml may hold Markdown of its own, which is no sign of pasting."""
    text = read_text(path)
    if path.suffix in (".py", ".toml", ".cfg", ".lock") and not text.lstrip().startswith("```"):
        return text.replace("\xa0", " ")
    return read_pasted(path)


def _refuse_other_text(document: Document) -> None:
    """Any word alone on a line is a valid requirement, so a script or a log would seem to list some."""
    listing = document.listing
    strange = [line for line in listing.skipped if not re.match(r"-|\.|\S*[/\\]|\S+ @ ", line.text)]
    statement = _PYTHON_STATEMENT.search(document.text)
    if statement:
        problem = "this is Python code, and no list of packages. For its imports to be read, give it a name in .py"
        raise document.mistake(problem, document.line_at(statement.end()))
    is_named = format_by_name(document.path) is REQUIREMENTS
    is_bounded = any(entry.specifier for entry in listing.entries)
    tolerated = len(listing.entries) if is_named or is_bounded else 0
    if listing.entries and len(strange) > tolerated:
        message = f"{document.path} is in no format that envgen knows. {WHAT_IS_READ}"
        hint = f"Line {strange[0].line} names no package: {strange[0].text}\nFor a log, use: envgen doctor FILE"
        raise EnvgenError(SourceCode.BAD_FILE, message, hint)


def _refuse_too_many_bounds(listing: Listing) -> None:
    """Comparing bounds takes a time that grows with their square."""
    bounds: Counter[str] = Counter()
    for entry in [*listing.entries, *listing.optional]:
        bounds[entry.name] += len(entry.specifier)
    for name, count in bounds.items():
        if count > MAX_BOUNDS:
            message = f"{listing.source} has more than the limit of {MAX_BOUNDS} bounds on one package, {name}."
            raise EnvgenError(SourceCode.FILE_TOO_LARGE, message)
