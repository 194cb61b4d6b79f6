"""Codes of findings: `envgen try`."""

from envgen.model.codes.base import Code


class TrialCode(Code):
    """Trying a project's command"""

    COMMAND_FAILED = "command-failed", "The command failed, and envgen has no fix for it that is left to try"
    COMMAND_STOPPED = "command-stopped", "You stopped the command"
    FIX_ADDED = "fix-added", "A failed run showed that the environment needs this constraint"
    FIX_REJECTED = "fix-rejected", "A constraint could not be used, for the reason that is given"
    RUN_AGAIN = "run-again", "The environment was changed. The command had run for long, so it was not started again"
    GPU_USED = "gpu-used", "The command computed on the GPU"
    GPU_NOT_USED = "gpu-not-used", "The command succeeded on the CPU"
    GPU_USE_UNKNOWN = "gpu-use-unknown", "The command succeeded, and envgen could not see where it computed"
