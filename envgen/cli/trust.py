"""The option --trust, and the question that is asked without it."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from envgen.cli.hints import typed_command
from envgen.host.trust import Access, Consent
from envgen.model.text import printable

F = TypeVar("F", bound=Callable[..., Any])
_GIVEN = "envgen.trust"


def trust_option(command: F) -> F:
    """Adds --trust. The command gets no argument for it, and calls `consent` instead."""
    text = "Allow the addresses and variables that the project's files name, and remember that."
    return click.option("--trust", is_flag=True, expose_value=False, callback=_note, help=text)(command)


def consent(typed: Iterable[Access] = ()) -> Consent:
    """For the running command. `typed` are the addresses among its options."""
    return Consent(
        is_given=click.get_current_context().meta.get(_GIVEN, False),
        ask=_ask if _can_ask() else None,
        command_with_trust=typed_command("--trust"),
        typed=tuple(typed),
    )


def _note(context: click.Context, option: click.Parameter, is_given: bool) -> None:
    context.meta[_GIVEN] = is_given


def _can_ask() -> bool:
    """Whether a person can both see a question and answer it."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def _ask(request: str) -> bool:
    click.echo(printable(request), err=True)
    return click.confirm("Do you trust this project?", default=False, err=True)
