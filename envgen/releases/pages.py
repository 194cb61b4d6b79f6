"""Reads the page on which an index lists a package's files, as JSON (PEP 691) or as HTML (PEP 503)."""

import json
from html.parser import HTMLParser
from typing import Any
from urllib.parse import unquote, urlsplit

import requests

HEADERS = {"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.1", "Accept-Encoding": "gzip"}
# What reading a broken page raises.
BROKEN = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
MAX_PAGE_BYTES = 32 * 2**20


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.files: list[dict[str, Any]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        link = dict(attrs)
        if tag != "a" or not link.get("href"):
            return
        url, _, sha256 = str(link["href"]).partition("#sha256=")
        file = {
            "url": url,
            "filename": unquote(urlsplit(url).path.rpartition("/")[2]),
            "hashes": {"sha256": sha256},
            "requires-python": link.get("data-requires-python"),
            "upload-time": link.get("data-upload-time"),
            "yanked": "data-yanked" in link,
        }
        self.files.append(file)


def files_on(reply: requests.Response) -> list[dict[str, Any]]:
    """In the form of the JSON page."""
    page = bytearray()
    for chunk in reply.iter_content(2**18):
        page += chunk
        if len(page) > MAX_PAGE_BYTES:
            raise ValueError("too large")
    if "json" in reply.headers.get("Content-Type", ""):
        return list(json.loads(page)["files"])
    links = _Links()
    links.feed(page.decode(errors="replace"))
    return links.files
