"""What is installed is an ordinary conda environment, and the wait for it is shown."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from envgen.install import cache, progress
from tests.install.conftest import Stall, names_in, offer_wheel, site_packages, write_package


def test_the_users_conda_finds_lists_and_adds_to_it(envgen, make, prefix, micromamba):
    def conda(*arguments):
        return subprocess.run([micromamba, *arguments], capture_output=True, text=True, check=True).stdout

    make()
    envgen("install")
    assert str(prefix) in json.loads(conda("env", "list", "--json"))["envs"]
    assert "3.10.14" in conda("list", "--name", prefix.name)
    conda("install", "--yes", "--name", prefix.name, "--channel", "conda-forge", "checker")
    assert (prefix / "share" / "typeguard.txt").read_text() == "4.0.0"
    report = envgen.json("sync", "--check")
    assert {package["name"] for package in report["added_by_hand"]} == {"checker", "typeguard"}


def test_with_no_conda_it_says_how_to_enter(envgen, make, monkeypatch, tmp_path):
    make()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:/usr/bin:/bin")
    for name in ("CONDA_EXE", "MAMBA_EXE", "ENVGEN_CONDA"):
        monkeypatch.delenv(name, raising=False)
    assert "envgen run --name project-cpu-tf2.10 python" in envgen("install").stderr


def test_a_build_that_needs_the_environments_packages_gets_them(envgen, make):
    write_package(Path(), "lab")
    Path("backend.py").write_text("import numpy_stub\n" + Path("backend.py").read_text())
    make('editable = ["."]')
    envgen("sync")
    Path("backend.py").write_text("raise SystemExit('no compiler')")
    assert "no compiler" in envgen("install", "--force", status=1).stderr


def test_a_source_whose_requirements_only_old_tools_accept_is_installed(envgen, make, mirror, prefix):
    mirror.misspelt_source("arcade", "0.21")
    make('pip = ["arcade"]')
    envgen("sync", "--prefix", prefix)
    assert (site_packages(prefix) / "arcade.py").exists()
    assert envgen.json("sync", "--check", "--prefix", prefix)["status"] == "up to date"


@pytest.mark.parametrize("is_bundled", [False, True])
def test_wheels_whose_requirements_only_old_tools_accept_are_installed(envgen, make, mirror, prefix, is_bundled):
    mirror.pip("trainer", "1.6", "rich (>=12.*)", "settings (<2.1)")
    mirror.pip("settings", "2.0", "tzdata (>=2020.1.*)")
    make('pip = ["trainer==1.6"]')
    if is_bundled:
        envgen("install", "--download-only", "bundle")
        envgen("install", "--offline", "bundle", "--prefix", prefix)
    else:
        envgen("sync", "--prefix", prefix)
    for name in ("trainer", "settings", "rich", "tzdata"):
        assert (site_packages(prefix) / f"{name}_stub.py").exists()
    assert envgen.json("sync", "--check", "--prefix", prefix)["status"] == "up to date"


def test_what_was_built_against_one_environment_is_not_given_to_another(envgen, make, mirror, tmp_path):
    mirror.extension("ops", "1.0")
    make('pip = ["ops"]')
    for prefix in (tmp_path / "first", tmp_path / "second"):
        envgen("sync", "--prefix", prefix)
        assert (site_packages(prefix) / "ops.py").read_text() == str(prefix)


def test_a_large_archive_unpacks_on_all_cores_to_the_same_files(envgen, make, monkeypatch, tmp_path):
    def installed(name):
        monkeypatch.setenv("ENVGEN_CACHE_DIR", str(tmp_path / f"{name}-cache"))
        envgen("sync", "--prefix", tmp_path / name)
        files = [*(tmp_path / name).glob("share/*"), tmp_path / name / "bin" / "python"]
        return {path.name: (path.read_bytes(), os.access(path, os.X_OK)) for path in files}

    make()
    usual = installed("usual")
    monkeypatch.setattr(cache, "LARGE_BZIP2_BYTES", 0)
    monkeypatch.delattr(cache, "_unpack_with_rattler")
    assert installed("large") == usual


def test_a_wheel_may_need_a_later_patch_of_its_python(envgen, make, mirror, prefix):
    mirror.pip("picky", "1.0", "gast\nRequires-Python: >=3.10.1")
    make('pip = ["picky"]')
    envgen("sync")
    assert (site_packages(prefix) / "picky_stub.py").exists()


def test_bytecode_is_compiled_on_request(envgen, make, monkeypatch, prefix):
    make()
    monkeypatch.setenv("UV_COMPILE_BYTECODE", "1")
    monkeypatch.delenv("PYTHONPYCACHEPREFIX", raising=False)
    envgen("sync")
    assert list(site_packages(prefix).glob("__pycache__/gast_stub.*.pyc"))


def test_a_terminal_is_shown_what_is_being_waited_for(make, mirror):
    make()
    stall = Stall(mirror, "python-3.10")
    ours, its = pty.openpty()
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([sys.executable, "-m", "envgen", "sync"], stdout=its, stderr=its, env=variables) as child:
        os.close(its)
        shown = b""
        while not (b"downloading python" in shown and b"3 of 4" in shown):
            shown += os.read(ours, 4096)
        stall.over.set()
        while b"(created)" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert child.returncode == 0


def test_a_log_gets_plain_lines(envgen, make, monkeypatch):
    make()
    monkeypatch.setattr(progress, "BEAT_SECONDS", 0)
    told = envgen("sync").stderr
    assert "conda packages 4 of 4" in told
    assert "\x1b" not in told


def test_no_code_of_a_package_sees_a_secret(envgen, make, mirror, monkeypatch, tmp_path):
    """A post-link script, an editable's build and the framework's first import each note their variables."""
    seen = tmp_path / "seen"
    seen.mkdir()
    note = f"import os; open({str(seen)!r} + '/' + __name__, 'w').write(str(os.environ))\n"
    mirror.conda("tool", "1.0", files={"bin/.tool-post-link.sh": f"env > '{seen}/script'"})
    offer_wheel(mirror, "tensorflow-cpu", "2.10.1", {"tensorflow.py": note})
    write_package(Path(), "lab")
    Path("backend.py").write_text(note + Path("backend.py").read_text())
    make('conda = ["tool"]', 'editable = ["."]')
    monkeypatch.setenv("HF_TOKEN", "hf_s3cr3t")
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "8.6+PTX")
    envgen("sync")
    assert names_in(seen) == {"script", "backend", "tensorflow"}
    for path in seen.iterdir():
        assert ("8.6+PTX" in path.read_text(), "s3cr3t" in path.read_text()) == (True, False)
