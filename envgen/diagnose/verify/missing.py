"""Findings for the modules and names that a project lacks, each with the pin or the date that would bring it back."""

from collections import defaultdict
from collections.abc import Iterator

from envgen.diagnose.verify.advice import Advice, lacking_name
from envgen.diagnose.verify.probe_imports import ProbeImports
from envgen.diagnose.verify.probing import Step
from envgen.model.codes import VerifyCode
from envgen.model.findings import Evidence, Finding, Severity
from envgen.model.records import frozen
from envgen.model.text import first_of, shortened
from envgen.sources.bounds import bounds_of_steps
from envgen.sources.code import ScannedCode
from envgen.sources.known import known_packages, standard_library

SHOWN_PLACES = 8
SHOWN_ERROR = 400


@frozen()
class Miss:
    """A name that failed, at one line. An error stops the code, a warning may, and a note does not."""

    name: str
    evidence: Evidence
    failure: Step
    severity: Severity
    is_own: bool = False


def findings_for(advice: Advice, misses: list[Miss], tried: ProbeImports) -> Iterator[Finding]:
    errors = [miss for miss in misses if miss.severity == "error"]
    by_module: dict[str, list[Miss]] = defaultdict(list)
    for miss in errors:
        if not miss.is_own:
            by_module[known_packages().module_of(miss.name)].append(miss)
    for module, its in by_module.items():
        if failure := tried.failure_of_module(module):
            yield _whole_module(advice, module, failure, its)
        else:
            yield from _names_in(advice, module, its)
    if own := [miss for miss in errors if miss.is_own]:
        message = f"The project imports its own {_names(own)}, which it does not have."
        fix = "If a step of the project's README builds, generates or fetches that, take the step first."
        yield Finding(VerifyCode.OWN_MODULE_MISSING, "error", message, fix, _places(own))
    if command := advice.all_at_once():
        yield Finding(VerifyCode.ALL_CHANGES, "note", "This command applies all the fixes above.", command)
    yield from _guarded(misses, {miss.name for miss in errors}, set(filter(tried.failure_of_module, by_module)))


def _whole_module(advice: Advice, module: str, failure: Step, misses: list[Miss]) -> Finding:
    absent = failure.get("absent_module")
    # The lines that only use it would tell no more.
    places = _places([miss for miss in misses if "import " in miss.evidence.text] or misses)[:SHOWN_PLACES]
    if absent and f"{module}.".startswith(f"{absent}."):
        message = f"The project imports {module}, which is not installed."
        return Finding(VerifyCode.MODULE_MISSING, "error", message, advice.to_install(module), places)
    message = f"{advice.release_of(module)} is installed, and fails to import: {error_of(failure)}"
    return Finding(VerifyCode.MODULE_BROKEN, "error", message, advice.to_fix(module, failure), places)


def _names_in(advice: Advice, module: str, misses: list[Miss]) -> Iterator[Finding]:
    """The module imports. Names that have one remedy are told together."""
    absent: dict[str, list[Miss]] = defaultdict(list)
    broken: dict[str, list[Miss]] = defaultdict(list)
    for miss in misses:
        if _is_absent(miss):
            absent[advice.to_bring_back(miss.name)].append(miss)
        else:
            broken[error_of(miss.failure)].append(miss)
    for fix, its in absent.items():
        message = f"{advice.release_of(module)} has no {_names(its)}."
        yield Finding(VerifyCode.NAME_MISSING, "error", message, fix, _places(its))
    for error, its in broken.items():
        message = f"{_names(its)} of {advice.release_of(module)} cannot be loaded: {error}"
        yield Finding(VerifyCode.MODULE_BROKEN, "error", message, advice.to_fix(module, its[0].failure), _places(its))


def _is_absent(miss: Miss) -> bool:
    """As against a name that is there, and fails because it lacks something else."""
    if absent := miss.failure.get("absent_module"):
        return f"{miss.name}.".startswith(f"{absent}.")
    lacking = lacking_name(miss.failure)
    if lacking:
        return lacking.rpartition(".")[2] in miss.name.split(".")
    return "AttributeError" in miss.failure["kinds"] or "cannot import name" in miss.failure["error"]


def _guarded(misses: list[Miss], told_names: set[str], told_modules: set[str]) -> Iterator[Finding]:
    rest = [miss for miss in misses if miss.name not in told_names and miss.name.partition(".")[0] not in told_modules]
    if doubtful := [miss for miss in rest if miss.severity == "warning"]:
        message = f"Missing, and used only behind a `try` or a condition that may not hold: {_names(doubtful)}."
        yield Finding(VerifyCode.NAME_MISSING, "warning", message, evidence=_places(doubtful))
    optional = [
        miss for miss in rest if miss.severity == "note" and miss.name.partition(".")[0] not in standard_library()
    ]
    if optional:
        message = f"Not available, and imported only behind a `try` or a condition: {_names(optional)}."
        yield Finding(VerifyCode.MODULE_MISSING, "note", message, evidence=_places(optional))


def _names(misses: list[Miss]) -> str:
    return first_of(list(dict.fromkeys(miss.name for miss in misses)), SHOWN_PLACES)


def _places(misses: list[Miss]) -> tuple[Evidence, ...]:
    """Every name's first line, and further lines while there are few."""
    firsts = {miss.name: miss.evidence for miss in reversed(misses)}
    by_line = {(place.file, place.line): place for place in firsts.values()}
    for miss in misses:
        if len(by_line) < SHOWN_PLACES:
            by_line.setdefault((miss.evidence.file, miss.evidence.line), miss.evidence)
    return tuple(by_line[key] for key in sorted(by_line))


def error_of(failure: Step) -> str:
    return shortened(" ".join(failure["error"].split()), SHOWN_ERROR)


# Simulations. gym imports a simulator only when it makes one and takes a step.


def unmade_simulations(code: ScannedCode, tried: ProbeImports, advice: Advice) -> Iterator[Finding]:
    """Those that have one remedy are told together."""
    failures = tried.failed_simulations(code.gyms, list(code.simulations))
    by_fix: dict[str, list[str]] = defaultdict(list)
    for name, failure in failures.items():
        by_fix[advice.to_simulate(name, failure)].append(name)
    for fix, names in by_fix.items():
        message = f"The project names {first_of(names)}, which gym cannot run: {error_of(failures[names[0]])}"
        places = tuple(code.simulations[name] for name in names[:SHOWN_PLACES])
        yield Finding(VerifyCode.SIMULATION_MISSING, "error", message, fix, places)


def longer_steps(code: ScannedCode, advice: Advice) -> Iterator[Finding]:
    for bound in bounds_of_steps(code):
        installed = advice.context.environment.by_name.get(bound.requirement.name)
        if installed and installed.version and installed.version not in bound.requirement.specifier:
            message = f"The project needs {bound.requirement} for {bound.cause}, and has {installed}."
            fix = advice.adding("pip", str(bound.requirement))
            yield Finding(VerifyCode.SIMULATION_MISSING, "error", message, fix, (bound.line,))
