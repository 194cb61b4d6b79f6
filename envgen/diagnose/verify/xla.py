"""Judges the tools with which XLA compiles kernels: check 3 of `envgen verify`."""

import os
import re
import shlex
import tempfile
from pathlib import Path

from packaging.version import Version

from envgen.diagnose.verify.environment import Environment
from envgen.diagnose.verify.examination import Examined
from envgen.diagnose.verify.results import CheckResult, faulty, not_run
from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS
from envgen.host.process import Finished, attempt
from envgen.model.codes import VerifyCode
from envgen.model.findings import Severity
from envgen.model.stack import Target
from envgen.model.text import listed
from envgen.model.versions import sm_name

PTXAS_SECONDS = 30
DATA_FLAG = "--xla_gpu_cuda_data_dir="
_EMPTY_KERNEL = ".version 6.0\n.target sm_35\n.address_size 64\n.visible .entry nothing() { ret; }\n"


def judge_xla(matrix: Matrix, environment: Environment, examined: Examined, target: Target) -> CheckResult:
    step, build = examined.run.steps.get("xla", {}), examined.build
    if "flags" in step and not FRAMEWORKS[examined.installed.framework].uses_xla:
        return CheckResult("not needed")
    if "flags" not in step or not (build and build.gpu):
        return not_run("it needs a known GPU build that imports")
    cuda = build.gpu.cuda
    folders = _searched_folders(step["flags"], step["own_folder"], cuda)
    if FRAMEWORKS[build.framework].finds_compiler_wheel(matrix, build.version):
        folders += [site / "nvidia" / "cuda_nvcc" for site in environment.sites]
    if examined.installed.conda:
        folders.append(environment.base)

    on_path = [Path(step["ptxas_on_path"])] if step["ptxas_on_path"] else []
    beside = [folder / "bin" / name for folder in folders for name in ("ptxas", "ptxas.exe")]
    # A framework that names a folder itself takes the ptxas in it before the one on PATH.
    in_order = [*beside[:2], *on_path, *beside] if step["own_folder"] else [*on_path, *beside]
    ptxas = next((path for path in in_order if path.is_file()), None)

    severity: Severity = "error" if examined.compiles_by_default else "warning"
    effect = "Ordinary training fails." if examined.compiles_by_default else "Whatever XLA compiles fails."
    parts = [_judge_ptxas(matrix, ptxas, cuda, target, severity, effect), _judge_libdevice(folders, severity, effect)]
    return CheckResult(
        "; ".join(part.detail for part in parts), [finding for part in parts for finding in part.findings]
    )


def _searched_folders(flags: str, own_folder: str | None, cuda: Version) -> list[Path]:
    """Where XLA looks for bin/ptxas and nvvm/libdevice, in its order."""
    try:
        words = shlex.split(flags) if '"' in flags or "'" in flags else flags.split()
    except ValueError:
        words = []
    told = [word.removeprefix(DATA_FLAG) for word in words if word.startswith(DATA_FLAG)]
    first = own_folder or next(reversed(told), "cuda_sdk_lib")
    on_windows = Path(os.environ.get("PROGRAMFILES", "/"), "NVIDIA GPU Computing Toolkit", "CUDA", f"v{cuda}")
    return [Path(first), *map(Path, told[-1:]), on_windows, Path(f"/usr/local/cuda-{cuda}"), Path("/usr/local/cuda")]


def _judge_ptxas(
    matrix: Matrix, ptxas: Path | None, cuda: Version, target: Target, severity: Severity, effect: str
) -> CheckResult:
    family = matrix.families.get(cuda.major)
    if family and not (family.xla or family.wheel_xla):
        return CheckResult(f"CUDA {cuda.major} has no ptxas to install")
    told = re.search(r"\bV(\d+\.\d+\.\d+)", _run(ptxas, "--version").stdout) if ptxas else None
    if not (ptxas and told):
        message = f"No working ptxas is on PATH, nor where XLA looks. {effect}"
        return faulty("no ptxas", VerifyCode.PTXAS_MISSING, message, "", severity)
    version, detail = told[1], f"ptxas {told[1]}"
    if version in matrix.foreign.buggy_ptxas:
        message = f"XLA refuses {ptxas}, which is {version}. {effect}"
        return faulty(detail, VerifyCode.PTXAS_BUGGY, message, "", severity)
    if unknown := [sm_name(card) for card in target.capabilities if not _compiles_for(ptxas, card)]:
        message = f"{ptxas} is {version}, and cannot compile for {listed(unknown)}."
        return faulty(detail, VerifyCode.PTXAS_TOO_OLD, message, "", severity)
    if Version(version).major > cuda.major:
        message = f"{ptxas} is {version}, from a later CUDA than {cuda}. Its output needs that CUDA's driver."
        return faulty(detail, VerifyCode.PTXAS_TOO_NEW, message, "", "warning")
    if not target.capabilities:
        return CheckResult(f"{detail}, with no card to try it for")
    return CheckResult(f"{detail} compiles for {listed(map(sm_name, target.capabilities))}")


def _judge_libdevice(folders: list[Path], severity: Severity, effect: str) -> CheckResult:
    for place in [*(folder / "nvvm" / "libdevice" for folder in folders), Path()]:
        if any(place.glob("libdevice.*.bc")):
            return CheckResult(f"libdevice in {place}")
    message = f"libdevice is in none of the places where XLA looks. {effect}"
    return faulty("no libdevice", VerifyCode.LIBDEVICE_MISSING, message, "", severity)


def _compiles_for(ptxas: Path, capability: Version) -> bool:
    with tempfile.TemporaryDirectory(prefix="envgen-") as scratch:
        source = Path(scratch, "nothing.ptx")
        source.write_text(_EMPTY_KERNEL, encoding="ascii")
        return _run(ptxas, f"-arch={sm_name(capability)}", source, "-o", source.with_suffix(".cubin")).status == 0


def _run(*command: str | Path) -> Finished:
    try:
        return attempt(command, timeout=PTXAS_SECONDS)
    except OSError:
        return Finished(None)
