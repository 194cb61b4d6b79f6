"""`verify --from`, on small projects and stand-in packages."""

import json
import shutil
from pathlib import Path

import pytest

from envgen import resources
from tests.diagnose.verify.conftest import install, site_of, write


@pytest.fixture
def looked_up(envgen, stand_in, monkeypatch):
    """Writes a project, and gives the findings on it. The exit status must follow them."""
    monkeypatch.setenv("SIM_CC", "")  # For the stand-in, that it is a GPU build.
    install(stand_in, "numpy-1.26.4", {"numpy/__init__.py": "class ndarray: pass\nzeros = 1", "numpy/lazy.py": ""})

    def verify(files, project="."):
        write(".", files)
        result = envgen("verify", "--prefix", stand_in, "--no-gpu", "--from", project, "--json", status=None)
        findings = json.loads(result.stdout)["findings"]
        assert result.exit_code == bool(errors(findings))
        return findings

    return verify


def errors(findings):
    return [
        (finding["code"], *(f"{place['file']}:{place['line']}" for place in finding["evidence"]))
        for finding in findings
        if finding["severity"] == "error"
    ]


def test_a_project_that_lacks_nothing(looked_up):
    files = {
        "train.py": "import os.path, numpy as np\nfrom numpy import lazy\nfrom nets.small import Net\nnp.zeros\n",
        "nets/__init__.py": "",
        "nets/small.py": "from . import layers\nclass Net: pass\n",
        "nets/layers.py": "import sys\nif sys.platform == 'win32':\n    import winreg\n",
    }
    assert looked_up(files) == []


@pytest.mark.parametrize(
    ("code", "fails"),
    [
        ("import solver\nsolve = solver.ode.solve\n", True),
        ("import solver as s\nclass Step(s.ode.solve): pass\n", True),
        ("import solver\nsolver.ode.solve\nimport solver.ode\n", True),
        ("import solver, solver.ode\nsolver.ode.solve\n", False),
        ("import solver, plots\nsolver.ode.solve\n", False),
        ("import solver, other\nsolver.ode.solve\n", False),
        ("import solver\nsolver.core.add\n", False),
        ("import solver\ndef later(): solver.ode.solve\n", False),
    ],
)
def test_a_submodule_that_only_another_file_imports(looked_up, stand_in, code, fails):
    solver = {"__init__": "from . import core", "core": "add = 1", "ode": "solve = dict"}
    install(stand_in, "solver-1.0", {f"solver/{name}.py": text for name, text in solver.items()})
    install(stand_in, "plots-1.0", {"plots.py": "import solver.ode"})
    findings = looked_up({"data.py": code, "other.py": "import solver.ode\n"})
    assert errors(findings) == [("name-missing", "data.py:2")] * fails
    assert [finding["fix"] for finding in findings] == ["Add `import solver.ode` to it."] * fails


@pytest.mark.parametrize(
    "code", ["def f(x: np.gone): pass", "def f(*x: np.gone): pass", "async def f() -> np.gone: pass", "x: np.gone = 1"]
)
def test_annotations_count_where_python_evaluates_them(looked_up, code):
    assert errors(looked_up({"train.py": f"import numpy as np\n{code}"})) == [("name-missing", "train.py:2")]
    assert looked_up({"train.py": f"from __future__ import annotations\nimport numpy as np\n{code}"}) == []


def test_the_annotation_of_a_local_variable_is_never_evaluated(looked_up):
    assert looked_up({"train.py": "import numpy as np\ndef f():\n    x: np.gone = 1"}) == []


def test_a_removed_name_comes_with_its_line_and_a_pin(looked_up):
    (finding,) = looked_up({"train.py": "import numpy as np\n\ndef mask():\n    return np.float\n"})
    assert errors([finding]) == [("name-missing", "train.py:4")]
    assert finding["message"] == "numpy 1.26.4 has no numpy.float."
    assert finding["fix"].endswith('envgen make --pip "numpy<1.24" --from .')


def test_each_unknown_name_comes_with_a_date(looked_up, stand_in):
    install(stand_in, "wandb-0.19.0", {"wandb/__init__.py": ""})
    install(stand_in, "gym-0.26.0", {"gym/__init__.py": ""})
    findings = looked_up({"train.py": "from wandb.keras import Callback\nimport gym\ngym.GoalEnv\n"})
    assert errors(findings) == [("name-missing", "train.py:1"), ("name-missing", "train.py:3")]
    assert all("--as-of" in finding["fix"] for finding in findings)


def test_every_missing_name_has_its_line(looked_up):
    findings = looked_up({"train.py": "import numpy\n" + "".join(f"numpy.gone{number}\n" for number in range(20))})
    assert errors(findings) == [("name-missing", *(f"train.py:{line}" for line in range(2, 22)))]


def test_what_python_or_an_installed_package_has_dropped(looked_up, stand_in):
    install(stand_in, "setuptools-82.0.0", {})
    shutil.rmtree(site_of(stand_in) / "pkg_resources", ignore_errors=True)
    findings = looked_up({"train.py": "import cPickle\nimport binhex\nimport pkg_resources\nimport winreg\n"})
    words = ["Only Python 2", "--python 3.10", "setuptools 82.0.0 does not have it", "not on this system"]
    assert all(part in finding["fix"] for part, finding in zip(words, findings, strict=True))


def test_a_package_is_named_only_where_it_is_known(looked_up):
    known, unknown = looked_up({"train.py": "import cv2\nimport lab_helpers\n"})
    assert "--pip opencv-python" in known["fix"]
    assert "does not guess" in unknown["fix"]


@pytest.mark.parametrize(
    ("manifest", "command"),
    [
        (False, 'envgen make --gpu ampere --driver 535.104.05 --pip pyyaml --pip "numpy<1.24" --from .'),
        (True, 'envgen add --pip pyyaml "numpy<1.24"'),
    ],
)
def test_one_command_has_all_changes_and_suits_the_way_it_was_made(envgen, looked_up, monkeypatch, manifest, command):
    options = ("--gpu", "rtx3080", "--driver", "535.104.05", "--torch", "2.4")
    if manifest:
        envgen("init", *options)
    envgen("make", "--no-lock", *(() if manifest else options))
    monkeypatch.setattr("envgen.diagnose.verify.context.origin_of", lambda prefix: next(Path("generated").glob("a*")))
    assert looked_up({"train.py": "import yaml, numpy\nnumpy.float\n"})[-1]["fix"] == command


@pytest.mark.parametrize(
    ("code", "is_fatal"),
    [
        ("try:\n    import yaml\nexcept ImportError:\n    yaml = None", False),
        ("try:\n    import cPickle as pickle\nexcept ImportError:\n    import pickle", False),
        ("import typing\nif typing.TYPE_CHECKING:\n    import yaml", False),
        ("import torch\ntorch.ops.mine.warp", False),
        ("import numpy as np\nnp.float = float\nnp.float", False),
        ("try:\n    import yaml\nexcept ImportError:\n    import ruamel.yaml", True),
        ("try:\n    import yaml\nexcept ImportError:\n    raise SystemExit('install it')", True),
        ("try:\n    import yaml\nexcept KeyError:\n    pass", True),
        ("def save():\n    import yaml", True),
        ("import numpy.zeros", True),
        ("from numpy.gone import *", True),
        ("from collections import Iterable", True),
        ("import collections\nclass A(collections.Mapping): pass", True),
        ("from . import sibling", True),
        ("print 'hello'", True),
    ],
)
def test_what_stops_the_code_and_what_does_not(looked_up, code, is_fatal):
    assert bool(errors(looked_up({"train.py": code + "\n"}))) == is_fatal


def test_what_the_project_lacks_of_its_own(looked_up):
    files = {"train.py": "from nets import _C\nfrom utils import gone\n", "nets/__init__.py": "", "utils.py": "a = 1"}
    assert errors(looked_up(files)) == [("own-module-missing", "train.py:1", "train.py:2")]


@pytest.mark.parametrize("code", ["import os; os.abort()", "raise SystemExit", "import six"])
def test_a_broken_package_does_not_hide_the_rest(looked_up, stand_in, code):
    install(stand_in, "gym-0.21.0", {"gym/__init__.py": code})
    findings = looked_up({"train.py": "import gym\nimport numpy\nnumpy.float\n"})
    assert errors(findings) == [("module-broken", "train.py:1"), ("name-missing", "train.py:3")]


@pytest.mark.parametrize(
    ("line", "releases"),
    [("from torch import _six", "timm>0.3.2"), ("from torch import accelerator", "timm<0.3.2")],
)
def test_a_library_that_is_for_another_release_of_the_framework_is_the_one_to_move(looked_up, stand_in, line, releases):
    install(stand_in, "timm-0.3.2", {"timm/__init__.py": line})
    assert releases in looked_up({"train.py": "import timm\n"})[-1]["fix"]


def test_none_of_the_project_is_run(looked_up, stand_in, monkeypatch, tmp_path):
    trace = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    install(stand_in, "gym-0.21.0", {"gym/__init__.py": "import plugin", "editable.pth": f"{Path.cwd()}\n"})
    monkeypatch.setenv("PYTHONPATH", "lib")
    files = {"train.py": f"import gym, plugin\n{trace}", "plugin.py": trace, "lib/sitecustomize.py": trace}
    looked_up(files)
    assert not (tmp_path / "ran").exists()


def test_beside_the_hook_of_the_runtime_wheel(looked_up, stand_in):
    shutil.copy(resources.PACKAGE / "runtime" / "hook.py", site_of(stand_in))
    write(site_of(stand_in), {"hook.pth": "import hook; hook.watch('torch')\n"})
    assert looked_up({"train.py": "import torch\n"}) == []


def test_a_notebook_and_a_single_file(looked_up):
    cell = {"cell_type": "code", "source": ["%time 1\n", "import numpy as np\n", "np.float"]}
    files = {"a.ipynb": json.dumps({"cells": [cell], "nbformat": 4}), "b.py": "import c", "c.py": "import yaml"}
    assert errors(looked_up(files, "a.ipynb")) == [("name-missing", "a.ipynb:1")]
    assert errors(looked_up(files, "b.py")) == [("module-missing", "c.py:1")]


def test_a_directory_with_no_code(looked_up):
    assert errors(looked_up({"README.md": "# Paper"})) == [("bad-file",)]


TENSORFLOW_2 = """
import types
compat = types.SimpleNamespace(v1=types.SimpleNamespace(Session=object, disable_v2_behavior=dict))
test = types.SimpleNamespace(is_built_with_cuda=bool)
"""


def test_with_tf1_names_are_seen_as_the_code_will_see_them(looked_up, stand_in):
    files = {"train.py": "import tensorflow as tf\ntf.Session\ntf.contrib.tensor_forest\n"}
    install(stand_in, "tensorflow-2.10.1", {"tensorflow/__init__.py": TENSORFLOW_2})
    assert ("name-missing", "train.py:2") in [error[:2] for error in errors(looked_up(files))]
    shutil.copy(resources.PACKAGE / "runtime" / "tf1.py", site_of(stand_in))
    shutil.copytree(resources.PACKAGE / "runtime" / "contrib", site_of(stand_in) / "_envgen_runtime_contrib")
    write(site_of(stand_in), {"tf1.pth": "import tf1\n"})
    assert [error for error in errors(looked_up(files)) if error[1:]] == [("name-missing", "train.py:3")]


GYM = {
    "gym/__init__.py": """
from unittest.mock import Mock
from . import envs
class DeprecatedEnv(Exception): pass
def make(name):
    if name not in envs.IDS:
        raise (DeprecatedEnv if name.startswith("Pendulum") else KeyError)(name)
    __import__(envs.IDS[name])
    return Mock(**{"step.side_effect": RuntimeError("no floor") if name == "Cliff-v0" else None})
""",
    "gym/envs.py": """
IDS = {"CartPole-v1": "math", "Pendulum-v1": "math", "Hopper-v2": "mujoco_py", "LunarLander-v2": "Box2D"}
IDS["Cliff-v0"] = "math"
registry = IDS
""",
}


@pytest.mark.parametrize("registry", ["IDS", "type('Registry', (), {'env_specs': IDS})"], ids=["dict", "object"])
@pytest.mark.parametrize(
    ("code", "fix"),
    [
        ("gym.make('Hopper-v2')", "--pip mujoco-py"),
        ("def run(name='LunarLander-v2'): gym.make(name)", "--pip box2d --pip pygame"),
        ("gym.make('Pendulum-v0')", "Change the name"),
        ("gym.make('PongNoFrameskip-v4')", "ROMs"),
        ("gym.make('Cliff-v0')", "--as-of"),
        ("state, reward, done, _ = gym_env.step(0); gym.make", '--pip "gym<0.26"'),
        ("state, reward, done, cut, _ = env.step(0); gym.make", None),
        ("gym.make('CartPole-v1')", None),
        ("gym.make('Maze-v1'), print('resnet-v2')", None),
        ("gym.make(input()) if input() == 'Hopper-v2' else {'LunarLander-v2': 1}", None),
        ("register(id='Pendulum-v7'), gym.make('Pendulum-v7')", None),
        ("print('Hopper-v2')", None),
    ],
)
def test_a_simulation_that_gym_cannot_make(looked_up, stand_in, registry, code, fix):
    envs = GYM["gym/envs.py"].replace("registry = IDS", f"registry = {registry}")
    install(stand_in, "gym-0.26.2", GYM | {"gym/envs.py": envs})
    findings = looked_up({"train.py": f"import gym\n{code}\n"})
    assert errors(findings) == [("simulation-missing", "train.py:2")] * bool(fix)
    assert not fix or fix in findings[0]["fix"]


def test_a_simulation_that_another_package_adds_to_gym(looked_up, stand_in):
    install(stand_in, "gym-0.26.2", GYM)
    install(stand_in, "mazes-1.0", {"mazes.py": "import gym\ngym.envs.IDS['Maze-v1'] = 'maze_engine'"})
    findings = looked_up({"train.py": "import gym, mazes\ngym.make('Maze-v1')\n"})
    assert errors(findings) == [("simulation-missing", "train.py:2")]
    assert "maze_engine" in findings[0]["message"]


LAB = {
    "setup.py": "",
    "lab/__init__.py": "raise SystemExit('it ran')",
    "lab/nets.py": "",
    "lab/fit.py": "import lab.nets",
}


@pytest.mark.parametrize(
    ("files", "stranded"),
    [
        ({}, ["lab/fit.py"]),
        ({"main.py": "import lab.fit"}, []),
        ({"main.py": "import lab.fit", "scripts/plot.py": "from lab import nets"}, ["scripts/plot.py"]),
        ({"lab/fit.py": "import sys\nsys.path.append('..')\nimport lab.nets"}, []),
        ({"lab/fit.py": "from . import nets"}, []),
        ({"main.py": "from agents import fit", "agents/fit.py": "import lab.nets"}, []),
    ],
)
def test_scripts_that_need_the_projects_own_package_installed(looked_up, files, stranded):
    findings = looked_up(LAB | files)
    assert [place["file"] for finding in findings for place in finding["evidence"]] == stranded
    assert all("pip install --no-deps --editable ." in finding["fix"] for finding in findings)


@pytest.mark.parametrize("how", ["editable", "copy", "PYTHONPATH"])
def test_an_own_package_that_python_can_find(looked_up, stand_in, monkeypatch, how):
    if how == "PYTHONPATH":
        monkeypatch.setenv("PYTHONPATH", ".")
    else:
        write(site_of(stand_in), {"lab.pth": str(Path.cwd())} if how == "editable" else LAB)
    assert looked_up(LAB) == []


@pytest.mark.parametrize(
    ("folder", "name", "code"),
    [("lab/_src", "Optional", None), ("lab/_src", "Gone", "name-missing"), ("tools", "Optional", "own-module-missing")],
)
def test_a_namesake_of_a_standard_module_hides_it_only_among_scripts(looked_up, folder, name, code):
    files = {"lab/__init__.py": "", f"{folder}/typing.py": "", f"{folder}/fit.py": f"from typing import {name}"}
    assert errors(looked_up(files)) == [(code, f"{folder}/fit.py:1")] * bool(code)
