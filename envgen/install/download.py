"""Fetches one locked file, and checks it against the lock's hash."""

import hashlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from envgen.host.addresses import expanded
from envgen.host.network import CHUNK_BYTES, Network, Unreachable
from envgen.install.progress import Activity, Progress
from envgen.lock.lockfile import Locked
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError

TRIES = 3
PAUSE_SECONDS = 0.5
PARTIAL_CONTENT = 206


def digest_of(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def has_its_hash(path: Path, package: Locked) -> bool:
    return path.is_file() and digest_of(path, _algorithm(package)) == (package.sha256 or package.md5)


def _algorithm(package: Locked) -> str:
    return "sha256" if package.sha256 else "md5"


class Downloader:
    """Threads may share one. `require_wanted` raises once the file is no longer needed."""

    def __init__(self, progress: Progress, require_wanted: Callable[[], None]) -> None:
        self._network = Network()
        self._progress = progress
        self._require_wanted = require_wanted

    def download(self, package: Locked, path: Path) -> None:
        """From the first of the user's mirrors that has the right file. After a failure `path` holds rubbish."""
        failures = []
        for address in self._network.addresses(expanded(package.url), package.manager):
            try:
                with self._progress.doing(f"downloading {package.name}") as activity:
                    digest = self._save(address, package, path, activity)
            except Unreachable as error:
                message = f"{package.url} could not be downloaded: {error}."
                failures.append(EnvgenError(InstallCode.DOWNLOAD_FAILED, message, _way_out(error)))
                continue
            if digest == (package.sha256 or package.md5):
                return
            message = f"{package.url} does not have the hash that the lock records."
            failures.append(EnvgenError(InstallCode.HASH_MISMATCH, message))
        raise failures[0]

    def _save(self, address: str, package: Locked, path: Path, activity: Activity) -> str:
        """A connection that breaks is taken up again where it broke. Returns the hash of what was saved."""
        digest = hashlib.new(_algorithm(package))
        failed_tries = 0
        with path.open("wb") as file:
            while True:
                before = activity.done
                try:
                    for chunk in self._rest_of(address, package.manager, activity):
                        self._require_wanted()
                        file.write(chunk)
                        digest.update(chunk)
                        activity.done += len(chunk)
                    return digest.hexdigest()
                except Unreachable as error:
                    moved_on = activity.done > before
                    failed_tries = 0 if moved_on else failed_tries + 1
                    if failed_tries == TRIES or not (moved_on or _may_pass(error)):
                        raise
                time.sleep(PAUSE_SECONDS * failed_tries)

    def _rest_of(self, address: str, manager: str, activity: Activity) -> Iterator[bytes]:
        if address.startswith("file:"):
            yield from self._network.chunks(address, manager)
            return
        headers = {"Range": f"bytes={activity.done}-"} if activity.done else {}
        with self._network.get(address, manager, headers) as reply:
            length = reply.headers.get("Content-Length", "")
            if not activity.done and length.isdecimal():
                activity.total = int(length)
            # A server that knows no ranges starts again at the beginning.
            to_skip = 0 if reply.status_code == PARTIAL_CONTENT else activity.done
            try:
                for chunk in reply.iter_content(CHUNK_BYTES):
                    yield chunk[to_skip:]
                    to_skip = max(0, to_skip - len(chunk))
            except OSError as error:
                raise Unreachable("the connection broke", stalled="timed out" in str(error)) from None


def _may_pass(error: Unreachable) -> bool:
    if error.stalled:
        return False
    return error.status is None or error.status == 429 or error.status >= 500


def _way_out(error: Unreachable) -> str:
    if error.status in (401, 403):
        return "Check your login for that server."
    if error.status == 404:
        return "The server no longer has that file. `envgen make --update` locks what it has now."
    return "Run it again to resume. For a machine with no network, see --download-only and --offline."
