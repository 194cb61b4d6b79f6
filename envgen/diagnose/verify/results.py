"""What a check comes to, and the results on what the probe computed: checks 5 to 7 of `envgen verify`."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import field, replace

from envgen.diagnose.verify.probing import Step
from envgen.model.codes import Code, StackCode, VerifyCode
from envgen.model.findings import Finding, Severity, errors_in
from envgen.model.records import frozen
from envgen.model.text import shortened

# Creating a CUDA context takes a few seconds. Compiling kernels takes minutes.
SLOW_START_SECONDS = 30
# TF32 keeps 10 bits of a product's factors.
TOLERANCE = 5e-3
SHOWN_ERROR = 300


@frozen()
class CheckResult:
    detail: str
    findings: list[Finding] = field(default_factory=list)
    ran: bool = True

    @property
    def status(self) -> str:
        if errors_in(self.findings):
            return "failed"
        if not self.ran:
            return "not run"
        return "warning" if any(finding.severity == "warning" for finding in self.findings) else "ok"


def not_run(reason: str) -> CheckResult:
    return CheckResult(reason, ran=False)


def faulty(detail: str, code: Code, message: str, fix: str = "", severity: Severity = "error") -> CheckResult:
    return CheckResult(detail, [Finding(code, severity, message, fix)])


def together(results: Mapping[str, CheckResult]) -> CheckResult:
    """One result for several frameworks or cards, each under its name. It has run only if all of them have."""
    if len(results) == 1:
        return next(iter(results.values()))
    details = [f"{name}: {result.detail}" for name, result in results.items()]
    if len({result.detail for result in results.values()}) == 1:
        details = [next(iter(results.values())).detail]
    findings = []
    for name, result in results.items():
        for finding in result.findings:
            is_clear = name in finding.message or finding.severity == "note"
            findings.append(finding if is_clear else replace(finding, message=f"{name}: {finding.message}"))
    ran = all(result.ran for result in results.values())
    return CheckResult("; ".join(details), list(dict.fromkeys(findings)), ran)


def first_operation(step: Step, *, needs_jit: bool, allow_jit: bool) -> CheckResult:
    """`needs_jit` is whether the rules have found that the stack lacks native code for the card."""
    compiling = "The driver is compiling kernels from PTX, because this stack has no native code for the card."
    if step.get("hung") and needs_jit:
        message = f"The first operation gave {step['failure']}. {compiling} Or it is hung."
        fix = "" if allow_jit else "To wait for it: envgen verify --allow-jit"
        return faulty(step["failure"], StackCode.JIT_SLOW_START, message, fix)
    if "failure" in step:
        return broken(step, "The first operation")
    if step["value"] != step["expected"]:
        message = f"The first operation gave {step['value']}, not {step['expected']}."
        return faulty("wrong result", VerifyCode.WRONG_RESULT, message)
    detail, took = f"{step['seconds']:.1f} s", f"The first operation took {step['seconds']:.0f} seconds."
    if step["seconds"] <= SLOW_START_SECONDS:
        return CheckResult(detail)
    if needs_jit:
        return faulty(detail, StackCode.JIT_SLOW_START, f"{took} {compiling}", "", "warning" if allow_jit else "error")
    message = f"{took} The usual causes are a network disk, a busy machine, and a driver that is not kept loaded."
    return faulty(detail, VerifyCode.SLOW_START, message, "Verify again. A second start is often quick.", "warning")


def agreement(step: Step) -> CheckResult:
    if "failure" in step:
        return broken(step, "The matrix product or the convolution")
    cause = "That comes from a cuDNN or CUDA without code for the card, or from a failing card. Do not train on it."
    for name, result in step["operations"].items():
        if not result["placed"]:
            return faulty(f"{name} ran elsewhere", VerifyCode.NOT_ON_GPU, f"The {name} was not placed on the GPU.")
        if not result["finite"]:
            return faulty(f"{name} is not finite", VerifyCode.NAN_RESULT, f"The {name} gave NaN or infinity. {cause}")
        if result["error"] > TOLERANCE:
            message = f"The {name} is {result['error']:.1%} off the right result. {cause}"
            return faulty(f"{name} is wrong", VerifyCode.WRONG_RESULT, message)
    return CheckResult(", ".join(f"{name} within {result['error']:.0e}" for name, result in step["operations"].items()))


def training(step: Step, tensor_cores: tuple[str, ...], mixed_precision: str) -> CheckResult:
    """`mixed_precision` is how this framework's users turn that on."""
    if "failure" in step:
        return broken(step, "The training run")
    runs = step["runs"]
    if stuck := [name for name, run in runs.items() if not run["learned"]]:
        message = f"In the {stuck[0]} training run the loss was not finite, or did not fall."
        return faulty("does not learn", VerifyCode.NAN_RESULT, message)
    if "cpu" not in runs:
        return CheckResult("it learns")
    ratio = runs["float32"]["steps_per_second"] / runs["cpu"]["steps_per_second"]
    detail, findings = f"{ratio:.1f} times the CPU", []
    if ratio < 1:
        message = f"The GPU trains at {ratio:.1f} times the CPU's speed. It may be busy, throttled, or just small."
        fix = "See what else uses it: nvidia-smi"
        findings.append(Finding(VerifyCode.GPU_SLOWER_THAN_CPU, "warning", message, fix))
    if "mixed_float16" in runs:
        gain = runs["mixed_float16"]["steps_per_second"] / runs["float32"]["steps_per_second"]
        detail += f"; mixed_float16 {gain:.1f} times float32"
        message = "Tensor Cores work best when batch sizes, channels and units are multiples of 8."
        if "tf32" in tensor_cores:
            message += " On this card float32 already uses them, as TF32, so the gain is smaller."
        findings.append(Finding(VerifyCode.TENSOR_CORES, "note", message, mixed_precision))
    return CheckResult(detail, findings)


def compiled(step: Step, *, by_default: bool) -> CheckResult:
    """A compiler that fails stops all training where the framework uses it `by_default`, and else only some."""
    if "failure" in step:
        effect = "Ordinary training is compiled too." if by_default else "Only code that asks to be compiled needs it."
        message = f"A compiled training step failed: {summary(step)}\n{effect}"
        severity: Severity = "error" if by_default else "warning"
        return faulty("the compiled step fails", VerifyCode.COMPILE_FAILED, message, "", severity)
    if not step["available"]:
        return CheckResult("it has no compiler")
    if not step["learned"]:
        message = "In the compiled training run the loss was not finite, or did not fall."
        return faulty("the compiled step does not learn", VerifyCode.NAN_RESULT, message)
    return CheckResult("a compiled step learns")


def broken(step: Step, what: str) -> CheckResult:
    fix = "Fix any error above. If there is none, see that nvidia-smi shows the card idle, or reboot."
    if step.get("hung"):
        fix += "\nOn a slow disk, give it longer with --timeout SECONDS."
    detail = textwrap.shorten(re.sub(r"^(\w+\.)+", "", summary(step)), 70, placeholder=" ...")
    return faulty(detail, VerifyCode.GPU_OPERATION_FAILED, f"{what} failed: {summary(step)}", fix)


def summary(step: Step) -> str:
    """Some errors start with a line that only says where they come from."""
    lines = [line.strip() for line in step["failure"].splitlines() if line.strip()]
    return shortened(" ".join(lines[: 2 if lines[0].endswith(":") else 1]), SHOWN_ERROR)
