"""The checks of `envgen verify`, from the probe's observations and the rules."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

from envgen.diagnose.verify import results
from envgen.diagnose.verify.builds import own_findings
from envgen.diagnose.verify.context import Context
from envgen.diagnose.verify.examination import Examined, Examiner, stack_of
from envgen.diagnose.verify.extensions import judge_extensions
from envgen.diagnose.verify.libraries import judge_libraries, overwritten_libraries
from envgen.diagnose.verify.names import judge_names, read_project
from envgen.diagnose.verify.neighbours import judge_neighbours
from envgen.diagnose.verify.probing import Step
from envgen.diagnose.verify.registration import judge_registration
from envgen.diagnose.verify.remedies import Remedies
from envgen.diagnose.verify.results import CheckResult, faulty, not_run, together
from envgen.diagnose.verify.xla import judge_xla
from envgen.frameworks import FRAMEWORKS, evaluate
from envgen.host.process import last_words
from envgen.install.drift import drift_findings
from envgen.model.codes import CheckCode, InstallCode, VerifyCode
from envgen.model.findings import EnvgenError, Finding, errors_in
from envgen.model.records import frozen
from envgen.model.stack import Stack
from envgen.model.text import listed
from envgen.rules.card import needs_jit
from envgen.sources.code import names_in

OTHER_PACKAGES = "Other packages"
NOT_NEEDED = CheckResult("not needed")


@frozen()
class Check:
    title: str
    result: CheckResult


class Verification:
    """Examines each framework as it is made. `checks` then judges what was seen."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.matrix, self.environment, self.target = context.matrix, context.environment, context.target
        self.examined = Examiner(context).examine_all()
        self.remedies = Remedies(context, self.examined)
        self.project = read_project(self.matrix, context.project) if context.project else None
        self._has_computed = False

    @cached_property
    def stack(self) -> Stack:
        stack = stack_of(self.matrix, self.environment, self.examined, allow_jit=self.context.probe.allow_jit)
        return replace(stack, uses=names_in(self.project.code.uses)) if self.project else stack

    def checks(self) -> Iterator[Check]:
        """The first seven are always there, and the others where they apply."""
        computing = [
            Check("First operation", self._on_each_card("first_operation", self._first_operation)),
            Check("Results", self._on_each_card("agreement", self._agreement)),
            Check("Training", self._on_each_card("training", self._training)),
        ]
        self._has_computed = all(check.result.ran for check in computing)
        for check in [
            Check(self.examined[0].title if len(self.examined) == 1 else "Frameworks", self._frameworks()),
            Check("CUDA libraries", self._for_each(self._libraries)),
            Check("ptxas and libdevice", self._for_each(self._xla)),
            Check("GPU registered", self._for_each(self._registered)),
            *computing,
        ]:
            yield Check(check.title, self.remedies.with_commands(check.result))
        if extensions := judge_extensions(self.context, self.stack.cuda):
            yield Check("Extensions", extensions)
        if lock := self._lock():
            yield Check("Lock", lock)
        if self.project:
            yield Check("Project's names", judge_names(self.context, self.project))
        if neighbours := judge_neighbours(self.context):
            yield Check(OTHER_PACKAGES, neighbours)

    def conclusion(self) -> str:
        """For when `checks` has found no error. Raises where that is only because the probe did not get far enough."""
        if not self.context.device:
            return "The GPU was not tried."
        if not self._has_computed:
            message = "The probe ended early, so nothing is proven."
            raise EnvgenError(VerifyCode.GPU_OPERATION_FAILED, message, "envgen doctor reads the framework's own log.")
        names, device = listed(one.title for one in self.examined), self.context.device.upper()
        if len(self.examined) == 1:
            return f"{names} uses the {device}, and its results are right."
        return f"{names} use the {device}, and their results are right."

    def _for_each(self, judge: Callable[[Examined], CheckResult]) -> CheckResult:
        if not self.examined:
            return not_run("there is no framework")
        return together({one.title: judge(one) for one in self.examined})

    def _frameworks(self) -> CheckResult:
        python = f"on Python {self.environment.python}"
        if not self.examined:
            titles = listed((facts.title for facts in self.matrix.frameworks.values()), "or")
            return faulty(f"none {python}", CheckCode.NO_TENSORFLOW, f"{self.environment.prefix} has no {titles}.")
        findings = [finding for one in self.examined for finding in own_findings(self.matrix, one.installed)]
        findings += evaluate(self.matrix, self.stack, self.target)
        findings += overwritten_libraries(self.environment)
        return CheckResult(f"{listed(one.installed for one in self.examined)} {python}", findings)

    def _libraries(self, one: Examined) -> CheckResult:
        if "failure" in one.load:
            return self._load_failure(one, one.load, f"Importing {one.title}", "the import failed")
        if self.target.cpu_only:
            return CheckResult("it imports, and needs none")
        if not one.load["has_gpu_code"]:
            return not_run("it imports, but has no GPU code")
        step = one.run.steps["libraries"]
        if "failure" in step:
            return self._load_failure(one, step, f"Loading the libraries of {one.title}", "loading them failed")
        return judge_libraries(one.title, step, self.environment)

    def _load_failure(self, one: Examined, step: Step, what: str, detail: str) -> CheckResult:
        if one.after:
            what += f" after {listed(one.after)}"
        message = f"{what} failed: {last_words(step['failure'])}"
        return self.remedies.explained(one, faulty(detail, VerifyCode.IMPORT_FAILED, message))

    def _xla(self, one: Examined) -> CheckResult:
        return NOT_NEEDED if self.target.cpu_only else judge_xla(self.matrix, self.environment, one, self.target)

    def _registered(self, one: Examined) -> CheckResult:
        if self.target.cpu_only:
            return NOT_NEEDED
        if not self.context.device:
            return not_run("--no-gpu")
        if "register" not in one.run.steps:
            return not_run(f"{one.title} did not load")
        return self.remedies.explained(one, judge_registration(self.context, one))

    def _on_each_card(self, name: str, judge: Callable[[Examined, int, Step], CheckResult]) -> CheckResult:
        """A check that computes. `name` is the probe's step."""

        def on_its_cards(one: Examined) -> CheckResult:
            by_card = {}
            for number, step in one.run.on_each_card(name).items():
                result = judge(one, number, step)
                by_card[f"GPU {number}"] = self.remedies.explained(one, result) if "failure" in step else result
            return together(by_card) if by_card else not_run("it needs the checks before it")

        return self._for_each(on_its_cards) if self.context.device else not_run("--no-gpu")

    def _first_operation(self, one: Examined, number: int, step: Step) -> CheckResult:
        alone = replace(self.stack, builds=(one.build,) if one.build else ())
        compiles = needs_jit(self.matrix, alone, self.target)
        return results.first_operation(step, needs_jit=compiles, allow_jit=self.stack.allow_jit)

    def _agreement(self, one: Examined, number: int, step: Step) -> CheckResult:
        return results.agreement(step)

    def _training(self, one: Examined, number: int, step: Step) -> CheckResult:
        plain = results.training(step, self.context.tensor_cores, FRAMEWORKS[one.installed.framework].mixed_precision)
        if errors_in(plain.findings) or not one.is_compiled:
            return plain
        compiled_step = one.run.on_each_card("compiled").get(number, {"failure": "The probe had ended before it."})
        compiled = results.compiled(compiled_step, by_default=one.compiles_by_default)
        if "failure" in compiled_step:
            compiled = self.remedies.explained(one, compiled)
        return CheckResult(f"{plain.detail}; {compiled.detail}", [*compiled.findings, *plain.findings])

    def _lock(self) -> CheckResult | None:
        """None where the environment is just what its lock says, or envgen did not install it."""
        findings = drift_findings(self.environment.prefix)
        if not findings:
            return None
        if errors_in(findings):
            return CheckResult("the environment differs from it", findings)
        if findings[0].code == InstallCode.NOT_COMPARED:
            return CheckResult("not compared", findings, ran=False)
        return CheckResult("all that it names is installed", findings)


def without_repeats(checks: list[Check]) -> list[Finding]:
    """Several checks can meet one cause. The first tells it, and each line of advice is given once."""
    findings: list[Finding] = []
    advice: set[str] = set()
    for check in checks:
        told = {(finding.code, finding.severity) for finding in findings}
        for finding in check.result.findings:
            if finding.evidence or check.title == OTHER_PACKAGES:  # It is about lines of its own, so it stands whole.
                findings.append(finding)
            elif (finding.code, finding.severity) not in told:
                lines = [line for line in finding.fix.splitlines() if line not in advice]
                advice.update(lines)
                findings.append(replace(finding, fix="\n".join(lines)))
    return sorted(findings, key=lambda finding: finding.severity == "note")
