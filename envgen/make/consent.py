"""When a command needs the user's consent to a project's addresses, and what is remembered of it.

Consent to addresses is remembered for the directory that holds the generated folders, which is the one place that
`make` and `install` both know.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from envgen.facts.extensions import extension_facts
from envgen.host.trust import Access, Consent, allow, not_allowed
from envgen.lock.lockfile import Locked
from envgen.make.plan import Plan
from envgen.model import wheel
from envgen.project.addresses import DOWNLOAD, OwnSources, locked_at, named_in, server_of, with_their_downloads
from envgen.project.folder import Output
from envgen.resolve.request import Request


def require_for_plan(consent: Consent, plan: Plan) -> None:
    """Before a lock contacts anything. Raises where the user does not allow the plan's addresses."""
    _require(consent, plan.order.output.path, _named_by(plan))


def require_for_variables(consent: Consent, plan: Plan) -> None:
    """For a folder that is not locked. Nothing is contacted now, but `conda env create` would send the values."""
    _require(consent, plan.order.output.path, [access for access in _named_by(plan) if access.variables])


def remember_given(consent: Consent, output: Path, plans: Iterable[Plan]) -> None:
    """Remembers what was typed, and under --trust all that the folders name, even if nothing is locked now."""
    accesses = list(consent.typed)
    if consent.is_given:
        for plan in plans:
            accesses += _named_by(plan)
    allow(output, with_their_downloads(accesses))


def remember_for_request(consent: Consent, output: Path, request: Request) -> None:
    """As `remember_given`, for a manifest that is about to be written."""
    accesses = list(consent.typed)
    if consent.is_given:
        accesses += named_in(channels=request.channels, indexes=request.indexes, conda=request.conda, pip=request.pip)
    allow(output, with_their_downloads(accesses))


def allow_new_downloads(output: Output, packages: Iterable[Locked]) -> None:
    """A source that the user allows has just given these addresses. Those of earlier locks may be a stranger's."""
    earlier = {package.url for folder in output.folders for package in folder.pins or []}
    fresh = [package for package in packages if package.url not in earlier and package.name != wheel.DISTRIBUTION]
    allow(output.path, map(locked_at, fresh))


def require_for_lock(consent: Consent, folder: Path, packages: Sequence[Locked]) -> None:
    """Before anything of a lock is downloaded. Raises where the user does not allow its addresses."""
    output = folder.resolve().parent
    examples = {locked_at(package): package for package in packages if not _is_official(package.name, package.url)}
    foreign = OwnSources().foreign(not_allowed(output, examples))
    if not consent.is_given:
        vouched_for = [access for access in foreign if _is_file_host_of_the_index(access, examples[access])]
        allow(output, vouched_for)
        foreign = [access for access in foreign if access not in vouched_for]
    consent.require(output, foreign)


def _is_file_host_of_the_index(access: Access, package: Locked) -> bool:
    """An index may keep its files on another host. The user's own index is asked whether this is that host."""
    if access.action != DOWNLOAD or access.variables or package.manager != "pip":
        return False
    from envgen.releases.index import Index
    from envgen.releases.release import NotFetched

    try:
        releases = Index().releases(package.name)
    except NotFetched:
        return False
    return any(server_of(release.url) == access.place for release in releases)


def _require(consent: Consent, output: Path, accesses: list[Access]) -> None:
    foreign = OwnSources().foreign(not_allowed(output, accesses))
    consent.require(output, foreign)
    allow(output, with_their_downloads(foreign))


def _named_by(plan: Plan) -> list[Access]:
    """From what will really be solved, which covers groups, the project's own packages and its matrix entries."""
    contents = plan.contents
    every_list = [contents, *contents.groups.values()]
    pip = [line.text for lines in every_list for line in lines.pip]
    return named_in(
        channels=contents.channels,
        indexes=[*plan.request.indexes, *contents.own_indexes.values()],
        conda=[line.text for lines in every_list for line in lines.conda],
        pip=[text for text in pip if not _is_official(*text.partition(" @ ")[::2])],
    )


def _is_official(name: str, address: str) -> bool:
    """envgen itself names the places where the makers of some extensions publish their wheels."""
    package = extension_facts().packages.get(name)
    return bool(package and package.is_from_its_makers(address))
