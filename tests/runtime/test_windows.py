"""The part of the runtime wheel that only Windows gets. `make prove-windows` runs it with real DLLs."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

# Records the calls to Windows. The drive has short names unless NO_SHORT_NAMES is set.
WINDOWS = """
import ctypes, json, os, types
calls = []
def short(folder, buffer, size):
    buffer.value = folder if os.environ.get("NO_SHORT_NAMES") else folder.replace("Jos\\xe9 P", "JOSP~1")
    return len(buffer.value)
kernel32 = types.SimpleNamespace(GetShortPathNameW=short, SetEnvironmentVariableW=lambda name, value: None)
ctypes.windll = types.SimpleNamespace(kernel32=kernel32)
ctypes.cdll.ucrtbase = types.SimpleNamespace(_putenv_s=lambda name, value: calls.append(value.decode("utf-8")))
ctypes.CDLL = calls.append
"""
IMPORT_TENSORFLOW = "import _envgen_runtime_common; os.name = 'nt'; import tensorflow"


@pytest.fixture
def prefix(envgen, tmp_path):
    prefix = tmp_path / "José P"
    envgen("make", "--no-lock", "--gpu", "rtx3080", "--platform", "win-64")
    with zipfile.ZipFile(next(tmp_path.rglob("*.whl"))) as wheel:
        wheel.extractall(prefix / "site")
    place(prefix, "site/tensorflow.py", "site/numpy.py", "Library/bin/zlib.dll")
    prefix.with_name("JOSP~1").symlink_to(prefix)
    return prefix


def place(prefix, *names):
    for name in names:
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).touch()


def python(prefix, code="", **env):
    start = f"import site, sys; sys.base_prefix = {str(prefix)!a}; site.addsitedir({str(prefix / 'site')!a})\n"
    program = WINDOWS + start + code + "\nprint(json.dumps({**os.environ, 'calls': calls}))"
    env = {"PATH": "/usr/bin", "PYTHONUTF8": "1"} | env
    result = subprocess.run([sys.executable, "-S", "-c", program], env=env, capture_output=True, text=True, check=True)
    assert not result.stderr
    return json.loads(result.stdout)


def test_the_dlls_are_on_path_before_any_import(prefix):
    dlls = str(prefix / "Library" / "bin")
    assert python(prefix)["PATH"] == f"{dlls}{os.pathsep}/usr/bin"
    assert python(prefix, PATH=f"/mine{os.pathsep}{dlls}/")["PATH"] == f"/mine{os.pathsep}{dlls}/"
    assert python(prefix, ENVGEN_RUNTIME="0")["PATH"] == "/usr/bin"


def test_mkl_leaves_openmp_to_pytorch(prefix):
    place(prefix, "Library/bin/libiomp5md.dll", "Library/bin/libomp.dll")
    alone = python(prefix, "import numpy")
    assert (alone.get("MKL_THREADING_LAYER"), alone["calls"]) == (None, [str(prefix / "Library/bin/libomp.dll")])
    assert python(prefix)["calls"] == []

    place(prefix, "site/torch/lib/libiomp5md.dll")
    assert python(prefix)["MKL_THREADING_LAYER"] == "SEQUENTIAL"
    place(prefix, "Library/bin/tbb12.dll")
    beside = python(prefix, "import numpy")
    assert (beside["MKL_THREADING_LAYER"], beside["calls"]) == ("TBB", [])
    assert python(prefix, MKL_THREADING_LAYER="INTEL")["MKL_THREADING_LAYER"] == "INTEL"


def test_xla_gets_short_names(prefix):
    seen = python(prefix, IMPORT_TENSORFLOW, TEMP=str(prefix / "Temp"))
    short = prefix.with_name("JOSP~1")
    assert seen["XLA_FLAGS"] == f"--xla_gpu_cuda_data_dir={short}/site/nvidia/cuda_nvcc"
    assert seen["TEMP"] == str(short / "Temp")


def test_on_a_drive_without_short_names_xla_gets_utf8(prefix):
    seen = python(prefix, IMPORT_TENSORFLOW, NO_SHORT_NAMES="1")
    assert seen["calls"] == [seen["XLA_FLAGS"]] == [f'--xla_gpu_cuda_data_dir="{prefix}/site/nvidia/cuda_nvcc"']


def test_other_platforms_carry_none_of_it(envgen, tmp_path):
    envgen("make", "--no-lock", "--gpu", "rtx3080", "--platform", "linux-64")
    with zipfile.ZipFile(next(tmp_path.rglob("*.whl"))) as wheel:
        modules = [name for name in wheel.namelist() if name.endswith(".py")]
    assert sorted(modules) == ["_envgen_runtime_hook.py", "_envgen_runtime_setup.py"]
