"""Runs the project's command. Its input and output pass through live, and the end of its output is kept."""

import contextlib
import os
import signal
import stat
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TextIO

from envgen.host.process import Child, kill_descendants
from envgen.host.signals import handled_by
from envgen.install.activation import through_cmd
from envgen.model.records import frozen
from envgen.trial.gpu_use import GpuUse, gpu_use_in, watching

KEPT_BYTES = 2**20
CHUNK_BYTES = 2**16
# A program that the command left running may hold the output open for ever. So long is waited for more of it.
QUIET_SECONDS = 1
SIGNALS_BEFORE_KILLING = 3


@frozen()
class Result:
    status: int  # Negative for the signal that ended it.
    output: str
    seconds: float
    gpu: GpuUse
    was_stopped: bool = False  # By the user.


class Command:
    """It may be run several times, and gets the same input each time."""

    def __init__(self, words: Sequence[str], directory: Path, output: TextIO) -> None:
        """It runs in `directory`, and `output` gets its standard output."""
        self.words, self.directory, self._output = words, directory, output
        self._input = _Input()

    def run(self, program: str, variables: Mapping[str, str]) -> Result:
        """Raises OSError where the program cannot be started."""
        arguments: Sequence[str] = [program, *self.words[1:]]
        if program.lower().endswith((".bat", ".cmd")):
            arguments = through_cmd(arguments)
        kept = bytearray()
        with tempfile.TemporaryDirectory(prefix="envgen-", ignore_cleanup_errors=True) as notes:
            # Python holds back what it prints to a pipe.
            variables = {"PYTHONUNBUFFERED": "1", **watching(variables, Path(notes))}
            stdout, stderr = _Relay(self._output, kept), _Relay(sys.stderr, kept)
            has_own_group = os.name != "nt" and not _has_the_terminal()
            start = time.monotonic()
            with stdout, stderr:
                child = subprocess.Popen(
                    arguments, env=variables, stdin=self._input.for_a_run(), stdout=stdout.inlet, stderr=stderr.inlet,
                    cwd=self.directory, bufsize=0, process_group=0 if has_own_group else None,
                )  # fmt: skip
                with _passing_on_signals(child, has_own_group) as received:
                    self._input.start_feeding(child.stdin)
                    status = child.wait()
            seconds = time.monotonic() - start
            was_stopped = bool(received) or status == -signal.SIGINT
            return Result(status, kept.decode(errors="replace"), seconds, gpu_use_in(Path(notes)), was_stopped)


class _Relay:
    """Copies what is written to `inlet` to one of envgen's streams, and to the end of `kept`."""

    def __init__(self, stream: TextIO, kept: bytearray) -> None:
        self._stream, self._kept = stream, kept
        self._outlet, self.inlet = _channel_like(stream)
        self._is_writing = False
        self._thread = threading.Thread(target=self._copy, daemon=True)

    def __enter__(self) -> None:
        self._stream.flush()
        self._thread.start()

    def __exit__(self, *error: object) -> None:
        os.close(self.inlet)
        self._thread.join(QUIET_SECONDS)
        while self._is_writing:  # A slow reader, such as a pager, must still get all of it.
            self._thread.join(QUIET_SECONDS)

    def _copy(self) -> None:
        # A terminal's end is an OSError. After one in writing, closing tells the command, as a shell's pipe would.
        with contextlib.suppress(OSError, ValueError):
            while data := os.read(self._outlet, CHUNK_BYTES):
                self._is_writing = True
                self._kept += data
                del self._kept[:-KEPT_BYTES]
                self._stream.buffer.write(data)
                self._stream.buffer.flush()
                self._is_writing = False
        self._is_writing = False
        os.close(self._outlet)


def _channel_like(stream: TextIO) -> tuple[int, int]:
    """A pipe, or a terminal where the stream is one, so that progress bars and colours stay as they are."""
    if sys.platform == "win32" or not stream.isatty():
        return os.pipe()
    import termios
    import tty

    outlet, inlet = os.openpty()
    tty.setraw(inlet)
    termios.tcsetwinsize(inlet, termios.tcgetwinsize(stream.fileno()))
    return outlet, inlet


class _Input:
    """A terminal is inherited. A file is rewound for each run, and what came through a pipe is repeated."""

    def __init__(self) -> None:
        self._seen = bytearray()
        self._reading = threading.Lock()
        self._start: int | None = None
        mode = os.fstat(0).st_mode
        self._is_a_pipe = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
        if stat.S_ISREG(mode):
            self._start = os.lseek(0, 0, os.SEEK_CUR)

    def for_a_run(self) -> int | None:
        if self._start is not None:
            os.lseek(0, self._start, os.SEEK_SET)
        return subprocess.PIPE if self._is_a_pipe else None

    def start_feeding(self, pipe: IO[bytes] | None) -> None:
        if pipe:
            threading.Thread(target=self._feed, args=[pipe], daemon=True).start()

    def _feed(self, pipe: IO[bytes]) -> None:
        position = 0
        with contextlib.suppress(OSError), pipe:
            while data := self._from(position):
                position += pipe.write(data)

    def _from(self, position: int) -> bytes:
        if position == len(self._seen):
            with self._reading:  # An earlier run's thread may still be waiting for input.
                if position == len(self._seen):
                    self._seen += os.read(0, CHUNK_BYTES)
        return bytes(self._seen[position : position + CHUNK_BYTES])


def _has_the_terminal() -> bool:
    """Whether Ctrl-C reaches envgen's whole process group."""
    for stream in (0, 1, 2):
        with contextlib.suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False


@contextlib.contextmanager
def _passing_on_signals(child: Child, has_own_group: bool) -> Iterator[list[int]]:
    """The command gets each signal once, and may save its work. Whatever is left of it afterwards is killed."""
    received: list[int] = []

    def pass_on(number: int, frame: object) -> None:
        received.append(number)
        with contextlib.suppress(OSError):
            if len(received) >= SIGNALS_BEFORE_KILLING:
                kill_descendants()
            elif has_own_group:
                os.killpg(child.pid, number)
            elif number != signal.SIGINT and os.name != "nt":  # The terminal has sent Ctrl-C to the command too.
                child.send_signal(number)

    with handled_by(pass_on):
        yield received
    if received and has_own_group:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
