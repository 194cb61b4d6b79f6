"""Each format, as a single file."""

import json
from pathlib import Path

import pytest

from envgen.model.findings import EnvgenError
from envgen.sources.readers.tables import pip_specifier
from envgen.sources.source import read_source
from tests.repositories import notebook, write

POETRY = """[tool.poetry.dependencies]
python = "^3.9"
torch = "~2.1"
einops = { version = "0.7.0", extras = ["all"] }
rich = { version = "*", optional = true }
[tool.poetry.group.dev.dependencies]
black = "*"
"""
PIPFILE_LOCK = {
    "_meta": {"pipfile-spec": 6},
    "default": {"torch": {"version": "==2.1.0"}},
    "develop": {"black": {"version": "==23.1.0"}},
}

# The file's name, its text, each package that is needed with its line, and the optional ones.
SAMPLES = [
    ("requirements.txt", "# ours\ntorch==2.1.0 \\\n  --hash=sha256:00\nEinops>=0.6  # why\n", "torch==2.1.0:2 einops>=0.6:4", ""),
    ("requirements.txt", "pip install torch==2.1.0 tqdm\n", "torch==2.1.0:1 tqdm:1", ""),
    ("packages.txt", "Package Version\n------- -----\ntorch   2.1.0\n", "torch==2.1.0:3", ""),
    ("environment.yml", "dependencies:\n- python=3.9\n- pytorch>=2\n- pip:\n  - tqdm\n", "python==3.9.*:2 torch>=2:3 tqdm:5", ""),
    ("saved.txt", "name: x\ndependencies: [pytorch]\n", "torch:2", ""),
    ("pyproject.toml", '[project]\nrequires-python = ">=3.9"\ndependencies = [\n"torch>=2",\n]\n[project.optional-dependencies]\ndocs = ["sphinx"]\n', "python>=3.9:2 torch>=2:4", "sphinx"),
    ("pyproject.toml", POETRY, "python<4,>=3.9:2 torch<2.2,>=2.1:3 einops==0.7.0:4", "rich black"),
    ("pyproject.toml", '[tool.pixi.dependencies]\npytorch = ">=2"\n[tool.pixi.target.win-64.dependencies]\npywin32 = "*"\n', "torch>=2:2", "pywin32"),
    ("pixi.toml", '[project]\nchannels = ["conda-forge"]\n[dependencies]\npython = "3.9.*"\n[pypi-dependencies]\ntorch = "==2.1.0"\n', "python==3.9.*:4 torch==2.1.0:6", ""),
    ("setup.cfg", "[options]\ninstall_requires =\n  torch>=2\n[options.extras_require]\ndocs = sphinx\n", "torch>=2:3", "sphinx"),
    ("setup.py", "BASE = ['torch>=2']\nsetup(\n  install_requires=BASE + ['tqdm'],\n  extras_require={'docs': ['sphinx']})\n", "torch>=2:1 tqdm:3", "sphinx"),
    ("Pipfile", '[packages]\ntorch = "==2.1.0"\n[dev-packages]\nblack = "*"\n[requires]\npython_version = "3.9"\n', "torch==2.1.0:2 python==3.9.*:6", "black"),
    ("Pipfile.lock", json.dumps(PIPFILE_LOCK, indent=1), "torch==2.1.0:6", "black"),
    ("poetry.lock", '[[package]]\nname = "torch"\nversion = "2.1.0"\n[[package]]\nname = "black"\nversion = "23.1.0"\ngroups = ["dev"]\n', "torch==2.1.0:2", "black"),
    ("uv.lock", '[[package]]\nname = "mine"\nversion = "1"\nsource = { editable = "." }\n[[package]]\nname = "torch"\nversion = "2.1.0"\n', "torch==2.1.0:6", ""),
    ("conda-lock.yml", "package:\n- {name: torch, version: 2.1.0, manager: pip, platform: linux-64, category: main}\n", "torch==2.1.0:2", ""),
    ("Dockerfile", "ARG V=2.4.1\nFROM tensorflow/tensorflow:${V}-gpu\nRUN apt-get install -y git && \\\n  pip install -q tqdm 'gym<0.20'\n", "tqdm:3 gym<0.20:3 tensorflow==2.4.1:2", ""),
    ("README.md", "Tested with [PyTorch](https://example.org) **1.7** and Python 3.7+.\n\n    $ pip install einops\n", "einops:3 torch==1.7.*:1 python>=3.7:1", ""),
    ("README.md", "We beat ResNet 50.1 by 2.5%. You may pip install whatever you like.\n- jax 0.4.1\n", "jax==0.4.1:2", ""),
    ("README.md", "Needs PyTorch\xa01.7.\n\npip install einops 0.3\n", "einops:3 torch==1.7.*:1", ""),
    ("README.md", "Tested with TensorFlow 2.9, 2.10, and 2.11 (2023).\nPython 3.6-3.8, PyTorch 1.7, 11.0 GB\n", "tensorflow==2.11.*:1 python==3.8.*:2 torch==1.7.*:2", ""),
    ("TRAIN.PY", "import torch\n", "torch:1", ""),
    ("train.py", "import os\nimport torch\nfrom PIL import Image\n", "torch:2 pillow:3", ""),
    ("demo.ipynb", notebook("!pip install einops\n", "%matplotlib inline\nimport torch\n"), "einops:6 python==3.8.*:20 torch:13", ""),
]  # fmt: skip


def read(matrix, name, text):
    write({name: text})
    return read_source(matrix, Path(name), "linux-64").listing


def needed(listing):
    return " ".join(f"{entry.name}{entry.specifier}:{entry.evidence[0].line}" for entry in listing.entries)


@pytest.mark.parametrize(("name", "text", "expected", "optional"), SAMPLES, ids=[sample[0] for sample in SAMPLES])
@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_each_format_gives_its_packages_and_their_lines(matrix, name, text, expected, optional, encoding, line_end):
    listing = read(matrix, name, text.replace("\n", line_end).encode(encoding))
    assert needed(listing) == expected
    assert [entry.name for entry in listing.optional] == optional.split()


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("requirements.txt", "torch\n<<<<<<< HEAD\ntqdm\n=======\nrich\n>>>>>>> theirs\n", "merge"),
        ("script", "import torch\ndef main():\n    return\n", "this is Python code"),
        ("notes.txt", "Dear all,\nthanks\nsee you on Monday\n", "no format that envgen knows"),
        ("environment.yml", "dependencies:\n- a\n b: [\n", "not valid YAML"),
        ("pyproject.toml", "[project\n", "not valid TOML"),
        ("Pipfile.lock", "{", "not valid JSON"),
        ("setup.py", "print 'x'\n", "line 1"),
        ("requirements.txt", "-r requirements.txt\n", "includes itself"),
        ("requirements.txt", "-r gone.txt\n", "gone.txt is not a file"),
        ("requirements.txt", "".join(f"numpy!=1.{n}\n" for n in range(3000)), "limit of 100 bounds"),
        ("environment.yml", "dependencies:\n" + "- a\n" * 200_000, "limit of 150000 lines"),
        ("setup.py", "setup(install_requires=[" + "a," * 1_900_000 + "])", "limit of 150000 lines"),
        ("setup.py", "setup(install_requires=" + "a+" * 1_900_000 + "a)", "limit of 300000 words"),
        ("pyproject.toml", "[project]\ndependencies = [" + "''," * 1_200_000 + "]", "limit of 150000 lines"),
        ("requirements.txt", "-f a\n" * 100_000, "limit of 10000 entries"),
        ("requirements.txt", "--pre\n" * 100_000, "limit of 10000 entries"),
        ("pyproject.toml", "[project]\n" + "a." * 20_000 + "a = 1", "more than 50 parts"),
        ("Dockerfile", "FROM a\n" * 100_000, "limit of 10000 entries"),
        ("environment.yml", "dependencies: " + "[" * 50 + "]" * 50, "limit of 20 levels"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_cause(matrix, name, text, words):
    with pytest.raises(EnvgenError, match=words):
        read(matrix, name, text)


def test_setup_py_is_not_run_and_what_it_computes_is_named(matrix):
    listing = read(matrix, "setup.py", "open('ran', 'w')\nsetup(install_requires=['torch'] + more())\n")
    assert needed(listing) == "torch:2"
    assert [line.text for finding in listing.findings for line in finding.evidence] == ["more()"]
    assert not Path("ran").exists()


def test_a_package_with_a_source_of_its_own_is_not_taken_from_the_index(matrix):
    text = '[project]\ndependencies = ["torch", "ours"]\n[tool.uv.sources]\nours = { git = "https://example.org/ours", tag = "v1" }\n'
    assert [entry.text for entry in read(matrix, "pyproject.toml", text).entries] == [
        "torch",
        "ours @ git+https://example.org/ours@v1",
    ]


@pytest.mark.parametrize(
    ("poetry", "pip"),
    [
        ("^1.2.3", ">=1.2.3,<2"),
        ("^0.2.3", ">=0.2.3,<0.3"),
        ("~1.2", ">=1.2,<1.3"),
        ("1.2", "==1.2"),
        ("*", ""),
        ("soon", None),
    ],
)
def test_poetrys_constraints(poetry, pip):
    assert pip_specifier(poetry) == pip


def test_a_long_line_is_not_cut_inside_its_password(matrix):
    line = f"pip install torch {'x' * 150} -i https://me:{'secret' * 20}@example.org/simple"
    assert "secret" not in read(matrix, "requirements.txt", line).entries[0].evidence[0].text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("numbers.py", "x = [" + "a," * 1_000_000 + "]"),
        ("lines.py", "a\n" * 200_000),
        ("lines.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": "a\n" * 200_000}]})),
        ("cells.ipynb", '{"cells": [' + "{}," * 1_100_000 + "{}]}"),
    ],
    ids=lambda value: value[:12],
)
def test_code_that_is_too_large_to_parse_is_named(matrix, name, text):
    write({name: text, "train.py": "import torch"})
    (finding,) = read_source(matrix, Path(), "linux-64").listing.findings
    assert "limit of" in finding.evidence[0].text
