"""No edit passes from one environment to another, and a damaged cache is repaired."""

import os
from pathlib import Path

import pytest

from envgen.install import own_copies, state
from tests.install.conftest import offer_wheel, site_packages

LIBRARY = "original" * (own_copies.LARGE_BYTES // 8)
MODULE = "answer = 'original'\n" * 300


@pytest.fixture(autouse=True)
def made(make, mirror):
    mirror.conda("solver", "1.0", files={"lib/libsolver.so.1": LIBRARY, "etc/solver.conf": MODULE})
    offer_wheel(mirror, "kernels", "1.0", {"kernels/__init__.py": MODULE, "kernels/ops.so": LIBRARY + "."})
    make('conda = ["solver"]', 'pip = ["kernels"]')


def texts(prefix):
    return [prefix / "etc/solver.conf", site_packages(prefix) / "kernels/__init__.py"]


def libraries(prefix):
    return [prefix / "lib/libsolver.so.1", site_packages(prefix) / "kernels/ops.so"]


def overwrite(paths):
    """In place and at the same size, as only a hash can tell."""
    for path in paths:
        with path.open("r+") as file:
            file.write("PATCHED!")


def is_patched(path):
    return path.read_bytes().startswith(b"PATCHED!")


def cached():
    return [path for path in (Path.home() / ".cache").rglob("*") if path.is_file()]


@pytest.mark.parametrize("mode", ["hardlink", "symlink"])
def test_an_edit_reaches_neither_the_cache_nor_another_environment(envgen, mirror, tmp_path, monkeypatch, mode):
    monkeypatch.setenv("UV_LINK_MODE", mode)
    first, later = tmp_path / "first", tmp_path / "later"
    envgen("sync", "--prefix", first)
    overwrite(texts(first))
    assert not any(map(is_patched, cached()))
    mirror.requests.clear()
    envgen("sync", "--prefix", later)
    assert not any(map(is_patched, texts(later)))
    assert mirror.requests == []


@pytest.mark.parametrize("edited", ["first", "second"])
def test_a_library_that_is_overwritten_reaches_no_other_environment(envgen, tmp_path, edited):
    for name in ("first", "second"):
        envgen("sync", "--prefix", tmp_path / name)
    overwrite(libraries(tmp_path / edited))
    envgen("sync", "--prefix", tmp_path / "later")
    for name in ("first", "second", "later"):
        assert [is_patched(path) for path in libraries(tmp_path / name)] == [name == edited] * 2
    assert not any(map(is_patched, cached()))


def test_one_environment_has_the_large_files_at_no_cost_and_more_on_request(envgen, tmp_path, monkeypatch):
    def inodes(name, *options):
        envgen("install", "--prefix", tmp_path / name, *options)
        return {path.stat().st_ino for path in libraries(tmp_path / name)}

    first = inodes("first")
    if not first <= {path.stat().st_ino for path in cached()}:
        pytest.skip("This file system clones files, so nothing is linked.")
    assert inodes("first", "--force") == first
    assert not inodes("second") & first
    monkeypatch.setenv("ENVGEN_SHARE_FILES", "1")
    assert inodes("third") == first
    assert [path.stat().st_nlink for path in texts(tmp_path / "third")] == [1, 1]


def test_where_links_are_not_used_every_file_is_a_copy(envgen, prefix, monkeypatch):
    for module in ("conda_half", "wheel_cache"):
        monkeypatch.setattr(f"envgen.install.{module}.may_link", lambda: False)
    envgen("sync")
    assert [path.stat().st_nlink for path in libraries(prefix)] == [1, 1]


@pytest.mark.parametrize("mode", ["hardlink", "copy"])
def test_files_that_a_purge_took_from_both_places_come_back(envgen, mirror, prefix, tmp_path, monkeypatch, mode):
    monkeypatch.setenv("UV_LINK_MODE", mode)
    envgen("sync")
    lost = [*texts(prefix), *libraries(prefix)]
    for path in [*lost, *cached()]:
        if path.name in {each.name for each in lost}:
            path.unlink()
    assert {change["kind"] for change in envgen.json("sync")["changes"]} == {"damaged"}
    assert all(path.exists() for path in lost)
    mirror.requests.clear()
    envgen("sync", "--prefix", tmp_path / "later")
    assert all(path.exists() for path in libraries(tmp_path / "later"))
    assert mirror.requests == []


def test_with_no_network_a_purge_is_not_told_as_repaired(envgen, mirror, prefix):
    envgen("sync")
    for path in [texts(prefix)[1], *(path for path in cached() if path.name == "__init__.py")]:
        path.unlink()
    mirror.mode = "dead"
    envgen("sync", status=1)
    envgen("sync", "--check", status=1)


def test_a_file_that_the_first_release_gave_up_on_comes_back(envgen, prefix):
    envgen("sync")
    lost = texts(prefix)[1]
    lost.unlink()
    fields = vars(state.read_installed(prefix)) | {"absent": [lost.relative_to(prefix).as_posix()], "is_checked": False}
    state.write(prefix, state.Installed(**fields))
    envgen("sync")
    assert lost.exists()


def test_a_cache_that_was_only_touched_is_not_fetched_again(envgen, mirror, tmp_path):
    mirror.requests.clear()
    envgen("sync")
    for path in cached():
        if "archive-v0" in path.parts:
            os.utime(path, (1, 1))
    mirror.requests.clear()
    envgen("sync", "--prefix", tmp_path / "later")
    assert mirror.requests == []


@pytest.mark.parametrize("name", ["a [x] *?", "50% #1 & 'more'", 'José; "$HOME" {a,b}', "a:b=c@d!"])
def test_punctuation_in_the_caches_path(envgen, prefix, tmp_path, monkeypatch, name):
    monkeypatch.setenv("ENVGEN_CACHE_DIR", str(tmp_path / name))
    envgen("sync")
    assert [path.read_text() for path in texts(prefix)] == [MODULE, MODULE]
    envgen("clean", "--only-cache", "--yes")
    assert not list((tmp_path / name).rglob("*.so*"))
