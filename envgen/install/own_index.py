"""A lock has the addresses of the index that it was made with. Behind a firewall, the user's own has the same files."""

import html
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from urllib.parse import urljoin, urlsplit

from envgen.host.network import Network, Unreachable
from envgen.host.uv import uv_environment
from envgen.install.inventory import pip_name
from envgen.lock.lockfile import Locked
from envgen.model.credentials import without_login
from envgen.model.findings import EnvgenError


def from_any_index(step: Callable[[list[Locked]], None], packages: list[Locked]) -> list[Locked]:
    """Does a step that fetches those packages. If it fails, it is tried with their addresses on the user's index.

    Returns the packages as the step got them. The hashes are the lock's either way.
    """
    try:
        step(packages)
    except EnvgenError as error:
        moved = _on_own_index(packages, "\n".join(finding.message for finding in error.findings))
        if moved == packages:
            raise
        step(moved)
        return moved
    return packages


def _on_own_index(packages: Sequence[Locked], failure: str) -> list[Locked]:
    """Unchanged unless the failure names one of their servers, other than the index's own."""
    settings = uv_environment()
    index = without_login(settings.get("UV_DEFAULT_INDEX") or settings.get("UV_INDEX_URL", "")).rstrip("/")
    elsewhere = [package for package in packages if _is_elsewhere(package, index)]
    if not index.startswith("http") or not any(_server(package.url) in failure for package in elsewhere):
        return list(packages)
    network = Network()
    try:
        return [_listed_on(index, package, network) if package in elsewhere else package for package in packages]
    except Unreachable:
        return list(packages)


def _is_elsewhere(package: Locked, index: str) -> bool:
    return package.manager == "pip" and package.url.startswith("http") and _server(package.url) != _server(index)


def _server(address: str) -> str:
    return urlsplit(address).netloc.rpartition("@")[2]


def _listed_on(index: str, package: Locked, network: Network) -> Locked:
    """Raises Unreachable where the index does not answer at all."""
    try:
        with network.get(f"{index}/{pip_name(package.name)}/", "pip", {"Accept": "text/html"}) as page:
            links = re.findall(r"""href=["']([^"'#]+)""", page.text)
    except Unreachable as error:
        if error.status is None:
            raise
        return package
    offered = (replace(package, url=without_login(urljoin(page.url, html.unescape(link)))) for link in links)
    return next((there for there in offered if there.file == package.file), package)
