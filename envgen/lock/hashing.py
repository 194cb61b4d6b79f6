"""A lock needs a SHA-256 hash of every file. Where an index gives only MD5 or no hash, it is worked out here."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from envgen.host.addresses import expanded
from envgen.host.network import Network, Unreachable
from envgen.lock.lockfile import Locked
from envgen.model.codes import LockCode
from envgen.model.findings import EnvgenError


def with_hashes(packages: Sequence[Locked], earlier: Sequence[Locked], progress: Callable[[str], None]) -> list[Locked]:
    """A file that an earlier lock has at the same address keeps its hash, and is not downloaded again."""
    known = {package.url: package.sha256 for package in earlier}
    hashed = []
    for package in packages:
        if package.manager == "pip" and not package.sha256:
            if not known.get(package.url):
                progress(f"downloading {package.name}, because its index gives no SHA-256 hash")
                known[package.url] = _sha256_of(package)
            package = replace(package, sha256=known[package.url], md5="")
        hashed.append(package)
    return hashed


def _sha256_of(package: Locked) -> str:
    sha256, md5 = hashlib.sha256(), hashlib.md5(usedforsecurity=False)
    try:
        for chunk in Network().chunks(expanded(package.url), "pip"):
            sha256.update(chunk)
            md5.update(chunk)
    except Unreachable as error:
        raise EnvgenError(LockCode.LOCK_FAILED, f"{package.url} could not be downloaded: {error}.") from None
    if package.md5 and package.md5.lower() != md5.hexdigest():
        raise EnvgenError(LockCode.LOCK_FAILED, f"{package.url} does not have the MD5 hash that its index gives.")
    return sha256.hexdigest()
