"""Several frameworks in one environment, whether options name them or extras bring them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envgen.facts.matrix import load_matrix
from envgen.frameworks import FRAMEWORKS
from envgen.model.build import BuildSource, Supplier
from envgen.model.versions import cuda_in_name, requirement_name, short
from envgen.resolve.contents import contents_of
from envgen.resolve.request import Request
from envgen.resolve.resolver import Resolver
from tests.resolve.common import assert_refused, lines_of, make, stack_of, told

MATRIX = load_matrix()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--tensorflow 2.10 --torch 1.13", "tensorflow 2.10.1 pypi, torch 1.13.1 pypi, Python 3.10, CUDA 11.7"),
        ("--tensorflow latest --torch latest", "tensorflow 2.20.0 pypi, torch 2.10.0 pypi, Python 3.13, CUDA 12.8"),
        ("--tensorflow 2.18 --torch latest", "tensorflow 2.18.1 pypi, torch 2.10.0 pypi, Python 3.12, CUDA 12.8"),
        ("--tensorflow 2.22 --torch latest", "tensorflow 2.22.1 pypi, torch 2.10.0 conda-cuda129, Python 3.14, CUDA 12.9"),
        ("--tensorflow latest --jax latest", "jax 0.12.1 cuda12, tensorflow 2.22.1 pypi, Python 3.14, CUDA 12"),
        ("--tensorflow 2.17 --jax latest", "jax 0.4.28 cuda12, tensorflow 2.17.1 pypi, Python 3.12, CUDA 12"),
        ("--torch latest --jax latest", "jax 0.12.1 cuda13, torch 2.16.0 pypi, Python 3.14, CUDA 13.2"),
        ("--torch 2.4 --jax latest", "jax 0.5.3 cuda12, torch 2.4.1 pypi, Python 3.12, CUDA 12.1"),
        (
            "--tensorflow latest --torch latest --jax latest",
            "jax 0.12.1 cuda12, tensorflow 2.20.0 pypi, torch 2.10.0 pypi, Python 3.13, CUDA 12.8",
        ),
    ],
)  # fmt: skip
def test_frameworks_that_options_name(envgen, options, expected):
    assert stack_of(make(envgen, f"--gpu rtx3080 {options}")) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--gpu rtx3080 --driver 535.104.05 --pip torch", "tensorflow 2.10.1 pypi, torch 2.0.1 pypi, Python 3.10, CUDA 11.7"),
        ("--gpu rtx3080 --pip lightning", "tensorflow 2.10.1 pypi, torch 2.0.1 pypi, Python 3.10, CUDA 11.7"),
        ("--gpu rtx3080 --pip torchvision==0.14.1", "tensorflow 2.10.1 pypi, torch 1.13.1 pypi, Python 3.10, CUDA 11.7"),
        ("--gpu rtx3080 --conda pytorch", "tensorflow 2.10.1 pypi, torch 2.3.1 conda-cuda118, Python 3.10, CUDA 11.8"),
        ("--gpu h100 --pip flax", "jax 0.12.1 cuda12, tensorflow 2.22.1 pypi, Python 3.14, CUDA 12"),
        # A release that is there only for being the newest makes room.
        ("--gpu h100 --pip torch", "tensorflow 2.20.0 pypi, torch 2.10.0 pypi, Python 3.13, CUDA 12.8"),
        ("--gpu h100 --torch latest --pip tensorflow", "tensorflow 2.20.0 pypi, torch 2.10.0 pypi, Python 3.13, CUDA 12.8"),
    ],
)  # fmt: skip
def test_a_framework_that_an_extra_brings(envgen, options, expected):
    report = make(envgen, options)
    assert stack_of(report) == expected
    assert "envgen chose" in told(report)["framework-added"]


def test_the_note_on_an_added_framework_offers_an_option_that_works(envgen):
    options = "--gpu rtx3080 --pip torch==2.0.0"
    offered = told(make(envgen, options))["framework-added"].partition("alone, add ")[2].removesuffix(".")
    assert stack_of(make(envgen, f"{options} {offered}")) == "torch 2.0.0 pypi, Python 3.11, CUDA 11.7"


def test_a_build_of_the_users_own_is_installed_with_a_warning(envgen):
    report = make(envgen, "--gpu rtx3080 --pip jax[cpu]")
    assert ("jax[cpu]" in lines_of(report)[1], "not-judged" in told(report)) == (True, True)


def test_the_promised_driver_is_the_highest_that_anything_needs(envgen):
    result = envgen("make", "--no-lock", "--gpu", "rtx3080", "--torch", "2.4", "--pip", "cupy-cuda13x")
    assert "needs NVIDIA driver 580.65.06" in result.output


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("--tensorflow 2.22 --torch 2.16", "cuda-version-mismatch", ["CUDA 13", "--torch 2.10", "an environment for each"]),
        ("--tensorflow 2.17 --jax 0.6", "cudnn-version-mismatch", ["cuDNN 8", "--tensorflow 2.18", "--jax 0.4"]),
        ("--tensorflow 2.10 --torch 1.13 --platform win-64", "duplicate-cuda", ["own copy", "an environment for each"]),
        ("--torch 2.16 --pip tensorflow", "cuda-version-mismatch", ["--pip tensorflow:", "--torch 2.10"]),
        ("--pip torch>=2.8", "cuda-version-mismatch", ["TensorFlow 2.10.1", "--tensorflow 2.18"]),
    ],
)  # fmt: skip
def test_a_refusal_offers_releases_that_can_share_or_an_environment_for_each(envgen, options, code, words):
    assert_refused(envgen, f"--gpu rtx3080 {options}", code, words)


def test_where_the_cuda_differs_the_python_is_not_blamed(envgen):
    assert list(told(make(envgen, "--gpu rtx3080 --platform win-64 --pip torch", status=1))) == [
        "cuda-version-mismatch"
    ]


def releases(framework):
    series = sorted({short(build.version) for build in MATRIX.builds(framework)})
    return st.none() | st.just("latest") | st.sampled_from(series)


@given(
    st.sampled_from(["gtx1080", "v100", "rtx3080", "h100", "rtx5090"]),
    st.fixed_dictionaries({name: releases(name) for name in FRAMEWORKS}),
    st.sampled_from([(), ("lightning",), ("flax",)]),
)
def test_an_environment_has_one_cuda_from_one_supplier(gpu, pins, pip):
    resolver = Resolver(MATRIX, Request(gpus=(gpu,), pip=pip).having(pins))
    if not (choice := resolver.best):
        return
    assert {(code.cuda.major, code.cudnn.major) for _, code in choice.gpu_builds()} == {
        (choice.cuda.major, choice.cudnn.major)
    }
    contents = contents_of(resolver, choice)
    from_conda = any(line.text.startswith("cudnn=") for line in contents.conda)
    bring_their_own = [build for build, code in choice.gpu_builds() if code.supplier != Supplier.CONDA]
    assert from_conda != bool(bring_their_own)
    assert not bring_their_own or all(build.source != BuildSource.CONDA for build in choice.builds)
    assert {cuda_in_name(requirement_name(line.text))[1] for line in contents.pip} <= {None, 0, choice.cuda.major}
