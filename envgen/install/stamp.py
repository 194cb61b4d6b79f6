"""Tells in a few milliseconds that nothing has changed since an environment was last found to match its lock.

Adding, removing or replacing a file changes the time of its directory. So a stamp holds a digest of the times of the
directories that locked packages have files in, and of the files that say what the environment should hold. It is only
a short cut: where it does not hold, the full comparison decides. Stamps lie in the user's cache, one for each command
and machine, so that a read-only environment can have them too.
"""

import contextlib
import hashlib
import json
import os
import platform
import shutil
import time
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from envgen.host.cache import cache_folder
from envgen.install.remembered import remembered_folders
from envgen.install.state import is_import_due, read_installed, read_json_object, read_unfinished
from envgen.model.records import frozen

# These decide where a named environment is, and which cards a job has.
_SETTINGS = (
    "CONDA_ENVS_PATH",
    "CONDA_ENVS_DIRS",
    "CONDARC",
    "MAMBA_ROOT_PREFIX",
    "ENVGEN_CONDA",
    "CUDA_VISIBLE_DEVICES",
)


@frozen(kw_only=True)
class SyncOptions:
    root: Path  # The project.
    folder: Path | None = None
    name: str | None = None
    prefix: Path | None = None
    groups: tuple[str, ...] = ()
    frozen: bool = False  # The lock is taken as it is, whatever has happened to the project since.
    # `run` and `kernel` only use an environment. They keep its groups, and never give it to another project.
    only_uses: bool = False


@frozen(kw_only=True)
class Stamp:
    """What the full comparison found."""

    folder: str
    place: str  # The environment, perhaps through a symbolic link.
    groups: list[str]
    by_hand: list[dict[str, str]]
    sources: dict[str, str]  # The files that were read, with their digests.
    choice: list[str]  # The message and the hint that tell which of several folders was taken, if any.
    times: str = ""


def valid_stamp(options: SyncOptions) -> Stamp | None:
    try:
        stamp = Stamp(**read_json_object(_file_for(options)))
    except TypeError:  # There is none, or another version of envgen wrote it.
        return None
    if read_unfinished(Path(stamp.place)) or is_import_due(Path(stamp.place)):
        return None
    if stamp.sources != digests_of(map(Path, stamp.sources)) or stamp.times != _times(Path(stamp.place)):
        return None
    return stamp


def write_stamp(options: SyncOptions, stamp: Stamp) -> None:
    """Many jobs may do this at once, and with a read-only home none can."""
    file = _file_for(options)
    partial = file.with_suffix(f".{os.urandom(4).hex()}")
    text = json.dumps(asdict(stamp) | {"times": _times(Path(stamp.place))})
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_text(text, encoding="utf-8")
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)


def digests_of(paths: Iterable[Path]) -> dict[str, str]:
    """Of each file's bytes, or of the names in each directory."""
    digests = {}
    for path in paths:
        try:
            content = ascii(sorted(path.iterdir())).encode() if path.is_dir() else path.read_bytes()
        except OSError as error:
            content = str(error.errno).encode()
        digests[str(path)] = hashlib.sha256(content).hexdigest()
    return digests


def _file_for(options: SyncOptions) -> Path:
    settings = [os.environ.get(name) for name in _SETTINGS]
    key = ascii([Path.cwd(), options, platform.node(), settings, _remembered_for(options)])
    return cache_folder() / "stamps" / hashlib.sha256(key.encode()).hexdigest()[:32]


def _remembered_for(options: SyncOptions) -> list[Path]:
    """The choices that may decide which folder the command means."""
    return [] if options.folder else remembered_folders()


def _times(prefix: Path) -> str:
    installed = read_installed(prefix)
    names = ["conda-meta", "conda-meta/state", "conda-meta/envgen", *(installed.directories if installed else [])]
    paths = [f"{prefix}/{name}" for name in names]  # There are thousands, and Path is slow.
    # A new driver brings a new nvidia-smi, and a new envgen new rules. A new card is noticed the next day.
    paths += [shutil.which("nvidia-smi") or "", __file__]
    times = [time.strftime("%Y-%m-%d")]
    for path in paths:
        try:
            times.append(str(os.stat(path).st_mtime_ns))  # noqa: PTH116
        except OSError:
            times.append("")
    return hashlib.sha256(" ".join(times).encode()).hexdigest()
