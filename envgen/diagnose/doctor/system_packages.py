"""A library or a program that pip does not install, and that the system lacks."""

import re

from envgen.diagnose.doctor.failure import Failure
from envgen.diagnose.doctor.log_facts import LogFacts
from envgen.diagnose.doctor.remedy import Fault, Remedy
from envgen.facts.system import system_packages
from envgen.model.codes import LogCode
from envgen.model.findings import Finding

_LIBRARY = re.compile(r"(lib[\w.+-]+): cannot open shared object")
_PROGRAM = re.compile(
    r"No such file or directory: '([\w-]+)'|([\w-]+): (?:command )?not found|'([\w-]+)' is not recognized"
)


def missing_from_the_system(facts: LogFacts, failure: Failure) -> Fault | None:
    """None where the failure is of another kind, or no package is known to have what is missing."""
    text = failure.message.text
    name = package = ""
    if library := _LIBRARY.search(text):
        name = library[1]
        package = next((one for one, row in system_packages().items() if name.startswith(row.libraries)), "")
    elif program := _PROGRAM.search(text):
        name = program[1] or program[2] or program[3]
        package = next((one for one, row in system_packages().items() if name in row.programs), "")
    if not package:
        return None
    message = f"{name} is not installed, or not on the search path. pip does not install it."
    finding = Finding(LogCode.SYSTEM_PACKAGE_MISSING, "error", message, evidence=(failure.evidence,))
    return Fault(finding, facts.framework, Remedy(conda=(package,), make=False))
