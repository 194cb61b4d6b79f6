import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.conftest import AMPERE, edit
from tests.project.stored import checkout, conda, pip, write_lock

MAKE = ("make", "--gpu", "rtx3080", "--platform", "linux-64", "--no-lock")
LOCK = AMPERE / "conda-lock.yml"


def git(*arguments):
    subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments], check=True)


def commit():
    git("add", ".")
    git("commit", "-qm", "Lock")


@pytest.fixture
def committed(envgen):
    def make(*packages):
        git("init", "-qb", "main")
        envgen(*MAKE)
        write_lock(AMPERE, *packages)
        commit()

    return make


def packages(envgen, *arguments):
    folders = envgen.json("diff", *arguments)["environments"]
    return [(row["name"], row["kind"], row["before"], row["after"]) for one in folders for row in one["packages"]]


@pytest.mark.parametrize(
    ("before", "after", "row"),
    [
        (pip("a", "1.9"), pip("a", "1.10"), ("a", "upgraded", "1.9", "1.10")),
        (pip("a", "2"), pip("a", "2rc1"), ("a", "downgraded", "2", "2rc1")),
        (conda("tzdata", "2024g"), conda("tzdata", "2025g"), ("tzdata", "changed", "2024g", "2025g")),
        (conda("a", "1", "cuda_0"), conda("a", "1", "cpu_0"), ("a", "changed", "1 (cuda_0)", "1 (cpu_0)")),
        (pip("tzdata", "1"), conda("python-tzdata", "1"), ("python-tzdata", "changed", "1 (from pip)", "1 (from conda)")),
        (pip("a", "1", category="test"), pip("a", "1"), ("a", "changed", "1 (in test)", "1 (in main)")),
        (pip("a", "1"), pip("a", "2", index="https://${LOGIN}@pypi.example.org"), ("a", "upgraded", "1 (example.org)", "2 (pypi.example.org)")),
        (conda("a", "1"), conda("a", "1", channel="https://example.org/lab"), ("a", "changed", "1 (example.org/conda-forge)", "1 (example.org/lab)")),
        (checkout("a", "1" * 40), checkout("a", "2" * 40), ("a", "changed", f"1.0 (commit {'1' * 12})", f"1.0 (commit {'2' * 12})")),
    ],
)  # fmt: skip
def test_each_way_in_which_a_package_changes(envgen, committed, before, after, row):
    committed(before, pip("same", "1"))
    write_lock(AMPERE, after, pip("same", "1"))
    assert packages(envgen) == [row]
    assert envgen.codes("diff") == []


def test_a_new_stack_is_the_same_folder_and_its_driver_comes_first(envgen, committed):
    committed(pip("absl-py", "1"), pip("tensorflow", "2.10.1"))
    shutil.rmtree(AMPERE)
    envgen(*MAKE, "--tensorflow", "2.19")
    write_lock("generated/ampere-tf2.19", pip("absl-py", "2"), pip("tensorflow", "2.19.1"))
    result = envgen("diff")
    lines = result.stdout.splitlines()
    assert lines[0] == "generated/ampere-tf2.10 -> generated/ampere-tf2.19"
    assert [line.split()[1] for line in lines[1:4]] == ["Driver", "TensorFlow", "CUDA"]
    assert "now needs NVIDIA driver 525.60.13 or later. Before, 455.23.04 was enough." in result.stderr
    assert [row[0] for row in packages(envgen)] == ["tensorflow", "absl-py"]


def test_revisions_ranges_and_subdirectories(envgen, committed, monkeypatch):
    committed(pip("a", "1"), pip("b", "1"))
    git("switch", "-qc", "topic")
    write_lock(AMPERE, pip("a", "2"), pip("b", "1"))
    commit()
    git("switch", "-q", "main")
    write_lock(AMPERE, pip("a", "1"))
    commit()
    git("switch", "-q", "topic")
    monkeypatch.chdir("generated")
    assert envgen("diff").stdout == "No stack or locked package has changed.\n"
    both = [("a", "upgraded", "1", "2"), ("b", "added", None, "1")]
    assert packages(envgen, "main") == packages(envgen, "main..topic") == both
    assert packages(envgen, "main...") == both[:1]


def test_a_project_inside_a_larger_repository_before_its_first_commit(envgen):
    git("init", "-q", "..")
    envgen(*MAKE)
    write_lock(AMPERE, pip("a", "1"))
    assert packages(envgen) == [("a", "added", None, "1")]
    commit()
    shutil.rmtree("generated")
    assert [(one["directory"], one["status"]) for one in envgen.json("diff")["environments"]] == [
        (str(AMPERE), "removed")
    ]


def test_what_a_reviewer_is_warned_of(envgen, committed):
    committed(pip("a", "1"))
    LOCK.write_bytes(LOCK.read_bytes().replace(b"\n", b"\r\n"))
    assert envgen.json("diff") == {"environments": [], "findings": []}
    edit(LOCK, pip("a", "1")["hash"]["sha256"], "f" * 64)
    assert envgen.codes("diff") == ["hash-changed", "file-edited"]
    LOCK.unlink()
    assert envgen.codes("diff") == ["file-missing"]
    for text in ("<<<<<<< HEAD\n", "package: 3", "["):
        LOCK.write_text(text)
        assert envgen.codes("diff", status=1) == ["bad-file"]


def test_refusals(envgen, committed):
    assert envgen.codes("diff", status=1) == ["no-revision"]
    git("init", "-qb", "main")
    assert envgen.codes("diff", status=1) == ["no-folder"]
    committed()
    for revision in ("nowhere", "--output=x", "", "main..nowhere"):
        assert "git has no revision" in envgen("diff", "--", revision, status=1).stderr


def test_users_text_stays_text_in_markdown(envgen, committed):
    committed()
    value = "a|b `c` <img src=x> @all [d](e)"
    Path("envgen.toml").write_text(
        f'[variables]\n_A_ = "{value}"\n[[machines]]\ngpu = "rtx3080"\nplatform = "linux-64"'
    )
    LOCK.unlink()
    envgen("make", "--no-lock")
    write_lock(AMPERE, *(pip(f"p{number}", "1") for number in range(20)))
    page = MarkdownIt().enable("table").render(envgen("diff", "--markdown").stdout)
    assert "<td>Variable _A_</td>" in page
    assert "<td><code>a|b `c` &lt;img src=x&gt; @all [d](e)</code></td>" in page
    assert "<summary>Packages: 20 added</summary>" in page
    assert page.count("<tr>") == 2 + 21
