"""Follows the hint of every refusal that a test provokes, in a copy of the project as it was at that moment."""

import contextlib
import json
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

from envgen.cli import main

MOST_STEPS = 2
# Their state is in the project's directory, so a copy of it is the same situation. Others have tests of their own.
FOLLOWED = ("make", "add", "remove", "init")
PLACEHOLDER = re.compile(r"\b(NAME|FOLDER|VERSION|ADDRESS|SPEC|FILE)\b")


@dataclass(frozen=True)
class Refusal:
    message: str
    command: str  # The first one of its hint. Empty where the hint is in words.


def refusal_in(result):
    """The last error of a command's output, as JSON or as text."""
    if result.stdout.startswith("{"):
        errors = [finding for finding in json.loads(result.stdout)["findings"] if finding["severity"] == "error"]
        message, fix = (errors[-1]["message"], errors[-1]["fix"]) if errors else ("", "")
    else:
        last_error = re.split(r"\n(?:note|warning): ", result.output.rpartition("error: ")[2])[0]
        message, _, fix = last_error.partition("\nhint:")
    lines = [line.strip().rpartition(": envgen ") for line in fix.splitlines()]
    lines = [f"envgen {rest}" if introduction else rest for introduction, _, rest in lines]
    commands = [line for line in lines if line.startswith("envgen ") and not PLACEHOLDER.search(line)]
    return Refusal(" ".join(message.split()), commands[0] if commands else "")


def follow(refusal, *, may_lock):
    """Asserts that the hints lead to a command that succeeds, in two steps and past no refusal twice."""
    seen = [refusal]
    for _ in range(MOST_STEPS):
        arguments = shlex.split(seen[-1].command)[1:]
        if not may_lock and arguments[0] in ("make", "add", "remove") and "--no-lock" not in arguments:
            arguments.append("--no-lock")
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        if result.exit_code == 0:
            return
        following = refusal_in(result)
        trail = "\n".join([*(f"{step.message}\n$ {step.command}" for step in seen), result.output])
        assert following.message not in [step.message for step in seen], f"The hints go in a circle:\n{trail}"
        assert following.command, f"The hints end nowhere:\n{trail}"
        seen.append(following)
    raise AssertionError(f"The hints take more than {MOST_STEPS} steps:\n{trail}")


class Refusals:
    """Those of one test. They are followed after it, so that the test sees nothing of that."""

    def __init__(self, scratch):
        self.scratch, self.copies = scratch, {}

    def note(self, arguments, result):
        if result.exit_code != 1 or arguments[0] not in FOLLOWED:
            return
        refusal = refusal_in(result)
        if refusal.command and refusal not in self.copies and Path.cwd().is_relative_to(self.scratch.parent):
            self.copies[refusal] = self.scratch / str(len(self.copies)) / Path.cwd().name
            shutil.copytree(Path.cwd(), self.copies[refusal], symlinks=True)

    def follow_all(self):
        """Without locks. Whether the test's small mirror has a hinted stack says nothing of the hint."""
        for refusal, copy in self.copies.items():
            with contextlib.chdir(copy):
                follow(refusal, may_lock=False)
