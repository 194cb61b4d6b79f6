"""The whole command on a stand-in framework, under the simulated driver."""

import pytest

from envgen.diagnose.verify import probing, results
from envgen.install import state
from envgen.runtime import probe_compute
from tests.diagnose.verify.conftest import install


def faults(report):
    return [(one["code"], one["severity"]) for one in report["findings"] if one["severity"] != "note"]


@pytest.mark.parametrize(("extra", "is_a_fault"), [("jax[cpu]", False), ("rich", True)])
def test_a_second_framework_on_the_cpu_is_a_fault_unless_asked_for(
    envgen, stand_in, cards, monkeypatch, extra, is_a_fault
):
    cards("8.6")
    made = envgen.json("make", "--gpu", "rtx3080", "--torch", "2.4", "--pip", extra, "--no-lock")
    state.write(stand_in, state.Installed(folder=made["environments"][0]["directory"]))
    install(stand_in, "jax-0.4.30", {"jax/__init__.py": ""})
    monkeypatch.setenv("CPU_BUILD", "probe_jax")
    report = envgen.json("verify", "--prefix", stand_in, status=int(is_a_fault))
    assert (("cpu-build", "error") in faults(report)) == is_a_fault


def test_a_framework_that_works(envgen, stand_in, cards):
    cards("8.6")
    output = envgen("verify", "--prefix", stand_in).stdout
    assert "a compiled step learns" in output
    assert output.endswith("PyTorch uses the GPU, and its results are right.\n")


@pytest.mark.parametrize(
    ("fault", "check", "code"),
    [
        ("doubled_sum 1 raises", 5, "gpu-operation-failed"),
        ("doubled_sum 1 aborts", 5, "gpu-operation-failed"),
        ("matrix_product 1 nan", 6, "nan-result"),
        ("matrix_product 1 1.1", 6, "wrong-result"),
        ("training 1 -1", 7, "nan-result"),
        ("compiled 1 nan", 7, "nan-result"),
    ],
)
def test_a_fault_of_the_second_card_alone(envgen, stand_in, cards, monkeypatch, fault, check, code):
    cards("8.6", "7.5")
    monkeypatch.setenv("FAULT", fault)
    report = envgen.json("verify", "--prefix", stand_in, status=1)
    assert [one["number"] for one in report["checks"] if one["status"] == "failed"] == [check]
    assert faults(report) == [(code, "error")]
    assert report["findings"][0]["message"].startswith("GPU 1: ")


def test_a_card_that_is_listed_and_not_in_the_build(envgen, stand_in, cards):
    cards("12.0")
    report = envgen.json("verify", "--prefix", stand_in, status=1)
    assert [one["status"] for one in report["checks"]][:4] == ["failed", "ok", "ok", "ok"]
    assert "envgen make --gpu" in report["findings"][0]["fix"]


def test_a_card_that_the_framework_does_not_list(envgen, stand_in, cards, monkeypatch):
    cards("8.6")
    monkeypatch.setenv("FAULT", "unlisted")
    assert envgen.codes("verify", "--prefix", stand_in, status=1) == ["no-gpu"]


def test_a_driver_that_is_too_old_with_no_nvidia_smi(envgen, stand_in, cards, nvidia_smi, monkeypatch):
    cards("8.6")
    nvidia_smi("exit 127")
    monkeypatch.setenv("FAULT", "unlisted")
    monkeypatch.setenv("SIM_CUDA", "11080")
    assert envgen.codes("verify", "--prefix", stand_in, status=1) == ["driver-too-old"]


def test_an_optional_compiler_that_fails_is_a_warning(envgen, stand_in, cards, monkeypatch):
    cards("8.6")
    monkeypatch.setenv("FAULT", "compiled 0 raises")
    assert faults(envgen.json("verify", "--prefix", stand_in)) == [("compile-failed", "warning")]


def test_a_compiler_that_all_training_needs(envgen, stand_in, monkeypatch):
    install(stand_in, "jax-0.4.35", {"jax/__init__.py": ""})
    assert "PyTorch and JAX use the CPU" in envgen("verify", "--prefix", stand_in, "--gpu", "none").stdout
    monkeypatch.setenv("FAULT", "compiled cpu aborts")
    report = envgen.json("verify", "--prefix", stand_in, "--gpu", "none", status=1)
    assert faults(report) == [("compile-failed", "error")]
    assert report["findings"][0]["message"].startswith("JAX: ")


def test_a_cpu_build_is_a_fault_unless_it_is_meant(envgen, stand_in):
    python = stand_in / "bin" / "python"
    assert envgen.codes("verify", "--python", python, "--no-gpu", status=1) == ["cpu-build"]
    assert envgen.codes("verify", "--python", python, "--gpu", "none") == []


def test_a_slow_start_on_native_code_does_not_blame_the_build():
    step = {"value": 6.0, "expected": 6.0, "seconds": 75.0}
    verdict = results.first_operation(step, needs_jit=False, allow_jit=False)
    assert (verdict.status, verdict.findings[0].code) == ("warning", "slow-start")
    assert "PTX" not in verdict.findings[0].message


def test_allow_jit_waits_longer_and_shows_it(envgen, stand_in, cards, monkeypatch):
    assert probing.Probe(python=stand_in, allow_jit=True).limit("first_operation 0") >= 30 * 60
    cards("8.6")
    monkeypatch.setenv("FAULT", "doubled_sum 0 hangs")
    monkeypatch.setattr(probing, "BEAT_SECONDS", 0.3)
    monkeypatch.setattr(probing, "JIT_SECONDS", 2)
    result = envgen("verify", "--prefix", stand_in, "--allow-jit", status=1)
    assert "of at most 2 seconds. The driver may be compiling kernels" in result.stderr
    assert "no answer within 2 seconds" in result.stdout


def test_the_reference_results():
    assert probe_compute.product([[1, 2], [3, 4]], [[5, 6], [7, 8]]) == [19, 22, 43, 50]
    image = [[[4 * y + x] for x in range(4)] for y in range(4)]
    top_right_only = [[[[float((y, x) == (0, 2))]] for x in range(3)] for y in range(3)]
    assert probe_compute.convolved([image], top_right_only) == [2, 3, 6, 7]


@pytest.mark.parametrize(
    "options", [("--gpu", "a100"), ("--driver", "535.104.05"), ("--python", "python3", "--name", "x"), ("--from", "x")]
)
def test_options_that_do_not_go_together(envgen, options):
    assert "Error" in envgen("verify", *options, status=2).stderr


def test_a_program_that_is_no_python(envgen):
    assert envgen.codes("verify", "--python", "no-such-python", status=1) == ["no-environment"]
    assert envgen.codes("verify", "--python", "true", status=1) == ["python-broken"]
