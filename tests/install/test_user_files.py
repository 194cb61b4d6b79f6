"""What is the user's own in an environment: under --force, under clean, and while a program has it open."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from envgen.install import in_use
from tests.conftest import snapshot
from tests.install.conftest import FOLDER, follow, names_in, offer_wheel, site_packages
from tests.install.test_sync import by_hand


@pytest.fixture
def installed(envgen, make, mirror):
    offer_wheel(mirror, "models", "1.0", {"models/__init__.py": "size = 1"})
    make('pip = ["models"]')
    envgen("install")


@pytest.fixture
def own(installed, prefix):
    """Files of the user's, by their paths."""
    site = site_packages(prefix)
    paths = [prefix / "checkpoints/1/best.ckpt", prefix / "bin/train", prefix / "etc/conda/activate.d/mine.sh"]
    paths += [prefix / "pip.conf", site / "mine.py", site / "models/weights.h5"]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("# mine\n")
    (prefix / "links").mkdir()
    (prefix / "links" / "data").symlink_to(Path.cwd())
    (prefix / "conda-meta" / "state").write_text(json.dumps({"env_vars": {"MINE": "kept"}}))
    return paths


def require_kept(prefix, own):
    assert [path.read_text() for path in own] == ["# mine\n"] * len(own)
    assert (prefix / "links" / "data").readlink() == Path.cwd()
    assert json.loads((prefix / "conda-meta" / "state").read_text())["env_vars"] == {"MINE": "kept"}


def patch(path):
    path.write_text("patched")
    os.utime(path, (2**32, 2**32))  # Later than the install, however coarse the file system's times.


@contextlib.contextmanager
def python_open(prefix):
    command = [prefix / "bin" / "python", "-B", "-c", "print(flush=True); input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        yield child
        child.communicate(b"\n")


def test_force_keeps_the_users_files_and_sets_aside_what_would_spoil_a_package(envgen, own, prefix):
    package = site_packages(prefix) / "models"
    patch(package / "__init__.py")
    (package / "stray.py").write_text("of another version")
    os.utime(site_packages(prefix) / "gast_stub.py", (2**32, 2**32))
    assert envgen.codes("install", "--force") == ["files-kept"]
    require_kept(prefix, own)
    assert ((package / "__init__.py").read_text(), (package / "stray.py").exists()) == ("size = 1", False)
    kept = {path.name: data for path, data in snapshot(prefix / "envgen-kept").items()}
    assert kept == {"__init__.py": b"patched", "stray.py": b"of another version"}
    assert names_in(prefix.parent) == {prefix.name}


def test_site_packages_may_be_a_link_to_another_disk(envgen, installed, make, prefix, tmp_path):
    site = site_packages(prefix)
    site.rename(tmp_path / "scratch")
    site.symlink_to(tmp_path / "scratch")
    (site / "mine.py").touch()
    envgen("sync", "--check")
    make('pip = ["rich"]')
    envgen("sync")
    envgen("sync", "--check")
    assert {"rich_stub.py", "mine.py"} <= names_in(tmp_path / "scratch")
    assert not (site / "models").exists()
    envgen("install", "--force")
    assert (tmp_path / "scratch" / "mine.py").exists()


def test_where_open_files_are_locked_nothing_changes_under_a_python(envgen, installed, make, prefix, monkeypatch):
    monkeypatch.setattr(in_use, "OPEN_FILES_ARE_LOCKED", True)
    with python_open(prefix) as python:
        make('pip = ["models", "rich"]')
        assert envgen.json("sync")["status"] == "updated"  # A new package replaces no file.
        make()
        before = snapshot(prefix)
        for command in (["sync"], ["install", "--force"]):
            [finding] = envgen.json(*command, status=1)["findings"]
            assert finding["code"] == "environment-open"
            assert f"(process {python.pid})" in finding["message"]
        assert snapshot(prefix) == before
    assert envgen.json("sync")["status"] == "updated"


def test_a_removal_that_is_stopped_halfway_leaves_no_file_of_the_old_version(envgen, make, mirror, prefix, monkeypatch):
    offer_wheel(mirror, "arrays", "1.0", {"arrays/__init__.py": "", "arrays/loaded.so": "", "arrays/old.py": ""})
    offer_wheel(mirror, "arrays", "2.0", {"arrays/__init__.py": ""})
    make('pip = ["arrays<2"]')
    envgen("sync")
    make('pip = ["arrays"]')
    unlink = Path.unlink

    def refuse_the_library(path, **options):
        if path.name == "loaded.so":
            raise PermissionError(13, "Access is denied", str(path))
        unlink(path, **options)

    with monkeypatch.context() as locked:
        locked.setattr(Path, "unlink", refuse_the_library)
        envgen("sync", status=1)
    assert envgen.codes("sync", "--check", status=1) == ["sync-unfinished"]
    envgen("sync")
    assert names_in(site_packages(prefix) / "arrays") == {"__init__.py"}


def test_clean_lists_asks_and_only_then_removes(envgen, installed, prefix):
    before = snapshot(Path.home())
    [listed] = envgen.json("clean", "--dry-run", "--cache")["environments"]
    assert (listed["prefix"], listed["status"]) == (str(prefix), "removable")
    assert listed["bytes"] == sum(map(len, snapshot(prefix).values()))
    assert "Nothing was removed" in envgen("clean", input="n\n").stdout
    assert "envgen clean --yes" in envgen("clean", input="", status=1).stderr
    refusal = envgen.json("clean", status=1)
    assert snapshot(Path.home()) == before
    assert follow(envgen, refusal)["environments"][0]["status"] == "removed"
    assert not names_in(prefix.parent)
    assert envgen.json("sync")["status"] == "created"


@pytest.mark.parametrize("command", ["install", "sync"])
def test_clean_leaves_the_users_files_and_names_the_packages_added_by_hand(envgen, installed, prefix, request, command):
    assert by_hand(prefix, "rich").returncode == 0
    own = request.getfixturevalue("own")
    told = envgen("clean", input="y\n").stderr
    assert told.index("added by hand: rich") < told.index("Remove these")
    assert not (prefix / "bin" / "python").exists()
    require_kept(prefix, own)
    envgen(command)
    envgen("sync", "--check")
    require_kept(prefix, own)


def test_clean_keeps_what_is_in_use_or_cannot_be_made_again(envgen, installed, prefix):
    stranger = prefix.with_name("stranger")
    (stranger / "conda-meta").mkdir(parents=True)
    before = snapshot(prefix)
    with python_open(prefix):
        assert "it is in use by" in envgen("clean", "--yes").stdout
        envgen("clean", "--yes", "--prefix", prefix, status=1)
    shutil.rmtree(FOLDER)
    assert "could not be made again" in envgen("clean", "--yes").stdout
    envgen("clean", "--yes", "--prefix", stranger, status=1)
    assert (snapshot(prefix), stranger.exists()) == (before, True)
    assert envgen.codes("clean", "--yes", "--name", prefix.name) == ["files-removed"]
    assert not prefix.exists()


def test_clean_takes_only_envgens_own_from_the_cache(envgen, installed, prefix):
    cache = Path.home() / ".cache" / "envgen"
    own = [cache / "notes.txt", cache / "pkgs" / "numpy-1.26.4-0.conda"]
    for path in own:
        path.touch()
    before = snapshot(prefix)
    envgen("clean", "--only-cache", "--yes")
    assert (set(snapshot(cache)), snapshot(prefix)) == (set(own), before)
