"""Interruptions, a full disk, bad mirrors and two runs at once."""

import contextlib
import os
import resource
import signal
import subprocess
import sys

import pytest

from tests.conftest import AMPERE, snapshot

MAKE = ("make", "--gpu", "rtx3080")
CHANGED = (*MAKE, "--cudnn", "8.9")
KILL_AT_A_RENAME = """
import os, pathlib, sys
from envgen.cli import main
left, replace = [int(sys.argv.pop(1))], pathlib.Path.replace
def replace_or_die(self, target):
    left[0] -= 1
    return replace(self, target) if left[0] >= 0 else os.kill(os.getpid(), 9)
pathlib.Path.replace = replace_or_die
main()
"""


@pytest.fixture
def before(envgen, mirror):
    envgen(*MAKE)
    return snapshot()


@contextlib.contextmanager
def started(*arguments, **options):
    command = [sys.executable, "-m", "envgen", *arguments]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_stopped_while_a_mirror_stalls(envgen, mirror, before, how):
    mirror.mode = "stalling"
    with started(*CHANGED) as process:
        assert mirror.stalled.wait(60)
        os.killpg(process.pid, how)
        assert "Traceback" not in process.communicate()[1]
    assert snapshot() == before
    mirror.mode = "up"
    envgen(*CHANGED)


def test_a_dead_mirror(envgen, mirror, before):
    mirror.mode = "dead"
    assert envgen.codes(*CHANGED, status=1) == ["lock-failed"]
    assert snapshot() == before


def test_a_stalling_index_times_out(envgen, mirror, before, monkeypatch):
    content = mirror.content
    monkeypatch.setattr(mirror, "content", lambda path: mirror.closing.wait(60) if "/simple" in path else content(path))
    monkeypatch.setenv("UV_HTTP_TIMEOUT", "1")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    assert envgen.codes(*CHANGED, status=1) == ["lock-failed"]
    assert snapshot() == before


@pytest.mark.parametrize("renames", [0, 1, 2])
def test_killed_between_two_files(envgen, before, renames):
    assert (
        subprocess.run([sys.executable, "-c", KILL_AT_A_RENAME, str(renames), *CHANGED], capture_output=True).returncode
        == -9
    )
    assert set(envgen.codes(*CHANGED, "--check", status=1)) <= {"file-stale", "file-missing"}
    if renames == 2:
        assert "stale-lock" in envgen.codes("install", AMPERE, status=1)
    else:
        envgen(*MAKE, "--check")
    envgen(*CHANGED)
    envgen(*CHANGED, "--check")
    assert len(list(AMPERE.iterdir())) == 3


@pytest.mark.parametrize("options", [("--cudnn", "8.9"), ("--output", "new/place")])
def test_a_disk_that_fills_up(envgen, options):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    envgen(*MAKE, "--no-lock")
    before = snapshot()
    with started(
        *MAKE, "--no-lock", *options, preexec_fn=small_disk, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    ) as process:
        assert "File too large" in process.communicate()[1]
    assert (process.returncode, snapshot(), os.listdir()) == (1, before, ["generated"])  # noqa: PTH208


def test_a_second_run_waits_for_the_first(envgen, mirror):
    mirror.mode = "stalling"
    with started(*MAKE) as first:
        assert mirror.stalled.wait(60)
        with started(*CHANGED) as second:
            assert any("waiting for another envgen" in line for line in second.stderr)
            mirror.mode = "up"
            mirror.closing.set()
            assert (first.wait(), second.wait()) == (0, 0)
    envgen(*CHANGED, "--check")
    assert len(list(AMPERE.iterdir())) == 3
