"""Runs the probe in an environment's own Python. A crash or a hang there becomes an observation here."""

import json
import os
import signal
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from envgen import resources
from envgen.host.process import BEAT_SECONDS, Child, started
from envgen.install.activation import activated
from envgen.model.records import frozen

Step = dict[str, Any]  # One that went wrong has "failure", and "hung" if it never ended.

PROBE = resources.PACKAGE / "runtime" / "probe.py"
DEFAULT_SECONDS = 90
# An import may have to compile all of a framework's Python files first, on a network disk.
LONG_SECONDS = 300
LONG_STEPS = ("others", "load", "libraries", "training", "compiled", "import", "attributes", "simulations")
# Users are told that compiling PTX can take half an hour. It happens in whichever step first needs a kernel.
JIT_SECONDS = 3600
JIT_STEPS = ("register", "first_operation", "agreement", "training", "compiled")
POLL_SECONDS = 0.05
LOG_BYTES = 2**20
VARIABLES = {
    "PYTHONIOENCODING": "utf-8",
    "TF_CPP_MIN_LOG_LEVEL": "0",  # For the log lines that name a cause.
    "TORCHINDUCTOR_COMPILE_THREADS": "1",  # More would leave worker processes behind.
}
# The probe's own operations are written for the framework as it is. A project's names are seen as its code sees them.
# They need no card, and some libraries compute when they are imported.
_NO_CARD = {"JAX_PLATFORMS": "cpu"}
TASK_VARIABLES = {"framework": {"ENVGEN_TF1": "0"}, "names": _NO_CARD, "simulations": _NO_CARD}
_DOING = {
    "others": "importing the other frameworks",
    "load": "importing",
    "first_operation": "running the first operation",
    "training": "training",
    "compiled": "compiling a training step",
    "syntax": "looking up the project's names",
}


@frozen()
class ProbeRun:
    steps: dict[str, Step]
    log: str = ""

    def on_each_card(self, name: str) -> dict[int, Step]:
        """The results of a computing step, by the number of the card."""
        numbered = (key.partition(" ") for key in self.steps)
        return {int(number): self.steps[f"{name} {number}"] for step, _, number in numbered if step == name}


@frozen(kw_only=True)
class Probe:
    """A Python to examine, and how long to wait for it."""

    python: Path
    timeout: float | None = None  # For every step, in place of the usual limits.
    allow_jit: bool = False
    project: Path | None = None  # A directory from which nothing may be imported.
    progress: Callable[[str], None] = lambda text: None

    def run(self, task: str, settings: Mapping[str, object], context: str = "") -> ProbeRun:
        """runtime/probe.py has the tasks. `context` starts each line of progress."""
        variables = self.variables | TASK_VARIABLES.get(task, {})
        # Its directory is an empty one, for what some packages write when they are imported.
        with tempfile.TemporaryDirectory(prefix="envgen-", ignore_cleanup_errors=True) as scratch:
            results, orders, log = (Path(scratch, name) for name in ("results", "settings", "log"))
            results.touch()
            orders.write_text(json.dumps({"task": task, "project": str(self.project or ""), **settings}))
            command = [self.python, PROBE, results, orders]
            with (
                log.open("wb") as output,
                started(command, env=variables, cwd=Path(scratch), stdout=output) as child,
            ):
                steps = self._watch(child, results, context)
            with log.open("rb") as written:
                return ProbeRun(steps, written.read(LOG_BYTES).decode(errors="replace"))

    def limit(self, step: str) -> float:
        """In seconds."""
        if self.timeout:
            return self.timeout
        if self._may_compile_kernels(step):
            return JIT_SECONDS
        return LONG_SECONDS if _kind(step) in LONG_STEPS else DEFAULT_SECONDS

    def _may_compile_kernels(self, step: str) -> bool:
        return self.allow_jit and _kind(step) in JIT_STEPS

    @cached_property
    def variables(self) -> dict[str, str]:
        """As activation sets them."""
        folder = self.python.parent
        prefix = folder if (folder / "conda-meta").is_dir() else folder.parent
        variables = dict(os.environ)
        if active_prefix() != prefix.resolve():
            variables["PATH"] = os.pathsep.join([str(folder), variables.get("PATH", os.defpath)])
            if (prefix / "conda-meta").is_dir():
                variables = activated(prefix)
        for name in ("PYTHONHOME", "PYTHONSAFEPATH"):
            variables.pop(name, None)
        if "PYTHONPATH" in variables:
            variables["PYTHONPATH"] = self._outside_the_project(variables["PYTHONPATH"])
        if variables.get("JAX_PLATFORMS") and "cpu" not in variables["JAX_PLATFORMS"]:
            variables["JAX_PLATFORMS"] += ",cpu"  # The card is compared with it, and stays the default.
        return variables | VARIABLES

    def _outside_the_project(self, search_path: str) -> str:
        """Python runs a sitecustomize.py from there before the probe can stop it."""
        folders = [Path(folder).resolve() for folder in search_path.split(os.pathsep) if folder]
        kept = [folder for folder in folders if not (self.project and folder.is_relative_to(self.project))]
        return os.pathsep.join(map(str, kept))

    def _watch(self, child: Child, results: Path, context: str) -> dict[str, Step]:
        steps: dict[str, Step] = {}
        running, since, beats, read = "start", time.monotonic(), 0, 0
        while True:
            status = child.poll()
            for line in results.read_bytes()[read:].split(b"\n")[:-1]:
                read += len(line) + 1
                record = json.loads(line)
                if record["value"] is not None:
                    steps[record["step"]] = record["value"]
                    continue
                running, since, beats = record["step"], time.monotonic(), 0
                if doing := _DOING.get(_kind(running)):
                    self.progress(f"{context}: {doing}" if context else doing)
            if status is not None:
                return steps | {running: steps.get(running) or {"failure": f"Python {_ending(status)}"}}
            waited, limit = time.monotonic() - since, self.limit(running)
            if waited > limit:
                hung = {"failure": f"no answer within {limit:g} seconds", "hung": True}
                return steps | {running: steps.get(running) or hung}
            if waited > (beats + 1) * BEAT_SECONDS:
                beats += 1
                self.progress(self._still_waiting(running, waited))
            time.sleep(POLL_SECONDS)

    def _still_waiting(self, step: str, waited: float) -> str:
        text = f"  still waiting, {waited:.0f} of at most {self.limit(step):g} seconds."
        if self._may_compile_kernels(step):
            text += " The driver may be compiling kernels, which can take half an hour."
        return text


def _kind(step: str) -> str:
    """Its name without the card or the module."""
    return step.partition(" ")[0]


def _ending(status: int) -> str:
    names = {-number.value: number.name for number in signal.Signals}
    return f"crashed with {names[status]}" if status in names else f"exited with status {status}"


def active_prefix() -> Path | None:
    """The environment that this shell has activated."""
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    return Path(active).resolve() if active else None
