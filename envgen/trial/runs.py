"""One run: bring a folder's environment up to date, and start the command in it."""

import contextlib
import hashlib
import json
import os
import platform
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

from envgen.host.cache import cache_folder
from envgen.install.activation import activated
from envgen.install.running import foreign_python, program_for
from envgen.install.stamp import digests_of
from envgen.install.state import read_json_object, stored_variables
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.records import frozen
from envgen.trial.command import Command, Result

_FRAME = re.compile(r'^(?:\[\w+\]:)? *File "([^"]{1,500})", line (\d{1,9})', re.MULTILINE)


@frozen()
class CommandRun:
    folder: Path
    prefix: Path
    directory: Path  # Where the command ran.
    result: Result

    @property
    def has_failed(self) -> bool:
        return self.result.status != 0 and not self.result.was_stopped

    @cached_property
    def frames(self) -> list[tuple[Path, int]]:
        """The project's own lines in the last traceback, the outermost first."""
        traceback = self.result.output.rpartition("Traceback (most recent call last)")[2]
        project, frames = Path.cwd().resolve(), []
        for name, line in _FRAME.findall(traceback):
            file = Path(os.path.realpath(self.directory / name)) if name.isprintable() else self.prefix
            if file.is_relative_to(project) and not file.is_relative_to(self.prefix) and os.access(file, os.R_OK):
                frames.append((file.relative_to(project), int(line)))
        return frames

    def failed_before(self, other: "CommandRun") -> bool:
        """Whether the code got less far than in the other run."""
        for (file, line), (other_file, other_line) in zip(self.frames, other.frames, strict=False):
            if file != other_file or line != other_line:
                return file == other_file and line < other_line
        return False


@frozen(kw_only=True)
class Runner:
    command: Command
    sync: Callable[[Path | None], tuple[Path, Path]]  # Takes a folder, or else chooses one. Gives it and its prefix.
    tell: Callable[[Finding], None]
    announce: Callable[[], None]  # Just before the command starts.

    def run_in(self, folder: Path | None) -> CommandRun:
        folder, prefix = self.sync(folder)
        variables = _variables_for(prefix)
        word = self.command.words[0]
        program = program_for(
            word if Path(word).name == word else str(self.command.directory.absolute() / word), variables
        )
        if not program:
            fix = "Add its package with --pip or --conda. Start a script with its interpreter, as in: python train.py"
            raise EnvgenError(
                InstallCode.COMMAND_NOT_FOUND, f"There is no command {word!r} in {prefix} or on PATH.", fix
            )
        for finding in foreign_python(program, prefix):
            self.tell(finding)
        self.announce()
        try:
            result = self.command.run(program, variables)
        except OSError as error:
            fix = "Start a script with its interpreter, as in: python train.py"
            raise EnvgenError(InstallCode.COMMAND_NOT_FOUND, f"{word} cannot be run: {error.strerror}.", fix) from None
        return CommandRun(folder, prefix, self.command.directory, result)


def _variables_for(prefix: Path) -> dict[str, str]:
    """The environment's variables come from a README, so the user's own values beat them."""
    variables = activated(prefix)
    for name in stored_variables(prefix).keys() & os.environ.keys():
        if name == "PYTHONPATH":
            variables[name] = os.pathsep.join(filter(None, [os.environ[name], variables.get(name)]))
        else:
            variables[name] = os.environ[name]
    return variables


# The same `try` goes straight to the run, in the folder that it ended with.


class Shortcut:
    """It is only a short cut: where it does not hold, the project is read again."""

    def __init__(self, typed: object) -> None:
        """`typed` is all that the user typed."""
        key = ascii([Path.cwd(), platform.node(), typed])
        self._file = cache_folder() / "stamps" / f"try-{hashlib.sha256(key.encode()).hexdigest()[:32]}"

    def folder(self) -> Path | None:
        """None once a file that it rests on has changed."""
        stored = read_json_object(self._file)
        sources = stored.get("sources")
        if isinstance(sources, dict) and sources == digests_of(map(Path, sources)):
            return Path(str(stored.get("folder")))
        return None

    def remember(self, folder: Path, sources: Iterable[Path]) -> None:
        with contextlib.suppress(OSError):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.write_text(json.dumps({"folder": str(folder), "sources": digests_of(sources)}), encoding="utf-8")
