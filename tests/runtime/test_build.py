"""The builder's parts that need no compiler: its bridges, and the copy that it builds in."""

import types
from pathlib import Path

import pytest

from envgen.facts.extensions import extension_facts
from envgen.runtime import build_checkout
from envgen.runtime.build_bridges import Bridges
from tests.conftest import snapshot
from tests.repositories import write


@pytest.fixture
def bridges(envgen):
    Path("cpp_extension.py").write_text("flags = ['-std=c++17']")
    settings = {"bridges": [vars(bridge) for bridge in extension_facts().bridges], "architectures": ["8.9", "12.0"]}
    return Bridges(settings, types.SimpleNamespace(__file__="cpp_extension.py"))


def bridged(bridges, text):
    Path("a.cu").write_text(text)
    changed, _ = bridges.texts(["a.cu"], [])
    assert Path("a.cu").read_text() == text
    return "".join(changed.values())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('AT_DISPATCH_FLOATING_TYPES(value.type(), "f", [&] {});', "(value.scalar_type(), "),
        ('AT_DISPATCH_ALL_TYPES_AND(at::kHalf,\n x[0].type(), "f", g);', "x[0].scalar_type(), "),
        ("AT_CHECK(x.type().is_cuda());", "TORCH_CHECK(x.type().is_cuda());"),
        ("#include <THC/THC.h>", "#include <ATen/cuda/CUDAContext.h>"),
        ("float best = FLT_MAX;", "#include <float.h>\n#line 1\nfloat"),
        ("thrust::sequence(a, b); thrust::sort_by_key(a, b, c);", "#include <thrust/sort.h>"),
    ],
)
def test_old_sources_are_bridged_in_memory_and_that_is_said(bridges, old, new):
    assert new in bridged(bridges, old)
    assert len(bridges.used) == 1


@pytest.mark.parametrize("text", ["if (x.type().is_cuda()) {}", "#include <cfloat>\nFLT_MAX", "#define AT_CHECK(x) x"])
def test_what_still_compiles_is_left_alone(bridges, text):
    assert (bridged(bridges, text), bridges.used) == ("", set())


def test_a_projects_old_architectures_and_standard_give_way(bridges):
    flags = bridges.nvcc_flags(["-O3", "-std=c++14", "-gencode", "arch=compute_35,code=sm_35", "-arch=sm_60"])
    assert flags == [
        "-O3",
        "-gencode=arch=compute_89,code=sm_89",
        "-gencode=arch=compute_120,code=sm_120",
        "-gencode=arch=compute_120,code=compute_120",
    ]


def test_a_build_gets_a_copy_without_data_and_with_its_neighbours(envgen, tmp_path):
    write(
        {
            "ops/setup.py": "",
            "ops/src/a.cu": "",
            "ops/data/big.npy": "",
            "ops/old.cpython-38.so": "",
            "include/a.h": "shared",
        }
    )
    before = snapshot()
    copy = Path(
        build_checkout.copy_for_building(str(Path("ops").resolve()), str(Path.cwd()), str(tmp_path / "scratch"))
    )
    assert sorted(build_checkout.files_in(str(copy))) == ["setup.py", "src/a.cu"]
    assert (copy / "../include/a.h").read_text() == "shared"
    (copy / "src/a.cu").write_text("changed")
    assert snapshot() == before
