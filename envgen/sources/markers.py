"""Judges environment markers for the target's platform and Python, never for the ones that envgen runs on."""

from functools import lru_cache

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.version import Version

from envgen.model.platform import Platform
from envgen.model.versions import short
from envgen.sources.listing import Entry, LeftOut, Listing

# Where the Python is not chosen yet, a marker applies if it does on any of these.
_ANY_PYTHON = [Version(f"3.{minor}") for minor in range(5, 25)]
# A series such as 3.9 is installed in its last release, so `python_full_version >= "3.9.2"` holds.
_LATE_PATCH = 99


def keep_what_applies(listing: Listing, platform: Platform, python: Version | None) -> None:
    """Moves the entries that pip would pass over to `left_out`."""
    kept = []
    for entry in listing.entries:
        if applies(entry, platform, python):
            kept.append(entry)
        else:
            listing.left_out.append(
                LeftOut("for another platform or Python", entry.name, entry.evidence, is_package=True)
            )
    listing.entries = kept


def applies(entry: Entry, platform: Platform, python: Version | None) -> bool:
    if not entry.marker:
        return True
    facts = tuple(platform.markers.items())
    return any(_holds(entry.marker, facts, candidate) for candidate in ([python] if python else _ANY_PYTHON))


@lru_cache(maxsize=1000)
def _holds(marker: Marker, facts: tuple[tuple[str, str], ...], python: Version) -> bool:
    full = str(python) if len(python.release) > 2 else f"{short(python)}.{_LATE_PATCH}"
    environment = {
        "python_version": short(python),
        "python_full_version": full,
        "implementation_version": full,
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "platform_release": "",
        "platform_version": "",
        "extra": "",
    }
    try:
        return marker.evaluate(environment | dict(facts))
    except (UndefinedComparison, UndefinedEnvironmentName, KeyError, ValueError):
        return True
