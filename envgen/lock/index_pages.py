"""Reads which files an index lists for a package. uv does not tell which index an answer came from."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import product

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from envgen.host.network import Network, Unreachable
from envgen.host.parallel import in_parallel
from envgen.lock.lockfile import Locked
from envgen.model.codes import LockCode
from envgen.model.credentials import without_login
from envgen.model.findings import EnvgenError
from envgen.model.records import frozen
from envgen.releases import pages


@frozen()
class Page:
    """It is empty where the index lacks the package."""

    files: Mapping[str, str]  # The SHA-256 hash of each, where the index gives one.
    exists: bool = True

    def has(self, package: Locked) -> bool:
        """Whether it lists that very file."""
        return package.file in self.files and self.files[package.file] in ("", package.sha256)

    @property
    def versions(self) -> set[Version]:
        versions = set()
        for file in self.files:
            try:
                parts = parse_wheel_filename(file) if file.endswith(".whl") else parse_sdist_filename(file)
            except ValueError:  # Such as an installer for Windows.
                continue
            versions.add(parts[1])
        return versions


class Pages:
    """Asks for each page once."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], Page] = {}

    def read(self, index: str, name: str, *, lacking: tuple[int, ...] = (404,)) -> Page:
        """Raises where the index fails. `lacking` are the HTTP statuses by which it says that it lacks a package."""
        if (index, name) not in self._known:
            self._known[index, name] = self._fetch(index, name, lacking)
        return self._known[index, name]

    def read_ahead(self, indexes: Iterable[str], names: Iterable[str]) -> None:
        """Fetches many pages side by side, so that `read` finds them."""
        in_parallel(lambda pair: self.read(*pair), product(indexes, names))

    @cached_property
    def _network(self) -> Network:
        return Network()

    def _fetch(self, index: str, name: str, lacking: tuple[int, ...]) -> Page:
        if not index.startswith("http"):
            return Page({}, exists=False)
        try:
            with self._network.get(f"{index}/{name}/", "pip", pages.HEADERS) as reply:
                return Page({file["filename"]: file["hashes"].get("sha256", "") for file in pages.files_on(reply)})
        except Unreachable as error:
            if error.status in lacking:
                return Page({}, exists=False)
            raise unreadable_index(index, str(error)) from None
        except (OSError, *pages.BROKEN):
            raise unreadable_index(index, f"its page for {name} is broken") from None


def unreadable_index(index: str, reason: str) -> EnvgenError:
    message = (
        f"The index {without_login(index)} cannot be read: {reason}. "
        "No other index is used in its place, because a package of the same name there could be anyone's."
    )
    return EnvgenError(LockCode.LOCK_FAILED, message, "Check your login, VPN and proxy, or stop using that index.")
