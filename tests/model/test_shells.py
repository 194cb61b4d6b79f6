"""Hints in each shell's spelling. `make prove-windows` pastes them into Wine's cmd."""

import json
import subprocess
import sys

import pytest

from envgen.host.shell import nearest_shell
from envgen.install.activation import through_cmd
from envgen.model.shells import Shell, assignment, spelled

# A word, and its spelling for cmd, PowerShell 5.1 and PowerShell 7.
WORDS = [
    ("numpy==1.2", "numpy==1.2", "numpy==1.2", "numpy==1.2"),
    ("a>1,<2", '"a>1,<2"', '"a>1,<2"', '"a>1,<2"'),
    ("R&D ^ (é)", '"R&D ^ (é)"', '"R&D ^ (é)"', '"R&D ^ (é)"'),
    ("a!=1", '"a!=1"', '"a!=1"', '"a!=1"'),
    ("@x", '"@x"', '"@x"', '"@x"'),
    ("-x.y", "-x.y", '"-x.y"', '"-x.y"'),
    ("%PATH%", '^%"PATH"^%', '"%PATH%"', '"%PATH%"'),
    ("h/${T}/it's`", '"h/${T}/it\'s`"', "'h/${T}/it''s`'", "'h/${T}/it''s`'"),
    ('a; b<"3"', '"a; b<""3"""', "'a; b<\\\"3\\\"'", "'a; b<\"3\"'"),
    (r"\\host\share", r'"\\host\share"', r'"\\host\share"', r'"\\host\share"'),
    ("C:\\a b\\", '"C:\\a b\\\\"', '"C:\\a b\\\\"', '"C:\\a b\\"'),
    ("“a” ’", '"“a” ’"', "'“a” ’’'", "'“a” ’’'"),
    ("", '""', "'\"\"'", '""'),
]


@pytest.mark.parametrize(("word", "cmd", "old", "new"), WORDS)
def test_spelling_for_windows(word, cmd, old, new):
    shells = (Shell.CMD, Shell.WINDOWS_POWERSHELL, Shell.POWERSHELL)
    assert [spelled([word], shell) for shell in shells] == [cmd, old, new]


def test_a_posix_shell_passes_every_word_unchanged():
    words = [row[0] for row in WORDS]
    line = spelled([sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))", *words], Shell.POSIX)
    assert json.loads(subprocess.check_output(["sh", "-c", line])) == words


def test_powershell_is_told_to_run_a_quoted_program():
    assert spelled([r"C:\my env\python.exe", "-V"], Shell.POWERSHELL) == r'& "C:\my env\python.exe" -V'
    assert spelled(["a<2"], Shell.POWERSHELL) == '"a<2"'


def test_variables():
    assert [assignment("A", "8.6;9.0", shell) for shell in (Shell.POSIX, Shell.CMD, Shell.POWERSHELL)] == [
        'export A="8.6;9.0"',
        'set "A=8.6;9.0"',
        "$env:A = '8.6;9.0'",
    ]


@pytest.mark.parametrize(
    ("parents", "shell"),
    [
        ("envgen.exe|cmd.exe /K activate.bat|pwsh.exe", Shell.CMD),
        ("envgen.exe|PowerShell.exe|cmd.exe", Shell.WINDOWS_POWERSHELL),
        ("cmd.exe /C python.bat|pwsh.exe", Shell.POWERSHELL),
        ("python.exe|bash.exe|cmd.exe", Shell.POSIX),
        ("explorer.exe", Shell.CMD),
    ],
)
def test_the_nearest_shell_that_can_be_typed_into_counts(parents, shell):
    assert nearest_shell(parent.split() for parent in parents.split("|")) == shell


def test_a_hint_follows_the_shell(envgen, monkeypatch):
    monkeypatch.setenv("ENVGEN_SHELL", "cmd")
    report = envgen.json(
        "make", "--gpu", "rtx3080", "--tensorflow", "1.15", "--pip", "tqdm!=4.1", "--no-lock", status=1
    )
    assert '--pip "tqdm!=4.1"' in report["findings"][0]["fix"]


def test_a_batch_file_gets_each_word_as_one_piece():
    line = through_cmd([r"C:\R&D\t.bat", r"a\b", "x=1", "50%", 'a"&b'])
    assert line.endswith(r'''/c ""C:\R&D\t.bat" a\b "x=1" "50%%cd:~,%" "a""&b""''')
    with pytest.raises(OSError, match="line break"):
        through_cmd(["t.bat", "a\nb"])
