"""doctor on logs that are written after public reports, and on what must hold for any log."""

import csv
import re
import shlex
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from envgen.facts import names
from tests.conftest import CASES

REPORTS = tomllib.loads((CASES / "reports.toml").read_text(encoding="utf-8"))
for row in csv.DictReader((CASES / "logs.tsv").read_text().splitlines(), delimiter="\t"):
    REPORTS[row["file"]] = {"cause": row["cause"], "log": (CASES / "logs" / row["file"]).read_text()}
REPORTS["train.log"] = {"cause": "numpy-too-new", "log": (CASES / "train.log").read_text()}  # From a real run.
HEALTHY = [case["log"] for case in REPORTS.values() if case["cause"] == "none"]
# Its driver runs every CUDA, and every release of the last years has code for it.
T4 = ("Tesla T4", "580.65.06", "0x1EB810DE", "7.5")


def make_commands(findings):
    """Each as its arguments. One with a blank to fill in, such as --from DIR, is advice and no command."""
    commands = re.findall(r"(?:^|run: )envgen (make.*)", "\n".join(f["fix"] for f in findings), re.MULTILINE)
    return [shlex.split(command) for command in commands]


def traceback(*frames, error):
    lines = ["Traceback (most recent call last):", '  File "train.py", line 1, in <module>', "    main()"]
    for path, statement in frames:
        lines += [f'  File "/env/lib/python3.12/site-packages/{path}", line 2, in run', f"    {statement}"]
    return "\n".join([*lines, error, ""])


@pytest.mark.parametrize("name", REPORTS)
def test_the_cause_comes_first_and_its_command_resolves(envgen, nvidia_smi, name):
    case = REPORTS[name]
    findings = envgen.json("doctor", input=case["log"], status=0 if case["cause"] == "none" else None)["findings"]
    first = next((finding["code"] for finding in findings if finding["severity"] != "note"), "none")
    assert first == ("undetermined" if case.get("is_missed") else case["cause"])
    nvidia_smi(T4)
    for arguments in make_commands(findings):
        envgen(*arguments, "--no-lock")


@pytest.mark.parametrize("name", [name for name in REPORTS if re.match("torch|jax|flax|chex|diffusers", name)])
def test_a_log_of_another_framework_does_not_bring_up_tensorflow(envgen, name):
    report = envgen.json("doctor", input=REPORTS[name]["log"], status=None)
    words = " ".join(finding["message"] + finding["fix"] for finding in report["findings"])
    assert ("tensorflow" in words.lower()) == name.endswith("beside-tensorflow")


@pytest.mark.parametrize(
    ("name", "framework", "needed"),
    [
        ("torch-six", "torch", "torch._six"),
        ("script-wants-tree-multimap", "jax", "jax.tree_multimap"),
        ("chex-wants-key-array", "jax", "jax.random.KeyArray"),
        ("diffusers-wants-custom-op", "torch", "torch.library.custom_op"),
        ("keras-multi-gpu-model", "tensorflow", "tensorflow.keras.utils.multi_gpu_model"),
    ],
)
def test_the_hinted_environment_has_the_missing_name(envgen, name, framework, needed):
    (arguments,) = make_commands(envgen.json("doctor", "--gpu", "t4", input=REPORTS[name]["log"], status=1)["findings"])
    (environment,) = envgen.json(*arguments, "--no-lock")["environments"]
    assert names.look_up(needed).exists_in(Version(environment[framework]))


def test_a_cap_is_in_the_command_with_a_python_that_has_its_wheels(envgen):
    log = traceback(("torch/x.py", "pass"), ("lab/io.py", "np.float"), error="AttributeError: module 'numpy' has no attribute 'float'")  # fmt: skip
    (finding,) = envgen.json("doctor", "--gpu", "t4", input=log, status=1)["findings"]
    # No NumPy that old has a wheel for the log's Python 3.12, so pip alone cannot mend it.
    assert "pip install" not in finding["fix"]
    (arguments,) = make_commands([finding])
    (environment,) = envgen.json(*arguments, "--no-lock")["environments"]
    assert "numpy<1.24" in arguments
    assert Version(environment["python"]) < Version("3.12")


def test_a_jax_before_1_is_kept_to_its_patch(envgen):
    log = "Successfully installed jax-0.4.30 jaxlib-0.4.30\na CUDA-enabled jaxlib is not installed."
    assert "--jax 0.4.30" in envgen("doctor", "--gpu", "t4", input=log, status=1).stdout


def test_without_the_drivers_version_no_stack_is_offered_for_a_driver_that_is_too_old(envgen):
    log = REPORTS["driver-insufficient.log"]["log"]
    assert "--gpu" not in envgen.json("doctor", "--gpu", "t4", input=log, status=1)["findings"][0]["fix"]
    assert "--gpu t4" in envgen("doctor", "--gpu", "t4", "--driver", "418.87", input=log, status=1).stdout


@pytest.mark.parametrize(
    "margin",
    ["[rank3]: ", "2025-01-02 03:04:05,678 - worker.7 - INFO - ", "node-12: ", "(Trainer pid=77) ", "web_1  | "],
)
def test_a_traceback_is_read_behind_any_logger(envgen, margin):
    log = "".join(margin + line for line in REPORTS["tf-config-proto"]["log"].splitlines(keepends=True))
    assert envgen.codes("doctor", input=log, status=1) == ["tensorflow1-code"]


@pytest.mark.parametrize(
    ("statement", "cause"), [("torch.load(path, mmap=True)", "companion-mismatch"), ("torch.load(path, **options)", "undetermined")]
)  # fmt: skip
def test_an_unknown_argument_is_blamed_on_a_library_only_if_that_library_wrote_it(envgen, statement, cause):
    log = traceback(("timm/io.py", statement), error="TypeError: load() got an unexpected keyword argument 'mmap'")
    assert envgen.codes("doctor", input=log, status=1) == [cause]


WORDS = st.text("abcxyz ',.:[]019é", max_size=30)
TRACEBACKS = st.builds(
    lambda package, name, words: traceback((f"{package}/ops.py", "step()"), error=f"{name}: {words}"),
    st.sampled_from(["tensorflow", "torch", "jax", "keras", "numpy", "lab"]),
    st.from_regex(r"([a-z]{1,5}\.)?[A-Z][a-z]{1,8}(Error|Exception)?", fullmatch=True),
    WORDS,
)
ABORTS = st.sampled_from(
    [
        "Aborted (core dumped)",
        "Segmentation fault (core dumped)",
        "job.sh: line 3:  4242 Killed                  python train.py",
        "2024-01-02 03:04:05.6: F tensorflow/core/x.cc:12] Non-OK-status: gone",
        "F0102 03:04:05.678    77 x.cc:12] Check failed: a == b",
        "LLVM ERROR: out of registers",
        "terminate called after throwing an instance of 'c10::Error'",
        "Process finished with exit code -1073740791 (0xC0000409)",
        "slurmstepd: error: *** JOB 12 ON n1 CANCELLED AT 2024-01-02T03:04:05 DUE TO TIME LIMIT ***",
    ]
)
ANY_LOG = st.sampled_from([case["log"] for case in REPORTS.values()])


@settings(max_examples=60)
@given(before=st.sampled_from(HEALTHY) | ANY_LOG, epochs=st.sampled_from([0, 1, 3, 4000]), ending=TRACEBACKS | ABORTS)
def test_no_log_that_ends_in_a_traceback_or_an_abort_exits_0(envgen, before, epochs, ending):
    log = before + "\n" + "12/12 - 1s - loss: 0.25 - accuracy: 0.91\n" * epochs + ending
    findings = envgen.json("doctor", input=log, status=1)["findings"]
    assert findings[0]["severity"] == "error"
    assert "healthy" not in [finding["code"] for finding in findings]


@pytest.mark.parametrize("before", HEALTHY)
def test_an_unknown_failure_after_a_success_is_undetermined_and_shown(envgen, before):
    log = before + traceback(error="KeyError: 'label'")
    finding = envgen.json("doctor", input=log, status=1)["findings"][0]
    assert (finding["code"], finding["line"]) == ("undetermined", log.count("\n"))


@pytest.mark.parametrize(
    ("frame", "error", "cause", "hint"),
    [
        ("lab/io.py", "AttributeError: module 'PIL.Image' has no attribute 'ANTIALIAS'", "package-too-new", '--pip "pillow<10.0"'),
        ("torch/utils/x.py", "AttributeError: module 'distutils' has no attribute 'version'", "package-too-new", "setuptools<59.6"),
        ("torch/utils/x.py", "ImportError: cannot import name 'packaging' from 'pkg_resources'", "package-too-new", "setuptools<70"),
        ("torch/x.py", "ImportError: libnccl.so.2: cannot open shared object file", "cuda-libraries-not-found", "--torch"),
        ("torch/x.py", "ValueError: libcublas.so.*[0-9] not found in the system path []", "cuda-libraries-not-found", "--torch"),
        ("torch/x.py", "RuntimeError: This function was deprecated since version 1.9 and is now removed.", "framework-too-new", "--torch 1.11"),
        ("flash_attn/x.py", "RuntimeError: FlashAttention only supports Ampere GPUs or newer.", "gpu-too-old", "newer card"),
        ("lab/x.py", "ImportError: cannot import name 'config' from 'jax.config'", "companion-mismatch", "--jax 0.4.24"),
        ("jax/x.py", "AttributeError: module 'ml_dtypes' has no attribute 'float8_e4m3b11'", "undetermined", "--jax latest"),
    ],
)  # fmt: skip
def test_other_exceptions(envgen, index, frame, error, cause, hint):
    for package, path, last, first_without in [("pillow", "PIL/Image.py", "9.5.0", "10.0.0"), ("setuptools", "pkg_resources/__init__.py", "69.5.1", "70.0.0"), ("jax", "jax/config.py", "0.4.24", "0.4.25")]:  # fmt: skip
        top = {path.partition("/")[0] + "/__init__.py": ""}
        index.wheel(package, last, top | {path: "ANTIALIAS = packaging = config = 1"})
        index.wheel(package, first_without, top | {path: ""})
    log = traceback((frame, "run()"), error=error).replace("python3.12", "python3.9")
    (finding,) = envgen.json("doctor", "--gpu", "t4", input=log, status=1)["findings"]
    assert finding["code"] == cause
    assert hint in finding["fix"]


def test_metrics_that_are_named_like_exceptions_are_none(envgen):
    assert envgen.codes("doctor", input="Test Error: \nMeanSquaredError: 0.31\nRootMeanSquaredError: 1e-3\n") == []


def test_a_series_that_pip_did_not_find_is_kept(envgen):
    log = "ERROR: No matching distribution found for tensorflow==1.15"
    assert "--tensorflow 1.15" in envgen("doctor", "--gpu", "t4", input=log, status=1).stdout


def test_of_two_frameworks_in_conflict_both_stay_and_the_one_with_the_limit_moves(envgen):
    log = REPORTS["tf-pip-resolver-typing-extensions.log"]["log"]
    (arguments,) = make_commands(envgen.json("doctor", "--gpu", "t4", input=log, status=1)["findings"])
    (environment,) = envgen.json(*arguments, "--no-lock")["environments"]
    assert Version(environment["tensorflow"]) >= Version("2.14")
    assert environment["torch"]
    assert "<4.6" not in " ".join(arguments)


def test_pins_that_conflict_among_themselves_get_no_command(envgen):
    log = """The conflict is caused by:
        The user requested numpy==1.19.0
        pandas 2.2.0 depends on numpy>=1.22.4
        tensorflow 2.15.0 depends on numpy<2.0.0 and >=1.23.5
    """
    assert make_commands(envgen.json("doctor", input=log, status=1)["findings"]) == []


def test_where_no_stack_runs_on_the_driver_the_hint_says_so(envgen):
    log = REPORTS["tf-cudnn-not-initialized-driver.log"]["log"]
    assert "No environment runs on this driver" in envgen("doctor", input=log, status=1).stdout


def test_what_the_framework_itself_needs_is_left_to_its_own_caps(envgen):
    log = REPORTS["jax-wants-scipy-tril"]["log"]
    (arguments,) = make_commands(envgen.json("doctor", input=log, status=1)["findings"])
    assert "--pip" not in arguments


def test_an_old_numpy_is_asked_for_with_the_last_release_that_takes_it(envgen):
    assert "--jax 0.6 " in envgen("doctor", input=REPORTS["ml-dtypes-on-numpy-2"]["log"], status=1).stdout


@pytest.mark.parametrize(
    ("log", "cause", "hint"),
    [
        ('a.cu(6): error: no suitable conversion function from "const at::DeprecatedTypeProperties" to "c10::ScalarType" exists\n' + traceback(("torch/utils/cpp_extension.py", "run()"), error="RuntimeError: Error compiling objects for extension"), "framework-too-new", "--torch 2.5"),
        (traceback(("pip/_vendor/pyproject_hooks/x.py", "hook()"), error="ModuleNotFoundError: No module named 'torch'"), "build-tools-missing", "--no-build-isolation"),
        (traceback(("torch/x.py", "load()"), error='OSError: [WinError 126] Not found. Error loading "C:/torch/lib/fbgemm.dll"'), "msvc-runtime-missing", "2.4.1"),
        (traceback(("torch/x.py", "load()"), error="OSError: Could not load this library: C:/torchcodec/libtorchcodec_core8.dll"), "companion-mismatch", "ffmpeg"),
        (traceback(error="RuntimeError: cuBLAS failed with status CUBLAS_STATUS_NOT_SUPPORTED"), "gpu-too-new", "float16"),
        (traceback(("tensorflow/x.py", "f()"), error="AttributeError: 'builtin_function_or_method' object has no attribute '_tf_api_names'"), "numpy-too-new", "numpy<2.6"),
        ("OMP: Error #15: Initializing libiomp5md.dll, but found libiomp5md.dll already initialized.", "library-shadowed", "MKL_THREADING_LAYER"),
        ("Process finished with exit code -1066598273 (0xC06D007F)", "library-shadowed", "Activate"),
    ],
    ids=lambda value: value[-24:],
)  # fmt: skip
def test_builds_and_compiled_libraries(envgen, log, cause, hint):
    finding = envgen.json("doctor", "--gpu", "t4", input=log, status=1)["findings"][0]
    assert finding["code"] == cause
    assert hint in finding["fix"]
