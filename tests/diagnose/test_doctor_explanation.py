"""doctor's answer as data, which `envgen try` acts on."""

import pytest

from envgen.diagnose.doctor.explanation import Blame, SuggestedFix, explain_failure
from envgen.releases.lookup import Lookup
from envgen.resolve.request import Request
from tests.diagnose.test_doctor_cases import traceback

INSTALLED = {"numpy": "1.26.4", "torch": "2.6.0", "timm": "1.0.3", "PyYAML": "6.0.1", "pandas": "2.2.0"}


@pytest.fixture
def explain(matrix, tmp_path):
    (tmp_path / "train.py").write_text("import yaml\nfrom timm.data import Mixup\n")

    def explain(output, gpu="t4", offline=True, **installed):
        request = Request(gpus=(gpu,), platform="linux-64")
        return explain_failure(
            matrix, output, installed=INSTALLED | installed, python="3.9", request=request, project=tmp_path,
            lookup=Lookup(offline=offline),
        )  # fmt: skip

    return explain


@pytest.mark.parametrize(
    ("error", "suggestion"),
    [
        ("AttributeError: module 'numpy' has no attribute 'float'", SuggestedFix(pip=("numpy<1.24",))),
        ("ModuleNotFoundError: No module named 'sklearn'", SuggestedFix(pip=("scikit-learn",))),
        ("ModuleNotFoundError: No module named 'jax'", SuggestedFix(pip=("jax",))),
        ("ModuleNotFoundError: No module named 'labtools'", SuggestedFix(module="labtools")),
        ("ImportError: libGL.so.1: cannot open shared object file: No such file or directory", SuggestedFix(conda=("libgl",))),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'ffmpeg'", SuggestedFix(conda=("ffmpeg",))),
        ("ModuleNotFoundError: No module named 'imp'", SuggestedFix(python="<3.12")),
        ("TypeError: unsupported operand type(s) for |: 'type' and 'NoneType'", SuggestedFix(python=">=3.10")),
        ("_pickle.UnpicklingError: In PyTorch 2.6, we changed the default value of the `weights_only` argument", SuggestedFix(pip=("torch<2.6",))),
    ],
)  # fmt: skip
def test_a_fault_of_the_environment_has_its_cure(explain, error, suggestion):
    answer = explain(traceback(error=error))
    assert (answer.blame, answer.suggested, answer.place, answer.line) == (
        Blame.ENVIRONMENT,
        (suggestion,),
        "train.py:1",
        error,
    )


@pytest.mark.parametrize(
    ("error", "blame"),
    [
        ("NameError: name 'modle' is not defined", Blame.PROJECT),
        ("RuntimeError: mat1 and mat2 shapes cannot be multiplied (4x8 and 9x2)", Blame.PROJECT),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'data/train.csv'", Blame.INPUT),
        ("urllib.error.URLError: <urlopen error [Errno -3] Temporary failure in name resolution>", Blame.INPUT),
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", Blame.MEMORY),
        ("RuntimeError: Found no NVIDIA driver on your system.", Blame.NEEDS_GPU),
        ("OSError: [Errno 28] No space left on device", Blame.MACHINE),
        ("KeyError: 'label'", Blame.UNKNOWN),
        ("IndexError: invalid index of a 0-dim tensor. Use `tensor.item()`", Blame.ENVIRONMENT),
    ],
)
def test_other_faults_have_none(explain, error, blame):
    answer = explain(traceback(error=error))
    assert (answer.blame, answer.suggested, answer.suspects) == (blame, (), ())


def test_a_cpu_build_that_was_asked_for_is_no_fault_of_the_environment(explain):
    output = traceback(error="AssertionError: Torch not compiled with CUDA enabled")
    assert explain(output, gpu="none").blame == Blame.NEEDS_GPU


def test_a_module_of_the_project_is_put_on_the_path_and_not_installed(explain, tmp_path):
    (tmp_path / "src" / "datasets").mkdir(parents=True)
    (tmp_path / "src" / "datasets" / "__init__.py").touch()
    answer = explain(traceback(error="ModuleNotFoundError: No module named 'datasets'"))
    assert answer.suggested == (SuggestedFix(variables={"PYTHONPATH": "src"}),)


def test_keras_2_has_two_cures(explain):
    output = traceback(("keras/x.py", "f()"), error="ValueError: Keras 3 only supports V3 `.keras` files")
    legacy = SuggestedFix(pip=("tf-keras",), variables={"TF_USE_LEGACY_KERAS": "1"})
    assert explain(output, tensorflow="2.17.0", keras="3.4.0").suggested == (SuggestedFix(pip=("keras<3",)), legacy)


@pytest.mark.parametrize(
    ("output", "suspects"),
    [
        (traceback(("timm/a.py", "f()"), ("yaml/b.py", "g()"), error="ValueError: bad"), ("pyyaml", "timm")),
        (traceback(error="TypeError: Mixup.__init__() got an unexpected keyword argument 'elementwise'"), ("timm",)),
        (traceback(error="TypeError: __init__() got an unexpected keyword argument 'a'").replace("main()", "Mixup(a=1)"), ("timm",)),
        (traceback(error="AttributeError: 'DataFrame' object has no attribute 'ix'"), ("pandas",)),
    ],
)  # fmt: skip
def test_an_unknown_fault_names_the_packages_to_try_earlier(explain, output, suspects):
    answer = explain(output)
    assert (answer.blame, answer.suspects) == (Blame.UNKNOWN, suspects)


def test_output_with_no_failure_gives_its_last_line(explain):
    answer = explain("Could not find cuda drivers on your machine\nPlease give --data\n")
    assert (answer.blame, answer.line) == (Blame.UNKNOWN, "Please give --data")


def test_wrong_arguments_are_not_the_environment(explain):
    assert explain("usage: train.py [-h]\ntrain.py: error: unrecognized arguments: --epoch 1\n").blame == Blame.PROJECT
