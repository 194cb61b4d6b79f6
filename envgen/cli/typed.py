"""The command that the user typed, for hints that must keep all of it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import click
from click.core import ParameterSource

from envgen.model.packages import Extra
from envgen.model.text import command_line


def typed_command(*added: str, without: tuple[str, ...] = ()) -> str:
    """The running command with more options, and without those whose flags are in `without`."""
    options, arguments = _typed_words(without)
    return _command([*options, *added], arguments)


def corrected_command(corrections: Sequence[tuple[Extra, Extra]]) -> str:
    """The running command with each package in the place of a misspelt one. Empty unless those were all typed."""
    if not corrections:
        return ""
    options, arguments = _typed_words(())
    for typed, meant in corrections:
        pairs = list(pairwise(options))
        if (f"--{typed.manager}", typed.text) in pairs:
            start = pairs.index((f"--{typed.manager}", typed.text))
            options[start : start + 2] = [f"--{meant.manager}", meant.text]
        elif typed.text in arguments and (typed.manager == meant.manager or len(arguments) == 1):
            # `add` takes packages as arguments, and one flag says whose they are.
            arguments[arguments.index(typed.text)] = meant.text
            options = [word for word in options if word != "--pip"]
            options += ["--pip"] if meant.manager == "pip" else []
        else:
            return ""
    return _command(options, arguments)


def _command(options: list[str], arguments: list[str]) -> str:
    context = click.get_current_context()
    is_a_command = not context.allow_interspersed_args  # The arguments are then another program's.
    separator = ["--"] if arguments and (is_a_command or arguments[0].startswith("-")) else []
    return command_line("envgen", context.info_name or "", *options, *separator, *arguments)


def _typed_words(without: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The options and the arguments, rebuilt from what click has parsed."""
    context = click.get_current_context()
    options: list[str] = []
    arguments: list[str] = []
    for parameter in context.command.params:
        flag = parameter.opts[0]
        is_typed = context.get_parameter_source(parameter.name or "") == ParameterSource.COMMANDLINE
        if not is_typed or flag in without:
            continue
        values = _as_words(context.params.get(parameter.name or "", True))
        if not isinstance(parameter, click.Option):
            arguments += values
        elif parameter.is_flag:
            options.append(flag)
        else:
            options += [word for value in values for word in (flag, value)]
    return options, arguments


def _as_words(value: Any) -> list[str]:
    if isinstance(value, tuple):
        return [str(item) for item in value]
    return [str(value)]
