"""The options that name an environment."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from envgen.install.project_root import project_root
from envgen.install.stamp import SyncOptions
from envgen.model.text import command_line

F = TypeVar("F", bound=Callable[..., Any])
DIRECTORY = click.Path(file_okay=False, path_type=Path)


def place_options(command: F) -> F:
    """Adds --name and --prefix."""
    command = click.option("--prefix", "-p", type=DIRECTORY, help="The environment's directory.")(command)
    return click.option("--name", "-n", metavar="NAME", help="The conda environment's name.")(command)


def group_option(command: F) -> F:
    """Adds --group."""
    text = "Also install this group of the lock. Repeat for more."
    return click.option("--group", "groups", multiple=True, metavar="GROUP", help=text)(command)


def frozen_option(command: F) -> F:
    """Adds --frozen."""
    text = "Use the lock as it is, even if envgen.toml or an editable's requirements have changed."
    return click.option("--frozen", is_flag=True, help=text)(command)


def prefix_from(name: str | None, prefix: Path | None) -> Path | None:
    """The directory that --name or --prefix stands for, with no symbolic link in it. None if neither is given."""
    from envgen.host.conda import prefix_of

    _require_one_place(name, prefix)
    if prefix:
        return prefix.resolve()
    return prefix_of(name).resolve() if name else None


def sync_options(name: str | None, prefix: Path | None, **rest: Any) -> SyncOptions:
    """For the project that the user stands in. `rest` are the other options."""
    _require_one_place(name, prefix)
    return SyncOptions(root=project_root(), name=name, prefix=prefix, **rest)


def command_for(command: str, name: str | None, prefix: Path | None, *words: str) -> str:
    """An envgen command for the environment of that name, or else at that prefix, or else for the default one."""
    if name:
        return command_line("envgen", command, "--name", name, *words)
    if prefix:
        return command_line("envgen", command, "--prefix", str(prefix), *words)
    return command_line("envgen", command, *words)


def _require_one_place(name: str | None, prefix: Path | None) -> None:
    if name and prefix:
        raise click.UsageError("Give --name or --prefix, not both.")
    if name and (Path(name).name != name or name.startswith((".", "-")) or not name.isprintable() or " " in name):
        raise click.UsageError(f"--name: {name!r} is not an environment's name. For a directory, use --prefix.")
