"""Ordinary commands that once lost a part of the user's work."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from envgen.project.folder import Folder
from envgen.project.naming import is_project_name, project_name
from tests.conftest import AMPERE, ROOT, edit, snapshot
from tests.project.test_formats import open_stored

MAKE = ("make", "--gpu", "rtx3080")
MACHINE = '\n[[machines]]\ngpu = "rtx3080"\n'


def names_in(folder):
    return {package.name for package in Folder(Path(folder)).packages}


def test_two_projects_get_two_environments_and_clones_agree(envgen):
    envgen(*MAKE, "--no-lock")
    assert Folder(AMPERE).environment_name == "project-ampere-tf2.10"
    shutil.copytree(".", "../My Clone")
    os.chdir("../My Clone")
    envgen(*MAKE, "--no-lock", "--check")
    envgen(*MAKE, "--no-lock", "--pip", "rich")
    envgen("make", "--gpu", "t4", "--no-lock")
    assert {Folder(path).environment_name[:8] for path in Path("generated").iterdir()} == {"project-"}
    shutil.rmtree("generated")
    envgen(*MAKE, "--no-lock")
    assert Folder(AMPERE).environment_name == "my-clone-ampere-tf2.10"


@pytest.mark.parametrize(
    ("manifest", "name"),
    [
        ("", "project-ampere-tf2.10"),
        ('name = "lab"', "lab-ampere-tf2.10"),
        ("[environments.main]", "project-main-ampere-tf2.10"),
    ],
)
def test_the_name_of_a_manifests_environment(envgen, manifest, name):
    Path("envgen.toml").write_text(manifest + MACHINE)
    [made] = envgen.json("make", "--no-lock")["environments"]
    assert Folder(Path(made["directory"])).environment_name == name


def test_a_stored_folder_keeps_its_name_when_it_changes(envgen):
    open_stored(ROOT / "tests/formats/1")
    edit("envgen.toml", '"pandas"', '"pandas", "tqdm"')
    for made in envgen.json("make", "--no-lock")["environments"]:
        assert (made["status"], Folder(Path(made["directory"])).environment_name) == (
            "updated",
            Path(made["directory"]).name,
        )


def test_any_directory_gives_a_usable_name():
    directories = ["José's Thesis (v2)", "论文", "实验", "2024", "-", "x" * 200, ".hidden"]
    names = [project_name(Path("/", directory)) for directory in directories]
    assert all(map(is_project_name, names))
    assert (len(set(names)), names[0]) == (len(names), "jose-s-thesis-v2")


def test_no_lock_deletes_no_lock(envgen, mirror):
    Path("envgen.toml").write_text('tensorflow = "2.10"' + MACHINE)
    envgen("make")
    before = snapshot(AMPERE)
    edit("envgen.toml", "2.10", "2.11")
    assert envgen.codes("make", "--no-lock") == ["file-stale"]
    assert snapshot(AMPERE) == before


def test_no_lock_keeps_the_wheel_that_the_lock_needs(envgen, mirror):
    envgen(*MAKE)
    [wheel] = AMPERE.glob("*.whl")
    envgen(*MAKE, "--cudnn", "8.9", "--no-lock")
    assert wheel.exists()
    envgen(*MAKE, "--cudnn", "8.9")
    assert not wheel.exists()


@pytest.mark.parametrize("is_made", [True, False])
def test_a_card_beside_a_manifest_gets_the_manifests_packages(envgen, is_made):
    Path("envgen.toml").write_text('pip = ["rich"]' + MACHINE + MACHINE.replace("rtx3080", "t4"))
    if is_made:
        envgen("make", "--no-lock")
    envgen("make", "--gpu", "rtx3090", "--no-lock")
    assert Folder(AMPERE).header.request.pip == ("rich",)
    assert Path("generated/turing-tf2.10").exists() == is_made


@pytest.mark.parametrize(
    "options", [("--pip", "tqdm"), ("--python", "3.9"), ("--driver", "535.104.05"), ("--force", "--conda", "tqdm")]
)
def test_options_never_replace_a_manifests_folder(envgen, options):
    Path("envgen.toml").write_text('pip = ["rich"]' + MACHINE)
    envgen("make", "--no-lock")
    before = snapshot()
    finding = envgen.json(*MAKE, "--no-lock", *options, status=1)["findings"][-1]
    assert (finding["code"], snapshot()) == ("manifest-folder", before)
    envgen(*finding["fix"].splitlines()[-1].split()[1:])
    assert before.items() < snapshot().items()


def test_a_linked_file_stays_a_link(envgen):
    envgen(*MAKE, "--no-lock")
    (AMPERE / "environment.yml").rename("kept.yml")
    (AMPERE / "environment.yml").symlink_to("../../kept.yml")
    envgen(*MAKE, "--no-lock", "--pip", "rich")
    assert (AMPERE / "environment.yml").is_symlink()
    assert "- rich" in Path("kept.yml").read_text()


def test_text_that_is_not_utf_8_is_refused_where_it_would_change_the_result(envgen):
    Path("envgen.toml").write_bytes(f'# José\n[variables]\nWHO = "José"{MACHINE}'.encode("cp1252"))
    assert (
        "line 3: variables.WHO: it has a character that was not saved as UTF-8"
        in envgen("make", "--no-lock", status=1).output
    )
    Path("envgen.toml").write_bytes(f'# José\ntemplates = "own"{MACHINE}'.encode("cp1252"))
    Path("own").mkdir()
    envgen("make", "--no-lock")
    Path("own/job.sh.j2").write_bytes("\necho José".encode("cp1252"))
    assert "line 2: it has a character that was not saved as UTF-8" in envgen("make", "--no-lock", status=1).output


def test_diff_runs_nothing_that_a_repository_names(envgen):
    envgen(*MAKE, "--no-lock")
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm first"):
        subprocess.run(["git", *command.split()], check=True)
    subprocess.run(["git", "config", "core.fsmonitor", "touch ran #"], check=True)
    envgen("diff")
    assert not Path("ran").exists()


def test_add_without_a_manifest_keeps_what_the_folder_has(envgen, mirror):
    envgen(*MAKE, "--conda", "pandas", "--cudnn", "8.9")
    versions = {package.exact_spec for package in Folder(AMPERE).packages}
    mirror.pip("protobuf", "3.19.7")
    assert envgen.json("add", "--pip", "rich")["file"] == "envgen.toml"
    assert {package.exact_spec for package in Folder(AMPERE).packages} == versions | {"rich==13.0.0"}
    envgen("make", "--check")
    envgen(*MAKE)
    assert {"pandas", "rich"} <= names_in(AMPERE)


def test_a_failed_add_writes_no_manifest(envgen, mirror):
    envgen(*MAKE)
    before = snapshot()
    envgen("add", "--pip", "no-such-thing", status=1)
    assert snapshot() == before


def test_add_takes_the_last_folder_and_its_other_machines_and_moves_no_release(envgen):
    envgen(*MAKE, "--torch", "latest", "--no-lock")
    envgen(*MAKE, "--gpu", "h100", "--no-lock")
    envgen(*MAKE, "--no-lock")
    folders = sorted(Path("generated").iterdir())
    changed = [made["directory"] for made in envgen.json("add", "--pip", "rich", "--no-lock")["environments"]]
    assert (len(changed), sorted(Path("generated").iterdir())) == (2, folders)
    assert [folder for folder in changed if "torch" in folder] == []
