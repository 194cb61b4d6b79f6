"""`make prove-windows`: a user's week with envgen's wheel, on a Windows Python under Wine.

The user's name and the projects' paths have an accent and a space. TensorFlow, PyTorch and conda's packages are real.
`ROWS="..."` picks parts. docs/windows.md says what Wine cannot show.
"""

import contextlib
import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from envgen.model.shells import Shell
from tests.proof.harness import HERE, ROOT, ProofFailed, envgen, results_in
from tests.proof.results import WINDOWS, planned, record
from tests.proof.windows_cuda import stand_in_channel
from tests.proof.windows_wine import Windows

LONGEST_PATH = 259
SHOW_ARGUMENTS = "import json, sys\nprint(json.dumps(sys.argv[1:]))\n"
# No %, because Wine's cmd expands one again in a batch file's arguments, which Windows' does not.
AWKWARD_WORDS = ["*.py", "~", "$PATH", "a>1,<2", "R&D ^ (ñ)", 'a; b<"3"', "C:\\a b\\", "李", ""]
TORCH_REPOSITORY = """
channels: [conda-forge]
dependencies:
  - python=3.10
  - numpy=1.23
  - scipy
  - pip
  - pip: [torch==2.9.1]
"""
PRODUCTS = """
import sys
for name in sys.argv[1:]:
    module = __import__(name)
    matrix = module.ones((800, 800))
    assert float((matrix @ matrix)[0, 0]) == 800
print("computed")
"""
# On a CPU, XLA never opens the folder of libdevice. So it gets that folder, as envgen spells it, to dump into.
XLA_WRITES = """
import glob, os, sys, _envgen_runtime_common as common, _envgen_runtime_setup as setup
folder = os.path.join(glob.escape(common.SITE), "nvidia", "cuda_nvcc")
common.DATA_FLAG = "--xla_dump_to="
if sys.argv[1] == "long":
    setup.short_name = lambda folder: folder
import tensorflow as tf
tf.function(lambda x: x + 1, jit_compile=True)(tf.ones(2))
dumps = glob.glob(os.path.join(folder, "module_*"))
print("written" if dumps else "lost", "plain" if os.environ["XLA_FLAGS"].isascii() else "accented")
for dump in dumps:
    os.remove(dump)
"""
NOTEBOOK = """
import sys
from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel(kernel_name=sys.argv[1], startup_timeout=600)
client.execute_interactive("import tensorflow as tf; print('GPUs:', len(tf.config.list_physical_devices('GPU')))")
print("open", flush=True)
sys.stdin.read()
manager.shutdown_kernel(now=True)
"""


class Project:
    """A folder of the user's, in which commands are typed."""

    def __init__(self, windows: Windows, name: str) -> None:
        self.windows = windows
        self.passed: list[str] = []
        self.failed = False
        self.folder = windows.home / "Tesis año" / name
        self.folder.mkdir(parents=True)
        self.prefix = Path()

    def check(self, holds: object, claim: str, detail: object = "") -> None:
        """The week goes on after a failure, because coming this far again takes minutes."""
        if holds:
            print(f"  ok: {claim}", flush=True)
            self.passed.append(claim)
        else:
            self.fail(f"not so: {claim}\n{detail}")

    def fail(self, cause: object) -> None:
        print(f"  FAILED: {cause}", flush=True)
        self.failed = True

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)

    def output(self, *command: str | Path, status: int | None = 0, typed: str = "", **env: str) -> str:
        finished = self.windows.run(*command, cwd=self.folder, status=status, typed=typed, **env)
        return finished.stdout + "\n" + finished.stderr

    def envgen(self, *arguments: str | Path, status: int | None = 0, **env: str) -> dict[str, Any]:
        return json.loads(
            self.windows.run("envgen", *arguments, "--json", cwd=self.folder, status=status, **env).stdout
        )

    def install(self, *arguments: str) -> None:
        self.prefix = self.windows.path_of(self.envgen("install", *arguments)["prefix"])

    def unactivated(self, *arguments: str | Path, status: int | None = 0, **env: str) -> str:
        """Runs python.exe as an IDE does, with no other Python's DLLs on PATH."""
        return self.output(self.prefix / "python.exe", *arguments, status=status, WINEPATH="", **env)

    def files(self) -> set[Path]:
        return {path for path in (self.prefix / "Lib").rglob("*") if "__pycache__" not in path.parts}

    @contextlib.contextmanager
    def held_open(self, *arguments: str) -> Iterator[str]:
        """Keeps a Python running that prints "open" and then reads its input. Gives what it printed until then."""
        with self.windows.start(self.prefix / "python.exe", *arguments, cwd=self.folder) as python:
            printed = ""
            while not printed.endswith("open\n"):
                line = python.stdout.readline()
                if not line:
                    raise ProofFailed(f"python {arguments} ended\n{printed}\n{python.stderr.read()[-3000:]}")
                printed += line
            try:
                yield printed
            finally:
                python.communicate()

    def check_sync_waits(self, what: str) -> None:
        before = self.files()
        report = self.envgen("sync", status=1)
        is_refused = "environment-open" in codes(report)
        self.check(is_refused and self.files() == before, f"`sync` changes nothing while {what} is open", report)


def codes(report: dict[str, Any]) -> list[str]:
    return [finding["code"] for finding in report["findings"]]


def prompt(project: Project) -> None:
    """What needs no environment."""
    report = project.envgen("detect")
    project.check((report["driver"], report["platform"]) == ("581.57", "win-64"), "`detect` finds the card", report)

    options = ("make", "--gpu", "rtx3080", "--platform", "win-64", "--pip", "tqdm!=4.1", "--no-lock")
    directory = project.envgen(*options)["environments"][0]["directory"].replace("\\", "/")
    on_linux = project.folder.with_name("on Linux") / project.folder.name
    on_linux.mkdir(parents=True)
    envgen(*options, cwd=on_linux)
    here, there = (
        {file.name: file.read_bytes() for file in (root / directory).iterdir()} for root in (project.folder, on_linux)
    )
    project.check(here == there, "`make --no-lock` writes the same bytes as on Linux")

    project.envgen("make", "--no-lock", "--output", "secret", "--index", "http://example.org/${TOKEN}", TOKEN="s3cr3t")
    written = next(project.folder.glob("secret/*/environment.yml")).read_text()
    project.check("${TOKEN}" in written and "s3cr3t" not in written, "a `${TOKEN}` is written as it was typed", written)

    text = project.output("envgen", "make", "--gpu", "rtx5070", "--no-lock", status=1)
    project.check("--torch latest" in text and "wsl --install" in text, "an RTX 5070 is shown both ways", text)

    options = ("--tensorflow", "1.15", "--pip", 'tqdm<5,!=4.1; python_version > "3"', "--output", "李 R&D", "--no-lock")
    text = project.output("envgen", "make", *options, status=1)
    hint = text.partition("hint:")[2].splitlines()[0].strip()
    project.output("python", "-c", "import os, sys; sys.exit(os.system(sys.argv[1]))", hint)
    written = "".join(file.read_text() for file in project.folder.glob("李 R&D/*/environment.yml"))
    project.check("!=4.1" in written, "a piped hint with quotes and a Chinese name can be pasted into cmd", hint)

    finding = "from envgen.host.shell import detect_shell; print(detect_shell())"
    shutil.copy(project.windows.system / "cmd.exe", project.folder / "pwsh.exe")  # Wine has no PowerShell.
    found = project.output(project.folder / "pwsh.exe", "/c", "python", "-c", finding)
    project.check(found.strip() == Shell.POWERSHELL, "the shell is found among the parent processes", found)

    shutil.copy(ROOT / "tests/cases/logs/cudart64-110.log", project.folder / "train.log")
    report = project.envgen("doctor", "train.log", status=1)
    project.check("cudart64_110.dll" in report["facts"]["missing"], "`doctor` finds the missing DLL in a log", report)


def tensorflow(project: Project) -> None:
    """The week of a student with an RTX 3080."""
    with contextlib.ExitStack() as stack:
        report = project.envgen("make", status=None)
        if "lock-failed" in codes(report) and "cudatoolkit" in json.dumps(report["findings"]):
            print("  the channel lacks CUDA for Windows, so NVIDIA's wheels stand in for it", flush=True)
            project.envgen("make", "--channel", stack.enter_context(stand_in_channel(project.windows)))
        project.install()
        _tensorflow_finds_the_card(project)
        _packages_and_kernels(project)
        _verify(project)


def _tensorflow_finds_the_card(project: Project) -> None:
    checks = HERE / "inside_checks.py"
    text = project.output("envgen", "run", "python", checks, "gpus")
    project.check(
        results_in(text) == {"gpus": 1}, "after `make` and `install`, TensorFlow lists the GPU in `run`", text
    )
    text = project.unactivated(checks, "gpus", "libdevice", "ptxas")
    works = results_in(text) == {"gpus": 1, "libdevice": True, "ptxas": True}
    project.check(works, "not activated, it lists the GPU and finds ptxas and libdevice", text)
    text = project.unactivated(checks, "gpus", ENVGEN_RUNTIME="0")
    project.check(results_in(text) == {"gpus": 0}, "with the runtime off it lists none", text)
    text = project.unactivated(checks, "trains", CUDA_VISIBLE_DEVICES="-1")
    project.check(results_in(text) == {"trains": True}, "it trains on the CPU", text)

    project.write("xla.py", XLA_WRITES)
    text = project.unactivated("xla.py", "short", CUDA_VISIBLE_DEVICES="-1")
    project.check("written plain" in text, "XLA reaches its folder under an accented path by the short name", text)
    text = project.unactivated("xla.py", "long", CUDA_VISIBLE_DEVICES="-1")
    project.check("written accented" in text, "and on a drive without short names", text)


def _packages_and_kernels(project: Project) -> None:
    project.envgen("add", "--pip", "tqdm")
    status = project.envgen("sync")["status"]
    text = project.output("envgen", "run", "tqdm", "--version")
    project.check(status == "updated" and text[0].isdigit(), "`add` and `sync` bring a package and its script", text)

    project.write("notebook.py", NOTEBOOK)
    with project.held_open("notebook.py", project.envgen("kernel")["kernel"]) as printed:
        project.check("GPUs: 1" in printed, "`kernel` gives a Jupyter kernel that lists the GPU", printed)
        project.envgen("remove", "--pip", "ipykernel")
        project.check_sync_waits("a kernel")
    project.envgen("sync")
    is_gone = not list(project.prefix.glob("Lib/site-packages/debugpy*"))
    project.check(is_gone, "once the kernel is closed, `sync` removes its packages")


def _verify(project: Project) -> None:
    report = project.envgen("verify", status=1)
    statuses = [check["status"] for check in report["checks"]][:5]
    claim = "`verify` passes 1 to 4, and fails 5, as the simulated driver runs no kernel"
    project.check(statuses == [*["ok"] * 4, "failed"], claim, report)

    folder = project.windows.name_of(project.prefix / "Lib/site-packages/nvidia/cuda_nvcc").replace("\\", "/")
    report = project.envgen("verify", "--no-gpu", status=None, XLA_FLAGS=f'--xla_gpu_cuda_data_dir="{folder}"')
    project.check("libdevice-missing" in codes(report), "`verify` reports a path that XLA would garble", report)

    dlls = project.prefix / "Library" / "bin"
    (dlls / "cusolver64_11.dll").unlink()
    shutil.copy(dlls / "cusolverMg64_11.dll", dlls / "cusolver64_11.dll")
    report = project.envgen("verify", status=1)
    project.check("library-renamed" in codes(report), "`verify` reports a renamed DLL", report)


def torch(project: Project) -> None:
    """Someone's repository with PyTorch and conda's SciPy. PyPI's PyTorch for Windows has no CUDA."""
    project.write("environment.yml", TORCH_REPOSITORY)
    project.write("products.py", PRODUCTS)
    # With a date, NumPy would come from pip.
    (made,) = project.envgen("make", "--from", ".", "--gpu", "none", "--as-of", "none")["environments"]
    project.install(made["directory"])
    for order in (["torch", "numpy"], ["numpy", "torch"]):
        text = project.unactivated("products.py", *order)
        project.check("computed" in text, f"after `make --from`, {' and then '.join(order)} compute, not activated")
    text = project.output("envgen", "run", "python", "products.py", "torch", "numpy")
    project.check("computed" in text, "both compute in `run`")
    text = project.output(
        "envgen", "run", "python", "products.py", "torch", "numpy", status=None, MKL_THREADING_LAYER="INTEL"
    )
    project.check("OMP: Error #15" in text, "with MKL on its own OpenMP they do not", text)
    text = project.unactivated("products.py", "numpy", MKL_THREADING_LAYER="INTEL")
    project.check("computed" in text, "conda's NumPy alone computes on its OpenMP, not activated")
    text = project.unactivated(HERE / "inside_checks.py", "trains", FRAMEWORKS="torch")
    project.check(results_in(text) == {"trains": True}, "PyTorch trains on the CPU", text)
    _arguments(project)

    project.envgen("remove", "scipy")
    project.envgen("add", "numpy=1.21")
    with project.held_open("-c", "import numpy, sys; print('open', flush=True); sys.stdin.read()"):
        project.check_sync_waits("a Python with NumPy")
    project.envgen("sync")
    text = project.unactivated("-c", "import numpy; print(numpy.__version__)")
    is_alone = len(list(project.prefix.glob("Lib/site-packages/numpy-*"))) == 1
    project.check(text.startswith("1.21") and is_alone, "once it is closed, `sync` brings the other NumPy", text)


def _arguments(project: Project) -> None:
    project.write("show.py", SHOW_ARGUMENTS)
    words = [*AWKWARD_WORDS, "%PATH%"]
    text = project.output("envgen", "run", "python", "show.py", *words)
    project.check(json.loads(text.splitlines()[0]) == words, "`run` passes arguments unchanged", text)
    project.write("R&D/show.bat", "@python show.py %*\r\n")
    text = project.output("envgen", "run", r"R&D\show", *AWKWARD_WORDS)
    project.check(json.loads(text.splitlines()[0]) == AWKWARD_WORDS, "also to a batch file", text)
    caller = "import subprocess, sys; print(hex(subprocess.call(sys.argv[1:])))"
    crash = "import os; os._exit(0xC0000005 - 2**32)"
    text = project.output("python", "-c", caller, "envgen", "run", "python", "-c", crash)
    project.check("0xc0000005" in text, "`run` passes on the status of a crash", text)


def old_pythons(project: Project) -> None:
    for version, release in {"3.6": "1.10", "3.7": "1.11"}.items():
        options = ("--gpu", "none", "--torch", release, "--python", version, "--pip", "tqdm", "--name", f"py{version}")
        (made,) = project.envgen("make", *options)["environments"]
        project.install(made["directory"])
        text = project.output("envgen", "run", "--prefix", project.prefix, "tqdm", "--version")
        project.check(text[0].isdigit(), f"a script starts on Python {version}", text)
        text = project.unactivated("-c", "import ssl, sqlite3, torch; print(ssl.OPENSSL_VERSION)")
        project.check("OpenSSL" in text, f"Python {version} imports ssl and PyTorch, not activated", text)


def paths_and_clean(project: Project) -> None:
    """After each part that installs."""
    windows = project.windows
    longest = max((windows.name_of(path) for path in windows.downloads().rglob("*")), key=len)
    print(f"  the longest path in the cache has {len(longest)} characters")
    project.check(len(longest) <= LONGEST_PATH, "no path in the cache reaches Windows' limit", longest)
    project.envgen("clean", "--yes")
    is_gone = not (project.prefix / "python.exe").exists()
    project.check(is_gone and list(project.folder.glob("generated/*/conda-lock.yml")), "`clean` keeps only the folders")


PARTS = {"prompt": prompt, "torch": torch, "old-pythons": old_pythons, "tensorflow": tensorflow}


def main(names: list[str]) -> None:
    if unknown := set(names) - PARTS.keys():
        sys.exit(f"No such part: {', '.join(unknown)}. There are: {' '.join(PARTS)}")
    windows, passed, failed = Windows(), [], []
    with windows.switched_on():
        for name in names or PARTS:
            print(f"{name}:", flush=True)
            windows.empty_home()
            project = Project(windows, name)
            try:
                PARTS[name](project)
                if project.prefix != Path():
                    paths_and_clean(project)
            except ProofFailed as error:
                project.fail(error)
            passed += project.passed
            if project.failed:
                failed.append(name)
    if failed:
        sys.exit(f"Failed: {' '.join(failed)}")
    if not names:
        record("windows", planned(WINDOWS) | {"proven": True, "passed": list(dict.fromkeys(passed))})
    print(f"{len(passed)} checks passed")


if __name__ == "__main__":
    main(sys.argv[1:])
