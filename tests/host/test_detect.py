"""The stand-in's output is modelled on public reports of nvidia-smi's; none of it was captured from a card."""

from pathlib import Path

import pytest

from tests.conftest import snapshot

A100 = ("NVIDIA A100-SXM4-40GB", "535.104.05", "0x20B010DE", "8.0")


def folders(envgen, *options, status=0):
    return [
        Path(entry["directory"]).name
        for entry in envgen.json("make", "--no-lock", *options, status=status)["environments"]
    ]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("Tesla V100-SXM2-16GB", "418.87.01", "0x1DB110DE")], ["volta-tf2.3"]),
        ([("GeForce RTX 2080 Ti", "440.33.01", "0x1E0710DE")], ["turing-tf2.3"]),
        ([("GeForce RTX 3090", "460.32.03", "0x220410DE")], ["ampere-tf2.10"]),
        ([("Tesla K80", "470.82.01", "0x102D10DE")] * 2, ["kepler-tf2.10"]),
        ([("GeForce GTX 860M", "460.32.03", "0x139210DE")], ["maxwell-tf2.10"]),
        ([("Graphics Device", "455.23.05", "0x220610DE")], ["ampere-tf2.10"]),
        ([("NVIDIA GeForce RTX 3060", "470.82.01", "[N/A]")], ["ampere-tf2.10"]),
        ([A100, ("NVIDIA GeForce GTX 1080", "535.104.05", "0x1B8010DE", "6.1")], ["ampere-tf2.10", "pascal-tf2.10"]),
        ([("NVIDIA H100 80GB HBM3", "550.54.15", "0x233010DE", "9.0")], ["hopper-tf2.22"]),
        ([("NVIDIA GeForce RTX 5090", "580.65.06", "0x2B8510DE", "12.0")], ["blackwell-tf2.19"]),
        ([("NVIDIA GeForce RTX 5080 SUPER", "610.10", "0x2FFF10DE", "12.0")], ["blackwell-tf2.19"]),
        ([("Quadro K600", "470.82.01", "0x0FFA10DE"), ("Tesla T4", "470.82.01", "0x1EB810DE")], ["turing-tf2.10"]),
    ],
)
def test_make_suits_this_machine(envgen, nvidia_smi, rows, expected):
    nvidia_smi(*rows)
    assert folders(envgen) == expected


@pytest.mark.parametrize(
    ("stand_in", "code", "words"),
    [
        ("echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18", "driver-library-mismatch", "Reboot"),
        ("echo \"NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\"; exit 9", "driver-not-ready", "--gpu"),
        ("echo No devices were found; exit 6", "no-gpu", "--gpu"),
        ("exec sleep 60", "driver-not-ready", "did not answer"),
        ("printf '\\033[2Jjunk\\377'", "driver-not-ready", "junk"),
        (("NVIDIA R200", "640.10", "0x3FFF10DE", "14.0"), "unknown-gpu", "envgen.toml"),
        (("GeForce GTX 860M", "460.32.03", "0x119A10DE"), "gpu-too-old", "3.5"),
        (("Orin (nvgpu)", "540.4.0", "0x000010DE", "8.7"), "unsupported-platform", "JetPack"),
    ],
)  # fmt: skip
def test_a_machine_that_cannot_be_served(envgen, nvidia_smi, monkeypatch, stand_in, code, words):
    monkeypatch.setenv("ENVGEN_SMI_TIMEOUT", "1" if "sleep" in stand_in else "")
    nvidia_smi(stand_in)
    assert envgen.codes("detect", status=1) == [code]
    output = envgen("make", status=1).stderr
    assert words in output
    assert "\x1b" not in output


def test_with_no_nvidia_smi(envgen, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "envgen make --gpu NAME" in envgen("make", status=1).stderr


def test_detect_reports_the_machine_and_mig(envgen, nvidia_smi):
    nvidia_smi(A100, listing="GPU 0: NVIDIA A100 (UUID: GPU-1)\n  MIG 1g.5gb     Device  0: (UUID: MIG-2)")
    report = envgen.json("detect")
    assert report["gpus"] == [{"name": A100[0], "capability": "8.0", "architecture": "ampere", "usable": True}]
    assert (report["driver"], report["platform"], report["findings"][0]["code"]) == (
        "535.104.05",
        "linux-64",
        "mig-enabled",
    )


def test_under_wsl2_the_windows_driver_counts(envgen, nvidia_smi, monkeypatch):
    nvidia_smi(("NVIDIA GeForce RTX 3080", "527.56", "0x220610DE", "8.6"))
    assert folders(envgen, "--tensorflow", "latest") == ["ampere-tf2.22"]
    monkeypatch.setattr("platform.release", lambda: "5.15.90.1-microsoft-standard-WSL2")
    assert folders(envgen, "--tensorflow", "latest") == ["ampere-tf2.14"]


def test_on_windows(envgen, nvidia_smi, monkeypatch):
    monkeypatch.setattr("envgen.host.system.host_platform", lambda matrix: matrix.platforms["win-64"])
    nvidia_smi(("GeForce RTX 2060", "451.48", "0x1F0810DE"), line_end="\r\n")
    assert folders(envgen) == ["turing-tf2.3-win"]


def test_an_old_glibc_is_locked_for(envgen, nvidia_smi, monkeypatch):
    monkeypatch.setattr("platform.libc_ver", lambda: ("glibc", "2.17"))
    nvidia_smi(A100)
    assert folders(envgen, "--tensorflow", "latest") == ["ampere-tf2.17"]


def test_options_beat_detection(envgen, nvidia_smi):
    nvidia_smi(("Tesla T4", "418.87.01", "0x1EB810DE"))
    assert folders(envgen, "--driver", "535") == ["turing-tf2.10"]
    assert folders(envgen, "--platform", "win-64") == ["turing-tf2.10-win"]
    assert folders(envgen, "--gpu", "a100") == ["ampere-tf2.10"]


def test_a_driver_that_decides_nothing_leaves_no_trace(envgen, nvidia_smi):
    envgen("make", "--gpu", "rtx3080", "--no-lock")
    before = snapshot()
    nvidia_smi(A100)
    envgen("make", "--no-lock")
    assert snapshot() == before
