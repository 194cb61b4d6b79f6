"""What the proofs share: running envgen, the simulated driver, and the checks inside an environment."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tests.programs import gcc

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
WORK = ROOT / ".work"


class ProofFailed(Exception):
    pass


def require(holds: object, claim: str, detail: object = "") -> None:
    if not holds:
        raise ProofFailed(f"not so: {claim}\n{detail}".strip())
    print(f"  ok: {claim}", flush=True)


def run(
    *command: str | Path, cwd: Path | None = None, status: int | None = 0, **env: str
) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if status is not None and result.returncode != status:
        raise ProofFailed(
            f"{command} gave status {result.returncode}\n{result.stdout[-3000:]}\n{result.stderr[-3000:]}"
        )
    return result


def envgen(*arguments: str | Path, cwd: Path, status: int | None = 0, **env: str) -> dict[str, Any]:
    return json.loads(run(sys.executable, "-m", "envgen", *arguments, "--json", cwd=cwd, status=status, **env).stdout)


@contextlib.contextmanager
def workspace() -> Iterator[Path]:
    """Deleted afterwards, with the environment in it."""
    WORK.mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=WORK))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def simulated_driver(folder: Path, capability: str, *, cuda: str = "13000", preload: bool = False) -> dict[str, str]:
    """The variables under which a framework finds a driver that lists cards and runs no kernel.

    `capability` is "8.6", or "8.6,6.1" for two cards. `cuda` is the newest CUDA that the driver supports, as 12080
    for 12.8. PyTorch and JAX ask NVIDIA's runtime for the cards, and only with `preload` does the driver answer for it.
    """
    (folder / "driver").mkdir(exist_ok=True)
    for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
        run(
            gcc(),
            "-shared",
            "-fPIC",
            f"-Wl,-soname,{name}",
            "-o",
            folder / "driver" / name,
            HERE / "simulated_driver.c",
            "-ldl",
        )
    variables = {"LD_LIBRARY_PATH": str(folder / "driver"), "SIM_CC": capability, "SIM_CUDA": cuda}
    if preload:
        variables["LD_PRELOAD"] = str(folder / "driver" / "libcuda.so.1")
    return variables


def make_and_install(folder: Path, *options: str, newest: bool = False) -> tuple[dict[str, Any], Path]:
    """With `newest`, the frameworks' dependencies may be later than those that were tested."""
    program = [sys.executable, "-m", "tests.proof.unlimited" if newest else "envgen"]
    output = run(*program, "make", "--platform", "linux-64", *options, "--json", cwd=folder, PYTHONPATH=str(ROOT))
    made = json.loads(output.stdout)["environments"][0]
    # Each framework would leave gigabytes in uv's own cache.
    cache = os.environ.get("UV_CACHE_DIR", str(folder / "uv"))
    envgen("install", made["directory"], "--prefix", folder / "env", cwd=folder, UV_CACHE_DIR=cache)
    return made, folder / "env"


def results_in(output: str) -> dict[str, Any]:
    return {
        key: value
        for line in re.findall(r"^RESULT (.*)", output, re.MULTILINE)
        for key, value in json.loads(line).items()
    }


def inside(prefix: Path, *checks: str, **env: str) -> tuple[dict[str, Any], str]:
    """The checks' results and the log, from a Python that was not activated. FRAMEWORKS says what it imports."""
    result = run(prefix / "bin" / "python", HERE / "inside_checks.py", *checks, **env)
    return results_in(result.stdout), result.stderr


def require_working(prefix: Path, driver: dict[str, str], *, needs_runtime: bool = True) -> None:
    require(inside(prefix, "gpus", **driver)[0] == {"gpus": 1}, "TensorFlow lists one GPU")
    if needs_runtime:
        require(inside(prefix, "gpus", **driver, ENVGEN_RUNTIME="0")[0] == {"gpus": 0}, "with the runtime off, none")
    require(inside(prefix, "trains")[0]["trains"], "on the CPU it trains a convolution and an LSTM, saves and loads")


def run_proofs(proofs: dict[str, Callable[[Path], None]]) -> None:
    """Those that the command line names, or all, each in a workspace of its own."""
    if unknown := set(sys.argv[1:]) - proofs.keys():
        sys.exit(f"No such proof: {', '.join(unknown)}. There are: {' '.join(proofs)}")
    names, failed = sys.argv[1:] or list(proofs), 0
    for name in names:
        print(f"{name}:", flush=True)
        try:
            with workspace() as folder:
                proofs[name](folder)
        except ProofFailed as error:
            print(f"  FAILED: {error}", flush=True)
            failed += 1
    print(f"{len(names) - failed} passed, {failed} failed")
    sys.exit(bool(failed))
