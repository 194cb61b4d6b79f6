"""On Windows, a hint for Linux comes with the steps to WSL2."""

import pytest

from envgen.cli.hints import with_wsl_steps
from envgen.model import shells
from envgen.model.codes import ProjectCode
from envgen.model.findings import Finding


@pytest.fixture
def on_windows(monkeypatch):
    monkeypatch.setattr("envgen.cli.hints._on_windows", lambda: True)
    monkeypatch.setattr(shells, "users_shell", lambda: shells.Shell.CMD)


def hints(envgen, *options):
    return envgen.json("make", "--gpu", "rtx5070", "--no-lock", *options, status=1)["findings"][0]["fix"].splitlines()


def test_an_rtx_5070_is_shown_the_way_to_wsl(envgen, on_windows):
    lines = hints(envgen, "--platform", "win-64")
    there = lines[lines.index("wsl --install") + 2 :]
    assert there
    assert there == [line for line in lines if "--platform linux-64" in line]


def test_on_linux_hints_stay_plain(envgen):
    assert "wsl --install" not in hints(envgen, "--platform", "win-64")


def test_a_folder_that_is_meant_for_linux_needs_no_wsl(envgen, on_windows):
    assert "wsl --install" not in hints(envgen, "--platform", "linux-64", "--tensorflow", "2.4")


def test_paths_and_quotes_are_wsls(on_windows):
    fix = r'envgen make --platform linux-64 --from "C:\a b\c" --output "x\y" --pip "a!=1"'
    once = with_wsl_steps(Finding(ProjectCode.FILE_ERROR, "error", "", fix))
    last = once.fix.splitlines()[-1]
    assert last == """envgen make --platform linux-64 --from "/mnt/c/a b/c" --output x/y --pip 'a!=1'"""
    assert with_wsl_steps(once) == once
