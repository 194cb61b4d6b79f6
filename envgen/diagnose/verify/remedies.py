"""Adds to a result the cause that the probe's log shows, and the command that makes a working environment."""

from dataclasses import replace
from functools import cached_property

from envgen.diagnose.doctor.diagnosis import causes_in
from envgen.diagnose.verify.context import Context
from envgen.diagnose.verify.examination import Examined
from envgen.diagnose.verify.results import CheckResult
from envgen.facts.cards import NO_CARD
from envgen.facts.tested import next_series, tested_versions
from envgen.host.machine import option_for
from envgen.model.codes import MachineCode, StackCode, VerifyCode
from envgen.model.findings import Finding, errors_in
from envgen.model.text import command_line
from envgen.model.versions import short, sm_name
from envgen.resolve.hints import nearest_command
from envgen.resolve.request import Request

# A new environment fixes all but these, and the faults of the machine.
_NOT_OF_THE_ENVIRONMENT = (
    StackCode.DRIVER_TOO_NEW,
    StackCode.DRIVER_PARTIAL_SUPPORT,
    VerifyCode.GPU_SLOWER_THAN_CPU,
    VerifyCode.GPU_OPERATION_FAILED,
    VerifyCode.SLOW_START,
)


class Remedies:
    def __init__(self, context: Context, examined: list[Examined]) -> None:
        self.context, self.examined = context, examined

    def explained(self, examined: Examined, result: CheckResult) -> CheckResult:
        """What `doctor` makes of the log goes before the symptom, and is as grave."""
        if not result.findings:
            return result
        symptom = result.findings[0]
        causes = errors_in(causes_in(self.context.matrix, examined.run.log, "log", self._machine, self.context.lookup))
        if not causes or causes[0].code == symptom.code:
            return result
        return replace(result, findings=[replace(causes[0], severity=symptom.severity, evidence=()), *result.findings])

    def with_commands(self, result: CheckResult) -> CheckResult:
        return replace(result, findings=[self._with_command(finding) for finding in result.findings])

    def _with_command(self, finding: Finding) -> Finding:
        is_accepted = finding.code == StackCode.JIT_SLOW_START and self.context.probe.allow_jit
        is_elsewhere = isinstance(finding.code, MachineCode) or finding.code in _NOT_OF_THE_ENVIRONMENT
        # An optional compiler mostly fails because it lacks the system's C compiler, or of a newer card.
        is_optional = finding.code == VerifyCode.COMPILE_FAILED and finding.severity == "warning"
        if finding.severity == "note" or is_accepted or is_elsewhere or is_optional:
            return finding
        command = self._command
        if self.context.made_with and finding.code == VerifyCode.IMPORT_FAILED:
            command = self._for_a_failed_import()  # The same `make` would keep the same lock.
        elif self.context.made_with and finding.code.endswith("-too-new") and finding.about:
            command += "\nenvgen sync"
        return replace(finding, fix=f"{finding.fix}\n{command}".strip())

    def _for_a_failed_import(self) -> str:
        """In an environment that envgen made, the suspects are damaged files and releases that no proof has met."""
        environment, limits = self.context.environment, []
        for build in filter(None, (one.build for one in self.examined)):
            for name, tested in tested_versions(build, environment.python).items():
                installed = environment.by_name.get(name)
                if installed and installed.version and installed.version >= next_series(tested):
                    limits.append(f"{name}<{next_series(tested)}")
        lines = ["This puts back what the lock names:", "envgen sync"]
        if limits:
            lines.append("If it still fails, go back to the versions that envgen has tested:")
            lines.append(command_line("envgen", "add", "--pip", *dict.fromkeys(limits)))
        return "\n".join(lines)

    @cached_property
    def _command(self) -> str:
        """For this machine, with the releases that are installed where it allows them, and the user's own packages."""
        releases = {
            one.installed.framework: short(one.installed.version) for one in self.examined if one.installed.version
        }
        request = self._machine.having(releases)
        if made := self.context.made_with:
            kept = ("conda", "pip", "channels", "indexes", "as_of", *made.switches)
            request = request.having({key: value for key, value in made.given().items() if key in kept})
        return nearest_command(self.context.matrix, request)

    @cached_property
    def _machine(self) -> Request:
        matrix, target = self.context.matrix, self.context.target
        if target.cpu_only:
            return Request.for_target(target, (NO_CARD,))
        names = [option_for(matrix, gpu) for gpu in self.context.machine.gpus if gpu.capability in target.capabilities]
        return Request.for_target(target, tuple(dict.fromkeys(names or map(sm_name, target.capabilities))))
