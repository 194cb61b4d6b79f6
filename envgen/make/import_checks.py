"""Asks the releases of a lock whether they have the names that the project's code, and each other, import."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.host.indexes import server_of
from envgen.lock.lockfile import Locked
from envgen.make import framework_fit
from envgen.make.learning import pip_name
from envgen.make.plan import Plan
from envgen.model.codes import ProjectCode, StackCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.packages import Extra
from envgen.model.specs import parse_pip
from envgen.model.text import first_of
from envgen.model.versions import requirement_name, version_or_none
from envgen.releases.bounds import Bound, NameUse, bounds_of_names, bounds_of_neighbours, first_release_that_fits
from envgen.releases.lookup import Lookup
from envgen.resolve.toolchain import FROM_SOURCE, PREBUILT
from envgen.resolve.wishes import extras_of, pip_name_of


class NotImportable(EnvgenError):
    """A package that was asked for cannot be imported beside the others."""

    def __init__(self, package: str, message: str, fix: str) -> None:
        super().__init__(StackCode.PACKAGE_CONFLICT, message, fix, about=[package])
        self.package = package


class ImportChecks:
    """One for a command. A stack alone is not looked up, because its proof has imported it."""

    def __init__(self, progress: Callable[[str], None]) -> None:
        self._progress = progress
        self._found: dict[object, list[Bound]] = {}

    @cached_property
    def lookup(self) -> Lookup:
        self._progress("Checking that the packages have what is imported from them.")
        return Lookup()

    def broken_by_the_code(self, plan: Plan, packages: Sequence[Locked]) -> list[Bound]:
        uses = _uses(plan)
        return bounds_of_names(self.lookup, public_versions(plan, packages), uses) if uses else []

    def broken_by_neighbours(self, plan: Plan, packages: Sequence[Locked]) -> list[Bound]:
        importers, imported = beside_the_stack(plan, packages)
        versions = {name: version for name, version in public_versions(plan, packages).items() if name in imported}
        if not importers or len(versions) < 2:
            return []
        key = (frozenset(versions.items()), frozenset(importers))
        if key not in self._found:
            skipped = versions.keys() - importers
            self._found[key] = bounds_of_neighbours(self.lookup, versions, _uses(plan), skip=skipped)
        return self._found[key]

    def requirements_of(self, plan: Plan, package: str, version: Version) -> list[Requirement]:
        """What a release requires beside the plan's stack. Empty where it may come from the project's own index."""
        release = None if plan.request.indexes else self.lookup.release(package, version)
        platform = plan.order.resolver.matrix.platforms[plan.request.platform]
        return self.lookup.dependencies(release, platform, plan.choice.python) if release else []

    def pythons_for(self, bounds: Sequence[Bound]) -> dict[str, tuple[str, ...]]:
        """For each bounded package, the Pythons of the wheels of its newest release within the bound."""
        tags = {}
        for bound in bounds:
            if allowed := self.lookup.allowed(bound.package, bound.specifier):
                tags[bound.package] = allowed[0].python_tags
        return tags

    def later_release(self, bound: Bound, plan: Plan, packages: Sequence[Locked]) -> Extra | None:
        """A lower limit on the package that needs the bound, from which on it no longer does."""
        release = first_release_that_fits(self.lookup, bound, public_versions(plan, packages), _uses(plan))
        if not release:
            return None
        specifier = f">={release.version}"
        neighbour = f"{bound.package} {bound.version}"
        return Extra(
            "pip", release.package + specifier, release.package, specifier, brought_by=neighbour, reason=bound.reason
        )

    def judged(self, plan: Plan, packages: Sequence[Locked]) -> list[Finding]:
        """Notes on the bounds that were added, and warnings of those that are still broken.

        Raises where a package that was asked for cannot be imported. Another one may never be imported at all.
        """
        findings = []
        for extra in plan.header.learned:
            if _is_for_an_import(extra) and extra.reason not in (PREBUILT, FROM_SOURCE):
                findings.append(Finding(ProjectCode.LIMIT_ADDED, "note", f"Using {extra.text}. {extra.reason}"))
        asked = {pip_name_of(plan.order.resolver.matrix, extra) for extra in extras_of(plan.request)}
        for bound in self.broken_by_neighbours(plan, packages):
            importer = requirement_name(bound.needed_by.split()[0])
            message = f"{bound.reason} It needs {bound.requirement}, which does not fit here."
            if importer in asked:
                fix = "\n".join(self._ways_out(bound, importer, plan, packages))
                raise NotImportable(importer, message, fix)
            findings.append(Finding(StackCode.PACKAGE_CONFLICT, "warning", message))
        return findings

    def unchecked(self) -> list[Finding]:
        if "lookup" not in vars(self) or not self.lookup.unchecked:
            return []
        names, reason = sorted(self.lookup.unchecked), next(iter(self.lookup.unchecked.values()))
        message = f"The imports of {first_of(names, 5)} could not be checked: {reason}."
        return [Finding(ProjectCode.NOT_CHECKED, "note", message)]

    def _ways_out(self, bound: Bound, importer: str, plan: Plan, packages: Sequence[Locked]) -> Iterator[str]:
        """The request with the importing package moved up, and with the imported one moved into its bound."""
        later = self.later_release(bound, plan, packages)
        for requirement in [later.text, bound.requirement] if later else [bound.requirement]:
            if plan.header.manifest:
                yield f"Ask for {requirement} in envgen.toml."
            elif command := _command_with(plan, requirement):
                yield command
        if not later:
            yield f"No release of {importer} is known to work with {bound.package} {bound.version}."


def as_requirement(bound: Bound) -> Extra:
    return Extra(
        "pip", bound.requirement, bound.package, bound.specifier, brought_by=bound.needed_by, reason=bound.reason
    )


def still_needed(earlier: Sequence[Extra], plan: Plan, packages: Sequence[Locked]) -> list[Extra]:
    """Those of a folder's recorded bounds that the plan lacks, though the lock still has the release that needs it."""
    versions = public_versions(plan, packages)
    releases = {f"{name} {version}" for name, version in versions.items()}
    needed = []
    for extra in earlier:
        is_met = extra.name in versions and versions[extra.name] in SpecifierSet(extra.specifier)
        if _is_for_an_import(extra) and is_met and extra.brought_by in releases and extra not in plan.header.learned:
            needed.append(extra)
    return needed


def _is_for_an_import(extra: Extra) -> bool:
    return extra.reason not in ("", framework_fit.REASON)


def _command_with(plan: Plan, requirement: str) -> str:
    """The plan's command, with that requirement in the place of what was asked of its package. Empty if refused."""
    resolver = plan.order.resolver
    matrix, request, name = resolver.matrix, resolver.request, requirement_name(requirement)
    kept = [extra for extra in extras_of(request) if pip_name_of(matrix, extra) != name and not extra.brought_by]
    request = replace(
        request,
        conda=tuple(extra.text for extra in kept if extra.manager == "conda"),
        pip=(*(extra.text for extra in kept if extra.manager == "pip"), requirement),
    )
    if framework := matrix.framework_of(name):
        request = request.having({framework: "latest"})
    return request.command(*plan.order.flags) if resolver.on(request).best else ""


def _uses(plan: Plan) -> list[NameUse]:
    return plan.order.inference.uses() if plan.order.inference else []


def public_versions(plan: Plan, packages: Sequence[Locked]) -> dict[str, Version]:
    """The Python packages that the user's own index may be asked about, by pip's name.

    A package from any other source is left out: its name may be private, and its namesake there a stranger's.
    """
    matrix = plan.order.resolver.matrix
    other_servers = {server_of(index) for index in plan.request.indexes}
    every_list = [plan.contents, *plan.contents.groups.values()]
    by_address = {requirement_name(line.text) for each in every_list for line in each.pip if parse_pip(line.text).url}
    versions = {}
    for package in packages:
        if package.manager == "conda":
            is_python_code = "python" in package.depends and package.name != "python_abi"
            is_public = is_python_code and f"/{matrix.defaults.channel}/" in package.url
        else:
            is_local = package.url.startswith("file:")
            is_public = not (is_local or package.name in by_address or server_of(package.url) in other_servers)
        if is_public and (version := version_or_none(package.version)):
            versions[pip_name(matrix, package)] = version
    return versions


def beside_the_stack(plan: Plan, packages: Sequence[Locked]) -> tuple[set[str], set[str]]:
    """The names of the packages that the user asked for and of those that they need, and of all that these import."""
    matrix = plan.order.resolver.matrix
    by_name = {pip_name(matrix, package): package for package in packages}
    waiting = [pip_name_of(matrix, extra) for extra in extras_of(plan.request)]
    importers: set[str] = set()
    imported = {"setuptools"}  # Many import its pkg_resources without saying so.
    while waiting:
        name = waiting.pop()
        if name in importers or name not in by_name:
            continue
        imported.add(name)
        if not (matrix.framework_of(name) or name in plan.contents.chosen):
            importers.add(name)
            waiting += map(matrix.pip_name, by_name[name].depends)
    return importers, imported
