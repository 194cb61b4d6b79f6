"""Which folder a command takes, and which environment is that folder's."""

import shutil
from pathlib import Path

import pytest

from tests.conftest import snapshot
from tests.install.conftest import follow, process, site_packages


def test_commands_go_on_with_the_folder_made_or_named_last(envgen, mirror):
    envgen("make", "--gpu", "a100")
    envgen("make", "--gpu", "v100")
    before = snapshot()
    report = envgen.json("install")
    assert report["directory"] == "generated/volta-tf2.10"
    for _ in ("it compares", "it has a stamp"):
        result = process("run", "printenv", "CONDA_DEFAULT_ENV")
        assert result.stdout == "project-volta-tf2.10\n"
        assert "Using generated/volta-tf2.10" in result.stderr
    follow(envgen, {"findings": [each for each in report["findings"] if each["code"] == "folder-chosen"]})
    assert process("run", "printenv", "CONDA_DEFAULT_ENV").stdout == "project-ampere-tf2.10\n"
    assert snapshot() == before


@pytest.fixture
def first(envgen, make, prefix, tmp_path, monkeypatch):
    """One project has installed its environment, and the user stands in another of the same name."""
    make()
    envgen("sync")
    (tmp_path / "elsewhere" / "project").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "elsewhere" / "project")
    return snapshot(prefix)


@pytest.mark.parametrize("command", [["install"], ["install", "--force"], ["sync"]])
def test_a_second_project_with_the_same_name_gets_its_own_environment(envgen, first, make, prefix, command):
    make('pip = ["rich"]')
    report = envgen.json(*command)
    assert [finding["code"] for finding in report["findings"]] == ["name-taken"]
    assert (site_packages(Path(report["prefix"])) / "rich_stub.py").exists()
    assert snapshot(prefix) == first
    shutil.rmtree(prefix)
    assert envgen.json("sync")["prefix"] == report["prefix"]


@pytest.mark.parametrize("command", [["install"], ["sync", "--check"], ["kernel", "--frozen"]])
def test_no_hint_leads_to_a_change_in_the_first(envgen, first, make, prefix, command):
    make('pip = ["rich"]')
    assert follow(envgen, envgen.json(*command, "--name", prefix.name, status=1))["status"] == "created"
    assert snapshot(prefix) == first


def test_a_clone_shares_the_environment_until_it_needs_a_change(envgen, first, make, prefix):
    make()
    assert envgen.json("sync")["prefix"] == str(prefix)
    make('[variables]\nDATA = "mine"')
    assert envgen.json("sync")["prefix"] != str(prefix)
    assert snapshot(prefix) == first


def test_a_sync_that_names_the_place_hands_it_over(envgen, first, make, prefix):
    make('pip = ["rich"]')
    assert envgen.json("sync", "--prefix", prefix)["status"] == "updated"
    assert envgen.json("sync")["prefix"] == str(prefix)


def test_a_project_that_has_moved_keeps_its_environment(envgen, make, prefix, tmp_path, monkeypatch):
    make()
    envgen("sync")
    monkeypatch.chdir(Path.cwd().rename(tmp_path / "moved"))
    envgen("sync")
    make('pip = ["rich"]')
    assert envgen.json("sync")["prefix"] == str(prefix)


def test_with_a_card_the_cpu_is_taken_only_by_whoever_asked_for_it(envgen, make, nvidia_smi, monkeypatch, tmp_path):
    nvidia_smi(("NVIDIA GeForce RTX 3080", "535.104.05", "0x220610DE", "8.6"))
    envgen("make", "--gpu", "none")
    assert envgen.codes("install") == ["cpu-build"]
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "a teammate"))
    refusal = envgen.json("install", "--name", "theirs", status=1)
    assert refusal["findings"][-1]["code"] == "no-folder"
    assert "envgen install generated/cpu-tf2.10" in refusal["findings"][-1]["fix"]


@pytest.mark.parametrize("command", ["make", "init"])
def test_where_no_folder_suits_the_hint_makes_one_that_does(envgen, mirror, nvidia_smi, command):
    envgen(command, "--gpu", "rtx3080", "--platform", "win-64", "--pip", "rich")
    if command == "init":
        envgen("make")
    nvidia_smi(("NVIDIA GeForce RTX 3080", "535.104.05", "0x220610DE", "8.6"))
    follow(envgen, envgen.json("install", status=1))
    assert (site_packages(Path(envgen.json("install")["prefix"])) / "rich_stub.py").exists()
