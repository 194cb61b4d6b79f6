"""Packages with CUDA code of their own, as libraries whose fat binaries have headers and no code."""

import random
import struct
import subprocess

import pytest
from packaging.version import Version

from envgen.diagnose.verify.extensions import judge_package
from envgen.install.fatbin import fatbins_in
from tests.diagnose.verify.conftest import install, need_gcc, site_of


def image(name):
    kind, _, number = name.partition("_")
    flags = {"a": 1 << 20, "f": 1 << 21}.get(number[-1], 0)
    header = struct.pack("<HHIQ12xI8xQ", 2 if kind == "sm" else 1, 0x101, 64, 16, int(number.rstrip("af")), flags)
    return header.ljust(64 + 16, b"\0")


def cuda_library(path, *parts):
    """Each part is one source file's images, such as "sm_80 compute_80"."""
    need_gcc()
    section = b""
    for part in parts:
        images = b"".join(map(image, part.split()))
        section += struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(images)) + images + bytes(8)
    source = f'__attribute__((section(".nv_fatbin"))) const char code[] = {{{",".join(map(str, section))}}};'
    subprocess.run(["gcc", "-shared", "-x", "c", "-", "-o", path], input=source, text=True, check=True)
    return path


@pytest.mark.parametrize(
    ("parts", "card", "expected"),
    [
        (["sm_70 sm_80"], "8.6", None),
        (["sm_86"], "8.0", ("extension-lacks-code", "error")),
        (["sm_80 sm_90"], "12.0", ("extension-lacks-code", "error")),
        (["sm_80 compute_80"], "12.0", ("extension-needs-jit", "warning")),
        (["sm_80 compute_80"], "7.5", ("extension-lacks-code", "error")),
        (["sm_90a compute_90a"], "9.0", None),
        (["sm_90a compute_90a"], "10.0", ("extension-lacks-code", "error")),
        (["compute_100f"], "12.0", ("extension-lacks-code", "error")),
        (["sm_80 sm_90", "sm_80 sm_90", "sm_90a"], "8.6", None),
        (["sm_80", "sm_80", "sm_70 sm_80"], "7.0", ("extension-lacks-code", "warning")),
    ],
)
def test_which_cards_a_library_serves(matrix, tmp_path, parts, card, expected):
    fatbins = fatbins_in(cuda_library(tmp_path / "ops.so", *parts))
    assert [set(map(str, fatbin)) for fatbin in fatbins] == [set(part.split()) for part in parts]
    findings = [(one.code, one.severity) for one in judge_package(matrix, "ops", fatbins, Version(card))]
    assert findings == ([expected] if expected else [])


def test_a_damaged_library_is_no_crash(tmp_path, monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: 0)  # pefile calls it for each file, which is slow in a long run of tests.
    whole, numbers = cuda_library(tmp_path / "ops.so", "sm_80 compute_80").read_bytes(), random.Random(0)
    for start in (b"", b"MZ"):
        for _ in range(200):
            damaged = bytearray(whole[: numbers.choice([len(whole), numbers.randrange(1, len(whole))])])
            for _ in range(100):
                damaged[numbers.randrange(len(damaged))] = numbers.randrange(256)
            (tmp_path / "damaged.so").write_bytes(start + damaged)
            assert len(fatbins_in(tmp_path / "damaged.so")) <= 1


def test_a_login_node_answers_for_a_card(envgen, stand_in, monkeypatch):
    monkeypatch.setenv("SIM_CC", "")  # For the stand-in, that it is a GPU build.
    install(stand_in, "flash_attn-2.6.3", {"flash_attn_2_cuda.so": ""})
    cuda_library(site_of(stand_in) / "flash_attn_2_cuda.so", "sm_80 sm_90")

    def extensions(*options, status=0):
        check = envgen.json("verify", "--prefix", stand_in, "--no-gpu", *options, status=status)["checks"][7]
        return check["status"], check["detail"]

    assert extensions("--gpu", "a100") == ("ok", "native code in flash-attn 2.6.3")
    assert extensions("--gpu", "a100", "--gpu", "t4", status=1) == ("failed", "native code lacking in flash-attn 2.6.3")
    assert extensions() == ("not run", "add --no-gpu --gpu NAME to check flash-attn 2.6.3")


@pytest.mark.parametrize(
    ("libraries", "codes"),
    [
        ({"ops.so": "sm_70", "libcublas-1a2b.so.12": "sm_80"}, ["extension-lacks-code"]),
        ({"ops_cuda121.so": "sm_70", "ops_cuda128.so": "sm_80"}, ["extension-lacks-code"]),
        ({"ops_cuda121.so": "sm_80", "ops_cuda130.so": "sm_90", "ops_cuda132.so": "sm_90"}, []),
    ],
)
def test_only_the_code_that_the_package_will_load_counts(envgen, stand_in, cards, libraries, codes):
    cards("8.6")
    install(stand_in, "ops-1.0", dict.fromkeys(libraries, ""))
    for name, part in libraries.items():
        cuda_library(site_of(stand_in) / name, part)
    assert envgen.codes("verify", "--prefix", stand_in, status=bool(codes)) == codes


def test_the_custom_operation_of_a_project(envgen, stand_in, cards, tmp_path):
    cards("8.6")
    (tmp_path / "project" / "train.py").write_text("import torch\n")
    cuda_library(tmp_path / "project" / "tf_sampling_so.so", "sm_61")
    finding = envgen.json("verify", "--prefix", stand_in, "--from", ".", status=1)["findings"][0]
    assert finding["message"].startswith("tf_sampling_so.so holds no code that runs on")


@pytest.mark.parametrize(
    ("release", "has_kernels", "codes"),
    [
        ("torch_scatter-2.1.2", False, ["extension-lacks-code"]),
        ("torch_scatter-2.1.2+pt24cu121", True, []),
        ("mmcv-2.1.0", False, ["extension-lacks-code"]),
        ("mmcv-1.7.0", False, []),
        ("lxml-5.0", False, []),
    ],
)
def test_an_extension_that_was_built_without_its_gpu_code(envgen, stand_in, cards, release, has_kernels, codes):
    cards("8.6")
    install(stand_in, release, {"ops_cpu.so": "", "ops.so": ""})
    if has_kernels:
        cuda_library(site_of(stand_in) / "ops.so", "sm_80")
    assert envgen.codes("verify", "--prefix", stand_in, status=bool(codes)) == codes
