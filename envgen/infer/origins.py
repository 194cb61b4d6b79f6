"""Where a project's packages come from. One with a source of its own is never asked for on the public index."""

import os
import re
from dataclasses import replace
from pathlib import Path

from envgen.facts.matrix import Matrix
from envgen.infer.notes import Notes
from envgen.infer.stack import Fit
from envgen.model.codes import SourceCode
from envgen.model.credentials import tokens_in_path, without_credentials
from envgen.model.findings import Evidence
from envgen.model.text import command_line, first_of
from envgen.model.versions import requirement_name
from envgen.resolve.request import Request
from envgen.resolve.values import clean_value, directory_and_extras
from envgen.resolve.wishes import extras_of
from envgen.sources.known import known_packages
from envgen.sources.listing import Address, DirectReference, Entry, Listing, place
from envgen.sources.merge import same_package
from envgen.sources.references import is_public, is_remote

_KEYS = {"channel": "channels", "index": "indexes"}
_PLURALS = _KEYS | {"page of links": "pages of links", "image": "images"}


class Origins:
    """Keeps a project's paths, addresses, indexes and channels in a request, or says that they cannot be kept."""

    def __init__(self, matrix: Matrix, listing: Listing, notes: Notes) -> None:
        self.matrix, self.listing, self.notes = matrix, listing, notes
        self.withheld: set[str] = set()  # The packages that must not be asked for by name.
        self._logins: dict[str, Evidence] = {}  # By the variables that take their place.

    def with_local_packages(self, fit: Fit) -> Request:
        """Adds the project's directories as editables, and fills `withheld`. What the user typed beats them."""
        request = fit.request
        typed = {same_package(extra.name) for extra in extras_of(request)}
        unavailable: dict[str, Evidence] = {}
        for reference in self._required_references():
            names = set(map(same_package, reference.names))
            if names & typed or any(map(self.matrix.framework_of, names)):
                continue
            editable = self._editable(reference)
            if names <= self.withheld or (not editable and self._has_address(names)):
                continue
            self.withheld |= names
            if not editable:
                unavailable[min(reference.names)] = reference.evidence
            elif conflict := next((entry for entry in reference.requires if not fit.meets(entry)), None):
                message = f"Left out: {editable}. It requires {conflict.text}, which this environment cannot have."
                command = command_line("python", "-m", "pip", "install", "--no-deps", "--editable", editable)
                self.notes.warn(
                    SourceCode.LEFT_OUT, message, conflict.evidence, f"To try it, run in the environment: {command}"
                )
            else:
                request = _with_editable(request, editable)
                self.notes.take(f"--editable {editable}", [reference.evidence])

        for address in self.listing.addresses:
            for entry in self._only_from(address):
                if same_package(entry.name) not in typed | self.withheld:
                    self.withheld.add(same_package(entry.name))
                    unavailable[entry.name] = address.evidence
        if unavailable:
            self._warn_of_unavailable(unavailable)
        return request

    def _required_references(self) -> list[DirectReference]:
        """Those with a directory come first, because two lines may name one package."""
        locations = {entry.url for entry in self.listing.entries}
        required = [one for one in self.listing.references if one.is_required or one.location in locations]
        for reference in required:  # It grows, because one directory's package may require another's.
            names = {entry.name for entry in reference.requires}
            required += [one for one in self.listing.references if one.names & names and one not in required]
        return sorted(required, key=lambda reference: not reference.directory)

    def _has_address(self, names: set[str]) -> bool:
        """Whether another line tells where pip can fetch the package."""
        return any(is_remote(entry.url) and same_package(entry.name) in names for entry in self.listing.entries)

    def _editable(self, reference: DirectReference) -> str:
        if not reference.directory:
            return ""
        try:
            return clean_value(
                self.matrix, "editable", Path(os.path.relpath(reference.directory)).as_posix() + reference.extras
            )
        except ValueError:  # On Windows, it is on another drive.
            return ""

    def _only_from(self, address: Address) -> list[Entry]:
        """The packages that may exist only at an address which a request cannot hold."""
        if address.kind == "image" or (address.kind == "address" and not address.packages):
            return []
        if is_public(self.matrix, address.value) or self._usable(address):
            return []
        manager = "conda" if address.kind == "channel" else "pip"
        entries = []
        for entry in self.listing.find(["*"]):
            is_meant = entry.name in address.packages if address.packages else entry.manager == manager
            may_be_private = address.is_only_source or not known_packages().is_well_known(entry.name)
            if is_meant and may_be_private and not entry.url and not self.matrix.framework_of(entry.name):
                entries.append(entry)
        return entries

    def _warn_of_unavailable(self, unavailable: dict[str, Evidence]) -> None:
        message = (
            f"Left out: {first_of(list(unavailable), 8)}. The project takes these from a path or an address that "
            "envgen cannot use, and a public package of the same name may be a stranger's."
        )
        fix = 'Add each with --editable DIRECTORY, --pip "NAME @ ADDRESS" or --index ADDRESS.'
        if any(Path(one.evidence.file).name == ".gitmodules" and not one.directory for one in self.listing.references):
            fix = f"If it is a submodule, run `git submodule update --init` and repeat this command. {fix}"
        self.notes.warn(SourceCode.LEFT_OUT, message, dict.fromkeys(unavailable.values()), fix)

    def with_variables(self, address: str, evidence: Evidence) -> str:
        """The address with variables in the place of a login or a token, which no file may hold."""
        public = without_credentials(address)
        host = re.search(r"://([\w.-]+)", public)
        if public == address or not host:
            return address
        prefix = re.sub(r"\W", "_", host[1].upper())
        prefix = f"HOST_{prefix}" if prefix[0].isdigit() else prefix
        user, token = f"${{{prefix}_USER}}", f"${{{prefix}_TOKEN}}"
        scheme, _, rest = address.partition("://")
        login, at, after = rest.rpartition(f"@{host[1]}")
        if at and ":" in login:
            rest = f"{user}:{token}{at}{after}"
        elif at:
            rest = f"{user if scheme.endswith('ssh') else token}{at}{after}"
        else:
            for secret in tokens_in_path(address)[:1]:
                rest = rest.replace(f"/{secret}", f"/{token}")
        for variable in re.findall(rf"\$\{{({prefix}_\w+)}}", rest):
            self._logins.setdefault(variable, evidence)
        return f"{scheme}://{rest}"

    def _usable(self, address: Address) -> str:
        """An index or a channel as a request can hold it, or else nothing."""
        if address.kind not in _KEYS:
            return ""
        try:
            return clean_value(self.matrix, _KEYS[address.kind], self.with_variables(address.value, address.evidence))
        except ValueError:
            return ""

    def with_indexes_and_channels(self, request: Request) -> Request:
        """Adds those that the request's packages need, and warns of all the places that the project brings in."""
        brought: dict[str, Evidence] = {}
        for address in self.listing.addresses:
            value = "" if is_public(self.matrix, address.value) else self._usable(address)
            if value and self._is_needed(address, request):
                key = _KEYS[address.kind]
                request = request.having({key: tuple(dict.fromkeys([*getattr(request, key), value]))})
                brought.setdefault(f"{address.kind} {value}", address.evidence)
            elif address.kind == "address" and not address.packages:
                value = self.with_variables(address.value, address.evidence)
                if any(value in text for text in request.pip):
                    brought.setdefault(f"address {value}", address.evidence)
            elif self.matrix.defaults.channel != address.value and address.kind != "address":
                # What is no valid address may hold a password that cannot be recognised.
                is_safe = value or address.kind == "image" or is_public(self.matrix, address.value)
                shown = address.value if is_safe else place([address.evidence])
                self.notes.leave_out(_PLURALS[address.kind], shown, is_package=False)
        if brought:
            lines = [f"{what}  ({place([evidence])})" for what, evidence in brought.items()]
            heading = "The project takes packages from these places. Install only if you trust them:"
            self.notes.warn(SourceCode.OTHER_SOURCES, "\n".join([heading, *lines]))
        self._warn_of_logins(request)
        return request

    def _is_needed(self, address: Address, request: Request) -> bool:
        if address.kind == "channel":
            return bool(request.conda)
        if address.is_only_source:  # Even a package that is left out may come back as a dependency of another.
            optional = {entry.name for entry in self.listing.optional} - {entry.name for entry in self.listing.entries}
            return not optional.issuperset(address.packages)
        return not address.packages or any(requirement_name(text) in address.packages for text in request.pip)

    def _warn_of_logins(self, request: Request) -> None:
        texts = " ".join([*request.pip, *request.conda, *request.indexes, *request.channels])
        used = {variable: line for variable, line in self._logins.items() if f"${{{variable}}}" in texts}
        if used:
            message = (
                f"The login in {place(used.values())} is not copied, because it would reach files that you commit."
            )
            fix = f"Before you lock or install, set {first_of(list(used))} in your environment."
            self.notes.warn(SourceCode.CHANGED, message, fix=fix)


def _with_editable(request: Request, editable: str) -> Request:
    directories = [directory_and_extras(text)[0] for text in request.editable]
    if directory_and_extras(editable)[0] in directories:
        return request
    return replace(request, editable=(*request.editable, editable))
