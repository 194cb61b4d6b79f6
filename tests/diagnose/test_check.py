import csv
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.conftest import CASES, snapshot

ROWS = list(csv.DictReader((CASES / "files.tsv").read_text().splitlines(), delimiter="\t"))
CUDA = "cudatoolkit=11.2, cudnn=8.1"
TF210 = "tensorflow==2.10.1, numpy<2"


def environment(conda, pip="", more=""):
    lines = [f"  - {spec}" for spec in conda.split(", ")] + ["  - pip:"] * bool(pip)
    return "\n".join([more, "dependencies:", *lines, *(f"    - {text}" for text in pip.split(", ") if text)])


def check(envgen, text, *options, gpu="rtx3080"):
    Path("file").write_bytes(text if isinstance(text, bytes) else text.encode())
    findings = envgen.json("check", "file", "--gpu", gpu, *options, status=None)["findings"]
    return [f"{finding['severity']} {finding['code']}" for finding in findings if finding["severity"] != "note"]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row['file']} {row['platform']}")
def test_every_case_gives_its_verdict_and_its_repair_passes(envgen, row):
    path, options = CASES / "files" / row["file"], ("--gpu", "rtx3080", "--platform", row["platform"])
    findings = envgen.json("check", path, *options, status=int(row["verdict on an RTX 3080"] == "error"))["findings"]
    assert [finding["code"] for finding in findings][:1] == ([] if row["cause"] == "none" else [row["cause"]])
    assert all(finding["line"] for finding in findings)
    originals = snapshot(CASES / "files")
    (made,) = envgen.json("make", "--from", path, *options, "--no-lock")["environments"]
    assert envgen.codes("check", Path(made["directory"], "environment.yml"), "--gpu", "rtx3080") == []
    assert snapshot(CASES / "files") == originals


@pytest.mark.parametrize(
    ("text", "platform", "expected"),
    [
        (environment(f"python=3.10, {CUDA}", "tensorflow==2.10.1"), "win-64", ["error numpy-too-new"]),
        (environment(f"python=3.8, {CUDA}", "tensorflow==2.10.1"), "win-64", []),
        (environment(f"python=3.10, numba=0.56, {CUDA}", "tensorflow==2.10.1"), "win-64", ["warning numpy-too-new"]),
        (environment(f"python=3.9, {CUDA}", "tensorflow==2.5.0"), "linux-64", ["error protobuf-too-new"]),
        (environment(f"python=3.9, {CUDA}", "tensorflow==2.6.0, protobuf<3.21, keras==2.7.0, tensorflow-estimator==2.6.0"), "linux-64", ["error keras-mismatch"]),
        (environment(f"python=3.8, {CUDA}", "tensorflow==2.4.1, protobuf<3.21"), "linux-64", ["error cuda-version-mismatch"]),
        (environment("python=3.10, cudatoolkit=11.3, cudnn=8.2", TF210), "win-64", []),
        (environment("python=3.10, cudatoolkit=11.2", TF210), "win-64", ["error cudnn-missing"]),
        (environment("python=3.10, cudatoolkit=11.2, cudnn", TF210), "win-64", ["warning cudnn-version-mismatch", "warning unpinned"]),
        (environment(CUDA, TF210), "win-64", ["error python-unsupported"]),
        (environment(f"python=3.10, {CUDA}", "tensorflow>=2.5,<2.11, numpy<2"), "win-64", ["warning unpinned"]),
        (environment(f"python=3.10, {CUDA}", "tensorflow>=2.5"), "win-64", ["error windows-native-cpu-only", "warning unpinned"]),
        (environment(f"python=3.10, {CUDA}", f"{TF210}, tensorflow-gpu==2.9.3"), "win-64", ["error duplicate-tensorflow"]),
        (environment(f"python=3.10, tensorflow-base=2.10, {CUDA}", TF210), "win-64", ["error duplicate-tensorflow"]),
        (environment(f"python=3.10, {CUDA}", TF210, "variables: {LD_LIBRARY_PATH: $CONDA_PREFIX/lib}"), "linux-64", ["error cuda-libraries-not-found"]),
        (environment(f"python=3.10, {CUDA}", f"{TF210}, envgen-runtime==1+rabc"), "linux-64", ["error runtime-wheel-uninstallable"]),
        (environment(f"python=3.10, {CUDA}", f"{TF210}, ./envgen_runtime-1+rabc-py3-none-any.whl"), "linux-64", ["error runtime-wheel-uninstallable"]),
        (environment(f"python=3.10, tensorflow-probability, {CUDA}", TF210), "win-64", ["warning duplicate-tensorflow"]),
        (environment(f"python=3.10, {CUDA}", "tensorflow-gpu==2.10.1, numpy<2, tensorflow-text"), "win-64", ["warning duplicate-tensorflow"]),
        (environment("tensorflow-gpu=2.4.1"), "linux-64", ["error gpu-too-new"]),
        (environment("tensorflow-gpu=2.4.1, cudatoolkit=11.0, cudnn=8.0"), "linux-64", ["error gpu-too-new"]),
        (environment("tensorflow=2.6.0"), "win-64", ["error cpu-build"]),
        (environment("tensorflow-gpu=2.3.0, tensorflow=2.3.0=mkl_py38h8557ec7_0"), "win-64", ["error cpu-build"]),
        (environment("conda-forge::tensorflow=2.11.1=cuda112py310he87a039_0, protobuf=4.21.12"), "linux-64", []),
        (environment("python=3.10, pandas"), "linux-64", ["error no-tensorflow"]),
        ("tensorflow==1.15.5\nprotobuf<3.21", "linux-64", ["error cpu-build"]),
        ("tensorflow-gpu==1.12.0", "linux-64", ["error gpu-too-new", "warning unknown-version"]),
        ("tensorflow-cpu==2.20.0\nnumpy<2.6", "linux-64", ["error cpu-build"]),
        ("tensorflow[and-cuda]==2.15.0", "linux-64", ["error and-cuda-unresolvable"]),
        ("tensorflow[and-cuda]==2.19.1 \\\n  --hash=sha256:00  # pinned", "linux-64", []),
        ("tensorflow==2.10.1\nnumpy==1.23.5\nprotobuf==3.20.3", "win-64", ["error package-conflict", "warning cuda-libraries-not-found"]),
        ('tensorflow-gpu; sys_platform == "win32"\ntensorflow[and_cuda]==2.19.1; sys_platform == "linux"', "linux-64", []),
        ("# Name Version Build Channel\ncudatoolkit 11.2.2 h_0 conda-forge\ncudnn 8.1.0.77 h_0\nnumpy 2.0.2 pypi_0 pypi\ntensorflow 2.10.1 pypi_0 pypi", "win-64", ["error numpy-too-new"]),
        ("Mon fichier :\n```yaml\n" + environment(f"python=3.10, {CUDA}", TF210) + "\n```\nMerci !", "win-64", []),
    ],
)  # fmt: skip
def test_other_files_of_the_same_kinds(envgen, text, platform, expected):
    assert check(envgen, text, "--platform", platform) == expected


def test_verdicts_that_depend_on_the_card_or_the_driver(envgen):
    assert check(envgen, "tensorflow[and-cuda]==2.20.0\nnumpy<2.6", gpu="gtx1080") == ["error gpu-too-old"]
    assert check(envgen, "tensorflow[and-cuda]==2.15.1", gpu="h100") == ["warning jit-slow-start"]
    assert check(envgen, "tensorflow[and-cuda]==2.20.0\nnumpy<2.6", gpu="rtx5090") == ["error jit-slow-start"]
    assert check(envgen, "tensorflow[and-cuda]==2.20.0\nnumpy<2.6", "--driver", "470.82") == ["error driver-too-old"]


def test_the_platform_comes_from_the_file(envgen):
    path = CASES / "files" / "windows-export-good.yml"
    assert envgen.json("check", path, "--gpu", "t4")["files"][0]["platform"] == "win-64"
    assert envgen.codes("check", path, "--gpu", "t4", "--platform", "linux-64", status=1) == ["wrong-platform"]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("a\n" * 2**22, "file-too-large"),
        ("a\n" * 10_002, "file-too-large"),
        ("dependencies: " + "[" * 100 + "]" * 100, "file-too-deep"),
        ("name: &a [x]\ndependencies: [" + "*a, " * 51 + "]", "file-too-deep"),
        ("-r file", "include-cycle"),
        ("-r /dev/zero", "include-missing"),
        ("-r link0", "file-too-deep"),
        ("dependencies:\n\t- python", "bad-file"),
        ("dependencies: !!python/object/apply:os.system [touch ran]", "bad-file"),
        ("", "bad-file"),
    ],
    ids=range(10),
)
def test_limits_and_bad_files(envgen, text, code):
    for number in range(10):
        Path(f"link{number}").write_text(f"-r link{number + 1}")
    assert check(envgen, text)[0] in (f"error {code}", *(["error no-tensorflow"] * ("!!" in text)))
    assert "ran" not in os.listdir()  # noqa: PTH208


def test_nothing_is_fetched(envgen, mirror):
    assert "warning not-read" in check(envgen, f"tensorflow[and-cuda]==2.19.1\n-r {mirror.url}/more.txt")
    assert mirror.requests == []


def test_a_repair_keeps_what_it_can_and_says_the_rest(envgen):
    conda = "python=3.7, cudatoolkit=10.1, pandas>=1.0, librosa, tensorflow-probability=0.10"
    pip = "tensorflow-gpu==2.2.0, tqdm==4.64.1, numpy==1.18.1, -e ./mine, tensorflow-addons==0.10.0"
    Path("paper.yml").write_text(environment(conda, pip, "channels: [defaults, bioconda]"))
    result = envgen("make", "--from", "paper.yml", "--gpu", "rtx3080", "--no-lock", "--verbose")
    text = Path("generated/ampere-tf2.4/environment.yml").read_text()
    kept = [
        "python=3.7",
        "pandas>=1.0",
        "librosa",
        "tqdm==4.64.1",
        "bioconda",
        "tensorflow-probability==0.12.*",
        "tensorflow-addons==0.12.*",
    ]
    assert [line for line in kept if f"- {line}" not in text] == []
    assert [
        words
        for words in ("TensorFlow 2.2.0 -> 2.4.4", "numpy==1.18.1", "-e ./mine", "channels: defaults")
        if words not in result.stderr
    ] == []
    assert (
        envgen.json("make", "--from", "paper.yml", "--gpu", "t4", "--no-lock")["environments"][0]["tensorflow"]
        == "2.2.0"
    )


FRAGMENTS = [line for path in sorted((CASES / "files").glob("[!u]*.*")) for line in path.read_bytes().splitlines()]
FRAGMENTS += [
    b"package:",
    b"- {name: tensorflow, version: x, platform: win-64}",
    b"tensorflow===x",
    b"python 2 a b",
    b"-c",
    b"cudnn>=99",
]


@given(
    st.sampled_from([b"", b"dependencies:"]), st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=20), max_size=8)
)
def test_any_bytes_give_findings_or_a_refusal(envgen, start, lines):
    Path("file").write_bytes(b"\n".join([start, *lines]))
    assert len(envgen.json("check", "file", "--gpu", "t4", status=None)["files"]) == 1
    report = envgen.json("make", "--from", "file", "--gpu", "t4", "--no-lock", status=None)
    assert report["environments"] or report["findings"][-1]["severity"] == "error"
