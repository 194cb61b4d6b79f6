"""Users' files as text, however they were saved."""

import re
from pathlib import Path

import webencodings

from envgen.model.codes import SourceCode
from envgen.model.findings import EnvgenError
from envgen.model.text import without_colours

MAX_FILE_BYTES = 4 * 2**20
_SMALL_FILE_BYTES = 2**16
UNREADABLE = "\ufffd"  # `decode` puts this in the place of bytes that are not UTF-8.
NOT_UTF_8 = "it has a character that was not saved as UTF-8, and would be changed. Save the file as UTF-8."


class UnfinishedMergeError(EnvgenError):
    """Unlike other broken files, one that the user is in the middle of merging is never passed over."""


def decode(data: bytes) -> str:
    """UTF-8, or what a byte order mark says, with any line ends as \\n."""
    text: str = webencodings.decode(data, "utf-8")[0]
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """Refuses a file of more than `limit` bytes."""
    with path.open("rb") as file:
        # A read sets aside as much memory as it is asked for, and nearly all files are small.
        data = file.read(_SMALL_FILE_BYTES)
        if len(data) == _SMALL_FILE_BYTES:
            data += file.read(limit + 1 - len(data))
    if len(data) > limit:
        raise EnvgenError(SourceCode.FILE_TOO_LARGE, f"{path} is larger than the limit of {limit // 2**20} MB.")
    return decode(data)


def read_pasted(path: Path) -> str:
    """A file that may have come through a terminal or a web page."""
    return _fenced_part(without_colours(read_text(path)).replace("\xa0", " "))


def _fenced_part(text: str) -> str:
    """Of pasted Markdown, only the code blocks. The rest becomes empty lines, so that line numbers hold."""
    if not re.search(r"^[ \t]*(```|~~~)", text, re.MULTILINE):
        return text
    lines, inside = [], False
    for line in text.split("\n"):
        fence = line.lstrip().startswith(("```", "~~~"))
        inside ^= fence
        lines.append(line if inside and not fence else "")
    return "\n".join(lines)


def refuse_conflict_markers(path: Path, text: str) -> None:
    """Both sides of an unfinished merge would be read as one file."""
    if marker := re.search(r"^(<{7}|>{7})( |$)", text, re.MULTILINE):
        line = text.count("\n", 0, marker.start()) + 1
        message = f"{path}, line {line}: it holds the conflict markers of an unfinished merge."
        raise UnfinishedMergeError(SourceCode.BAD_FILE, message, "Keep one side, and delete the lines of markers.")


def text_or_nothing(path: Path) -> str:
    """For a file that is only searched. Whoever needs it whole tells of a fault."""
    try:
        return read_text(path) if path.is_file() else ""
    except (EnvgenError, OSError):
        return ""
