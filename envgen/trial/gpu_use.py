"""Whether a command computed on the GPU, from the notes that its Pythons left, and why not."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from envgen import runtime
from envgen.install.state import read_json_object
from envgen.model.codes import TrialCode
from envgen.model.findings import Finding
from envgen.model.records import frozen

WATCHER = Path(runtime.__file__).with_name("watch")


@frozen()
class GpuUse:
    was_used: bool | None  # None where no Python could tell.
    sees_a_card: bool = False  # A framework could have used one.
    is_hidden: bool = False  # CUDA_VISIBLE_DEVICES left no card.
    has_framework: bool = True


def watching(variables: Mapping[str, str], notes: Path) -> dict[str, str]:
    """The variables with which each Python leaves a note in that folder."""
    search_path = os.pathsep.join(filter(None, [str(WATCHER), variables.get("PYTHONPATH")]))
    return {**variables, "PYTHONPATH": search_path, "ENVGEN_TRY_NOTES": str(notes)}


def gpu_use_in(folder: Path) -> GpuUse:
    notes: list[Any] = [read_json_object(path) for path in folder.iterdir()]
    computing = [note for note in notes if note.get("frameworks")]
    answers = [answer for note in computing for answer in note["frameworks"].values()]
    if any(answer.get("used") for answer in answers):
        return GpuUse(was_used=True)
    if not answers:
        # A launcher may have left the only note, and started the real work without the watcher.
        return GpuUse(was_used=None, has_framework=not notes)
    if not all("used" in answer for answer in answers):
        return GpuUse(was_used=None)
    is_hidden = any(note["visible"] is not None and note["visible"].strip() in ("", "-1") for note in computing)
    return GpuUse(was_used=False, sees_a_card=any(answer.get("sees") for answer in answers), is_hidden=is_hidden)


def verdict(use: GpuUse, *, cards: Sequence[str], is_for_the_cpu: bool, verify: str) -> Finding:
    """The last line after a command that succeeded. `cards` are this machine's, and `verify` is that command."""
    if use.was_used:
        return Finding(TrialCode.GPU_USED, "note", "The command succeeded, and it used the GPU.")
    if not cards:
        message = "The command succeeded on the CPU. The GPU was not used, because none was found on this machine."
        return Finding(TrialCode.GPU_NOT_USED, "note" if is_for_the_cpu else "warning", message)
    if use.was_used is None and not is_for_the_cpu:
        cause = "Its Python did not report." if use.has_framework else "It was not seen to import a framework."
        message = f"The command succeeded, but envgen cannot tell whether it used the GPU. {cause}"
        return Finding(TrialCode.GPU_USE_UNKNOWN, "warning", f"{message} Watch nvidia-smi while it runs.")

    if is_for_the_cpu:
        cause = "The environment was made with --gpu none."
    elif use.is_hidden:
        cause = "CUDA_VISIBLE_DEVICES hides the card. Your shell or the project sets that."
    elif use.sees_a_card:
        cause = (
            "The framework sees the card, but the code chose the CPU. Look for an option such as --cuda or --device."
        )
    else:
        cause = f"To see whether the framework can use the card, run: {verify}"
    message = f"The command succeeded, but on the CPU. The GPU ({cards[0]}) was not used. {cause}"
    return Finding(TrialCode.GPU_NOT_USED, "warning", message)
