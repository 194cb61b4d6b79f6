"""doctor on errors that a program has caught or cut off, and on those whose cause is only likely."""

import pytest

from tests.diagnose.test_doctor_cases import traceback
from tests.diagnose.test_doctor_fixes import first

SYMBOL = "/env/lib/python3.12/site-packages/fast/_C.so: undefined symbol: _ZN5torch3jit5parseEv"
CUT_OFF = 'Traceback (most recent call last):\n  File "app.py", line 3, in run\n    step()\n'
MODEL_CODE = '  File "/home/u/.cache/transformers_modules/lab/model.py", line 9, in forward\n    cache.used\n'


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (traceback(("painter/model.py", "self.fast"), ("torch/nn/module.py", "raise"), error="AttributeError: 'Net' object has no attribute 'fast'"), "another version of painter"),
        (CUT_OFF + MODEL_CODE + "AttributeError: 'Store' object has no attribute 'used'", "another version of transformers"),
        ("painter==2.3.1\n" + traceback(("painter/ui.py", "f(**options)"), error="TypeError: f() got an unexpected keyword argument 'js'"), 'pip install "painter<2.3"'),
        ("TypeError: load() missing 2 required positional arguments: 'a' and 'b'", "this is a bug in the project"),
        (traceback(error="ModuleNotFoundError: No module named 'studio.video'"), "update the program and its plug-ins"),
        (traceback(error="ImportError: cannot import name 'load_dataset' from 'datasets' (unknown location)"), "a folder named datasets"),
        (traceback(error="AttributeError: 'NoneType' object has no attribute 'shape'"), "was not found"),
        (traceback(("plots/__init__.py", "import _cext"), error="ImportError: DLL load failed while importing _cext: Not found."), "Visual C++"),
        (CUT_OFF, "cut off"),
        ("Using cached words-0.2.0.tar.gz (2 MB)\nerror: subprocess-exited-with-error\n" + CUT_OFF, "--only-binary words words"),
    ],
    ids=lambda value: value[-24:],
)  # fmt: skip
def test_a_likely_cause_is_told_and_not_claimed(envgen, log, words):
    finding = first(envgen, log)
    assert finding["code"] == "undetermined"
    assert words in finding["message"] + finding["fix"]


@pytest.mark.parametrize(
    ("log", "code"),
    [
        (traceback(error=f"ValueError: Cannot use the fast path: {SYMBOL}"), "extension-abi-mismatch"),
        (f"Error in step 3: Error while deserializing header: InvalidHeader\n{CUT_OFF}", "input-missing"),
        (f"!!! Exception in step 3 !!! cannot access local variable 'n' where it is not associated with a value\n{CUT_OFF}", "code-error"),
        ("Could not locate cudnn_ops_infer64_8.dll. Please make sure it is in your library path!", "cudnn-missing"),
        ("Fatal error in launcher: Unable to create process using 'D:\\old\\python.exe'", "installation-mixed"),
        (traceback(("peft/x.py", "f()"), error="ValueError: Target modules {'q'} not found in the base model."), "code-error"),
        (traceback(("torch/x.py", "f()"), error="RuntimeError: \"addmm_impl_cpu_\" not implemented for 'Half'"), "code-error"),
        (traceback(("torch/x.py", "f()"), error="RuntimeError: Error(s) in loading state_dict for Net:"), "input-missing"),
        (traceback(error="ModuleNotFoundError: No module named 'tqdm'") + CUT_OFF, "module-missing"),
        ("Building wheel for faces did not run successfully.\nexit code: 1\nerror: Microsoft Visual C++ 14.0 or greater is required.", "build-tools-missing"),
        (traceback(("conv/api.py", "import conv_cuda"), error="ImportError: libcudart.so.12: cannot open shared object file"), "extension-abi-mismatch"),
        ("AssertionError: OPS==2.2.0 is used but incompatible. Please install ops>=2.0.0rc4, <2.2.0.", "package-too-old"),
        (traceback(error="NameError: name '_C' is not defined"), "build-tools-missing"),
        (traceback(("keras/x.py", "f()"), error="ValueError: Unrecognized keyword arguments: ['batch_shape']"), "keras-mismatch"),
    ],
    ids=lambda value: value[-24:],
)  # fmt: skip
def test_the_cause_is_found(envgen, log, code):
    assert first(envgen, log)["code"] == code


def test_an_error_that_was_caught_and_logged_is_only_a_warning(envgen):
    (finding,) = envgen.json("doctor", input=f"WARNING Failed to load kernels with ImportError('{SYMBOL}')")["findings"]
    assert (finding["severity"], finding["code"], finding["line"]) == ("warning", "extension-abi-mismatch", 1)


def test_a_missing_option_is_no_fault_where_a_gpu_is_in_use(envgen):
    log = "Not using fast attention: No module named 'fast'\nCUDA available: True\n"
    assert envgen.json("doctor", input=log)["findings"][0]["code"] == "healthy"


def test_pips_list_of_versions_gives_the_newest_and_who_asks_for_more(envgen):
    log = (
        "ERROR: Could not find a version that satisfies the requirement zoo>=3 (from tuner) (from versions: 1.0, 2.1)\n"
        "ERROR: No matching distribution found for zoo>=3\n"
    )
    assert "is 2.1. Take a version of tuner" in first(envgen, log)["fix"]


def test_a_log_that_shows_no_platform_gets_none_in_its_hint(envgen):
    assert "--platform" not in first(envgen, "ERROR: No matching distribution found for torch==2.5.1")["fix"]


@pytest.mark.parametrize(("name", "is_served"), [("rnn.LSTMCell", True), ("factorization.KMeans", False)])
def test_tf1_is_hinted_only_for_the_parts_of_contrib_that_it_serves(envgen, name, is_served):
    log = f"Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n    x = tf.contrib.{name}(3)\nAttributeError: module 'tensorflow' has no attribute 'contrib'"  # fmt: skip
    finding = first(envgen, log, "--gpu", "t4")
    assert ("--tf1" in finding["fix"]) == is_served
    assert ("cannot bring" in finding["message"]) != is_served


def test_a_log_that_shows_no_framework_is_not_sent_to_wsl(envgen):
    log = "RuntimeError: CUDA error: device kernel image is invalid"
    assert "WSL2" not in first(envgen, log, "--gpu", "rtx5070", "--platform", "win-64")["fix"]
