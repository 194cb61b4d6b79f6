import hashlib
import json
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from envgen.export.container import MOST_PACKAGES, shell_address, shell_word
from tests.conftest import AMPERE, ROOT, edit
from tests.mirror import PASSWORD, USER
from tests.project.stored import checkout, conda, pip, write_lock

MANIFEST = """
editable = ["."]
pip = ["termcolor", "tool @ git+https://example.org/lab/tool.git@main"]
[variables]
ODD = '''it's "$HOME" `id` \\ {{ BASE }} #1 é'''
[groups.unit_tests]
pip = ["pytest"]
[[machines]]
gpu = "rtx3080"
platform = "linux-64"
"""
ODD = tomllib.loads(MANIFEST)["variables"]["ODD"]
STACK = [
    conda("python", "3.10.14", dependencies={"zlib": "*", "pip": "*"}),
    conda("pip", "25.0", dependencies={"python": "*"}),
    conda("zlib", "1.3"),
    conda("cudatoolkit", "11.2.2", dependencies={"__cuda": ">=11.2"}),
    pip("tensorflow", "2.10.1"),
]
OTHERS = [
    conda("pandas", "2.2.0", dependencies={"python": "*"}),
    pip("pytest", "8.0", category="unit_tests"),
    pip("termcolor", "1.1.0", ending=".tar.gz"),
    checkout("tool", "1" * 40),
]
RECIPES = ["docker", "apptainer"]


@pytest.fixture
def export(envgen):
    Path("pyproject.toml").write_text('[project]\nname = "lab"\nversion = "1"\ndependencies = ["tensorflow"]')
    Path("envgen.toml").write_text(MANIFEST)
    envgen("make", "--no-lock")
    write_lock(AMPERE, *STACK, *OTHERS)
    return lambda kind, *options, **more: envgen("export", AMPERE, "--format", kind, *options, **more).stdout


def test_a_path_in_a_variable_is_filled_in_or_its_lack_is_said(envgen, export):
    edit("envgen.toml", "[variables]", "[variables]\nDATA = '${ENVGEN_PROJECT}/data'")
    envgen("make", "--no-lock", "--force")
    write_lock(AMPERE, *STACK)
    assert 'ENV DATA="/opt/project/data"' in export("docker")
    for kind in ("conda", "pixi"):
        result = envgen("export", AMPERE, "--format", kind)
        assert ("DATA" in result.stdout, "does not set DATA" in result.stderr) == (False, True)


def steps_of(dockerfile):
    """What Docker hands to the shell for each RUN."""
    return re.findall(r"^RUN (?:--mount\S+ )*(.*)", dockerfile.replace("\\\n", ""), re.MULTILINE)


def shell(script):
    return subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=False)


@pytest.mark.parametrize("kind", ["conda", *RECIPES])
def test_every_package_is_there_and_a_group_only_on_request(envgen, export, kind):
    text = export(kind)
    assert [one["name"] for one in [*STACK, *OTHERS] if not re.search(rf"\b{one['name']}[-= ]", text)] == ["pytest"]
    assert "pytest" in export(kind, "--group", "unit_tests")
    assert envgen.codes("export", AMPERE, "--format", kind, "--group", "docs", status=1) == ["unknown-group"]


def test_the_stacks_layers_do_not_change_with_the_other_packages(export):
    before = steps_of(export("docker"))
    write_lock(AMPERE, *STACK, conda("a", "1"), pip("b", "1"))
    assert steps_of(export("docker"))[:3] == before[:3]
    assert re.findall(r"linux-64/(\w+)-", before[1]) == ["cudatoolkit", "zlib", "python", "pip"]
    assert "tensorflow-2.10.1" in before[2]


def test_a_large_lock_gives_steps_that_a_shell_can_be_given(export):
    long = "https://example.org/" + "x" * 200
    write_lock(AMPERE, *STACK, *(pip(f"p{n}", "1", index=long) for n in range(3 * MOST_PACKAGES)))
    for step in steps_of(export("docker")):
        subprocess.run(["sh", "-n", "-c", step], check=True)


@pytest.mark.skipif(not shutil.which("curl"), reason="the recipes download with curl")
def test_the_download_step_takes_a_secret_and_refuses_another_file(export, mirror, tmp_path):
    path = "/private/simple/files/labcode-1.0-py3-none-any.whl"
    url = mirror.url.replace("://", f"://{USER}:${{WORD}}@") + path
    write_lock(
        AMPERE, *STACK, pip("labcode", "1.0", url=url, hash={"sha256": hashlib.sha256(mirror.files[path]).hexdigest()})
    )
    text = export("docker")
    assert "--mount=type=secret,required=true,id=WORD" in text
    (tmp_path / "WORD").write_text(PASSWORD + "\r\n")
    step = (
        steps_of(text)[3]
        .partition("/opt/env/bin")[0]
        .replace("/opt", str(tmp_path))
        .replace("/run/secrets", str(tmp_path))
    )
    assert shell(step).returncode == 0
    mirror.files[path] += b"\0"
    assert shell(step).returncode == 1


def test_the_copy_of_the_project_has_no_hidden_file_and_no_environment(export, tmp_path):
    for name in (
        ".env",
        ".git/config",
        "src/lab/.netrc",
        "src/lab/a.py",
        "venv/pyvenv.cfg",
        "env/conda-meta/history",
        "old.sif",
    ):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    setup = re.search(r"^%setup\n(.*?)^%", export("apptainer"), re.MULTILINE | re.DOTALL)[1]
    script = f"APPTAINER_ROOTFS={tmp_path}\n{setup}tar -tf $root/opt/project.tar"
    files = [name for name in shell(script).stdout.split() if not name.endswith("/") and "generated" not in name]
    assert sorted(files) == ["./envgen.toml", "./pyproject.toml", "./src/lab/a.py"]
    write_lock(AMPERE, *STACK)
    assert "The lock has changed since" in shell(script).stderr


def test_a_variable_stays_text(export):
    assert yaml.safe_load(export("conda"))["variables"] == {"ODD": ODD}
    assert json.loads(re.search("^ENV ODD=(.*)", export("docker"), re.MULTILINE)[1].replace("\\$", "$")) == ODD
    line = re.search("export ODD=.*", export("apptainer"))[0]
    assert (shell(f'{line}\nprintf %s "$ODD"').stdout, "{{" in line) == (ODD, False)
    value = tomllib.loads(export("pixi"))["activation"]["env"]["ODD"].replace('"', '\\"')
    assert shell(f'printf %s "{value}"').stdout == ODD


@given(st.text("a {}$'\"\\`#*;é"))
def test_any_word_reaches_the_shell_as_it_is(text):
    address = shell_address(f"{text.replace('$', '')}${{A}}")
    assert shell(f"A='$ *'; printf '%s|' {shell_word(text)} {address}").stdout == f"{text}|{text.replace('$', '')}$ *|"


def test_pixi_gets_pins_features_and_no_second_framework(export):
    manifest = tomllib.loads(export("pixi"))
    assert manifest["dependencies"]["cudatoolkit"] == {"version": "==11.2.2", "build": "0"}
    assert manifest["system-requirements"] == {"cuda": "11.2.2", "libc": "2.28", "linux": "3.10"}
    own = manifest["pypi-dependencies"]
    assert Path(own.pop("envgen-runtime")["path"]).is_file()
    assert own == {
        "tensorflow": "==2.10.1",
        "termcolor": "==1.1.0",
        "tool": {"git": "https://example.org/lab/tool.git", "rev": "1" * 40},
        "lab": {"path": ".", "editable": True},
    }
    assert manifest["feature"]["unit-tests"]["pypi-dependencies"] == {"pytest": "==8.0"}
    assert [one["features"] for one in manifest["environments"].values()] == [[], ["unit-tests"]]
    assert set(manifest["pypi-options"]["dependency-overrides"]) == {"tensorflow-gpu", "tensorflow-cpu"}
    elsewhere = json.loads(export("pixi", "--output", "deploy/pixi.toml", "--json"))["environment"]
    assert tomllib.loads(elsewhere)["pypi-dependencies"]["lab"]["path"] == ".."


def test_a_build_from_a_frameworks_own_index_goes_by_its_address(export):
    wheel = pip("torch", "2.7.0+cu128", index="https://${LOGIN}@example.org/whl")
    write_lock(AMPERE, *STACK, wheel)
    assert f"torch @ {wheel['url']}" in yaml.safe_load(export("conda"))["dependencies"][-1]["pip"]
    assert tomllib.loads(export("pixi"))["pypi-dependencies"]["torch"] == {"url": wheel["url"].replace("${LOGIN}@", "")}


@pytest.mark.parametrize("kind", [*RECIPES, "pixi"])
def test_only_an_unedited_export_of_the_same_format_is_replaced(envgen, export, kind):
    export(kind, "--output", "out")
    write_lock(AMPERE, *STACK)
    export(kind, "--output", "out")
    assert "pandas" not in Path("out").read_text()
    export("conda", "--output", "out", status=1)
    export(kind, "--output", AMPERE / "environment.yml", status=1)
    edit("out", "envgen export", "mine")
    assert envgen.codes("export", AMPERE, "--format", kind, "--output", "out", status=1) == ["file-edited"]


@pytest.mark.parametrize("kind", RECIPES)
def test_what_a_container_cannot_hold_is_refused(envgen, export, kind):
    def refusal(folder):
        (finding,) = envgen.json("export", folder, "--format", kind, status=1)["findings"]
        assert finding["code"] == "not-exportable"
        return finding["message"]

    write_lock(AMPERE, *STACK, checkout("tool", "1" * 40, "ssh://git@example.org/tool.git"))
    assert "cannot fetch tool" in refusal(AMPERE)
    Path("envgen.toml").unlink()
    for options, cause in [
        (("--platform", "win-64"), "runs Linux"),
        (("--platform", "linux-64", "--glibc", "2.99"), "no base image"),
        (("--platform", "linux-64", "--output", "a$b"), "pattern"),
    ]:
        folder = envgen.json("make", "--gpu", "t4", "--no-lock", *options)["environments"][0]["directory"]
        write_lock(folder, *STACK)
        assert cause in refusal(folder)


def test_a_lock_that_the_manifest_has_left_behind_is_exported_with_a_warning(envgen, export):
    edit("envgen.toml", '"termcolor"', '"rich"')
    assert envgen.codes("export", AMPERE, "--format", "docker") == ["stale-lock"]


SAMPLES = ROOT / "tests" / "formats" / "exports"


@pytest.mark.parametrize(
    ("kind", "file"), [("docker", "Dockerfile"), ("apptainer", "apptainer.def"), ("pixi", "pixi.toml")]
)
def test_a_stored_export_is_still_known_as_envgens_own(export, kind, file):
    shutil.copy(SAMPLES / file, file)
    write_lock(AMPERE, *STACK)
    export(kind, "--output", file)
    assert "pandas" in (SAMPLES / file).read_text()
    assert "pandas" not in Path(file).read_text()
