"""Solves conda specs with rattler. Of the user's conda settings, only how to reach the network counts."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import cached_property
from pathlib import Path

import rattler
from rattler import ChannelPriority, GenericVirtualPackage, MatchSpec, PackageName, RepoDataRecord, Version
from rattler.exceptions import SolverError

from envgen.lock.channels import Channels
from envgen.lock.conda_half import is_met
from envgen.lock.graph import reached
from envgen.lock.job import Conflict, LockJob
from envgen.lock.lockfile import Locked
from envgen.lock.secrets import shareable_url, without_settings_tokens
from envgen.model.codes import LockCode
from envgen.model.findings import EnvgenError
from envgen.model.specs import parse_conda

LONGEST_SOLVE = timedelta(minutes=5)


class CondaSolver:
    """For one platform and one list of channels. It remembers its answers, and reads nothing until it is asked."""

    def __init__(self, job: LockJob, virtual: Mapping[str, str], scratch: Path, progress: Callable[[str], None]):
        self.job, self.virtual, self.scratch, self.progress = job, virtual, scratch, progress
        self.after_solving: Callable[[], None] = lambda: None
        self._answers: dict[tuple[frozenset[str], frozenset[str]], list[Locked] | Conflict] = {}
        # A spec such as lab::tool may name a channel that the job does not list. That one comes last.
        named = [self._channel_of(spec) for spec in job.all_conda]
        self._channel_names = list(dict.fromkeys([*job.channels, *filter(None, named)]))

    def solve(self, specs: Sequence[str], constraints: Sequence[str] = ()) -> list[Locked]:
        """A constraint limits a package's version, and does not ask for the package. Raises Conflict."""
        key = (frozenset(specs), frozenset(constraints))
        if key not in self._answers:
            try:
                self._answers[key] = self._solved(specs, constraints)
            except Conflict as conflict:
                self._answers[key] = conflict
            self.after_solving()
        answer = self._answers[key]
        if isinstance(answer, Conflict):
            raise answer
        return answer

    @cached_property
    def names(self) -> set[str]:
        """Of all the packages that the channels have for the platform."""
        return {name for listing in self._channels.listings(self._channel_names) for name in listing.names()}

    def has_build(self, specs: Sequence[str], beside: Sequence[Locked]) -> bool:
        """Whether one build meets all these specs for one name, and its own requirements admit those packages."""
        first, *others = [MatchSpec(spec.rpartition("::")[2]) for spec in specs]
        by_name = {package.name: package for package in beside}
        for subdir in self._channels.repodata(self._channel_names, [first.name.normalized]):
            for record in subdir.load_matching_records([first]):
                needs = [text for text in record.depends if text.partition(" ")[0] in by_name]
                if all(spec.matches(record) for spec in others) and all(_admits(text, by_name) for text in needs):
                    return True
        return False

    @cached_property
    def _channels(self) -> Channels:
        self.progress("solving the conda packages")
        return Channels(self.job.platform.name)

    def _solved(self, specs: Sequence[str], constraints: Sequence[str]) -> list[Locked]:
        """The first channel that has a name supplies it, unless its old copies of public packages block the solve."""
        try:
            return self._solved_with(ChannelPriority.Strict, specs, constraints)
        except Conflict:
            if len(self._channel_names) == 1:
                raise
            packages = self._solved_with(ChannelPriority.Flexible, specs, constraints)
            if self._has_a_namesake(packages, specs):
                raise
            return packages

    def _has_a_namesake(self, packages: Sequence[Locked], specs: Sequence[str]) -> bool:
        """Whether a later channel has replaced a package of somebody's own channel, such as a lab's.

        That is harmless for the stack's packages, which are public, and where a spec has named the channel.
        """
        stack = {parse_conda(spec).name for spec in self.job.conda} - {extra.name for extra in self.job.extras}
        harmless = {package.name for package in reached(packages, stack)}
        harmless.update(parse_conda(spec).name for spec in specs if self._channel_of(spec))
        for position, channel in enumerate(self._channel_names):
            if self._channels.is_public(channel):
                continue
            own_names = {name for one in self._channels.listings([channel]) for name in one.names()} - harmless
            so_far = self._channels.listings(self._channel_names[: position + 1])
            places = tuple(_shareable(one.subdir.channel.base_url, self._channel_names) for one in so_far)
            if any(p.name in own_names and not p.url.startswith(places) for p in packages):
                return True
        return False

    def _solved_with(self, priority: ChannelPriority, specs: Sequence[str], constraints: Sequence[str]) -> list[Locked]:
        solving = rattler.solve_with_sparse_repodata(
            [self._match_spec(spec) for spec in specs],
            self._channels.repodata(self._channel_names, [parse_conda(spec).name for spec in specs]),
            constraints=[self._match_spec(spec) for spec in constraints],
            virtual_packages=[_virtual_package(name, text) for name, text in self.virtual.items()],
            channel_priority=priority,
            timeout=LONGEST_SOLVE,
        )
        try:
            records = asyncio.run(solving)
        except SolverError as error:
            raise self._explained(str(error)) from None
        except OSError as error:  # Records are parsed only now.
            raise self._bad_record(str(error)) from None
        return sorted((_locked(record, self._channel_names) for record in records), key=lambda package: package.name)

    def _explained(self, said: str) -> EnvgenError:
        if "cancelled" in said.lower():
            message = f"The conda solver found no answer in {LONGEST_SOLVE.seconds // 60} minutes."
            return EnvgenError(LockCode.LOCK_FAILED, message, "Give versions for your conda packages, or use --pip.")
        if not said.startswith("Cannot solve"):
            return self._bad_record(said)
        return Conflict("conda", said.removeprefix("Cannot solve the request because of: ").strip())

    def _bad_record(self, said: str) -> EnvgenError:
        for listing in self._channels.listings(self._channel_names):
            listing.subdir.forget()
        message = f"A channel's list of packages has an entry that cannot be read: {said}"
        return EnvgenError(LockCode.LOCK_FAILED, message, "Try again. If that fails, tell the channel's maintainer.")

    def _channel_of(self, spec: str) -> str:
        """The channel that a spec names, if any, without the subdir that may follow it."""
        return parse_conda(spec).channel.removesuffix(f"/{self.job.platform.name}").removesuffix("/noarch")

    def _match_spec(self, spec: str) -> MatchSpec:
        """rattler knows a channel by the address that it was read from."""
        channel, rest = self._channel_of(spec), spec.rpartition("::")[2]
        if not channel:
            return MatchSpec(rest)
        listings = self._channels.listings([channel])
        name = parse_conda(spec).name
        chosen = next((listing for listing in listings if name in listing.names()), listings[0])
        return MatchSpec(f"{chosen.subdir.channel.base_url}::{rest}")


def _admits(depend: str, by_name: Mapping[str, Locked]) -> bool:
    try:
        return is_met(depend, by_name)
    except ValueError:  # Only the solver can judge it.
        return True


def _virtual_package(name: str, text: str) -> GenericVirtualPackage:
    """From a version, which a build may follow."""
    version, _, build = text.partition(" ")
    return GenericVirtualPackage(PackageName(name), Version(version), rattler.BuildString(build or "0"))


def _locked(record: RepoDataRecord, channels: Sequence[str]) -> Locked:
    return Locked(
        manager="conda",
        name=record.name.normalized,
        version=str(record.version),
        url=_shareable(record.url, channels),
        sha256=record.sha256.hex() if record.sha256 else "",
        md5=record.md5.hex() if record.md5 else "",
        depends=_versions_by_name(record.depends),
    )


def _versions_by_name(depends: Sequence[str]) -> dict[str, str]:
    """As conda writes them: an exact version bare, and nothing for any version. A record may list a name twice."""
    ranges: dict[str, list[str]] = {}
    for spec in map(MatchSpec, depends):
        of_name = ranges.setdefault(spec.name.normalized, [])
        versions = str(spec.version or "*").removeprefix("==")
        if versions != "*" and versions not in of_name:
            of_name.append(versions)
    return {name: _all_of(of_name) for name, of_name in ranges.items()}


def _all_of(ranges: Sequence[str]) -> str:
    if len(ranges) == 1:
        return ranges[0]
    return ",".join(f"({versions})" if "|" in versions else versions for versions in ranges)


def _shareable(url: str, channels: Sequence[str]) -> str:
    return shareable_url(without_settings_tokens(url), channels)
