import csv
import io
import shlex
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envgen.diagnose.doctor import log_scan
from envgen.diagnose.doctor.signatures import load_signatures
from tests.conftest import CASES

ROWS = list(csv.DictReader((CASES / "logs.tsv").read_text().splitlines(), delimiter="\t"))
SAMPLE = (CASES / "logs" / "cusolver64-10.log").read_text()
SKIPPED = "Cannot dlopen some GPU libraries.\nSkipping registering GPU devices...\n"
INVALID = (
    "InternalError: CUDA runtime implicit initialization on GPU:0 failed. Status: device kernel image is invalid\n"
)
SMI = "| NVIDIA-SMI {0}   Driver Version: {0}   CUDA Version: 11.2 |\n|   0  {1}    Off  | 00000000:01:00.0 Off |\n"
DISGUISES = {
    "as it is": str.encode,
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "journald, in colour": lambda text: "".join(
        f"Mar 03 10:01:02 box python[77]: \x1b[31m{line}\x1b[0m\n" for line in text.splitlines()
    ).encode("utf-8-sig"),
    "old line ends, trailing spaces": lambda text: text.replace("\n", "  \r").encode(),
    "quoted in a post": lambda text: (
        "Hallo, es läuft nicht:\n```\n> " + text.replace("\n", "\n> ") + "\n```\n谢谢"
    ).encode(),
}


def missing(*names):
    return "".join(
        f"Could not load dynamic library '{name}'; dlerror: {name}: cannot open shared object file\n" for name in names
    )


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_every_case_gives_its_cause_first_however_it_was_saved(envgen, row):
    text = (CASES / "logs" / row["file"]).read_text()
    for name, disguise in DISGUISES.items():
        codes = envgen.codes("doctor", input=disguise(text), status=None)
        assert codes[:1] == ([] if row["cause"] == "none" else [row["cause"]]), name


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_the_command_that_it_gives_works_and_renames_nothing(envgen, row):
    findings = envgen.json("doctor", CASES / "logs" / row["file"], "--gpu", "t4", status=None)["findings"]
    assert "renam" not in str(findings).lower()
    assert all(finding["evidence"] for finding in findings)
    for line in (
        line for finding in findings for line in finding["fix"].splitlines() if line.startswith("envgen make")
    ):
        envgen(*shlex.split(line)[1:], "--no-lock")


def test_the_facts_the_lines_and_the_command_for_that_very_card(envgen):
    report = envgen.json("doctor", input=SAMPLE, status=1)
    finding = report["findings"][0]
    assert [report["facts"][key] for key in ("gpu", "capability", "platform", "tensorflow")] == [
        "GeForce RTX 3070",
        "8.6",
        "win-64",
        ["2.4"],
    ]
    assert finding["line"] == 6
    assert finding["fix"].endswith('envgen make --gpu "GeForce RTX 3070" --platform win-64 --tensorflow 2.4')


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name: GeForce RTX 3080 major: 8 minor: 6\nSuccessfully opened dynamic library libcudart.so.10.0\n" + INVALID, "gpu-too-new"),
        ("name: GeForce 940MX computeCapability: 5.0\nTensorFlow version: 2.3.0\n" + INVALID, "gpu-too-old"),
        ("name: GeForce 940MX computeCapability: 5.0\n" + INVALID, "gpu-too-old"),
        ("name: A100-SXM4-40GB computeCapability: 8.0\n" + INVALID, "gpu-too-new"),
        (INVALID, "undetermined"),
        ("ImportError: libcublas.so.10.0: cannot open shared object file: No such file or directory", "cuda-libraries-not-found"),
        ("ImportError: libcudnn.so.7: cannot open shared object file: No such file or directory", "cudnn-missing"),
        ("ImportError: Could not find 'cudart64_100.dll'. TensorFlow requires that this DLL be installed", "cuda-libraries-not-found"),
        ("Could not dlopen library 'libcudart.so.10.0'; dlerror: x\nCuda compilation tools, release 10.1, V10.1.243", "cuda-version-mismatch"),
        (missing("libcusolver.so.11") + SKIPPED, "cuda-version-mismatch"),
        (missing("libcudart.so.11.0", "libcublas.so.11", "libcublasLt.so.11", "libcufft.so.10", "libcusparse.so.11") + SKIPPED, "cuda-version-mismatch"),
        (missing("libcudart.so.11.0", "libcuda.so.1") + "failed call to cuInit: UNKNOWN ERROR (303)", "driver-missing"),
        ("Loaded runtime CuDNN library: 7005 (compatibility version 7000) but source was compiled with 7103", "cudnn-too-old"),
        ("Could not load library cudnn_cnn_infer64_8.dll. Error code 126", "zlibwapi-missing"),
        ("kernel version 450.102.4 does not match DSO version 460.32.3 -- cannot find working devices", "driver-library-mismatch"),
        (SMI.format("440.33.01", "Tesla T4") + "Successfully installed tensorflow-2.10.1", "driver-too-old"),
        ("Successfully installed tensorflow-2.13.0 tensorflow-intel-2.13.0\nC:\\Users\\x> python train.py", "windows-native-cpu-only"),
        ("Failed to get convolution algorithm. This is probably because cuDNN failed to initialize", "undetermined"),
        ("Num GPUs Available:  0", "undetermined"),
        (missing("libnvinfer.so.7", "libcupti.so.11.2") + "Created device /job:localhost/device:GPU:0 with 9 MB", None),
        ("Could not find cuda drivers on your machine, GPU will not be used.\n[PhysicalDevice(name='/physical_device:GPU:0')]", None),
        (missing("libcudnn.so.8") + SKIPPED + "After the fix:\nNum GPUs Available: 1", None),
        (SMI.format("535.104.05", "NVIDIA GeForce RTX 4090") + "Epoch 1/2\nloss: 0.1", None),
        ("name: GeForce RTX 3090 major: 8 minor: 6\nsuccessfully opened CUDA library libcublas.so.9.0 locally\nSuccessfully opened dynamic library libcudnn.so.7", "gpu-too-new"),
        ("Successfully opened dynamic library libcudart.so.10.1\ncould not create cudnn handle: CUDNN_STATUS_NOT_INITIALIZED\npossibly insufficient driver version: 410.48.0", "driver-too-old"),
        ("Successfully installed numpy-2.0.2 protobuf-3.19.6 tensorflow-2.10.1", "numpy-too-new"),
        ("ImportError: DLL load failed: The specified module could not be found.", "undetermined"),
        ("name: NVIDIA GeForce RTX 3080, compute capability: 8.6\nThis will be removed in TensorFlow 2.0, as TF 1.15 said.", None),
        ("Created device /device:GPU:0 with 9 MB\nfailed to allocate 4.00G from device: CUDA_ERROR_OUT_OF_MEMORY: out of memory", None),
        ("", None),
    ],
)  # fmt: skip
def test_other_spellings_and_mixtures(envgen, text, cause):
    assert next(iter(envgen.codes("doctor", input=text, status=None)), None) == cause


def test_noise_is_named(envgen):
    assert "'Unable to register ... factory': harmless" in envgen("doctor", CASES / "logs" / "noise-factory.log").stdout


def test_neither_control_characters_nor_passwords_reach_the_terminal(envgen):
    text = "\x1b]0;title\x07\x9b2J https://ada:hunter2@example.org/ " + missing("libcudnn.so.8")
    for flags in ([], ["--json"]):
        output = envgen("doctor", *flags, input=text, status=1).output
        assert "title" in output
        assert not {"\x1b", "\x07", "\x9b"} & set(output)
        assert "hunter2" not in output


def test_every_pattern_starts_with_literal_text():
    assert [pattern for pattern in load_signatures().patterns if len(pattern.literal) < 2] == []


@pytest.mark.parametrize("line_end", ["\n", "\r"])
def test_a_long_log_is_read_in_flat_memory(line_end):
    filler = f"123/456 - loss: 0.1234 - accuracy: 0.9876{line_end}" * 400_000
    stream = io.BytesIO((filler + SAMPLE).encode())
    tracemalloc.start()
    hits = log_scan.scan(stream, "log", load_signatures().patterns).hits
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert hits["missing"][0].evidence.line == 400_006
    assert peak < len(filler) / 4


LINES = [line.encode() for path in sorted((CASES / "logs").iterdir()) for line in path.read_text().splitlines()]
LINES += [
    b"compute capability: 99.9",
    b"Driver Version: 000.0",
    b"Loaded cuDNN version 0000",
    b"tensorflow==2.99.0",
    b"name: RTX ",
]


@given(st.lists(st.sampled_from(LINES) | st.binary(max_size=40), max_size=12))
def test_any_bytes_give_findings(envgen, lines):
    assert envgen.json("doctor", input=b"\n".join(lines), status=None)["findings"]


def test_no_two_causes_share_a_name():
    signatures = load_signatures()
    names = [name for lines in signatures.tables.values() for name in lines.causes] + list(signatures.common.symptoms)
    assert len(names) == len(set(names))
