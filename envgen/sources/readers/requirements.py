"""Lists with a package on each line, and the install commands of pip, uv, conda and apt.

The two are one module because each can hold the other: a list may hold a command, and a command may name a list.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace

from envgen.host.files import read_pasted, refuse_conflict_markers
from envgen.model.codes import SourceCode
from envgen.model.findings import EnvgenError, Evidence, Finding
from envgen.model.versions import requirement_name
from envgen.sources.document import Document, logical_lines, platform_of_prefix, quoted, refuse_too_many_items
from envgen.sources.entries import MAX_LINE, PIP_BUILD, conda_entry, installed_entry, pip_entry
from envgen.sources.listing import FROM_THE_SYSTEM, Address
from envgen.sources.references import is_inside, package_directory

MAX_INCLUDE_DEPTH = 8
MAX_INCLUDED_FILES = 100
_OPTION = re.compile(r"(--[\w-]+)[\s=]*(.*)|(-\w)\s*(.*)")
_NEXT_OPTION = re.compile(r"\s(?=--[a-z]|-[a-zA-Z]\s)")
_COLUMNS = re.compile(r"(\w[\w.+-]*)\s+(\d[\w.!+]*)(?:\s+(\S+))?(?:\s+(\S+))?")
_CONDA_ONLY = re.compile(r"[\w.:/+-]+=\d\S*|\S+\.(conda|tar\.bz2)(#\S*)?|\S+==[^=\s,<>!~;]+=\S+")
_HEADING = re.compile(r"@EXPLICIT|[-\s─]+|(Package|Name)\s+Version.*|List of packages.*")
_PROMPT = re.compile(r"(\(\S+\) )?(PS |\w:\\|\S*[$%>] ).*")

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
# What a reader is meant to fill in, as in `pip install <your package>` and `pip install PACKAGE_NAME`.
_PLACEHOLDER = re.compile(r"(?<= )(<[A-Za-z][^<>]*>|[A-Z]+(_[A-Z]+)+|PACKAGES?)(?= |$)")
# Where one of these follows a command, a sentence goes on.
_PROSE = {"and", "as", "before", "first", "for", "from", "if", "in", "on", "or", "the", "then", "to", "with"}


def read_requirements(document: Document) -> None:
    listing = document.listing
    if platform := re.search(r"^# platform: *([\w-]+)", document.text, re.MULTILINE):
        listing.platform = platform[1]
    elif prefix := re.search(r"^# packages in environment at (\S+)", document.text, re.MULTILINE):
        listing.platform = platform_of_prefix(document.matrix, prefix[1])
    for number, line in logical_lines(document.text):
        _read_line(document, line, document.evidence(number, line))


def _read_line(document: Document, line: str, evidence: Evidence) -> None:
    if _HEADING.fullmatch(line):
        return
    if columns := _COLUMNS.fullmatch(line):
        name, version, build, channel = columns.groups("")
        document.listing.kind = "installed"
        document.add(installed_entry(document.matrix, name, version, build or PIP_BUILD, channel, evidence), evidence)
    elif _CONDA_ONLY.fullmatch(line) and (entry := conda_entry(document.matrix, line, evidence)):
        document.listing.kind = "installed" if entry.build else "environment"
        document.add(entry, evidence)
    elif is_install_command(line):
        read_commands(document, line, evidence)
    elif _PROMPT.fullmatch(line) and not pip_entry(line, evidence):  # `tensorflow> 2.4` looks like a prompt.
        document.leave_out("a shell's prompt", evidence.text, evidence)
    else:
        read_pip_line(document, line, evidence)


def read_pip_line(document: Document, line: str, evidence: Evidence, group: str = "") -> None:
    """A requirement, options of pip, or one followed by the others."""
    line = re.sub(r"\s--hash[=\s]\S+", "", line).strip()
    if len(line) > MAX_LINE:
        document.add_pip(line, evidence)  # It is skipped, but the name before an address is remembered.
        return
    for part in _NEXT_OPTION.split(line):
        if option := _OPTION.fullmatch(part.strip()):
            value = (option[2] or option[4] or "").strip().strip("\"'")
            read_pip_option(document, option[1] or option[3], value, evidence)
        elif part.strip():
            document.add_pip(part.strip(), evidence, group)


def read_pip_option(
    document: Document, flag: str, value: str, evidence: Evidence, packages: tuple[str, ...] = ()
) -> None:
    """`packages` are those of the same command, if the option is not for a whole file."""
    if flag in ("-r", "--requirement", "-c", "--constraint"):
        include(document, value, evidence, constraint=flag in ("-c", "--constraint"))
    elif flag in ("-i", "--index-url", "--extra-index-url"):
        document.add_address(Address("index", value, evidence, packages))
    elif flag in ("-f", "--find-links"):
        document.add_address(Address("page of links", value, evidence, packages))
    elif flag in ("-e", "--editable") and "://" in value and not value.startswith("file:"):
        document.add_pip(value, evidence)
    elif flag in ("-e", "--editable"):
        document.add_location(value, evidence)
    else:
        document.leave_out("options of pip", flag, evidence)  # Its value may be a password.


def include(document: Document, target: str, evidence: Evidence, *, constraint: bool = False) -> None:
    """Reads another requirements file into the same listing."""
    where = f"{evidence.file}, line {evidence.line}"
    if re.match(r"\w\w+://|[/\\]{2}", target):
        _not_followed(document, "envgen fetches nothing, so what this line includes was not checked.", evidence)
        return
    path = document.path.parent / target.removeprefix("file:").replace("\\", "/")
    if "\0" in target or len(target) > 255 or not path.is_file():
        raise EnvgenError(SourceCode.INCLUDE_MISSING, f"{where}: {quoted(target)} is not a file.")
    if not is_inside(path, document.root):
        _not_followed(document, f"This line leads out of {document.root}, so it was not followed.", evidence)
        return
    real = path.resolve()
    includers = (*document.includers, document.path.resolve())
    if real in includers:
        raise EnvgenError(SourceCode.INCLUDE_CYCLE, f"{where}: {target} includes itself.")
    if len(includers) > MAX_INCLUDE_DEPTH or len(document.included) >= MAX_INCLUDED_FILES:
        limits = f"{MAX_INCLUDE_DEPTH} levels and {MAX_INCLUDED_FILES} files"
        raise EnvgenError(SourceCode.FILE_TOO_DEEP, f"{where}: the includes go past the limit of {limits}.")
    if (real, constraint) in document.included:
        return
    document.included.add((real, constraint))
    text = read_pasted(path)
    refuse_too_many_items(path, text)
    refuse_conflict_markers(path, text)
    read_requirements(replace(document, path=path, text=text, includers=includers, constraint=constraint))


def _not_followed(document: Document, message: str, evidence: Evidence) -> None:
    document.listing.findings.append(Finding(SourceCode.NOT_READ, "warning", message, evidence=(evidence,)))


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
            _read_pip(document, words, evidence, _directory_entered(line[: command.start()]))
        elif command["conda"]:
            _read_conda(document, words, evidence)
        else:
            for name in words:
                if not name.startswith("-"):
                    document.leave_out(FROM_THE_SYSTEM, name, evidence, is_package=True)


def _arguments(text: str) -> list[str]:
    """The words up to the end of the command. `>` stays in a word, for people write torch>=1.7 without quotes."""
    text = re.sub(r"\[[\w, -]*]", lambda extras: extras[0].replace(" ", ""), _PLACEHOLDER.sub("", text))
    # A password may hold a sign that would end the command, and only a whole login is recognised and hidden.
    text = re.sub(r"://[^/\s]+@", lambda login: re.sub("[&;|]", "-", login[0]), text)
    lexer = shlex.shlex(text, posix=True, punctuation_chars="&;|")
    lexer.whitespace_split = True
    lexer.commenters = ""
    words: list[str] = []
    for word in lexer:
        is_comparison = word in ("==", ">=", "<=", "~=")
        if word in _PROSE or (not is_comparison and re.match(r"[&;|#]|[12]?>", word)):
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


def _directory_entered(before: str) -> str:
    """Where the last `cd` before a command on its line leads."""
    return ["", *re.findall(r"\bcd +([\w./-]+)", before)][-1]


def _read_pip(document: Document, words: list[str], evidence: Evidence, directory: str) -> None:
    arguments = list(_with_values(words, _PIP_SOURCES | _PIP_FILES | _PIP_OTHERS))
    packages = tuple(requirement_name(value) for flag, value in arguments if not flag)
    # With a list or a directory, the command installs more than it names.
    if any(flag in _PIP_FILES or value.startswith(".") for flag, value in arguments):
        packages = ()
    for flag, value in arguments:
        if value == "." and directory and package_directory(document.root / directory, document.root):
            document.add_location(directory, evidence)
        elif flag in _PIP_FILES:
            _read_named_file(document, flag, value, evidence)
        elif flag in _PIP_SOURCES:
            read_pip_option(document, flag, value, evidence, packages)
        elif not flag:
            document.add_pip(value, evidence)


def _read_conda(document: Document, words: list[str], evidence: Evidence) -> None:
    for flag, value in _with_values(words, _CONDA_OPTIONS):
        if flag in ("-c", "--channel"):
            document.add_address(Address("channel", value, evidence))
        elif flag in ("-f", "--file"):
            document.leave_out("files that a command names, which are read by themselves", value, evidence)
        elif not flag:
            document.add_conda(value, evidence)


def _read_named_file(document: Document, flag: str, name: str, evidence: Evidence) -> None:
    """A command may run in another directory than its file stands in, so a missing file is no error."""
    for candidate in (name.lstrip("/"), name.rpartition("/")[2]):
        path = document.path.parent / candidate
        if path in document.neighbours:
            return
        if candidate.isprintable() and len(candidate) < 255 and path.is_file():
            read_pip_option(document, flag, candidate, evidence)
            return
    document.leave_out("files that a command names, which are not there", quoted(name), evidence)
