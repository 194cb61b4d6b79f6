"""`make` without a lock: the files, and what happens to those that are there."""

import json
import shlex
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from envgen import resources
from tests.conftest import AMPERE, ROOT, edit, snapshot
from tests.proof.unlimited import without_tested_limits

MAKE = ("make", "--gpu", "rtx3080", "--no-lock")
FILE = AMPERE / "environment.yml"


def sections(folder):
    *conda, pip = YAML(typ="safe").load(Path(folder, "environment.yml"))["dependencies"]
    return conda, pip["pip"][:-1]


def made(envgen, *options):
    return Path(envgen.json("make", "--no-lock", *options)["environments"][0]["directory"])


def from_wheel(folder, ending):
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        return next(wheel.read(name).decode() for name in wheel.namelist() if name.endswith(ending))


def test_the_default_environment(envgen):
    with without_tested_limits():
        envgen(*MAKE)
    assert sections(AMPERE) == (
        ["python=3.10", "pip", "cudatoolkit=11.2", "cudnn=8.1", "setuptools<81"],
        ["tensorflow-gpu==2.10.1", "nvidia-cuda-nvcc-cu11==11.8.89", "numpy<2", "protobuf<3.21"],
    )
    assert {"tensorflow-base <0a0", "cudatoolkit=11.2", "numpy<2"} <= set(
        from_wheel(AMPERE, "conda-meta/pinned").split("\n")
    )


def test_the_generated_folders_of_this_repository_are_current(envgen):
    shutil.copytree(ROOT / "generated", "generated", ignore=shutil.ignore_patterns("conda-lock.yml"))
    envgen("make", "--all", "--platform", "linux-64", "--no-lock", "--update")
    committed = {
        path.relative_to(ROOT): data
        for path, data in snapshot(ROOT / "generated").items()
        if path.name != "conda-lock.yml"
    }
    assert snapshot() == committed, "run: make generated"


def test_special_stacks(envgen):
    blackwell = made(envgen, "--gpu", "rtx5090")
    assert "conda-forge::tensorflow=2.19.1=cuda128*" in sections(blackwell)[0]
    assert "<0a0" not in from_wheel(blackwell, "pinned")
    assert "conda-forge::libzlib-wapi" in sections(made(envgen, "--gpu", "ada", "--platform", "win-64"))[0]
    assert sections(made(envgen, "--gpu", "ampere", "--tensorflow", "2.11"))[1][0] == "tensorflow==2.11.1"
    assert "cuda-version=12.6" in sections(made(envgen, "--gpu", "h100", "--cuda", "12.6.3"))[0]
    jit = made(envgen, "--gpu", "h100", "--tensorflow", "2.10", "--allow-jit")
    assert json.loads(from_wheel(jit, ".json"))["defaults"]["CUDA_CACHE_MAXSIZE"] == "4294967296"


def test_cards_of_one_architecture_share_a_folder_byte_for_byte(envgen):
    envgen(*MAKE)
    before = snapshot()
    envgen("make", "--gpu", "a100", "--gpu", "RTX 3090", "--no-lock")
    assert snapshot() == before


@pytest.mark.parametrize(
    "options", ["--gpu gtx980 --tensorflow 2.3", "--gpu t4 --driver 460.80 --pip 'a[b]>=1; os_name==\"nt\"' --name x"]
)
def test_the_command_in_the_header_makes_the_same_files(envgen, options):
    text = (made(envgen, *shlex.split(options)) / "environment.yml").read_text()
    before = snapshot()
    shutil.rmtree("generated")
    envgen(*shlex.split(next(line for line in text.splitlines() if line.startswith("#   envgen"))[1:])[1:], "--no-lock")
    assert snapshot() == before


@pytest.mark.parametrize(
    "text", ["yes", "null", "x; os_name == '{{ 7*7 }}: #[a]'", "x @ https://example.org/x.zip#a=[b]", "1e3"]
)
def test_users_text_stays_text(envgen, text):
    assert sections(made(envgen, "--gpu", "t4", "--pip", text))[1][-1] == text


@pytest.mark.parametrize(
    "option",
    [
        ("--pip", "--index-url=http://example.org"), ("--pip", "a\n  - b"), ("--pip", "a b"), ("--pip", "a @ file:///x"),
        ("--conda", "a #b"), ("--conda", "-c x"), ("--conda", "a=>1"), ("--name", "../x"), ("--name", "a b"), ("--python", "3.x.1"),
        ("--driver", "new"), ("--platform", "osx-64"), ("--tensorflow", "٢.١٠"), ("--tensorflow", ""), ("--index", "example.org"),
    ],
)  # fmt: skip
def test_a_bad_value_is_a_usage_error_that_names_its_option(envgen, option):
    assert option[0] in envgen(*MAKE, *option, status=2).stderr
    assert snapshot() == {}


@pytest.mark.parametrize(
    "option",
    [
        ("--index", "https://ada:hunter2@example.org/simple"),
        ("--channel", "https://example.org/t/hunter2/lab"),
        ("--pip", "a @ git+https://hunter2@example.org/a"),
        ("--pip", "a @ https://example.org/a.zip?token=hunter2"),
    ],
)
def test_a_credential_is_refused_and_not_repeated(envgen, option):
    assert "hunter2" not in envgen(*MAKE, *option, status=2).output


def test_beside_conda_extras_the_caps_move_to_conda(envgen):
    with without_tested_limits():
        conda, pip = sections(made(envgen, "--gpu", "t4", "--conda", "pandas", "--pip", "numpy>=1.23"))
    assert conda[4:] == ["pandas", "numpy>=1.20,<2,>=1.23", "protobuf>=3.9.2,<3.20,<3.21", "setuptools<81"]
    assert pip == ["tensorflow-gpu==2.10.1", "nvidia-cuda-nvcc-cu11==11.8.89"]


@pytest.mark.parametrize(("python", "bound"), [("3.13", "h5py>=3.11.0,<3.15.0"), ("3.14", "h5py~=3.15.1")])
def test_a_bound_that_depends_on_the_python(envgen, python, bound):
    assert bound in sections(made(envgen, "--gpu", "h100", "--python", python, "--conda", "pandas"))[0]


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ("tensorflow-addons", {"tensorflow-gpu==2.10.1", "tensorflow-addons==0.18.*"}),
        ("tensorflow_probability", {"tensorflow-gpu==2.10.1", "tensorflow_probability==0.18.*"}),
        ("tensorflow-text", {"tensorflow==2.10.1", "tensorflow-text==2.10.*"}),
        ("tensorflow-addons==0.19.0", {"tensorflow-gpu==2.10.1", "tensorflow-addons==0.19.0"}),
    ],
)
def test_companions_get_the_release_for_this_tensorflow(envgen, extra, expected):
    assert {
        line for line in sections(made(envgen, "--gpu", "t4", "--pip", extra))[1] if "tensorflow" in line
    } == expected


def test_what_a_companion_needs_of_setuptools_is_asked_of_conda(envgen):
    conda, pip = sections(made(envgen, "--gpu", "t4", "--pip", "tensorflow-text"))
    assert (conda[-1], "setuptools" in str(pip)) == ("setuptools<81", False)


def test_another_request_prints_what_changes(envgen):
    envgen(*MAKE)
    (AMPERE / "notes.txt").write_text("mine")
    output = envgen(*MAKE, "--cudnn", "8.2").stdout
    assert "- cudnn=8.1" in output
    assert "+ cudnn=8.2" in output
    assert sorted(path.suffix for path in AMPERE.iterdir()) == [".txt", ".whl", ".yml"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda: edit(FILE, "numpy<2", "numpy<1.24"),
        lambda: edit(FILE, "# Install:", "# My note\n# Install:"),
        lambda: FILE.write_text("name: mine\n"),
        lambda: FILE.write_bytes(b"\xff\x00"),
        lambda: next(AMPERE.glob("*.whl")).write_bytes(b"mine"),
    ],
)
def test_an_edit_is_replaced_only_with_force(envgen, damage):
    envgen(*MAKE)
    clean = snapshot()
    damage()
    edited = snapshot()
    assert envgen.codes(*MAKE, status=1) == envgen.codes(*MAKE, "--check", status=1) == ["file-edited"]
    assert snapshot() == edited
    envgen(*MAKE, "--force")
    assert snapshot() == clean


def test_check_shows_a_diff_and_needs_no_options(envgen):
    envgen(*MAKE, "--python", "3.9")
    envgen("make", "--check", "--no-lock")
    output = envgen(*MAKE, "--check", status=1).stdout
    assert "-  - python=3.9" in output
    assert "+  - python=3.10" in output


def test_a_folder_from_an_older_envgen_stays_until_update(envgen, monkeypatch, tmp_path):
    (tmp_path / "older.toml").write_text(
        resources.MATRIX.read_text().replace("nvcc-cu11==11.8.89", "nvcc-cu11==11.7.99")
    )
    with monkeypatch.context() as older:
        older.setattr(resources, "MATRIX", tmp_path / "older.toml")
        envgen(*MAKE)
    before = snapshot()
    for flags in ([], ["--check"]):
        assert "older-envgen" in [finding["code"] for finding in envgen.json(*MAKE, *flags)["findings"]]
    assert snapshot() == before
    envgen("make", "--update", "--no-lock")
    assert "nvidia-cuda-nvcc-cu11==11.8.89" in sections(AMPERE)[1]


def test_one_refusal_does_not_stop_the_other_architectures(envgen):
    report = envgen.json("make", "--all", "--platform", "win-64", "--no-lock", status=1)
    assert [entry["architecture"] for entry in report["environments"]] == [
        "kepler",
        "maxwell",
        "pascal",
        "volta",
        "turing",
        "ampere",
        "ada",
    ]


def test_the_platform_of_other_machines(envgen, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    assert envgen.codes(*MAKE, status=1) == ["no-wheel-for-platform"]
    envgen(*MAKE, "--platform", "win-64")
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "macOS" in envgen(*MAKE).stderr
    assert AMPERE.is_dir()


def test_an_output_that_cannot_be_written_is_an_error(envgen):
    Path("file").touch()
    assert envgen.codes(*MAKE, "--output", "file/below", status=1) == ["file-error"]
