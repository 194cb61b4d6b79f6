"""`add`, `remove` and groups, against the test mirror where a lock is needed."""

import os
import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envgen.model.findings import EnvgenError
from envgen.project.folder import Folder
from envgen.project.manifest_file import ManifestFile
from envgen.project.package_lists import PackageLists, Place
from tests.conftest import AMPERE, edit, snapshot
from tests.project.test_manifest import MANIFEST

MACHINE = '\n# The workstation.\n[[machines]]\ngpu = "rtx3080"\n'
LAB = '# Ours.\nconda = [\n  "pandas",  # Tables.\n]\npip = ["tqdm>=4"]  # Bars.\n' + MACHINE
LAPTOP = '[[machines]]\ngpu = "rtx3060"\nplatform = "win-64"\n'


def edited(envgen, text, *arguments):
    MANIFEST.write_text(text)
    envgen(*arguments, "--no-lock")
    envgen("make", "--check", "--no-lock")
    return MANIFEST.read_text()


def locked(folder=AMPERE):
    return {package.name: package for package in Folder(folder).packages}


@pytest.mark.parametrize(
    ("arguments", "old", "new"),
    [
        ("add scipy", "# Tables.\n", '# Tables.\n  "scipy",\n'),
        ("add pandas<2", '"pandas"', '"pandas<2"'),
        ("add --pip rich TQDM==4.60", '"tqdm>=4"', '"TQDM==4.60", "rich"'),
        ("add --pip tqdm", "", ""),
        ("add --pip tqdm;os_name=='nt'", '"tqdm>=4"', "\"tqdm>=4\", \"tqdm;os_name=='nt'\""),
        ("add --pip --group test pytest", '"rtx3080"\n', '"rtx3080"\n\n[groups.test]\npip = ["pytest"]\n'),
        ("remove --pip tqdm", '"tqdm>=4"', ""),
        ("remove Tqdm", '"tqdm>=4"', ""),
    ],
)  # fmt: skip
def test_only_the_list_changes(envgen, arguments, old, new):
    assert edited(envgen, LAB, *arguments.split()) == LAB.replace(old, new)


@pytest.mark.parametrize(("spec", "pip"), [("tqdm=3.8", []), ("tqdm=4.60", ["tqdm>=4"])])
def test_a_version_that_contradicts_the_other_managers_entry_replaces_it(envgen, spec, pip):
    lists = tomllib.loads(edited(envgen, LAB, "add", spec))
    assert (lists["conda"], lists["pip"]) == (["pandas", spec], pip)


def test_a_new_list_stays_clear_of_the_comment_of_a_table(envgen):
    assert edited(envgen, "format = 1\n" + MACHINE, "add", "scipy") == 'format = 1\nconda = ["scipy"]\n' + MACHINE


LAYOUTS = [
    LAB,
    MACHINE.rstrip(),
    'conda = [\n  # First.\n  "a",\n  "b"\n  # Last.\n]\npip = "z"  # Zed.\n' + MACHINE,
    'groups.docs.pip = ["a"]\npython = 3.10\ngroups.test.conda = ["b"]\nenvironments.e.conda = ["k"]\n' + MACHINE,
    'groups = {docs = {pip = ["a"]}}\nenvironments = {e = {}}\nmachines = [{gpu = "t4"}]',
    "[groups.docs]\npip = ['a']\n" + MACHINE + '[groups.test]\n[environments.e]\n# E.\n[[environments.e.machines]]\ngpu = "t4"\n',
]  # fmt: skip
PLACES = st.builds(Place, kind=st.sampled_from(["conda", "pip"]), group=st.sampled_from(["", "docs", "test"]))


@given(st.sampled_from(LAYOUTS), st.lists(st.tuples(PLACES, st.sampled_from("abc"), st.booleans()), max_size=4))
def test_any_edits_of_any_layout_read_back_and_keep_the_comments(layout, edits):
    lists = PackageLists(layout)
    for place, name, in_environment in edits:
        if in_environment and lists.environments:
            place = Place(kind=place.kind, group=place.group, environment="e")
        was_listed = place in lists.places_of(name)
        (lists.remove if was_listed else lists.add)(place, name)
        table = tomllib.loads(lists.text)
        for key in place.tables:
            table = table[key]
        assert (name in table[place.kind]) != was_listed
    assert re.findall("#.*", lists.text) == re.findall("#.*", layout)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_manifest_stays_as_windows_saved_it(envgen, encoding):
    text = LAB.replace("Ours", "Jürgen's")
    MANIFEST.write_text(text, encoding=encoding, newline="\r\n")
    envgen("add", "--pip", "rich", "--no-lock")
    assert MANIFEST.read_bytes() == text.replace('>=4"', '>=4", "rich"').replace("\n", "\r\n").encode(encoding)


def test_a_manifest_that_was_pasted_with_its_fences(envgen):
    text = edited(envgen, f"Use this:\n```toml\n{LAB}```\n\nThanks\n", "add", "--group", "test", "pytest")
    assert text == f'Use this:\n```toml\n{LAB}\n[groups.test]\nconda = ["pytest"]\n```\n\nThanks\n'


def test_a_link_and_a_mode_survive(envgen):
    Path("shared.toml").touch(0o640)
    MANIFEST.symlink_to("shared.toml")
    assert "scipy" in edited(envgen, LAB, "add", "scipy")
    assert (MANIFEST.is_symlink(), MANIFEST.stat().st_mode & 0o777) == (True, 0o640)


def test_an_edit_made_meanwhile_is_not_lost(envgen):
    MANIFEST.write_text(LAB)
    file = ManifestFile(MANIFEST)
    edit(MANIFEST, "Ours", "Mine")
    with pytest.raises(EnvgenError, match="was changed while"):
        file.save(LAB + "\n")


def test_from_a_subdirectory(envgen):
    envgen("init", "--gpu", "rtx3080")
    Path("src/lab").mkdir(parents=True)
    Path("src/lab/pyproject.toml").write_text('[project]\nname = "lab"\nversion = "1"\ndependencies = ["rich"]')
    os.chdir("src/lab")
    envgen("add", "--editable", ".", "--no-lock")
    envgen("make", "--no-lock")
    assert list(Path().iterdir()) == [Path("pyproject.toml")]
    os.chdir("../..")
    assert Folder(AMPERE).header.request.editable == ("src/lab",)
    envgen("remove", "./src/lab/", "--editable", "--no-lock")
    assert Folder(AMPERE).header.request.editable == ()


def test_without_a_manifest_a_new_one_takes_the_folder_over(envgen):
    Path("pyproject.toml").write_text('[project]\nname = "lab"\nversion = "1"')
    envgen("make", "--gpu", "rtx3080", "--pip", "tqdm", "--editable", ".", "--no-lock")
    envgen("add", "scipy", "--no-lock")
    request = Folder(AMPERE).header.request
    assert (request.conda, request.pip, request.editable) == (("scipy",), ("tqdm",), (".",))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("remove pandsa", 1, "Did you mean 'pandas'?"),
        ("remove pytest", 1, "envgen remove --pip --group test pytest"),
        ("remove --pip pandas", 1, "envgen remove pandas"),
        ("remove pandas numpy", 1, "does not list numpy"),
        ("add scipy a;b", 2, "is not a conda package"),
        ("add --pip https://ada:secret@example.org/a.whl", 2, "has a credential"),
        ("add --group Main scipy", 2, "cannot name a group"),
        ("add --environment x scipy", 2, "has no [environments.x]"),
        ("add --editable nowhere", 1, "nowhere"),
        ("add --pip numpy>=2", 1, 'from envgen.toml, set tensorflow = "2.18"'),
        ("add python=3.9", 1, 'Write python = "3.9" at the top'),
        ("add tensorflow==2.8.*", 1, 'Write tensorflow = "2.8" at the top'),
    ],
)
def test_a_refusal_changes_nothing(envgen, arguments, status, message):
    MANIFEST.write_text(LAB + '[groups.test]\npip = ["pytest"]\n')
    envgen("make", "--no-lock")
    before = snapshot()
    assert message in envgen(*arguments.split(), "--no-lock", status=status).stderr
    assert snapshot() == before


def test_remove_says_where_a_package_still_stands(envgen):
    MANIFEST.write_text(LAB + '[groups.test]\npip = ["tqdm"]\n')
    assert "envgen remove --pip --group test tqdm" in envgen("remove", "tqdm", "--no-lock").stderr


def test_add_moves_nothing_else_and_remove_undoes_it(envgen, mirror):
    MANIFEST.write_text(LAB)
    envgen("make")
    before, names = snapshot(), set(locked())
    mirror.pip("tqdm", "4.70.0")
    report = envgen.json("add", "--pip", "rich")
    assert (report["changes"], set(locked()) - names) == (["added rich to pip"], {"rich"})
    assert locked()["tqdm"].version == "4.60.0"
    envgen("remove", "rich")
    assert snapshot() == before


def test_one_machine_that_cannot_have_it_stops_all(envgen, mirror):
    mirror.conda("nvtop", "3.0", subdirs=["linux-64"])
    MANIFEST.write_text(LAB + LAPTOP)
    envgen("make", "--no-lock")
    before = snapshot()
    assert "ampere-tf2.10-win could not be locked" in envgen("add", "nvtop", status=1).stderr
    assert snapshot() == before


def test_a_group_is_locked_with_the_rest_and_installed_on_request(envgen, mirror):
    MANIFEST.write_text(LAB)
    envgen("add", "--group", "test", "checker")
    assert envgen.json("sync", AMPERE, "--prefix", "env")["status"] == "created"
    assert not Path("env/share/checker.txt").exists()
    envgen("sync", AMPERE, "--prefix", "env", "--group", "test")
    assert Path("env/share/checker.txt").exists() and Path("env/share/typeguard.txt").exists()
    envgen("remove", "--group", "test", "checker")
    envgen("sync", AMPERE, "--prefix", "env", "--group", "test")
    assert not Path("env/share/typeguard.txt").exists()


def test_a_manifest_in_toml_1_1_can_be_edited(envgen):
    text = 'machines = [{\n  gpu = "rtx3080",  # Mine.\n}]\npip = ["six"]\n'
    Path("envgen.toml").write_text(text)
    envgen("add", "--pip", "tqdm", "--no-lock")
    assert Path("envgen.toml").read_text() == text.replace('"six"', '"six", "tqdm"')
