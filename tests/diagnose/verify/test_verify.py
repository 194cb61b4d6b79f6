"""The verdicts on results in the probe's format, and the probe on a TensorFlow that crashes, hangs or is absent."""

import ctypes

import pytest

from envgen.diagnose.verify import results
from envgen.diagnose.verify.environment import Environment
from envgen.diagnose.verify.libraries import judge_libraries
from envgen.runtime.probe_libraries import describe
from tests.runtime.test_runtime import library

FINE = {"placed": True, "finite": True, "error": 4e-4}


def run(speed, learned=True):
    return {"steps_per_second": speed, "learned": learned}


def judged(loaded, prefix):
    environment = Environment({"python": "3.11.0", "prefix": prefix, "base": prefix, "records": []})
    return judge_libraries("TensorFlow", {"libraries": loaded, "mapped": []}, environment)


def outcome(verdict):
    return [verdict.status, *(finding.code for finding in verdict.findings)]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"value": 6.0, "expected": 6.0, "seconds": 3.2}, ["ok"]),
        ({"value": 6.0, "expected": 6.0, "seconds": 75.0}, ["failed", "jit-slow-start"]),
        ({"value": 0.0, "expected": 6.0, "seconds": 1.0}, ["failed", "wrong-result"]),
        ({"failure": "no answer within 90 seconds", "hung": True}, ["failed", "jit-slow-start"]),
        ({"failure": "Python crashed with SIGABRT"}, ["failed", "gpu-operation-failed"]),
    ],
)
def test_the_first_operation(step, expected):
    assert outcome(results.first_operation(step, needs_jit=True, allow_jit=False)) == expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, ["ok"]),
        ({"finite": False, "error": None}, ["failed", "nan-result"]),
        ({"error": 0.3}, ["failed", "wrong-result"]),
        ({"placed": False}, ["failed", "not-on-gpu"]),
    ],
)
def test_agreement_with_the_cpu(change, expected):
    assert (
        outcome(results.agreement({"operations": {"matrix product": FINE, "convolution": FINE | change}})) == expected
    )


def test_training():
    fast = results.training(
        {"runs": {"cpu": run(2), "float32": run(60), "mixed_float16": run(90)}}, ("float16", "tf32"), ""
    )
    assert (fast.status, fast.detail) == ("ok", "30.0 times the CPU; mixed_float16 1.5 times float32")
    assert "TF32" in fast.findings[0].message
    assert "multiples of 8" in fast.findings[0].message
    assert outcome(results.training({"runs": {"cpu": run(2), "float32": run(1)}}, (), "")) == [
        "warning",
        "gpu-slower-than-cpu",
    ]
    assert outcome(results.training({"runs": {"cpu": run(2), "float32": run(9, False)}}, (), "")) == [
        "failed",
        "nan-result",
    ]


def test_a_renamed_library_is_known_by_the_name_that_it_was_built_with(tmp_path):
    library(tmp_path, "libsolver.so.11", 1)
    renamed = str((tmp_path / "libsolver.so.11").rename(tmp_path / "libsolver.so.10"))
    ctypes.CDLL(renamed)
    (finding,) = judged({"libsolver.so.10": describe(renamed)}, tmp_path).findings
    assert (finding.code, f"{renamed} is really libsolver.so.11" in finding.message) == ("library-renamed", True)


def pretend(prefix, code, *distributions):
    site = next(prefix.glob("lib/*/site-packages"))
    (site / "tensorflow.py").write_text(code)
    for name in distributions:
        (site / f"{name}.dist-info").mkdir()


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import os; os.abort()", "crashed with SIGABRT"),
        ("import time; time.sleep(60)", "no answer within 3 seconds"),
        ("raise TypeError('Descriptors cannot not be created directly.')", "protobuf is too new"),
        ("import sys; sys.exit(0)", "exited with status 0"),
    ],
)
def test_a_tensorflow_that_does_not_import_is_a_finding(envgen, prefix, code, words):
    pretend(prefix, code, "tensorflow-2.15.1")
    report = envgen.json("verify", "--prefix", prefix, "--timeout", "3" if "sleep" in code else "60", status=1)
    assert [check["status"] for check in report["checks"]] == ["ok", "failed", *["not run"] * 5]
    assert words in str(report["findings"])
    assert "envgen make --platform linux-64 --tensorflow 2.15" in str(report["findings"])


@pytest.mark.parametrize(
    ("distributions", "code"),
    [
        ((), "no-tensorflow"),
        (("tensorflow_cpu-2.15.1",), "cpu-build"),
        (("tensorflow-2.15.1", "numpy-2.0.2"), "numpy-too-new"),
        (("tensorflow-2.15.1", "tensorflow_gpu-2.10.1"), "duplicate-tensorflow"),
    ],
)
def test_what_is_installed_in_the_active_environment(envgen, prefix, monkeypatch, distributions, code):
    pretend(prefix, "raise ImportError", *distributions)
    monkeypatch.setenv("VIRTUAL_ENV", str(prefix))
    assert envgen.codes("verify", "--no-gpu", status=1)[0] == code


WITHOUT_LIBRARIES = """
import types
__version__, test = "2.15.1", types.SimpleNamespace(is_built_with_cuda=lambda: True)
def load_op_library(name):
    raise OSError(name)
"""


def test_libraries_that_tensorflow_cannot_open(envgen, prefix):
    pretend(prefix, WITHOUT_LIBRARIES, "tensorflow-2.15.1")
    for name in ("libcudart.so.12", "libcublas.so.11"):
        (prefix / "lib" / name).touch()
    loaded = {name: {"error": "not found"} for name in ("libcudart.so.12", "libcublas.so.12", "libcudnn.so.8")}
    verdict = judged(loaded, prefix)
    assert outcome(verdict) == ["failed", "cuda-version-mismatch", "cuda-libraries-not-found", "cudnn-missing"]
    report = envgen.json("verify", "--prefix", prefix, "--no-gpu", status=1)
    assert (report["checks"][1]["detail"], report["checks"][3]["status"]) == ("0 of 7 load", "not run")


def test_without_an_environment(envgen, tmp_path):
    assert (
        envgen.codes("verify", status=1) == envgen.codes("verify", "--prefix", tmp_path, status=1) == ["no-environment"]
    )
