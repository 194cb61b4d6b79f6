"""Locked folders on the loopback mirror, and envgen as a process of its own that can really be killed."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from envgen.model import seal
from envgen.model.wheel import build_wheel
from tests.conftest import snapshot
from tests.mirror import OLD

FOLDER = Path("generated/cpu-tf2.10")
PATIENCE_SECONDS = 120
# Builds a package with nothing to download, under the name and version that its pyproject.toml gives.
BACKEND = """
import os, tomllib, zipfile

def build(directory, files):
    project = tomllib.load(open("pyproject.toml", "rb"))["project"]
    stem = f"{project['name']}-{project['version']}"
    needs = "".join(f"Requires-Dist: {text}\\n" for text in project["dependencies"])
    files[f"{stem}.dist-info/METADATA"] = f"Metadata-Version: 2.1\\nName: {project['name']}\\nVersion: {project['version']}\\n{needs}"
    files[f"{stem}.dist-info/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files[f"{stem}.dist-info/RECORD"] = "".join(f"{name},,\\n" for name in [*files, f"{stem}.dist-info/RECORD"])
    with zipfile.ZipFile(f"{directory}/{stem}-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return f"{stem}-py3-none-any.whl"

def build_wheel(directory, *arguments, **options):
    return build(directory, {name: open(f"src/{name}").read() for name in os.listdir("src")})

def build_editable(directory, *arguments, **options):
    return build(directory, {os.listdir("src")[0] + ".pth": os.path.abspath("src")})
"""  # noqa: E501
_made = {}


@pytest.fixture
def make(envgen, mirror):
    """Makes FOLDER for a manifest's lines. Each lock is solved once, and later tests get it with their own port."""
    mirror.pip("tensorflow-cpu", "2.10.1", "numpy>=1.20", "protobuf>=3.9.2,<3.20", "gast<=0.4.0", "setuptools")

    def make(*lines):
        Path("envgen.toml").write_text("\n".join(['machines = [{gpu = "none"}]', *lines]))
        # Such a lock also depends on the test's own files, or on the port.
        if any(word in "".join(lines) for word in ("editable", "://")):
            envgen("make", "--trust")
            return
        if lines not in _made:
            envgen("make", "--update", "--trust")
            _made[lines] = mirror.url, snapshot(FOLDER)
        url, files = _made[lines]
        FOLDER.mkdir(parents=True, exist_ok=True)
        for path in FOLDER.iterdir():
            path.unlink()
        for path, data in files.items():
            is_lock = path.name == "conda-lock.yml"
            path.write_bytes(seal.sealed(data.decode().replace(url, mirror.url)).encode() if is_lock else data)
        mirror.requests.clear()

    return make


@pytest.fixture
def prefix(mirror):
    """Where FOLDER's environment goes when no place is named."""
    return Path.home() / "envs" / f"project-{FOLDER.name}"


def site_packages(prefix):
    return next(prefix.glob("lib/*/site-packages"))


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def offer_wheel(mirror, name, version, files, *requires):
    """A wheel with just those files."""
    wheel = build_wheel(name, version, files, "".join(f"Requires-Dist: {text}\n" for text in requires))
    mirror.projects[f"/simple/{name}/"] = [
        link for link in mirror.projects.get(f"/simple/{name}/", []) if wheel.file not in link
    ]
    mirror._offer("simple", name, wheel.file, wheel.data, OLD)


def follow(envgen, report, **options):
    """Runs the first command in the hint of a report's last finding."""
    command = re.search(r"(?:^|: )envgen (.*)$", report["findings"][-1]["fix"], re.MULTILINE)[1]
    return envgen.json(*shlex.split(command), **options)


def write_package(directory, name, *needs, version="1.0", tools=()):
    (directory / "src").mkdir(parents=True, exist_ok=True)
    (directory / "src" / f"{name}.py").write_text("answer = 42\n")
    (directory / "backend.py").write_text(BACKEND)
    (directory / "pyproject.toml").write_text(
        f'[build-system]\nrequires = {list(tools)}\nbuild-backend = "backend"\nbackend-path = ["."]\n'
        f'[project]\nname = "{name}"\nversion = "{version}"\ndependencies = {list(needs)}\n'
    )


def process(*arguments, **options):
    """envgen as a process of its own, run to its end."""
    command = [sys.executable, "-m", "envgen", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, **options)


@contextlib.contextmanager
def running(*arguments, **variables):
    """envgen beside the test. Whatever is left of it is killed at the end."""
    command = [sys.executable, "-m", "envgen", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes, env=os.environ | variables, start_new_session=True) as child:
        try:
            yield child
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def wait_for(holds):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Stall:
    """Holds back the mirror's answer for one file, until `over` is set."""

    def __init__(self, mirror, part_of_name):
        self.reached, self.over = threading.Event(), threading.Event()
        content = mirror.content

        def stalling(path):
            if part_of_name in path:
                self.reached.set()
                wait_for(lambda: self.over.is_set() or mirror.closing.is_set())
            return content(path)

        mirror.content = stalling
