import json
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from envgen.install import state
from envgen.install.drift import drift_findings
from tests.conftest import ROOT, edit, snapshot
from tests.install.conftest import FOLDER, offer_wheel, process, site_packages, write_package

GROUPS = ('[groups.test]\nconda = ["tqdm"]\npip = ["rich"]', '[groups.docs]\npip = ["tzdata"]')


def changes(report):
    return {change["name"]: change["kind"] for change in report["changes"]}


def by_hand(prefix, *arguments):
    """The real pip, as if the user had typed it in that environment."""
    runner = Path(find_spec("pip").origin).with_name("__pip-runner__.py")
    return subprocess.run([prefix / "bin" / "python", runner, "install", *arguments], capture_output=True, text=True)


def test_it_creates_and_then_has_nothing_to_do(envgen, make, mirror, prefix):
    make()
    assert envgen.codes("sync", "--check", status=1) == ["out-of-sync"]
    assert not prefix.parent.exists()
    assert envgen.json("sync")["status"] == "created"
    mirror.requests.clear()
    before = snapshot(prefix)
    for options in ([], ["--check"], [FOLDER, "--prefix", prefix]):
        report = envgen.json("sync", *options)
        assert (report["status"], report["prefix"], report["changes"]) == ("up to date", str(prefix), [])
    assert (mirror.requests, snapshot(prefix), drift_findings(prefix)) == ([], before, [])


def test_it_touches_only_what_differs(envgen, make, mirror, prefix):
    make('conda = ["typeguard<3"]', 'pip = ["rich"]')
    envgen("sync")
    staying = [prefix / "share" / "python.txt", site_packages(prefix) / "tensorflow_cpu_stub.py"]
    times = [path.stat().st_ctime_ns for path in staying]
    make('conda = ["typeguard"]', 'pip = ["tzdata"]')
    expected = {"typeguard": "changed", "rich": "unwanted", "tzdata": "missing"}
    before = snapshot(prefix)
    assert changes(envgen.json("sync", "--check", status=1)) == expected
    assert [finding.code for finding in drift_findings(prefix)] == ["out-of-sync"]
    assert snapshot(prefix) == before
    assert "~ typeguard (conda) 2.13.3 -> 4.0.0" in envgen("sync").stdout
    assert {Path(path).name.partition("-")[0] for path in mirror.requests} == {"typeguard", "tzdata"}
    assert [path.stat().st_ctime_ns for path in staying] == times
    assert (prefix / "share" / "typeguard.txt").read_text() == "4.0.0"
    assert not list(site_packages(prefix).glob("rich*"))
    envgen("sync", "--check")


def test_a_package_moves_from_pip_to_conda_and_back(envgen, make, prefix):
    for manager in ("pip", "conda", "pip"):
        make(f'{manager} = ["tqdm"]')
        envgen("sync")
        found = (site_packages(prefix) / "tqdm_stub.py").exists(), (prefix / "share" / "tqdm.txt").exists()
        assert found == (manager == "pip", manager == "conda")
        envgen("sync", "--check")


def test_pip_takes_over_the_very_version_that_conda_had(envgen, make, mirror, prefix):
    make()
    envgen("sync")
    metadata = site_packages(prefix).relative_to(prefix) / "rich-13.0.0.dist-info"
    files = {
        f"{metadata}/METADATA": "Name: rich\nVersion: 13.0.0\n",
        f"{metadata}/RECORD": f"{metadata.name}/RECORD,,\n",
    }
    mirror.conda("rich", "13.0.0", "python", files=files)
    for manager in ("conda", "pip"):
        make(f'{manager} = ["rich"]')
        envgen("sync")
    assert (site_packages(prefix) / "rich_stub.py").exists()


def test_what_was_added_by_hand_stays_and_is_listed(envgen, make, prefix):
    make()
    envgen("sync")
    assert by_hand(prefix, "rich").returncode == 0
    make('pip = ["tzdata"]')
    assert envgen.json("sync")["added_by_hand"] == [{"name": "rich", "manager": "pip", "version": "13.0.0"}]
    assert "rich 13.0.0 (pip)" in envgen("sync", "--check").stderr
    assert [finding.code for finding in drift_findings(prefix)] == ["added-by-hand"]
    assert (site_packages(prefix) / "rich_stub.py").exists()


@pytest.mark.parametrize(
    ("wanted", "told"),
    [("facefinder", "use.envgen.add"), ("modern", "numpy<2"), ("protobuf==5.0.0", "protobuf<3.20")],
    ids=["a second TensorFlow", "past a cap", "past a bound"],
)
def test_a_hand_typed_pip_install_cannot_wreck_the_stack(envgen, make, prefix, wanted, told):
    make()
    envgen("sync")
    refusal = by_hand(prefix, wanted)
    assert refusal.returncode == 1
    assert told in refusal.stdout + refusal.stderr
    envgen("sync", "--check")


def test_a_version_that_was_changed_by_hand_is_put_back(envgen, make, prefix):
    make()
    envgen("sync")
    (prefix / "pip.conf").unlink()
    assert by_hand(prefix, "numpy==2.2.0").returncode == 0
    assert "~ numpy (pip) 2.2.0 -> 1.26.4" in envgen("sync").stdout
    assert [path.name for path in site_packages(prefix).glob("numpy-*")] == ["numpy-1.26.4.dist-info"]


def test_groups_are_installed_on_request(envgen, make, prefix):
    make(*GROUPS)
    envgen("sync")
    assert not (prefix / "share" / "tqdm.txt").exists()
    assert changes(envgen.json("sync", "--group", "test")) == {"tqdm": "missing", "rich": "missing"}
    assert drift_findings(prefix) == []
    assert changes(envgen.json("sync", "--group", "docs")) == {
        "tqdm": "unwanted",
        "rich": "unwanted",
        "tzdata": "missing",
    }
    assert "Did you mean 'test'?" in envgen("sync", "--group", "tests", status=1).stderr


def test_variables_follow_the_manifest_and_the_users_own_stay(envgen, make, prefix):
    stored = prefix / "conda-meta" / "state"
    make('[variables]\nDATA = "a $b"\nOLD = "1"')
    envgen("sync")
    stored.write_text(json.dumps({"env_vars": json.loads(stored.read_text())["env_vars"] | {"MINE": "kept"}}))
    make('[variables]\nDATA = "c"')
    assert changes(envgen.json("sync")) == {"DATA": "changed", "OLD": "unwanted"}
    assert json.loads(stored.read_text())["env_vars"] == {"DATA": "c", "MINE": "kept"}


def test_the_projects_own_package_is_installed_in_place(envgen, make, prefix, tmp_path, monkeypatch):
    def answer():
        return subprocess.check_output(
            [prefix / "bin" / "python", "-B", "-c", "import lab; print(lab.answer)"], text=True
        )

    write_package(Path("my code"), "lab", "tensorflow", "rich")
    make('editable = ["my code"]')
    assert envgen.json("sync")["added_by_hand"] == []
    Path("my code/src/lab.py").write_text("answer = 43")
    assert (answer(), envgen.json("sync")["status"]) == ("43\n", "up to date")
    assert {path.name for path in site_packages(prefix).glob("[rt]*_stub.py")} == {
        "rich_stub.py",
        "tensorflow_cpu_stub.py",
    }

    write_package(Path("my code"), "lab", "tensorflow", "rich", version="2.0")
    assert list(changes(envgen.json("sync")).values()) == ["changed"]
    assert (site_packages(prefix) / "lab-2.0.dist-info").exists()

    monkeypatch.chdir(Path.cwd().rename(tmp_path / "moved"))
    envgen("sync")
    assert answer() == "42\n"

    make()
    envgen("sync")
    assert not list(site_packages(prefix).glob("lab*"))


def test_an_editable_whose_setuptools_is_too_old_for_that(envgen, make, mirror, prefix):
    """As on Python 3.6. The environment borrows the real setuptools of the tests."""
    offer_wheel(mirror, "lender", "1.0", {"lender.pth": str(Path(find_spec("setuptools").origin).parent.parent)})
    directory = Path("código")
    write_package(directory, "lab", "lender")
    edit(directory / "backend.py", "def build_editable", "def unused")
    (directory / "src/lab.py").write_text("def main(): print(42)")
    (directory / "setup.py").write_text(
        "import setuptools\nsetuptools.dist.Distribution.parse_config_files = lambda *_, **__: None\n"
        "setuptools.setup(name='lab', version='1.0', package_dir={'': 'src'}, py_modules=['lab'],"
        " entry_points={'console_scripts': ['lab=lab:main']})"
    )
    make('editable = ["código"]')
    envgen("sync")
    (directory / "src/lab.py").write_text("def main(): print(43)")
    assert subprocess.check_output([prefix / "bin" / "lab"], text=True) == "43\n"
    assert envgen.json("sync")["status"] == "up to date"


@pytest.mark.parametrize(
    ("key", "file", "status"),
    [("editable_no_deps", "a.py", 0), ("editable_no_deps", "a.c", 1), ("editable", "a.py", 1)],
)
def test_python_code_whose_packaging_is_broken_can_still_be_imported(envgen, make, prefix, key, file, status):
    write_package(Path("own"), "lab")
    Path("own/backend.py").write_text("raise SystemExit('no way')")
    Path("own/src", file).touch()
    make(f'{key} = ["own"]')
    said = envgen("sync", status=status).stderr
    assert ("no way" in said, "warning: lab can be imported" in said) == (True, status == 0)
    if status == 0:
        assert subprocess.check_output([prefix / "bin" / "python", "-c", "import lab; print(lab.answer)"]) == b"42\n"
        assert envgen.json("sync")["status"] == "up to date"


def test_a_change_to_its_requirements_makes_the_lock_stale(envgen, make):
    write_package(Path(), "lab")
    make('editable = ["."]')
    envgen("sync")
    write_package(Path(), "lab", "rich")
    for command in (["sync"], ["sync", "--check"], ["kernel"], ["install", "--force"]):
        assert envgen.codes(*command, status=1) == ["stale-lock"]


def test_a_manifest_that_is_ahead_of_the_lock_is_not_passed_over(envgen, make, prefix, monkeypatch):
    make()
    envgen("sync")
    Path("envgen.toml").write_text('pip = ["rich"]\n' + Path("envgen.toml").read_text())
    assert envgen.codes("sync", status=1) == ["stale-lock"]
    assert "envgen.toml has changed" in process("run", "true").stderr
    assert process("run", "--frozen", "true").returncode == 0
    assert envgen.codes("install", "--force") == ["stale-lock"]
    monkeypatch.chdir("/")
    assert envgen.codes("sync", "--name", prefix.name, status=1) == ["stale-lock"]


def test_it_leaves_other_environments_alone(envgen, make, tmp_path):
    make()
    stranger = tmp_path / "stranger"
    (stranger / "conda-meta").mkdir(parents=True)
    (stranger / "conda-meta" / "python-3.12.1-0.json").write_text("{}")
    assert envgen.codes("sync", "--prefix", stranger, status=1) == ["environment-exists"]


def test_it_takes_over_an_environment_that_it_has_no_record_of(envgen, make, prefix):
    """As one that the released envgen, or conda-lock, installed."""
    make()
    envgen("install")
    shutil.rmtree(prefix / "conda-meta" / "envgen")
    envgen("sync", "--check")
    make('pip = ["rich"]')
    assert changes(envgen.json("sync")) == {"rich": "missing"}


def test_from_a_subdirectory_and_by_name_from_anywhere(envgen, make, prefix, monkeypatch, tmp_path):
    make()
    Path("notebooks").mkdir()
    monkeypatch.chdir("notebooks")
    assert envgen.json("sync")["prefix"] == str(prefix)
    monkeypatch.chdir(tmp_path)
    assert envgen.json("sync", "--name", prefix.name)["status"] == "up to date"


def test_another_python_takes_every_package_along(envgen, make, prefix):
    make()
    envgen("sync")
    assert by_hand(prefix, "rich").returncode == 0
    make('python = "3.7"')
    assert envgen.codes("sync") == ["left-by-old-python"]
    assert (prefix / "share" / "python.txt").read_text() == "3.7.12"
    envgen("sync", "--check")


def test_what_an_earlier_envgen_noted_in_an_environment_still_opens(tmp_path):
    shutil.copytree(ROOT / "tests" / "formats" / "environment", state.state_folder(tmp_path))
    for name, record in [(state.INSTALLED, state.read_installed), (state.UNFINISHED, state.read_unfinished)]:
        stored = json.loads((state.state_folder(tmp_path) / name).read_text())
        assert stored.pop("format") == 1
        assert stored.items() <= vars(record(tmp_path)).items()


def test_a_record_with_a_failed_import_still_opens(tmp_path):
    shutil.copytree(ROOT / "tests" / "formats" / "environment-2", state.state_folder(tmp_path))
    stored = json.loads((state.state_folder(tmp_path) / state.INSTALLED).read_text())
    del stored["format"]
    assert stored.items() <= vars(state.read_installed(tmp_path)).items()
    assert state.is_import_due(tmp_path)
