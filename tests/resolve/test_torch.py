import pytest

from tests.resolve.common import assert_refused, lines_of, make, stack_of, told


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--gpu rtx3080 --torch latest", "torch 2.16.0 pypi, Python 3.14, CUDA 13.2"),
        ("--gpu rtx3080 --torch latest --driver 550.54.14", "torch 2.10.0 pypi, Python 3.14, CUDA 12.8"),
        ("--gpu rtx3080 --torch latest --driver 470.82.01", "torch 2.0.1 pypi, Python 3.11, CUDA 11.7"),
        ("--gpu rtx3080 --torch latest --glibc 2.17", "torch 2.6.0 pypi, Python 3.13, CUDA 12.4"),
        ("--gpu rtx3080 --torch latest --python 3.8", "torch 2.4.1 pypi, Python 3.8, CUDA 12.1"),
        ("--gpu rtx3080 --torch latest --cuda 12", "torch 2.10.0 pypi, Python 3.14, CUDA 12.8"),
        ("--gpu rtx5090 --torch latest --driver 570.124.06", "torch 2.10.0 pypi, Python 3.14, CUDA 12.8"),
        ("--gpu gtx1080 --torch latest", "torch 2.7.1 pypi, Python 3.13, CUDA 12.6"),
        ("--gpu v100 --torch latest", "torch 2.10.0 pypi, Python 3.14, CUDA 12.8"),
        ("--gpu k80 --torch latest", "torch 2.0.1 pypi, Python 3.11, CUDA 11.7"),
        ("--gpu t4 --torch 1.8", "torch 1.8.1 pypi, Python 3.9, CUDA 10.2"),
        ("--gpu rtx3080 --torch 1.13", "torch 1.13.1 pypi, Python 3.10, CUDA 11.7"),
        # Where PyPI has nothing for the card: conda's build if it is proven, and else that of PyTorch's index.
        ("--gpu rtx3080 --torch 1.10", "torch 1.10.2 conda-cuda112, Python 3.9, CUDA 11.2"),
        ("--gpu rtx3080 --torch 1.12", "torch 1.12.1 cu113, Python 3.10, CUDA 11.3"),
        ("--gpu rtx5090 --torch 2.7", "torch 2.7.1 cu128, Python 3.13, CUDA 12.8"),
        ("--gpu gtx1080 --torch 2.12", "torch 2.12.1 cu126, Python 3.14, CUDA 12.6"),
        ("--gpu rtx3080 --torch 2.4 --driver 470.82.01", "torch 2.4.1 cu118, Python 3.12, CUDA 11.8"),
        ("--gpu rtx3080 --torch latest --platform win-64", "torch 2.16.0 cu130-win, Python 3.14, CUDA 13.0"),
        # Extras choose among what the option admits.
        ("--gpu rtx3080 --torch latest --pip torch<2", "torch 1.13.1 pypi, Python 3.10, CUDA 11.7"),
        ("--gpu rtx3080 --torch 2.4 --pip torchvision==0.19.0", "torch 2.4.0 pypi, Python 3.12, CUDA 12.1"),
        ("--gpu rtx3080 --torch 2.4 --pip torch==2.4.1+cu124", "torch 2.4.1 cu124, Python 3.12, CUDA 12.4"),
        ("--gpu rtx3080 --torch latest --conda pytorch", "torch 2.10.0 conda-cuda129, Python 3.14, CUDA 12.9"),
    ],
)
def test_the_stack_that_a_request_gets(envgen, options, expected):
    assert stack_of(make(envgen, options)) == expected


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("--gpu rtx5090 --torch 2.4", "gpu-too-new", ["Blackwell", "--torch 2.8"]),
        ("--gpu h100 --torch 1.13", "gpu-too-new", ["Hopper", "--torch 2.1"]),
        ("--gpu gtx1080 --torch 2.16", "gpu-too-old", ["Pascal", "--torch 2.14"]),
        ("--gpu rtx3080 --torch 2.16 --driver 550.54.14", "driver-too-old", ["580", "--torch 2.10"]),
        ("--gpu rtx3080 --torch 1.4", "unknown-version", ["1.7.0"]),
        ("--gpu rtx3080 --torch 2.10 --python 3.9", "python-unsupported", ["--python 3.10", "--torch 2.8"]),
        ("--gpu rtx3080 --torch 2.1 --pip numpy>=2", "package-conflict", ["numpy<2", "--torch 2.3"]),
        ("--gpu rtx3080 --torch 2.4 --pip torchvision==0.15.2", "package-conflict", ["0.19.1", "--torch 2.0"]),
        ("--gpu rtx3080 --torch 2.6 --pip torch==2.4.0", "package-conflict", ["--torch 2.4"]),
        ("--gpu rtx3080 --torch 2.4 --pip nvidia-cudnn-cu11", "package-conflict", ["overwrite"]),
        ("--gpu rtx3080 --torch 2.4 --pip nvidia-cudnn-cu12==9.3.0.75", "package-conflict", ["==9.1.0.70"]),
    ],
)
def test_a_refusal_names_the_cause_and_commands_that_work(envgen, options, code, words):
    assert_refused(envgen, options, code, words)


def test_compiling_is_not_offered_on_an_unproven_build(envgen):
    assert "--allow-jit" not in make(envgen, "--gpu rtx5090 --torch 2.4", status=1)["findings"][-1]["fix"]


def test_a_wheel_comes_with_its_companions_and_caps_and_nothing_of_conda_or_tensorflow(envgen):
    report = make(envgen, "--gpu rtx3080 --torch 2.2")
    assert lines_of(report) == (
        ["python=3.12", "pip"],
        ["torch==2.2.2", "torchvision==0.17.2", "torchaudio==2.2.2", "numpy<2"],
    )
    assert report["environments"][0]["tensorflow"] is None


def test_the_index_is_asked_for_pytorchs_own_packages_only(envgen, matrix):
    report = make(envgen, "--gpu rtx3080 --torch 2.6 --platform win-64 --pip rich")
    index = matrix.frameworks["torch"].index
    options = [line for line in lines_of(report)[1] if line.startswith("-")]
    assert options == [f"--find-links {index}/cu118/{name}/" for name in ("torch", "torchvision", "torchaudio")]
    assert "PyTorch's own index" in told(report)["unproven"]


@pytest.mark.parametrize(("release", "line"), [("1.9", "torchaudio==0.9.1"), ("1.12", "torchaudio==0.12.1+cu113")])
def test_torchaudio_is_never_asked_of_a_place_that_lacks_it(envgen, release, line):
    conda, pip = lines_of(make(envgen, f"--gpu rtx3080 --torch {release} --pip torchaudio"))
    assert line in pip
    assert not [spec for spec in conda if "torch" in spec]


@pytest.mark.parametrize("platform", ["linux-64", "win-64"])
def test_torchaudio_never_stands_beside_a_build_for_another_cuda(envgen, platform):
    options = f"--gpu rtx5090 --torch 2.13 --platform {platform} --cuda 13.2"
    assert not [line for line in lines_of(make(envgen, options))[1] if "torchaudio" in line]
    assert_refused(envgen, f"{options} --pip torchaudio", "cuda-version-mismatch", ["--cuda 13.0"])


def test_torch_1_10_on_windows_takes_the_variant_that_has_torchvision(envgen):
    assert "torchvision==0.11.3+cu113" in lines_of(make(envgen, "--gpu rtx3080 --torch 1.10 --platform win-64"))[1]


def test_condas_build_says_that_torchvision_must_be_asked_for(envgen):
    assert "--pip torchvision" in told(make(envgen, "--gpu rtx3080 --torch 1.10"))["bundled-left-out"]
    report = make(envgen, "--gpu rtx3080 --torch 1.10 --pip torchvision")
    assert "conda-forge::torchvision=0.11.*=*cuda*" in lines_of(report)[0]
    assert "bundled-left-out" not in told(report)


@pytest.mark.parametrize(
    ("options", "offered"),
    [
        ("--gpu gtx1080", "2.14.1+cu126 fits too, from PyTorch's own index: use --torch 2.14."),
        ("--gpu rtx3080 --conda pytorch", "2.13.0 fits too, from conda-forge: use --torch 2.13."),
    ],
)
def test_latest_tells_of_a_newer_release_from_another_source(envgen, options, offered):
    assert told(make(envgen, f"{options} --torch latest"))["newer-release"] == f"PyTorch {offered}"


def test_a_cap_that_few_features_need_gives_way_to_the_users_bound(envgen):
    report = make(envgen, "--gpu rtx3080 --torch 2.0 --conda setuptools>=75")
    assert "cpp_extension" in told(report)["package-too-new"]
    assert [line for line in lines_of(report)[0] if "setuptools" in line] == ["setuptools>=75"]


def test_keras_needs_to_be_told_its_backend(envgen):
    assert "KERAS_BACKEND is torch" in told(make(envgen, "--gpu rtx3080 --torch 2.10 --pip keras"))["keras-backend"]
    assert "keras-backend" not in told(make(envgen, "--gpu h100 --torch 2.10 --tensorflow 2.20 --pip keras"))
