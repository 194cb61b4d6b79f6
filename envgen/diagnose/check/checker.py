"""Checks one path: a file, a directory of code, or what envgen has generated."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from envgen.diagnose.check.bounds import broken_bounds, missing_names, moving_checkouts
from envgen.diagnose.check.extensions import extension_findings
from envgen.diagnose.check.findings import audit
from envgen.diagnose.check.indirect import indirect_frameworks
from envgen.diagnose.check.resolution import Resolution, predict_resolution
from envgen.diagnose.index import not_looked_up, quick_lookup
from envgen.facts.matrix import Matrix
from envgen.host.addresses import expanded
from envgen.host.indexes import indexes_in_settings, is_public, is_same_index, public_index, search_order
from envgen.make.staleness import staleness
from envgen.model.codes import CheckCode
from envgen.model.findings import Finding, errors_in
from envgen.model.records import frozen
from envgen.model.text import command_line
from envgen.project.folder import ENVIRONMENT, Folder, folders_in
from envgen.project.manifest import FILE, load_project
from envgen.releases.lookup import Lookup
from envgen.resolve.hints import alternatives, nearest_command
from envgen.resolve.request import LATEST, Request
from envgen.resolve.resolver import Resolver
from envgen.sources.code import Use, names_in
from envgen.sources.listing import Address, Listing
from envgen.sources.markers import keep_what_applies
from envgen.sources.source import names_used, read_source

_ORDER = {"error": 0, "warning": 1, "note": 2}


@frozen()
class CheckedPath:
    platform: str
    findings: list[Finding]  # The root cause first.


class Checker:
    """`is_trusted` allows the indexes that the files name."""

    def __init__(self, matrix: Matrix, *, offline: bool, is_trusted: bool) -> None:
        self.matrix, self.offline, self.is_trusted = matrix, offline, is_trusted
        self.lookup = quick_lookup(offline=offline)

    def check(self, path: Path, machine: Request, fallback_platform: str) -> CheckedPath:
        """For the machine's platform if it has one, else for the one that the files show, else for the fallback."""
        if not path.is_dir():
            return self._check_source(path, machine, fallback_platform)
        if Folder(path).header:
            return self._check_source(path / ENVIRONMENT, machine, fallback_platform)
        has_manifest = (path / FILE).is_file()
        output = load_project(path / FILE).output if has_manifest else path
        folders = [folder for folder in folders_in(output) if folder.header]
        # A folder that was only put beside the code says nothing of the project's own lists.
        if not folders or (not has_manifest and any(child.is_file() for child in path.glob("[!.]*"))):
            return self._check_source(path, machine, fallback_platform)
        return self._best_folder(path, folders, replace(machine, platform=machine.platform or fallback_platform))

    def _best_folder(self, root: Path, folders: list[Folder], machine: Request) -> CheckedPath:
        """A team has a folder for each kind of machine, and one that suits is enough."""
        uses = names_used(self.matrix, root).uses
        found = {one: self._check_source(one.path / ENVIRONMENT, machine, "", uses).findings for one in folders}
        best = min(found, key=lambda folder: (len(errors_in(found[folder])), len(found[folder])))
        stale = staleness(best, best.header, root) if best.header else []
        note = Finding(
            CheckCode.FOLDER_JUDGED, "note", f"Of the generated folders, {best.path} suits best, and was judged."
        )
        return CheckedPath(machine.platform, [*stale, *found[best], note])

    def _check_source(
        self, path: Path, machine: Request, fallback_platform: str, uses: Sequence[Use] = ()
    ) -> CheckedPath:
        source = read_source(self.matrix, path, machine.platform or fallback_platform)
        listing = source.listing
        shown = listing.platform if listing.platform in self.matrix.platforms else None
        machine = replace(machine, platform=machine.platform or shown or fallback_platform)
        keep_what_applies(listing, self.matrix.platforms[machine.platform], listing.python)

        target = machine.target(self.matrix)
        lookup = self._lookup_for(listing)
        if lookup:
            listing.entries += indirect_frameworks(self.matrix, lookup, listing, target)
        resolution = predict_resolution(self.matrix, listing, target, names_in([*source.uses, *uses]))
        header = Folder(path.parent).header if listing.by_envgen else None
        # --allow-jit was a decision about the cards that the folder was made for, and no others.
        accepts_jit = bool(header and header.stack.jit and set(target.capabilities) <= set(header.capabilities))
        findings = audit(self.matrix, listing, resolution, target, accepts_jit=accepts_jit)
        findings += missing_names(resolution, [*source.uses, *uses], header.request.switches if header else ())
        findings += extension_findings(self.matrix, listing, resolution, target)
        findings += moving_checkouts(listing, resolution)
        if lookup:
            platform = self.matrix.platforms[machine.platform]
            findings += broken_bounds(self.matrix, lookup, listing, resolution, platform, [*source.uses, *uses])
            findings += not_looked_up(lookup)
        else:
            message = "The names in the releases were not checked, because they come from the project's own index."
            line = _private_indexes(listing)[0].evidence
            findings.append(Finding(CheckCode.NOT_LOOKED_UP, "note", message, "Allow it with --trust.", (line,)))
        findings.sort(key=lambda finding: _ORDER[finding.severity])
        if findings and findings[0].severity != "note":
            fix = "\n".join(filter(None, [findings[0].fix, _repair(self.matrix, path, machine, resolution)]))
            findings[0] = replace(findings[0], fix=fix)
        return CheckedPath(machine.platform, findings)

    def _lookup_for(self, listing: Listing) -> Lookup | None:
        """None where the packages may be private, so that their names are not for another index."""
        own = _own_indexes(listing)
        if own and self.is_trusted:
            order = search_order([expanded(address.value) for address in own])
            return quick_lookup(offline=self.offline, indexes=[*order.first, order.last or public_index()])
        if _private_indexes(listing):
            return None
        self.lookup.unchecked.clear()
        return self.lookup


def _own_indexes(listing: Listing) -> list[Address]:
    return [address for address in listing.addresses if address.kind == "index" and _is_the_projects(address.value)]


def _private_indexes(listing: Listing) -> list[Address]:
    return [address for address in _own_indexes(listing) if "extra-index-url" not in address.evidence.text]


def _is_the_projects(index: str) -> bool:
    """As against the user's own indexes, the public one, and those of a framework's maker."""
    is_the_users = any(is_same_index(index, own) for own in indexes_in_settings())
    return not (is_the_users or index.rstrip("/") in search_order([index]).of_makers or is_public(index))


def _repair(matrix: Matrix, path: Path, machine: Request, resolution: Resolution) -> str:
    """The `make --from` for this machine, or for its WSL2 where those frameworks have no build that suits it."""
    resolver = Resolver(matrix, machine.having({requested.framework: LATEST for requested in resolution.frameworks}))
    if not resolver.best and (others := alternatives(resolver)):
        machine = replace(others[0], frameworks=())
    first, *rest = nearest_command(matrix, machine).split("\n")
    return "\n".join([f"{first} {command_line('--from', str(path))}", *rest]) if first else ""
