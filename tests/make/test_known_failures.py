"""Folders that an earlier envgen wrote, before a cap was known."""

import re
from pathlib import Path

import pytest

from envgen.facts.matrix import CONSTRAINTS
from envgen.lock.lockfile import packages_of, versions_in
from envgen.project.folder import Folder
from envgen.project.known_failures import failures_in_lock, known_failures
from tests.conftest import ROOT, snapshot
from tests.project.stored import conda, pip, write_lock
from tests.project.test_formats import open_stored
from tests.proof.unlimited import without_tested_limits


@pytest.fixture
def make_without_cap(envgen, tmp_path, monkeypatch):
    """Runs `make` as an envgen that knew neither a cap nor any tested version."""

    def make(cap, *options):
        text, count = re.subn(rf"\[constraints\.{cap}\]\n(.+\n)+", "", CONSTRAINTS.read_text(encoding="utf-8"))
        assert count == 1
        (tmp_path / "matrix.toml").write_text(text, encoding="utf-8")
        with monkeypatch.context() as patch, without_tested_limits():
            patch.setattr("envgen.facts.matrix.CONSTRAINTS", tmp_path / "matrix.toml")
            return Path(envgen.json("make", *options)["environments"][0]["directory"])

    return make


@pytest.mark.parametrize("numpy", [pip("numpy", "2.6.0"), conda("numpy", "2.6.1"), pip("numpy", "2.7.0rc1")])
def test_a_lock_that_breaks_a_cap_is_named_once(make_without_cap, matrix, numpy):
    path = make_without_cap("numpy-builtins", "--gpu", "h100", "--no-lock")
    write_lock(path, numpy)
    (finding,) = known_failures(matrix, Folder(path), "envgen make")
    assert (finding.code, finding.severity, finding.fix) == ("numpy-too-new", "error", "envgen make")
    assert f"conda-lock.yml has numpy {numpy['version']}" in finding.message


@pytest.mark.parametrize(
    ("options", "fails"),
    [
        ("", True),
        ("--pip numpy>=2", True),
        ("--conda numpy", True),
        ("--pip numpy<2.3;sys_platform=='win32'", True),
        ("--pip numpy<2.3", False),
        ("--conda numpy=2.2", False),
        ("--python 3.11", False),  # NumPy 2.6 does not run on it.
        ("--tensorflow 2.19", False),  # Its own requirements hold NumPy back.
    ],
)
def test_an_environment_yml_fails_only_where_conda_could_pass_the_cap(make_without_cap, matrix, options, fails):
    path = make_without_cap("numpy-builtins", "--gpu", "h100", "--no-lock", *options.split())
    write_lock(path, pip("numpy", "2.2.0"))
    assert failures_in_lock(matrix, Folder(path)) == []
    assert ["conda env create" in finding.message for finding in known_failures(matrix, Folder(path))] == [True] * fails


@pytest.mark.parametrize("project", sorted(ROOT.glob("tests/formats/[0-9]*")), ids=lambda path: path.name)
def test_the_stored_projects_hold_nothing_that_fails(envgen, matrix, project):
    open_stored(project)
    folders = [Folder(path) for path in Path("generated").iterdir()]
    assert [known_failures(matrix, folder) for folder in folders] == [[]] * len(folders) != []


def test_check_tells_of_it_and_make_moves_only_that_package(envgen, mirror, make_without_cap):
    options = ["--gpu", "rtx3080", "--pip", "rich"]
    path = make_without_cap("numpy-abi", *options)
    before, files = {package.name: package.version for package in Folder(path).packages}, snapshot()
    assert before["numpy"] == "2.2.0"
    mirror.pip("rich", "13.0.1")

    assert "numpy-too-new" in envgen.codes("make", *options, "--check", status=1)
    assert snapshot() == files
    assert "numpy 2.2.0" in envgen("make", *options).output
    after = {package.name: package.version for package in Folder(path).packages}
    assert {name for name in before | after if before.get(name) != after.get(name)} == {"numpy", "envgen-runtime"}
    assert after["numpy"] == "1.26.4"
    assert envgen.codes("make", *options, "--check") == []


def test_the_quick_reading_of_a_lock_agrees_with_yaml():
    locks = [path.read_text(encoding="utf-8") for path in (ROOT / "tests" / "formats").rglob("stored-lock.txt")]
    assert locks
    for lock in locks:
        assert set(versions_in(lock)) == {(package.name, package.version) for package in packages_of(lock)}
