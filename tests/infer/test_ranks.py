"""Whose word counts: the project's lists and code, then its README and Dockerfile, then the date."""

import json
import shlex
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from envgen.infer.attempts import Attempts
from envgen.infer.notes import is_detail
from envgen.model.codes import LockCode, StackCode
from envgen.model.findings import EnvgenError, Finding
from envgen.releases.bounds import Bound
from envgen.resolve.request import Request
from envgen.resolve.resolver import Resolver
from envgen.sources.source import read_source
from tests.repositories import commit, git, write

MUCH = "x = 1\n" * 50


@pytest.fixture(autouse=True)
def in_an_empty_directory(tmp_path, monkeypatch):
    (tmp_path / "paper").mkdir()
    monkeypatch.chdir(tmp_path / "paper")


def attempts_for(matrix, gpu="rtx3080", platform="linux-64", infer_day=True, flags=()):
    source = read_source(matrix, Path(), platform)
    return Attempts(matrix, source, Request(gpus=(gpu,), platform=platform), infer_day=infer_day, flags=flags)


def infer(matrix, **options):
    attempts = attempts_for(matrix, **options)
    return attempts.first(), attempts.findings


def warnings(findings):
    return [finding for finding in findings if finding.severity == "warning"]


def test_a_stated_limit_on_keras_chooses_tensorflow(matrix):
    commit("2021-06-01", {"requirements.txt": "keras<2.3\ntensorflow", "train.py": "import keras"})
    request, findings = infer(matrix, gpu="t4")
    assert (request.text_of("tensorflow")[:4], request.pip, warnings(findings)) == ("1.15", ("keras<2.3",), [])


def test_where_the_card_breaks_a_stated_limit_the_warning_has_the_way_to_keep_it(matrix, envgen):
    commit("2021-06-01", {"requirements.txt": "keras<2.3\ntensorflow", "train.py": "import keras"})
    (warning,) = [one for one in warnings(infer(matrix)[1]) if "keras<2.3 -> keras" in one.message]
    assert "may fail" in warning.message
    made = envgen.json(*shlex.split(warning.fix.partition("envgen ")[2]), "--no-lock")["environments"][0]
    assert "keras<2.3" in Path(made["directory"], "environment.yml").read_text()


@pytest.mark.parametrize(
    "readme",
    ["For Mac M1 hardware, we only support python version 3.10.", "## On macOS\nUse Python 3.10.", "Python 3.10"],
)
def test_a_remark_does_not_choose_a_python_for_which_the_list_has_no_framework(matrix, readme):
    listed = "tensorflow<2.15.1; python_version >= '3.11'\ntflite-runtime; python_version < '3.11'"
    commit("2025-01-01", {"requirements.txt": listed, "README.md": readme, "train.py": "import numpy"})
    request, _ = infer(matrix)
    choice = Resolver(matrix, request).best
    assert (choice.builds[0].version.base_version, str(choice.python)) == ("2.15.0", "3.11")


@pytest.mark.parametrize(("platform", "python"), [("linux-64", "3.9"), ("win-64", "3.8")])
def test_a_remark_counts_only_on_the_system_that_it_is_about(matrix, platform, python):
    readme = "# Paper\n## Apple silicon\nPython 3.10\n## Others\nOn Windows use Python 3.8.\nPython 3.9"
    commit("2022-10-01", {"README.md": readme, "train.py": "import tensorflow"})
    assert infer(matrix, platform=platform)[0].python == python


def test_a_forgotten_dockerfile_gives_way_to_later_code(matrix):
    files = {f"model{number}.py": "import torch" for number in range(5)} | {"Dockerfile": "RUN pip install torch==1.10"}
    commit("2025-06-01", files)
    assert infer(matrix)[0].text_of("torch").startswith("1.10")
    commit("2025-06-02", {"train.py": "import torch\ntorch.compiler.is_compiling()"})
    request, findings = infer(matrix)
    assert request.text_of("torch").startswith("2.7")
    assert [one.severity for one in findings if "Dockerfile:1" in one.message and not is_detail(one)] == ["note"]
    assert not warnings(findings)


@pytest.mark.parametrize(
    "line",
    [
        "Then use `pip install -e .[LIST OF MODES]` for the rest.",
        "    pip install <some other package>",
        "    pip install PACKAGE_NAME",
        "pip install torch and then run the script",
    ],
)
def test_prose_in_a_command_is_no_package(matrix, line):
    commit("2024-01-01", {"README.md": line, "train.py": "import torch"})
    assert infer(matrix)[0].pip == ()


@pytest.mark.parametrize("heading", ["## Troubleshooting", "## FAQ", "### Common installation errors"])
def test_advice_for_problems_brings_no_index(matrix, heading):
    readme = f"# Paper\n{heading}\n```\n# a comment\npip install tqdm -i https://example.org/simple\n```\n## Use\n    pip install einops"
    commit("2024-01-01", {"README.md": readme, "train.py": "import torch, tqdm"})
    request, _ = infer(matrix)
    assert (request.indexes, request.pip) == ((), ("einops", "tqdm"))


def test_an_index_goes_with_the_command_that_is_left_out(matrix):
    readme = "    pip install viewer --extra-index-url https://example.org/simple"
    commit("2024-01-01", {"README.md": readme, "requirements.txt": "torch", "train.py": "import torch"})
    assert infer(matrix)[0].indexes == ()


def test_a_version_that_was_raised_after_the_code_moves_the_date(matrix):
    commit("2023-01-01", {"requirements.txt": "torch\nskops>=0.3", "train.py": "import torch\n" + MUCH})
    commit("2023-02-01", {"requirements.txt": "# ours\ntorch\nskops>=0.3"})
    assert infer(matrix)[0].as_of == "2023-01-01"
    commit("2023-04-01", {"requirements.txt": "torch\nskops>=0.6"})
    write({"requirements.txt": "torch\nskops>=0.7"})
    git("commit", "--all", "--message", "bump", "--author", "dependabot[bot] <bot@example.org>", day="2023-08-01")
    commit("2025-01-01", {"requirements.txt": "torch\nskops>=0.8"})
    request, _ = infer(matrix)
    assert (request.as_of, request.pip) == ("2023-04-01", ("skops>=0.8",))


def test_the_date_gives_way_before_a_lower_limit_does(matrix):
    commit("2023-01-01", {"requirements.txt": "torch\nskops>=0.6", "train.py": "import torch"})
    attempts, conflict = attempts_for(matrix), Finding(StackCode.PACKAGE_CONFLICT, "error", "", about=("skops",))
    first = attempts.first()
    second = attempts.after(first, conflict, lambda name, version: [])
    assert (second.as_of, second.pip) == ("2024-01-01", ("skops>=0.6",))
    third = attempts.after(second, conflict, lambda name, version: [])
    told = attempts.findings
    assert (third.as_of, third.frameworks, third.pip) == (first.as_of, first.frameworks, ("skops",))
    assert [finding.message[:10] for finding in warnings(told)] == ["skops>=0.6"]


@pytest.mark.parametrize("is_imported", [False, True])
def test_one_demo_does_not_bring_a_second_framework(matrix, is_imported):
    files = {f"model{number}.py": "import torch" for number in range(6)} | {"requirements.txt": "torch"}
    files["deploy/tflite_demo.py"] = "import tensorflow as tf\nimport tensorflow_hub"
    files["deploy/run.py"] = "from . import tflite_demo" if is_imported else ""
    commit("2024-06-01", files)
    request, findings = infer(matrix)
    assert bool(request.text_of("tensorflow")) == bool(request.pip) == is_imported
    assert is_imported or "will fail, in deploy/tflite_demo.py" in warnings(findings)[0].message


@pytest.mark.parametrize(
    "script",
    [
        "_all = ['torch==2.6.0', 'tqdm>=4', 'ruff']\ndeps = {name(x): x for x in _all}\ndef pick(*names): return [deps[x] for x in names]\n"
        "extras = {}\nextras['torch'] = pick('torch')\nextras['dev'] = extras['torch'] + pick('ruff')\nsetup(install_requires=[deps['tqdm']], extras_require=extras)",
        "deps = {'main': ['torch==2.6.0'], 'bar': 'tqdm>=4'}\nsetup(install_requires=deps['main'] + [deps['bar']])",
    ],
)  # fmt: skip
def test_a_table_that_setup_py_looks_up_is_read(matrix, script):
    commit("2025-06-01", {"setup.py": script, "train.py": "import torch"})
    request, findings = infer(matrix)
    assert (request.text_of("torch"), request.pip, warnings(findings)) == ("2.6.0", ("tqdm>=4",), [])


def test_uvs_constraints_and_overrides_count(matrix):
    project = (
        "[project]\ndependencies = ['torch', 'tqdm', 'einops==0.5']\n[tool.uv]\n"
        "constraint-dependencies = ['torch<2.3', 'tqdm<4.60', 'pyarrow<15']\noverride-dependencies = ['einops==0.7']"
    )
    commit("2025-06-01", {"pyproject.toml": project, "train.py": "import torch"})
    attempts = attempts_for(matrix)
    request = attempts.first()
    findings = attempts.findings
    assert (request.text_of("torch")[:3], request.pip) == ("2.2", ("tqdm<4.60", "einops==0.7"))
    assert "pyarrow (only a constraint)" in "".join(one.message for one in findings if not is_detail(one))
    assert attempts.with_constraints(request, {"pyarrow": "14.0", "tqdm": "4.50"}) is None
    assert attempts.with_constraints(request, {"pyarrow": "20.0"}).pip == (*request.pip, "pyarrow<15")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"requirements.txt": "torch\nmmcv-full==1.5.0"}, "mmcv-full==1.5.0"),
        ({"requirements/a.txt": "torch\nmmcv", "requirements/runtime.txt": "mmcv-full==1.5.0"}, "mmcv-full==1.5.0"),
        ({"requirements.txt": "torch\nmmcv==2.0.0\nmmcv-lite==2.1.0"}, "mmcv==2.0.0"),
    ],
)
def test_only_one_build_of_a_package_is_taken(matrix, files, expected):
    commit("2023-01-01", files | {"train.py": "import torch, mmcv"})
    assert infer(matrix)[0].pip == (expected,)


def test_after_two_builds_that_cannot_be_locked_pypis_first_is_tried(matrix):
    commit("2019-06-01", {"train.py": "import torch"})
    attempts, lacking = attempts_for(matrix), Finding(LockCode.LOCK_FAILED, "error", "", about=("torch",))
    request = attempts.first()
    for _ in range(2):
        request = attempts.after(request, lacking, lambda name, version: [])
    assert request.text_of("torch").startswith("1.13")


@pytest.mark.parametrize(
    "readme",
    [
        "    pip install torch-geometric==2.0.4\n    pip install torch-scatter==2.0.9 torch-sparse==0.6.13",
        "- torch-geometric 2.0.4\n- torch-scatter 2.0.9\n- torch-sparse 0.6.13",
        "We used PyTorch 1.11, torch-geometric 2.0.4, torch-scatter 2.0.9 and torch-sparse 0.6.13.",
    ],
)
def test_the_packages_that_another_needs_are_taken_from_a_readme(matrix, readme):
    commit("2022-06-01", {"README.md": readme, "requirements.txt": "torch", "train.py": "import torch_geometric"})
    assert infer(matrix)[0].pip == ("torch-geometric==2.0.4", "torch-scatter==2.0.9", "torch-sparse==0.6.13")


def test_variables_that_the_readme_has_a_script_set_are_taken(matrix):
    files = {"README.md": "Run `source set_env.sh` first.", "set_env.sh": "export DATA=data\nexport OUT=out"}
    commit("2024-01-01", files | {"train.py": "import torch"})
    assert dict(infer(matrix)[0].variables) == {"DATA": "data", "OUT": "out"}


def test_by_default_each_change_is_said_once_and_briefly(matrix):
    listed = "\n".join(["tensorflow==2.0.1", "numpy==1.17.4", "flake8", "tqdm", *(f"pytest-{n}" for n in range(30))])
    commit("2020-01-01", {"requirements.txt": listed, "train.py": "import tensorflow, numpy as np\nnp.bool"})
    findings = infer(matrix)[1]
    shown = [finding.message for finding in findings if not is_detail(finding)]
    details = "".join(finding.message for finding in findings if is_detail(finding))
    assert len(shown) == 3
    assert ["".join(shown).count(word) for word in ("2.0.1", "numpy==1.17.4", "flake8", "tqdm")] == [1, 1, 1, 0]
    assert ("pytest-29" in details, "tqdm" in details, "numpy==1.17.4" in details) == (True, True, False)


@pytest.mark.parametrize("code", ["import numpy", "import tensorflow as tf\ntf.contrib.gan"])
def test_a_hint_keeps_all_that_was_typed(matrix, code):
    write({"train.py": code})
    with pytest.raises(EnvgenError) as refusal:
        infer(matrix, infer_day=False, flags=("--no-lock",))
    commands = [line for line in refusal.value.finding.fix.split("\n") if "envgen make" in line]
    assert commands
    assert all(command.endswith("--from . --as-of none --no-lock") for command in commands)


def bound(package, specifier, version):
    return Bound(package=package, specifier=specifier, version=Version(version), name="a.b", origin="train.py:1")


@pytest.mark.parametrize(
    ("files", "pip", "is_warned"),
    [
        ({}, "transformers<4.50", False),
        ({"requirements.txt": "transformers>=4"}, "transformers<4.50,>=4", False),
        ({"README.md": "    pip install transformers==4.52"}, "transformers<4.50", False),
        ({"requirements.txt": "transformers==4.52"}, "transformers==4.52", True),
    ],
)
def test_a_name_that_was_looked_up_beats_a_remark_and_not_a_list(matrix, files, pip, is_warned):
    commit("2025-06-01", files | {"train.py": "import torch, transformers"})
    attempts, bounds = attempts_for(matrix), [bound("transformers", "<4.50", "4.52")]
    request = attempts.with_bounds(attempts.first(), bounds, {})
    told = attempts.findings
    assert (request.pip, bool(warnings(told))) == ((pip,), is_warned)
    assert attempts.with_bounds(request, bounds, {}) is None


@pytest.mark.parametrize(("limit", "series", "is_warned"), [("<2", "1.13", False), ("<1.5", "2.0", True)])
def test_a_name_that_was_looked_up_moves_the_framework_as_far_as_the_card_allows(matrix, limit, series, is_warned):
    commit("2023-06-01", {"train.py": "import torch"})
    attempts = attempts_for(matrix)
    request = attempts.with_bounds(attempts.first(), [bound("torch", limit, "2.0.1")], {})
    told = attempts.findings
    assert (request.text_of("torch").startswith(series), bool(warnings(told))) == (True, is_warned)


def test_a_name_that_was_looked_up_moves_the_python_and_gives_way_to_a_failed_lock(matrix):
    commit("2021-10-01", {"train.py": "import tensorflow, sklearn"})
    attempts, old = attempts_for(matrix), [bound("scikit-learn", "<0.20", "1.0")]
    request = attempts.with_bounds(attempts.first(), old, {"scikit-learn": ("cp36", "cp37")})
    assert (request.python, request.pip) == ("3.7", ("scikit-learn<0.20",))
    request = attempts.after(
        request, Finding(StackCode.PACKAGE_CONFLICT, "error", "", about=("scikit-learn",)), lambda name, version: []
    )
    told = attempts.findings
    assert (request.pip, [one.code for one in warnings(told)]) == (("scikit-learn",), ["name-gone"])


@pytest.mark.parametrize(("torch", "version", "xformers"), [("torch", "2.0.1", "xformers==0.0.20"), ("torch==2.2.0", "2.2.0", "xformers")])  # fmt: skip
def test_the_framework_that_a_pin_requires_beats_the_date(matrix, torch, version, xformers):
    commit("2024-03-01", {"requirements.txt": f"{torch}\nxformers==0.0.20", "train.py": "import torch"})
    attempts = attempts_for(matrix)
    required = [Requirement("numpy"), Requirement("torch (==2.0.1)")]
    conflict = Finding(StackCode.PACKAGE_CONFLICT, "error", "", about=("xformers",))
    request = attempts.after(attempts.first(), conflict, lambda name, version: required)
    told = attempts.findings
    assert (request.text_of("torch"), request.pip, bool(warnings(told))) == (version, (xformers,), "==" in torch)


@pytest.mark.parametrize(
    ("files", "starts", "has_jax"),
    [
        ({"m0.py": "import torch, timm\ndef load():\n    import jax"}, [], False),
        ({"m0.py": "import torch, timm\ndef load():\n    import jax"}, ["train.py"], False),
        ({"m0.py": "import torch, timm\ndef load():\n    import convert", "convert.py": "import jax, cv2"}, ["train.py"], False),
        ({"m0.py": "import torch, timm, convert", "convert.py": "import jax"}, [], True),
        ({"m0.py": "import torch, timm, m1, m2, m3, m4\ndef save():\n    import jax"}, ["m0.py"], True),
    ],
)  # fmt: skip
def test_an_unlisted_framework_is_taken_only_where_the_code_cannot_start_without_it(matrix, files, starts, has_jax):
    modules = {f"m{number}.py": "import torch" for number in range(5)}
    commit("2024-06-01", modules | {"requirements.txt": "torch", "train.py": "import m0, m1, m2, m3, m4"} | files)
    listing = read_source(matrix, Path(), "linux-64", list(map(Path, starts))).listing
    assert {entry.name for entry in listing.entries} == {"torch", "timm", *["jax"] * has_jax}
    assert any("JAX is left out" in finding.message for finding in listing.findings) != has_jax


@pytest.mark.parametrize(("code", "is_old"), [("tf.function", False), ("tf.Session", True)])
def test_a_sentence_that_names_two_majors_leaves_the_choice_to_the_code(matrix, code, is_old):
    readme = "It supports TensorFlow 1.x and TensorFlow 2.x."
    commit("2021-06-01", {"README.md": readme, "train.py": f"import tensorflow as tf\n{code}"})
    assert ("tf1" in infer(matrix)[0].switches) == is_old


@pytest.mark.parametrize("version", ["2.1.2", "2.3.1", "2.5.1"])
def test_a_date_does_not_trade_pypis_build_of_a_release_for_condas(matrix, version):
    write({"requirements.txt": f"torch=={version}\ntorchvision\nxformers"})
    request, _ = infer(matrix)
    assert request.as_of
    assert Resolver(matrix, request).best.builds[0].source == "pypi"


def test_a_release_whose_torchvision_the_channel_lacks_gives_way(matrix):
    write({"requirements.txt": "torch==1.11.0\ntorchvision"})
    attempts = attempts_for(matrix)
    lacking = Finding(LockCode.LOCK_FAILED, "error", "", about=("torchvision",))
    following = attempts.after(attempts.first(), lacking, lambda name, version: [])
    assert following.text_of("torch") != "1.11.0"


EXPORTER = {
    "pyproject.toml": """[project]
name = "detector"
dependencies = ["torch"]
[project.optional-dependencies]
export = ["tensorflow<2.20", "tensorflowjs>=3.9", "onnx>=1.12"]""",
    **{f"layer{number}.py": "import torch" for number in range(10)},
    "as_keras.py": "import tensorflow",
}


@pytest.mark.parametrize(("first_line", "taken"), [("", ()), ("import onnx", ("onnx>=1.12",))])
def test_an_extra_is_taken_only_where_the_code_cannot_start_without_it(matrix, first_line, taken):
    write({**EXPORTER, "export.py": f"{first_line}\ndef export():\n    import as_keras, onnx, tensorflowjs"})
    request, findings = infer(matrix)
    assert ([name for name, _ in request.frameworks], request.pip) == (["torch"], taken)
    assert any("TensorFlow is left out" in finding.message for finding in warnings(findings))
    assert any("[export]" in finding.message for finding in findings)


def notebook(*lines):
    return json.dumps({"cells": [{"cell_type": "code", "source": [f"{line}\n" for line in lines]}]}, indent=1)


@pytest.mark.parametrize("line", ["!# Download the code", '!"$HOME/bin/tool"', "! ls", "!", "x = (1\n  != 2)"])
def test_any_shell_line_leaves_a_notebooks_cell_readable(matrix, line):
    write({"requirements.txt": "torch==2.3.1", "demo.ipynb": notebook(line, "import einops")})
    request, findings = infer(matrix)
    assert (request.pip, warnings(findings)) == (("einops",), [])


def test_a_package_at_a_computed_address_is_named_by_that_address(matrix):
    write({"requirements.txt": "torch==2.3.1\n-e {REPO_URL}[extras]"})
    assert [finding.message[:21] for finding in warnings(infer(matrix)[1])] == ["Left out: {REPO_URL}."]


def test_a_package_in_a_subdirectory_that_needs_an_older_framework_is_left_out(matrix):
    write({"requirements.txt": "torch==2.4.1", "train.py": "import torch, simulator"})
    write({"sims/simulator/pyproject.toml": '[project]\nname = "simulator"\ndependencies = ["torch<2"]'})
    request, findings = infer(matrix)
    assert (request.text_of("torch"), request.editable) == ("2.4.1", ())
    assert any("sims/simulator. It requires torch<2" in finding.message for finding in warnings(findings))


@pytest.mark.parametrize(
    ("second", "offered"),
    [
        ("tensorflow==2.10.1\ntensorflow-addons", [["torch"], ["tensorflow"]]),
        ("jax==0.4.30\nflax", [["torch"]]),
    ],
)
def test_on_windows_each_hint_for_a_project_of_two_frameworks_works(envgen, second, offered):
    write({"requirements.txt": f"torch==1.13.1\n{second}"})
    refusal = envgen.json("make", "--gpu", "rtx3080", "--platform", "win-64", "--from", ".", "--no-lock", status=1)
    commands = [shlex.split(line.partition("envgen ")[2]) for line in refusal["findings"][-1]["fix"].splitlines()]
    native = []
    for command in commands:
        report = envgen.json(*command)
        made = report["environments"][0]
        if "win-64" in command:
            native.append([name for name in ("tensorflow", "torch", "jax") if made.get(name)])
            assert any(finding["message"].startswith("Left out:") for finding in report["findings"])
        else:
            assert "latest" not in command
    assert sorted(native) == sorted(offered)


@pytest.mark.parametrize("fragment", ["egg=pycocotools&subdirectory=API", "subdirectory=API&egg=pycocotools"])
def test_the_parts_of_an_address_may_come_in_any_order(matrix, fragment):
    write({"requirements.txt": f"torch==2.3.1\ngit+https://example.org/lab/cocoapi.git#{fragment}"})
    assert infer(matrix)[0].pip == ("pycocotools @ git+https://example.org/lab/cocoapi.git#subdirectory=API",)


def test_an_import_of_pip_needs_nothing(matrix):
    write({"requirements.txt": "torch==2.3.1", "setup_tools.py": "import pip"})
    request, findings = infer(matrix)
    assert (request.pip, warnings(findings)) == ((), [])


def test_two_typed_frameworks_that_do_not_fit_are_refused(envgen):
    write({"requirements.txt": "torch==1.13.1"})
    options = ("--gpu", "rtx3080", "--platform", "win-64", "--from", ".", "--no-lock", "--tf1", "--torch", "1.13")
    assert "cannot share an environment" in envgen("make", *options, status=1).stderr


def test_a_local_package_that_needs_the_left_out_framework_is_named_as_the_cause(envgen):
    write({"requirements.txt": "torch==1.13.1\n-e ./reader"})
    write({"reader/pyproject.toml": '[project]\nname = "reader"\ndependencies = ["tensorflow==2.10.1"]'})
    options = ("--gpu", "rtx3080", "--platform", "win-64", "--from", ".", "--no-lock", "--torch", "1.13.1")
    assert "error: --editable reader (which needs tensorflow==2.10.1)" in envgen("make", *options, status=1).stderr
