"""A framework's dependencies stay at the versions that it was tested with, unless something needs newer ones."""

import pytest

from envgen.lock.job import LockJob
from envgen.make import locking
from tests.lock.common import MAKE, package

STACK = (*MAKE, "--tensorflow", "2.10.1", "--python", "3.10", "--pip", "wire", "--pip", "cable")


@pytest.fixture(autouse=True)
def limits(mirror, monkeypatch):
    for name in ("wire", "cable"):
        mirror.pip(name, "1.5", day="2022-01-01")
        mirror.pip(name, "2.0", day="2024-06-01")
    tested = {"wire": "<2", "cable": "<2"}
    monkeypatch.setattr(locking, "LockJob", lambda **fields: LockJob(**fields | {"tested": tested}))
    return tested


def warnings(report):
    return [found["message"] for found in report["findings"] if "is untested" in found["message"]]


def versions(*names):
    return [package(name).version for name in names]


@pytest.mark.parametrize("day", ["none", "2024-12-01"])
def test_a_new_lock_stays_under_the_limits(envgen, day):
    assert warnings(envgen.json(*STACK, "--as-of", day)) == []
    assert versions("wire", "cable") == ["1.5", "1.5"]


@pytest.mark.parametrize("asked", ["wire>=2", "modem"])
def test_only_what_must_goes_higher_with_a_warning(envgen, mirror, asked):
    mirror.pip("modem", "1.0", "wire>=2")
    [warning] = warnings(envgen.json(*MAKE, "--pip", "cable", "--pip", asked))
    assert warning.startswith("wire 2.0 is untested")
    assert versions("wire", "cable") == ["2.0", "1.5"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("2024-03-01", "2024-07-01", ["1.0", "1.5"]),
        ("2019-01-01", "2024-07-01", ["3.0", "2.0"]),
        ("", "", ["3.0", "2.0"]),
    ],
)
def test_another_package_steps_back_but_not_to_an_ancient_release(envgen, mirror, old, new, expected):
    mirror.pip("modem", "1.0", day=old)
    mirror.pip("modem", "3.0", "wire>=2", day=new)
    envgen(*STACK, "--pip", "modem")
    assert versions("modem", "wire", "cable") == [*expected, "1.5"]


@pytest.mark.parametrize(("needs", "expected"), [("wire", "1.5"), ("wire >=2", "2.0")])
def test_the_limits_hold_for_what_conda_supplies(envgen, mirror, needs, expected):
    mirror.conda("wire", "1.5", "python")
    mirror.conda("wire", "2.0", "python")
    mirror.conda("notebook", "1.0", "python", needs)
    report = envgen.json(*MAKE, "--conda", "notebook")
    assert (package("wire").manager, package("wire").version) == ("conda", expected)
    assert len(warnings(report)) == (expected == "2.0")


def test_a_limit_does_not_cost_a_compiler(envgen, mirror, limits):
    mirror.source("native", "1.0")
    mirror.pip("native", "2.0", tags=["cp310-cp310-manylinux_2_17_x86_64"])
    limits["native"] = "<2"
    envgen(*STACK, "--pip", "native")
    assert versions("native", "wire") == ["2.0", "1.5"]


def test_the_versions_of_an_existing_lock_stay(envgen, limits):
    del limits["wire"]
    envgen(*STACK)
    limits["wire"] = "<2"
    assert warnings(envgen.json(*STACK, "--pip", "rich")) == []
    assert versions("wire", "rich") == ["2.0", "13.0.0"]


def test_an_old_package_that_has_no_newer_release_costs_no_second_solve(envgen, mirror, limits):
    limits["setuptools"] = "<70"
    assert envgen(*STACK, "--pip", "rich", "--conda", "tqdm", "--verbose").output.count("resolving the pip") == 1


def test_a_package_of_condas_does_not_step_back_a_major_version(envgen, mirror):
    for version, needs in [("1.5", "wire"), ("2.0", "wire >=2")]:
        mirror.conda("wire", version, "python")
        mirror.conda("notebook", version, "python", needs)
    envgen(*MAKE, "--conda", "notebook")
    assert versions("notebook", "wire") == ["2.0", "2.0"]
