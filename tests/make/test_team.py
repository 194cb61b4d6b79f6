import re
from pathlib import Path

import pytest
import tomlkit
import yaml

from envgen.make.staleness import staleness
from envgen.project.folder import Folder
from tests.conftest import AMPERE, edit
from tests.project.test_manifest import MANIFEST, made

LAB = """
[[machines]]
gpu = "rtx3080"

[[machines]]
gpu = "none"

[[machines]]
gpu = "none"
platform = "osx-arm64"
"""
LAPTOP = '\n[[machines]]\ngpu = "rtx3060"\nplatform = "win-64"\n'


def held_back(envgen):
    return [f for f in envgen.json("make", "--no-lock")["findings"] if f["code"] == "held-back"]


def test_a_card_a_runner_and_a_mac_share_a_release(envgen):
    environments = made(envgen, LAB)
    assert list(environments) == ["ampere-tf2.10", "cpu-tf2.10", "cpu-tf2.10-osx-arm64"]
    assert [entry["cuda"] for entry in environments.values()] == ["11.2", None, None]
    for name, wheel in zip(environments, ("tensorflow-gpu", "tensorflow-cpu", "tensorflow-macos"), strict=True):
        assert f"- {wheel}==2.10." in Path("generated", name, "environment.yml").read_text()
    assert held_back(envgen) == []


@pytest.mark.parametrize("top", ['tensorflow = "latest"\n', ""])
def test_a_windows_laptop_holds_everyone_and_the_hint_parts_them(envgen, top):
    assert {entry["tensorflow"][:4] for entry in made(envgen, top + LAB + LAPTOP).values()} == {"2.10"}
    [note] = held_back(envgen)
    assert note["message"].startswith("rtx3060 on win-64 holds everyone at TensorFlow 2.10")
    own, *at_the_top = re.findall(r'tensorflow = "[\w.]+"', note["fix"])
    parted = made(envgen, top + "".join(at_the_top) + LAB + LAPTOP + own)
    assert list(parted) == ["ampere-tf2.22", "cpu-tf2.22", "cpu-tf2.22-osx-arm64", "ampere-tf2.10-win"]
    assert held_back(envgen) == []


def test_a_release_that_the_team_pinned_is_nobodys_fault(envgen):
    made(envgen, 'tensorflow = "2.10"' + LAB + LAPTOP)
    assert held_back(envgen) == []


def test_machines_that_share_a_folder_cannot_part(envgen):
    MANIFEST.write_text('[[machines]]\ngpu = "a100"\n[[machines]]\ngpu = "rtx3080"\ntensorflow = "2.8"')
    assert "line 3: machines[2]: an earlier machine" in envgen("make", "--no-lock", status=1).stderr


def test_a_machines_own_packages(envgen):
    made(envgen, 'pip = ["tqdm"]' + LAB + 'pip = "tensorflow-metal"\n[[machines]]\ngpu = "a100"\nconda = ["nvtop"]')
    requests = [Folder(path).header.request for path in sorted(Path("generated").iterdir())]
    assert [(request.conda, request.pip) for request in requests] == [
        (("nvtop",), ("tqdm",)),
        ((), ("tqdm",)),
        ((), ("tqdm", "tensorflow-metal")),
    ]


def test_a_named_environment_adds_to_groups_and_variables(envgen):
    text = 'machines = [{gpu = "t4"}]\ngroups.test.pip = ["pytest"]\nvariables = {A = "1", B = "2"}\n'
    made(
        envgen, text + '[environments.x]\ngroups.test = {pip = ["rich"]}\ngroups.docs.conda = "sphinx"\nvariables.B = 3'
    )
    request = Folder(Path("generated/x-turing-tf2.10")).header.request
    assert {name: (group.conda, group.pip) for name, group in request.groups} == {
        "docs": (("sphinx",), ()),
        "test": ((), ("pytest", "rich")),
    }
    assert request.variables == (("A", "1"), ("B", "3"))


@pytest.mark.parametrize(
    "value", ["yes", "0x10", "", " a: b # [win] ", "{{ 1 }} $HOME `id`", "C:\\new", "ü'\"", "~", "👨\u200d🔬\u3000"]
)
def test_a_variable_stays_text(envgen, value):
    made(envgen, tomlkit.dumps({"variables": {"ON": value}}) + LAB)
    assert yaml.safe_load((AMPERE / "environment.yml").read_text())["variables"] == {"ON": value}


def test_a_group_is_judged_with_the_stack(envgen):
    MANIFEST.write_text('groups.dev.pip = ["numpy>=2"]' + LAB)
    assert "numpy>=2 (of the group dev)" in envgen("make", "--no-lock", status=1).stderr


def test_an_edit_of_the_manifest_is_noticed_without_make(envgen):
    made(envgen, 'pip = ["tqdm"]' + LAB)
    folder = Folder(AMPERE)
    edit(MANIFEST, 'platform = "osx-arm64"', 'platform = "osx-arm64"  # Ours\npip = ["rich"]')
    assert staleness(folder, folder.header, Path()) == []
    edit(MANIFEST, "tqdm", "rich")
    assert [finding.code for finding in staleness(folder, folder.header, Path())] == ["stale-lock"]
