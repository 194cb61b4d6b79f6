"""The one subprocess runner. No program that it starts outlives the call, and none can read the terminal's input."""

import contextlib
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TypeAlias

from envgen.model.codes import InstallCode
from envgen.model.credentials import without_credentials
from envgen.model.findings import EnvgenError
from envgen.model.records import frozen

SHOWN_LINES = 30
BEAT_SECONDS = 20
# A program that is stuck in the GPU driver may never die, so this is as long as a killed one is waited for.
DYING_SECONDS = 2

Command = Sequence[str | Path]
Child: TypeAlias = "subprocess.Popen[bytes]"


@frozen()
class Finished:
    """How a program ended, and what it wrote."""

    status: int | None  # None if it was killed for taking too long.
    stdout_bytes: bytes = b""
    stderr_bytes: bytes = b""

    @property
    def timed_out(self) -> bool:
        return self.status is None

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


@contextlib.contextmanager
def started(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdout: IO[bytes] | int = subprocess.DEVNULL,
    stderr: IO[bytes] | int = subprocess.STDOUT,
) -> Iterator[Child]:
    """A program that runs beside the caller, who polls it. Leaving the block kills it and all that it started."""
    child = subprocess.Popen(command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
    try:
        yield child
    finally:
        if child.poll() is None:
            kill_descendants(child.pid)
            child.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(DYING_SECONDS)


def attempt(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float | None = None,
    progress: Callable[[str], None] = lambda text: None,
) -> Finished:
    """Runs a program whose failure is an answer. Raises only OSError, where it cannot be started."""
    import tempfile

    # Files, not pipes: a pipe stays open for as long as any process that inherited it lives.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        with started(command, env=env, cwd=cwd, stdout=stdout, stderr=stderr) as child:
            status = _wait(child, timeout, progress)
        stdout.seek(0)
        stderr.seek(0)
        return Finished(status, stdout.read(), stderr.read())


def run(
    command: Command,
    failure: str,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float | None = None,
    progress: Callable[[str], None] = lambda text: None,
) -> Finished:
    """Raises with `failure` and the program's last words. Its output is held back, for it may name credentials."""
    finished = attempt(command, env=env, cwd=cwd, timeout=timeout, progress=progress)
    if finished.status == 0:
        return finished
    if finished.timed_out:
        failure += f" It did not end within {timeout:g} seconds."
    raise EnvgenError(InstallCode.TOOL_FAILED, f"{failure}\n{last_words(finished.stderr or finished.stdout)}".strip())


def _wait(child: Child, timeout: float | None, progress: Callable[[str], None]) -> int | None:
    import threading

    # Popen.wait with a time limit polls, and would add up to 50 ms to every quick program.
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    start = time.monotonic()
    limit = float("inf") if timeout is None else timeout
    while True:
        waiter.join(min(BEAT_SECONDS, limit - (time.monotonic() - start)))
        if child.returncode is not None:
            return child.returncode
        elapsed = time.monotonic() - start
        if elapsed >= limit:
            return None
        progress(f"  still working, {elapsed:.0f} s")


def kill_descendants(pid: int | None = None) -> None:
    """Of that process, or of this one: also the programs that a library started."""
    import psutil

    with contextlib.suppress(psutil.Error):
        for descendant in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                descendant.kill()


def last_words(output: str) -> str:
    """The end of a program's output, for an error message."""
    lines = [line.rstrip() for line in without_credentials(output).splitlines() if line.strip()]
    return "\n".join(lines[-SHOWN_LINES:])


def python_of(prefix: Path) -> Path:
    """The interpreter of a conda or virtual environment, whether it is there or not."""
    places = [prefix / "bin" / "python", prefix / "python.exe", prefix / "Scripts" / "python.exe"]
    return next((place for place in places if place.exists()), places[0])
