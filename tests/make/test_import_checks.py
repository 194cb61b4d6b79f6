"""make reads the releases that it has locked, so that they can be imported together."""

import shlex
from pathlib import Path

import pytest

from envgen.model.wheel import build_wheel
from envgen.project.folder import Folder
from tests.conftest import AMPERE, snapshot

MAKE = ("make", "--gpu", "rtx3080")


def release(mirror, name, version, day, code, *requires, index="simple"):
    metadata = "".join(f"Requires-Dist: {text}\n" for text in requires)
    wheel = build_wheel(name, version, {f"{name}/__init__.py": code}, metadata)
    mirror._offer(index, name, wheel.file, wheel.data, day)


@pytest.fixture
def index(mirror):
    """hub 0.3 drops a name, which painter stops importing in 2.0."""
    release(mirror, "hub", "0.1", "2020-01-01", "def cached_download(): pass\ndef download(): pass")
    release(mirror, "hub", "0.2", "2021-01-01", "def cached_download(): pass\ndef download(): pass")
    release(mirror, "hub", "0.3", "2023-01-01", "def download(): pass")
    release(mirror, "painter", "1.0", "2020-02-01", "from hub import cached_download", "hub")
    release(mirror, "painter", "2.0", "2023-02-01", "from hub import download", "hub")
    release(mirror, "painter", "3.0", "2023-03-01", "from hub import download", "hub")
    return mirror


def locked(name):
    return next(package.version for package in Folder(AMPERE).packages if package.name == name)


def test_an_old_pin_gets_a_neighbour_that_it_can_import(envgen, index):
    command = (*MAKE, "--pip", "painter==1.0")
    assert "Using hub<0.3. painter 1.0 imports hub.cached_download" in envgen(*command).output
    assert locked("hub") == "0.2"
    assert "- hub<0.3  # painter 1.0 imports" in Folder(AMPERE).environment

    before, index.mode = snapshot(), "dead"
    envgen(*command, "--check")
    envgen(*command)
    assert snapshot() == before


def test_the_bound_stays_while_the_release_does(envgen, index):
    envgen(*MAKE, "--pip", "painter==1.0")
    envgen("add", "--pip", "rich")
    assert "hub<0.3" in Folder(AMPERE).environment
    envgen("make", "--check")
    envgen("add", "--pip", "painter>=2")
    assert "hub<0.3" not in Folder(AMPERE).environment


def test_where_the_neighbour_is_pinned_the_package_moves_up(envgen, index):
    envgen(
        *MAKE,
        "--tensorflow",
        "2.10.1",
        "--python",
        "3.10",
        "--as-of",
        "2022-10-01",
        "--pip",
        "painter",
        "--pip",
        "hub==0.3",
    )
    assert (locked("painter"), locked("hub")) == ("2.0", "0.3")


def test_two_typed_pins_that_cannot_be_imported_together_are_refused(envgen, index):
    finding = envgen.json(*MAKE, "--pip", "painter==1.0", "--pip", "hub==0.3", status=1)["findings"][-1]
    assert ("cached_download" in finding["message"], snapshot()) == (True, {})
    commands = finding["fix"].splitlines()
    assert len(commands) == 2
    for command in commands:
        envgen(*shlex.split(command)[1:])


def test_a_package_that_nobody_asked_for_gets_a_warning(envgen, index):
    release(index, "studio", "1.0", "2023-01-02", "", "painter==1.0", "hub==0.3")
    assert envgen.codes(*MAKE, "--pip", "studio") == ["package-conflict"]


def test_a_name_in_the_code_bounds_any_package_and_is_recorded(envgen, index):
    Path("requirements.txt").write_text("tensorflow==2.10.1\nhub\n")
    Path("train.py").write_text("import tensorflow\nfrom hub import cached_download\n")
    command = (*MAKE, "--from", ".", "--as-of", "2023-06-01")
    envgen(*command)
    assert locked("hub") == "0.2"

    before, index.mode = snapshot(), "dead"
    envgen(*command, "--check")
    envgen(*command)
    envgen("make", "--check")
    assert snapshot() == before


def test_a_private_package_is_not_looked_up_on_the_public_index(envgen, index):
    private = f"painter @ {index.url}/simple/files/painter-1.0-py3-none-any.whl"
    envgen(*MAKE, "--pip", private)
    assert "/simple/painter/" not in index.requests


def test_a_stack_alone_is_not_looked_up(envgen, index):
    assert "imported from them" not in envgen(*MAKE).output
