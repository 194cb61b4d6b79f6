"""`make prove-verify [ROWS=...]`: `envgen verify` on real environments, sound and broken."""

import sys
from functools import partial
from pathlib import Path

from envgen.diagnose.verify import results
from envgen.diagnose.verify.probing import Probe
from envgen.host.uv import uv_command
from tests.proof.harness import envgen, make_and_install, require, run, run_proofs, simulated_driver

# Only an entry of its own in the matrix makes envgen write a stack that it knows to be wrong.
WRONG_TOOLKIT = '[matrix.tensorflow."2.4"]\ncuda = "11.2"\n'
OLD_CODE = """\
import tensorflow as tf

def model():
    return tf.Session, tf.contrib.slim, tf.contrib.factorization
"""


def verify(folder: Path, *options: str | Path, status: int = 1, **env: str) -> dict:
    # From another directory, where no envgen.toml bends the matrix.
    return envgen("verify", "--prefix", folder / "env", *options, cwd=folder / "env", status=status, **env)


def require_cause(report: dict, code: str, words: str, claim: str, fix: str = "envgen make") -> None:
    named = [finding for finding in report["findings"] if finding["code"] == code and finding["severity"] == "error"]
    has_fix = any(fix in finding["fix"] for finding in report["findings"])
    require(named and words in named[0]["message"] and has_fix, f"{claim}: {code}", report)


def pip(folder: Path, action: str, *arguments: str | Path) -> None:
    run(*uv_command("pip", action, "--python", folder / "env" / "bin" / "python", *arguments))


def require_stops_at_the_first_kernel(folder: Path, driver: dict[str, str]) -> None:
    report = verify(folder, **driver)
    statuses = [check["status"] for check in report["checks"]]
    require(statuses[:5] == [*["ok"] * 4, "failed"], "1 to 4 pass, and 5 fails, for the driver runs no kernel", report)


def require_computes(folder: Path, framework: str) -> None:
    """All that the probe does on a card, with the CPU in its place."""
    settings = {"framework": framework, "others": {}, "device": "cpu", "mixed": True, "compile": True}
    steps = Probe(python=folder / "env" / "bin" / "python", timeout=1200).run("framework", settings).steps
    require("compiled 0" in steps, f"the probe's checks 5 to 7 run on {framework}", steps)
    judged = [
        results.first_operation(steps["first_operation 0"], needs_jit=False, allow_jit=False),
        results.agreement(steps["agreement 0"]),
        results.training(steps["training 0"], (), ""),
        results.compiled(steps["compiled 0"], by_default=True),
    ]
    details = "; ".join(verdict.detail for verdict in judged)
    require(all(verdict.status != "failed" for verdict in judged), details, steps)


def wrong_toolkit(folder: Path) -> None:
    (folder / "envgen.toml").write_text(WRONG_TOOLKIT)
    prefix = make_and_install(folder, "--gpu", "rtx3080", "--tensorflow", "2.4")[1]
    driver = simulated_driver(folder, "8.6")
    require_cause(verify(folder, **driver), "cuda-version-mismatch", "libcusolver.so.10", "TensorFlow 2.4 on CUDA 11.2")
    (prefix / "lib" / "libcusolver.so.10").symlink_to("libcusolver.so.11")
    require_cause(verify(folder, **driver), "library-renamed", "really libcusolver.so.11", "a renamed library")


def damaged(folder: Path) -> None:
    made, _ = make_and_install(folder, "--gpu", "rtx3080")
    driver = simulated_driver(folder, "8.6")
    require_computes(folder, "tensorflow")
    pip(folder, "uninstall", "envgen-runtime")
    require_cause(verify(folder, **driver), "cuda-libraries-not-found", "does not look", "no runtime wheel")
    pip(folder, "install", *(folder / made["directory"]).glob("*.whl"), "numpy>=2")
    report = verify(folder, **driver)
    require_cause(report, "numpy-too-new", "numpy 2", "numpy 2")
    require_cause(report, "out-of-sync", "numpy", "that is not what the lock says", "envgen sync")
    pip(folder, "install", "--no-deps", "numpy<2", "tensorflow-cpu==2.9.3")
    require_cause(verify(folder, **driver), "duplicate-tensorflow", "tensorflow-cpu", "two TensorFlows")


def tensorflow(folder: Path, options: tuple[str, ...]) -> None:
    make_and_install(folder, "--gpu", "gtx1080", "--tensorflow", *options)
    require_stops_at_the_first_kernel(folder, simulated_driver(folder, "6.1"))
    require_computes(folder, "tensorflow")


def old_code(folder: Path) -> None:
    make_and_install(folder, "--gpu", "none", "--tensorflow", "2.10", "--tf1")
    (folder / "paper").mkdir()
    (folder / "paper" / "model.py").write_text(OLD_CODE)
    report = verify(folder, "--from", folder / "paper")
    require(all(check["status"] == "ok" for check in report["checks"][:7]), "with --tf1 it computes", report)
    require_cause(report, "name-missing", "contrib.factorization", "a part of tf.contrib that envgen lacks is named")
    require("contrib.slim." not in str([one["message"] for one in report["findings"]]), "one that it serves is not")
    report = verify(folder, "--from", folder / "paper", ENVGEN_TF1="0")
    require("tensorflow.Session" in str(report["findings"]), "with ENVGEN_TF1=0 neither is", report)


def pytorch(folder: Path) -> None:
    make_and_install(folder, "--gpu", "rtx3080", "--torch", "2.4", "--pip", "xformers==0.0.28.post1")
    driver = partial(simulated_driver, folder, preload=True)
    require_stops_at_the_first_kernel(folder, driver("8.6,7.5"))
    require_cause(verify(folder, **driver("12.0")), "gpu-too-new", "12.0", "a card that is not in the build")
    require_cause(verify(folder, **driver("8.6", cuda="11080")), "driver-too-old", "11.8", "an old driver", "Update")
    require_computes(folder, "torch")

    extensions = verify(folder, "--no-gpu", "--gpu", "a100", status=0)["checks"][7]
    require(extensions["status"] == "ok" and "xformers" in extensions["detail"], "xformers runs on an A100", extensions)
    report = verify(folder, "--no-gpu", "--gpu", "gtx980")
    require_cause(report, "extension-lacks-code", "xformers", "and not on a GTX 980", "TORCH_CUDA_ARCH_LIST=5.2")


def jax_without_conda(folder: Path) -> None:
    run(*uv_command("venv", "--python", sys.executable, folder / "env"))
    pip(folder, "install", "jax[cuda12]==0.6.2")
    require_stops_at_the_first_kernel(folder, simulated_driver(folder, "8.6", preload=True))
    require_computes(folder, "jax")
    pip(folder, "uninstall", "jax-cuda12-plugin", "jax-cuda12-pjrt")
    require_cause(verify(folder, "--no-gpu", "--gpu", "rtx3080"), "cpu-build", "JAX", "no plugin")


def together(folder: Path) -> None:
    make_and_install(folder, "--gpu", "h100", "--tensorflow", "latest", "--jax", "latest")
    require_stops_at_the_first_kernel(folder, simulated_driver(folder, "9.0", preload=True))
    require_computes(folder, "tensorflow")
    require_computes(folder, "jax")


if __name__ == "__main__":
    run_proofs(
        {
            "wrong-toolkit": wrong_toolkit,
            "damaged": damaged,
            "oldest": partial(tensorflow, options=("1.15",)),
            "python-3.6": partial(tensorflow, options=("2.4", "--python", "3.6")),
            "old-code": old_code,
            "pytorch": pytorch,
            "jax-without-conda": jax_without_conda,
            "newest-together": together,
        }
    )
