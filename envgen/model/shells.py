"""How each shell must be given a word, so that the program gets it unchanged.

Double quotes are used wherever they are enough, because they work in every shell.
"""

import re
import shlex
from collections.abc import Callable, Sequence
from enum import StrEnum


class Shell(StrEnum):
    POSIX = "sh"
    CMD = "cmd"
    WINDOWS_POWERSHELL = "powershell"  # 5.1, which comes with Windows.
    POWERSHELL = "pwsh"  # 7.3 and later.


# The command line puts the real search in its place. This layer may not look at the machine.
users_shell: Callable[[], Shell] = lambda: Shell.POSIX  # noqa: E731

_PLAIN = re.compile(r"[\w+=:./-]+")
# PowerShell also takes typographic quotes for quotes.
_POWERSHELL_SINGLE_QUOTE = re.compile("['\u2018-\u201b]")
_POWERSHELL_SPECIAL = re.compile('["$`\u201c-\u201e]')


def spelled(words: Sequence[str], shell: Shell) -> str:
    """The line that passes these words from that shell."""
    if shell == Shell.POSIX:
        return " ".join(map(_for_posix, words))
    if shell == Shell.CMD:
        return " ".join(map(_for_cmd, words))
    line = " ".join(_for_powershell(word, shell) for word in words)
    if line.startswith(("'", '"')) and words[0].lower().endswith((".exe", ".bat", ".cmd")):
        return f"& {line}"  # Without it, a quoted program is only a string.
    return line


def for_batch_file(word: str) -> str:
    """A word for `cmd /c`, as one quoted piece, so that a batch file can take the quotes off with %~1."""
    if re.fullmatch(r"[\w+:./\\-]+", word):
        return word
    # %cd:~,% is an empty part of a variable. After each %, it keeps cmd from seeing the name of another.
    return _in_double_quotes(word).replace("%", "%%cd:~,%")


def assignment(name: str, value: str, shell: Shell) -> str:
    """The command that sets an environment variable."""
    if shell == Shell.POSIX:
        return f"export {name}={_for_posix(value)}"
    if shell == Shell.CMD:
        return f'set "{name}={value}"'
    return f"$env:{name} = {_in_single_quotes(value)}"


def _for_posix(word: str) -> str:
    if _PLAIN.fullmatch(word):
        return word
    if re.search(r'["$`!\n]|\\\\|\\$', word):
        return shlex.quote(word)
    return f'"{word}"'


def _for_cmd(word: str) -> str:
    if _PLAIN.fullmatch(word):
        return word
    # cmd expands %NAME% even inside quotes, and ^ escapes only outside them.
    pieces = []
    for piece in word.split("%"):
        pieces.append(piece and _in_double_quotes(piece))
    return "^%".join(pieces) or '""'


def _in_double_quotes(word: str) -> str:
    """A doubled quote is one quote to the program, and leaves cmd inside the quotes."""
    return '"' + _backslashes_doubled(word).replace('"', '""') + '"'


def _for_powershell(word: str, shell: Shell) -> str:
    # A word such as -x.y would be split at the dot.
    if _PLAIN.fullmatch(word) and not re.match(r"-[^-].*[.:]", word):
        return word
    if shell == Shell.WINDOWS_POWERSHELL:
        word = _escaped_for_program(word)
    if _POWERSHELL_SPECIAL.search(word):
        return _in_single_quotes(word)
    return f'"{word}"'


def _escaped_for_program(word: str) -> str:
    """PowerShell 5.1 drops an empty word. It puts quotes around one that has a space, and escapes nothing inside."""
    if not word:
        return '""'
    if re.search(r"\s", word):
        return _backslashes_doubled(word).replace('"', '\\"')
    return re.sub(r'(\\*)"', r'\1\1\\"', word)


def _backslashes_doubled(word: str) -> str:
    """Doubles those that a Windows program would take for escapes: before a quote, and before the closing one."""
    return re.sub(r'(\\+)(?="|\Z)', r"\1\1", word)


def _in_single_quotes(word: str) -> str:
    return "'" + _POWERSHELL_SINGLE_QUOTE.sub(r"\g<0>\g<0>", word) + "'"
