"""From a log to what ended the run, its cause, and the command that fixes it.

The failure comes first. Its cause is what its own words and frames prove, or a fault elsewhere in the log that is
known to end in such a failure. Whatever else is wrong is told after it, as a side fact.
"""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import IO

from envgen.diagnose.doctor import known_causes
from envgen.diagnose.doctor.builds import unexplained_build
from envgen.diagnose.doctor.commands import commands
from envgen.diagnose.doctor.cuda import kernel_faults, library_faults
from envgen.diagnose.doctor.failure import Failure, Kind, last_reported, unwrapped
from envgen.diagnose.doctor.installers import installer_fault
from envgen.diagnose.doctor.likely_causes import likely_cause
from envgen.diagnose.doctor.log_facts import LogFacts, in_order
from envgen.diagnose.doctor.log_scan import scan, search
from envgen.diagnose.doctor.missing_names import missing_name
from envgen.diagnose.doctor.native_code import missing_from_the_system, native_fault
from envgen.diagnose.doctor.remedy import NO_ENVIRONMENT, Fault
from envgen.diagnose.doctor.signatures import Symptom, filled, load_signatures
from envgen.diagnose.doctor.stack_rules import against_the_rules
from envgen.diagnose.index import not_looked_up
from envgen.facts.matrix import Matrix
from envgen.model.codes import LogCode, StackCode
from envgen.model.findings import Finding
from envgen.model.text import listed
from envgen.releases.lookup import Lookup
from envgen.resolve.request import Request

_NOT_THE_ENVIRONMENT = (LogCode.UNDETERMINED, LogCode.CODE_ERROR, LogCode.INPUT_MISSING)
_IMPLIES = {
    StackCode.GPU_TOO_NEW: StackCode.JIT_SLOW_START,
    StackCode.WINDOWS_NATIVE_CPU_ONLY: StackCode.CPU_BUILD,
    LogCode.ZLIBWAPI_MISSING: StackCode.CUDNN_MISSING,
}


def read_log(matrix: Matrix, stream: IO[bytes], source: str, given: Request, lookup: Lookup) -> LogFacts:
    """`source` names the log in the evidence. What is `given` of the machine beats what the log says."""
    signatures = load_signatures()
    return LogFacts(matrix, signatures, scan(stream, source, signatures.patterns), given, lookup)


def diagnose(facts: LogFacts) -> list[Finding]:
    """The root cause first, with the commands that fix it. Then what else is wrong, and then the noise."""
    faults = _in_order_of_blame(facts) or [Fault(without_a_fault(facts), facts.framework, NO_ENVIRONMENT)]
    findings, has_make = [], False
    for fault in faults:
        # One new environment is enough, and it is for the gravest fault that one fixes.
        wants_make = fault.remedy.make and not has_make and fault.finding.severity != "note"
        has_make |= wants_make
        findings.append(_with_commands(facts, fault, make=wants_make))
    return [*findings, *not_looked_up(facts.lookup), *_noise(facts)]


def cause_of_the_failure(facts: LogFacts) -> Fault | None:
    """None where the log shows no failure."""
    return _in_order_of_blame(facts)[0] if facts.failures or _symptom_as_failure(facts) else None


def causes_in(matrix: Matrix, text: str, source: str, given: Request, lookup: Lookup) -> list[Finding]:
    """Only the known faults of the environment in a short log, the root cause first, and with no `make` command."""
    facts = read_log(matrix, io.BytesIO(text.encode(errors="replace")), source, given, lookup)
    findings = [_with_commands(facts, fault, make=False) for fault in _in_order_of_blame(facts)]
    return [finding for finding in findings if finding.code not in _NOT_THE_ENVIRONMENT]


def _with_commands(facts: LogFacts, fault: Fault, *, make: bool) -> Finding:
    lines = [fault.finding.fix, *commands(facts, fault, replace(fault.remedy, make=make))]
    return replace(fault.finding, fix="\n".join(lines).strip())


def _noise(facts: LogFacts) -> Iterator[Finding]:
    for lines in facts.signatures.tables.values():
        for title in lines.noise:
            if title in facts.hits:
                yield Finding(LogCode.HARMLESS, "note", f"{title}: harmless.", evidence=facts.evidence(title))


def _in_order_of_blame(facts: LogFacts) -> list[Fault]:
    faults = _faults(facts)
    failures = facts.failures or _symptom_as_failure(facts)
    if not failures:
        return _one_of_each(faults) or _of_a_reported_error(facts)
    symptoms = _symptoms_of(facts, failures)
    causes = _causes(facts, failures, symptoms, faults)
    # The end of a chain may be cut off, and its start still name the error.
    last = next((failure for failure in failures if not failure.is_cut_off), failures[0])
    ending = causes or [Fault(unexplained(facts, last, symptoms), facts.framework, NO_ENVIRONMENT)]
    # A library that an extension lacks is not one that the framework lacks.
    if causes and causes[0].finding.code == LogCode.EXTENSION_ABI_MISMATCH:
        faults = [fault for fault in faults if fault.finding.code != StackCode.CUDA_LIBRARIES_NOT_FOUND]
    # What a failed installation names was never installed.
    side_facts = [] if failures[0].kind == Kind.INSTALLER else [_as_side_fact(fault) for fault in faults]
    return _one_of_each(ending + side_facts)


def _of_a_reported_error(facts: LogFacts) -> list[Fault]:
    """Many a program logs that an optional import failed, and goes on. So this is no more than a warning."""
    errors = [] if facts.gpu_listings else last_reported(facts.endings, facts.signatures.common.endings)
    faults = next(filter(None, (_proven_by(facts, error) for error in errors)), [])
    if errors and not faults and (likely := likely_cause(facts, errors[0])):
        faults = [Fault(likely, facts.framework, NO_ENVIRONMENT)]
    for fault in faults[:1]:
        message = f"{fault.finding.message} The log does not show whether that ended the run."
        return [replace(fault, finding=replace(fault.finding, severity="warning", message=message))]
    return []


def _faults(facts: LogFacts) -> list[Fault]:
    """Everything that is wrong anywhere in the log: errors first, and among them the earliest in a run."""
    faults = []
    signed = known_causes.anywhere_in_the_log(facts)
    for fault in (*against_the_rules(facts), *signed, *library_faults(facts), *kernel_faults(facts)):
        if not (fault.finding.code in facts.signatures.common.refuted_by_gpu and facts.lists_gpu(fault.framework)):
            faults.append(fault)
    return sorted(faults, key=lambda fault: (fault.finding.severity != "error", _order(facts, fault)))


def _causes(facts: LogFacts, failures: list[Failure], symptoms: list[Symptom], faults: list[Fault]) -> list[Fault]:
    """The one cause of the failure, or none."""
    proven = _proven_by_the_chain(facts, failures)
    explaining = _codes_that_explain(facts, symptoms)
    leading_to_it = [fault for fault in faults if fault.finding.code in explaining]
    # Nothing comes before a failed import, so no other fault can have led to it.
    if proven and proven[0].finding.code in facts.signatures.common.stages["importing"]:
        leading_to_it, proven = [], proven[:1]
    causes = sorted([*proven, *leading_to_it], key=lambda cause: _order(facts, cause))
    return [_as_cause(cause, failures[0]) for cause in causes[:1]]


def _codes_that_explain(facts: LogFacts, symptoms: list[Symptom]) -> list[str]:
    codes = []
    for symptom in symptoms:
        if not (symptom.only_on_gpu and facts.fell_back_to_cpu):
            codes += facts.signatures.codes_of(symptom.causes)
    return codes


def _proven_by_the_chain(facts: LogFacts, failures: list[Failure]) -> list[Fault]:
    """A fault of the environment in any traceback of a chain beats a vaguer answer from a later one."""
    vaguer: list[Fault] = []
    for failure in failures:
        faults = _proven_by(facts, failure)
        if definite := [fault for fault in faults if fault.finding.code not in _NOT_THE_ENVIRONMENT]:
            return definite
        vaguer = vaguer or faults[:1]
    if not vaguer and (inner := unwrapped(failures[-1], facts.signatures.common.endings)):
        vaguer = _proven_by(facts, inner)[:1]
    # A handler that fails itself hides the error that it was handling.
    hidden = failures[-1].earlier if failures[-1].link else None
    if hidden and not vaguer:
        return [fault for fault in _proven_by(facts, hidden) if fault.finding.code not in _NOT_THE_ENVIRONMENT]
    return vaguer


def _proven_by(facts: LogFacts, failure: Failure) -> list[Fault]:
    signed = list(known_causes.in_the_failure(facts, failure))
    if any(fault.finding.code not in _NOT_THE_ENVIRONMENT for fault in signed):
        return signed
    if failure.kind == Kind.INSTALLER:
        reasoned = installer_fault(facts, failure)
    else:
        reasoned = (
            native_fault(facts, failure) or missing_name(facts, failure) or missing_from_the_system(facts, failure)
        )
    return [reasoned] if reasoned else signed


def _symptoms_of(facts: LogFacts, failures: list[Failure]) -> list[Symptom]:
    passages = [replace(failure.message, text=failure.statement + failure.message.text) for failure in failures]
    hits = search(passages, facts.signatures.patterns)
    known = facts.signatures.common.symptoms
    symptoms = [symptom for name, symptom in known.items() if name in hits]
    if any(symptom.follows_its_reason for symptom in symptoms):
        symptoms += [symptom for name, symptom in known.items() if symptom.is_failure and name in facts.hits]
    return sorted(symptoms, key=lambda symptom: symptom.follows_its_reason)


def _symptom_as_failure(facts: LogFacts) -> list[Failure]:
    """People often paste the telling line alone, without the traceback that followed it."""
    for name, symptom in facts.signatures.common.symptoms.items():
        if symptom.is_failure and name in facts.hits:
            evidence = facts.hits[name][-1].evidence
            return [Failure(kind=Kind.ABORT, evidence=evidence, first_line=evidence.line, lines=[evidence.text])]
    return []


def _order(facts: LogFacts, fault: Fault) -> tuple[bool, int]:
    is_of_another_framework = bool(facts.failures) and fault.framework not in ("", facts.framework)
    return is_of_another_framework, facts.signatures.order_of(fault.finding.code)


def _as_cause(fault: Fault, failure: Failure) -> Fault:
    # "The build failed" adds nothing to the line that says why.
    ending = [] if failure.kind == Kind.INSTALLER and fault.finding.evidence else [failure.evidence]
    evidence = in_order([*fault.finding.evidence[:3], *ending])
    return replace(fault, finding=replace(fault.finding, severity="error", evidence=evidence))


def _as_side_fact(fault: Fault) -> Fault:
    message = f"Also, though nothing shows that it ended the run: {fault.finding.message}"
    return replace(fault, finding=replace(fault.finding, severity="warning", message=message))


def _one_of_each(faults: list[Fault]) -> list[Fault]:
    by_code: dict[str, Fault] = {}
    for fault in faults:
        by_code.setdefault(fault.finding.code, fault)
    # Each of these says all that the other would.
    for code, implied in _IMPLIES.items():
        if code in by_code and next(iter(by_code)) != implied:
            by_code.pop(implied, None)
    return list(by_code.values())


# What doctor says where it has no cause to name.


def unexplained(facts: LogFacts, failure: Failure, symptoms: list[Symptom]) -> Finding:
    """For a run that failed."""
    if any(symptom.name == "build-failed" for symptom in symptoms) and (finding := unexplained_build(facts)):
        return finding
    inner = unwrapped(failure, facts.signatures.common.endings) or failure
    is_of_a_common_kind = not failure.is_ignored and all(symptom.name == "import-failed" for symptom in symptoms)
    if is_of_a_common_kind and (finding := likely_cause(facts, inner)):
        return finding
    if symptoms:
        message = filled(symptoms[0].message, framework=facts.title(facts.framework))
        fix = symptoms[0].fix or (_how_to_show_more(facts) if symptoms[0].causes else "")
        if symptoms[0].causes and not symptoms[0].fix and (lacking := _lacking(facts)):
            message += f" The log does not name {listed(lacking, 'or')}."
        return Finding(LogCode.UNDETERMINED, "error", message, fix, (failure.evidence,))
    if failure.is_ignored:
        message = "Python met this error while it cleaned up, and went on. envgen does not know its cause."
        return Finding(LogCode.UNDETERMINED, "error", message, evidence=(failure.evidence,))
    if failure.kind == Kind.INSTALLER:
        message = "The installation failed, and envgen does not know why."
        return Finding(LogCode.UNDETERMINED, "error", message, evidence=(failure.evidence,))
    if failure.is_cut_off:
        message = "The traceback is cut off before the line that names the error."
        return Finding(LogCode.UNDETERMINED, "error", message, "Give doctor the whole log.", (failure.evidence,))
    where = f", raised in {facts.signatures.package_of(failure.raiser)}" if failure.frames else ""
    message = f"The run ended in this failure{where}. envgen does not know its cause."
    fix = "The cause may be in the code or its data. To rule out the environment: envgen verify"
    if failure.frames and not failure.raiser:
        fix = "Look at that line of the code and at its data first. Nothing here points to the environment."
    return Finding(LogCode.UNDETERMINED, "error", message, fix, (failure.evidence,))


def without_a_fault(facts: LogFacts) -> Finding:
    """For a log with no failure and no known fault."""
    title = facts.title(facts.framework)
    if "alarm" in facts.hits:
        message = "This line reports an error that envgen does not know. The log does not show that it ended the run."
        return Finding(LogCode.UNDETERMINED, "warning", message, _how_to_show_more(facts), facts.evidence("alarm"))
    if facts.lists_gpu(facts.framework):
        message = filled("{title} lists a GPU, and nothing here is a fault.", title=title)
        return Finding(LogCode.HEALTHY, "note", message, evidence=facts.evidence("gpu_listed"))
    lacking = listed([*_lacking(facts), "the lines where it opens its libraries"], "or")
    if "no_gpu_listed" in facts.hits and not facts.target.cpu_only:
        message = filled("{title} lists no GPU, and this text does not show why.", title=title)
        message += f" It does not have {lacking}."
        evidence = facts.evidence("no_gpu_listed")
        return Finding(LogCode.UNDETERMINED, "warning", message, _how_to_show_more(facts), evidence)
    message = f"This text shows no known fault, and no GPU in use. It does not have {lacking}."
    return Finding(LogCode.UNDETERMINED, "note", message, _how_to_show_more(facts), facts.evidence("shown"))


def _lacking(facts: LogFacts) -> list[str]:
    known = {
        "the card": facts.card[0],
        "the driver": facts.target.driver,
        f"the version of {facts.title(facts.framework)}": facts.installed(facts.framework),
    }
    return [name for name, value in known.items() if not value]


def _how_to_show_more(facts: LogFacts) -> str:
    if not facts.framework:
        return "Give doctor the whole log with the output of nvidia-smi, or let envgen check: envgen verify"
    return (
        "Run this in the same environment, and give doctor all of its output with that of nvidia-smi:\n"
        f"{facts.signatures.framework_logs[facts.framework].probe}\n"
        "Or let envgen check: envgen verify"
    )
