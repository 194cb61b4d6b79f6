"""`add` of one small package and the `sync` after it, against `pixi add`, which does both.

Both projects hold TensorFlow 2.10 for the CPU and pandas, are installed, and have warm caches.
"""

import shlex
import subprocess
from pathlib import Path

from tests.programs import tool
from tests.proof.harness import workspace
from tests.tools.timing import ENVGEN, Job, compare

ROUNDS = 3
SMALL = "toolz"
ENVGEN_TOML = """tensorflow = "2.10"
python = "3.10"
conda = ["pandas"]
machines = [{ gpu = "none" }]
"""
PIXI_TOML = """[workspace]
channels = ["conda-forge"]
platforms = ["linux-64"]
conda-pypi-map = {}

[dependencies]
python = "3.10.*"
pandas = "*"
numpy = "<2"

[pypi-dependencies]
tensorflow-cpu = "==2.10.1"
"""


def adding(folder: Path, title: str, add: str, remove: str) -> Job:
    """The package is taken out again ahead of each round but the first."""

    def take_out() -> None:
        if job.seconds:
            subprocess.run(remove, shell=True, cwd=folder, check=True, capture_output=True)

    job = Job(title, ["sh", "-c", add], folder, take_out)
    return job


def main() -> None:
    envgen, pixi = shlex.quote(str(ENVGEN)), shlex.quote(str(tool("pixi")))
    sync = f"ENVGEN_SKIP_IMPORT=1 {envgen} sync --prefix env"  # The target does not count a lock's first import.
    for kind, ours, theirs in (("conda", SMALL, SMALL), ("pip", f"--pip {SMALL}", f"--pypi {SMALL}")):
        with workspace() as with_envgen, workspace() as with_pixi:
            (with_envgen / "envgen.toml").write_text(ENVGEN_TOML)
            (with_pixi / "pixi.toml").write_text(PIXI_TOML)
            add, remove = (f"{envgen} {verb} {ours} && {sync}" for verb in ("add", "remove"))
            pixi_add, pixi_remove = (f"{pixi} {verb} {theirs}" for verb in ("add", "remove"))
            compare(
                ROUNDS,
                adding(with_pixi, f"`pixi add`, a {kind} package", pixi_add, pixi_remove),
                adding(with_envgen, "`envgen add`, then `envgen sync`", add, remove),
            )


if __name__ == "__main__":
    main()
