"""Searching the releases of a package, and what the index and the cache may do to that."""

import gzip
import io
import itertools
import random
import tarfile
import tracemalloc
import zipfile
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.lock.downloads import stated_requirements
from envgen.lock.lockfile import Locked
from envgen.releases import archive
from envgen.releases.lookup import Lookup
from tests.releases.index import PackageIndex

CODE = {"y": "x = 1", "n": "", "?": "from other import *"}
NUMBERS = itertools.count()


def history(index, answers, name="p"):
    """Release 1.N has p.x, lacks it, or hides it."""
    for minor, answer in enumerate(answers):
        index.wheel(name, f"1.{minor}.0", {"p.py": CODE[answer]})


@pytest.mark.parametrize(
    ("answers", "versions", "bound"),
    [
        ("yyynnn", "<1.3", "<1.3"),
        ("nnyyyn", ">=1.2,<1.5", "<1.5"),
        ("yy??nn", "<1.4", "<1.4"),
        ("yyn???n", "<1.2", "<1.2"),
        ("n" * 17 + "yy" + "n" * 21, ">=1.17,<1.19", "<1.19"),
        ("yyyy", "", None),
        ("yyy?", "", None),
        ("??nn", "None", None),
        ("nnnn", "None", None),
    ],
)
def test_ranges_and_the_bound_for_the_newest(index, answers, versions, bound):
    history(index, answers)
    lookup = Lookup()
    assert str(lookup.versions_with("p", "p.x")) == versions
    assert lookup.bound_for(lookup.releases("p")[-1], "p.x") == bound


def test_a_name_that_came_back_and_one_that_came_later(index):
    history(index, "yynnyy")
    history(index, "nnyy", "q")
    lookup = Lookup()
    assert lookup.bound_for(lookup.release("p", "1.2"), "p.x") == "!=1.2.*,!=1.3.*"
    assert str(lookup.versions_with("p", "p.x", near=Version("1.2"))) == "<1.2 or >=1.4"
    assert lookup.bound_for(lookup.release("q", "1.0"), "p.x") == ">=1.2"


@settings(max_examples=25)
@given(answers=st.text("yn?", min_size=1, max_size=9), start=st.integers(0, 8))
def test_a_bound_leaves_the_chosen_release_and_keeps_one_that_has_the_name(index, answers, start):
    name, start = f"p{next(NUMBERS)}", start % len(answers)
    history(index, answers, name)
    lookup = Lookup()
    bound = lookup.bound_for(lookup.releases(name)[start], "p.x")
    assert bool(bound) == (answers[start] == "n" and "y" in answers)
    if bound:
        allowed = [minor for minor in range(len(answers)) if f"1.{minor}.0" in SpecifierSet(bound)]
        assert start not in allowed
        assert "y" in [answers[minor] for minor in allowed]


def test_a_search_reads_few_releases(index):
    history(index, "y" * 70 + "n" * 58)
    assert str(Lookup().versions_with("p", "p.x")) == "<1.70"
    assert len(index.requests) < 14


@pytest.mark.parametrize("has_json", [True, False])
def test_yanked_releases_and_pre_releases_are_read_only_when_chosen(index, has_json):
    index.has_json = has_json
    index.wheel("p", "1.0", {"p.py": "x = 1"}, python=">=3.8")
    index.wheel("p", "2.0", {"p.py": ""}, yanked=True)
    index.wheel("p", "2.0.1", {"p.py": ""})
    index.wheel("p", "3.0rc1", {"p.py": "x = 1"})
    lookup = Lookup()
    first, second = lookup.releases("P")
    assert (first.date, first.supports(Version("3.7"))) == ((date(2020, 1, 1), False) if has_json else (None, True))
    assert lookup.bound_for(second, "p.x") == lookup.bound_for(lookup.release("p", "2.0"), "p.x") == "<2.0"
    assert lookup.has(lookup.release("p", "3.0rc1+local"), "p.x") == "yes"


@pytest.mark.parametrize("has_ranges", [True, False])
def test_of_a_large_wheel_little_is_fetched(index, has_ranges):
    index.has_ranges = has_ranges
    index.wheel("p", "1.0", {"p.py": "x = 1", "weights": "w" * 4_000_000})
    lookup = Lookup()
    assert lookup.has(lookup.release("p", "1.0"), "p.x") == "yes"
    assert (index.bytes_sent < 600_000) == has_ranges


def test_the_cache_answers_again_and_offline(index):
    history(index, "yynn")
    assert str(Lookup().versions_with("p", "p.x")) == "<1.2"
    index.requests.clear()
    assert str(Lookup().versions_with("p", "p.x")) == "<1.2"
    offline = Lookup(offline=True)
    assert str(offline.versions_with("p", "p.x")) == "<1.2"
    assert offline.versions_with("q", "q.x") is None
    assert (list(offline.unchecked), index.requests) == (["q"], [])


def test_a_damaged_cache_heals(index, tmp_path):
    history(index, "yn")
    Lookup().versions_with("p", "p.x")
    for path in (tmp_path / "cache").rglob("*"):
        if path.is_file():
            path.write_bytes(b"[1")
    assert Lookup().versions_with("p", "p.x") is None
    assert str(Lookup().versions_with("p", "p.x")) == "<1.1"


def test_a_release_that_cannot_be_fetched_puts_no_limit_in_the_wrong_place(index):
    history(index, "yyynn")
    del index.files["p-1.3.0-py3-none-any.whl"]
    lookup = Lookup()
    assert lookup.bound_for(lookup.release("p", "1.4"), "p.x") is None
    assert "404" in lookup.unchecked["p"]


def test_a_dead_index_is_no_failure(index):
    index.shutdown()
    index.server_close()
    lookup = Lookup()
    assert lookup.releases("p") == lookup.releases("q") == []
    assert list(lookup.unchecked) == ["p", "q"]


@pytest.mark.parametrize(("status", "found"), [(200, 1), (401, 0), (403, 0)])
def test_only_an_index_that_lacks_a_package_passes_it_on(index, monkeypatch, status, found):
    history(index, "y")
    with PackageIndex() as private:
        private.status = status
        monkeypatch.setenv("UV_INDEX", f"{private.url}/simple")
        assert len(Lookup().releases("p")) == len(index.requests) == found
        private.shutdown()


def test_the_cache_holds_no_secret(index, monkeypatch, tmp_path):
    token = "a1B2c3D4e5F6g7H8i9J0k1L2"
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url.replace("//", "//ada:s3cr3t@") + f"/{token}/simple")
    history(index, "yn")
    assert str(Lookup().versions_with("p", "p.x")) == "<1.1"
    assert None not in index.logins
    assert all(token in path for path in index.requests)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "cache").rglob("*") if path.is_file())
    assert b"s3cr3t" not in stored
    assert token.encode() not in stored


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as file:
        for name, data in files.items():
            file.writestr(name, data)
    return buffer.getvalue()


def tar_header(size, kind):
    member = tarfile.TarInfo("p-1.0/p.py")
    member.size, member.type = size, kind
    return gzip.compress(member.tobuf(tarfile.GNU_FORMAT) + bytes(30_000_000), 1)


WHEEL, SOURCE = "p-1.0-py3-none-any.whl", "p-1.0.tar.gz"
BAD = {
    "noise": (WHEEL, lambda: random.Random(1).randbytes(5000)),
    "empty": (WHEEL, lambda: b""),
    "cut short": (WHEEL, lambda: zipped({"p.py": "x = 1"})[20:]),
    "a huge file": (WHEEL, lambda: zipped({"p.py": b" " * 30_000_000})),
    "another compression": (WHEEL, lambda: zipped({"p.py": "x = 1"}, zipfile.ZIP_BZIP2)),
    "a huge list of files": (WHEEL, lambda: zipped({f"{n}{'n' * 60_000}": "" for n in range(150)})),
    "deep nesting": (WHEEL, lambda: zipped({"p.py": "y = " + "-" * 100_000 + "1"})),
    "no gzip": (SOURCE, lambda: b"<html>"),
    "a huge member": (SOURCE, lambda: tar_header(10**12, tarfile.REGTYPE)),
    "a huge header": (SOURCE, lambda: tar_header(30_000_000, tarfile.XHDTYPE)),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_archive_is_unknown_in_bounded_memory(index, case):
    filename, make = BAD[case]
    index.offer("p", filename, make())
    lookup = Lookup()
    release = lookup.release("p", "1.0")
    tracemalloc.start()
    try:
        assert lookup.has(release, "p.x") == "unknown"
        assert lookup.needs(release) == {}
        assert tracemalloc.get_traced_memory()[1] < 15_000_000
    finally:
        tracemalloc.stop()


def test_without_range_requests_a_download_has_a_limit(index, monkeypatch):
    monkeypatch.setattr(archive, "MAX_DOWNLOAD_BYTES", 1000)
    index.has_ranges = False
    index.wheel("p", "1.0", {"p.py": "x = 1", "weights": "w" * 2000})
    lookup = Lookup()
    assert lookup.has(lookup.release("p", "1.0"), "p.x") == "unknown"
    assert "too large" in lookup.unchecked["p"]


@pytest.mark.parametrize("case", [*BAD, "a gzip that is cut short"])
def test_a_lock_reads_a_bad_source_archive_in_bounded_memory(tmp_path, case):
    make = BAD[case][1] if case in BAD else lambda: tar_header(1000, tarfile.REGTYPE)[:60]
    (file := tmp_path / "p-1.0.tar.gz").write_bytes(make())
    tracemalloc.start()
    try:
        assert stated_requirements(Locked(manager="pip", name="p", version="1.0", url=file.as_uri(), sha256="")) is None
        assert tracemalloc.get_traced_memory()[1] < 25_000_000
    finally:
        tracemalloc.stop()
