"""Channels that fail, answer nonsense or come as shards. None may lead to a lock of other packages."""

import json
import tempfile
from pathlib import Path

import pytest
import zstandard

from envgen.host.cache import cache_folder
from envgen.lock import channels
from tests.conftest import snapshot
from tests.lock.common import MAKE, finding, locked, package

LOGIN_PAGE = b"<html>Log in</html>"


@pytest.fixture(autouse=True)
def pauses(monkeypatch, mirror):
    """The seconds that envgen would have waited."""
    waited = []
    monkeypatch.setattr(channels, "sleep", waited.append)
    return waited


@pytest.fixture
def lab(mirror):
    """The options for a channel that has a newer tqdm than conda-forge."""
    mirror.conda("tqdm", "4.70.0", "python", channel="lab")
    return (*MAKE, "--channel", f"{mirror.url}/lab", "--conda", "tqdm")


def at(start, answer):
    return lambda path: answer if path.startswith(start) else None


def refusal(envgen, *options):
    message = finding(envgen.json(*options, status=1), "lock-failed")["message"]
    assert "partial mirror" not in message
    return message


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((503, {}, b""), "HTTP 503"),
        ((500, {}, b""), "HTTP 500"),
        ((401, {}, b""), "HTTP 401"),
        ((403, {}, b""), "HTTP 403"),
        ((200, {}, LOGIN_PAGE), "login page"),
        ((200, {}, b'{"error": "Please log in"}'), "login page"),
        ((200, {}, b"[]"), "login page"),
        ((200, {}, b""), "cut off"),
        ((204, {}, b""), "cut off"),
        ((304, {}, b""), "cut off"),
        ((200, {}, b'{"packages": {"tqdm-4.70.0-0.tar.bz2": {"na'), "cut off"),
        ((200, {}, zstandard.compress(json.dumps({"packages": {}, "x": list(range(999))}).encode())[:-20]), "cut off"),
        ((200, {"Content-Length": 999}, b'{"packages": {}}'), "the connection failed"),
        ((302, {"Location": "/login/"}, b""), "login page"),
        ((302, {"Location": "/lab/linux-64/again"}, b""), "redirects without end"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)  # fmt: skip
def test_a_subdir_that_fails_stops_this_lock_and_not_the_next(envgen, mirror, lab, answer, words):
    mirror.files["/login/"] = LOGIN_PAGE
    mirror.fault = at("/lab/linux-64", answer)
    assert words in refusal(envgen, *lab)
    assert snapshot() == {}
    mirror.fault = lambda path: None
    envgen(*lab)
    assert locked()["conda:tqdm"] == "4.70.0"


@pytest.mark.parametrize("answer", [(503, {}, b""), (200, {}, LOGIN_PAGE)])
def test_a_cached_copy_neither_hides_a_failure_nor_suffers_from_it(envgen, mirror, lab, answer):
    envgen(*lab)
    mirror.fault = at("/lab/noarch", answer)
    assert "/lab (" in refusal(envgen, *lab, "--update")
    mirror.fault = lambda path: None
    mirror.statuses.clear()
    envgen(*lab, "--update")
    assert mirror.statuses.count(304) == 4


def test_a_subdir_is_not_missing_because_one_form_of_it_is(envgen, mirror, lab):
    mirror.fault = lambda path: (503 if path.endswith("json.zst") else 404, {}, b"") if "/lab/linux" in path else None
    assert "HTTP 503" in refusal(envgen, *lab)


def test_a_long_retry_after_is_told_and_not_waited_for(envgen, mirror, lab, pauses):
    mirror.fault = at("/lab/linux-64", (429, {"Retry-After": 3600}, b""))
    assert "HTTP 429, try again in 3600 s" in refusal(envgen, *lab)
    assert (pauses, sum(path.startswith("/lab/linux-64") for path in mirror.requests)) == ([], 1)


@pytest.mark.parametrize(("headers", "pause"), [({"Retry-After": 3}, 3), ({"Retry-After": "Fri, 31 Dec 2100 00:00:00 GMT"}, 0.5)])  # fmt: skip
def test_a_server_that_is_busy_for_a_moment_is_asked_again(envgen, mirror, lab, pauses, headers, pause):
    mirror.fault = lambda path: (429, headers, b"") if "/lab/linux-64" in path and not pauses else None
    envgen(*lab)
    assert (locked()["conda:tqdm"], pauses) == ("4.70.0", [pause])


def test_a_silent_server_is_waited_for_once(envgen, mirror, lab, monkeypatch):
    monkeypatch.setattr("envgen.host.network.SILENT_SECONDS", 0.2)
    mirror.mode = "stalling"
    assert "no answer for 0.2 s" in refusal(envgen, *lab)
    assert len(mirror.requests) == len(set(mirror.requests)) <= 4


@pytest.mark.parametrize("status", [404, 403])
def test_a_channel_may_have_only_noarch(envgen, mirror, status):
    """Storage such as S3 says 403 of all that it lacks."""
    mirror.conda("tool", "1.0", "python", channel="lab", subdirs=["noarch"])
    mirror.fault = lambda path: (status, {}, b"") if "/lab/" in path and path != "/lab/noarch/repodata.json" else None
    envgen(*MAKE, "--channel", f"{mirror.url}/lab", "--conda", "tool")
    assert package("tool").subdir == "noarch"


def test_a_channel_that_is_not_there_is_an_error(envgen, mirror, lab):
    mirror.fault = at("/lab", (404, {}, b""))
    assert "/lab (HTTP 404)" in refusal(envgen, *lab)


def test_compressed_repodata_is_preferred(envgen, mirror):
    plain = "/conda-forge/linux-64/repodata.json"
    mirror.files[f"{plain}.zst"] = zstandard.compress(mirror.content(plain))
    envgen(*MAKE)
    assert plain not in mirror.requests


@pytest.mark.parametrize("fault", [{"version": ["?"]}, {"depends": ["python >=>3 ["]}])
def test_an_entry_that_cannot_be_read_is_no_traceback(envgen, mirror, lab, fault):
    mirror.records["/lab/linux-64"]["tqdm-4.70.0-0.tar.bz2"] |= fault
    assert envgen.codes(*lab, status=1) in (["lock-failed"], ["package-conflict"])


def test_a_channel_in_a_folder(envgen, mirror, tmp_path):
    mirror.conda("tool", "1.0", "python", channel="lab")
    subdir = tmp_path / "José's channel" / "linux-64"
    subdir.mkdir(parents=True)
    (subdir / "repodata.json").write_bytes(mirror.content("/lab/linux-64/repodata.json"))
    envgen(*MAKE, "--channel", subdir.parent.as_uri(), "--conda", "tool")
    assert package("tool").url.startswith("file:")


@pytest.mark.parametrize("is_sharded", [False, True])
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: b"x" * len(data), lambda data: data[:-9]])
def test_a_damaged_cache_is_fetched_again(envgen, mirror, is_sharded, damage):
    mirror.is_sharded = is_sharded
    envgen(*MAKE)
    before = snapshot()
    for pattern in ("*.data", "*.shard", "*.note"):
        for path in (cache_folder() / "repodata").rglob(pattern):
            path.write_bytes(damage(path.read_bytes()))
        envgen(*MAKE, "--update")
        assert snapshot() == before


def test_the_cache_keeps_one_copy_of_a_channel_that_changes(envgen, mirror):
    envgen(*MAKE)
    mirror.conda("python", "3.10.20", "libc")
    envgen(*MAKE, "--update")
    assert (locked()["conda:python"], len(list((cache_folder() / "repodata").rglob("*.data")))) == ("3.10.20", 2)


def test_a_server_that_gives_no_etag_is_unpacked_only_when_it_changes(envgen, mirror):
    mirror.fault = lambda path: (200, {}, mirror.content(path)) if path.endswith("/repodata.json") else None
    envgen(*MAKE)
    copies = set(cache_folder().rglob("*.data"))
    envgen(*MAKE, "--update")
    assert set(cache_folder().rglob("*.data")) == copies
    mirror.conda("python", "3.10.20", "libc")
    envgen(*MAKE, "--update")
    assert locked()["conda:python"] == "3.10.20"


def test_shards_give_the_same_lock_and_are_fetched_once(envgen, mirror):
    mirror.conda("flake8", "5.0.4", "python >=3.6", subdirs=["noarch"])
    mirror.conda("flake8", "7.1.1", "python >=3.10.1", "gast", subdirs=["noarch"])
    envgen(*MAKE, "--conda", "flake8")
    whole = snapshot()
    mirror.is_sharded = True
    for is_first in (True, False):
        mirror.requests.clear()
        envgen(*MAKE, "--conda", "flake8", "--update")
        shards = [path for path in mirror.requests if path.endswith(".msgpack.zst") and "repodata" not in path]
        assert (snapshot(), locked()["conda:flake8"]) == (whole, "7.1.1")
        assert bool(shards) == is_first
        assert len(shards) < len({record["name"] for record in mirror.records["/conda-forge/linux-64"].values()})
        assert not [path for path in mirror.requests if "repodata.json" in path]


def test_a_channel_with_no_shards_may_need_packages_of_one_with_shards(envgen, mirror):
    mirror.is_sharded = True
    mirror.conda("tool", "1.0", "checker", channel="lab")
    mirror.fault = lambda path: (404, {}, b"") if path.startswith("/lab") and "msgpack" in path else None
    envgen(*MAKE, "--channel", f"{mirror.url}/lab", "--conda", "tool")
    assert "conda:typeguard" in locked()


@pytest.mark.parametrize("answer", [(404, {}, b""), (503, {}, b""), (200, {}, LOGIN_PAGE)])
def test_where_the_shards_fail_the_whole_repodata_serves(envgen, mirror, lab, answer):
    mirror.is_sharded = True
    mirror.fault = lambda path: answer if path.startswith("/lab") and "repodata" not in path else None
    envgen(*lab)
    assert locked()["conda:tqdm"] == "4.70.0"


def test_where_both_fail_the_channel_is_not_passed_over(envgen, mirror, lab):
    mirror.is_sharded = True
    mirror.fault = lambda path: (503, {}, b"") if path.startswith("/lab") and "repodata_shards" not in path else None
    assert "HTTP 503" in refusal(envgen, *lab)


def test_the_first_channel_that_has_a_name_supplies_it(envgen, mirror):
    mirror.conda("tqdm", "1.0", "python", channel="lab")
    options = (*MAKE, "--channel", f"{mirror.url}/lab")
    envgen(*options, "--conda", "tqdm")
    assert locked()["conda:tqdm"] == "1.0"
    found = finding(envgen.json(*options, "--conda", "tqdm>=4", status=1), "package-conflict")
    assert "the first channel that has its name" in found["message"]
    assert "--conda conda-forge::tqdm" in found["fix"]
    envgen(*options, "--conda", "conda-forge::tqdm")
    assert locked()["conda:tqdm"] == "4.60.0"


def test_an_old_copy_in_an_own_channel_does_not_block_the_stack(envgen, mirror):
    mirror.conda("cudnn", "8.0.4", channel="lab")
    mirror.conda("tqdm", "1.0", "python", channel="lab")
    envgen(*MAKE, "--channel", f"{mirror.url}/lab", "--conda", "tqdm")
    assert (locked()["conda:cudnn"], locked()["conda:tqdm"]) == ("8.1.0.77", "1.0")


def test_an_old_copy_in_a_public_channel_does_not_block_the_users_package(envgen, mirror):
    mirror.conda("tqdm", "1.0", "python", channel="maker")
    envgen(*MAKE, "--channel", "maker", "--conda", "tqdm>=4")
    assert locked()["conda:tqdm"] == "4.60.0"


@pytest.mark.parametrize("name", ["[x]", "José Pérez 李", "a#b%20c?d", "it's (a,b);{c}&$HOME=*"])
def test_any_name_will_do_for_the_cache_and_the_temporary_folder(envgen, mirror, monkeypatch, tmp_path, name):
    options = (*MAKE, "--conda", "pandas", "--pip", "facefinder", "--update")
    envgen(*options)
    before = snapshot()
    folder = Path(tmp_path, name)
    folder.mkdir()
    monkeypatch.setenv("ENVGEN_CACHE_DIR", str(folder / "cache"))
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    for is_sharded in (False, False, True):
        mirror.is_sharded = is_sharded
        envgen(*options)
        assert snapshot() == before
