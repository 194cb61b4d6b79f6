"""`check` on CUDA extensions, on frameworks that other packages bring, and on files that only look wrong."""

from pathlib import Path

import pytest

from tests.diagnose.test_check_projects import INDEX, conda, pip

FLASH = "https://example.org/flash_attn-2.7.4+cu12torch{}cxx11abi{}-cp311-cp311-linux_x86_64.whl"
PYG = "https://data.pyg.org/whl/torch-{}.html"
TORCH = "python=3.11, pytorch=2.4.0, pytorch-cuda=12.1"


def verdict(envgen, files, machine):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    findings = envgen.json("check", next(iter(files)), "--gpu", *machine.split(), status=None)["findings"]
    return ", ".join(f"{one['severity']} {one['code']}" for one in findings if one["severity"] != "note")


@pytest.mark.parametrize(
    ("files", "machine", "expected"),
    [
        (pip("torch==2.5.1, flash-attn"), "a100", "error build-isolation"),
        (pip("torch==2.5.1, flash-attn"), "t4", "error build-isolation, warning extension-not-for-card"),
        (pip("torch==2.5.1, mmcv==1.7.0"), "a100", ""),
        (pip(f"torch==2.5.1, {FLASH.format('2.5', 'FALSE')}"), "a100", ""),
        (pip(f"torch==2.5.1, {FLASH.format('2.4', 'FALSE')}"), "a100", "error extension-abi-mismatch"),
        (pip(f"torch==2.5.1, {FLASH.format('2.5', 'TRUE')}"), "a100", "error extension-abi-mismatch"),
        (pip(f"torch==2.7.1, {FLASH.format('2.7', 'FALSE')}"), "a100", "error extension-abi-mismatch"),
        (pip(f"-f {PYG.format('2.5.0+cu124')}, torch==2.5.1, torch-scatter"), "a100", ""),
        (pip(f"-f {PYG.format('2.5.0+cu118')}, torch==2.5.1, torch-scatter"), "a100", "error extension-abi-mismatch"),
        (pip(f"-f {PYG.format('2.5.0+cu124')}, torch==2.5.1, torch-scatter==2.1.2+pt25cu124"), "a100", ""),
        (pip(f"-f {PYG.format('2.4.0+cu124')}, torch==2.5.1, torch-scatter==2.1.2+pt24cu124"), "a100", "error extension-abi-mismatch"),
        (conda(f"{TORCH}, cuda-nvcc=12.1, gxx=12", "pytorch", "flash-attn"), "a100", "warning build-isolation"),
        (conda(f"{TORCH}, cuda-nvcc=12.1, gxx=13", "pytorch", "flash-attn"), "a100", "error compiler-mismatch, warning build-isolation"),
        (conda(f"{TORCH}, cuda-nvcc=11.8", "pytorch", "flash-attn"), "a100", "error nvcc-mismatch, warning build-isolation"),
        (conda(f"{TORCH}, cuda-nvcc=11.8", "pytorch", "deepspeed"), "a100", "warning nvcc-mismatch"),
        (conda(f"{TORCH}, cuda-nvcc=11.8", "pytorch"), "a100", ""),
        (conda("python=3.11, cuda-nvcc=12.4", "conda-forge", "torch==2.8.0, mmcv"), "rtx5090", "error build-isolation, error nvcc-too-old, warning nvcc-mismatch"),
    ],
)  # fmt: skip
def test_extensions_are_judged_by_the_rules_of_the_build(envgen, files, machine, expected):
    assert verdict(envgen, files, machine) == expected


def test_a_local_extension_in_a_list_is_built_without_torch(envgen):
    extension = {"ops/setup.py": "setup(ext_modules=[CUDAExtension('ops', ['a.cu'])])", "ops/a.cu": ""}
    assert verdict(envgen, pip("torch==2.5.1, ./ops") | extension, "a100") == "warning build-isolation"


@pytest.mark.parametrize(
    ("line", "platform", "expected"),
    [
        ("poses[tf]", "win-64", "error cuda-libraries-not-found"),
        ("poses", "win-64", "error no-tensorflow"),
        ("speech", "win-64", "error cpu-build"),
        ("subtitles", "win-64", "error cpu-build"),
        ("subtitles", "linux-64", ""),
    ],
)
def test_a_framework_that_another_package_brings_is_judged(envgen, index, line, platform, expected):
    index.wheel("poses", "1.0", {"poses.py": ""}, 'tensorflow==2.10.1; extra == "tf"')
    index.wheel("speech", "1.0", {"speech.py": ""}, "torch==2.5.1")
    index.wheel("subtitles", "1.0", {"subtitles.py": ""}, "speech")
    files = conda("python=3.10", "conda-forge", f"{line}, numpy<2")
    assert verdict(envgen, files, f"rtx3080 --platform {platform}") == expected


def test_a_package_that_pip_must_take_older_does_not_hide_a_removed_name(envgen, index):
    index.wheel("hub", "0.20.0", {"hub.py": "fetch = 1"}, day="2022-01-01")
    index.wheel("hub", "0.30.0", {"hub.py": ""}, day="2024-01-01")
    index.wheel("hub", "1.0.0", {"hub.py": ""}, day="2025-01-01")
    index.wheel("painter", "1.0", {"painter.py": "from hub import fetch"}, "hub<1", day="2022-02-01")
    index.wheel("demo", "6.0", {"demo.py": ""}, "hub>=1", day="2025-02-01")
    assert verdict(envgen, pip("torch==2.5.1, demo, painter==1.0"), "a100") == "error package-too-new"


@pytest.mark.parametrize(
    ("files", "machine", "expected"),
    [
        (pip("torch==2.5.1; python_version < '3.13', torch==2.8.0; python_version >= '3.13'"), "a100", ""),
        (pip("torch==2.0.0, torchvision==0.15.0, numpy<2"), "a100", "warning companion-mismatch"),
        (pip("torch==2.0.0, torchvision==0.15.2, numpy<2"), "a100", "error companion-mismatch"),
        (conda("python=3.9, pytorch=1.12.1", "pytorch"), "a100", "warning cpu-build"),
        (pip("onnxruntime-gpu"), "a100", "warning no-tensorflow"),
        (pip("tensorflow==2.10.1, numpy<2, torch==2.8.0"), "a100", "warning cuda-libraries-not-found"),
        (pip(f"--extra-index-url {INDEX}/cu118, torch==2.5.1+cu118, tensorflow==2.15.1"), "rtx3080 --platform win-64", "warning windows-native-cpu-only"),
        (pip("torch==2.5.1, tensorflow==2.15.1"), "rtx3080 --platform win-64", "error windows-native-cpu-only, error cpu-build"),
    ],
)  # fmt: skip
def test_only_what_cannot_work_is_an_error(envgen, files, machine, expected):
    assert verdict(envgen, files, machine) == expected


@pytest.mark.parametrize(
    "pin", ["1.13.1+cu117", "2.0.1+cu117", "2.1.2+cu121", "2.3.1+cu121", "2.5.1+cu124", "2.6.0+cu124", "2.7.1+cu126", "2.8.0+cu128"]
)  # fmt: skip
def test_pytorchs_index_has_pypis_build_under_its_label(envgen, pin):
    files = pip(f"--extra-index-url {INDEX}/{pin.partition('+')[2]}, torch=={pin}, numpy<2")
    assert verdict(envgen, files, "a100") == ""
