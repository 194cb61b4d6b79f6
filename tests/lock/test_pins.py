"""Which versions stay: after a merge, from git, under --update-package and across a team."""

from pathlib import Path

import pytest

from tests.conftest import AMPERE, edit, snapshot
from tests.lock.common import MAKE, finding, git, locked, package
from tests.mirror import BUILD_SYSTEM

pytestmark = pytest.mark.usefixtures("mirror")
LOCK = AMPERE / "conda-lock.yml"
WINDOWS = Path(f"{AMPERE}-win")
TWO_MACHINES = '[[machines]]\ngpu = "rtx3080"\n[[machines]]\ngpu = "rtx3080"\nplatform = "win-64"\n'


def manifest(*, pip=(), conda=(), machines='[[machines]]\ngpu = "rtx3080"\n'):
    Path("envgen.toml").write_text(f"pip = {list(pip)}\nconda = {list(conda)}\n{machines}")


def time_passes(mirror):
    mirror.conda("python", "3.10.20", "libc")
    mirror.conda("tqdm", "4.70.0", "python")
    mirror.pip("numpy", "1.26.9")
    mirror.pip("rich", "14.0.0")


def merged(base, ours, theirs, style="merge"):
    """Runs each step on its own branch, and leaves git's conflicts in the working tree."""
    git("init", "--initial-branch", "ours")
    for step, checkout in [(base, ["-b", "theirs"]), (theirs, ["ours"]), (ours, ["ours"])]:
        step()
        git("add", ".")
        git("commit", "--message", "a step")
        git("checkout", *checkout)
    git("-c", f"merge.conflictStyle={style}", "merge", "theirs", check=False)
    assert "<<<<<<<" in LOCK.read_text()


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_a_plain_make_mends_a_merge_and_keeps_both_sides_pins(envgen, mirror, style):
    def branch(**packages):
        return lambda: (manifest(**packages), envgen("make"))

    merged(branch(), branch(pip=["rich"]), branch(conda=["tqdm"]), style)
    time_passes(mirror)
    manifest(pip=["rich"], conda=["tqdm"])
    assert "conflicts of a merge" in envgen("make", "--check", status=1).output
    assert "envgen make" in envgen("install", AMPERE, status=1).output
    envgen("make")
    assert [package(name).version for name in ("rich", "tqdm", "python", "numpy")] == [
        "13.0.0",
        "4.60.0",
        "3.10.14",
        "1.26.4",
    ]
    envgen("make", "--check")


def test_without_a_manifest_it_keeps_both_sides_packages(envgen):
    merged(lambda: envgen(*MAKE), lambda: envgen(*MAKE, "--pip", "rich"), lambda: envgen(*MAKE, "--pip", "tzdata"))
    assert "now: envgen make --gpu ampere --platform linux-64 --pip rich --pip tzdata" in envgen("make").stdout
    assert {"pip:rich", "pip:tzdata"} <= locked().keys()


def test_where_the_sides_disagree_the_newer_stays_and_the_move_is_listed(envgen, mirror):
    def release(number):
        mirror.pip("rich", f"{number}.0")
        mirror.conda("tqdm", f"{number}.0", "python")

    def update(number):
        return lambda: (release(number), envgen("make", "--update"))

    manifest(pip=["rich"], conda=["tqdm"])
    merged(lambda: envgen("make"), update(21), update(20))
    release(22)
    changes = envgen.json("make")["environments"][0]["changes"]
    assert changes == ["~ rich (pip) 20.0 -> 21.0", "~ tqdm (conda) 20.0 -> 21.0"]


def test_force_keeps_the_pins_of_an_edited_lock_or_says_that_it_cannot(envgen, mirror):
    envgen(*MAKE)
    clean = snapshot()
    time_passes(mirror)
    edit(LOCK, "version: 1\n", "version: 1\n# mine\n")
    assert (envgen.codes(*MAKE, "--force"), snapshot()) == ([], clean)
    LOCK.write_text(LOCK.read_text()[:-300] + ": [")
    assert envgen.codes(*MAKE, "--force") == ["pins-lost"]


def test_adding_a_pip_package_reads_no_channel(envgen, mirror):
    envgen(*MAKE)
    mirror.requests.clear()
    envgen(*MAKE, "--pip", "rich")
    assert all(path.startswith("/simple") for path in mirror.requests)


@pytest.mark.parametrize(
    ("added", "pages"),
    [(["--conda", "tqdm"], {"/simple/tqdm/"}), (["--pip", "rich"], {"/simple/rich/"})],
    ids=["conda", "pip"],
)
def test_adding_a_package_asks_the_index_only_about_that(envgen, mirror, added, pages):
    envgen(*MAKE)
    mirror.requests.clear()
    envgen(*MAKE, *added)
    # Many a package imports setuptools without saying so, so that is looked up too.
    asked = {path for path in mirror.requests if path.startswith("/simple") and path.endswith("/")}
    assert asked - {"/simple/setuptools/"} == pages


def test_an_added_package_is_the_newest_though_the_cache_knows_an_older_one(envgen, mirror):
    envgen(*MAKE, "--pip", "rich")
    envgen(*MAKE)
    time_passes(mirror)
    envgen(*MAKE, "--pip", "rich")
    assert [package(name).version for name in ("rich", "numpy")] == ["14.0.0", "1.26.4"]


def test_an_added_package_moves_another_to_a_version_that_the_cache_does_not_know(envgen, mirror):
    envgen(*MAKE, "--pip", "rich")
    time_passes(mirror)
    mirror.pip("tables", "1.0", "rich>=14")
    envgen(*MAKE, "--pip", "rich", "--pip", "tables")
    assert [package(name).version for name in ("rich", "numpy")] == ["14.0.0", "1.26.4"]


def test_the_versions_stay_with_an_empty_cache(envgen, mirror, monkeypatch, tmp_path):
    envgen(*MAKE)
    time_passes(mirror)
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "empty"))
    envgen(*MAKE, "--pip", "rich")
    assert [package(name).version for name in ("rich", "numpy")] == ["14.0.0", "1.26.4"]


def test_another_python_keeps_the_other_versions(envgen, mirror):
    envgen(*MAKE, "--conda", "tqdm")
    time_passes(mirror)
    mirror.conda("python", "3.9.19", "libc")
    envgen(*MAKE, "--conda", "tqdm", "--python", "3.9")
    assert [package(name).version for name in ("python", "tqdm")] == ["3.9.19", "4.60.0"]


@pytest.mark.parametrize("revision", ["", "@main"])
def test_a_git_dependency_stays_at_its_commit_until_it_is_freed(envgen, mirror, tmp_path, monkeypatch, revision):
    repository = tmp_path / "tool"
    git("init", "--initial-branch", "main", repository)

    def commit(note):
        (repository / "pyproject.toml").write_text(f'{BUILD_SYSTEM}[project]\nname = "tool"\nversion = "1.0"\n# {note}')
        git("add", ".", cwd=repository)
        git("commit", "--message", note, cwd=repository)
        git("update-server-info", cwd=repository)
        served = {
            f"/tool/{path.relative_to(repository / '.git')}": data
            for path, data in snapshot(repository / ".git").items()
        }
        mirror.files |= served | {"/tool/info/refs?service=git-upload-pack": served["/tool/info/refs"]}
        return git("rev-parse", "HEAD", cwd=repository)

    options = (*MAKE, "--pip", f"tool @ git+{mirror.url}/tool{revision}")
    first = commit("first")
    envgen(*options)
    second = commit("second")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "a teammate's cache"))
    envgen(*options, "--pip", "rich")
    assert package("tool").url == f"git+{mirror.url}/tool@{first}"
    assert "another commit" in envgen("make", "--update-package", "tool").stdout
    assert package("tool").sha256 == second


@pytest.mark.parametrize("manager", ["conda", "pip"])
def test_update_package_moves_one_package_and_what_it_forces(envgen, mirror, manager):
    release = getattr(mirror, manager)
    for name, needs in [("app", ["base"]), ("base", []), ("other", [])]:
        release(name, "1.0", *needs)
    envgen(*MAKE, *(f"--{manager}={name}" for name in ("base", "app", "other")))
    before = locked()
    time_passes(mirror)
    for name, needs in [("app", ["base >=2"]), ("base", []), ("other", [])]:
        release(name, "2.0", *needs)
    envgen("make", "--update-package", "App")
    assert locked() == before | {f"{manager}:app": "2.0", f"{manager}:base": "2.0"}
    assert "app stays at 2.0" in finding(envgen.json("make", "--update-package", "app"), "nothing-newer")["message"]


def test_update_package_refuses_a_name_that_no_lock_has(envgen):
    envgen(*MAKE)
    assert "Did you mean 'numpy'?" in envgen("make", "--update-package", "nunpy", status=1).stderr


def test_a_machine_that_joins_gets_the_teams_versions(envgen, mirror):
    manifest(pip=["rich"], conda=["tqdm"])
    envgen("make")
    time_passes(mirror)
    manifest(pip=["rich"], conda=["tqdm"], machines=TWO_MACHINES)
    envgen("make")
    assert [package(name, WINDOWS).version for name in ("rich", "tqdm")] == ["13.0.0", "4.60.0"]
    envgen("make", "--update-package", "rich")
    assert [package(name, folder).version for name in ("rich", "tqdm") for folder in (AMPERE, WINDOWS)] == [
        "14.0.0"
    ] * 2 + ["4.60.0"] * 2


def test_a_team_gets_the_newest_version_that_all_can_have(envgen, mirror):
    mirror.conda("tqdm", "4.70.0", "python", subdirs=["linux-64"])
    mirror.pip("rich", "14.0.0", tags=["py3-none-manylinux2014_x86_64"])
    manifest(pip=["rich"], conda=["tqdm"], machines=TWO_MACHINES)
    report = envgen.json("make")
    assert [package(name).version for name in ("rich", "tqdm")] == ["13.0.0", "4.60.0"]
    assert "versions-differ" not in str(report)


def test_where_no_version_fits_all_it_says_so(envgen, mirror):
    mirror.conda("split", "1.0", "python", subdirs=["win-64"])
    mirror.conda("split", "2.0", "python", subdirs=["linux-64"])
    manifest(conda=["split"], machines=TWO_MACHINES)
    message = finding(envgen.json("make"), "versions-differ")["message"]
    assert "split: 2.0 in ampere-tf2.10; 1.0 in ampere-tf2.10-win" in message
