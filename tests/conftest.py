import json
import os
import re
import signal
import threading
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from envgen.cli import main
from envgen.facts.matrix import load_matrix
from envgen.host.indexes import search_order
from envgen.host.signals import STOP_SIGNALS
from tests import programs
from tests.hints import Refusals
from tests.mirror import Mirror

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"
AMPERE = Path("generated/ampere-tf2.10")


class Envgen:
    """Runs the real command in this process. Any traceback fails the test."""

    def __init__(self, refusals=None):
        self.refusals = refusals

    def __call__(self, *arguments, status=0, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert status is None or result.exit_code == status, result.output
        if self.refusals:
            self.refusals.note(arguments, result)
        return result

    def json(self, *arguments, **options):
        # After `try`, the last words belong to the project's command.
        where = 1 if arguments[0] == "try" else len(arguments)
        return json.loads(self(*arguments[:where], "--json", *arguments[where:], **options).stdout)

    def codes(self, *arguments, **options):
        return [f["code"] for f in self.json(*arguments, **options)["findings"] if f["severity"] != "note"]


def snapshot(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


@pytest.fixture(scope="session", autouse=True)
def children_hear_signals():
    """Under nohup or `&`, children inherit ignored signals, so a test that sends one would wait for ever.

    They do not inherit a handler, so one that does nothing leaves only this process deaf.
    """
    for number in STOP_SIGNALS:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(autouse=True)
def lookups_stay_on_loopback(monkeypatch):
    """doctor, check and verify ask the user's index. In a test that is the loopback one, or none."""

    def on_loopback():
        indexes = search_order()
        return [url for url in [*indexes.first, indexes.last or ""] if "127.0.0.1" in url]

    monkeypatch.setattr("envgen.releases.index.users_indexes", on_loopback)


@pytest.fixture(scope="session")
def matrix():
    return load_matrix()


@pytest.fixture
def envgen(tmp_path, monkeypatch, nvidia_smi):
    """In an empty directory, on a machine with no GPU."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    for name in ("CONDA_PREFIX", "VIRTUAL_ENV", "WSL_DISTRO_NAME", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    nvidia_smi("echo No devices were found; exit 6")
    return Envgen(Refusals(tmp_path / "refusals"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """After each test that passed, while its fixtures are still there, the hints that it met are followed."""
    result = yield
    envgen = item.funcargs.get("envgen")
    if envgen and envgen.refusals:
        envgen.refusals.follow_all()
    return result


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    """Installs a stand-in: a shell script, or rows of name, driver, PCI id and capability."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")

    def install(*rows, listing="", line_end="\n"):
        script = rows[0]
        if not isinstance(script, str):
            old, new = ("".join(", ".join(row[:count]) + line_end for row in rows) for count in (3, 4))
            rejection = """echo 'Field "compute_cap" is not a valid field to query.'; exit 2"""
            with_capability = f"printf '{new}'" if len(rows[0]) == 4 else rejection
            script = (
                f"""case "$1" in -L) echo '{listing}';; *compute_cap*) {with_capability};; *) printf '{old}';; esac"""
            )
        (tmp_path / "bin" / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / "nvidia-smi").chmod(0o755)

    return install


@pytest.fixture(scope="session")
def micromamba():
    return programs.micromamba()


@pytest.fixture
def mirror(tmp_path, monkeypatch, micromamba):
    """Every client is pointed at it through the user's ordinary settings, and at nothing else."""
    server = Mirror()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name in list(os.environ):
        if re.match(r"ENVGEN_|PIP_|UV_|XDG_(?!STATE)|CONDA_(?!EXE)|MAMBA_(?!EXE)|.*_PROXY$", name, re.IGNORECASE):
            monkeypatch.delenv(name)
    home = tmp_path / "home"
    (home / ".config" / "pip").mkdir(parents=True)
    (home / ".config" / "pip" / "pip.conf").write_text(
        f"[global]\nindex-url = {server.url}/simple\nextra-index-url =\n"
    )
    (home / ".condarc").write_text(
        f"channel_alias: {server.url}\nenvs_dirs: [{home / 'envs'}]\nremote_max_retries: 1\n"
    )
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("MAMBA_ROOT_PREFIX", str(home / "mamba"))
    # The user has a conda of their own.
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{micromamba.parent}")
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()
