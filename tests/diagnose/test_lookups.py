"""doctor, check and verify on packages that no table knows."""

from pathlib import Path

import pytest

from tests.diagnose.test_doctor_cases import make_commands, traceback
from tests.diagnose.verify.conftest import install, prefix, stand_in  # noqa: F401

SITE = "/env/lib/python3.12/site-packages"
GONE = f"ImportError: cannot import name 'old' from 'hub' ({SITE}/hub/__init__.py)"
OLD_HUB = {"hub/__init__.py": "old = 1\nclass Frame:\n    def append(self): pass", "hub/gone.py": "x = 1"}
NEW_HUB = {"hub/__init__.py": "new = 1\nclass Frame:\n    def __getattr__(self, name): pass", "hub/sub.py": ""}
LIB = {"lib/__init__.py": "from hub import old"}


@pytest.fixture(autouse=True)
def releases(index):
    index.wheel("hub", "1.0", OLD_HUB, day="2020-01-01")
    index.wheel("hub", "2.0", NEW_HUB, day="2022-01-01")
    index.wheel("lib", "1.0", LIB, "hub")


def doctor(envgen, log, *options):
    return envgen.json("doctor", "--gpu", "t4", *options, input=log, status=1)["findings"]


@pytest.mark.parametrize(
    ("frames", "error", "code", "requirement"),
    [
        ([("lib/a.py", "from hub import old")], GONE, "package-too-new", "hub<2.0"),
        ([], GONE, "package-too-new", "hub<2.0"),
        ([], GONE.replace("old", "new"), "package-too-old", "hub>=2.0"),
        ([("lib/a.py", "from hub.gone import x")], "ModuleNotFoundError: No module named 'hub.gone'", "package-too-new", "hub<2.0"),
        ([("lib/a.py", "hub.old()")], "AttributeError: module 'hub' has no attribute 'old'", "package-too-new", "hub<2.0"),
        ([("lib/a.py", "hub.Frame.append()")], "AttributeError: type object 'Frame' has no attribute 'append'", "package-too-new", "hub<2.0"),
        ([("lib/a.py", "test()")], "ImportError: hub>=2.0 is required for this module, but found hub==1.0.", "package-too-old", "hub>=2.0"),
    ],
)  # fmt: skip
def test_doctor_gives_the_pip_command_first(envgen, frames, error, code, requirement):
    (finding,) = doctor(envgen, traceback(*frames, error=error))
    assert finding["code"] == code
    assert finding["fix"].startswith(f'python -m pip install "{requirement}"\n')
    (arguments,) = make_commands([finding])
    assert requirement in arguments


def test_an_objects_class_is_found_by_the_frame_that_raised(envgen):
    log = traceback(("hub/__init__.py", "pass"), error="AttributeError: 'Frame' object has no attribute 'append'")
    assert "hub<2.0" in doctor(envgen, log.replace("in run", "in __getattr__"))[0]["fix"]


@pytest.mark.parametrize(
    "log",
    [
        traceback(error=GONE) + "hub    1.0\n",  # That version has it.
        traceback(error=GONE.replace("old", "typo")),
        traceback(("lib/a.py", "hub.sub.f()"), error="AttributeError: module 'hub' has no attribute 'sub'"),
    ],
)
def test_no_range_where_the_version_may_not_be_the_cause(envgen, log):
    assert doctor(envgen, log)[0]["code"] == "undetermined"


@pytest.mark.parametrize(
    "log",
    [
        traceback(error="ImportError: cannot import name 'old' from 'hub' (/home/ada/secret/hub/__init__.py)"),
        traceback(error="ImportError: cannot import name 'load' from 'datasets' (/home/ada/secret/datasets.py)"),
        traceback(error="ModuleNotFoundError: No module named 'secret_model'"),
        traceback(error="AttributeError: module 'secret_model' has no attribute 'x'"),
        traceback(
            ("torch/serialization.py", "unpickler.load()"), error="ModuleNotFoundError: No module named 'secret.net'"
        ),
    ],
)
def test_the_index_never_hears_of_the_users_own_modules(envgen, index, log):
    doctor(envgen, log)
    assert index.requests == []


def test_an_old_release_without_wheels_for_this_python_gets_no_pip_command(envgen, index):
    index.pages["hub"].clear()
    index.wheel("hub", "1.0", OLD_HUB, tag="cp38-cp38-manylinux1_x86_64")
    index.wheel("hub", "2.0", NEW_HUB)
    (finding,) = doctor(envgen, traceback(("torch/a.py", "pass"), ("lib/a.py", "pass"), error=GONE))
    assert "pip install" not in finding["fix"]
    assert "--python 3.8" in finding["fix"]


def test_offline_and_with_a_failing_index_doctor_says_what_it_could_not_check(envgen, index):
    assert [finding["code"] for finding in doctor(envgen, traceback(error=GONE), "--offline")] == [
        "undetermined",
        "not-looked-up",
    ]
    assert index.requests == []
    index.status = 503
    assert "HTTP 503" in doctor(envgen, traceback(error=GONE))[1]["message"]


def check(envgen, lines, *options, code=""):
    Path("requirements.txt").write_text(f"torch==2.6.0\n{lines}\n")
    Path("train.py").write_text(code)
    return envgen.json("check", ".", "--gpu", "t4", "--platform", "linux-64", *options, status=None)["findings"]


@pytest.mark.parametrize(
    ("lines", "is_broken"), [("lib==1.0", True), ("lib==1.0\nhub==2.0", True), ("lib==1.0\nhub<2", False)]
)
def test_check_reports_a_neighbour_that_a_pin_cannot_import(envgen, lines, is_broken):
    found = [(finding["code"], finding["severity"], '"hub<2.0"' in finding["fix"]) for finding in check(envgen, lines)]
    assert found == [("package-too-new", "error", True)] * is_broken


def test_check_reports_a_name_of_any_listed_package(envgen, index):
    finding = check(envgen, "hub", code="import private_tool\nfrom hub import old\n")[0]
    assert (finding["code"], finding["line"]) == ("name-gone", 2)
    assert "private-tool" not in index.packages_asked


def test_check_reports_a_module_that_is_gone_though_the_package_makes_names_on_demand(envgen, index):
    index.wheel("hub", "3.0", {"hub/__init__.py": "def __getattr__(name): return load(name)"}, day="2023-01-01")
    finding = check(envgen, "hub", code="from hub.gone import x\n")[0]
    assert (finding["code"], finding["fix"].splitlines()[0]) == ("name-gone", 'Ask for "hub<2.0"')


def test_check_does_not_judge_a_torchvision_that_pip_would_not_take(envgen, index):
    index.wheel("torch", "2.6.0", {"torch/__init__.py": ""}, day="2020-01-01")
    index.wheel("torch", "2.9.0", {"torch/__init__.py": "fake = 1"}, day="2025-01-01")
    index.wheel(
        "torchvision", "0.24.0", {"torchvision/__init__.py": "from torch import fake"}, "torch>=2.9", day="2025-01-01"
    )
    index.wheel("models", "1.0", {"models/__init__.py": ""}, "torchvision")
    assert [finding["message"] for finding in check(envgen, "models==1.0") if "imports" in finding["message"]] == []


@pytest.mark.parametrize(("name", "releases"), [("container_abcs", "torch<1.9"), ("string_classes", "torch<2.0")])
def test_doctor_gives_the_range_of_the_name_and_not_only_of_its_module(envgen, name, releases):
    frame = ("timm/models/layers/helpers.py", f"from torch._six import {name}")
    finding = doctor(envgen, traceback(frame, error="ModuleNotFoundError: No module named 'torch._six'"))[0]
    assert f"which only {releases} has" in finding["message"]


def test_check_offline_asks_nothing(envgen, index):
    assert [finding["code"] for finding in check(envgen, "lib==1.0", "--offline")] == ["not-looked-up"]
    assert index.requests == []


def test_a_projects_own_index_is_asked_only_with_consent(envgen, index):
    lines = f"--index-url {index.url}/theirs\nlib==1.0"
    assert "not-looked-up" in [finding["code"] for finding in check(envgen, lines)]
    assert index.requests == []
    assert check(envgen, lines, "--trust")[0]["code"] == "package-too-new"
    assert "/theirs/lib/" in index.requests


@pytest.mark.parametrize(("tail", "codes"), [("", ["unpinned"]), ("@v1.2", [])])
def test_a_moving_checkout_beside_fixed_versions_is_a_warning(envgen, tail, codes):
    findings = check(envgen, f"hub==1.0\nlib==1.0\ngit+https://example.org/a/b.git{tail}")
    assert [finding["code"] for finding in findings if finding["severity"] != "note"] == codes


@pytest.mark.parametrize("is_patched", [False, True])
def test_verify_reports_the_same_bound_once_the_import_has_really_failed(envgen, stand_in, is_patched):  # noqa: F811
    install(stand_in, "hub-2.0", NEW_HUB)
    install(stand_in, "lib-1.0", {"lib/__init__.py": ""} if is_patched else LIB)
    findings = envgen.json("verify", "--prefix", stand_in, "--gpu", "none")["findings"]
    assert ['"hub<2.0"' in finding["fix"] for finding in findings if finding["code"] == "package-too-new"] == [True] * (
        not is_patched
    )
