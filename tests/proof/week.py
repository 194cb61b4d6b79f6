"""`make prove-week`: a lab's daily work with real packages, on a machine that poses as one with an RTX 3080."""

import os
import sys
from pathlib import Path
from typing import Any

import yaml

from tests.proof.harness import envgen, inside, require, run, run_proofs, simulated_driver

MACHINES = """
[[machines]]
gpu = "rtx3080"

# The CI runner.
[[machines]]
gpu = "none"
"""
MAC = '\n[[machines]]\ngpu = "none"\nplatform = "osx-arm64"\n'
MANIFEST = """# The lab's environment.
templates = "templates"
editable = ["."]
conda = ["pandas"]  # For the tables.
pip = [
  "tqdm==4.66.1",
  "labtools @ git+{tools}@main",
]

[variables]
LAB_DATA = "data set"

[groups.test]
pip = ["pytest"]
"""
PACKAGE = """[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "{name}"
version = "1.0"
dependencies = {needs}
"""
NVIDIA_SMI = """#!/bin/sh
case "$1" in *compute_cap*) echo "NVIDIA GeForce RTX 3080, 580.65.06, 0x220610DE, 8.6";; esac
"""
NOTEBOOK = """
import sys, nbclient, nbformat
cell = nbformat.v4.new_code_cell("import lab, os; print(lab.gpus(), os.environ['LAB_DATA'])")
nbclient.NotebookClient(nbformat.v4.new_notebook(cells=[cell]), kernel_name=sys.argv[1], startup_timeout=600).execute()
print(*(output.text for output in cell.outputs if output.get("name") == "stdout"))
"""
CARD, RUNNER = "ampere-tf2.10", "cpu-tf2.10"


def write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def git(folder: Path, *arguments: str, status: int = 0) -> str:
    identity = ["-c", "user.name=Proof", "-c", "user.email=proof@example.org"]
    return run("git", *identity, *arguments, cwd=folder, status=status).stdout


def commit(folder: Path, message: str) -> None:
    git(folder, "add", "--all")
    git(folder, "commit", "--message", message)


def locked(project: Path, name: str = CARD) -> dict[str, str]:
    """Read without envgen's help. A package from git is known by its commit."""
    lock = yaml.safe_load((project / "generated" / name / "conda-lock.yml").read_text())
    return {each["name"]: each["url"] if "git+" in each["url"] else each["version"] for each in lock["package"]}


def moved(before: dict[str, str], after: dict[str, str]) -> set[str]:
    return {name for name in before | after if before.get(name) != after.get(name)}


class Lab:
    """A project in git, with a package of its own, a dependency from git, a test group and a template."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.project, self.tools = folder, folder / "project", folder / "labtools"
        write(folder, {"bin/nvidia-smi": NVIDIA_SMI})
        (folder / "bin/nvidia-smi").chmod(0o755)
        self.variables = simulated_driver(folder, "8.6") | {
            "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "JUPYTER_DATA_DIR": str(folder / "jupyter"),
            "CONDA_ENVS_PATH": str(folder / "envs"),
        }
        tools = {"pyproject.toml": PACKAGE.format(name="labtools", needs=[]), "labtools/__init__.py": "DAY = 1\n"}
        project = {
            "envgen.toml": MANIFEST.format(tools=self.tools.as_uri()) + MACHINES,
            "pyproject.toml": PACKAGE.format(name="lab", needs=["tensorflow", "toolz"]),
            "lab/__init__.py": "import tensorflow as tf\ngpus = lambda: len(tf.config.list_physical_devices('GPU'))\n",
            "test_lab.py": "import lab, pandas, toolz\ndef test_gpu(): assert lab.gpus() == 1\n",
            "pytest.ini": "",  # Or pytest would take the settings of envgen's checkout, which lies above.
            "templates/job.sh.j2": '#!/bin/sh\nexec "$1" -m envgen run --name {{ name | shell }} python -c "$2"\n',
            ".gitignore": "__pycache__\n",
        }
        for repository, files in ((self.tools, tools), (self.project, project)):
            write(repository, files)
            git(repository, "init", "--initial-branch=main")
            commit(repository, "Begin")

    def envgen(self, *arguments: str, status: int = 0) -> dict[str, Any]:
        return envgen(*arguments, cwd=self.project, status=status, **self.variables)

    def printed(self, *arguments: str, status: int = 0) -> str:
        command = [sys.executable, "-m", "envgen", *arguments]
        return run(*command, cwd=self.project, status=status, **self.variables).stdout.strip()

    def version(self, name: str) -> str:
        """As `envgen run` finds it installed. Empty if it is not."""
        code = f"import importlib.metadata as m; print(*(d.version for d in m.distributions(name={name!r})))"
        return self.printed("run", "python", "-c", code)


def begin(lab: Lab) -> None:
    lab.envgen("make", "--trust")  # The manifest names a git address. The consent is remembered.
    commit(lab.project, "Lock")
    card, runner = locked(lab.project), locked(lab.project, RUNNER)
    shared = ("pandas", "numpy", "pytest", "toolz", "labtools")
    require(all(card[name] == runner[name] for name in shared), "both machines have the same versions", (card, runner))
    builds = [card[name] for name in ("tensorflow", "tensorflow-gpu", "tensorflow-cpu") if name in card]
    require(builds == ["2.10.1"], "the project's need of tensorflow brings no second one", card)
    require(lab.printed("run", "python", "-c", "import lab; print(lab.gpus())") == "1", "its own code lists the GPU")
    require(not lab.version("pytest"), "the test group is not installed unasked")
    require("1 passed" in lab.printed("run", "--group", "test", "pytest", "-q"), "with --group, its test passes")
    script = lab.project / "generated" / CARD / "job.sh"
    result = run(script, sys.executable, "raise SystemExit(7)", cwd=lab.project, status=None, **lab.variables)
    require(result.returncode == 7, "the script from its template runs a job, and passes on the status", result.stderr)


def add_and_update(lab: Lab) -> None:
    before = locked(lab.project)
    lab.envgen("add", "--pip", "no-such-package-for-envgen", status=1)
    require(not git(lab.project, "status", "--porcelain"), "an add that fails changes nothing")
    lab.envgen("add", "--pip", "humanize", "tqdm>=4.66")
    require(moved(before, locked(lab.project)) == {"humanize"}, "add moves nothing else")
    require(lab.version("humanize") == locked(lab.project)["humanize"], "run installs what was added")
    commit(lab.project, "Add humanize")

    write(lab.tools, {"labtools/__init__.py": "DAY = 2\n"})
    commit(lab.tools, "Move on")
    for name in ("tqdm", "labtools"):
        before = locked(lab.project)
        lab.envgen("make", "--update-package", name)
        changed = moved(before, locked(lab.project))
        require(changed == {name}, f"--update-package moves {name} alone", changed)
    require(lab.printed("run", "python", "-c", "import labtools; print(labtools.DAY)") == "2", "run follows git")
    diff = lab.printed("diff", "--markdown")
    require("4.66.1" in diff and "labtools" in diff and "pandas" not in diff, "diff shows just those two", diff)
    commit(lab.project, "Update")


def change_own_requirements(lab: Lab) -> None:
    write(lab.project, {"pyproject.toml": PACKAGE.format(name="lab", needs=["tensorflow", "toolz", "tabulate"])})
    codes = [finding["code"] for finding in lab.envgen("sync", status=1)["findings"]]
    require("stale-lock" in codes, "a new requirement of its own package makes the lock stale", codes)
    lab.envgen("make")
    require(lab.version("tabulate"), "after make, run installs it")
    commit(lab.project, "Require tabulate")


def merge(lab: Lab) -> None:
    git(lab.project, "switch", "--create", "notebooks")
    lab.envgen("add", "ipykernel")
    theirs = locked(lab.project)
    commit(lab.project, "Add ipykernel")
    git(lab.project, "switch", "main")
    lab.envgen("add", "--pip", "--group", "test", "pytest-timeout")
    ours = locked(lab.project)
    commit(lab.project, "Add pytest-timeout")

    git(lab.project, "merge", "notebooks", status=1)
    lab.envgen("make")
    lab.envgen("make", "--check")
    merged = locked(lab.project)
    invented = {name: version for name, version in merged.items() if version not in (ours.get(name), theirs.get(name))}
    require({"ipykernel", "pytest-timeout"} <= merged.keys(), "make mends a merge of two branches")
    require(not invented, "with no version that neither branch had", invented)
    commit(lab.project, "Merge")


def notebook(lab: Lab) -> None:
    kernel = lab.envgen("kernel")["kernel"]
    # A Jupyter of its own, which knows nothing of the environment but the kernel.
    jupyter = [sys.executable, "-m", "uv", "run", "--system-certs", "--isolated", "--no-project", "--with", "nbclient"]
    printed = run(*jupyter, "python", "-c", NOTEBOOK, kernel, cwd=lab.folder, **lab.variables).stdout.strip()
    require(printed == "1 data set", "a notebook lists the GPU through the kernel, and has the variable", printed)


def roll_back(lab: Lab) -> None:
    first = git(lab.project, "log", "--format=%H", "--grep=^Lock$").strip()
    git(lab.project, "switch", "--detach", first)
    lab.envgen("sync", "--check", status=1)
    lab.envgen("sync")
    versions = [lab.version(name) for name in ("tqdm", "humanize", "ipykernel")]
    require(versions == ["4.66.1", "", ""], "after a checkout of the first lock, sync goes back to it", versions)
    code = "import lab, labtools; print(lab.gpus(), labtools.DAY)"
    require(lab.printed("run", "python", "-c", code) == "1 1", "with the first commit from git, and the GPU")


def week(folder: Path) -> None:
    lab = Lab(folder)
    for day in (begin, add_and_update, change_own_requirements, merge, notebook, roll_back):
        day(lab)


def three_machines(folder: Path) -> None:
    write(folder, {"envgen.toml": 'pip = ["tqdm"]\n' + MACHINES + MAC})
    envgen("make", cwd=folder)
    for name, wheel in {CARD: "gpu", RUNNER: "cpu", f"{RUNNER}-osx-arm64": "macos"}.items():
        packages = locked(folder, name)
        require(packages[f"tensorflow-{wheel}"].startswith("2.10."), f"{name} locks tensorflow-{wheel} 2.10")
        require(("cudnn" in packages) == (name == CARD), "it has CUDA just if it has a card", packages)
    envgen("install", f"generated/{RUNNER}", "--prefix", folder / "env", cwd=folder)
    require(inside(folder / "env", "trains")[0]["trains"], "the runner's installs and trains")


if __name__ == "__main__":
    run_proofs({"three-machines": three_machines, "week": week})
