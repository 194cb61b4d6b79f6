"""A package with a source of its own is never replaced by the public package of the same name."""

import json
import re
from pathlib import Path

import pytest

from envgen.infer.attempts import Attempts
from envgen.infer.lookups import third_party_names
from envgen.model.findings import EnvgenError
from envgen.resolve.request import Request
from envgen.sources.source import read_source
from tests.repositories import write

PRIVATE = "https://packages.example.org/simple"
POETRY = "[tool.poetry.dependencies]\ntorch = '*'\n"
UV = "[project]\nname = 'paper'\ndependencies = ['torch', 'NAME']\n[tool.uv.sources]\n"
TORCH_LOCKED = '[[package]]\nname = "torch"\nversion = "2.1.0"\n[[package]]\nname = "NAME"\nversion = "1.0"\n'
# `timm` is in envgen's table of modules, and `helper` is not.
both_kinds_of_name = pytest.mark.parametrize("name", ["helper", "timm"])


@pytest.fixture(autouse=True)
def in_an_empty_directory(tmp_path, monkeypatch):
    (tmp_path / "paper").mkdir()
    monkeypatch.chdir(tmp_path / "paper")


def infer(matrix, files, name="helper", source="."):
    write({"train.py": f"import torch, {name}"} | {file: text.replace("NAME", name) for file, text in files.items()})
    given = Request(gpus=("rtx3080",), as_of="2024-01-01")
    attempts = Attempts(matrix, read_source(matrix, Path(source), "linux-64"), given, infer_day=False)
    return attempts.first(), attempts.findings


def package(name, directory=None):
    directory = directory or f"libs/{name}"
    return {f"{directory}/setup.py": f"setup(name='{name}')", f"{directory}/{name}/__init__.py": ""}


def assert_no_namesake(request, findings, name):
    assert [text for text in (*request.pip, *request.conda) if re.match(rf"{name}(?!\S* @)", text)] == []
    assert [finding.fix for finding in findings if f"--pip {name}" in finding.fix] == []


LOCAL = [
    ("requirements.txt", "torch\nNAME @ file:libs/NAME"),
    ("requirements.txt", "torch\n-e libs/NAME"),
    ("requirements.txt", "torch\n-e ./libs/NAME#egg=NAME"),
    ("requirements.txt", "torch\n./libs/NAME/"),
    ("requirements.txt", "torch\n.\\libs\\NAME"),
    ("requirements.txt", "torch\nNAME\n--editable=file:libs/NAME"),
    ("environment.yml", "dependencies:\n- pytorch\n- pip:\n  - libs/NAME"),
    ("README.md", "```\npip install -e libs/NAME\n```"),
    ("install.sh", "cd libs/NAME && pip install ."),
    ("pyproject.toml", "[project]\ndependencies = ['torch', 'NAME @ file:///${PROJECT_ROOT}/libs/NAME']"),
    ("pyproject.toml", "[project]\ndependencies = ['torch', 'NAME @ {root:uri}/libs/NAME']"),
    ("pyproject.toml", POETRY + "NAME = { path = 'libs/NAME', develop = true }"),
    ("pyproject.toml", UV + "NAME = { path = 'libs/NAME' }"),
    ("pyproject.toml", UV + "NAME = [{ path = 'libs/NAME', marker = \"os_name == 'posix'\" }]"),
    ("pyproject.toml", UV + "NAME = { workspace = true }"),
    ("Pipfile", "[packages]\ntorch = '*'\nNAME = { path = './libs/NAME', editable = true }"),
    ("uv.lock", TORCH_LOCKED + 'source = { editable = "libs/NAME" }'),
    ("poetry.lock", TORCH_LOCKED + '[package.source]\ntype = "directory"\nurl = "libs/NAME"'),
]


@both_kinds_of_name
@pytest.mark.parametrize(("file", "text"), LOCAL)
def test_a_local_path_becomes_an_editable(matrix, name, file, text):
    request, findings = infer(matrix, {file: text, **package(name)}, name)
    assert request.editable == (f"libs/{name}",)
    assert_no_namesake(request, findings, name)
    assert [finding.message for finding in findings if finding.severity == "warning"] == []


UNAVAILABLE = [
    *(row for row in LOCAL if row[0] != "install.sh"),
    ("requirements.txt", "torch\nNAME @ file:///home/author/NAME"),
    ("requirements.txt", "torch\nwheels/NAME-1.0-py3-none-any.whl"),
    ("requirements.txt", "torch\ndist/NAME-1.0.tar.gz"),
    ("requirements.txt", "torch\nhttps://example.org/lab/NAME/archive/main.zip"),
    ("requirements.txt", "torch\n-e git+git@example.org:lab/NAME.git#egg=NAME"),
    ("requirements.txt", "torch\ngit@example.org:lab/NAME.git"),
    ("requirements.txt", "torch\nNAME @ hg+https://example.org/NAME"),
    ("requirements.txt", "torch\nNAME @ https://example.org/NAME.zip?key=hunter2"),
    ("pyproject.toml", POETRY + "NAME = { version = '*', source = 'configured-elsewhere' }"),
    (".gitmodules", '[submodule "x"]\n\tpath = third_party/NAME\n\turl = https://example.org/NAME'),
]


@both_kinds_of_name
@pytest.mark.parametrize(("file", "text"), UNAVAILABLE)
def test_what_cannot_be_kept_is_left_out_with_a_warning(matrix, name, file, text):
    request, findings = infer(matrix, {file: text}, name)
    assert_no_namesake(request, findings, name)
    assert not request.editable
    assert [one for one in findings if one.severity == "warning" and f"Left out: {name}" in one.message]


def test_a_directory_need_not_be_called_like_its_package(matrix):
    files = {"requirements.txt": "torch\ntimm\n-e vendor/fork[all]", **package("timm", "vendor/fork")}
    request, findings = infer(matrix, files, "timm")
    assert request.editable == ("vendor/fork[all]",)
    assert_no_namesake(request, findings, "timm")


def test_a_local_package_that_another_requires_is_an_editable_too(envgen):
    project = "[project]\nname = 'paper'\ndependencies = ['torch', 'helper']\n[tool.uv.sources]\nhelper = { workspace = true }\ncore = { workspace = true }"
    write({"pyproject.toml": project, **package("core"), "libs/helper/setup.py": "setup(name='helper', install_requires=['core', 'tqdm'])"})  # fmt: skip
    made = envgen.json("make", "--from", ".", "--gpu", "rtx3080", "--no-lock", "--trust")["environments"][0]
    lines = [
        line.partition("#")[0].strip() for line in Path(made["directory"], "environment.yml").read_text().split("\n")
    ]
    assert [line.rstrip('"').rpartition("/")[2] for line in lines if "libs/" in line] == ["helper", "core"]
    assert {"- tqdm", "- core", "- helper"}.intersection(lines) == {"- tqdm"}


@pytest.mark.parametrize(("version", "editable"), [("2.0.1", ("libs/helper",)), ("1.5.0", ())])
def test_a_local_package_chooses_the_framework_or_is_left_out(matrix, version, editable):
    setup = f"setup(name='helper', install_requires=['torch=={version}'])"
    request, findings = infer(matrix, {"requirements.txt": "torch\n-e libs/helper", "libs/helper/setup.py": setup})
    assert (request.editable, request.text_of("torch") == version) == (editable, bool(editable))
    assert any("--no-deps --editable libs/helper" in finding.fix for finding in findings) != bool(editable)


@pytest.mark.parametrize("index", ["https://example.org/pkgs/simple", "https://example.org/conda-forge-extras/simple"])
def test_a_private_index_is_not_mistaken_for_a_public_channel(matrix, index):
    assert infer(matrix, {"requirements.txt": f"-i {index}\nhelper"})[0].indexes == (index,)


def test_a_copy_in_the_project_serves_the_import(matrix):
    request, findings = infer(matrix, package("timm", "third_party/models"), "timm")
    assert request.editable == ("third_party/models",)
    assert_no_namesake(request, findings, "timm")


def test_a_directory_outside_the_project_is_not_installed(matrix):
    write(package("helper", "../outside"))
    Path("link").symlink_to("../outside")
    for path in ("../outside", "./link"):
        request, findings = infer(matrix, {"requirements.txt": f"torch\nhelper @ file:{path}"})
        assert not request.editable
        assert_no_namesake(request, findings, "helper")


@both_kinds_of_name
@pytest.mark.parametrize(
    ("file", "text", "address"),
    [
        ("requirements.txt", "NAME @ git+https://me:hunter2@example.org/x", "git+https://${EXAMPLE_ORG_USER}:${EXAMPLE_ORG_TOKEN}@example.org/x"),
        ("requirements.txt", "-e git+https://hunter2@example.org/x@v1#egg=NAME", "git+https://${EXAMPLE_ORG_TOKEN}@example.org/x@v1"),
        ("install.sh", "pip install git+https://me:a&hunter2@example.org/NAME", "git+https://${EXAMPLE_ORG_USER}:${EXAMPLE_ORG_TOKEN}@example.org/NAME"),
        ("requirements.txt", "git+https://example.org/fork/NAME", "git+https://example.org/fork/NAME"),
        ("setup.py", "setup(install_requires=['NAME'], dependency_links=['git+https://example.org/x#egg=NAME-1.0'])", "git+https://example.org/x"),
        ("pyproject.toml", POETRY + "NAME = { git = 'git@example.org:lab/x.git' }", "git+ssh://git@example.org/lab/x.git"),
        ("pyproject.toml", "[project.optional-dependencies]\nall = ['NAME']\n[tool.uv.sources]\nNAME = { git = 'https://example.org/x' }", "git+https://example.org/x"),
    ],
)  # fmt: skip
def test_an_address_is_kept_with_variables_for_its_login(matrix, name, file, text, address):
    request, findings = infer(matrix, {file: text}, name)
    assert request.pip == (f"{name} @ {address.replace('NAME', name)}",)
    assert ("EXAMPLE_ORG_TOKEN" in "".join(finding.fix for finding in findings)) == ("hunter2" in text)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("requirements.txt", f"-i {PRIVATE}\nNAME"),
        ("README.md", f"    pip install NAME --extra-index-url {PRIVATE}"),
        ("pyproject.toml", POETRY + f"NAME = {{ version = '*', source = 'lab' }}\n[[tool.poetry.source]]\nname = 'lab'\nurl = '{PRIVATE}'\npriority = 'explicit'"),
        ("pyproject.toml", UV + f"NAME = {{ index = 'lab' }}\n[[tool.uv.index]]\nname = 'lab'\nurl = '{PRIVATE}'\nexplicit = true"),
        ("Pipfile", f"[[source]]\nname = 'pypi'\nurl = '{PRIVATE}'\n[packages]\nNAME = '*'"),
        ("Pipfile.lock", json.dumps({"_meta": {"sources": [{"name": "lab", "url": PRIVATE}]}, "default": {"NAME": {"version": "==1.0", "index": "lab"}}})),
        ("uv.lock", TORCH_LOCKED + f'source = {{ registry = "{PRIVATE}" }}'),
        ("poetry.lock", TORCH_LOCKED + f'[package.source]\ntype = "legacy"\nurl = "{PRIVATE}"'),
    ],
)  # fmt: skip
def test_a_private_index_is_kept(matrix, file, text):
    request, _ = infer(matrix, {file: text})
    assert request.indexes == (PRIVATE,)
    assert request.pip[0].startswith("helper")


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("https://me:hunter2@example.org/simple", "https://${EXAMPLE_ORG_USER}:${EXAMPLE_ORG_TOKEN}@example.org/simple"),
        ("https://example.org/a8F3kQ92LmZx7Tb41RcV/simple", "https://example.org/${EXAMPLE_ORG_TOKEN}/simple"),
    ],
)  # fmt: skip
def test_an_index_is_kept_without_its_secret(matrix, written, kept):
    request, _ = infer(matrix, {"requirements.txt": f"-i {written}\nhelper"})
    assert (request.indexes, request.pip) == ((kept,), ("helper",))


@pytest.mark.parametrize("option", ["-f https://example.org/wheels.html", "--find-links wheels", "-i ./simple"])
def test_without_its_page_or_index_only_well_known_packages_are_taken(matrix, option):
    request, findings = infer(matrix, {"requirements.txt": f"{option}\ntorch\ntqdm\nhelper"})
    assert request.pip == ("tqdm",)
    assert_no_namesake(request, findings, "helper")


def test_a_frameworks_own_page_holds_nothing_private(matrix):
    listed = "-f https://download.pytorch.org/whl/torch_stable.html\ntorch\nhelper"
    assert infer(matrix, {"requirements.txt": listed})[0].pip == ("helper",)


@pytest.mark.parametrize(
    ("listed", "conda", "channels"),
    [
        ("dependencies: [pytorch, lab::tqdm]", ("lab::tqdm",), ()),
        ("channels: [lab]\ndependencies: [pytorch, torch-helper]", ("torch-helper",), ("lab",)),
        ("channels: [/srv/channel]\ndependencies: [pytorch, helper]", (), ()),
    ],
)
def test_a_package_of_a_private_channel_stays_there(matrix, listed, conda, channels):
    request, _ = infer(matrix, {"environment.yml": listed}, "os")
    assert (request.conda, request.pip, request.channels) == (conda, (), channels)


def test_a_freeze_of_condas_packages_means_the_public_ones(matrix):
    listed = (
        "torch\nsix @ file:///tmp/build/80754af9/six_1644875935023/work\nhelper @ file:///tmp/helper_1644875935023/work"
    )
    assert infer(matrix, {"requirements.txt": listed})[0].pip == ("six",)


def test_only_names_of_packages_from_an_index_are_offered_for_lookups(matrix):
    code = "import timm, mine, rare, yaml\nfrom transformers import AdamW\ntry: import apex\nexcept ImportError: pass"
    write({"train.py": code, "mine.py": "", "requirements.txt": "git+https://example.org/timm"})
    names = third_party_names(read_source(matrix, Path(), "linux-64"))
    found = {(one.package, one.name, one.origin) for one in names}
    assert found == {
        ("rare", "rare:", "train.py:1"),
        ("pyyaml", "yaml:", "train.py:1"),
        ("transformers", "transformers:AdamW", "train.py:2"),
    }


def test_a_list_that_is_named_alone_reads_nothing_outside_its_project(matrix):
    write({"../secret.txt": "hunter2", "requirements/train.txt": "-r ../base.txt\n-r ../../secret.txt", "base.txt": "torch"})  # fmt: skip
    listing = read_source(matrix, Path("requirements/train.txt"), None).listing
    assert [entry.name for entry in listing.entries] == ["torch"]
    Path(".git").mkdir()
    Path("requirements.txt").symlink_to("../secret.txt")
    with pytest.raises(EnvgenError, match="leads out of its repository"):
        read_source(matrix, Path("requirements.txt"), None)


@pytest.mark.parametrize("secret", ["hunter2", "hunter2" * 50, "hunter2" * 500], ids=["short", "long", "huge"])
@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("requirements.txt", "torch\nhelper @ git+https://me:SECRET@example.org/x"),
        ("requirements.txt", "torch\nhttps://SECRET@example.org/x.zip"),
        ("requirements.txt", "torch\n--proxy me:SECRET@example.org:80\n-f https://me:SECRET@example.org/x"),
        ("environment.yml", "channels: ['https://me:SECRET@example.org/x']\ndependencies: [pytorch, {a: 'https://me:SECRET@example.org'}]"),
        ("pyproject.toml", "[project]\ndependencies = ['torch', 'no good https://me:SECRET@example.org/x']"),
        ("README.md", "    HF_TOKEN=SECRET pip install $WHAT -i https://me:SECRET@example.org/x"),
        ("setup.cfg", "https://me:SECRET@example.org/x"),
    ],
)  # fmt: skip
def test_no_password_is_shown_or_written(envgen, file, text, secret):
    write({"train.py": "import torch", file: text.replace("SECRET", secret)})
    result = envgen("make", "--from", ".", "--gpu", "rtx3080", "--no-lock", "--json", status=None)
    assert "hunter2" not in result.output + "".join(path.read_text() for path in Path().glob("generated/*/*.yml"))
