"""Where envgen keeps what it can fetch again."""

import atexit
import contextlib
import os
import tempfile
import threading
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """ENVGEN_CACHE_DIR moves it, say off a home folder with a small quota. It may not exist yet."""
    chosen = os.environ.get("ENVGEN_CACHE_DIR")
    if chosen:
        return Path(os.path.expanduser(chosen)).absolute()  # noqa: PTH111
    return platformdirs.user_cache_path("envgen", False)


def writable_cache(name: str) -> Path:
    """A folder in the cache. Where that cannot be written, it is one that lasts for this run."""
    folder = cache_folder() / name
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        return folder
    scratch = tempfile.TemporaryDirectory(prefix="envgen-", ignore_cleanup_errors=True)
    atexit.register(scratch.cleanup)
    return Path(scratch.name)


def keep(path: Path, data: bytes) -> None:
    """Writes a file of the cache. Other runs see all of it or none, and a full disk costs only the cache."""
    partial = path.with_name(f".{os.getpid()}-{threading.get_ident()}")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data)
        partial.replace(path)
