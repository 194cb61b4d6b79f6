"""A module or an attribute that is not there: whose it is, who asked for it, and which releases have it."""

import re
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from envgen.diagnose.doctor.calls import SHORT_NAMES, called_wrongly, home_of_class
from envgen.diagnose.doctor.failure import Failure
from envgen.diagnose.doctor.log_facts import LogFacts
from envgen.diagnose.doctor.release_search import ReleaseSearch, newest_python_of
from envgen.diagnose.doctor.remedy import (
    ANY_ENVIRONMENT,
    NO_ENVIRONMENT,
    PACKAGES_OF_THEIR_TIME,
    Fault,
    Remedy,
    companion_remedy,
    requiring,
)
from envgen.diagnose.doctor.signatures import OldCode, Package, Role, filled
from envgen.facts import names
from envgen.model.codes import Code, LogCode, StackCode, code_named
from envgen.model.findings import Finding
from envgen.model.specs import can_meet
from envgen.model.versions import minor, requirement_name
from envgen.sources.known import known_packages

_MISSING = (
    r"Error: module '(?P<module>[\w.]+)' has no attribute '(?P<name>\w+)'",
    r"Error: No module named '?(?P<module>[\w.]+\w)",
    r"Error: cannot import name '?(?P<name>\w+)'? from '(?P<module>[\w.]+)'",
    r"Error: `?(?P<module>\w+\.[\w.]*\w)`? (?:was|has been|is) (?:removed|deprecated|not available|moved)",
)
# Before 3.7, and in errors that a package raises itself, only the quoted statement names the module.
_IN_THE_STATEMENT = (
    r"from (?P<module>\w[\w.]*) import [^\n]*\b(?P<name>\w+)\b(?s:.*)"
    r"(?:cannot import name|ImportError:[^\n]*?) ['`]?(?P=name)\b(?!' from)"
)
_OF_A_CLASS = re.compile(r"AttributeError: (?:type object '(\w+)'|'(\w+)' object) has no attribute '(\w+)'")
_VERSION_DEMANDED = re.compile(
    r"(?:Import|Value|Runtime|Assertion)Error: [^\n]*?([a-zA-Z][\w.-]*>=\d[\d.]*\d(?:rc\d+)?(?:, ?<=?[\d.]*\d)?)"
)
_PACKAGE_DEMANDED = re.compile(
    r"\A(?:Import|ModuleNotFound)Error:(?s:.{0,600}?)pip3? install (?:-U |--upgrade )?(\w[\w-]*)"
)
# Libraries that import lazily put the first error's words under their own, often with no traceback of it.
_PASSED_ON = re.compile(
    r"Failed to import (?P<asker>\w+)\S* because of the following error[^\n]*\n(?!Failed)(?P<error>.*)"
)
_UNKNOWN_ARGUMENT = re.compile(r"TypeError: [\w.]+\(\) got an unexpected keyword argument '(\w+)'")
# A module's own __getattr__ raises on behalf of the frame above it.
_IS_LOOKUP = re.compile(r"in (?:\S+\.)?(?:_*getattr_*|_load|_import_module|wrapper)\b")


def missing_name(facts: LogFacts, failure: Failure) -> Fault | None:
    """None where the failure is of another kind, or the name may as well be a slip in the user's code."""
    packages = [frame.package for frame in failure.frames if not _IS_LOOKUP.search(frame.line)]
    error, asker = failure.lines[0], facts.signatures.package_of(packages[-1] if packages else "")
    if not failure.link and (passed_on := _PASSED_ON.search(failure.message.text)):
        error, asker = f"ImportError: {passed_on['error']}", facts.signatures.package_of(passed_on["asker"])
    dotted = _dotted_name(facts, error, "".join(frame.statement for frame in failure.frames[-2:]))
    if not dotted:
        return (
            _demanded_version(facts, failure, error, asker)
            or _demanded_package(facts, failure, asker)
            or _missing_member(facts, failure, asker)
            or _unknown_argument(facts, failure)
        )
    case = _MissingName(facts, failure, dotted, asker)
    if dotted == known_packages().module_of(dotted) and "No module named" in error:
        return case.not_installed(error)
    name = names.look_up(dotted)
    if name and name.name == dotted and not case.is_in_the_logs_release(name):
        # The rest of the statement may have gone earlier, or come later, than the part that the error names.
        whole = names.look_up(case.as_the_statement_has_it())
        if whole and whole.ranges != name.ranges:
            return _MissingName(facts, failure, whole.name, asker).by_the_table(whole)
        return case.by_the_table(name)
    return case.by_the_index(error) or case.by_who_asked()


def _demanded_version(facts: LogFacts, failure: Failure, error: str, asker: Package) -> Fault | None:
    """A library tests the version of another one itself, and names what it needs."""
    demand = _VERSION_DEMANDED.search(error)
    if not failure.frames:
        asker = Package("a package", Role.LIBRARY)
    if not demand or asker.role != Role.LIBRARY or not re.search(r"requir|install|need", error):
        return None
    requirement = demand[1].replace(" ", "")
    if facts.package_on_the_index(requirement.partition(">")[0]).framework:
        return None  # pip alone would replace a build for the card.
    message = filled("{asker} needs {wanted}, and found another version or none.", asker=asker, wanted=requirement)
    finding = Finding(LogCode.PACKAGE_TOO_OLD, "error", message, evidence=(failure.evidence,))
    return Fault(finding, facts.framework, Remedy(pip=(requirement,)))


def _demanded_package(facts: LogFacts, failure: Failure, asker: Package) -> Fault | None:
    """A library lacks an optional package, and says which. Only a well-known name is passed on."""
    demand = _PACKAGE_DEMANDED.search(failure.message.text)
    if not demand or asker.role == Role.USER or failure.link:
        return None
    name = requirement_name(demand[1])
    is_of_the_stack = facts.package_on_the_index(name).framework
    if is_of_the_stack or facts.version_of(name) or name == asker.module or not known_packages().is_well_known(name):
        return None
    message = f"{asker} needs {name} for this, and did not find it, or found too old a version."
    finding = Finding(LogCode.MODULE_MISSING, "error", message, evidence=(failure.evidence,))
    return Fault(finding, facts.framework, Remedy(pip=(name,), make=False))


def _missing_member(facts: LogFacts, failure: Failure, asker: Package) -> Fault | None:
    """Python does not say where a class is from. The innermost frame or its statement may."""
    error = _OF_A_CLASS.match(failure.lines[0])
    if not error:
        return None
    member, frame = f"{error[1] or error[2]}.{error[3]}", failure.innermost
    spelled = re.search(rf"([\w.]+)\.{re.escape(member)}\b", frame.statement)
    homes = [spelled[1]] if spelled else []
    if frame.package and _IS_LOOKUP.search(frame.line):
        homes += [frame.package, frame.module]
    homes.append(home_of_class(facts, frame, error[1] or error[2]))
    for home in dict.fromkeys(filter(None, homes)):
        if fault := _MissingName(facts, failure, f"{home}.{member}", asker).by_the_index(failure.lines[0]):
            return fault
    return None


def names_in_question(facts: LogFacts, failure: Failure) -> list[str]:
    """The dotted names that the error is about, as far as they can be told."""
    error = failure.lines[0]
    found = [name for name, _ in called_wrongly(facts, failure)]
    found.append(_dotted_name(facts, error, failure.statement))
    if failure.frames and (member := _OF_A_CLASS.match(error)):
        found.append(home_of_class(facts, failure.frames[-1], member[1] or member[2]))
    return [name for name in found if name]


def _unknown_argument(facts: LogFacts, failure: Failure) -> Fault | None:
    """A function is called with an argument that it has only in other releases."""
    error = _UNKNOWN_ARGUMENT.match(failure.lines[0])
    if not error:
        return None
    for function, frame in called_wrongly(facts, failure)[:3]:
        case = _MissingName(facts, failure, f"{function}({error[1]}=)", facts.signatures.package_of(frame.package))
        if fault := case.by_the_index(failure.lines[0]):
            return fault
        # What is handed on with ** may be the user's slip.
        is_its_own_call = case.asker.role in (Role.COMPANION, Role.LIBRARY) and "**" not in frame.statement
        if case.owner.role == Role.FRAMEWORK and is_its_own_call:
            return case.by_who_asked()
    return None


def _dotted_name(facts: LogFacts, error: str, statement: str) -> str:
    """As users write it."""
    matches = [re.search(pattern, error) for pattern in _MISSING]
    match = next(filter(None, matches), None) or re.search(_IN_THE_STATEMENT, statement + error)
    if not match:
        return ""
    top, *rest = match["module"].split(".")
    dotted = ".".join(filter(None, [SHORT_NAMES.get(top, top), *rest, match.groupdict().get("name")]))
    for framework_log in facts.signatures.framework_logs.values():
        for pattern, public in framework_log.renames.items():
            dotted = re.sub(pattern, public, dotted)
    return dotted


def _too_new(package: str) -> Code:
    """A few packages have a code of their own."""
    return next((code for code in StackCode if code == f"{package}-too-new"), StackCode.PACKAGE_TOO_NEW)


class _MissingName:
    """One missing name, with the package that owns it and the one whose frame asked for it."""

    def __init__(self, facts: LogFacts, failure: Failure, dotted: str, asker: Package) -> None:
        self.facts, self.failure, self.dotted, self.asker = facts, failure, dotted, asker
        self.owner = facts.signatures.package_of(dotted.partition(".")[0])
        self.framework = self.owner.framework or asker.framework or facts.framework
        self.uses = filled("{asker} uses {dotted}", asker=asker, dotted=dotted)

    @property
    def is_own_name(self) -> bool:
        # A framework may have several top-level modules.
        if self.asker.role == self.owner.role == Role.FRAMEWORK:
            return self.asker.framework == self.owner.framework
        return self.asker.module == self.owner.module

    def is_in_the_logs_release(self, name: names.Name) -> bool:
        """Then the release is not the cause."""
        version = self.facts.installed(name.distribution)
        return bool(version and name.exists_in(version))

    def not_installed(self, error: str) -> Fault | None:
        owner, asker = self.owner, self.asker
        project = self.facts.project
        if project and asker.role == Role.USER and (folder := project.folder_with(self.dotted)):
            message = f"{self.dotted} is a part of the project, and its folder is not on Python's search path."
            remedy = Remedy(variables=(("PYTHONPATH", folder),), make=False)
            return self._fault(LogCode.MODULE_MISSING, message, "", remedy)
        message = f"{self.dotted} is not installed in the Python that ran this."
        fix = "If you did install it, activate that environment first. Otherwise:"
        if owner.role == Role.HALF and asker.role != Role.USER:
            message = f"{asker} needs {owner}, which is not installed."
            return self._fault(self._code_of_half(owner), message, fix, companion_remedy(self.facts, owner))
        if owner.role in (Role.FRAMEWORK, Role.HALF) or companion_remedy(self.facts, owner).pip:
            return self._fault(LogCode.MODULE_MISSING, message, fix, companion_remedy(self.facts, owner))
        distributions = known_packages().modules.get(self.dotted)
        if distributions and (dropped := self.by_the_index(error)):  # As setuptools has dropped pkg_resources.
            return replace(dropped, finding=replace(dropped.finding, code=LogCode.MODULE_MISSING))
        if distributions:
            return self._fault(LogCode.MODULE_MISSING, message, fix, Remedy(pip=(distributions[0],), make=False))
        message = f"The Python that ran this has no module {self.dotted}."
        fix = (
            "If it is a part of the project, run from the project's top folder, or install the project: "
            "python -m pip install -e .\nOtherwise install its package, whose name may differ from the module's."
        )
        return self._fault(LogCode.MODULE_MISSING, message, fix, Remedy(module=self.dotted, make=False))

    def by_the_index(self, error: str) -> Fault | None:
        """None where the releases on the index do not explain it."""
        if self.is_own_name and self.asker.role != Role.USER:
            return None
        found = ReleaseSearch(self.facts, self.failure, error).locate(self.dotted, self.asker.module)
        if not found:
            return None
        package, requirement = found.versions.package, found.requirement
        message = filled("{asker} uses {name}, which ", asker=self.asker, name=found.name)
        if found.is_certain:
            message += f"only {package}{found.versions} has."
        else:
            message += f"{package}{found.versions} has. It was not found in other versions."
        if found.installed:
            message += f" The log shows {package} {found.installed}."
        elif not found.is_gone:
            message += " The newest version has it."
        is_tied = self.owner.role == Role.COMPANION and package in self.facts.matrix.frameworks[self.framework].bundled
        if self.owner.role in (Role.FRAMEWORK, Role.HALF) or is_tied:  # pip alone would replace a build for the card.
            ranges = tuple(SpecifierSet(str(span)) for span in found.versions.spans)
            return self.by_the_table(names.Name(name=found.name, distribution=package, ranges=ranges), message)

        newest_python = newest_python_of(found.span) if found.is_gone else None
        python, fix, oldest_python = self.facts.python, "", None
        if python and newest_python and minor(python) > minor(newest_python):
            fix = f"{requirement} has no wheel for Python {python}. It needs Python {newest_python} or older:"
        if python and not found.is_gone and not found.span.first.supports(python):
            fix = f"{requirement} needs Python {found.span.first.requires_python}, and the log shows {python}:"
            pythons = [later for later in self.facts.matrix.pythons if later > python]
            oldest_python = min(filter(found.span.first.supports, pythons), default=None)
        code = _too_new(package) if found.is_gone else LogCode.PACKAGE_TOO_OLD
        if self.owner.role == Role.COMPANION and self.asker.role != Role.USER:
            code = StackCode.COMPANION_MISMATCH
        # A name may have been missing from a few releases between those that were read.
        upgrade = not (found.is_gone or found.installed)
        if upgrade and not fix and f"module '{self.owner.module}' has no attribute" in error:
            fix = f"If yours is that new already, a file or a folder named {self.owner} hides it. Otherwise:"
        remedy = Remedy(pip=(requirement,), upgrade=upgrade, python=newest_python, oldest_python=oldest_python)
        return self._fault(code, message, fix, remedy)

    def by_the_table(self, name: names.Name, message: str = "") -> Fault:
        message = message or f"{self.uses}, which only {name.distribution}{name.describe()} has."
        if self.owner.role == Role.FRAMEWORK:
            return self._of_a_framework(name, message)
        # Of two ranges, the old one is where the code was written.
        is_gone = self._is_gone(name, name.ranges[0])
        releases = name.ranges[0] if is_gone else name.ranges[-1]
        requirement = name.distribution + ",".join(sorted(map(str, releases), reverse=True))
        if self.owner.role == Role.HALF:
            return self._of_a_half(requirement, message)
        if self.owner.role == Role.COMPANION:
            # It goes with one release of its framework, so the two can only move together.
            return self._fault(self._code_by_asker(is_gone), message, "", Remedy(pip=(requirement,)))
        code = _too_new(name.distribution) if is_gone else LogCode.PACKAGE_TOO_OLD
        return self._fault(code, message, "", requiring(requirement, self.asker))

    def _of_a_half(self, requirement: str, message: str) -> Fault:
        if self.is_own_name:
            return self._mixed_files()
        if self.asker.role == Role.FRAMEWORK:
            # It needs no more than the half that belongs to it.
            return self._fault(self._code_of_half(self.owner), message, "", ANY_ENVIRONMENT)
        code = StackCode.COMPANION_MISMATCH if self.asker.role == Role.COMPANION else self._code_of_half(self.owner)
        pip = (requirement, *companion_remedy(self.facts, self.asker).pip)
        return self._fault(code, message, "", Remedy(pip=pip))

    def _of_a_framework(self, name: names.Name, message: str) -> Fault:
        asker, framework_log = self.asker, self.facts.signatures.framework_logs[self.framework]
        remedy, old = Remedy(releases=name.ranges), framework_log.old_code
        if asker.role == Role.HALF:
            return self._fault(self._code_of_half(asker), message, "", companion_remedy(self.facts, asker))
        if self.is_own_name:
            return self._mixed_files()
        if old and not any(can_meet(specifiers, f">={old.before}") for specifiers in name.ranges):
            return self._old_code(old, message, remedy)
        if (matching_companion := companion_remedy(self.facts, asker)).pip:
            return self._fault(StackCode.COMPANION_MISMATCH, message, "", matching_companion)
        code, fix = self._code_by_asker(self._is_gone(name, name.ranges[-1])), ""
        if asker.role != Role.USER:
            fix = f"Install the release of {asker} that was made for your {self.framework}, or keep it and use:"
        elif (part := self.dotted.split(".")[1]) in framework_log.halves:
            code = code_named(framework_log.halves[part])
        return self._fault(code, message, fix, remedy)

    def _old_code(self, old: OldCode, message: str, on_the_old_release: Remedy) -> Fault:
        name = self.as_the_statement_has_it()
        if name.startswith(old.lost) or known_packages().stand_ins[self.framework].lacks(name):
            message += f" --{old.switch} cannot bring {'it' if name == self.dotted else name} back."
            return self._fault(code_named(old.code), message, "", on_the_old_release)
        message += f" With --{old.switch}, such code runs unedited on later releases."
        return self._fault(code_named(old.code), message, "", Remedy(switch=old.switch))

    def as_the_statement_has_it(self) -> str:
        """The error stops at the first part that is missing: it says `contrib` of `tf.contrib.rnn.LSTMCell`."""
        last = self.dotted.rpartition(".")[2]
        quoted = re.search(rf"\b{last}((?:\.\w+)*)(?: import (\w+))?", self.failure.statement)
        return ".".join(filter(None, [self.dotted + quoted[1], quoted[2]])) if quoted else self.dotted

    def by_who_asked(self) -> Fault | None:
        """Nothing says when the name came or went. A released package still did not misspell it."""
        owner, asker = self.owner, self.asker
        if asker.role == Role.USER:
            return None
        if self.is_own_name:
            return self._mixed_files() if owner.framework else None
        message = f"{self.uses}, which the installed {owner} lacks."
        if not owner.framework:
            message += " The two may be of different dates, but no version that has the name was found."
            if asker.role == Role.FRAMEWORK:
                return self._fault(LogCode.UNDETERMINED, message, "", ANY_ENVIRONMENT)
            return self._fault(LogCode.UNDETERMINED, message, PACKAGES_OF_THEIR_TIME, NO_ENVIRONMENT)
        message += " The two were made for different releases."
        half = next((package for package in (owner, asker) if package.role == Role.HALF), None)
        code = self._code_of_half(half) if half and asker.role != Role.COMPANION else StackCode.COMPANION_MISMATCH
        remedy = companion_remedy(self.facts, asker)
        if remedy.pip or asker.role in (Role.FRAMEWORK, Role.HALF):
            return self._fault(code, message, "", remedy)
        return self._fault(code, message, PACKAGES_OF_THEIR_TIME, NO_ENVIRONMENT)

    def _mixed_files(self) -> Fault:
        message = f"{self.uses}, its own name, and does not find it. Files from two installations are mixed."
        return self._fault(LogCode.INSTALLATION_MIXED, message, "", companion_remedy(self.facts, self.owner))

    def _is_gone(self, name: names.Name, releases: SpecifierSet) -> bool:
        """Whether the installed release is past those, and not short of them. Where the log is silent, it is past."""
        version = self.facts.installed(name.distribution)
        is_too_early = version and not can_meet(name.ranges[0], f"<={version.public}")
        return not is_too_early and any(specifier.operator == "<" for specifier in releases)

    def _code_by_asker(self, is_gone: bool) -> Code:
        if self.asker.role != Role.USER:
            return StackCode.COMPANION_MISMATCH
        return LogCode.FRAMEWORK_TOO_NEW if is_gone else LogCode.FRAMEWORK_TOO_OLD

    def _code_of_half(self, half: Package) -> Code:
        return code_named(self.facts.signatures.framework_logs[half.framework].halves[half.module])

    def _fault(self, code: Code, message: str, fix: str, remedy: Remedy) -> Fault:
        return Fault(Finding(code, "error", message, fix, (self.failure.evidence,)), self.framework, remedy)
