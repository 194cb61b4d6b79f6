"""Odd paths, streams and signals, for every command that can meet them."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

MAKE = ("make", "--gpu", "rtx3080", "--no-lock")
# Ctrl-C, at the moment when the named module is imported.
INTERRUPTED_AT = """
import runpy, signal, sys
module = sys.argv.pop(1)
sys.addaudithook(lambda event, arguments: event == "import" and arguments[0] == module and signal.raise_signal(signal.SIGINT))
runpy.run_module("envgen", run_name="__main__")
"""
# Stands for a thread of rattler's, which aborts the process if it is still at work when Python shuts down.
ABORTING_AT_SHUTDOWN = """
import os, runpy, rattler
class Thread:
    def __del__(self, abort=os.abort): abort()
rattler.thread = Thread()
runpy.run_module("envgen", run_name="__main__")
"""


def shell(line, **variables):
    command = ["sh", "-c", f'"$0" -m envgen {line}', sys.executable]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", env=os.environ | variables)
    assert "Traceback" not in result.stderr and "Exception" not in result.stderr, result.stderr
    return result


@pytest.mark.parametrize("path", ["~nosuchuser/x", "loop/x"])
@pytest.mark.parametrize(
    "words",
    [(*MAKE, "--output"), ("install",), ("install", "--prefix"), ("sync", "--prefix"), ("verify", "--prefix"), ("kernel", "--remove", "--prefix")],
    ids=" ".join,
)  # fmt: skip
def test_a_path_that_leads_nowhere_is_named(envgen, words, path):
    Path("loop").symlink_to("loop")
    assert path.partition("/")[0] in envgen(*words, path, status=1).stderr
    assert [path.name for path in Path().iterdir()] == ["loop"]


def test_a_home_is_expanded_where_the_shell_did_not(envgen, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    envgen(*MAKE, "--output=~/made")
    assert (tmp_path / "made" / "ampere-tf2.10").is_dir()


@pytest.mark.parametrize("line", ["--help", "list gpus", "list gpus --json"])
def test_a_full_output_is_one_line_and_a_failure(envgen, line):
    result = shell(f"{line} >/dev/full")
    assert (result.returncode, result.stderr) == (1, "error: standard output: No space left on device.\n")


@pytest.mark.parametrize("redirection", [">&-", "2>&-", "2>/dev/full", "<&- >&- 2>&-"])
def test_the_work_is_done_though_nobody_listens(envgen, redirection):
    assert shell(f"{' '.join(MAKE)} {redirection}").returncode == 0
    envgen(*MAKE, "--check")


def test_a_closed_input_is_an_empty_one(envgen):
    closed, empty = shell("doctor <&-"), shell("doctor </dev/null")
    assert (closed.returncode, closed.stdout) == (empty.returncode, empty.stdout)


def test_a_name_that_the_locale_cannot_spell(envgen):
    Path("envgen.toml").write_text('output = "größe"\nmachines = [{gpu = "t4"}]\n', encoding="utf-8")
    result = shell("make --no-lock", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert result.returncode == 1
    assert "PYTHONUTF8=1" in result.stderr


@pytest.mark.parametrize("module", ["click", "envgen.cli.report"])
def test_ctrl_c_at_start_up(envgen, module):
    result = subprocess.run([sys.executable, "-c", INTERRUPTED_AT, module, *MAKE], capture_output=True, text=True)
    assert result.returncode in (1, -signal.SIGINT)
    assert result.stderr.strip() in ("", "Aborted!")


@pytest.mark.parametrize(
    "words", [("{}",), ("make", "{}"), ("make", "--platform", "{}"), ("list", "{}"), ("install", "--name", "{}"), ("make", "--indx:{}")]
)  # fmt: skip
def test_a_usage_error_shows_no_password(envgen, words):
    output = envgen(*(word.format("https://ada:s3cr3t@example.org/simple") for word in words), status=2).output
    assert "example.org" in output
    assert "s3cr3t" not in output


@pytest.mark.parametrize(("card", "status"), [("rtx3080", 0), ("gtx480", 1)])
def test_rattlers_threads_cannot_change_the_exit_status(card, status):
    command = [sys.executable, "-c", ABORTING_AT_SHUTDOWN, "make", "--gpu", card, "--no-lock", "--json"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status
    assert "findings" in json.loads(result.stdout)
