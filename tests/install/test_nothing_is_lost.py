"""Real kills and signals, two runs at once, and what an earlier run left behind."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from envgen.install.drift import drift_findings
from tests.conftest import snapshot
from tests.install.conftest import PATIENCE_SECONDS, Stall, process, running, site_packages, wait_for

# Its post-link script says that it has begun, and then waits for as long as that file is there.
SLOW = {"bin/.slow-post-link.sh": '[ -z "$HOLD" ] || { echo $$ > "$HOLD.new"; mv "$HOLD.new" "$HOLD"; }\nwhile [ -e "$HOLD" ]; do sleep 0.05; done'}  # fmt: skip
QUOTA_BYTES = 2**20
KILLED_AT_A_RENAME = """
import os, runpy, sys
left = [int(sys.argv.pop(1))]
def die_in_time(event, arguments):
    if event == "os.rename" and "/envs/" in str(arguments[0]):
        left[0] -= 1
        if left[0] < 0:
            os.kill(os.getpid(), 9)
sys.addaudithook(die_in_time)
runpy.run_module("envgen", run_name="__main__")
"""


@pytest.fixture
def old(envgen, make, mirror, prefix):
    """An environment with a file of the user's in it, and a lock that has moved on. Returns what it holds."""
    mirror.conda("slow", "1.0", files=SLOW)
    make()
    envgen("install")
    (prefix / "notes.txt").write_text("mine")
    make('conda = ["slow"]', 'pip = ["rich"]')
    return snapshot(prefix)


@pytest.fixture
def hold(tmp_path, mirror, monkeypatch):
    monkeypatch.setenv("ENVGEN_BUILD_VARIABLES", "HOLD")
    return tmp_path / "hold"


def beside(prefix):
    return sorted(path.name for path in prefix.parent.iterdir() if path != prefix)


def has_ended(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_brings_the_old_environment_back_and_leaves_no_child(old, prefix, hold, number):
    with running("install", "--force", HOLD=str(hold)) as child:
        wait_for(hold.exists)
        child.send_signal(number)
        assert "Traceback" not in child.communicate()[1]
        assert has_ended(int(hold.read_text()))
    assert child.returncode == (1 if number == signal.SIGINT else -number)
    assert (snapshot(prefix), beside(prefix)) == (old, [])


def test_under_nohup_an_install_outlives_its_terminal(old, prefix, hold):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with running("install", "--force", HOLD=str(hold)) as child:
        signal.signal(signal.SIGHUP, before)
        wait_for(hold.exists)
        child.send_signal(signal.SIGHUP)
        hold.unlink()
        child.communicate(timeout=PATIENCE_SECONDS)
    assert child.returncode == 0
    assert (site_packages(prefix) / "rich_stub.py").exists()


@pytest.mark.parametrize("file", ["slow-1.0", "rich-13"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_sync_that_is_stopped_while_it_downloads_has_changed_nothing(envgen, old, mirror, prefix, file, number):
    stall = Stall(mirror, file)
    with running("sync") as child:
        assert stall.reached.wait(PATIENCE_SECONDS)
        os.killpg(child.pid, number)
        child.wait()
    assert snapshot(prefix) == old
    stall.over.set()
    assert envgen.json("sync")["status"] == "updated"
    assert not list(Path.home().glob(".cache/envgen/w/*"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_sync_is_noticed_and_the_next_one_finishes_it(envgen, old, prefix, hold, number):
    with running("sync", HOLD=str(hold)) as child:
        wait_for(hold.exists)
        os.killpg(child.pid, number)
        child.wait()
    assert envgen.codes("sync", "--check", status=1) == ["sync-unfinished"]
    assert [finding.code for finding in drift_findings(prefix)] == ["sync-unfinished"]
    envgen("sync")
    envgen("sync", "--check")
    assert (site_packages(prefix) / "rich_stub.py").exists()
    assert (prefix / "notes.txt").read_text() == "mine"


def test_a_killed_first_install_is_finished_by_the_same_command(envgen, old, hold, tmp_path):
    with running("install", "--prefix", tmp_path / "new", HOLD=str(hold)) as child:
        wait_for(hold.exists)
        child.kill()
    envgen("install", "--prefix", tmp_path / "new")
    envgen("sync", "--check", "--prefix", tmp_path / "new")


@pytest.mark.parametrize("renames", [0, 1, 2, 5, 6])
def test_force_killed_at_a_rename_loses_nothing_in_silence(envgen, old, prefix, renames):
    command = [sys.executable, "-c", KILLED_AT_A_RENAME, str(renames), "install", "--force"]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
    assert len(list(prefix.parent.glob("*/notes.txt"))) == 1
    told = envgen("install", "--force").stderr
    envgen("sync", "--check")
    kept = list(prefix.parent.glob("*/notes.txt"))
    assert len(kept) == 1
    assert str(kept[0].parent) in told or kept[0].parent == prefix


def test_after_a_killed_force_a_failure_brings_back_the_old_environment(envgen, old, make, mirror, prefix, hold):
    with running("install", "--force", HOLD=str(hold)) as child:
        wait_for(hold.exists)
        child.kill()
    make('pip = ["tzdata"]')
    mirror.mode = "dead"
    envgen("install", "--force", status=1)
    assert (snapshot(prefix), beside(prefix)) == (old, [])


def test_a_leftover_is_never_put_in_the_place_of_the_current_environment(envgen, old, make, mirror, prefix):
    leftover = prefix.with_name(f".{prefix.name}.envgen-old")
    (leftover / "conda-meta").mkdir(parents=True)
    mirror.conda("failing", "1.0", files={"bin/.failing-post-link.sh": "echo no licence >&2; exit 1"})
    make('conda = ["failing"]')
    assert "no licence" in envgen("install", "--force", status=1).stderr
    assert snapshot(prefix) == old
    make()
    told = envgen("install", "--force").stderr
    assert beside(prefix) == [leftover.name]
    assert str(leftover) in told
    assert (prefix / "notes.txt").read_text() == "mine"


def test_a_named_environment_that_is_a_link_stays_one(envgen, make, mirror, prefix, tmp_path):
    make()
    envgen("install", "--prefix", tmp_path / "scratch")
    prefix.parent.mkdir()
    prefix.symlink_to(tmp_path / "scratch")
    before = snapshot(tmp_path / "scratch")
    mirror.conda("failing", "1.0", files={"bin/.failing-post-link.sh": "exit 1"})
    make('conda = ["failing"]')
    envgen("install", "--force", status=1)
    assert snapshot(tmp_path / "scratch") == before
    make('pip = ["rich"]')
    envgen("install", "--force")
    assert prefix.is_symlink()
    assert (site_packages(tmp_path / "scratch") / "rich_stub.py").exists()


def test_two_installs_take_turns_whatever_their_temporary_folders_and_caches(old, hold, tmp_path):
    (tmp_path / "tmp").mkdir()
    with running("install", "--force", HOLD=str(hold)) as first:
        wait_for(hold.exists)
        with running("sync", TMPDIR=str(tmp_path / "tmp"), ENVGEN_CACHE_DIR=str(tmp_path / "cache")) as second:
            assert any("waiting for another envgen" in line for line in second.stderr)
            hold.unlink()
            assert (first.wait(), second.wait()) == (0, 0)
            assert "(up to date)" in second.stdout.read()


def test_two_downloads_into_one_bundle_take_turns(make, mirror, tmp_path):
    make()
    stall = Stall(mirror, "python-3.10")
    with running("install", "--download-only", tmp_path / "bundle") as first:
        assert stall.reached.wait(PATIENCE_SECONDS)
        with running("install", "--download-only", tmp_path / "bundle") as second:
            assert any("waiting for another envgen" in line for line in second.stderr)
            stall.over.set()
            assert (first.wait(), second.wait()) == (0, 0)
    assert len(mirror.requests) == len(set(mirror.requests))


def test_a_page_in_the_place_of_a_package_does_not_spoil_the_cache(envgen, make, mirror):
    make()
    files = dict(mirror.files)
    mirror.files.update(dict.fromkeys(files, b"<html>Please log in</html>"))
    envgen("sync", status=1)
    mirror.files.update(files)
    envgen("sync")


def test_a_file_with_the_name_of_a_package_is_not_taken_for_it(envgen, make, mirror, tmp_path):
    """Two channels may each have a tool-1.0-0."""
    for number, channel in enumerate(["one", "two"]):
        mirror.conda("tool", "1.0", channel=channel, files={"share/from": channel})
        make('conda = ["tool"]', f'channels = ["{channel}"]')
        assert envgen.json("sync", "--prefix", tmp_path / "env")["status"] == ["created", "updated"][number]
        assert (tmp_path / "env" / "share" / "from").read_text() == channel


def test_a_quota_that_runs_out_names_the_cache_and_spoils_nothing(envgen, make, mirror, prefix):
    def allow_only_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (QUOTA_BYTES, QUOTA_BYTES))

    mirror.conda("large", "1.0", files={"share/large.bin": "x" * 2 * QUOTA_BYTES})
    make('conda = ["large"]')
    result = process("sync", preexec_fn=allow_only_small_files)
    assert (result.returncode, prefix.exists()) == (1, False)
    assert "set ENVGEN_CACHE_DIR" in result.stderr
    envgen("sync")
    assert (prefix / "share" / "large.bin").stat().st_size == 2 * QUOTA_BYTES
