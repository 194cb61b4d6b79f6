"""Writing that leaves no half-written file, whatever stops it."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO

from envgen.host.exclusion import only_run_on as only_run_on

PARTIAL = ".envgen-partial-"


def replace_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Everything is on the disk before the first file is replaced, and they are replaced in order."""
    with staged_files(folder, files) as commit:
        commit()


@contextlib.contextmanager
def staged_files(
    folder: Path, files: Mapping[str, bytes], unlinked: Collection[str] = ()
) -> Iterator[Callable[[], None]]:
    """Writes the files under other names, and yields what puts them in place. An exception takes them away.

    A symbolic link stays a link, and the file that it leads to is replaced. For the names in `unlinked`, the link
    itself is replaced.
    """
    created = [path for path in [folder, *folder.parents] if not path.exists()]
    targets = {name: folder / name if name in unlinked else (folder / name).resolve() for name in files}
    partials = {name: target.with_name(PARTIAL + target.name) for name, target in targets.items()}

    def commit() -> None:
        for name, partial in partials.items():
            partial.replace(targets[name])

    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, partial in partials.items():
            partial.unlink(missing_ok=True)
            with partial.open("xb") as file:
                file.write(files[name])
                file.flush()
                os.fsync(file.fileno())
            if files[name].startswith(b"#!"):  # Whoever may read a script may run it.
                mode = partial.stat().st_mode
                partial.chmod(mode | (mode & 0o444) >> 2)
        yield commit
    except BaseException as error:
        with contextlib.suppress(OSError):
            for partial in partials.values():
                partial.unlink(missing_ok=True)
            for path in created:
                path.rmdir()
        if isinstance(error, OSError) and not error.filename:
            error.filename = str(folder)
        raise


def save_chunks(chunks: Iterable[bytes], target: IO[bytes]) -> str:
    """Returns the SHA-256 of what it wrote."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
        target.write(chunk)
    return digest.hexdigest()
