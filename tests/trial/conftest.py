"""Small projects, and an index whose packages can really be imported."""

import sys
from pathlib import Path

import pytest

from envgen.model.wheel import build_wheel
from tests.mirror import OLD

TRY = ("try", "--gpu", "rtx3080")
PROCESS = [sys.executable, "-m", "envgen", *TRY, "--"]
COUNTED = "open('runs', 'a').write('x')\n"  # At the top of a script, for `runs`.


def offer(mirror, name, version, files, *requires):
    metadata = "".join(f"Requires-Dist: {text}\n" for text in requires)
    wheel = build_wheel(name, version, files, metadata)
    mirror._offer("simple", name, wheel.file, wheel.data, OLD)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def runs():
    return len(Path("runs").read_text()) if Path("runs").exists() else 0


@pytest.fixture
def index(envgen, mirror):
    """The project lists TensorFlow. `tabulate` has lost a name, in a way that only running it shows."""
    for name in ("tensorflow", "tensorflow-gpu"):
        mirror.projects.pop(f"/simple/{name}/")
        offer(mirror, name, "2.10.1", {"tensorflow/__init__.py": "__version__ = '2.10.1'\n"})
    offer(mirror, "tabulate", "0.8.0", {"tabulate.py": "def old(): pass\n"})
    offer(mirror, "tabulate", "0.9.0", {"tabulate.py": "def new(): pass\n"})
    for name in ("addict", "fire", "ftfy", "toml", "toolz", "regex", "emoji"):
        offer(mirror, name, "1.0", {f"{name}.py": ""})
    write({"requirements.txt": "tensorflow==2.10.1\n"})
    return mirror
