"""Install commands of pip, uv, conda and apt, as Dockerfiles, scripts, READMEs and notebooks hold them."""

import re
import shlex
from collections.abc import Iterator

from envgen.model.findings import Evidence
from envgen.sources.document import Document
from envgen.sources.listing import Address

MAX_COMMAND = 20_000
_INSTALL = re.compile(
    r"(?<![\w-])(?:(?P<pip>pip[\d.]*(?: +-[\w-]+)* +install|(?:uv|poetry|pdm) +add|pipenv +install)"
    r"|(?P<conda>(?:conda|mamba|micromamba) +(?:install|create)|pixi +add)"
    r"|(?P<system>(?:apt|apt-get|yum|dnf|brew)(?: +-[\w-]+)* +install))(?![\w-])"
)
# The options that take a value. All others are switches, which do not change what is installed.
_PIP_SOURCES = {"-i", "--index-url", "--extra-index-url", "-f", "--find-links", "-e", "--editable"}
_PIP_FILES = {"-r", "--requirement", "-c", "--constraint"}
_PIP_OTHERS = {
    "-t", "--target", "--prefix", "--root", "--src", "--trusted-host", "--timeout", "--default-timeout", "--retries",
    "--no-binary", "--only-binary", "--global-option", "--install-option", "--config-settings", "-C", "--cache-dir",
    "--upgrade-strategy", "--use-feature", "--use-deprecated", "--proxy", "--python", "--platform", "--progress-bar",
    "--group", "--log", "--cert", "--python-version",
}  # fmt: skip
_CONDA_OPTIONS = {"-c", "--channel", "-n", "--name", "-p", "--prefix", "-f", "--file", "--clone", "--solver"}


def is_install_command(line: str) -> bool:
    return bool(_INSTALL.search(line))


def read_commands(document: Document, line: str, evidence: Evidence) -> None:
    """Reads every install command on one logical line of a shell."""
    for command in _INSTALL.finditer(line[:MAX_COMMAND]):
        try:
            words = _arguments(line[command.end() : MAX_COMMAND])
        except ValueError:
            document.add(None, evidence)
            continue
        if command["pip"]:
            _read_pip(document, words, evidence)
        elif command["conda"]:
            _read_conda(document, words, evidence)
        else:
            names = [word for word in words if not word.startswith("-")]
            document.leave_out("packages of the operating system", " ".join(names), evidence)


def _arguments(text: str) -> list[str]:
    """The words up to the end of the command. `>` stays in a word, for people write torch>=1.7 without quotes."""
    lexer = shlex.shlex(text, posix=True, punctuation_chars="&;|")
    lexer.whitespace_split = True
    lexer.commenters = ""
    words: list[str] = []
    for word in lexer:
        is_comparison = word in ("==", ">=", "<=", "~=")
        if not is_comparison and re.match(r"[&;|#]|[12]?>", word):
            break
        if words and (is_comparison or words[-1].endswith(("==", ">=", "<=", "~="))):
            words[-1] += word
        else:
            words.append(word.removesuffix(","))
    return words


def _with_values(words: list[str], options: set[str]) -> Iterator[tuple[str, str]]:
    """Each option with its value, and each other word with no option."""
    remaining = iter(words)
    for word in remaining:
        flag, equals, value = word.partition("=")
        if flag in options:
            yield flag, value if equals else next(remaining, "")
        elif word and not word.startswith("-"):
            yield "", word


def _read_pip(document: Document, words: list[str], evidence: Evidence) -> None:
    from envgen.sources.readers.requirements import read_pip_option

    for flag, value in _with_values(words, _PIP_SOURCES | _PIP_FILES | _PIP_OTHERS):
        if re.fullmatch(r"\./?(\[.*\])?", value) and flag in ("", "-e", "--editable"):
            document.leave_out("the project itself", value, evidence)
        elif flag in _PIP_FILES:
            _read_named_file(document, flag, value, evidence)
        elif flag in _PIP_SOURCES:
            read_pip_option(document, flag, value, evidence)
        elif not flag:
            document.add_pip(value, evidence)


def _read_conda(document: Document, words: list[str], evidence: Evidence) -> None:
    for flag, value in _with_values(words, _CONDA_OPTIONS):
        if flag in ("-c", "--channel"):
            document.listing.addresses.append(Address("channel", value, evidence))
        elif flag in ("-f", "--file"):
            document.leave_out("files that a command names, which are read by themselves", value, evidence)
        elif not flag:
            document.add_conda(value, evidence)


def _read_named_file(document: Document, flag: str, name: str, evidence: Evidence) -> None:
    """A command may run in another directory than its file stands in, so a missing file is no error."""
    from envgen.sources.readers.requirements import read_pip_option

    for candidate in (name.lstrip("/"), name.rpartition("/")[2]):
        path = document.path.parent / candidate
        if path in document.neighbours:
            return
        if candidate.isprintable() and len(candidate) < 255 and path.is_file():
            read_pip_option(document, flag, candidate, evidence)
            return
    document.leave_out("files that a command names, which are not there", name, evidence)
