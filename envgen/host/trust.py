"""What the user allows a project's files to make envgen do. It is asked once, and remembered outside the project."""

import contextlib
import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs

from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError
from envgen.model.records import frozen
from envgen.model.seal import digest
from envgen.model.text import listed


@frozen()
class Access:
    """One thing that a project's files ask for, and that needs the user's consent."""

    action: str  # Completes "The project would ...", as in "use the index".
    place: str  # An address, with its ${VARIABLES} as they are written, or a path.
    variables: tuple[str, ...] = ()  # Those whose values would be sent there.

    def __str__(self) -> str:
        if not self.variables:
            return f"{self.action} {self.place}"
        return f"{self.action} {self.place}, and send it the value of {listed(self.variables)}"

    @property
    def keys(self) -> set[str]:
        """What is remembered. Consent to a place covers no other variable, and consent to a variable no other place."""
        return {f"{self.action} {self.place}", *(f"send {name} to {self.place}" for name in self.variables)}


@frozen(kw_only=True)
class Consent:
    """How one command gets the user's consent. By default it gets none but what is remembered."""

    is_given: bool = False  # By --trust.
    ask: Callable[[str], bool] | None = None  # Shows a list and returns the answer. None where nobody can answer.
    command_with_trust: str = ""
    typed: tuple[Access, ...] = ()  # What the user's own options name.

    def require(self, project: Path, accesses: Iterable[Access]) -> None:
        """Raises with the list, unless the user has allowed them all for that project, or does so now."""
        missing = [access for access in not_allowed(project, accesses) if access not in self.typed]
        if not missing:
            return
        lines = [f"  {access}" for access in missing]
        request = "\n".join(["This project's files ask envgen to:", *lines])
        if self.is_given or (self.ask and self.ask(request)):
            allow(project, missing)
            return
        raise EnvgenError(
            ProjectCode.NOT_TRUSTED,
            f"{request}\nNone of this was done. If you trust the project, allow it once with --trust.",
            self.command_with_trust,
        )


def not_allowed(project: Path, accesses: Iterable[Access]) -> list[Access]:
    """Those that the user has not yet allowed for the project, each once."""
    wanted = list(dict.fromkeys(accesses))
    if not wanted:
        return []
    allowed = _remembered(project)
    return [access for access in wanted if not access.keys <= allowed]


def allow(project: Path, accesses: Iterable[Access]) -> None:
    """Remembers consent. Where the home folder is read-only, the user is simply asked again."""
    keys = {key for access in accesses for key in access.keys} - _remembered(project)
    if not keys:
        return
    # Lines are only added, so that two commands at once lose nothing of each other's.
    lines = [json.dumps({"project": str(project.resolve()), "allowed": key}) + "\n" for key in sorted(keys)]
    file = _file_for(project)
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a", encoding="utf-8") as opened:
            opened.write("".join(lines))


def _remembered(project: Path) -> set[str]:
    keys = set()
    with contextlib.suppress(OSError):
        for line in _file_for(project).read_bytes().splitlines():
            with contextlib.suppress(ValueError, LookupError, TypeError):  # A damaged line allows nothing.
                keys.add(json.loads(line)["allowed"])
    return keys


def _file_for(project: Path) -> Path:
    """Not in the cache, which people delete and share."""
    name = digest(os.path.normcase(project.resolve()))[:32]
    return platformdirs.user_state_path("envgen", False) / "trusted" / f"{name}.jsonl"
