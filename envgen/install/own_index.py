"""A lock has the addresses of the index that it was made with. Behind a firewall, the user's own has the same files."""

import html
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from urllib.parse import urljoin

from envgen.host.indexes import search_order, server_of
from envgen.host.network import Network, Unreachable
from envgen.install.inventory import pip_name
from envgen.lock.lockfile import Locked
from envgen.lock.secrets import without_settings_tokens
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
    """Unchanged unless the failure names one of their servers, other than the indexes' own."""
    order = search_order()
    indexes = [index for index in [*order.first, order.last] if index and index.startswith("http")]
    own_servers = set(map(server_of, indexes))
    elsewhere = [p for p in packages if p.manager == "pip" and p.url.startswith("http")]
    elsewhere = [package for package in elsewhere if server_of(package.url) not in own_servers]
    if not any(server_of(package.url) in failure for package in elsewhere):
        return list(packages)
    network = Network()
    try:
        return [_on_any(indexes, package, network) if package in elsewhere else package for package in packages]
    except Unreachable:
        return list(packages)


def _on_any(indexes: Sequence[str], package: Locked, network: Network) -> Locked:
    """Any index will do, because the lock's hash lets no other file pass."""
    for index in indexes:
        if url := _address_on(index, package, network):
            return replace(package, url=without_settings_tokens(url))
    return package


def _address_on(index: str, package: Locked, network: Network) -> str:
    """Of the package's file, or empty. Raises Unreachable where the index does not answer at all."""
    try:
        with network.get(f"{index}/{pip_name(package.name)}/", "pip", {"Accept": "text/html"}) as page:
            links = re.findall(r"""href=["']([^"'#]+)""", page.text)
    except Unreachable as error:
        if error.status is None:
            raise
        return ""
    for link in links:
        url = without_login(urljoin(page.url, html.unescape(link)))
        if replace(package, url=url).file == package.file:
            return url
    return ""
