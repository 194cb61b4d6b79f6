"""Remembers which folder a `try` ended with, so that the same `try` goes straight to the run."""

import contextlib
import hashlib
import json
import platform
from collections.abc import Iterable
from pathlib import Path

from envgen.host.cache import cache_folder
from envgen.install.stamp import digests_of
from envgen.install.state import read_json_object


class Shortcut:
    """It is only a short cut: where it does not hold, the project is read again."""

    def __init__(self, typed: object) -> None:
        """`typed` is all that the user typed."""
        key = ascii([Path.cwd(), platform.node(), typed])
        self._file = cache_folder() / "stamps" / f"try-{hashlib.sha256(key.encode()).hexdigest()[:32]}"

    def folder(self) -> Path | None:
        """None once a file that it rests on has changed."""
        stored = read_json_object(self._file)
        sources = stored.get("sources")
        if isinstance(sources, dict) and sources == digests_of(map(Path, sources)):
            return Path(str(stored.get("folder")))
        return None

    def remember(self, folder: Path, sources: Iterable[Path]) -> None:
        with contextlib.suppress(OSError):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.write_text(json.dumps({"folder": str(folder), "sources": digests_of(sources)}), encoding="utf-8")
