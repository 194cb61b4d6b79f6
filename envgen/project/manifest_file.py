"""Writes envgen.toml. In an edited one, the lines that were not edited keep their very bytes."""

import contextlib
import difflib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import webencodings

from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS, SWITCHES
from envgen.host.files import read_pasted, replace_files
from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError
from envgen.model.versions import short
from envgen.project.header import Header
from envgen.project.manifest import FORMAT
from envgen.project.templating import render
from envgen.resolve.request import LATEST, STACK_PINS, Request
from envgen.resolve.resolver import Resolver

_MARK = "\ufeff"
EXAMPLE_CARD = "rtx3080"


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


# The text of a new one: from options, or from the folders that `make` has written without one.


def manifest_text(
    matrix: Matrix, request: Request, machines: Sequence[Request], own_pins: Sequence[Mapping[str, str]] = ()
) -> str:
    """`request` has what all machines share. `own_pins` are each machine's own versions of the frameworks."""
    return render(
        "envgen.toml.j2",
        format=FORMAT,
        request=request,
        given=request.given(),
        machines=zip(machines, own_pins or [{}] * len(machines), strict=True),
        examples=_example_pins(matrix),
        other_keys=[*SWITCHES, "allow_jit", "as_of"],
    )


def manifest_for_folders(matrix: Matrix, chosen: Header, others: Sequence[Header]) -> str:
    """One that makes the chosen folder as it is, and those of the others that differ only in their machine."""
    headers = [chosen]
    for header in others:
        is_another_machine = _machine_of(header) not in map(_machine_of, headers)
        if is_another_machine and _without_machine(header.request) == _without_machine(chosen.request):
            headers.append(header)
    machines = [replace(header.request, gpus=(gpu,)) for header in headers for gpu in header.request.gpus]

    # A manifest gives all its machines one release where it can. These folders must keep the releases that they have.
    own_pins = [_releases_of(header) for header in headers for _ in header.request.gpus]
    if all(pins == own_pins[0] for pins in own_pins):
        own_pins = []
    return manifest_text(matrix, chosen.request, machines, own_pins)


def _machine_of(header: Header) -> tuple[str, str]:
    return header.stack.architecture, header.request.platform


def _without_machine(request: Request) -> Request:
    return replace(request, gpus=(), platform="", driver=None, wsl=False, glibc=None)


def _releases_of(header: Header) -> dict[str, str]:
    named = [name for name, _ in header.request.frameworks] or list(header.stack.builds)[:1]
    return {name: short(header.stack.builds[name]) for name in named}


def _example_pins(matrix: Matrix) -> dict[str, str]:
    """Those of the stack that the example card gets."""
    pins = dict.fromkeys(FRAMEWORKS, LATEST)
    choice = Resolver(matrix, Request(gpus=(EXAMPLE_CARD,))).best
    if choice:
        for build in choice.builds:
            pins[build.framework] = short(build.version)
    for key in STACK_PINS:
        pins[key] = str(getattr(choice, key, ""))
    return pins
