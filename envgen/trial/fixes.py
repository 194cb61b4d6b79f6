"""From a failure to the fixes that are worth trying, the best first."""

import os
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from envgen.diagnose.doctor.explanation import Explanation, SuggestedFix, explain_failure
from envgen.facts.matrix import Matrix
from envgen.host.trust import Access, Consent
from envgen.infer.lookups import not_from_an_index
from envgen.infer.variables import SEARCH_PATH, in_every_clone
from envgen.lock.lockfile import Locked
from envgen.model.codes import InstallCode, TrialCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.records import frozen
from envgen.model.specs import can_meet
from envgen.model.tried import Fix
from envgen.model.versions import requirement_name, specifier_of, version_or_none
from envgen.project.header import Header
from envgen.releases.lookup import Lookup
from envgen.releases.release import Release
from envgen.resolve.request import Request
from envgen.resolve.wishes import extras_of, pip_name_of
from envgen.sources.entry_points import module_files
from envgen.sources.imports import distributions_imported
from envgen.sources.known import is_named_after
from envgen.sources.merge import same_package
from envgen.sources.references import is_public
from envgen.sources.source import Source

# How distributions are commonly named after their module.
_NAMINGS = ("{}", "python-{}", "py{}", "{}-python", "{}-py", "{}-pytorch", "pytorch-{}", "torch-{}", "dm-{}")


@frozen(kw_only=True)
class FixFinder:
    matrix: Matrix
    source: Source
    typed: Request
    lookup: Lookup
    consent: Consent
    tell: Callable[[Finding], None]

    def for_a_run(self, explanation: Explanation, directory: Path) -> Iterator[Fix]:
        """Raises where a package needs the user's consent, and does not get it. The command ran in `directory`."""
        reason = " ".join(filter(None, [explanation.place and f"{explanation.place}:", explanation.line]))
        for suggestion in explanation.suggested:
            fix = self._as_fix(suggestion, directory)
            if fix and self._is_allowed(fix):
                yield replace(fix, reason=_storable(reason))

    def guesses(self, explanation: Explanation, installed: Mapping[str, str]) -> Iterator[Fix]:
        """The series before, of a package in which the error arose. A framework is too large to move on a guess."""
        for package in explanation.suspects:
            version = version_or_none(installed.get(package, ""))
            is_tied = any(package in facts.bundled for facts in self.matrix.frameworks.values())
            if not version or is_tied or self.matrix.framework_of(package):
                continue
            limit = str(version.major) if version.major else f"0.{version.minor}"
            fix = Fix(pip=(f"{package}<{limit}",), reason=_storable(explanation.line))
            if self._is_allowed(fix) and any(one.version < Version(limit) for one in self.lookup.releases(package)):
                yield fix

    def for_an_install(self, error: EnvgenError, header: Header, locked: Sequence[Locked]) -> Iterator[Fix]:
        """For a package that could not be built from its source."""
        failed = next((one for one in error.findings if one.code == InstallCode.TOOL_FAILED and one.about), None)
        if not failed:
            return
        package = requirement_name(failed.about[0])
        version = next((one.version for one in locked if one.name == package), "")
        if self.source.is_directory and Path(failed.about[0]) == self.source.path.resolve():
            yield Fix(left_out=(self.source.own_package,), reason="it could not be built")
            return
        reason = f"{package} {version} could not be built"
        is_imported = same_package(package) in map(same_package, distributions_imported(self.source.uses))
        if self.source.starts and self.source.listing.find([package]) and not is_imported:
            yield Fix(left_out=(package,), reason=f"{reason}, and the command does not import it")
        for release in self.lookup.releases(package) if version_or_none(version) else []:
            if release.version > Version(version) and _has_a_wheel(release, header.stack.python):
                fix = Fix(pip=(f"{package}>={release.version}",), reason=reason)
                yield from [fix] if self._is_allowed(fix) else []
                break
        # The message has one log for each way of building. An old setup.py may need an older Python, or a tool.
        for log in re.split(r"(?m)^With .*:$", failed.message)[1:]:
            explanation = explain_failure(
                self.matrix,
                textwrap.dedent(log.rpartition("[stderr]")[2].partition("hint:")[0]),
                installed={one.name: one.version for one in locked},
                python=str(header.stack.python),
                request=header.request,
                project=self.source.path,
                lookup=self.lookup,
            )
            yield from (replace(fix, reason=reason) for fix in self.for_a_run(explanation, Path()))

    def _as_fix(self, suggestion: SuggestedFix, directory: Path) -> Fix | None:
        variables = dict(suggestion.variables)
        if SEARCH_PATH in variables:
            variables[SEARCH_PATH] = in_every_clone(directory / variables[SEARCH_PATH])
        pip = suggestion.pip
        if suggestion.module and (home := self._home_of(suggestion.module)):
            variables[SEARCH_PATH] = in_every_clone(home)
        elif suggestion.module:
            distribution = self._distribution_of(suggestion.module)
            if not distribution:
                return None
            pip = (*pip, distribution)
        assignments = tuple(f"{name}={value}" for name, value in variables.items())
        return Fix(
            pip=pip, conda=suggestion.conda, python=suggestion.python, variables=assignments, switch=suggestion.switch
        )

    def _home_of(self, module: str) -> Path | None:
        """The directory from which a module of the project's own can be imported."""
        top = module.partition(".")[0]
        for home in (self.source.path, self.source.path / "src"):
            if module_files(module, home) or any((home / top).glob("*.py")):
                return home
        return None

    def _distribution_of(self, module: str) -> str:
        """One whose files have the module. Anyone may own a name on the index, so the user must agree to it."""
        listing = self.source.listing
        top = module.partition(".")[0]
        places = [address.value for address in listing.addresses if address.kind in ("index", "page of links")]
        own_names = {name for reference in listing.references for name in reference.names}
        if any(is_named_after(name, top) for name in own_names) or not all(
            is_public(self.matrix, one) for one in places
        ):
            self._reject(
                f"{top} may come from the project's own sources, so it was not looked for on the public index."
            )
            return ""

        listed = [entry.name for entry in listing.optional] + [
            line.what for line in listing.left_out if line.is_package
        ]
        listed = [name for name in map(requirement_name, listed) if is_named_after(name, top)]
        guessed = [naming.format(requirement_name(top)) for naming in _NAMINGS]
        for name in dict.fromkeys([*listed, *guessed]):
            releases = self.lookup.releases(name)
            modules = self.lookup.top_modules(releases[-1]) if releases else []
            if not any(f"{module}.".startswith(f"{one}.") or one.startswith(f"{module}.") for one in modules):
                continue
            if name not in listed:
                self.consent.require(Path(), [Access("install", f"{name} from the package index, for `import {top}`")])
            return name
        self._reject(
            f"No package named like {top} was found that provides this module. If you know one, add it with --pip."
        )
        return ""

    def _is_allowed(self, fix: Fix) -> bool:
        """What the user typed never gives way. Nor is a package of the project's own replaced by a namesake."""
        typed = {pip_name_of(self.matrix, extra): (str(extra), extra.specifier) for extra in extras_of(self.typed)}
        for key in (*self.matrix.frameworks, "python"):
            if version := self.typed.pin(key):
                typed[key] = (f"--{key} {version}", f"=={version}.*" if len(version.release) < 3 else f"=={version}")
        for text in [*fix.pip, *([f"python{fix.python}"] if fix.python else [])]:
            name = requirement_name(text)
            option, versions = typed.get(self.matrix.framework_of(name) or name, ("", ""))
            if option and not can_meet(versions, specifier_of(text)):
                self._reject(f"The command needs {text}, but you asked for {option}. That is kept.")
                return False
            if same_package(name) in not_from_an_index(self.source.listing):
                self._reject(f"The command needs {text}, but the project takes {name} from a source of its own.")
                return False
        for name in {assignment.partition("=")[0] for assignment in fix.variables} & os.environ.keys() - {SEARCH_PATH}:
            self._reject(f"The command needs {fix}, but your shell sets {name}. That is kept.")
            return False
        return True

    def _reject(self, message: str) -> None:
        self.tell(Finding(TrialCode.FIX_REJECTED, "warning", message))


def _has_a_wheel(release: Release, python: Version) -> bool:
    tags = {"py3", "abi3", f"cp{python.major}{python.minor}"}
    return release.supports(python) and bool(tags.intersection(release.python_tags))


def _storable(reason: str) -> str:
    """A line of output goes into a file that is committed, so it must not show this machine's paths or a secret."""
    reason = re.sub(r"\w+://\S+|(?<![\w.])(?:[A-Za-z]:)?[/\\][^'\"()]*[/\\][^\s'\"()]*", "...", reason)
    for value in sorted(os.environ.values(), key=len, reverse=True):
        if len(value) >= 12:
            reason = reason.replace(value, "...")
    return "".join(filter(str.isprintable, reason))[:200]
