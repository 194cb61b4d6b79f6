"""A package that does not exist."""

import pytest

from tests.lock.common import MAKE, finding

pytestmark = pytest.mark.usefixtures("mirror")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (("--conda", "pandsa"), ("--conda", "pandas")),
        (("--conda", "tqmd=4.60"), ("--conda", "tqdm=4.60")),
        (("--pip", "tqmd[pretty]"), ("--pip", "tqdm[pretty]")),
        (("--pip", "TypeGaurd"), ("--pip", "typeguard")),
        (("--conda", "tzdata"), ("--conda", "python-tzdata")),
        (("--conda", "facefinder"), ("--pip", "facefinder")),
        (("--pip", "pythran"), ("--conda", "pythran")),
    ],
)
def test_the_first_hint_is_what_was_meant_and_can_be_locked(envgen, typed, meant):
    found = finding(envgen.json(*MAKE, "--pip", "rich", *typed, status=1), "package-conflict")
    assert "No such package exists" in found["message"]
    assert "TensorFlow" not in found["message"]
    assert " ".join(meant) in found["fix"].splitlines()[0].replace('"', "")
    envgen(*MAKE, "--pip", "rich", *meant)


@pytest.mark.parametrize(("flag", "source"), [("--conda", "--channel"), ("--pip", "--index")])
def test_with_nothing_near_no_name_is_made_up(envgen, flag, source):
    found = finding(envgen.json(*MAKE, flag, "zzyzx", status=1), "package-conflict")
    assert found["fix"].startswith(f"Check the spelling of zzyzx, or add the {source} that has it.")


def test_all_misspelt_conda_packages_are_told_at_once(envgen):
    found = finding(envgen.json(*MAKE, "--conda", "pandsa", "--conda", "tqmd", status=1), "package-conflict")
    assert "Did you mean pandas?" in found["message"]
    assert "Did you mean tqdm?" in found["message"]


def test_a_strangers_package_with_the_misspelt_name_is_not_fetched_or_offered(envgen, mirror):
    mirror.source("pandsa", "1.0")
    found = finding(envgen.json(*MAKE, "--conda", "pandsa", status=1), "package-conflict")
    assert "--pip" not in found["fix"]
    assert not [path for path in mirror.requests if path.endswith("pandsa-1.0.tar.gz")]


def test_a_missing_dependency_is_not_told_as_the_users_misspelling(envgen, mirror):
    mirror.pip("orphan", "1.0", "vanished")
    mirror.conda("orphan", "1.0", "vanished")
    for flag in ("--pip", "--conda"):
        message = finding(envgen.json(*MAKE, flag, "orphan", status=1), "package-conflict")["message"]
        assert "No such package exists" not in message
        assert "vanished" in message
