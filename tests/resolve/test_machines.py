"""NVIDIA's cards on Arm, TensorFlow on RTX 50, and torchaudio's CUDA."""

import platform
from pathlib import Path

import pytest

ARM = "linux-aarch64"
ARM_CARDS = ["gh200", "gb200", "dgx-spark", "jetson-thor"]


def made(envgen, *options):
    """The one environment, and the text of all findings."""
    report = envgen.json("make", *options, "--no-lock")
    (environment,) = report["environments"]
    return environment, words_of(report)


def refusal(envgen, *options):
    return words_of(envgen.json("make", *options, "--no-lock", status=1))


def words_of(report):
    return "\n".join(finding["message"] + "\n" + finding["fix"] for finding in report["findings"])


def checked(envgen, lines, *options):
    Path("requirements.txt").write_text(lines)
    return envgen.codes("check", "requirements.txt", "--offline", *options, status=None)


@pytest.fixture
def arm_machine(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")


@pytest.mark.parametrize("card", ARM_CARDS)
@pytest.mark.parametrize("framework", ["--torch", "--jax"])
def test_an_arm_card_implies_its_platform_and_is_said_to_be_untried(envgen, card, framework):
    environment, words = made(envgen, "--gpu", card, framework, "latest")
    assert environment["platform"] == ARM
    assert environment["cuda"].startswith("13" if card == "jetson-thor" else ("12", "13"))
    assert "never run on an Arm machine" in words


@pytest.mark.parametrize(
    "row",
    [
        ("NVIDIA GH200 480GB", "580.82.07", "0x234210DE", "9.0"),
        ("NVIDIA GB10", "580.95.05", "0x2E1210DE", "12.1"),
        ("NVIDIA Thor", "580.00", "0x2B0010DE", "11.0"),
    ],
)
def test_an_arm_card_is_detected(envgen, nvidia_smi, arm_machine, row):
    nvidia_smi(row)
    environment, _ = made(envgen, "--torch", "latest")
    assert environment["platform"] == ARM
    assert environment["cuda"].startswith("13")


@pytest.mark.parametrize("card", ARM_CARDS)
def test_tensorflow_on_an_arm_card_is_refused_with_a_framework_that_works(envgen, card):
    words = refusal(envgen, "--gpu", card, "--tensorflow", "latest")
    assert ARM in words
    assert "--torch" in words or "--jax" in words


def test_a_pytorch_with_no_cuda_on_arm_is_refused(envgen):
    assert "--torch" in refusal(envgen, "--gpu", "gh200", "--torch", "2.8")


def test_a_card_that_only_arm_has_is_refused_on_another_platform(envgen):
    assert f"--platform {ARM}" in refusal(envgen, "--gpu", "dgx-spark", "--platform", "linux-64", "--torch", "latest")


def test_an_orin_is_sent_to_the_builds_for_its_jetpack(envgen, nvidia_smi, arm_machine):
    assert "JetPack 6" in refusal(envgen, "--gpu", "jetson-orin", "--torch", "latest")
    nvidia_smi(("Orin (nvgpu)", "540.4.0", "[N/A]", "8.7"))
    assert "JetPack" in refusal(envgen, "--torch", "latest")


@pytest.mark.parametrize(("version", "codes"), [("2.10.0", ["cpu-build"]), ("2.11.0", [])])
def test_check_knows_which_pytorch_has_cuda_on_arm(envgen, version, codes):
    assert checked(envgen, f"torch=={version}", "--gpu", "gh200") == codes


@pytest.mark.parametrize(("options", "card"), [(["--gpu", "gh200"], ""), ([], "| 0  NVIDIA GH200 480GB    On |\n")])
def test_doctor_gives_an_arm_card_a_build_for_arm(envgen, options, card):
    log = card + "AssertionError: Torch not compiled with CUDA enabled"
    fix = envgen.json("doctor", *options, input=log, status=1)["findings"][0]["fix"]
    assert "pip install torch==" in fix
    assert f"--platform {ARM}" in fix


def test_tensorflow_for_rtx_50_is_conda_forges_and_is_said_to_be_untried(envgen):
    environment, words = made(envgen, "--gpu", "rtx5070", "--tensorflow", "latest")
    assert environment["tensorflow"] == "2.19.1"
    assert "known only from conda-forge's recipe" in words


def test_pypis_tensorflow_on_rtx_50_needs_consent_and_is_said_to_fail(envgen):
    options = ["--gpu", "rtx5070", "--tensorflow", "2.20"]
    assert "CUDA_ERROR_INVALID_PTX" in refusal(envgen, *options)
    assert "CUDA_ERROR_INVALID_PTX" in made(envgen, *options, "--allow-jit")[1]


def test_nothing_is_promised_of_tensorflow_cuda13(envgen):
    assert "could not inspect" in refusal(envgen, "--gpu", "rtx5070", "--pip", "tensorflow-cuda13")
    assert checked(envgen, "tensorflow-cuda13", "--gpu", "rtx5070") == ["undetermined"]


def test_torchaudio_keeps_pytorch_from_a_cuda_that_it_was_not_built_for(envgen):
    options = ["--gpu", "rtx5070", "--platform", "win-64", "--torch", "2.14", "--cuda", "13.2"]
    assert made(envgen, *options)[0]["cuda"] == "13.2"
    assert "torchaudio" in refusal(envgen, *options, "--pip", "torchaudio")


@pytest.mark.parametrize(
    ("lines", "codes"),
    [
        ("torch==2.14.1+cu132\ntorchaudio==2.11.0", ["companion-mismatch"]),
        ("torch==2.14.1+cu132\ntorchaudio==2.11.0+cu130", ["companion-mismatch"]),
        ("torch==2.14.1\ntorchaudio==2.11.0", []),
        ("torch==2.16.0\ntorchaudio==2.11.1", []),
    ],
)
def test_check_compares_the_cuda_of_torchaudio_and_pytorch(envgen, lines, codes):
    indexes = "".join(f"--extra-index-url https://example.org/whl/{label}\n" for label in ("cu130", "cu132"))
    assert checked(envgen, indexes * ("+" in lines) + lines, "--gpu", "rtx5070") == codes
