import shlex
import shutil
from pathlib import Path

import pytest

from envgen.make.staleness import source_files, staleness
from envgen.project.folder import Folder
from tests.conftest import AMPERE, edit, snapshot

MAKE = ("make", "--gpu", "rtx3080", "--no-lock")


def package(*requires, path=".", name="lab", more=""):
    Path(path).mkdir(parents=True, exist_ok=True)
    text = f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {list(requires)!r}\n{more}\n'
    Path(path, "pyproject.toml").write_text(text)


def required(folder=AMPERE):
    return [text for own in Folder(folder).header.request.own_packages for text in own.requires]


@pytest.mark.parametrize(
    ("files", "editable"),
    [
        ({"pyproject.toml": '[project]\nname = "lab"\ndependencies = ["tqdm>=4"]\noptional-dependencies = {Nice_Plots = ["rich"], no = ["x"]}'}, ".[nice-plots]"),
        ({"pyproject.toml": '[project]\nname = "lab"\ndependencies = ["tqdm>=4"]\noptional-dependencies = {all = ["lab[a]"], a = ["rich", "lab[all]"]}'}, ".[all]"),
        ({"pyproject.toml": '[tool.poetry]\nname = "lab"\n[tool.poetry.dependencies]\npython = "^3.8"\ntqdm = ">=4"\nrich = "*"'}, "."),
        ({"pyproject.toml": '[project]\nname = "lab"\ndynamic = ["dependencies"]\n[tool.setuptools.dynamic]\ndependencies = {file = "needs.txt"}', "needs.txt": "tqdm>=4\nrich"}, "."),
        ({"setup.cfg": "[metadata]\nname = lab\n[options]\ninstall_requires =\n  tqdm>=4\n  rich", "pyproject.toml": "[build-system]"}, "."),
        ({"setup.py": "setup(name='lab', install_requires=['tqdm>=4'], extras_require={'a': ['rich']})"}, ".[a]"),
        ({"setup.py": "setup(install_requires=open('requirements.txt').readlines())", "requirements.txt": "tqdm>=4\nrich\n"}, "."),
    ],
)  # fmt: skip
def test_requirements_however_they_are_declared(envgen, files, editable):
    for name, text in files.items():
        Path(name).write_text(text)
    assert envgen.codes(*MAKE, "--editable", editable) == []
    assert required() == ["tqdm>=4", "rich"]


@pytest.mark.parametrize(
    ("requires", "options", "folder", "line", "plain_pip_is_safe"),
    [
        ("tensorflow", (), "ampere-tf2.10", "tensorflow==2.10.1", True),
        ("tensorflow-gpu>=2.1", (), "ampere-tf2.10", "tensorflow-gpu==2.10.1", True),
        ("tensorflow-cpu", (), "ampere-tf2.10", "tensorflow-gpu==2.10.1", False),
        ("tensorflow>=2.5,<2.9", (), "ampere-tf2.8", "tensorflow==2.8.4", True),
        ("tensorflow<2.14", ("--tensorflow", "latest"), "ampere-tf2.13", "tensorflow==2.13.1", True),
        ("tensorflow-gpu", ("--tensorflow", "2.13"), "ampere-tf2.13", "tensorflow==2.13.1", False),
        ("tensorflow[and-cuda]", (), "ampere-tf2.10", "tensorflow==2.10.1", False),
        ("torch>=2.2,<2.3", (), "ampere-torch2.2", "torch==2.2.2", True),
        ("torch<2", ("--tensorflow", "2.10"), "ampere-tf2.10", "torch==1.13.1", True),
    ],
)
def test_a_required_framework_is_the_stacks(envgen, requires, options, folder, line, plain_pip_is_safe):
    package(requires)
    envgen(*MAKE, "--editable", ".", *options)
    text = Path("generated", folder, "environment.yml").read_text()
    assert f"- {line}\n" in text
    assert ('- "-e ../.."' in text, "pip install --no-deps -e ../.." in text) == (
        plain_pip_is_safe,
        not plain_pip_is_safe,
    )


@pytest.mark.parametrize(("python", "stack"), [(">=3.8,<3.10", ("2.10.1", "3.9")), (">=3.10.4", ("2.10.1", "3.10"))])
def test_it_gets_a_python_that_it_runs_on(envgen, python, stack):
    package(more=f'requires-python = "{python}"')
    [made] = envgen.json(*MAKE, "--editable", ".")["environments"]
    assert (made["tensorflow"], made["python"]) == stack


@pytest.mark.parametrize(
    ("requires", "more", "message"),
    [
        ("tensorflow>=2.13", "", "--editable . (which needs tensorflow>=2.13): this environment has TensorFlow 2.10.1"),
        ("numpy>=2", "", "--editable . (which needs numpy>=2)"),
        ("tqdm", 'requires-python = ">=3.12"', "--editable . needs Python >=3.12"),
    ],
)
def test_a_conflict_names_the_package_and_its_hint_works(envgen, requires, more, message):
    package(requires, more=more)
    [error] = envgen.json(*MAKE, "--editable", ".", "--tensorflow", "2.10", status=1)["findings"]
    assert message in error["message"]
    envgen(*shlex.split(error["fix"].splitlines()[0])[1:])


def test_where_no_release_suits_the_package_the_hint_keeps_the_card(envgen):
    package("tensorflow<2")
    [error] = envgen.json(*MAKE, "--editable", ".", status=1)["findings"]
    assert error["fix"].startswith("envgen make --gpu rtx3080") and "--editable" not in error["fix"]
    envgen(*shlex.split(error["fix"])[1:])


def test_packages_of_one_project_are_not_looked_for_on_an_index(envgen):
    package("core[fast]", more='[tool.uv.sources]\nother = {path = "other"}')
    package("tqdm", path="libs/core", name="core", more='optional-dependencies = {fast = ["rich"]}')
    package(path="other", name="other")
    assert envgen.codes(*MAKE, "--editable", ".", "--editable", "libs/core", "--editable", "other") == []
    assert required() == ["rich", "tqdm"]


@pytest.mark.parametrize(
    ("name", "text", "shown"),
    [
        ("setup.py", "setup(install_requires=computed())", "setup.py: computed()"),
        ("pyproject.toml", '[project]\nname = "lab"\ndynamic = ["dependencies"]', 'dynamic = ["dependencies"]'),
        (
            "pyproject.toml",
            '[tool.poetry]\nname = "lab"\n[tool.poetry.dependencies]\ncore = {path = "../core"}',
            "../core",
        ),
        (
            "pyproject.toml",
            '[project]\nname = "lab"\n[[tool.uv.index]]\nurl = "https://example.org/simple"',
            "example.org",
        ),
    ],
)
def test_what_cannot_be_read_is_told(envgen, name, text, shown):
    Path(name).write_text(text)
    [warning] = [f for f in envgen.json(*MAKE, "--editable", ".")["findings"] if f["severity"] != "note"]
    assert warning["code"] == "unread-requirements"
    assert shown in warning["message"]


@pytest.mark.parametrize(
    ("editables", "message"),
    [
        (["missing"], "missing is not a directory"),
        (["empty"], "empty holds no package"),
        ([".[plot]"], "Did you mean 'plots'?"),
        ([".", "twin"], "both hold lab"),
        (["secret"], "has a credential"),
        (["local"], "Give its directory with --editable too"),
    ],
)
def test_what_is_no_editable(envgen, editables, message):
    package(more='optional-dependencies = {plots = ["rich"]}')
    package(path="twin")
    package("x @ git+https://ada:pw123@example.org/x", path="secret")
    package("x @ file:///home/ada/x", path="local")
    Path("empty").mkdir()
    output = envgen(*MAKE, *(f"--editable={path}" for path in editables), status=1).output
    assert message in output
    assert "pw123" not in output
    assert not Path("generated").exists()


def test_paths_stay_relative(envgen, tmp_path, monkeypatch):
    package("tqdm", path="my code/#1")
    envgen(*MAKE, "--editable", Path("my code/#1").resolve(), "--output", "envs/all")
    assert not [path for path, data in snapshot().items() if str(tmp_path).encode() in data]
    clone = shutil.move(Path.cwd(), tmp_path / "clone")
    monkeypatch.chdir(tmp_path)
    envgen("make", "--check", "--no-lock", "--output", "clone/envs/all")
    folder = Folder(clone / "envs/all/ampere-tf2.10")
    assert folder.header.directory_of(folder.header.request.own_packages[0], folder.path) == clone / "my code/#1"


def test_only_a_change_of_requirements_makes_it_stale(envgen):
    Path("setup.py").write_text("setup(name='lab', version='1', install_requires=open('requirements.txt').read())")
    Path("requirements.txt").write_text("tqdm\n")
    envgen(*MAKE, "--editable", ".")
    folder = Folder(AMPERE)
    assert Path("requirements.txt").resolve() in source_files(folder, folder.header, Path())
    edit("setup.py", "version='1'", "\nversion='2'")
    envgen("make", "--check", "--no-lock")
    assert staleness(folder, folder.header, Path()) == []
    edit("requirements.txt", "tqdm", "tqdm>=4")
    assert envgen.codes("make", "--check", "--no-lock", status=1) == ["file-stale"]
    [error] = staleness(folder, folder.header, Path())
    assert error.message.startswith("The requirements of lab have changed")
