"""How `check`, `doctor` and `verify` ask the user's index, and tell what they could not ask."""

from collections.abc import Sequence

from envgen.model.codes import CheckCode
from envgen.model.findings import Finding
from envgen.model.text import first_of
from envgen.releases.lookup import Lookup

TIMEOUT_SECONDS = 4  # These commands are of use without the index, so they do not wait long for it.


def quick_lookup(*, offline: bool, indexes: Sequence[str] = ()) -> Lookup:
    return Lookup(offline=offline, timeout=TIMEOUT_SECONDS, indexes=indexes)


def not_looked_up(lookup: Lookup) -> list[Finding]:
    """One note for each reason."""
    by_reason: dict[str, list[str]] = {}
    for package, reason in sorted(lookup.unchecked.items()):
        by_reason.setdefault(reason, []).append(package)
    notes = []
    for reason, packages in by_reason.items():
        message = f"The names in the releases of {first_of(packages)} were not checked, because {reason}."
        notes.append(Finding(CheckCode.NOT_LOOKED_UP, "note", message))
    return notes
