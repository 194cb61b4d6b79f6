"""Users' text on its way out to terminals and commands."""

import difflib
import re
from collections.abc import Iterable, Sequence

from envgen.model import shells
from envgen.model.credentials import without_credentials
from envgen.model.shells import Shell

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|(?:#033|\^\[|\\u001b|\\x1b|\u241b)\[[0-9;]*m")


def without_colours(text: str) -> str:
    """Also as journald spells them, and as they are once the escape character is shown or lost."""
    return _COLOUR.sub("", text)


def printable(text: str) -> str:
    """Safe for a terminal: no credentials, and control characters spelled out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], without_credentials(text))


def shortened(text: str, limit: int) -> str:
    """Use this to cut users' text. Once an address has been cut, its password can no longer be recognised."""
    return without_credentials(text)[:limit]


def command_line(*words: str) -> str:
    """A command for a hint, which can be pasted into the user's shell. For a file, use `stored_command_line`."""
    spellings = {shells.spelled(words, shell) for shell in Shell}
    if len(spellings) == 1:  # As nearly always, so the shell need not be looked for.
        return spellings.pop()
    return shells.spelled(words, shells.users_shell())


def stored_command_line(*words: str) -> str:
    """A command for a generated file. It is spelled for a POSIX shell everywhere, so each clone has the same bytes."""
    return shells.spelled(words, Shell.POSIX)


def variable_command(name: str, value: str) -> str:
    """The command that sets an environment variable in the user's shell."""
    return shells.assignment(name, value, shells.users_shell())


def listed(items: Iterable[object], conjunction: str = "and") -> str:
    *most, last = [str(item) for item in items] or [""]
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def first_of(names: Sequence[str], limit: int = 20) -> str:
    """As `listed`, with a count in the place of those past the limit."""
    if len(names) > limit:
        return listed([*names[:limit], f"{len(names) - limit} more"])
    return listed(names)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = difflib.get_close_matches(word, choices, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"The choices are {listed(choices)}."
