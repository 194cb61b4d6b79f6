"""Measures `envgen try` on other people's repositories: `make repositories FOLDER=... [ROWS="NAME or SET ..."]`.

repositories.toml has the commands. FOLDER holds a clone of each, named OWNER+NAME, and gets a log of each run. Their
code runs as you, with no network, none of your variables and no system CUDA. It needs Linux, gcc and `unshare`.
"""

import argparse
import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

from envgen.host.cache import cache_folder
from tests.programs import gcc
from tests.proof.harness import HERE, run, workspace

MOST_SECONDS = 1800
NO_INDEX = "http://127.0.0.1:9/pytorch"
PASSED_ON = re.compile(r"PATH|LANG|PIP_CONFIG_FILE|.*_(CA_BUNDLE|CERT|CERT_FILE|CERT_DIR)")


@dataclass(frozen=True, kw_only=True)
class Case:
    """repositories.toml explains each key."""

    name: str
    set: str
    command: str
    gpu: str = "rtx3080"
    directory: str = "."
    prepare: str = ""
    steps: str = ""
    label: str = ""

    @property
    def title(self) -> str:
        return "-".join(filter(None, [self.name.partition("/")[2], self.label]))


def measure(case: Case, clones: Path, log: Path, python: Path) -> str:
    """On a copy, for the code may write where it stands."""
    with workspace() as folder:
        checkout = shutil.copytree(clones / case.name.replace("/", "+"), folder / case.title, symlinks=True)
        # Only the default index is measured.
        (checkout / "envgen.toml").write_text(f'[matrix.frameworks.torch]\nindex = "{NO_INDEX}"\n')
        if case.prepare:
            run("sh", "-ec", case.prepare, cwd=checkout, STAND_IN=f"{sys.executable} {HERE / 'stand_in_data.py'}")
        command = [*_isolated(folder, python), str(python), "-m", "envgen", "try", "--gpu", case.gpu]
        command += ["--prefix", str(folder / "env")]
        words = ["--", *shlex.split(case.command.replace("$PROOF", str(HERE)))]
        verdict = _watched([*command, *words], checkout / case.directory, log, case.steps)
        if _asks_only_for_packages(log.read_text(errors="replace")):  # A user would say yes.
            verdict = _watched([*command, "--trust", *words], checkout / case.directory, log, case.steps)
        return verdict


def _isolated(folder: Path, python: Path) -> list[str]:
    library = folder / "no_network.so"
    run(gcc(), "-shared", "-fPIC", "-o", library, HERE / "no_network.c")
    variables = {name: value for name, value in os.environ.items() if PASSED_ON.fullmatch(name)}
    variables |= {
        "HOME": str(folder),
        "ENVGEN_CACHE_DIR": str(cache_folder()),
        "UV_CACHE_DIR": str(cache_folder() / "uv-of-repositories"),
        "ENVGEN_SHARE_FILES": "1",  # It saves time, and each environment is deleted after its run.
        "JAX_PLATFORMS": "cpu",  # Some releases of JAX stop where their CUDA plugin finds no card.
        "ENVGEN_PREBUILT": "conda-forge",
        "ENVGEN_BUILD_VARIABLES": "LD_PRELOAD KEEPS_NETWORK",
        "LD_PRELOAD": str(library),
        "KEEPS_NETWORK": str(python.parent),
    }
    assignments = [f"{name}={value}" for name, value in variables.items()]
    return ["sh", str(HERE / "without_cuda.sh"), "env", "-i", *assignments]


def _watched(command: list[str], directory: Path, log: Path, steps: str) -> str:
    """A command that would train for hours is stopped once its output shows real steps."""
    deadline = time.monotonic() + MOST_SECONDS
    with log.open("wb") as file:
        child = subprocess.Popen(
            command, cwd=directory, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True
        )
    try:
        while time.monotonic() < deadline:
            status = child.poll()
            if steps and re.search(steps, log.read_text(errors="replace").rpartition("\nRunning ")[2]) and not status:
                return "works"
            if status is not None:
                return "fails" if status or steps else "works"
            time.sleep(1)
        return "fails: too slow"
    finally:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(child.pid, signal.SIGINT)
            child.wait(10)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)


def _asks_only_for_packages(output: str) -> bool:
    """Or for the stand-in of PyTorch's index. No other address is allowed."""
    _, is_asking, wishes = output.rpartition("ask envgen to:")
    return bool(is_asking) and "://" not in wishes.replace(NO_INDEX, "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="Measure only these repositories or sets.")
    parser.add_argument("--python", type=Path, default=sys.executable, help="The one that has envgen.")
    options = parser.parse_args()
    cases = [Case(**row) for row in tomllib.loads((HERE / "repositories.toml").read_text())["case"]]
    for case in cases:
        if not options.names or {case.title, case.set} & set(options.names):
            start, log = time.monotonic(), options.folder / f"{case.title}.log"
            verdict = measure(case, options.folder.resolve(), log, options.python.absolute())
            stacks = re.findall(r"^generated/\S+: (.*) \(\w+\)$", log.read_text(errors="replace"), re.MULTILINE)
            seconds = round(time.monotonic() - start)
            print(f"| {case.name} | {case.gpu} | {''.join(stacks[-1:])} | {verdict} | {seconds} s |", flush=True)


if __name__ == "__main__":
    main()
