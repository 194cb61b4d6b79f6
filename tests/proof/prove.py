"""`make prove [ROWS="2.4 ada"]`: makes, locks, installs and tries each stack, and records the results.

A row that passed with the same inputs is skipped, so a run resumes. AGAIN=1 runs it anyway.

`make limits [ROWS=...]` passes --newest, which tries each row with the newest of its framework's dependencies. A pass
moves the limits in envgen/facts/tested.json. A failure changes nothing, since users do not get those versions.
"""

import os
import re
import shlex
import subprocess
import sys
import threading
import urllib.request
from itertools import permutations
from pathlib import Path

from packaging.version import Version

from envgen.facts.cards import NO_CARD, capabilities_of
from envgen.facts.matrix import load_matrix
from envgen.frameworks import FRAMEWORKS
from envgen.host.uv import uv_command
from envgen.lock.lockfile import Locked, packages_of
from tests.proof import limits, results
from tests.proof.harness import (
    HERE,
    ProofFailed,
    inside,
    make_and_install,
    require,
    results_in,
    run,
    simulated_driver,
    workspace,
)
from tests.proof.rows import BUNDLED, CONTROL, Row, rows

MATRIX = load_matrix()
TENSORBOARD_SECONDS = 300


class Proof:
    """The checks of one row, in order. `passed` names those that held."""

    def __init__(self, row: Row, stack: dict[str, str], folder: Path, *, newest: bool) -> None:
        self.row, self.stack, self.folder, self.prefix = row, stack, folder, folder / "env"
        self.newest = newest
        self.packages: list[Locked] = []
        self.frameworks = [name for name in FRAMEWORKS if name in stack]
        self.passed: list[str] = []

    def carry_out(self) -> None:
        self.installs()
        if self.row.name == CONTROL:
            seen, log = inside(self.prefix, "gpus", **self.driver())
            self.check(seen == {"gpus": 0} and "'libcusolver.so.10'" in log, "lists no GPU, for want of cuSOLVER", log)
            return
        if self.row.gpu != NO_CARD:
            self.lists_the_gpu()
        if self.row.gpu != NO_CARD and "tensorflow" not in self.frameworks:
            self.controls_fail()
        self.trains()
        if "tensorflow" in self.frameworks:
            self.tensorboard_starts()

    def check(self, holds: object, name: str, detail: object = "") -> None:
        require(holds, name, detail)
        if name not in self.passed:
            self.passed.append(name)

    def driver(self) -> dict[str, str]:
        capability = str(capabilities_of(MATRIX, self.row.gpu)[0])
        variables = simulated_driver(self.folder, capability, preload=self.frameworks != ["tensorflow"])
        return variables | {"FRAMEWORKS": " ".join(self.frameworks), "ENVGEN_TF1": "0"}

    def installs(self) -> None:
        if self.row.manifest:
            (self.folder / "envgen.toml").write_text(self.row.manifest)
        options = ["--gpu", self.row.gpu, *shlex.split(self.row.options)]
        made, _ = make_and_install(self.folder, *options, newest=self.newest)
        self.packages = packages_of((self.folder / made["directory"] / "conda-lock.yml").read_text())
        consistency = run(*uv_command("pip", "check", "--python", self.prefix / "bin" / "python"), status=None).stderr
        self.check("requires `" not in consistency, "installs", consistency)

    def lists_the_gpu(self) -> None:
        of_torch = ["has_code_for_the_card", "accepts_cudnn"] if "torch" in self.frameworks else []
        of_xla = []
        if "tensorflow" in self.frameworks:
            has_ptxas = MATRIX.families[Version(self.stack["cuda"]).major].xla
            of_xla = ["libdevice", "ptxas"] if has_ptxas else ["libdevice"]
        for order in permutations(self.frameworks):
            variables = self.driver() | {"FRAMEWORKS": " ".join(order)}
            seen, log = inside(self.prefix, "gpus", *of_torch, "libraries_are_own", *of_xla, **variables)
            claim = "lists the GPU" if len(order) == 1 else f"lists the GPU with {order[0]} first"
            self.check(all(seen[name] for name in seen if name not in of_xla), claim, f"{seen}\n{log}")
            for name in of_xla:
                self.check(seen[name], name)

    def controls_fail(self) -> None:
        """The same environment, on machines where the checks above must not hold."""
        if self.row.old_driver:
            an_older_major = (Version(self.stack["cuda"]).major - 1) * 1000
            seen, log = inside(self.prefix, "gpus", **self.driver() | {"SIM_CUDA": str(an_older_major)})
            self.check(seen == {"gpus": 0} and re.search("too old|Insufficient", log), "control: old driver", log)
        if self.frameworks == ["torch"]:
            build = MATRIX.gpu_wheel("torch", Version(self.stack["torch"]))
            other_card = max(capability for capability in MATRIX.served if not build.gpu.is_native(capability))
            checks = ("gpus", "has_code_for_the_card")
            seen, log = inside(self.prefix, *checks, **self.driver() | {"SIM_CC": str(other_card)})
            self.check(seen == {"gpus": 1, "has_code_for_the_card": False}, "control: other card", log)

    def trains(self) -> None:
        checks = ["trains", "vision_and_audio"] if BUNDLED in self.row.options else ["trains"]
        variables = {"FRAMEWORKS": " ".join(self.frameworks), "JAX_PLATFORMS": "cpu", "ENVGEN_TF1": "0"}
        seen, log = inside(self.prefix, *checks, **variables)
        self.check(seen["trains"], "trains on the CPU", log)
        if "vision_and_audio" in checks:
            self.check(seen["vision_and_audio"], "torchvision and torchaudio", log)
        if "--tf1" in self.row.options:
            output = run(self.prefix / "bin" / "python", HERE / "inside_tf1.py").stdout
            self.check(results_in(output) == {"trains": True}, "runs TensorFlow 1 code")

    def tensorboard_starts(self) -> None:
        options = ["--logdir", self.folder / "logs", "--host", "127.0.0.1", "--port", "0"]
        with subprocess.Popen(
            [self.prefix / "bin" / "tensorboard", *options], stderr=subprocess.PIPE, text=True
        ) as board:
            deadline = threading.Timer(TENSORBOARD_SECONDS, board.terminate)
            deadline.start()
            log, page = "", b""
            try:
                for line in board.stderr:
                    log += line
                    if address := re.search(r"http://127\.0\.0\.1:\d+", line):
                        page = urllib.request.urlopen(address[0], timeout=TENSORBOARD_SECONDS).read()
                        break
            finally:
                deadline.cancel()
                board.terminate()
        self.check(b"TensorBoard" in page, "tensorboard", log)


def prove(row: Row, *, newest: bool) -> bool:
    stack, before = results.planned(row), results.recorded().get(row.name, {})
    print(f"{row.name}: {stack}", flush=True)
    if before.get("proven") and before["inputs"] == stack["inputs"] and not (newest or os.environ.get("AGAIN")):
        return True
    with workspace() as folder:
        proof, is_proven = Proof(row, stack, folder, newest=newest), True
        try:
            proof.carry_out()
        except ProofFailed as error:
            print(f"  FAILED: {error}", flush=True)
            is_proven = False
    if is_proven or not newest:
        results.record(row.name, stack | {"proven": is_proven, "passed": proof.passed})
    if is_proven and row.name != CONTROL:  # That one passes by failing, and trains nothing.
        for line in limits.record(MATRIX, stack, proof.packages):
            print(f"  limit moved: {line}", flush=True)
    return is_proven


def is_known_to_be_unproven(row: Row) -> bool:
    """Whether `make` warns of it. A mirror may lack such a build, and that fails no proof."""
    return "unproven" in results.planned(row)


def main(arguments: list[str]) -> int:
    newest = "--newest" in arguments
    names = [argument for argument in arguments if argument != "--newest"]
    known = {row.name: row for row in rows(MATRIX)}
    if unknown := set(names) - known.keys():
        sys.exit(f"No such row: {', '.join(unknown)}. The rows are: {' '.join(known)}")
    failures = []
    for name in names or known:
        if not prove(known[name], newest=newest) and not is_known_to_be_unproven(known[name]):
            failures.append(name)
    print(f"Failed, and not `unproven` in matrix.toml: {' '.join(failures)}" if failures else "As the matrix says.")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
