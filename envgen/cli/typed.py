"""The command that the user typed, for hints that must keep all of it."""

from typing import Any

import click
from click.core import ParameterSource

from envgen.model.text import command_line


def typed_command(*added: str, without: tuple[str, ...] = ()) -> str:
    """The running command with more options, and without those whose flags are in `without`."""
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
    if arguments and arguments[0].startswith("-"):
        arguments.insert(0, "--")
    return command_line("envgen", context.info_name or "", *options, *added, *arguments)


def _as_words(value: Any) -> list[str]:
    if isinstance(value, tuple):
        return [str(item) for item in value]
    return [str(value)]
