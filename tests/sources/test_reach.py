"""Where a command starts, and which of the project's files it reaches."""

import shlex
from pathlib import Path

import pytest

from envgen.sources.entry_points import entry_files, reached_files
from envgen.sources.source import read_source
from envgen.sources.tree import walk
from tests.trial.conftest import write

PROJECT = {
    "train.py": "", "lab/__init__.py": "", "lab/__main__.py": "", "lab/cli.py": "", "tools/eval.py": "", "a.yaml": "",
    "setup.py": "setup(entry_points={'console_scripts': ['lab-train = lab.cli:main']})",
    "scripts/a.sh": '#!/bin/bash\r\nNAME=eval\r\necho python train.py\r\ncd tools && X=1 python -u \\\r\n $NAME.py "$@"\r\nbash scripts/a.sh\r\n',
    "scripts/b.sh": 'python $(dirname "$0")/../train.py # tools/eval.py\n',
    "go.bat": "python tools\\eval.py\r\n",
}  # fmt: skip


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("python -u train.py --config=a.yaml", "train.py a.yaml"),
        ("torchrun --nproc_per_node 2 tools/eval.py", "tools/eval.py"),
        ("python -m torch.distributed.launch train.py", "train.py"),
        ("python -m lab", "lab/__main__.py"),
        ("python -m lab.cli", "lab/cli.py"),
        ("lab-train --fast", "lab/cli.py"),
        ("bash scripts/a.sh", "tools/eval.py"),
        ("./scripts/b.sh", "train.py"),
        ("cmd /c go.bat", "tools/eval.py"),
        ("sh -c 'cd tools; python eval.py'", "tools/eval.py"),
        ("python -c 'print(1)' a.yaml", ""),
        ("python ../outside.py " + "x" * 5000, ""),
    ],
)
def test_where_a_command_starts(envgen, command, expected):
    write(PROJECT | {"../outside.py": ""})
    found = entry_files(Path(), shlex.split(command), Path())
    assert [file.resolve() for file in found] == [Path(name).resolve() for name in expected.split()]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"t.py": "from a.b import c", "a/__init__.py": "", "a/b/c.py": "from ..d import e", "a/d.py": "", "a/z.py": ""}, "a/__init__.py a/b/c.py a/d.py"),
        ({"t.py": "def f():\n import u", "lib/u.py": "import t", "far/away/u.py": ""}, "lib/u.py"),
        ({"t.py": "import yaml, json", "lib/yaml.py": "", "lib/json.py": ""}, ""),
        ({"t.py": "import_module('nets.' + name)", "nets/a.py": "", "other/b.py": ""}, "nets/a.py"),
        ({"t.py": "print 'old'\nfrom u import v", "u.py": ""}, "u.py"),
        ({"t.py": "import lab", "src/lab/__init__.py": "from . import *"}, "src/lab/__init__.py"),
        ({"t.py": "", "c.yaml": "target: nets.a.Net", "nets/a.py": "", "nets/b.py": ""}, "nets/a.py"),
    ],
)  # fmt: skip
def test_what_it_reaches(envgen, files, expected):
    write(files)
    starts = [Path(name) for name in ("t.py", "c.yaml") if name in files]
    assert set(reached_files(Path(), walk(Path()), starts)) == set(map(Path, ["t.py", *expected.split()]))


def test_the_nearest_list_wins_and_a_framework_for_other_scripts_is_left_out(envgen, matrix):
    write({"requirements.txt": "tensorflow==1.15\ntorch==1.9\ntqdm\n", "demo.py": "import tensorflow"})
    write({"new/requirements.txt": "torch==2.1.2\n", "new/t.py": "import torch", "old/requirements.txt": "six", "old/t.py": ""})  # fmt: skip
    listing = read_source(matrix, Path(), None, [Path("new/t.py")]).listing
    assert [entry.text for entry in listing.entries] == ["torch==2.1.2", "tqdm"]
    assert "tensorflow" in [line.what for line in listing.left_out if line.is_package]
