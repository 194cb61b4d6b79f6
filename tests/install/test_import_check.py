"""The first install of a lock imports the framework."""

from pathlib import Path

import pytest

from envgen.model import seal
from tests.conftest import AMPERE, snapshot
from tests.install.conftest import FOLDER, follow, offer_wheel, process

RTX3080 = ("NVIDIA GeForce RTX 3080", "535.104.05", "0x220610DE", "8.6")
# It logs the lack of a driver on its way, as the real one does.
BREAKS_WITH_A_NEW_HELPER = """import sys
print("Could not load dynamic library 'libcuda.so.1'", file=sys.stderr)
from helper import old_name
"""


@pytest.fixture
def tensorflow(mirror):
    def offer(code):
        offer_wheel(mirror, "tensorflow-gpu", "2.10.1", {"tensorflow/__init__.py": code}, "helper")

    offer_wheel(mirror, "helper", "1.0", {"helper.py": "old_name = 1"})
    mirror.pip("helper", "2.0", day="2025-01-01")
    mirror.pip("ipykernel", "6.0")
    return offer


@pytest.mark.parametrize("command", ["install", "sync", "kernel"])
def test_a_lock_that_cannot_be_imported_fails_until_the_hint_is_followed(envgen, tensorflow, command):
    tensorflow(BREAKS_WITH_A_NEW_HELPER)
    envgen("make", "--gpu", "rtx3080", "--pip", "ipykernel")
    report = envgen.json(command, status=1)
    assert report["findings"][-1]["code"] == "framework-broken"
    assert "No module named 'helper'" in report["findings"][-1]["message"]
    for again in (["install"], ["sync"], ["sync", "--check"]):
        assert envgen.codes(*again, status=1)[-1] == "framework-broken"
    result = process("run", "echo", "ran")
    assert (result.returncode, result.stdout) == (1, "")
    follow(envgen, report)
    envgen(command)
    assert process("run", "python", "-c", "import tensorflow").returncode == 0


def test_a_lock_is_imported_once(envgen, tensorflow, tmp_path):
    tensorflow(f"open({str(tmp_path / 'count')!r}, 'a').write('.')")
    envgen("make", "--gpu", "rtx3080")
    Path("tensorflow.py").write_text("raise SystemExit('the project has a module of that name')")
    for command in (["install"], ["sync"], ["install", "--name", "second"]):
        envgen(*command)
    assert (tmp_path / "count").read_text() == "."


def test_force_keeps_an_environment_that_works(envgen, tensorflow):
    tensorflow(BREAKS_WITH_A_NEW_HELPER)
    envgen("make", "--gpu", "rtx3080", "--pip", "helper<2")
    prefix = Path(envgen.json("install")["prefix"])
    before = snapshot(prefix)
    envgen("make", "--gpu", "rtx3080", "--pip", "helper>=2")
    assert envgen.codes("install", "--force", status=1)[-1] == "framework-broken"
    assert snapshot(prefix) == before


@pytest.mark.parametrize(
    "code",
    [
        "raise ImportError('libcuda.so.1: cannot open shared object file: No such file or directory')",
        "import os, signal; os.kill(os.getpid(), signal.SIGILL)",
    ],
    ids=["no driver", "an old processor"],
)
def test_what_only_a_login_node_lacks_is_no_failure_there(envgen, tensorflow, nvidia_smi, code):
    tensorflow(code)
    envgen("make", "--gpu", "rtx3080")
    assert envgen.codes("install")[-1] == "import-not-checked"
    nvidia_smi(RTX3080)
    assert envgen.codes("install", AMPERE, "--name", "on-a-node", status=1) == ["framework-broken"]


def test_the_import_can_be_skipped_and_is_tried_again_once_the_machine_is_fixed(
    envgen, tensorflow, tmp_path, monkeypatch
):
    tensorflow(f"open({str(tmp_path / 'a system library')!r})")
    envgen("make", "--gpu", "rtx3080")
    envgen("sync", status=1)
    with monkeypatch.context() as patch:
        patch.setenv("ENVGEN_SKIP_IMPORT", "1")
        envgen("sync")
    envgen("sync", status=1)
    (tmp_path / "a system library").touch()
    envgen("sync")
    envgen("sync", "--check")


def test_a_lock_that_is_known_to_fail_is_refused_before_any_download(envgen, make, mirror, prefix):
    make()
    lock = FOLDER / "conda-lock.yml"
    lock.write_text(seal.sealed(lock.read_text().replace("version: 1.26.4", "version: 2.2.0")))
    for command in (["install"], ["install", "--download-only", "bundle"], ["sync", "--frozen"]):
        refusal = envgen.json(*command, status=1)
        assert refusal["findings"][-1]["code"] == "numpy-too-new"
    assert (mirror.requests, prefix.exists()) == ([], False)
    follow(envgen, refusal)
    envgen("sync")
