"""What has been found out about one release. It is kept beside the archive, so a repeated question opens nothing."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from envgen.model.seal import digest
from envgen.releases.index import Index
from envgen.releases.release import Answer, Found, Release

if TYPE_CHECKING:
    from envgen.releases.contents import ReleaseReader


class Answers:
    """Raises NotFetched and TooLarge. Threads may share it."""

    def __init__(self, index: Index, release: Release) -> None:
        self._index, self._release = index, release
        self._folder = index.folder / "files" / release.package / digest(release.url + release.sha256)[:24]
        self._lock = threading.Lock()
        self._contents: ReleaseReader | None = None

    def top_modules(self) -> list[str]:
        return list(self._answer("top modules", lambda contents: contents.top_modules()))

    def requirements(self) -> list[str] | None:
        stated: list[str] | None = self._answer("requirements", lambda contents: contents.archive.requirements())
        return stated

    def find(self, name: str) -> Found:
        answer, depth = self._answer(f"has {name}", lambda contents: contents.find(name))
        return Found(Answer(answer), depth)

    def needs(self, used: Iterable[str]) -> dict[str, str]:
        names = sorted(used)
        return dict(self._answer(f"needs {digest(names)}", lambda contents: contents.needs(names)))

    def _answer(self, question: str, work_out: "Callable[[ReleaseReader], Any]") -> Any:
        with self._lock:
            if question not in self._known:
                self._known[question] = work_out(self._opened())
                with contextlib.suppress(OSError), (self._folder / "answers").open("ab") as file:
                    file.write(b"\n" + json.dumps([question, self._known[question]]).encode())
            return self._known[question]

    def _opened(self) -> "ReleaseReader":
        # These are slow to import, and a warm cache has no use for them.
        from envgen.releases.archive import Archive
        from envgen.releases.contents import ReleaseReader

        self._contents = self._contents or ReleaseReader(
            self._release.package, Archive(self._index, self._release, self._folder)
        )
        return self._contents

    @cached_property
    def _known(self) -> dict[str, Any]:
        answers = {}
        with contextlib.suppress(OSError):
            for line in (self._folder / "answers").read_bytes().splitlines():
                with contextlib.suppress(ValueError, TypeError):  # A run was stopped while it wrote.
                    question, answer = json.loads(line)
                    answers[question] = answer
        return answers
