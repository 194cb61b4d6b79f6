"""Every way in which the loop of `envgen try` can end."""

import shlex
import shutil
from pathlib import Path

import pytest

from envgen.project.folder import Folder, folders_in
from tests.conftest import AMPERE
from tests.install.conftest import BACKEND
from tests.mirror import BUILD_SYSTEM, OLD
from tests.trial.conftest import COUNTED, TRY, offer, runs, write

TRAIN = ("--", "python", "train.py")
HIDDEN_NAME = "import tabulate\ngetattr(tabulate, 'ol' + 'd')()\n"


def versions():
    return {package.name: package.version for package in Folder(AMPERE).packages}


def hidden_imports(*modules):
    return "".join(f"exec('import {module}')\n" for module in modules)


def outcomes(report):
    return [(one["constraint"], one["outcome"]) for one in report["rounds"]]


def errors(report):
    return "\n".join(finding["message"] for finding in report["findings"] if finding["severity"] == "error")


def test_one_command_makes_installs_and_runs_and_the_next_goes_straight_to_the_run(envgen, index, monkeypatch):
    write({"train.py": COUNTED + "import sys, tensorflow, fire\nprint('step', sys.argv[1:])\n"})
    result = envgen(*TRY, *TRAIN, "--gpu", "*")
    assert result.stdout == "step ['--gpu', '*']\n"
    assert result.stderr.index("may run it again") > result.stderr.index(str(AMPERE))
    assert "The GPU was not used" in result.stderr.splitlines()[-1]
    assert "fire" in versions()

    index.mode = "dead"
    monkeypatch.setattr("envgen.cli.trial_rounds.make_and_fix", None)
    envgen(*TRY, *TRAIN, "--gpu", "*")
    assert runs() == 2


def test_a_changed_list_is_read_again(envgen, index):
    write({"train.py": "import tensorflow\n"})
    envgen(*TRY, *TRAIN)
    write({"requirements.txt": "tensorflow==2.10.1\nemoji\n"})
    envgen(*TRY, *TRAIN)
    assert "emoji" in versions()


def test_a_fix_is_recorded_and_a_teammate_and_make_get_it(envgen, index, tmp_path, monkeypatch):
    write({"train.py": COUNTED + HIDDEN_NAME})
    report = envgen.json(*TRY, *TRAIN)
    assert (report["status"], runs(), versions()["tabulate"]) == ("succeeded", 2, "0.8.0")
    assert outcomes(report) == [("tabulate<0.9", "helped")]
    assert "tabulate<0.9, because a run failed: train.py:3: AttributeError" in (AMPERE / "environment.yml").read_text()

    shutil.copytree(".", tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    envgen("make", "--check")
    envgen("install", "--prefix", tmp_path / "theirs")
    assert list((tmp_path / "theirs").glob("lib/*/site-packages/tabulate-0.8.0.dist-info"))
    envgen("make", "--from", ".", "--gpu", "rtx3080")
    assert "tabulate<0.9" in Folder(AMPERE).header.request.pip
    envgen("make", "--from", ".", "--gpu", "rtx3080", "--update")
    assert versions()["tabulate"] == "0.9.0"


def test_a_fix_overrules_the_projects_list_and_says_so(envgen, index):
    write({"train.py": HIDDEN_NAME, "requirements.txt": "tensorflow==2.10.1\ntabulate==0.9.0\n"})
    assert "The project asks for tabulate==0.9.0, with which a run failed" in envgen(*TRY, *TRAIN).stderr


def test_what_the_user_typed_is_never_broken(envgen, index):
    write({"train.py": COUNTED + HIDDEN_NAME})
    result = envgen(*TRY, "--pip", "tabulate==0.9.0", *TRAIN, status=1)
    assert "The command needs tabulate<0.9, but you asked for --pip tabulate==0.9.0" in result.stderr
    assert (runs(), versions()["tabulate"]) == (1, "0.9.0")


def test_it_stops_after_five_rounds_and_the_next_try_goes_on(envgen, index):
    write({"train.py": COUNTED + hidden_imports("addict", "fire", "ftfy", "toml", "toolz", "emoji")})
    report = envgen.json(*TRY, *TRAIN, status=1)
    assert (len(report["rounds"]), runs()) == (5, 6)
    assert outcomes(envgen.json(*TRY, *TRAIN)) == [("emoji", "helped")]


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        ("[1][2]", "bug in the project"),
        ("open('data/train.csv')", "Data or another input is missing"),
        ("raise RuntimeError('CUDA out of memory. Tried to allocate 2.00 GiB')", "memory is full"),
        ("raise SystemExit(3)", "status 3. envgen does not know"),
    ],
)
def test_what_is_not_the_environments_fault_is_not_retried(envgen, index, code, verdict):
    write({"train.py": COUNTED + code, "README.md": "# Paper\n\nDownload the dataset from example.org first.\n"})
    report = envgen.json(*TRY, *TRAIN, status=1)
    assert (report["status"], runs(), report["rounds"]) == ("failed", 1, [])
    assert verdict in errors(report)
    assert ("train.py:2" in errors(report)) == ("SystemExit" not in code)
    assert bool(report["findings"][-1]["evidence"]) == ("Data" in verdict)


def test_a_fix_that_gets_as_far_as_missing_data_is_kept(envgen, index):
    write({"train.py": HIDDEN_NAME + "open('data.csv')\n"})
    report = envgen.json(*TRY, *TRAIN, status=1)
    assert outcomes(report) == [("tabulate<0.9", "helped")]
    assert versions()["tabulate"] == "0.8.0"


def test_a_fix_that_makes_it_worse_is_taken_back(envgen, index):
    worse = "import tabulate\nassert 'new' in vars(tabulate), 'sooner'\n"
    write({"train.py": "import tabulate\n"})
    envgen(*TRY, *TRAIN)
    before = {path.name: path.read_bytes() for path in AMPERE.iterdir()}
    write({"train.py": worse + HIDDEN_NAME})
    report = envgen.json(*TRY, *TRAIN, status=1)
    assert outcomes(report) == [("tabulate<0.9", "did not help")]
    assert "Tried: tabulate<0.9 (did not help)" in errors(report)
    assert "no attribute 'old'" in errors(report)
    assert {path.name: path.read_bytes() for path in AMPERE.iterdir()} == before
    envgen("sync", "--check")


def test_a_fix_that_cannot_be_locked_changes_nothing(envgen, index):
    offer(index, "fire", "2.0", {"fire.py": ""}, "tabulate>=0.9")
    write({"train.py": COUNTED + HIDDEN_NAME})
    report = envgen.json(*TRY, "--pip", "fire==2.0", *TRAIN, status=1)
    assert (outcomes(report), runs()) == ([("tabulate<0.9", "could not be locked")], 1)
    assert not Folder(AMPERE).header.request.tried.fixes


def test_a_command_that_has_worked_for_long_is_not_run_again(envgen, index):
    write({"train.py": COUNTED + HIDDEN_NAME})
    report = envgen.json(*TRY, "--rerun-within", "0", *TRAIN, status=1)
    assert (report["status"], runs(), versions()["tabulate"]) == ("fixed", 1, "0.8.0")
    envgen(*shlex.split(report["findings"][-1]["fix"])[1:])


def test_a_module_outside_the_table_needs_a_package_that_has_it_and_consent(envgen, index):
    offer(index, "zorblax", "1.0", {"something_else.py": ""})
    offer(index, "python-zorblax", "1.0", {"zorblax/__init__.py": ""})
    write({"train.py": "import zorblax\n"})
    refusal = envgen.json(*TRY, *TRAIN, status=1)["findings"][-1]
    assert (refusal["code"], "python-zorblax" in refusal["message"]) == ("not-trusted", True)
    assert not any("zorblax" in name for name in versions())
    envgen(*shlex.split(refusal["fix"])[1:])
    assert [name for name in versions() if "zorblax" in name] == ["python-zorblax"]


@pytest.mark.parametrize("files", [{}, {".gitmodules": "[submodule]\npath = libs/zorblax\n"}], ids=["lacks it", "own"])
def test_a_namesake_is_not_installed_even_with_trust(envgen, index, files):
    offer(index, "zorblax", "1.0", {"zorblax.py" if files else "something_else.py": ""})
    write({"train.py": "import zorblax\n", **files})
    assert "fix-rejected" in envgen.codes(*TRY, "--trust", *TRAIN, status=1)
    assert "zorblax" not in versions()


def test_a_script_in_a_subfolder_gets_the_projects_modules_in_every_clone(envgen, index):
    write({"tools/train.py": "import lab.model\n", "lab/model.py": "import tensorflow\n"})
    report = envgen.json(*TRY, "--", "python", "tools/train.py")
    assert outcomes(report) == [("PYTHONPATH=${ENVGEN_PROJECT}", "helped")]
    assert str(Path.cwd()) not in (AMPERE / "environment.yml").read_text()


def test_a_listed_package_that_cannot_be_built_or_locked_and_is_not_imported_does_not_block(envgen, index):
    index.source("mujoco-py", "1.0")
    write({"train.py": "import tensorflow\n", "requirements.txt": "tensorflow==2.10.1\nmujoco-py\nglfw==9\n"})
    result = envgen(*TRY, *TRAIN)
    assert "glfw==9 cannot be locked, and is left out" in result.stderr
    assert "mujoco-py 1.0 could not be built, and the command does not import it. Trying" in result.stderr


def test_an_own_package_that_cannot_be_built_does_not_block(envgen, index):
    project = BUILD_SYSTEM + '[project]\nname = "lab"\nversion = "1"\ndependencies = []\n'
    write({"pyproject.toml": project, "backend.py": "", "lab/__init__.py": "", "train.py": "import tensorflow, lab\n"})
    write({"lab/optional.c": ""})
    assert "could not be built. Trying again" in envgen(*TRY, *TRAIN).stderr


def test_the_projects_own_package_is_never_replaced_by_a_public_release(envgen, index):
    project = BUILD_SYSTEM + '[project]\nname = "tabulate"\nversion = "0.9.0"\ndependencies = []\n'
    write({"pyproject.toml": project, "backend.py": BACKEND, "src/tabulate.py": "", "train.py": HIDDEN_NAME})
    report = envgen.json(*TRY, *TRAIN, status=1)
    assert (report["rounds"], "tabulate" in versions()) == ([], False)


def test_a_folder_that_the_command_never_touches_does_not_count(envgen, index):
    old = {"old/demo.py": "import tensorflow.contrib.tpu, torch, manim\n", "old/requirements.txt": "tensorflow==1.2\n"}
    write({"run.sh": "cd src && python -m lab.train\n", "src/lab/train.py": "from . import net\n", "src/lab/net.py": "import fire\n", **old})  # fmt: skip
    write({"requirements.txt": "tensorflow==2.10.1\n"})
    report = envgen.json(*TRY, "--", "sh", "run.sh")
    assert (report["rounds"], [folder.path for folder in folders_in(Path("generated"))]) == ([], [AMPERE])


def test_a_tool_that_a_setup_py_imports_is_added(envgen, index):
    backend = BACKEND.replace("import os, tomllib, zipfile", "import os, tomllib, zipfile, toolz")
    files = {
        "pyproject.toml": BUILD_SYSTEM + '[project]\nname = "regex"\nversion = "2"\ndependencies = []\n',
        "backend.py": backend,
        "src/built.py": "",
    }
    index._offer_source("regex", "2", files | {"PKG-INFO": "Metadata-Version: 2.2\nName: regex\nVersion: 2\n"}, OLD)
    write({"train.py": "import regex, built\n"})
    assert outcomes(envgen.json(*TRY, "--pip", "regex==2", *TRAIN)) == [("toolz", "helped")]


def test_an_empty_submodule_blocks_only_a_command_that_imports_it(envgen, index):
    write(
        {
            "train.py": "import fire\n",
            "render.py": "import raster\n",
            "requirements.txt": "tensorflow==2.10.1\n./raster\n",
        }
    )
    write({".gitmodules": '[submodule "raster"]\npath = raster\nurl = https://example.org/raster'})
    Path("raster").mkdir()
    assert "raster" in envgen(*TRY, *TRAIN).stderr
    assert envgen.codes(*TRY, "--", "python", "render.py", status=1)[-1] == "empty-submodule"


def test_a_second_command_extends_the_folder_and_typed_packages_stay(envgen, index):
    envgen("make", "--gpu", "rtx3080", "--pip", "emoji")
    write({"train.py": "import fire\n", "test.py": "import ftfy\n"})
    envgen(*TRY, *TRAIN)
    envgen(*TRY, "--", "python", "test.py")
    assert {"emoji", "fire", "ftfy"} <= versions().keys()


def test_in_a_subdirectory_the_command_runs_there_and_the_folder_goes_to_the_top(envgen, index, monkeypatch):
    write({".git/HEAD": "", "examples/train.py": COUNTED + "import tensorflow\n"})
    monkeypatch.chdir("examples")
    envgen(*TRY, "--prefix", "env", *TRAIN)
    assert (runs(), Path("env/conda-meta").is_dir(), (".." / AMPERE).is_dir()) == (1, True, True)


def test_a_manifest_is_used_and_never_edited(envgen, index):
    manifest = 'pip = ["tabulate"]\n[[machines]]\ngpu = "rtx3080"\n'
    write({"envgen.toml": manifest, "train.py": HIDDEN_NAME})
    hint = envgen.json("try", *TRAIN, status=1)["findings"][-1]["fix"]
    assert Path("envgen.toml").read_text() == manifest
    envgen(*shlex.split(hint)[1:])
    envgen("try", *TRAIN)


def test_the_reason_of_a_fix_holds_no_path_and_no_secret(envgen, index, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_0123456789abcdef")
    error = "f\"No module named 'fire' in {os.getcwd()}/x with {os.environ['HF_TOKEN']}\""
    write({"train.py": f"import os\ntry:\n exec('import fire')\nexcept ImportError:\n raise ModuleNotFoundError({error}) from None\n"})  # fmt: skip
    envgen(*TRY, *TRAIN)
    text = (AMPERE / "environment.yml").read_text()
    assert ("No module named" in text, "hf_01" in text, str(Path.cwd()) in text) == (True, False, False)


def test_a_program_that_is_not_there_is_an_error(envgen, index):
    assert "command-not-found" in envgen.codes(*TRY, "--", "no-such-program", status=1)


def test_without_a_card_the_hint_keeps_the_command(envgen, index):
    fix = envgen.json("try", *TRAIN, "--epochs", "1", status=1)["findings"][-1]["fix"]
    assert "--gpu none -- python train.py --epochs 1" in fix
