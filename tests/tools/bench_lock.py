"""A first lock against `pixi lock`, a dated lock against an undated one, and how a run grows with the machines.

Caches are warm. The targets are 0.6 of pixi in under 250 MB, and 3 times the undated lock.
"""

import json
from pathlib import Path

from tests.programs import tool
from tests.proof.harness import run, workspace
from tests.tools.timing import ENVGEN, Job, compare, envgen_job

PIXI_TOML = """
[workspace]
channels = ["conda-forge"]
platforms = ["linux-64"]
conda-pypi-map = {}
[dependencies]
python = "3.10.*"
pip = "*"
cudatoolkit = "11.2.*"
cudnn = "8.1.*"
setuptools = "<81"
[pypi-dependencies]
tensorflow-gpu = "==2.10.1"
nvidia-cuda-nvcc-cu11 = "==11.8.89"
numpy = "<2"
protobuf = "<3.21"
"""
CARDS_OF_ONE_STACK = ("k80", "gtx980", "gtx1080", "v100", "t4", "rtx3080")
# Both locks of a pair get the same stack, so that only the date differs.
STACK = ("--gpu", "rtx3080", "--tensorflow", "2.10", "--python", "3.10")
PACKAGES = ("pandas", "matplotlib", "scikit-learn", "scipy", "pillow", "tqdm", "jupyter")
DATES = ("2022-12-01", "2020-06-01")  # The stack's own time, and one at which little had a build for its Python.


def first_lock(folder: Path) -> None:
    pixi = folder / "pixi"
    pixi.mkdir()
    (pixi / "pixi.toml").write_text(PIXI_TOML)
    six_cards = [f"--gpu={card}" for card in CARDS_OF_ONE_STACK]
    compare(
        5,
        Job("`pixi lock`", [tool("pixi"), "lock"], pixi, lambda: (pixi / "pixi.lock").unlink(missing_ok=True)),
        envgen_job(folder, "make", "--gpu", "rtx3080", fresh=True),
        envgen_job(folder, "make", *six_cards, title="`make` for 6 architectures of 1 stack", fresh=True),
    )


def dated_lock(folder: Path, title: str, options: list[str], dates: tuple[str, ...]) -> None:
    dated = [
        envgen_job(folder, "make", *options, "--as-of", day, title=f"the same as of {day}", fresh=True) for day in dates
    ]
    compare(3, envgen_job(folder, "make", *options, title=title, fresh=True), *dated)


def fleet(folder: Path, machines: int, *, fresh: bool) -> Job:
    """Each machine is an environment of its own, and so has a folder."""
    project = folder / f"{machines}-{fresh}"
    project.mkdir()
    lines = [f"pip = {json.dumps([f'package{number}' for number in range(200)])}"]
    for number in range(machines):
        lines += [f"[[environments.m{number}.machines]]", f'gpu = "{CARDS_OF_ONE_STACK[number % 6]}"']
    (project / "envgen.toml").write_text("\n".join(lines))
    run(ENVGEN, "make", "--no-lock", cwd=project)
    title = f"`make --no-lock`, {machines} folders with 200 extras, {'all new' if fresh else 'nothing changed'}"
    return envgen_job(project, "make", "--no-lock", title=title, fresh=fresh)


def main() -> None:
    with workspace() as folder:
        first_lock(folder)
        for manager in ("conda", "pip"):
            options = [*STACK, *(f"--{manager}={name}" for name in PACKAGES)]
            dated_lock(folder, f"`make` with {len(PACKAGES)} {manager} packages", options, DATES)
        old = ["--gpu=v100", "--tensorflow=1.15", "--pip=scipy", "--pip=matplotlib", "--pip=keras"]
        dated_lock(folder, "`make` for TensorFlow 1.15, with source archives", old, ("2019-10-20",))
        compare(1, *(fleet(folder, machines, fresh=fresh) for fresh in (False, True) for machines in (50, 500)))


if __name__ == "__main__":
    main()
