import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.conftest import AMPERE, edit

RTX3080 = ("NVIDIA GeForce RTX 3080", "535.104.05", "0x220610DE", "8.6")


@pytest.fixture(autouse=True)
def made(envgen, mirror):
    envgen("make", "--gpu", "rtx3080", "--gpu", "gtx1080")


def require_whole(prefix):
    assert (prefix / "share" / "cudatoolkit.txt").read_text() == "11.2.2"
    assert "tensorflow-base <0a0" in (prefix / "conda-meta" / "pinned").read_text()
    assert (
        len(
            [
                *prefix.glob("lib/*/site-packages/tensorflow_gpu_stub.py"),
                *prefix.glob("lib/*/site-packages/envgen_runtime.pth"),
            ]
        )
        == 2
    )


def test_it_picks_the_folder_for_this_card_and_replaces_only_with_force(envgen, nvidia_smi):
    assert envgen.codes("install", status=1) == ["several-folders"]
    nvidia_smi(RTX3080)
    prefix = Path(envgen.json("install")["prefix"])
    assert prefix == Path.home() / "envs" / "project-ampere-tf2.10"
    require_whole(prefix)
    (prefix / "mine").touch()
    assert envgen.codes("install", status=1) == ["environment-exists"]
    envgen("install", "--force")
    assert [path.name for path in prefix.parent.iterdir() if "ampere" in path.name] == [prefix.name]
    assert (prefix / "mine").exists()


def test_from_a_read_only_folder_elsewhere(envgen, monkeypatch, tmp_path):
    folder = shutil.copytree(AMPERE, tmp_path / "a share #1")
    for path in [folder, *folder.iterdir()]:
        path.chmod(0o555)
    times = {path: path.stat().st_mtime_ns for path in [folder, *folder.iterdir()]}
    monkeypatch.chdir("/")
    envgen("install", folder, "--prefix", tmp_path / "my env")
    require_whole(tmp_path / "my env")
    assert {path: path.stat().st_mtime_ns for path in [folder, *folder.iterdir()]} == times


@pytest.mark.parametrize("package", ["/cudnn-8.1", "/tensorflow_gpu-2.10"])
def test_a_file_with_another_hash_fails_and_the_old_environment_comes_back(envgen, mirror, tmp_path, package):
    prefix = tmp_path / "env"
    (prefix / "conda-meta").mkdir(parents=True)
    (prefix / "mine").touch()
    for path in [path for path in mirror.files if package in path]:
        mirror.files[path] += b"\0"
    assert "tool-failed" in envgen.codes("install", AMPERE, "--prefix", prefix, "--force", status=1)
    assert sorted(path.name for path in prefix.iterdir()) == ["conda-meta", "mine"]
    assert envgen.codes("install", AMPERE, "--download-only", tmp_path / "bundle", status=1) == ["hash-mismatch"]


def test_refusals_come_before_any_download(envgen, mirror, nvidia_smi, tmp_path):
    envgen("make", "--gpu", "rtx3080", "--platform", "win-64")
    mirror.requests.clear()
    for row, folder, code in [
        (("GeForce RTX 3080", "440.33.01", "0x220610DE"), AMPERE, "driver-too-old"),
        (("NVIDIA H100 PCIe", "535.104.05", "0x233110DE", "9.0"), AMPERE, "gpu-too-new"),
        (RTX3080, f"{AMPERE}-win", "wrong-platform"),
        (RTX3080, "generated", "not-generated"),
    ]:
        nvidia_smi(row)
        assert envgen.codes("install", folder, status=1) == [code]
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis" / "draft.tex").touch()
    assert envgen.codes("install", AMPERE, "--prefix", tmp_path / "thesis", "--force", status=1) == ["prefix-in-use"]
    envgen("make", "--gpu", "rtx3080", "--pip", "rich", "--no-lock")
    assert envgen.codes("install", AMPERE, status=1) == ["stale-lock"]
    edit(AMPERE / "conda-lock.yml", "version: 2.10.1", "version: 2.9.0")
    assert envgen.codes("install", AMPERE, status=1) == ["file-edited"]
    assert mirror.requests == []


def test_offline_with_empty_caches(envgen, mirror, monkeypatch, tmp_path):
    bundle = tmp_path / "the bundle"
    envgen("install", AMPERE, "--download-only", bundle)
    shutil.rmtree(Path.home() / ".cache")
    mirror.requests.clear()
    envgen("install", AMPERE, "--download-only", bundle)
    monkeypatch.chdir(tmp_path / "bin")
    envgen("install", "--offline", bundle, "--prefix", tmp_path / "env")
    require_whole(tmp_path / "env")
    assert mirror.requests == []
    next(bundle.glob("pip/numpy*")).write_bytes(b"cut short")
    assert "bundle-incomplete" in envgen.codes("install", "--offline", bundle, "--prefix", tmp_path / "other", status=1)


def test_export_pins_everything(envgen):
    *conda, pip = YAML(typ="safe").load(envgen("export", AMPERE).stdout)["dependencies"]
    assert {"cudatoolkit=11.2.2=0", "python=3.10.14=0", "setuptools=69.0.3=0"} <= set(conda)
    assert {"tensorflow-gpu==2.10.1", "numpy==1.26.4", f"--find-links {AMPERE}"} <= set(pip["pip"])
    Path("pinned.yml").write_text("mine")
    assert envgen.codes("export", AMPERE, "--output", "pinned.yml", status=1) == ["file-edited"]
    envgen("export", AMPERE, "--output", "pinned.yml", "--force")
    assert envgen.codes("check", "pinned.yml", "--gpu", "rtx3080") == []
