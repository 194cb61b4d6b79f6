"""What doctor tells the user to do: in the environment that they have, after a build, and for their own bugs."""

import pytest

from tests.diagnose.test_doctor_cases import make_commands, traceback

NO_CUDA = traceback(("torch/cuda/__init__.py", "f()"), error="AssertionError: Torch not compiled with CUDA enabled")
GAVE_UP = "ninja: build stopped: subcommand failed.\n" + traceback(
    ("torch/utils/cpp_extension.py", "run()"), error="RuntimeError: Error compiling objects for extension"
)


def first(envgen, log, *options):
    return envgen.json("doctor", *options, input=log, status=1)["findings"][0]


def test_pip_comes_first_with_a_build_for_the_card_the_driver_and_the_python(envgen):
    finding = first(
        envgen, "torch==2.8.0\n" + NO_CUDA, "--gpu", "gtx1080", "--platform", "win-64", "--driver", "566.36"
    )
    uninstall, install, _, make = finding["fix"].splitlines()
    assert uninstall == "python -m pip uninstall -y torch torchvision torchaudio"
    assert install.startswith("python -m pip install torch==2.8.0 torchvision==0.23.0 torchaudio==2.8.0 --index-url ")
    assert install.endswith("/cu126")
    assert "--platform win-64" in make


def test_a_build_for_an_unknown_driver_says_which_it_needs(envgen):
    assert "needs driver 5" in first(envgen, NO_CUDA, "--gpu", "rtx5090")["fix"]


def test_with_no_card_no_build_is_guessed(envgen):
    fix = first(envgen, NO_CUDA)["fix"]
    assert "pip install" not in fix
    assert "give doctor --gpu" in fix


@pytest.mark.parametrize(
    ("log", "platform", "command"),
    [
        ("tensorflow==2.10.1\nCould not load dynamic library 'cudnn64_8.dll'", "win-64", "conda install -c conda-forge cudatoolkit=11.2 cudnn=8.1"),
        ("tensorflow==2.19.1\nCannot dlopen some GPU libraries", "linux-64", 'python -m pip install "tensorflow[and-cuda]==2.19.1"'),
        ("jax==0.6.2\na CUDA-enabled jaxlib is not installed", "linux-64", 'python -m pip install "jax[cuda12]==0.6.2"'),
    ],
)  # fmt: skip
def test_the_other_frameworks_get_their_own_commands(envgen, log, platform, command):
    finding = first(envgen, log, "--gpu", "rtx3080", "--platform", platform)
    assert finding["fix"].startswith(command)
    assert platform in make_commands([finding])[0]


@pytest.mark.parametrize(
    ("lines", "code", "words"),
    [
        ("/usr/local/cuda-11.8/include/crt/host_config.h:132:2: error: #error -- unsupported GNU version!\n/usr/include/c++/13/cmath", "build-tools-missing", "gcc up to 11, and this is gcc 13"),
        ('C:\\VC\\Tools\\MSVC\\14.41.34120\\bin\\cl.exe\nC:\\CUDA\\v12.1\\include\\crt/host_config.h(153): fatal error C1189: #error:  -- unsupported Microsoft Visual Studio version!', "build-tools-missing", "this is MSVC 19.41"),
        ("/usr/local/cuda-12.4/bin/nvcc -c a.cu\nnvcc fatal   : Unsupported gpu architecture 'compute_120'", "gpu-too-new", "That needs CUDA 12.8"),
        ("a.h:7:10: fatal error: cusparse.h: No such file or directory", "build-tools-missing", "lacks the header cusparse.h"),
        ('a.cu(90): error: identifier "FLT_MAX" is undefined\na.cu(95): error: expected a ";"', "undetermined", "FLT_MAX"),
    ],
    ids=lambda value: value[-20:],
)  # fmt: skip
def test_the_telling_line_is_found_in_a_long_build_log(envgen, lines, code, words):
    warnings = "a.cu(3): warning #177-D: variable was declared but never referenced\n" * 5000
    finding = first(envgen, f"error: subprocess-exited-with-error\n{warnings}{lines}\n{warnings}{GAVE_UP}")
    assert finding["code"] == code
    assert words in str(finding)
    assert "expected a" not in str(finding)


def test_nvcc_against_torch_names_both_versions(envgen):
    error = "RuntimeError:\nThe detected CUDA version (12.3) mismatches the version that was used to compile\nPyTorch (11.8)."
    assert "CUDA 12.3, but PyTorch was built with CUDA 11.8" in first(envgen, traceback(error=error))["message"]


def test_build_isolation_names_the_package(envgen):
    log = traceback(
        ("pip/_vendor/pyproject_hooks/x.py", "hook()"), error="ModuleNotFoundError: No module named 'torch'"
    )
    log += "ERROR: Failed to build 'mamba_ssm' when getting requirements to build wheel\n"
    assert "pip install --no-build-isolation mamba-ssm" in first(envgen, log)["fix"]


def test_an_extension_with_no_code_for_the_card_is_not_the_frameworks_fault(envgen):
    error = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
    finding = first(envgen, traceback(("raster/__init__.py", "_C.rasterize(*args)"), error=error), "--gpu", "rtx4090")
    assert finding["code"] == "extension-lacks-code"
    assert "TORCH_CUDA_ARCH_LIST=8.9" in finding["fix"]


@pytest.mark.parametrize(
    ("link", "last"),
    [
        ("During handling of the above exception, another exception occurred:", "KeyError: 'state'"),
        ("The above exception was the direct cause of the following exception:", "FileNotFoundError: no model"),
        ("", "RuntimeError: Engine core initialization failed. See root cause above."),
    ],
)
def test_the_cause_is_found_earlier_in_a_chain(envgen, link, last):
    cause = traceback(("torch/x.py", "f()"), error="torch.OutOfMemoryError: CUDA out of memory.")
    assert first(envgen, f"{cause}\n{link}\n\n{traceback(error=last)}")["code"] == "gpu-memory-exhausted"


def test_a_missing_file_that_was_handled_is_not_the_cause(envgen):
    handled = traceback(error="FileNotFoundError: [Errno 2] No such file or directory: 'cache.pkl'")
    log = f"{handled}\nDuring handling of the above exception, another exception occurred:\n\n"
    assert first(envgen, log + traceback(error="KeyError: 'label'"))["code"] == "undetermined"


@pytest.mark.parametrize(
    ("before", "package", "error", "code", "words"),
    [
        ("", "torch", "RuntimeError: CUDA error: device-side assert triggered", "code-error", "Labels must run"),
        ("Indexing.cu:1289: Assertion `srcIndex < srcSelectDimSize` failed.", "torch", "RuntimeError: CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`", "code-error", "token ids"),
        ("Could not load library libcudnn_cnn_train.so.8. Error: /usr/local/cuda/lib64/libcudnn_cnn_train.so.8: undefined symbol: _ZN5cudnn", "torch", "RuntimeError: GET was unable to find an engine to execute this computation", "library-shadowed", "LD_LIBRARY_PATH"),
        ("", "torch", "ImportError: /usr/lib/x86_64-linux-gnu/libcuda.so.1: file too short", "driver-damaged", "reinstall the NVIDIA driver"),
        ("C:\\app\\python.exe main.py --win_amd64", "", "ModuleNotFoundError: No module named 'triton'", "no-wheel-for-platform", "triton-windows"),
        ("", "xformers", "NotImplementedError: No operator found\n    xFormers wasn't build with CUDA support", "extension-abi-mismatch", "same index"),
        ("", "bitsandbytes", "RuntimeError: CUDA Setup failed despite GPU being available.", "cuda-libraries-not-found", "--upgrade --no-deps bitsandbytes"),
        ("", "vllm", "ImportError: libcudart.so.13: cannot open shared object file\ntorch==2.11.0+cu129", "extension-abi-mismatch", "--torch-backend=auto"),
        ("", "faster_whisper", "RuntimeError: Library cublas64_12.dll is not found or cannot be loaded", "cuda-libraries-not-found", "nvidia-cublas-cu12"),
        ("", "onnxruntime", "RuntimeError: Failed to create CUDAExecutionProvider. Require cuDNN 9.*", "cuda-libraries-not-found", "preload_dlls"),
        ("", "transformers", "ImportError: This tokenizer needs a library. Run: pip install sentencepiece", "module-missing", "pip install sentencepiece"),
        ("", "transformers", "ImportError: This tokenizer needs a library. Run: pip install sentencepeice", "undetermined", ""),
        ("", "", "UnicodeDecodeError: 'gbk' codec can't decode byte 0x80", "wrong-encoding", "PYTHONUTF8=1"),
    ],
    ids=lambda value: value[-20:],
)  # fmt: skip
def test_bugs_in_the_code_shadowed_libraries_and_add_ons(envgen, before, package, error, code, words):
    frames = [(f"{package}/x.py", "f()")] if package else []
    finding = first(envgen, f"{before}\n{traceback(*frames, error=error)}")
    assert finding["code"] == code
    assert words in finding["fix"]


def test_a_keyword_is_looked_up_in_the_releases(envgen, index):
    index.wheel("timm", "0.3.0", {"timm/__init__.py": "def create_model(name, drop_connect=0): pass"})
    index.wheel("timm", "0.4.0", {"timm/__init__.py": "def create_model(name): pass"})
    error = "TypeError: create_model() got an unexpected keyword argument 'drop_connect'"
    log = traceback(error=error).replace("main()", "timm.create_model('a', drop_connect=0.2)")
    assert first(envgen, log)["fix"].startswith('python -m pip install "timm<0.4"')
    assert first(envgen, log.replace("drop_connect", "dorp_connect"))["code"] == "undetermined"
