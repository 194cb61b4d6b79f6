"""A Python that is too new for the user's packages."""

from pathlib import Path

import pytest

from tests.lock.common import MAKE, finding, package

ON_37 = ["cp37-cp37m-manylinux2014_x86_64"]


@pytest.fixture(autouse=True)
def releases(mirror):
    mirror.pip("tokens", "1.0", tags=ON_37, day="2020-01-01")
    mirror.source("tokens", "1.0", day="2020-01-01")
    mirror.pip("models", "4.0", "tokens", day="2020-02-01")
    mirror.pip("engine", "0.1", day="2018-01-01")
    mirror.pip("engine", "2.0", tags=ON_37, day="2020-01-01")


def python():
    return package("python").version


def test_a_dependency_that_would_be_compiled_gets_the_python_of_its_wheels(envgen):
    report = envgen.json(*MAKE, "--pip", "models")
    assert (python(), package("tokens").is_source) == ("3.7.12", False)
    assert "tokens 1.0 was made for Python 3.7" in finding(report, "limit-added")["message"]
    envgen(*MAKE, "--pip", "models", "--check")


@pytest.mark.parametrize("requirement", ["engine", "engine==2.0"])
def test_a_package_gets_its_python_and_neither_an_ancient_release_nor_a_refusal(envgen, requirement):
    envgen(*MAKE, "--pip", requirement)
    assert (python(), package("engine").version) == ("3.7.12", "2.0")


def test_a_typed_python_stays_and_the_user_is_warned(envgen):
    report = envgen.json(*MAKE, "--python", "3.10", "--pip", "models", "--pip", "engine")
    assert python() == "3.10.14"
    assert "--python 3.7" in finding(report, "no-wheel")["fix"]
    assert "engine 0.1 is years older than 2.0" in finding(report, "old-release")["message"]


def test_another_package_does_not_move_the_python_of_a_lock(envgen):
    envgen(*MAKE)
    assert "no-wheel" in envgen.codes(*MAKE, "--pip", "models")
    assert python() == "3.10.14"


def test_the_older_python_stays_when_a_package_is_added(envgen):
    envgen(*MAKE, "--pip", "models")
    envgen(*MAKE, "--pip", "models", "--pip", "rich")
    assert python() == "3.7.12"


def test_a_release_from_after_the_framework_is_not_missed(envgen, mirror):
    mirror.pip("plots", "1.0", day="2022-06-01")
    mirror.pip("plots", "2.0", "numpy>=2", day="2025-06-01")
    assert envgen.codes(*MAKE, "--pip", "plots") == []


def test_nothing_is_said_of_the_stack_that_was_given_up(envgen):
    unproven = '[matrix.platforms.linux-64]\ncards_unproven = "nobody has tried"\n'
    Path("envgen.toml").write_text(unproven)
    message = finding(envgen.json(*MAKE, "--pip", "engine"), "unproven")["message"]
    assert "Python 3.7" in message
