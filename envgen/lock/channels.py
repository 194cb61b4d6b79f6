"""A job's channels, read in their order. One that cannot be read is an error, and is never passed over."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from time import sleep
from typing import TypeVar

from rattler import SparseRepoData

from envgen.host.addresses import expanded
from envgen.host.cache import writable_cache
from envgen.host.network import Network, Unreachable
from envgen.host.parallel import in_parallel
from envgen.lock.repodata import Garbled, Subdir
from envgen.lock.shards import Shards, needed_names
from envgen.model.codes import LockCode
from envgen.model.credentials import without_credentials
from envgen.model.findings import EnvgenError
from envgen.model.text import listed

T = TypeVar("T")

PAUSES = (0.5, 2.0)  # Seconds before each new try of a server that has failed.
LONGEST_PAUSE = 15  # A server that asks for more is reported at once.
_NETWORK_HINT = "Check the network, and the mirror and the proxy that ~/.condarc names."


class SubdirIndex:
    """The packages of one subdir: from its shards where those work, or else from its whole repodata."""

    def __init__(self, subdir: Subdir, *, sharded: bool = True) -> None:
        self.subdir = subdir
        self.source = _with_retries(lambda: _first_readable(subdir, sharded))

    def repodata(self) -> SparseRepoData:
        return self.source.repodata() if isinstance(self.source, Shards) else self.source

    def names(self) -> Iterable[str]:
        return self.source.hashes if isinstance(self.source, Shards) else self.source.package_names()


class Channels:
    """Reads each channel once, when it is first needed. Raises EnvgenError where one cannot be read."""

    def __init__(self, platform: str) -> None:
        self.platform, self.network = platform, Network()
        self._cache = writable_cache("repodata")
        self._by_channel: dict[str, list[SubdirIndex]] = {}
        self._loaded: set[str] = set()  # The names whose shards have been read, with those of all that they need.

    def listings(self, channels: Sequence[str]) -> list[SubdirIndex]:
        """The subdirs of those channels, in the order of the channels."""
        members = list(dict.fromkeys(member for channel in channels for member in self._members(channel)))
        if new := [member for member in members if member not in self._by_channel]:
            self._by_channel.update(zip(new, in_parallel(self._read, new), strict=True))
            self._loaded.clear()
        return [listing for member in members for listing in self._by_channel[member]]

    def repodata(self, channels: Sequence[str], names: Iterable[str]) -> list[SparseRepoData]:
        """What a solve for those names needs of the channels."""
        listings = self.listings(channels)
        names = set(names)
        while not self._load_shards(names):
            self._loaded.clear()
        return [listing.repodata() for listing in listings]

    def is_public(self, channel: str) -> bool:
        """Whether it is a name on conda's public host or on a mirror of that, and not somebody's own channel."""
        own = {*self.network.conda.get("custom_channels", {}), *self.network.conda.get("custom_multichannels", {})}
        is_name = "://" not in channel and not channel.startswith((".", "~")) and not Path(channel).is_absolute()
        return is_name and channel.partition("/")[0] not in own

    def _members(self, channel: str) -> list[str]:
        members = self.network.channels_named(channel)
        if members == ["defaults"]:
            from envgen.lock.conda_lock_api import default_channels

            return default_channels(self.platform)
        return members

    def _read(self, channel: str) -> list[SubdirIndex]:
        """From the first of its mirrors that works."""
        failures = []
        for address in self.network.channel_addresses(expanded(channel)):
            try:
                return self._read_at(address)
            except Unreachable as error:
                failures.append((address, error))
        raise _unreadable(channel, failures)

    def _read_at(self, address: str) -> list[SubdirIndex]:
        """A channel may lack the platform's subdir, or noarch, but not both."""

        def read(name: str) -> SubdirIndex | Unreachable:
            try:
                return SubdirIndex(Subdir(self.network, address, name, self._cache))
            except Unreachable as error:
                return error

        answers = in_parallel(read, [self.platform, "noarch"])
        listings = [answer for answer in answers if isinstance(answer, SubdirIndex)]
        for answer in answers:
            if isinstance(answer, Unreachable) and not (listings and self._means_missing(answer, listings[0])):
                raise answer
        return listings

    def _means_missing(self, error: Unreachable, readable: SubdirIndex) -> bool:
        """Storage such as S3 answers 403 for any file that it lacks. From another server that is a refusal."""
        if error.status != 403:
            return error.status == 404
        try:
            self.network.get(f"{readable.subdir.url}/no-such-file.json", "conda").close()
        except Unreachable as other:
            return other.status == 403
        return False

    def _load_shards(self, names: set[str]) -> bool:
        """Loads those names and all that they may need. False where a subdir's shards fail, and it is read whole."""
        listings = [listing for listings in self._by_channel.values() for listing in listings]
        if not any(isinstance(listing.source, Shards) for listing in listings):
            return True
        broken: dict[SubdirIndex, Unreachable] = {}

        def load(wanted: tuple[SubdirIndex, str]) -> set[str]:
            listing, name = wanted
            source = listing.source
            if not isinstance(source, Shards):
                return _needs_of(source, name)
            if name in source.hashes and listing not in broken:
                try:
                    return _with_retries(lambda: source.load(name))
                except Unreachable as error:
                    broken[listing] = error
            return set()

        while names := names - self._loaded:
            needs = in_parallel(load, [(listing, name) for listing in listings for name in sorted(names)])
            self._loaded |= names
            names = set().union(*needs)
        for listing, error in broken.items():
            _read_whole(listing, error)
        return not broken


def _needs_of(repodata: SparseRepoData, name: str) -> set[str]:
    """A package of a channel that has no shards may need packages of one that has."""
    return needed_names(spec for record in repodata.load_records(name) for spec in record.depends)


def _read_whole(listing: SubdirIndex, error: Unreachable) -> None:
    """Some mirrors hand on the index of the shards, and not the shards."""
    if not error.stalled:
        with contextlib.suppress(Unreachable):
            listing.source = SubdirIndex(listing.subdir, sharded=False).source
            return
    raise _unreadable(listing.subdir.channel.name or "", [(listing.subdir.url, error)])


def _first_readable(subdir: Subdir, sharded: bool) -> Shards | SparseRepoData:
    """Tries each form of repodata, from the smallest download to the largest."""
    forms: list[Callable[[], Shards | SparseRepoData]] = [lambda: Shards(subdir)] if sharded else []
    forms += [lambda: subdir.whole("repodata.json.zst"), lambda: subdir.whole("repodata.json")]
    errors = []
    for form in forms:
        try:
            return form()
        except Unreachable as error:
            if error.stalled or error.status == 429 or error.retry_after:
                raise
            errors.append(error)
    # The subdir counts as missing only if no form of it failed in another way.
    raise next((error for error in reversed(errors) if not 400 <= (error.status or 0) < 500), errors[-1])


def _with_retries(download: Callable[[], T]) -> T:
    """Tries again after a failure that may pass: a busy server, or a lost connection."""
    for pause in PAUSES:
        try:
            return download()
        except Unreachable as error:
            may_pass = error.status in (None, 408, 429, 500, 502, 503, 504) and not isinstance(error, Garbled)
            if not may_pass or error.stalled or error.retry_after > LONGEST_PAUSE:
                raise
            sleep(error.retry_after or pause)
    return download()


def _unreadable(channel: str, failures: Sequence[tuple[str, Unreachable]]) -> EnvgenError:
    places = listed([f"{without_credentials(address)} ({error})" for address, error in failures], "or")
    status = failures[0][1].status or 0
    if status == 429 or status >= 500:
        way_out = "The server is busy or down. Try again later."
    elif status:
        way_out = f"Check its name, and the login if it needs one. {_NETWORK_HINT}"
    else:
        way_out = _NETWORK_HINT
    return EnvgenError(LockCode.LOCK_FAILED, f"The channel {channel} cannot be read at {places}.", way_out)
