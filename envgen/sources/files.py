"""Reads one file that describes an environment, whatever its format."""

import re
from collections import Counter
from pathlib import Path

from envgen.facts.matrix import Matrix, load_matrix
from envgen.host.reading import read_pasted, read_text, refuse_conflict_markers
from envgen.model import seal
from envgen.model.codes import SourceCode
from envgen.model.findings import EnvgenError
from envgen.model.platform import Platform
from envgen.sources.document import Document
from envgen.sources.formats import README, REQUIREMENTS, Format, format_by_name, format_of
from envgen.sources.listing import Listing
from envgen.sources.markers import keep_what_applies

MAX_BOUNDS = 100
WHAT_IS_READ = (
    "envgen reads requirements.txt, environment.yml, pyproject.toml, setup.cfg, setup.py, Pipfile, their lockfiles, "
    "a Dockerfile, install.sh, a README, .py and .ipynb files, and the output of `conda list`."
)
_PYTHON_STATEMENT = re.compile(r"^[ \t]*(import \w|from [\w.]+ import |def \w+\(|class \w+[(:])", re.MULTILINE)


def read_listing(matrix: Matrix, path: Path, wanted_platform: str | None) -> Listing:
    """What a file lists. `wanted_platform` only chooses among the platforms of a lock."""
    listing, _ = read_file(matrix, path, wanted_platform)
    if not listing.entries:
        message = f"{path} lists no package. {WHAT_IS_READ}"
        raise EnvgenError(SourceCode.BAD_FILE, message, "For a log, use: envgen doctor FILE", after=listing.findings)
    return listing


def read_file(
    matrix: Matrix,
    path: Path,
    wanted_platform: str | None,
    root: Path | None = None,
    neighbours: frozenset[Path] = frozenset(),
) -> tuple[Listing, Format]:
    """As `read_listing`, but the file may list nothing. `root` and `neighbours` are those of a Document."""
    text = read_text(path) if format_by_name(path) is README else _pasted_unless_code(path)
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


def apply_markers(listing: Listing, platform: Platform | str) -> None:
    """Drops the entries that pip would pass over there. What depends on an unknown Python stays."""
    row = load_matrix().platforms[platform] if isinstance(platform, str) else platform
    keep_what_applies(listing, row, listing.python)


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
