"""Projects that released versions wrote. Their locks are stored under another name, which git does not ignore."""

import shutil
from pathlib import Path

import pytest

from envgen.lock.lockfile import packages_of
from envgen.project.folder import Folder
from tests.conftest import ROOT, snapshot


def open_stored(project):
    shutil.copytree(project, ".", dirs_exist_ok=True)
    for lock in Path().rglob("stored-lock.txt"):
        lock.rename(lock.with_name("conda-lock.yml"))


@pytest.mark.parametrize("project", sorted(ROOT.glob("tests/formats/[0-9]*")), ids=lambda path: path.name)
def test_a_stored_project_opens_whole_and_unchanged(envgen, project):
    open_stored(project)
    before = snapshot()
    envgen("make", "--check")
    environments = envgen.json("make")["environments"]
    assert (len(environments), snapshot()) == (2, before)
    for environment in environments:
        assert "tensorflow-gpu==2.10.1" in envgen("export", environment["directory"]).stdout


def test_format_2_keeps_its_groups_variables_own_packages_and_added_files():
    path = ROOT / "tests/formats/2/generated/lab-ampere-tf2.10"
    folder = Folder(path)
    request = folder.header.request
    assert (dict(request.groups)["test"].pip, request.variables) == (("rich",), (("LAB_DATA", "data set"),))
    assert [(package.name, package.requires) for package in request.own_packages] == [("own", ("tqdm",))]
    assert folder.unedited_additions() == [path / "job.sh"]
    packages = packages_of((path / "stored-lock.txt").read_text())
    assert {package.name for package in packages if "test" in package.categories} >= {"pythran", "rich"}


def test_update_package_reaches_a_folder_of_a_released_version(envgen, mirror):
    open_stored(ROOT / "tests/formats/1")
    mirror.pip("tensorflow-addons", "0.18.1", "typeguard")
    for environment in envgen.json("make", "--update-package", "tensorflow-addons")["environments"]:
        versions = {package.name: package.version for package in Folder(Path(environment["directory"])).packages}
        assert (versions["tensorflow-addons"], versions["pandas"]) == ("0.18.1", "2.2.0")


def test_format_3_keeps_the_fixes_of_try(envgen):
    open_stored(ROOT / "tests/formats/tried-3")
    before = snapshot()
    envgen("make", "--check")
    header = Folder(Path("generated/ampere-tf2.10")).header
    assert (header.project, header.request.tried.files, snapshot()) == ("project", ("train.py",), before)
    assert [fix.pip for fix in header.request.tried.fixes] == [("tabulate<0.9",)]


def test_format_3_keeps_the_toolchain():
    header = Folder(ROOT / "tests/formats/kernels-3/generated/blackwell-torch2.8").header
    assert (str(header.toolchain.cuda), list(map(str, header.toolchain.architectures))) == ("12.8", ["10.0", "12.0"])
    assert [(package.path, package.kernels) for package in header.request.own_packages] == [("knn-src", "editable")]
