"""The upper limits at the versions that the proofs ran with, on a table of the tests' own."""

import json
from pathlib import Path

import pytest
from packaging.version import Version

from envgen.facts import tested
from envgen.project.folder import Folder
from tests.conftest import snapshot
from tests.resolve.common import lines_of, make, told

TABLE = {
    "tensorflow": {
        "2.10": {"python": "3.10", "packages": {"numpy": "1.19.5", "gast": "0.4.0", "rich": "13.0.0"}},
        "2.22": {
            "python": "3.14",
            "packages": {"numpy": "2.5.5", "keras": "3.16.0", "protobuf": "7.37.1", "setuptools": "84.2.1"},
        },
    },
    "torch": {
        "2.2": {"python": "3.12", "packages": {"numpy": "1.26.4", "pillow": "12.1.0", "sympy": "1.14.0"}},
        "2.6": {"python": "3.13", "packages": {"numpy": "2.4.0", "sympy": "1.13.1", "setuptools": "84.0"}},
        "2.10": {"python": "3.14", "packages": {"numpy": "2.6.0", "sympy": "1.14.0"}},
    },
    "jax": {"0.12": {"python": "3.14", "packages": {"numpy": "2.6.0", "scipy": "1.18.2", "ml-dtypes": "0.7.0"}}},
}


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Returns a function that replaces the versions of one series."""
    rows = json.loads(json.dumps(TABLE))
    monkeypatch.setattr(tested, "TABLE", tmp_path / "tested.json")

    def prove(framework="jax", series="0.12", **packages):
        rows[framework][series]["packages"] |= packages
        tested.TABLE.write_text(json.dumps(rows))
        tested.proven_series.cache_clear()

    prove()
    yield prove
    tested.proven_series.cache_clear()


def locked(report):
    (made,) = report["environments"]
    return {package.name: package.version for package in Folder(Path(made["directory"])).packages}


def test_environment_yml_limits_what_has_broken_the_framework_and_repeats_no_bound(envgen, table):
    conda, pip = lines_of(make(envgen, "--gpu h100 --tensorflow 2.22"))
    assert pip[1:] == ["numpy<2.6", "tensorboard", "protobuf<7.38", "keras<3.17", "setuptools<85"]
    assert not [spec for spec in conda if "<" in spec]


@pytest.mark.parametrize(
    ("options", "in_conda", "in_pip"),
    [
        ("--pip numpy>=2", [], ["scipy<1.19", "ml_dtypes<0.8", "numpy>=2,<2.7"]),
        ("--pip numpy==2.3.1", [], ["scipy<1.19", "ml_dtypes<0.8", "numpy==2.3.1"]),
        ("--pip scipy[doc]", [], ["scipy[doc]<1.19", "numpy<2.7", "ml_dtypes<0.8"]),
        ("--conda ml_dtypes --conda numpy=2", ["ml_dtypes>=0.7.0,<0.8", "numpy 2.*,>=2.2,<2.7"], ["scipy<1.19"]),
    ],
)
def test_a_package_that_has_a_line_gets_its_limit_there(envgen, table, options, in_conda, in_pip):
    conda, pip = lines_of(make(envgen, f"--gpu none --jax 0.12 {options}"))
    assert (conda[2:], sorted(pip[1:])) == (in_conda, sorted(in_pip))


def test_a_limit_gives_way_to_the_user_with_a_warning_and_check_sees_no_error(envgen, table):
    report = make(envgen, "--gpu h100 --tensorflow 2.22 --pip keras>=3.17")
    assert [line for line in lines_of(report)[1] if "keras" in line] == ["keras>=3.17"]
    assert "tested with keras<3.17" in told(report)["unproven"]
    file = Path(report["environments"][0]["directory"], "environment.yml")
    assert envgen.codes("check", file, "--gpu", "h100") == []


def test_a_major_version_that_a_cap_closes_needs_no_limit(envgen, table):
    assert "numpy<2" in lines_of(make(envgen, "--gpu rtx3080"))[1]


def test_a_cap_does_not_give_way(envgen, table):
    assert "package-conflict" in told(make(envgen, "--gpu h100 --tensorflow 2.22 --pip numpy>=2.6", status=1))


@pytest.mark.parametrize(
    ("release", "python", "versions"),
    [
        ("2.6.0", "3.10", {"numpy": "2.4.0", "sympy": "1.13.1", "setuptools": "84.0"}),
        ("2.4.1", "3.12", {"numpy": "2.4.0", "sympy": "1.14.0", "setuptools": "84.0", "pillow": "12.1.0"}),
        ("1.13.1", "3.10", {"numpy": "1.26.4", "sympy": "1.14.0", "pillow": "12.1.0"}),
        ("2.6.0", "3.14", {"numpy": "2.6.0", "sympy": "1.14.0", "setuptools": "84.0"}),
        ("2.16.0", "3.15", {"numpy": "2.6.0", "sympy": "1.14.0"}),
    ],
)
def test_a_stack_with_no_proof_takes_its_neighbours_versions(matrix, table, release, python, versions):
    build = matrix.gpu_wheel("torch", Version(release))
    assert {name: str(version) for name, version in tested.tested_versions(build, Version(python)).items()} == versions


def test_condas_build_is_not_held_to_the_old_packages_of_the_wheel(envgen, table):
    table("tensorflow", "2.10", protobuf="3.19.6", keras="2.10.0")
    conda, pip = lines_of(make(envgen, "--gpu rtx5090 --tensorflow 2.19"))
    assert ({"protobuf<7.38", "keras<3.17"} <= set(conda), pip) == (True, [])


def test_no_line_adds_a_package_that_only_a_neighbour_needs(envgen, table):
    names = [line.partition("<")[0] for line in lines_of(make(envgen, "--gpu h100 --torch 2.4"))[1]]
    assert [name for name in names if "==" not in name] == ["numpy"]


def test_a_moved_limit_leaves_a_stored_folder_as_it_is(envgen, table):
    make(envgen, "--gpu h100 --jax 0.12")
    before = snapshot()
    table(scipy="1.19.0")
    make(envgen, "--gpu h100 --jax 0.12 --check")
    make(envgen, "--gpu h100 --jax 0.12")
    assert snapshot() == before
    assert "scipy<1.20" in lines_of(make(envgen, "--gpu h100 --jax 0.12 --update"))[1]


def test_a_new_release_stays_out_of_the_lock_until_a_package_needs_it(envgen, mirror, table):
    table("tensorflow", "2.10", h5py="3.1.0")
    for version in ("3.1.2", "3.2.0"):
        mirror.pip("h5py", version)
    mirror.pip("reader", "1.0", "h5py")
    mirror.pip("eager", "1.0", "h5py>=3.2")
    report = envgen.json("make", "--gpu", "rtx3080", "--pip", "reader")
    assert (locked(report)["h5py"], "h5py<3.2" in lines_of(report)[1]) == ("3.1.2", True)

    report = envgen.json("make", "--gpu", "rtx3080", "--pip", "eager")
    assert (locked(report)["h5py"], "h5py<3.3" in lines_of(report)[1]) == ("3.2.0", True)
    assert "h5py 3.2.0 is untested" in told(report)["unproven"]
    mirror.mode = "dead"
    (checked,) = envgen.json("make", "--gpu", "rtx3080", "--pip", "eager", "--check")["environments"]
    assert checked["status"] == "up to date"


def test_the_limit_of_a_package_that_conda_brings_is_not_under_pip(envgen, mirror, table):
    table("tensorflow", "2.10", h5py="3.1.0")
    mirror.conda("h5py", "3.1.0", "python")
    mirror.conda("h5py", "3.2.0", "python")
    mirror.conda("reader", "1.0", "python", "h5py")
    report = envgen.json("make", "--gpu", "rtx3080", "--conda", "reader")
    conda, pip = lines_of(report)
    assert (locked(report)["h5py"], "h5py<3.2" in conda, "h5py<3.2" in pip) == ("3.1.0", True, False)


def test_each_package_with_a_cap_is_fragile_or_pinned_by_its_framework(matrix):
    for row in matrix.constraints.values():
        if (facts := matrix.frameworks.get(row.when[0].package)) and not row.installs:
            assert row.package in (*facts.fragile, "tensorflow-estimator")
