"""Finds what envgen has put on this machine and can make again, and removes it."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from envgen.host.cache import cache_folder
from envgen.host.conda import prefix_of
from envgen.host.exclusion import only_run_on
from envgen.install import replacing, state, wheel_cache
from envgen.install.in_use import programs_using
from envgen.install.inventory import Inventory
from envgen.install.long_paths import files_below, remove_tree
from envgen.install.suitability import whole_header
from envgen.install.user_files import move_over, packages_added_by_hand, user_files_in
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.records import frozen
from envgen.model.text import first_of
from envgen.project.folder import Folder

NAMED_PROGRAMS = 2
# ENVGEN_CACHE_DIR may name a folder that holds other things too, so only entries with envgen's own names are taken.
_DIGEST = r"[0-9a-f]{8,64}"
_CACHE_ENTRIES = {
    "pkgs": rf"(wheels-)?{_DIGEST}(-new)?",
    "w": _DIGEST,
    "builds": rf"{_DIGEST}(-new|\.log)?",
    "stamps": _DIGEST,
    "checked": _DIGEST,
    "imported": _DIGEST,
}
_CACHE_FOLDERS = r"repodata|releases-\d+"


@frozen(kw_only=True)
class Removable:
    """An environment that envgen installed."""

    prefix: Path
    folder: str  # The generated folder that it was made from.
    why_kept: str  # Empty where it can be removed.
    added_by_hand: list[str]  # Packages that would go with it.
    user_files: list[str]  # These stay.


def installed_environments() -> list[Path]:
    """Those on conda's list, where envgen enters each one, and those beside where a new one would go."""
    places: list[Path] = []
    with contextlib.suppress(OSError):
        known = Path.home() / ".conda" / "environments.txt"
        places += map(Path, known.read_text(encoding="utf-8", errors="surrogateescape").splitlines())
    with contextlib.suppress(OSError):
        places += prefix_of("envgen").parent.iterdir()
    # A name that starts with a dot and has ".envgen-" in it is a leftover, which may be the only copy of something.
    places = [place for place in places if place.is_absolute() and not re.match(r"\..*\.envgen-", place.name)]
    return sorted({Path(os.path.realpath(place)) for place in places if is_envgens(place)})


def is_envgens(prefix: Path) -> bool:
    record = state.read_installed(prefix)
    return bool(record and record.conda)


def examine(prefix: Path, *, is_named: bool) -> Removable:
    """An environment that cannot be made again is kept, unless the user has named it."""
    inventory = Inventory(prefix)
    folder = (state.read_installed(prefix) or state.Installed()).folder
    why_kept = _why_untouchable(prefix)
    if not why_kept and not is_named and not can_be_made_from(folder):
        why_kept = "its folder is gone or changed by hand, so it could not be made again"
    return Removable(
        prefix=prefix,
        folder=folder,
        why_kept=why_kept,
        added_by_hand=packages_added_by_hand(inventory),
        user_files=user_files_in(inventory).names,
    )


def can_be_made_from(folder: str) -> bool:
    try:
        return bool(folder and whole_header(Folder(Path(folder))))
    except (EnvgenError, OSError):
        return False


def remove_environment(candidate: Removable) -> list[Finding]:
    """The user's own files stay in the prefix, where the next install or sync puts the packages around them."""
    prefix = candidate.prefix

    def refuse(why: str = "another envgen is changing it") -> None:
        raise EnvgenError(InstallCode.ENVIRONMENT_OPEN, f"{prefix} was kept: {why}.")

    with only_run_on(prefix, refuse, shared=True):
        # The user may have taken a while to answer.
        if why := _why_untouchable(prefix):
            refuse(why)
        inventory = Inventory(prefix)
        if packages_added_by_hand(inventory) != candidate.added_by_hand:
            refuse("packages were added to it meanwhile")
        files = user_files_in(inventory)
        if not files.names:
            replacing.throw_away(prefix)
            return []
        with replacing.starting_afresh(prefix) as old:
            state.write(prefix, state.Installed(folder=candidate.folder))
        findings = move_over(files, old, prefix) if old else []
        replacing.finish(prefix)
        return findings


def cache_entries() -> list[Path]:
    """What `--cache` removes. A cache that UV_CACHE_DIR names is the user's, and is not among them."""
    entries = []
    for name, pattern in _CACHE_ENTRIES.items():
        with contextlib.suppress(OSError):
            entries += [path for path in (cache_folder() / name).iterdir() if re.fullmatch(pattern, path.name)]
    entries += [path for path in cache_folder().glob("*") if re.fullmatch(_CACHE_FOLDERS, path.name)]
    wheels = cache_folder() / wheel_cache.FOLDER
    chosen = os.environ.get("UV_CACHE_DIR")
    if (wheels / "CACHEDIR.TAG").is_file() and not (chosen and Path(chosen).resolve() == wheels.resolve()):
        entries.append(wheels)
    return sorted(entries)


def remove_cache_entries(entries: Iterable[Path]) -> None:
    for entry in entries:
        if entry.is_dir():
            remove_tree(entry)
        else:
            entry.unlink(missing_ok=True)


def size_of(places: Iterable[Path], *, only_freed: bool = False) -> int:
    """In bytes, with each file once. With `only_freed`, without the files that also have a name elsewhere."""
    names: Counter[tuple[int, int]] = Counter()
    files = {}
    for place in places:
        paths = [str(place)]
        if place.is_dir() and not place.is_symlink():
            paths = [entry.path for entry in files_below(place)]
        for path in paths:
            with contextlib.suppress(OSError):
                status = os.lstat(path)  # On Windows an entry's own status has no count of links.
                names[status.st_dev, status.st_ino] += 1
                files[status.st_dev, status.st_ino] = status
    return sum(status.st_size for key, status in files.items() if not only_freed or names[key] >= status.st_nlink)


def _why_untouchable(prefix: Path) -> str:
    if programs := programs_using(prefix, or_activated=True):
        return f"it is in use by {first_of(programs, NAMED_PROGRAMS)}"
    if state.read_unfinished(prefix):
        return "an install or sync of it is running, or was interrupted"
    try:
        replacing.require_environment(prefix, to_replace=True)
    except EnvgenError:
        return "it holds conda or envgen itself"
    is_anothers = hasattr(os, "getuid") and prefix.stat().st_uid != os.getuid()
    if is_anothers or not os.access(prefix.parent, os.W_OK):
        return "it is another user's, or read-only"
    return ""
