"""`make prove-kernels [ROWS=own]`: compiles CUDA extensions with no card, and reads the machine code in the result.

It runs no kernel. The Makefile hides the system's CUDA.
"""

import shutil
import sys
from pathlib import Path

from tests.proof.harness import HERE, envgen, require, run, run_proofs

PROJECT = HERE / "kernel_project"
MAKE = ("make", "--gpu", "rtx4090", "--platform", "linux-64")
TORCH = ("--torch", "2.8")


def holds_kernels(prefix: Path, statement: str, cwd: Path) -> bool:
    """From a Python that was not activated."""
    result = run(prefix / "bin" / "python", "-B", HERE / "inside_kernels.py", "89", statement, cwd=cwd, status=None)
    print(result.stdout + result.stderr[-2000:], end="")
    return result.returncode == 0


def files_of(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def messages(report: dict) -> str:
    return "\n".join(finding["message"] for finding in report["findings"])


def own(folder: Path) -> None:
    project, prefix = shutil.copytree(PROJECT, folder / "project"), folder / "env"
    kernel = project / "ops" / "double.cu"
    kernel.write_text(f"{kernel.read_text()}// {folder.name}\n")  # So that no earlier run has built it.
    before = files_of(project / "ops")
    envgen(*MAKE, *TORCH, "--from", ".", "--as-of", "none", cwd=project)
    report = envgen("install", "--prefix", prefix, cwd=project)
    require(holds_kernels(prefix, "import doubling", project), "it imports, with machine code for the card")
    require("scalar_type" in messages(report), "the change for the new PyTorch is said", report)
    require(files_of(project / "ops") == before, "no file of the project is changed or added")

    envgen("install", "--download-only", folder / "bundle", cwd=project)
    command = [sys.executable, "-m", "envgen", "install", "--offline", folder / "bundle", "--prefix", folder / "second"]
    said = run(*command, cwd=project).stderr
    require("from the cache of builds" in said, "a second environment, from a bundle, compiles nothing", said)
    require(holds_kernels(folder / "second", "import doubling", project), "and has the same kernel")

    kernel.write_text(kernel.read_text().replace("2 * in[index]", "twice(in[index])"))
    said = messages(envgen("sync", "--prefix", prefix, cwd=project, status=1))
    require(
        "double.cu" in said and '"twice" is undefined' in said, "sync builds a changed file, and shows its error", said
    )
    require(holds_kernels(prefix, "import doubling", project), "the environment is as it was")

    setup = project / "ops" / "setup.py"
    setup.write_text(setup.read_text().replace("if torch.cuda.is_available()", "if False"))
    said = messages(envgen("sync", "--prefix", prefix, cwd=project, status=1))
    require("no kernel for sm_89" in said, "a build that silently leaves out its kernel fails", said)


def from_source(folder: Path) -> None:
    envgen(*MAKE, *TORCH, "--pip", "torch-scatter", cwd=folder, ENVGEN_PREBUILT="none")
    envgen("install", "--prefix", folder / "env", cwd=folder)
    require(holds_kernels(folder / "env", "import torch_scatter", folder), "torch-scatter is compiled for the card")


def prebuilt(folder: Path) -> None:
    made = envgen(*MAKE, "--torch", "2.3", "--pip", "torch-scatter", cwd=folder, ENVGEN_PREBUILT="conda-forge")
    environment = (folder / made["environments"][0]["directory"] / "environment.yml").read_text()
    require(
        "pytorch_scatter" in environment and "nvcc" not in environment, "conda-forge's build is locked, and no nvcc"
    )
    envgen("install", "--prefix", folder / "env", cwd=folder)
    require(holds_kernels(folder / "env", "import torch_scatter", folder), "it has machine code for the card")


if __name__ == "__main__":
    run_proofs({"own": own, "from-source": from_source, "prebuilt": prebuilt})
