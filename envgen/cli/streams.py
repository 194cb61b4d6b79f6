"""Standard input, output and error, which may be closed, full, or in an encoding that lacks most characters."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import TextIO

import click

from envgen.model.text import printable


def to_output(text: str) -> None:
    """A result that cannot be written is a failure."""
    try:
        click.echo(text)
    except OSError as error:
        error.filename = "standard output"
        raise


def to_errors(text: str) -> None:
    """A remark that cannot be written, as after the terminal was closed, must not stop a download or a rollback."""
    with contextlib.suppress(OSError):
        click.echo(text, err=True)


@contextlib.contextmanager
def usable_streams() -> Iterator[None]:
    """A closed stream acts as an empty one, and a failed write ends in one line and status 1."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # This takes the lowest free descriptor, which is the closed one, so no file of ours gets it later.
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115
    # Windows would write to a pipe or a file in its old code page, which cannot spell most folders' names.
    encoding = "utf-8" if os.name == "nt" and not os.environ.get("PYTHONIOENCODING") else None
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        yield
    except OSError as error:
        to_errors(printable(f"error: {error.filename or 'standard output'}: {error.strerror or error}."))
        sys.exit(1)
    finally:
        _drop_unwritten(sys.stdout)
        _drop_unwritten(sys.stderr)


def _drop_unwritten(stream: TextIO) -> None:
    """Python would try to write it again as it exits, and complain."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
