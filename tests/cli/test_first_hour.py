"""What a new user types first. Each path ends in a result, or in a hint that leads to one."""

import shlex
from pathlib import Path

import pytest

from envgen.project.folder import Folder
from tests.conftest import AMPERE
from tests.hints import follow, refusal_in

MAKE = ("make", "--gpu", "rtx3080")


def test_make_ends_with_its_result_a_reason_and_one_next_step(envgen, mirror):
    lines = envgen(*MAKE).output.splitlines()
    assert len(lines) <= 10
    assert lines[-4].startswith(f"{AMPERE}: TensorFlow 2.10.1")
    assert "the last version that uses a GPU on both Linux and Windows" in lines[-2]
    assert lines[-1] == f"Next: envgen install {AMPERE}"


def test_make_from_fits_in_about_ten_lines_and_still_says_what_it_changed(envgen):
    Path("requirements.txt").write_text("tensorflow-gpu==2.2.0\nnumpy==1.18.5\ntqdm\nsix\npandas\n")
    Path("train.py").write_text("import tensorflow as tf\nimport yaml\n")
    short, full = (envgen(*MAKE, "--from", ".", "--no-lock", *more).output for more in ((), ("--verbose",)))
    assert short.startswith("generated/")
    assert "2.2.0" in short
    assert len(short.splitlines()) <= 12 < len(full.splitlines())


def test_a_card_that_windows_has_no_tensorflow_for_is_shown_both_ways(envgen):
    finding = envgen.json("make", "--gpu", "rtx5070", "--platform", "win-64", "--no-lock", status=1)["findings"][-1]
    assert "wsl --install" in finding["message"]
    here, in_wsl = finding["fix"].splitlines()
    assert "--platform win-64 --torch latest" in here
    assert "--platform linux-64" in in_wsl


def test_without_a_card_the_hint_keeps_all_that_was_typed(envgen, mirror):
    Path("requirements.txt").write_text("tensorflow==2.10.1\n")
    refusal = refusal_in(envgen("make", "--from", ".", "--pip", "rich>=13", "--cuda", "11.2", "--no-lock", status=1))
    assert set(shlex.split(refusal.command)) == {
        "envgen",
        "make",
        "--from",
        ".",
        "--pip",
        "rich>=13",
        "--no-lock",
        "--gpu",
        "none",
    }


@pytest.mark.parametrize(
    ("command", "meant"),
    [
        ((*MAKE, "--conda", "pandsa"), "pandas"),
        ((*MAKE, "--pip", "tqmd"), "tqdm"),
        (("add", "pandsa"), "pandas"),
        (("add", "rich"), "rich"),
    ],
)
def test_a_misspelt_package_leads_to_the_right_one(envgen, mirror, command, meant):
    if command[0] == "add":
        envgen(*MAKE)
    refusal = refusal_in(envgen(*command, status=1))
    assert "No such package exists" in refusal.message
    follow(refusal, may_lock=True)
    assert meant in {package.name for package in Folder(AMPERE).packages}


def test_add_in_an_empty_directory_names_the_first_step(envgen, nvidia_smi):
    nvidia_smi(("NVIDIA GeForce RTX 3080", "550.54.14", "0x220610DE", "8.6"))
    assert refusal_in(envgen("add", "tqdm", status=1)).command == "envgen make"


def test_a_hint_that_leads_back_fails_the_test(envgen):
    refusal = refusal_in(envgen("make", "--gpu", "rtx5090", "--torch", "2.4", "--no-lock", status=1))
    with pytest.raises(AssertionError, match="circle"):
        follow(type(refusal)(refusal.message, "envgen make --gpu rtx5090 --torch 2.4"), may_lock=False)
