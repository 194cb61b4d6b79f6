"""The causes that one message proves, which are data: see the folder `causes`, and each framework's log.toml."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PureWindowsPath

from packaging.specifiers import SpecifierSet

from envgen.diagnose.doctor.builds import with_versions
from envgen.diagnose.doctor.failure import Failure
from envgen.diagnose.doctor.log_facts import LogFacts
from envgen.diagnose.doctor.log_scan import Hit, Hits, search
from envgen.diagnose.doctor.remedy import Fault, Remedy, companion_remedy, requiring
from envgen.diagnose.doctor.signatures import Cause, Package, Role, filled
from envgen.facts.extensions import extension_facts
from envgen.model.codes import code_named
from envgen.model.findings import Finding, Severity

# A traceback quotes source code, whose messages may never have been raised.
_QUOTED_SOURCE = re.compile(r"""^\W*\d+ {2,}\S|\braise \w+\(|^\W*f?["']""")
_UNKNOWN_RAISER = Package("a package", Role.LIBRARY)


def anywhere_in_the_log(facts: LogFacts) -> Iterator[Fault]:
    """Those that hold whether or not the run failed of them."""
    for framework, cause, hit in _matching(facts, facts.hits):
        if cause.code in facts.signatures.common.stages["project"] and not cause.anywhere:
            continue
        if cause.raised_by or cause.frame or cause.traceback or _QUOTED_SOURCE.search(hit.evidence.text):
            continue
        if not (cause.unless_gpu and facts.lists_gpu(framework)):
            yield _fault(facts, framework, cause, hit, _UNKNOWN_RAISER)


def in_the_failure(facts: LogFacts, failure: Failure) -> Iterator[Fault]:
    """Those that the failure's own message proves."""
    innermost_file = failure.frames[-1].path if failure.frames else ""
    for framework, cause, hit in _matching(facts, search([failure.message], facts.signatures.patterns)):
        if not re.search(cause.traceback, " ".join(frame.path for frame in failure.frames)):
            continue
        raiser = _raiser(facts, failure, cause)
        if _may_have_raised(facts, raiser, framework, cause) and re.search(cause.frame, innermost_file):
            yield _fault(facts, framework, cause, hit, raiser)


def _matching(facts: LogFacts, hits: Hits) -> Iterator[tuple[str, Cause, Hit]]:
    for framework, lines in facts.signatures.tables.items():
        for name, cause in lines.causes.items():
            if cause.only_with and cause.only_with not in (*facts.hits, facts.platform):
                continue
            if cause.beside_torch and set(facts.frameworks) - {extension_facts().framework}:
                continue
            # A framework's own cause does not hold for another that has borrowed its words.
            if name in hits and (cause.raised_by or framework in ("", *facts.frameworks)):
                yield framework, cause, hits[name][0]


def _raiser(facts: LogFacts, failure: Failure, cause: Cause) -> Package:
    # By its folder, because a package that PYTHONPATH brings is in no site-packages.
    packages = [frame.package for frame in failure.frames if cause.inside not in PureWindowsPath(frame.path).parts]
    return facts.signatures.package_of(packages[-1]) if packages else _UNKNOWN_RAISER


def _may_have_raised(facts: LogFacts, raiser: Package, framework: str, cause: Cause) -> bool:
    if not cause.raised_by:
        return True
    if raiser == _UNKNOWN_RAISER:
        return framework in ("", facts.framework)
    return raiser.role in cause.raised_by and framework in ("", raiser.framework)


def _fault(facts: LogFacts, framework: str, cause: Cause, hit: Hit, raiser: Package) -> Fault:
    framework = framework or facts.framework
    remedy = Remedy(
        releases=(SpecifierSet(cause.releases),) if cause.releases else (),
        pip=cause.pip,
        conda=cause.conda,
        variables=tuple(cause.variables.items()),
        python=cause.python,
        oldest_python=cause.oldest_python,
        switch=cause.switch,
        make=cause.make,
    )
    if cause.cap:
        remedy = requiring(facts.matrix.constraints[cause.cap].requirement, raiser)
    elif raiser.role == Role.COMPANION and cause.make and not cause.pip:
        remedy = replace(remedy, pip=companion_remedy(facts, raiser).pip)
    message = filled(cause.message, framework=facts.title(framework), raiser=raiser, value=hit.value)
    severity: Severity = "warning" if cause.is_warning else "error"
    finding = Finding(
        code_named(cause.code), severity, message, cause.fix.replace("{value}", hit.value), (hit.evidence,)
    )
    finding = with_versions(facts, cause.name, finding)
    others = []
    if cause.otherwise:
        others.append(Remedy(pip=cause.otherwise.pip, variables=tuple(cause.otherwise.variables.items())))
    return Fault(finding, framework, remedy, tuple(others))
