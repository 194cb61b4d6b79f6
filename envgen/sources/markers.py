"""Judges environment markers for the target's platform and Python, never for the ones that envgen runs on."""

from packaging.version import Version

from envgen.model.platform import Platform
from envgen.model.specs import marker_holds
from envgen.sources.listing import Entry, LeftOut, Listing

# Where the Python is not chosen yet, a marker applies if it does on any of these.
_ANY_PYTHON = [Version(f"3.{minor}") for minor in range(5, 25)]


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
    return any(marker_holds(entry.marker, platform, candidate) for candidate in ([python] if python else _ANY_PYTHON))
