"""What `sync`, `run` or `kernel` was asked for, before anything slow has been worked out."""

from pathlib import Path

from envgen.model.records import frozen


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
