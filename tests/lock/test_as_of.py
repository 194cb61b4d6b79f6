"""--as-of: packages of the project's own time."""

import pytest

from tests.conftest import snapshot
from tests.lock.common import MAKE, finding, locked, package

STACK = (*MAKE, "--tensorflow", "2.10.1", "--python", "3.10")
DATED = (*STACK, "--as-of", "2020-06-01")
LATE = "generated/cpu-tf2.21"
DAYS = {"1.0": "2019-01-01", "2.0": "2020-06-01", "3.0": "2020-06-02", "4.0": "2022-01-01", "5.0": "2025-01-01"}


@pytest.fixture(autouse=True)
def releases(mirror):
    for version, day in DAYS.items():
        mirror.pip("plots", version, "colours", day=day)
        mirror.pip("colours", version, day=day)


def test_the_day_holds_for_packages_and_their_dependencies_until_it_changes(envgen):
    def versions(*options):
        envgen(*STACK, "--pip", "plots", *options)
        return package("plots").version, package("colours").version

    assert versions() == ("5.0", "5.0")
    assert versions("--as-of", "2020-06-01") == ("2.0", "2.0")
    assert versions("--as-of", "2023-01-01") == ("4.0", "4.0")
    assert versions("--as-of", "none") == ("5.0", "5.0")


def test_a_dated_lock_comes_out_the_same_later(envgen, mirror):
    envgen(*DATED, "--pip", "plots")
    before = snapshot()
    mirror.pip("plots", "2.1", day="2026-01-01")
    envgen("make", "--update")
    assert snapshot() == before


def test_a_package_that_is_added_later_is_of_the_day_too(envgen):
    envgen(*DATED)
    envgen(*DATED, "--pip", "plots")
    assert (package("plots").version, package("colours").version) == ("2.0", "2.0")


@pytest.mark.parametrize(("asked", "version"), [("colours>2", "3.0"), ("colours==4.0", "4.0")])
def test_what_must_be_later_moves_least_and_alone(envgen, asked, version):
    report = envgen.json(*DATED, "--pip", "plots", "--pip", asked)
    assert (package("plots").version, package("colours").version) == ("2.0", version)
    assert f"colours {version}" in finding(report, "after-the-date")["message"]


def test_what_only_a_later_framework_needs_is_of_the_frameworks_day(envgen, mirror):
    del mirror.projects["/simple/tensorflow-gpu/"]
    mirror.pip("tensorflow-gpu", "2.10.1", "colours", day="2022-11-16")
    envgen(*DATED)
    assert package("colours").version == "4.0"
    envgen(*DATED, "--pip", "plots", "--update")
    assert package("colours").version == "2.0"


def test_a_compiled_package_moves_to_its_first_wheel_for_this_python(envgen, mirror):
    mirror.source("fast", "1.0", day="2020-01-01")
    for version, tag, day in [
        ("1.0", "cp37-cp37m", "2020-01-01"),
        ("2.0", "cp310-cp310", "2021-11-01"),
        ("3.0", "cp310-cp310", "2024-01-01"),
    ]:
        mirror.pip("fast", version, tags=[f"{tag}-manylinux2014_x86_64"], day=day)
    envgen(*DATED, "--pip", "fast")
    assert package("fast").version == "2.0"


def test_a_source_archive_is_built_with_the_tools_of_the_day(envgen, mirror):
    mirror.source("oldie", "1.0", day="2019-05-05")
    envgen(*DATED, "--pip", "oldie")
    assert package("oldie").tools_as_of == "2020-06-01"


def test_condas_packages_go_by_the_days_of_their_releases(envgen, mirror):
    for version in DAYS:
        mirror.conda("plots", version, "python", "colours")
        mirror.conda("colours", version, "python 3.7.*" if version < "3" else "python")
    report = envgen.json(*DATED, "--conda", "plots")
    assert (locked()["conda:plots"], locked()["conda:colours"]) == ("2.0", "3.0")
    assert "colours 3.0" in finding(report, "after-the-date")["message"]


def test_an_index_that_refuses_names_which_only_conda_has_does_no_harm(envgen, mirror):
    mirror.fault = lambda path: (403, {}, b"") if path.startswith("/simple/pandas") else None
    envgen(*DATED, "--conda", "pandas")
    assert package("pandas").version == "2.2.0"


def test_an_index_without_dates_is_an_error_that_says_so(envgen, mirror):
    mirror.pip("undated", "1.0", day=None)
    assert "undated" in finding(envgen.json(*DATED, "--pip", "undated", status=1), "no-upload-dates")["message"]
    envgen(*DATED, "--pip", "undated==1.0")


@pytest.mark.parametrize("requirement", ["frames", "frames==1.0"])
def test_a_wheel_whose_requirements_cannot_be_parsed_is_still_that_of_its_date(envgen, mirror, requirement):
    mirror.pip("frames", "1.0", "colours>=2011k", day="2019-01-01")
    mirror.pip("frames", "2.0", "colours", day="2021-01-01")
    report = envgen.json(*DATED, "--pip", requirement)
    assert "frames 1.0" in finding(report, "old-metadata")["message"]
    assert (package("frames").version, set(package("frames").depends)) == ("1.0", {"colours"})


@pytest.mark.parametrize("setuptools", ["41.0", "80.0"])
def test_a_source_archive_is_asked_with_the_days_tools_and_then_with_todays(envgen, mirror, setuptools):
    mirror.projects.pop("/simple/setuptools/", None)
    mirror.pip("setuptools", "41.0", day="2019-04-01")
    mirror.pip("setuptools", "80.0", day="2025-04-01")
    mirror.source_for(f"tints{setuptools[0]}", "1.1", setuptools)
    assert "unbuilt-source" not in envgen.codes(*DATED, "--pip", f"tints{setuptools[0]}")
    assert package(f"tints{setuptools[0]}").tools_as_of == "2020-06-01"
    assert package("setuptools").manager == "conda"


@pytest.fixture
def late_stack(mirror):
    """One that sets no bound on setuptools."""
    mirror.pip("tensorflow-cpu", "2.21.0")
    mirror.pip("tensorboard", "2.21.0")
    mirror.projects.pop("/simple/setuptools/", None)
    for version, day in {"41.0": "2019-04-01", "80.0": "2025-04-01", "90.0": "2026-12-01"}.items():
        mirror.pip("setuptools", version, day=day)
        mirror.conda("setuptools", version, "python")
    return ("make", "--gpu", "none", "--tensorflow", "2.21.0", "--python", "3.10", "--as-of", "2020-06-01")


def test_condas_setuptools_is_no_later_than_the_framework(envgen, late_stack):
    envgen(*late_stack)
    assert locked(LATE)["conda:setuptools"] == "80.0"


def test_todays_tools_stay_out_of_the_lock(envgen, mirror, late_stack):
    for records in mirror.records.values():  # As with a late Python, conda brings no setuptools.
        for record in records.values():
            record["depends"] = [name for name in record["depends"] if name != "setuptools"]
    mirror.pip("board", "1.0", "setuptools")
    mirror.source_for("shades", "1.1", "90.0")
    envgen(*late_stack, "--pip", "shades", "--pip", "board")
    assert locked(LATE)["pip:setuptools"] == "41.0"
