"""A whole directory: what is read, and whose word counts."""

from pathlib import Path

import pytest

from envgen.model.findings import EnvgenError
from envgen.sources import tree
from envgen.sources.source import read_source
from tests.repositories import write


def read(matrix, files):
    write(files)
    return read_source(matrix, Path(), "linux-64").listing


def texts(listing):
    return sorted(entry.text for entry in listing.entries)


def test_stronger_evidence_wins_and_the_contradiction_is_told(matrix):
    listing = read(matrix, {"requirements.txt": "\ntorch==1.13.1", "README.md": "pip install torch==1.4.0"})
    assert texts(listing) == ["torch==1.13.1"]
    (finding,) = listing.findings
    assert finding.message.startswith("requirements.txt:2 has torch==1.13.1, but README.md:1 has torch==1.4.0.")


def test_a_marker_does_not_let_a_weaker_line_stand_beside_a_stronger_one(matrix):
    files = {
        "requirements.txt": "torch\nnumpy==1.24.4",
        "setup.cfg": "[options]\ninstall_requires =\n  numpy==2.2.6; python_version<'3.11'",
    }
    listing = read(matrix, files)
    assert (texts(listing), [finding.code for finding in listing.findings]) == (
        ["numpy==1.24.4", "torch"],
        ["contradiction"],
    )


def test_only_what_is_needed_to_run_is_taken(matrix):
    files = {
        "requirements.txt": "torch\nflake8",
        "requirements-dev.txt": "ipdb",
        "requirements-cpu.txt": "torch==2.0.0+cpu",
        "docs/requirements.txt": "pandas",
        "tests/test_it.py": "import hypothesis",
        "third_party/theirs/main.py": "import jax",
        "env/pyvenv.cfg": "",
        "env/lib/x.py": "import keras",
        "configs/run.yml": "name: run\nsteps: 3",
    }
    listing = read(matrix, files)
    assert texts(listing) == ["torch"]
    told = {line.what for line in listing.left_out}
    assert told == {"flake8", "requirements-dev.txt", "requirements-cpu.txt", "docs", "tests", "third_party", "env"}


def test_an_extra_that_the_code_imports_is_needed(matrix):
    project = '[project]\ndependencies = ["torch"]\noptional-dependencies = {plots = ["seaborn>=0.12", "bokeh"]}'
    assert texts(read(matrix, {"pyproject.toml": project, "main.py": "import seaborn"})) == ["seaborn>=0.12", "torch"]


def test_of_a_freeze_only_what_the_code_imports_is_taken(matrix):
    freeze = "apturl==0.5.2\ncertifi==2019.3.9\nidna==2.8\npytz==2019.1\nurllib3==1.24\ntorch==1.4.0\nPillow==6.2.1"
    listing = read(matrix, {"requirements.txt": freeze, "main.py": "import torch, PIL"})
    assert texts(listing) == ["Pillow==6.2.1", "torch==1.4.0"]
    assert "apturl" in {line.what for line in listing.left_out}


def test_imports_are_mapped_by_the_table_and_never_guessed(matrix):
    listing = read(
        matrix, {"main.py": "import torch, yaml, sklearn.svm, utils\nfrom torch.utils.tensorboard import SummaryWriter"}
    )
    assert texts(listing) == ["pyyaml", "scikit-learn", "tensorboard", "torch"]
    (finding,) = listing.findings
    assert (finding.code, finding.about) == ("unknown-import", ("utils",))
    assert finding.fix.endswith("--pip utils")


def test_a_package_that_leaves_its_framework_to_the_user_gets_it(matrix):
    assert texts(read(matrix, {"main.py": "from skorch import NeuralNet"})) == ["skorch", "torch"]


def test_a_listed_distribution_serves_its_module(matrix):
    listing = read(matrix, {"requirements.txt": "opencv-contrib-python\npython-ours", "main.py": "import cv2, ours"})
    assert (texts(listing), listing.findings) == (["opencv-contrib-python", "python-ours"], [])


def test_a_readmes_package_serves_the_module_that_it_is_named_after(matrix):
    files = {"requirements.txt": "torch", "README.md": "pip install openai-whisper rich", "main.py": "import whisper"}
    assert texts(read(matrix, files)) == ["openai-whisper", "torch"]


def test_nothing_leads_out_of_the_directory(matrix):
    write({"../outside/main.py": "import jax", "../outside/more.txt": "pandas"})
    Path("folder").symlink_to("../outside")
    Path("script.py").symlink_to("../outside/main.py")
    Path("loop").symlink_to("loop")
    listing = read(matrix, {"requirements.txt": "torch\n-r ../outside/more.txt"})
    assert texts(listing) == ["torch"]
    assert {line.what for line in listing.left_out} == {"folder", "script.py"}
    assert "leads out" in listing.findings[0].message


def test_a_broken_list_is_named_and_the_rest_is_read(matrix):
    listing = read(matrix, {"pyproject.toml": "[project", "main.py": "import torch"})
    assert texts(listing) == ["torch"]
    assert "pyproject.toml: not valid TOML" in listing.findings[0].message


def test_too_many_files_are_refused(matrix, monkeypatch):
    monkeypatch.setattr(tree, "MAX_CODE_FILES", 2)
    with pytest.raises(EnvgenError, match="limit of 2 files of code"):
        read(matrix, dict.fromkeys(["a.py", "b.py", "c.py"], "import torch"))


INSTALL_SCRIPT = """#!/bin/bash
set -e
export TORCH="1.13.1"
# pip install ipdb
conda create -y -n paper python=3.9 && echo "or: pip install jax" && pip install einops
python -m pip install torch==${TORCH} \\
    torch-scatter -f https://example.org/whl/torch-$TORCH.html
pip install "$EXTRA"
"""


@pytest.mark.parametrize("name", ["install.sh", "setup_env.sh", "create-conda-env.bash"])
def test_the_script_that_sets_a_project_up_is_read(matrix, name):
    others = dict.fromkeys(["train.sh", "setup_data.sh", "install_dev.sh"], "pip install gdown")
    listing = read(matrix, {name: INSTALL_SCRIPT, **others})
    assert texts(listing) == ["einops", "python=3.9", "torch-scatter", "torch==1.13.1"]
    assert [address.value for address in listing.addresses] == ["https://example.org/whl/torch-1.13.1.html"]
    assert [(line.file, line.line) for line in listing.skipped] == [(name, 8)]


def test_a_list_counts_for_more_than_a_script(matrix):
    listing = read(matrix, {"requirements.txt": "torch==2.0.1", "install.sh": INSTALL_SCRIPT})
    assert [entry.text for entry in listing.find(["torch"])] == ["torch==2.0.1"]
    assert [finding.code for finding in listing.findings] == ["contradiction"]


@pytest.mark.parametrize("python", ["python=3.10", "python='3.10'", '"python=3.10"'])
def test_a_quoted_python_is_the_same_python(matrix, python):
    readme = f"```\nconda create -n paper {python}\n```"
    listing = read(matrix, {"README.md": readme, "train.py": "import torch"})
    assert [str(entry.specifier) for entry in listing.find(["python"])] == ["==3.10.*"]
