"""doctor's answer as data, for `envgen try`: whose fault a failure is, and what would fix it."""

import io
import re
from collections.abc import Mapping
from dataclasses import field, replace
from enum import StrEnum
from pathlib import Path

from envgen.diagnose.doctor.diagnosis import cause_of_the_failure, read_log
from envgen.diagnose.doctor.log_facts import LogFacts
from envgen.diagnose.doctor.missing_names import names_in_question
from envgen.diagnose.doctor.project_files import ProjectFiles
from envgen.diagnose.doctor.remedy import ANY_ENVIRONMENT, Fault, Remedy
from envgen.facts.matrix import Matrix
from envgen.model.codes import LogCode
from envgen.model.findings import Finding
from envgen.model.records import frozen
from envgen.model.text import without_colours
from envgen.model.versions import requirement_name
from envgen.releases.lookup import Lookup
from envgen.resolve.request import Request
from envgen.sources.known import known_packages

MAX_SUSPECTS = 3


class Blame(StrEnum):
    ENVIRONMENT = "environment"
    PROJECT = "project"  # A bug in its code, or wrong arguments.
    INPUT = "input"  # Data, weights, the network, a login or a display.
    MEMORY = "memory"
    NEEDS_GPU = "needs-gpu"
    MACHINE = "machine"  # The driver, the processor or the disk.
    UNKNOWN = "unknown"


@frozen(kw_only=True)
class SuggestedFix:
    """One change to the environment. Its fields apply together."""

    pip: tuple[str, ...] = ()
    module: str = ""  # One that is missing, and whose distribution is not known.
    conda: tuple[str, ...] = ()
    python: str = ""  # A specifier.
    variables: Mapping[str, str] = field(default_factory=dict)  # PYTHONPATH is relative to the project.
    switch: str = ""


@frozen(kw_only=True)
class Explanation:
    blame: Blame
    finding: Finding  # Its fix is advice in words. It does not repeat `suggested`.
    line: str
    place: str = ""  # The innermost frame in the project's own files, as FILE:LINE.
    suggested: tuple[SuggestedFix, ...] = ()  # Alternatives, the best first.
    suspects: tuple[str, ...] = ()  # Distributions of which an earlier series may work, the likeliest first.


def explain_failure(
    matrix: Matrix,
    output: str,
    *,
    installed: Mapping[str, str],
    python: str,
    request: Request,
    project: Path,
    lookup: Lookup,
) -> Explanation:
    """Explains the output of a command that failed in `project`. `installed` has the versions by pip's names."""
    facts = read_log(matrix, io.BytesIO(output.encode(errors="replace")), "output", request, lookup)
    facts.packages = {requirement_name(name): version for name, version in installed.items()} | {"python": python}
    facts.project = ProjectFiles(project)
    cause = cause_of_the_failure(facts)
    if not cause:
        last_line = without_colours(output).strip().rpartition("\n")[2].rpartition("\r")[2]
        finding = Finding(LogCode.UNDETERMINED, "error", "The command failed, and its output does not show why.")
        return Explanation(blame=Blame.UNKNOWN, finding=finding, line=last_line[:200])

    blame, suggested = _blame(facts, cause), _suggestions(cause)
    is_any_missing = cause.finding.code == LogCode.MODULE_MISSING and cause.remedy == ANY_ENVIRONMENT
    if is_any_missing and cause.framework and not facts.installed(cause.framework):
        suggested = (SuggestedFix(pip=(cause.framework,)),)  # A second framework, which the project does not list.
    if blame in (Blame.UNKNOWN, Blame.PROJECT) and suggested:
        blame = Blame.ENVIRONMENT
    may_be_a_version = blame == Blame.UNKNOWN or (
        blame == Blame.ENVIRONMENT and cause.finding.code != LogCode.MODULE_MISSING
    )
    return Explanation(
        blame=blame,
        finding=cause.finding,
        line=cause.finding.evidence[-1].text,
        place=_place(facts, facts.project),
        suggested=suggested if blame == Blame.ENVIRONMENT else (),
        suspects=_suspects(facts) if may_be_a_version else (),
    )


def _blame(facts: LogFacts, cause: Fault) -> Blame:
    code = cause.finding.code
    if facts.target.cpu_only and code == "cpu-build":
        return Blame.NEEDS_GPU
    if code == LogCode.UNDETERMINED and "no-device" in facts.hits and not facts.gpu_listings:
        return Blame.NEEDS_GPU
    for blame, codes in facts.signatures.common.blame.items():
        if code in codes:
            return Blame(blame)
    return Blame.ENVIRONMENT


def _suggestions(cause: Fault) -> tuple[SuggestedFix, ...]:
    suggested = []
    for remedy in (cause.remedy, *cause.others):
        suggestion = _as_suggestion(remedy)
        if not remedy.releases:
            suggested.append(suggestion)
        for releases in reversed(remedy.releases):
            suggested.append(replace(suggestion, pip=(f"{cause.framework}{releases}", *suggestion.pip)))
    return tuple(suggestion for suggestion in suggested if suggestion != SuggestedFix())


def _as_suggestion(remedy: Remedy) -> SuggestedFix:
    limits = []
    if remedy.oldest_python:
        limits.append(f">={remedy.oldest_python}")
    if remedy.python:
        limits.append(f"<{remedy.python.major}.{remedy.python.minor + 1}")
    return SuggestedFix(
        pip=remedy.pip + remedy.caps,
        module=remedy.module,
        conda=remedy.conda,
        python=",".join(limits),
        variables=dict(remedy.variables),
        switch=remedy.switch,
    )


def _place(facts: LogFacts, project: ProjectFiles) -> str:
    for failure in facts.failures:
        for frame in reversed(failure.frames):
            if path := project.path_of(frame):
                number = re.search(r'", line (\d+)|\.py:(\d+)', frame.line)
                return f"{path.as_posix()}:{number[1] or number[2]}" if number else path.as_posix()
    return ""


def _suspects(facts: LogFacts) -> tuple[str, ...]:
    """The package that was called wrongly, and then those of the frames, from the inside out."""
    modules = []
    for failure in facts.failures:
        modules += names_in_question(facts, failure)
        modules += [frame.package for frame in reversed(failure.frames)]
    suspects = []
    for module in filter(None, modules):
        names = known_packages().modules.get(known_packages().module_of(module), [module.partition(".")[0]])
        suspects += [name for name in map(requirement_name, names) if name in facts.packages]
    return tuple(dict.fromkeys(suspects))[:MAX_SUSPECTS]
