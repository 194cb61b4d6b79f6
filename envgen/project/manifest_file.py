"""Saves an edited manifest. The lines that were not edited keep their very bytes."""

import contextlib
import difflib
import os
import re
from pathlib import Path

import webencodings

from envgen.host.reading import read_pasted
from envgen.host.writing import replace_files
from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError

_MARK = "\ufeff"


class NewManifestFile:
    """One that exists only once it is saved."""

    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text = path, text

    def save(self, text: str) -> None:
        """Raises if somebody has made the file meanwhile."""
        if os.path.lexists(self.path):
            raise _changed_meanwhile(self.path)
        replace_files(self.path.parent, {self.path.name: text.encode()})


class ManifestFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = read_pasted(path)
        self._data = path.read_bytes()

    def save(self, text: str) -> None:
        """Raises if somebody has changed the file since it was read."""
        if text == self.text:
            return
        if self.path.read_bytes() != self._data:
            raise _changed_meanwhile(self.path)
        target = self.path.resolve()  # A link stays a link.
        mode = target.stat().st_mode
        replace_files(target.parent, {target.name: self._encoded(text)})
        with contextlib.suppress(OSError):  # Some file systems have no modes.
            target.chmod(mode)

    def _encoded(self, text: str) -> bytes:
        encoding = webencodings.decode(self._data, "utf-8")[1].codec_info.name
        saved = self._data.decode(encoding, "surrogateescape")
        mark = _MARK if saved.startswith(_MARK) else ""
        line_end = "\r\n" if "\r\n" in saved else "\n"
        as_saved = re.split(r"\r\n|\r|\n", saved.removeprefix(mark))
        # What was read as empty lines at the end, such as the fence of pasted Markdown, stays at the end.
        as_read, edited = (each.rstrip("\n").split("\n") for each in (self.text, text))
        lines: list[str] = []
        for change, start, end, new_start, new_end in difflib.SequenceMatcher(None, as_read, edited).get_opcodes():
            lines += as_saved[start:end] if change == "equal" else edited[new_start:new_end]
        lines += as_saved[len(as_read) :]
        return (mark + line_end.join(lines)).encode(encoding, "surrogateescape")


def _changed_meanwhile(path: Path) -> EnvgenError:
    message = f"{path} was changed while envgen was locking, so nothing was written."
    return EnvgenError(ProjectCode.FILE_EDITED, message, "Run the command again.")
