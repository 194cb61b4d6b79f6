"""What makes a proof stale, and what a proof writes into the table of tested versions."""

import json

import pytest

from envgen.facts import tested
from envgen.lock.lockfile import Locked
from envgen.make import runtime_wheel
from tests.proof import limits, results
from tests.proof.rows import Row

ROW = Row("any", "rtx3080")


@pytest.mark.parametrize(
    ("change", "is_stale"),
    [
        (lambda source: f"# A remark.\n{source}\n\n", False),
        (lambda source: source.replace('"""', '"""Reworded. ', 1), False),
        (lambda source: f"{source}\nLIMIT = 1\n", True),
    ],
)
def test_only_the_code_of_the_runtime_wheel_counts(envgen, monkeypatch, change, is_stale):
    before, read = results.planned(ROW), runtime_wheel._source
    monkeypatch.setattr(runtime_wheel, "_source", lambda module: change(read(module)))
    assert results.is_stale(ROW, before) == is_stale


def test_a_comment_or_the_name_in_environment_yml_does_not_count(envgen, tmp_path):
    folder = tmp_path / "project" / envgen.json("make", "--gpu", "t4", "--no-lock")["environments"][0]["directory"]
    file, before = folder / "environment.yml", results.inputs_of(folder)
    file.write_text(file.read_text().replace("  - pip\n", "  - pip  # A remark.\n").replace("\nname: ", "\nname: x"))
    assert results.inputs_of(folder) == before
    file.write_text(file.read_text().replace("numpy<2", "numpy<3"))
    assert results.inputs_of(folder) != before


def package(name, version, *depends):
    return Locked(manager="pip", name=name, version=version, url="", sha256="", depends=dict.fromkeys(depends, "*"))


def test_a_pass_raises_the_versions_of_the_frameworks_dependencies_and_lowers_none(matrix, tmp_path, monkeypatch):
    monkeypatch.setattr(tested, "TABLE", tmp_path / "tested.json")
    earlier = {"python": "3.14", "packages": {"numpy": "2.5.0", "scipy": "1.18.0"}}
    tested.TABLE.write_text(json.dumps({"jax": {"0.12": earlier}}))
    lock = [
        package("jax", "0.12.2", "jaxlib", "scipy", "nvidia-cudnn-cu12"),
        package("jaxlib", "0.12.2", "ml_dtypes"),
        package("ml-dtypes", "0.7.0", "numpy"),
        package("numpy", "2.6.0"),
        package("scipy", "1.17.0"),
        package("nvidia-cudnn-cu12", "9.10"),
        package("tqdm", "4.60"),
    ]
    moved = limits.record(matrix, {"jax": "0.12.2", "python": "3.12"}, lock)
    assert moved == ["jax 0.12: numpy 2.5.0 -> 2.6.0"]
    now = {"python": "3.14", "packages": {"ml-dtypes": "0.7.0", "numpy": "2.6.0", "scipy": "1.18.0"}}
    assert json.loads(tested.TABLE.read_text()) == {"jax": {"0.12": now}}
