"""Reads why pip, uv, conda or Poetry installed nothing."""

import re
from dataclasses import replace
from itertools import combinations

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from envgen.diagnose.doctor.failure import Failure
from envgen.diagnose.doctor.log_facts import LogFacts, in_order
from envgen.diagnose.doctor.log_scan import excerpt
from envgen.diagnose.doctor.remedy import ANY_ENVIRONMENT, NO_ENVIRONMENT, Fault, Remedy, companion_remedy
from envgen.frameworks import evaluate
from envgen.model.codes import Code, LogCode, StackCode
from envgen.model.findings import Evidence, Finding
from envgen.model.records import frozen
from envgen.model.specs import can_meet
from envgen.model.stack import Stack, Target
from envgen.model.text import listed
from envgen.model.versions import matches, requirement_name, specifier_of

# In each pattern, the one group that matches is the package.
_OTHER_PYTHON = re.compile(
    r"""([\w-]+)\S*\ (?:has|have)\ no\ wheels\ with\ a\ matching\ Python
      | ([\w-]+)\S*\ is\ unusable\ because\ no\ wheels\ are\ available\ with\ a\ matching\ Python
      | ([\w-]+)\S*\ depends\ on\ Python[<>]
      | Package\ '([\w-]+)'\ requires\ a\ different\ Python
      | ([\w-]+)\S*\ ->\ python\[version
      | ([\w-]+)\ \S+\ would\ require\W+python(?:_abi)?\ [^\n]*which\ conflicts
      | -\ ([\w-]+)\ requires\ Python\ [<>]
      | Distribution\ `([\w-]+)[^`]*`\ can't\ be\ installed[^`]*hint:\ You're\ using\ CPython""",
    re.VERBOSE,
)
_OTHER_PLATFORM = re.compile(
    r"""(\w+)-\d\S*\.whl\ is\ not\ a\ supported\ wheel
      | ([\w-]+)\S*\ (?:has|have)\ no\ wheels\ with\ a\ matching\ platform
      | ([\w-]+)\S*\ is\ unusable\ because\ no\ wheels\ are\ available\ with\ a\ matching\ platform
      | Distribution\ `([\w-]+)[^`]*`\ can't\ be\ installed
      | Unable\ to\ find\ installation\ candidates\ for\ ([\w-]+)""",
    re.VERBOSE,
)
_NOT_ON_THE_INDEX = re.compile(
    r"""No\ matching\ distribution\ found\ for\ ([^\s;]+)
      | there\ (?:is\ no\ version|are\ no\ versions)\ of\ ([^\s;]+)
      | ([\w-]+)\ was\ not\ found\ in\ the\ package\ registry""",
    re.VERBOSE,
)
_LISTED_BY_CONDA = re.compile(r"^\W*- (?:[\w-]+::)?(\w[\w.-]*(?:[=<>]\S*)?) *$", re.MULTILINE)
_LISTED_BY_MAMBA = re.compile(r"([\w-]+) [^\n]*does not exist \(perhaps|nothing provides (?:requested )?([\w-]+)")
_SERIES = re.compile(r"==(\d+\.\d+)")
_OUT_OF_REACH = re.compile(r"Retrying \(Retry|Could not fetch URL")
_CONFLICT = re.compile(r"conflict|ResolutionImpossible|[uU]nsatisfiable|incompatible|solving failed|Could not solve")
_BOUND = r"(?:[<>=!~]=?[\w.*+]*[\w*])"
_WANTED = rf"(?P<name>[\w.-]*\w)(?:\[[\w-]+\])? ?\(?(?P<bounds>{_BOUND}(?:(?:, ?| and ){_BOUND})*)"
_BY_A_PACKAGE = r"(?P<by>[\w-]+)(?:\[[\w-]+\])?(?:==| \(?)(?P<version>\d[\w.+]*)\)? (?:depends on|requires)"
_BY_THE_USER = r"The user requested(?: \(constraint\))?|(?<!that )(?:you|project) (?:requires?|depends on)"
_DEMAND = re.compile(rf"(?:{_BY_A_PACKAGE}|{_BY_THE_USER}) {_WANTED}")


def installer_fault(facts: LogFacts, failure: Failure) -> Fault | None:
    """None where the installer failed for another reason than what it was asked for."""
    # uv wraps its sentences, and writes a requirement's markers before its version.
    text = re.sub(r"\n[ │]{4,}(?=[\w('`])", " ", failure.message.text)
    text = re.sub(r"\{[^{}]{0,200}\}", "", text)
    if _OUT_OF_REACH.search(text):
        return None  # That says nothing of the package.
    if names := _packages_in(_OTHER_PYTHON, text):
        return _no_build(facts, failure, names[0], StackCode.PYTHON_UNSUPPORTED)
    if names := _packages_in(_OTHER_PLATFORM, text):
        return _no_build(facts, failure, names[0], StackCode.NO_WHEEL_FOR_PLATFORM)
    if wanted := _packages_in(_NOT_ON_THE_INDEX, text):
        return _not_on_the_index(facts, failure, wanted[-1])
    if wanted := _missing_from_channels(text):
        return _not_in_the_channels(facts, failure, wanted)
    return conflict(facts, failure) if _CONFLICT.search(text) else None


def _packages_in(pattern: re.Pattern[str], text: str) -> list[str]:
    return [next(filter(None, match.groups())) for match in pattern.finditer(text)]


def _missing_from_channels(text: str) -> list[str]:
    parts = re.split(r"PackagesNotFoundError|ResolvePackageNotFound", text)
    if len(parts) > 1:
        return _packages_in(_LISTED_BY_CONDA, parts[-1].partition("Current channels")[0])
    return _packages_in(_LISTED_BY_MAMBA, text)


def _not_on_the_index(facts: LogFacts, failure: Failure, wanted: str) -> Fault:
    """pip says the same of a release that does not exist, and of one that has no wheel for this machine."""
    name = requirement_name(wanted)
    if facts.platform and _homes_of(facts, name) - {facts.platform}:
        return _no_build(facts, failure, wanted, StackCode.NO_WHEEL_FOR_PLATFORM)
    # A version such as 2.1.0+cu118 is only ever on the framework's own index.
    if "+" in wanted or not _framework_of(facts, name):
        return _not_found(facts, failure, wanted)
    if by_the_rules := _why_no_build(facts, wanted):
        return _fault(facts, failure, wanted, by_the_rules)
    is_usual_platform = facts.target.platform in (None, facts.matrix.default_platform)
    # A framework has wheels wherever there are cards. Its companions often have them for Linux alone.
    if is_usual_platform or (facts.matrix.framework_of(name) and not facts.target.cpu_only):
        return _no_build(facts, failure, wanted, StackCode.PYTHON_UNSUPPORTED)
    return _no_build(facts, failure, wanted, StackCode.NO_WHEEL_FOR_PLATFORM)


def _not_in_the_channels(facts: LogFacts, failure: Failure, wanted: list[str]) -> Fault:
    for spec in wanted:
        # Its own platform's channels would have had it.
        if _homes_of(facts, requirement_name(spec)) - {facts.platform}:
            message = f"{spec} exists only for another operating system, so this file was exported there."
            fix = "Let envgen convert the file for this system: envgen make --from FILE"
            return Fault(
                Finding(StackCode.NO_WHEEL_FOR_PLATFORM, "error", message, fix, (failure.evidence,)), "", NO_ENVIRONMENT
            )
    # A framework that is lacking in every version has no build for the platform.
    if facts.matrix.framework_of(wanted[0]) and facts.target.platform not in (None, facts.matrix.default_platform):
        return _no_build(facts, failure, wanted[0], StackCode.NO_WHEEL_FOR_PLATFORM)
    return _not_found(facts, failure, wanted[0])


def _homes_of(facts: LogFacts, name: str) -> set[str]:
    """The platform that alone has the package, if there is one."""
    return {platform for platform, names in facts.matrix.foreign.only_on.items() if matches(name, names)}


def _why_no_build(facts: LogFacts, wanted: str) -> Finding | None:
    """What the rules say of the release's build that comes closest to this Python and platform."""
    framework = facts.matrix.framework_of(requirement_name(wanted))
    releases = _pinned_releases(wanted)
    if not (framework and releases):
        return None
    target = Target(platform=facts.target.platform, cpu_only=True)
    results = []
    for build in facts.matrix.builds(framework):
        if build.version in releases:
            results.append(list(evaluate(facts.matrix, Stack(builds=(build,), python=facts.python), target)))
    if not (results and all(results)):
        return None
    # Where one build has the platform, the Python is what stands in the way.
    objections = [findings[0] for findings in results]
    return next((finding for finding in objections if finding.code == StackCode.PYTHON_UNSUPPORTED), objections[0])


def _pinned_releases(wanted: str) -> SpecifierSet | None:
    specifier = specifier_of(re.sub(r"\[.*\]", "", wanted))
    try:
        return SpecifierSet(specifier) if specifier.startswith("==") else None
    except InvalidSpecifier:
        return None


def _not_found(facts: LogFacts, failure: Failure, wanted: str) -> Fault:
    message = f"The index or channel that was searched has no {wanted}, at least not for this Python and platform."
    return _fault(facts, failure, wanted, Finding(LogCode.PACKAGE_NOT_FOUND, "error", message))


def _no_build(facts: LogFacts, failure: Failure, wanted: str, code: Code) -> Fault:
    if code == StackCode.PYTHON_UNSUPPORTED:
        message = f"There is no {wanted} for this Python. Each release is built for a few 64-bit Pythons only."
    else:
        message = f"There is no build of {wanted} for this operating system, processor and Python."
    return _fault(facts, failure, wanted, Finding(code, "error", message))


def _fault(facts: LogFacts, failure: Failure, wanted: str, finding: Finding) -> Fault:
    name = requirement_name(wanted)
    finding, framework = replace(finding, evidence=(failure.evidence,)), _framework_of(facts, name)
    # What the framework itself brings needs no more than a whole environment.
    if facts.framework and matches(name, facts.signatures.framework_logs[facts.framework].brings):
        return Fault(finding, facts.framework, ANY_ENVIRONMENT)
    if facts.matrix.framework_of(name) and not facts.installed(framework) and (series := _SERIES.search(wanted)):
        return Fault(finding, framework, Remedy(releases=(SpecifierSet(f"=={series[1]}.*"),)))
    if framework:
        return Fault(finding, framework, companion_remedy(facts, facts.package_on_the_index(name)))
    return Fault(replace(finding, fix=_what_else_to_ask_for(failure, name)), facts.framework, NO_ENVIRONMENT)


def _what_else_to_ask_for(failure: Failure, name: str) -> str:
    """pip lists the versions that it did find, and those that it passed over for their Python."""
    text = failure.message.text
    if "versions that require a different python" in text:
        return f"pip passed over versions that need another Python. Use a Python that this {name} is built for."
    offered = re.findall(r"\(from versions: (?:[^()]*, )?(\d[\w.+!]*)\)", text)
    if not offered:
        return f"Check the name and the version of {name}, and which Pythons and platforms it is built for."
    asker = re.findall(r"\(from (?!versions)([\w.-]+)", text)
    change = f"Take a version of {asker[-1]} that accepts it" if asker else "Ask for that or another listed version"
    return f"The newest {name} for this Python and platform is {offered[-1]}. {change}, or use another Python."


def _framework_of(facts: LogFacts, name: str) -> str:
    return facts.package_on_the_index(name).framework


# Conflicts: who asks for what, and which pin must give way.


@frozen()
class _Demand:
    """One demand on a package."""

    by: str  # Empty for the user.
    version: str  # Of the package that demands it.
    wanted: Requirement
    evidence: Evidence

    @property
    def series(self) -> str:
        return ".".join(re.findall(r"\d+", self.version)[:2])


def conflict(facts: LogFacts, failure: Failure) -> Fault:
    demands = _demands_in(failure)
    names = [demand.wanted.name for demand in demands]
    contested = [demand for demand in demands if names.count(demand.wanted.name) > 1]
    packages = list(dict.fromkeys(demand.wanted.name for demand in contested))
    cause = f"No version of {listed(packages)} fits all requirements" if packages else "The requirements conflict"
    message, fix = f"{cause}, so nothing was installed.", "Loosen one of the pins that the installer names."
    evidence = in_order([demand.evidence for demand in contested]) or (failure.evidence,)
    finding = Finding(StackCode.PACKAGE_CONFLICT, "error", message, fix, evidence)
    for demand in contested:
        if demand.by and (framework := facts.matrix.framework_of(demand.wanted.name)):
            # A package asks for another release of the framework than the user does, and gets it.
            remedy = Remedy(releases=(demand.wanted.specifier,), pip=(f"{demand.by}=={demand.version}",))
            return Fault(finding, framework, remedy)
    for demand in contested:
        others = [other for other in contested if other.by != demand.by]
        if (framework := facts.matrix.framework_of(demand.by)) and _stands_alone(demand, others):
            return Fault(finding, framework, _past_the_frameworks_demand(facts, demand, others))
    return Fault(finding, facts.framework, NO_ENVIRONMENT)


def _stands_alone(own: _Demand, others: list[_Demand]) -> bool:
    """Whether the others could agree without it. Of two frameworks, the one that sets an upper limit gives way."""
    pairs = [
        (one.wanted, other.wanted) for one, other in combinations(others, 2) if one.wanted.name == other.wanted.name
    ]
    agree = all(can_meet(one.specifier, other.specifier) for one, other in pairs)
    sets_a_limit = any(not bound.operator.startswith((">", "!")) for bound in own.wanted.specifier)
    return agree and (sets_a_limit or not any(other.by for other in others))


def _past_the_frameworks_demand(facts: LogFacts, own: _Demand, others: list[_Demand]) -> Remedy:
    """The framework moves to another series, so that what the others ask for can stay."""
    beside = {framework: demand.series for demand in others if (framework := facts.matrix.framework_of(demand.by))}
    pip = tuple(dict.fromkeys(str(demand.wanted) for demand in others))
    return Remedy(releases=(SpecifierSet(f"!={own.series}.*"),), pip=pip, beside=tuple(beside.items()))


def _demands_in(failure: Failure) -> list[_Demand]:
    demands: dict[tuple[str, str], _Demand] = {}
    text = failure.message.text
    for match in _DEMAND.finditer(text):
        try:
            wanted = Requirement(requirement_name(match["name"]) + match["bounds"].replace(" and ", ","))
        except InvalidRequirement:
            continue  # conda's versions are not all pip's.
        line = failure.first_line + text.count("\n", 0, match.start())
        evidence = Evidence(failure.evidence.file, line, excerpt(text, match.start()))
        by = requirement_name(match["by"] or "")
        # An installer goes through many releases of one package, and the first is the one that it preferred.
        key = (by, wanted.name if by else str(wanted))
        demands.setdefault(key, _Demand(by, match["version"] or "", wanted, evidence))
    return list(demands.values())
