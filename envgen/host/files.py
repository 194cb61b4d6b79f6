"""Reads users' files as text, however they were saved, and writes files whole."""

import contextlib
import hashlib
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO

import webencodings

from envgen.host.exclusion import only_run_on as only_run_on
from envgen.model.codes import SourceCode
from envgen.model.findings import EnvgenError
from envgen.model.text import without_colours

MAX_FILE_BYTES = 4 * 2**20
_SMALL_FILE_BYTES = 2**16
UNREADABLE = "\ufffd"  # `decode` puts this in the place of bytes that are not UTF-8.
NOT_UTF_8 = "it has a character that was not saved as UTF-8, and would be changed. Save the file as UTF-8."
PARTIAL = ".envgen-partial-"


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


# Writing leaves no half-written file, whatever stops it.


def replace_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Everything is on the disk before the first file is replaced, and they are replaced in order."""
    with staged_files(folder, files) as commit:
        commit()


@contextlib.contextmanager
def staged_files(
    folder: Path, files: Mapping[str, bytes], unlinked: Collection[str] = ()
) -> Iterator[Callable[[], None]]:
    """Writes the files under other names, and yields what puts them in place. An exception takes them away.

    A symbolic link stays a link, and the file that it leads to is replaced. For the names in `unlinked`, the link
    itself is replaced.
    """
    created = [path for path in [folder, *folder.parents] if not path.exists()]
    targets = {name: folder / name if name in unlinked else (folder / name).resolve() for name in files}
    partials = {name: target.with_name(PARTIAL + target.name) for name, target in targets.items()}

    def commit() -> None:
        for name, partial in partials.items():
            partial.replace(targets[name])

    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, partial in partials.items():
            partial.unlink(missing_ok=True)
            with partial.open("xb") as file:
                file.write(files[name])
                file.flush()
                os.fsync(file.fileno())
            if files[name].startswith(b"#!"):  # Whoever may read a script may run it.
                mode = partial.stat().st_mode
                partial.chmod(mode | (mode & 0o444) >> 2)
        yield commit
    except BaseException as error:
        with contextlib.suppress(OSError):
            for partial in partials.values():
                partial.unlink(missing_ok=True)
            for path in created:
                path.rmdir()
        if isinstance(error, OSError) and not error.filename:
            error.filename = str(folder)
        raise


def save_chunks(chunks: Iterable[bytes], target: IO[bytes]) -> str:
    """Returns the SHA-256 of what it wrote."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
        target.write(chunk)
    return digest.hexdigest()
