"""Judges whether a framework lists the cards that the driver has: check 4 of `envgen verify`."""

from dataclasses import replace

from packaging.version import Version

from envgen.diagnose.verify.context import Context
from envgen.diagnose.verify.examination import Examined
from envgen.diagnose.verify.results import CheckResult, faulty, summary
from envgen.model.codes import MachineCode, StackCode
from envgen.model.findings import Finding


def judge_registration(context: Context, examined: Examined) -> CheckResult:
    step, cards = examined.run.steps["register"], context.machine.gpus
    if count := step.get("gpus"):
        detail = "; ".join(dict.fromkeys(f"{gpu.name}, compute capability {gpu.capability}" for gpu in cards))
        if count < len(context.driver.get("cards", ())):
            message = f"{examined.title} lists {count} of the {len(cards)} cards. The others are not tried."
            fix = "CUDA_VISIBLE_DEVICES chooses the cards."
            return faulty(f"{count} of {len(cards)} cards", MachineCode.VISIBLE_DEVICES, message, fix, "warning")
        return CheckResult(detail if count == 1 and detail else f"{count} listed: {detail}".strip(": "))
    if causes := _fault_of_the_machine(context) or _too_old_a_driver(context, examined):
        return CheckResult("none", causes)
    if "failure" in step:
        message = f"Asking {examined.title} for its cards failed: {summary(step)}"
        return faulty("no answer", MachineCode.DRIVER_NOT_READY, message)
    message = f"{examined.title} lists no GPU, so it would train on the CPU."
    return faulty("none", MachineCode.NO_GPU, message, "Fix any error above, and check CUDA_VISIBLE_DEVICES.")


def _fault_of_the_machine(context: Context) -> list[Finding]:
    """Where the driver shows no card either, nvidia-smi has told why."""
    if context.driver.get("cards"):
        return []
    return [replace(finding, severity="error") for finding in context.machine.findings if finding.severity != "note"]


def _too_old_a_driver(context: Context, examined: Examined) -> list[Finding]:
    """The rules know a driver by its number, which only nvidia-smi tells. The driver itself names its newest CUDA."""
    gpu = examined.build.gpu if examined.build else None
    if not (gpu and context.driver.get("cards")) or Version(context.driver["cuda"]).major >= gpu.cuda.major:
        return []
    message = f"{examined.build} runs on CUDA {gpu.cuda}, and this driver supports only up to {context.driver['cuda']}."
    needed = context.matrix.minimum_driver(gpu.cuda, context.matrix.driver_platform(context.target))
    fix = f"Update the NVIDIA driver to {needed} or later." if needed else "Update the NVIDIA driver."
    return [Finding(StackCode.DRIVER_TOO_OLD, "error", message, fix)]
