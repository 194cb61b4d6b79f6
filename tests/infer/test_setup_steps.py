"""The rest of a README's set-up: the project's own package, variables, and the system's libraries."""

from pathlib import Path

import pytest

from envgen.project.folder import folders_in
from tests.trial.conftest import write

HERE = "${ENVGEN_PROJECT}"


def made(envgen, files, *options):
    write(
        {"requirements.txt": "tensorflow==2.10.1\n", "train.py": "import tensorflow, os\nos.environ['DATA']", **files}
    )
    report = envgen.json("make", "--from", ".", "--gpu", "rtx3080", "--no-lock", *options)
    return folders_in(Path("generated"))[0].header.request, "\n".join(map(str, report["findings"]))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("export PYTHONPATH=$PYTHONPATH:$(pwd)", {"PYTHONPATH": HERE}),
        ('$ export PYTHONPATH="./src:${PYTHONPATH}"', {"PYTHONPATH": f"{HERE}/src"}),
        ("export PYTHONPATH=/path/to/clone/src", {"PYTHONPATH": f"{HERE}/src"}),
        ("First run `export MUJOCO_GL=egl`.", {"MUJOCO_GL": "egl"}),
        ("export DATA_PATH=./data  # Or elsewhere", {"DATA_PATH": "./data"}),
        ("source set_env.sh", {"DATA": f"{HERE}/data", "MODE": "fast"}),
        ("source ../outside.sh", {}),
        ("export CUDA_VISIBLE_DEVICES=0,1\nexport JAX_PLATFORMS=cpu\nexport LD_PRELOAD=x.so\nexport PATH=bin", {}),
        ("export HF_ENDPOINT=https://example.org\nexport LEAK=$HOME\nexport WANDB_API_KEY=abc123", {}),
        ("## Troubleshooting\nexport MODE=safe", {}),
    ],
)
def test_variables(envgen, line, expected):
    script = 'ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)\nexport DATA="$ROOT/data"\nexport MODE=${MODE:-fast}\n'
    files = {"README.md": f"# Paper\n{line}\n", "set_env.sh": script, "src/a.py": "", "../outside.sh": "export A=1"}
    request, said = made(envgen, files)
    assert dict(request.variables) == expected
    assert "abc123" not in said
    envgen("make", "--check", "--no-lock")


def test_a_variable_whose_value_only_the_user_knows_is_told_with_its_line(envgen):
    request, said = made(envgen, {"README.md": 'export DATA="/path/to/data"\nexport UNUSED=/x\n'})
    assert not request.variables
    assert "asks you to set DATA. " in said


@pytest.mark.parametrize(
    ("files", "is_installed"),
    [
        ({"setup.py": "from setuptools import setup\nsetup(name='lab', install_requires=['tensorflow<2'])"}, True),
        ({"pyproject.toml": "[project]\nname = 'lab'", "src/lab/__init__.py": ""}, True),
        ({"pyproject.toml": "[project]\nname = 'lab'\ndependencies = ['six']"}, False),
        ({"pyproject.toml": "[tool.ruff]\nline-length = 99"}, False),
    ],
)
def test_the_projects_own_package_is_installed_without_its_requirements(envgen, files, is_installed):
    request, _ = made(envgen, files)
    assert [(one.name, one.requires) for one in request.own_packages] == [("lab", ())] * is_installed


def test_an_own_package_that_refuses_the_python_goes_on_the_path(envgen):
    request, said = made(envgen, {"setup.py": "setup(name='lab', python_requires='<3.6')"})
    assert (request.own_packages, dict(request.variables)) == ((), {"PYTHONPATH": HERE})
    assert "because it refuses Python" in said


@pytest.mark.parametrize(("platform", "expected"), [("linux-64", ("ffmpeg", "libgl")), ("win-64", ("ffmpeg",))])
def test_apts_libraries_come_from_conda(envgen, platform, expected):
    request, said = made(
        envgen, {"README.md": "sudo apt install -y ffmpeg libgl1-mesa-glx vim\n"}, "--platform", platform
    )
    assert request.conda == expected
    assert "vim (of the operating system)" in said


def test_init_keeps_them_in_the_manifest(envgen):
    write({"setup.py": "setup(name='lab', install_requires=['tensorflow==2.10.1'])", "README.md": "export MODE=fast\n"})
    envgen("init", "--from", ".", "--gpu", "rtx3080")
    envgen("make", "--no-lock")
    request = folders_in(Path("generated"))[0].header.request
    assert (request.editable_no_deps, request.variables) == ((".",), (("MODE", "fast"),))
