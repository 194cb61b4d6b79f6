"""Has gym make each simulation that a project names, and take a step. Only then does it import the simulator."""

from collections import defaultdict
from collections.abc import Iterator

from envgen.diagnose.verify.advice import Advice
from envgen.diagnose.verify.lookups import Lookups
from envgen.diagnose.verify.missing import SHOWN_PLACES, error_of
from envgen.model.codes import VerifyCode
from envgen.model.findings import Finding
from envgen.model.text import first_of
from envgen.sources.bounds import bounds_of_steps
from envgen.sources.code import Code


def unmade_simulations(code: Code, lookups: Lookups, advice: Advice) -> Iterator[Finding]:
    """Those that have one remedy are told together."""
    failures = lookups.failed_simulations(code.gyms, list(code.simulations))
    by_fix: dict[str, list[str]] = defaultdict(list)
    for name, failure in failures.items():
        by_fix[advice.to_simulate(name, failure)].append(name)
    for fix, names in by_fix.items():
        message = f"The project names {first_of(names)}, which gym cannot run: {error_of(failures[names[0]])}"
        places = tuple(code.simulations[name] for name in names[:SHOWN_PLACES])
        yield Finding(VerifyCode.SIMULATION_MISSING, "error", message, fix, places)


def longer_steps(code: Code, advice: Advice) -> Iterator[Finding]:
    for bound in bounds_of_steps(code):
        installed = advice.subject.environment.by_name.get(bound.requirement.name)
        if installed and installed.version and installed.version not in bound.requirement.specifier:
            message = f"The project needs {bound.requirement} for {bound.cause}, and has {installed}."
            fix = advice.adding("pip", str(bound.requirement))
            yield Finding(VerifyCode.SIMULATION_MISSING, "error", message, fix, (bound.line,))
