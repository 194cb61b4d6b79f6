"""What a source asks for, and only a lock shows to be impossible."""

import json
from pathlib import Path

import pytest

from envgen.infer.attempts import Attempts
from envgen.model.codes import LockCode
from envgen.model.findings import Finding
from envgen.resolve.request import Request
from envgen.sources.source import read_source
from tests.lock.common import MAKE, package
from tests.repositories import write

FROM = (*MAKE, "--python", "3.10", "--from", "requirements.txt")
DAY = ("--as-of", "2023-01-01")


@pytest.fixture(autouse=True)
def source(envgen, mirror):
    for version, day in {"1.0": "2019-01-01", "2.0": "2022-01-01", "3.0": "2025-01-01"}.items():
        mirror.pip("plots", version, day=day)
        mirror.pip("colours", version, day=day)
    write({"requirements.txt": "tensorflow==2.10.1\nplots==1.5\ncolours==1.0"})


def test_it_gives_way_to_the_day_aloud_and_alone(envgen):
    assert "warning: plots==1.5 cannot be locked with the rest" in envgen(*FROM, *DAY).stderr
    assert (package("plots").version, package("colours").version) == ("2.0", "1.0")


@pytest.mark.parametrize("options", [(), (*DAY, "--pip", "plots==1.6")], ids=["with no day", "typed"])
def test_otherwise_the_conflict_is_an_error(envgen, options):
    assert envgen.codes(*FROM, *options, status=1)[-1] == "package-conflict"


@pytest.mark.parametrize(("own", "python", "version"), [("", "3.7", "1.0"), (">=3.10", "3.10", "2.0")])
def test_the_python_gives_way_to_a_pin_unless_the_source_sets_it(envgen, mirror, own, python, version):
    mirror.pip("pools", "1.0", tags=["cp37-cp37m-manylinux2014_x86_64"], day="2020-01-01")
    mirror.pip("pools", "2.0", tags=["cp310-cp310-manylinux2014_x86_64"], day="2022-01-01")
    project = (
        f'[project]\nname = "paper"\nrequires-python = "{own}"\ndependencies = ["tensorflow==2.10.1", "pools==1.0"]'
    )
    write({"pyproject.toml": project})
    made = envgen.json(*MAKE, "--from", "pyproject.toml", "--as-of", "2023-06-01")["environments"][0]
    assert (made["python"], package("pools").version) == (python, version)


def test_a_typed_pin_is_told_the_python_of_its_wheels(envgen, mirror):
    mirror.pip("pools", "1.0", tags=["cp37-cp37m-manylinux2014_x86_64"])
    said = envgen(*MAKE, "--python", "3.10", "--pip", "pools==1.0", status=1).stderr
    assert "it can be had for Python 3.7" in said


@pytest.mark.parametrize(("script", "status"), [("import tensorflow", 0), ("import tensorflow, meshes", 1)])
def test_a_package_that_only_a_notebook_names_does_not_stop_the_scripts(envgen, script, status):
    cell = {"cell_type": "code", "source": ["!pip install meshes\n", "import meshes"], "metadata": {}, "outputs": []}
    notebook = json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4})
    write({"requirements.txt": "tensorflow==2.10.1", "train.py": script, "mesh.ipynb": notebook})
    said = envgen(*MAKE, "--python", "3.10", "--from", ".", *DAY, status=status).stderr
    assert ("warning: meshes cannot be locked, and is left out" in said) == (status == 0)


def test_a_release_that_the_index_lacks_gives_way_to_the_next_best(envgen):
    write({"requirements.txt": "tensorflow"})
    said = envgen(*FROM, *DAY).stderr
    assert "TensorFlow 2.11.0 could not be locked, so 2.10.1 was tried instead." in said
    assert envgen.codes(*FROM, *DAY, "--tensorflow", "2.11.0", status=1)[-1] == "lock-failed"


def test_after_two_releases_that_the_channel_lacks_the_index_is_tried(matrix):
    write({"requirements.txt": "jax\nflax"})
    given = Request(gpus=("rtx3080",), as_of="2022-06-01")
    attempts = Attempts(matrix, read_source(matrix, Path("requirements.txt"), None), given, infer_day=False)
    lacking = Finding(LockCode.LOCK_FAILED, "error", "", about=("jaxlib",))
    first = attempts.first()
    second = attempts.after(first, lacking, lambda name, version: [])
    third = attempts.after(second, lacking, lambda name, version: [])
    assert [request.text_of("jax") for request in (first, second, third)] == ["0.3.13", "0.3.10", "0.4.22"]
    assert [finding.message for finding in attempts.findings if "could not be locked" in finding.message] == [
        "JAX 0.3.13 and 0.3.10 could not be locked, so 0.4.22 was tried instead."
    ]


@pytest.mark.parametrize(("marker", "tensorflow"), [("", "2.9.3"), ("; sys_platform == 'win32'", "2.10.1")])
def test_the_framework_of_the_date_gives_way_to_what_a_pin_requires(envgen, mirror, marker, tensorflow):
    mirror.pip("tensorflow-gpu", "2.9.3", day="2022-11-16")
    mirror.pip("layers", "1.0", f"tensorflow==2.9.3{marker}", day="2022-11-01")
    mirror.pip("layers", "2.0", "tensorflow", day="2022-11-02")
    write({"requirements.txt": "tensorflow\nlayers==1.0"})
    made = envgen.json(*FROM, "--as-of", "2022-11-17")["environments"][0]
    assert (made["tensorflow"], package("layers", made["directory"]).version) == (tensorflow, "1.0")
