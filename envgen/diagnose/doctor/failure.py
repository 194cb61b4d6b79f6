"""Finds what ended a run: the last traceback of a chain, an abort, or an installer's error."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum

from envgen.diagnose.doctor.log_scan import Passage, excerpt
from envgen.diagnose.doctor.signatures import Endings
from envgen.model.credentials import without_credentials
from envgen.model.findings import Evidence

MAX_MESSAGE_LINES = 300
MAX_COLUMNS = 4000
MAX_MARGIN = 200
INSTALLER_LEAD = 60  # An installer gives its reasons before its verdict.

# What launchers, containers, loggers and quoting put before each line.
_PREFIX = re.compile(
    r"""(?: [\s>|│┃`*+]+ | \[[^][]{0,80}\]:? | \([^()]{0,80}\)(?=\s) | [\w.-]+\s+\|(?=\s) | E\s{3}
          | \#?\d[\d:.,/TZ+-]*(?=\s) | [A-Z][a-z]{2}\s+\d+\ [\d:]{8}\ \S+\ \S+:
          | (?:ERROR|CRITICAL|stderr)\b:?(?:[\w.]+:)? )*+""",
    re.VERBOSE,
)
_HEADER = re.compile(r"Traceback \((?:most recent call|innermost) last\)")
_FRAME = re.compile(
    r"""File\ "([^"]+)",\ line          # Python
      | File\ (\S.*?\.pyx?):\d          # IPython
      | ^(\S+\.pyx?)(?::\d+:?)?\ in\ [\w<]   # older IPython, pytest and rich
      | ^(Cell\ In|Input\ In|<ipython-input)""",
    re.VERBOSE,
)
_MARKDOWN_LINK = re.compile(r"\[([^][]{1,300})\]\(\w[\w+-]*:[^()\s]*\)")  # As notebooks' paths are pasted.
_EXCEPTION = re.compile(r"(?:\w+\.)*+(?:[A-Z_]\w*)?(?:Error|Exception|Interrupt)(?::(?:\s|$)|$)")
_ANY_EXCEPTION = re.compile(r"(?:\w+\.)*+[A-Z]\w*[a-z]\w*(?::\s|$)")
# A line of a library's own log, a prompt or a fence, none of which is part of an exception's message.
_NEW_SUBJECT = re.compile(r"\.(?:cc|h|py):\d+\]|^[$%] |^```|>>> |\.py:\d+: \w*Warning")
# People often shorten the start of an installed file's path to dots.
_INSTALLED = re.compile(r".*(?:site|dist)-packages[/\\]+(\w+)|\.\.\.[/\\](\w+)[/\\]")
# Python's own frames, and those of debuggers and of envgen's hook, which are never to blame.
_MACHINERY = re.compile(
    r"<frozen |importlib|shiboken|pydev|_envgen_runtime|[/\\](?:imp|runpy|ctypes[/\\]__init__)\.py"
    r"|(?:lib/python[\d.]+/|Python\d+\\[Ll]ib\\)(?!site-packages|dist-packages)"
)
MAX_ERRORS = 3

# What a program puts between its own words and those of the error.
_SEPARATOR = re.compile(r""": |!!! |\(["']| - """)
_REMARK = r"\b(?:INFO|DEBUG)\b|^I\d{4} |Unable to initialize backend"


class Kind(StrEnum):
    EXCEPTION = "exception"
    ABORT = "abort"
    INSTALLER = "installer"


@dataclass
class Frame:
    path: str
    line: str  # As the log has it, with the function's name.
    statement: str = ""  # The source code that it quotes.

    @property
    def package(self) -> str:
        return package_of(self.path)

    @property
    def module(self) -> str:
        """The dotted name of an installed file."""
        inside = re.split(r"-packages[/\\]+", self.path)[-1]
        return re.sub(r"[/\\]+", ".", inside.removesuffix(".py")).removesuffix(".__init__")


@dataclass(kw_only=True)
class Failure:
    kind: Kind
    evidence: Evidence
    first_line: int
    lines: list[str]  # Its message, without the frames.
    frames: list[Frame] = field(default_factory=list)  # The innermost last.
    is_cut_off: bool = False  # The log ends before the traceback does.
    is_ignored: bool = False  # Python met it while it cleaned up, and went on.
    earlier: "Failure | None" = None  # The failure before it in the log.
    link: str = ""  # How Python chained it to that one: "cause", "handling", or not at all.

    @property
    def message(self) -> Passage:
        return Passage(self.evidence.file, self.first_line, "\n".join(self.lines) + "\n")

    @property
    def statement(self) -> str:
        """The source code that the innermost frame quotes."""
        return self.frames[-1].statement if self.frames else ""

    @property
    def innermost(self) -> Frame:
        """An empty frame where the log has none."""
        return self.frames[-1] if self.frames else Frame("", "")

    @property
    def raiser(self) -> str:
        """The installed package whose frame raised it. Empty for the user's code, and where there is no frame."""
        return self.frames[-1].package if self.frames else ""


def package_of(path: str) -> str:
    """The installed package that a file belongs to. Empty for any other file."""
    match = _INSTALLED.match(path)
    return match[1] or match[2] if match else ""


def what_ended(passages: list[Passage], endings: Endings) -> list[Failure]:
    """The failure that ended the run, then those that it only passes on. Empty where the run did not fail."""
    for passage in passages:
        if last := _FailureReader(passage, endings).read():
            while last.earlier and _only_reports(last, last.earlier, endings):
                last = last.earlier
            return list(_chain(last))
    return []


def _only_reports(failure: Failure, earlier: Failure, endings: Endings) -> bool:
    """Whether it says no more than that something failed, as a launcher does of its worker."""
    if failure.is_ignored or any(re.search(pattern, failure.message.text) for pattern in endings.reports):
        return True
    if failure.is_cut_off and not failure.link and _HEADER.search(failure.lines[0]):
        return True
    # A shell's "Aborted" follows the words of the library that aborted.
    is_near = failure.first_line - earlier.first_line - len(earlier.lines) < 3
    is_the_shells = any(re.search(pattern, failure.lines[0] + "\n") for pattern in endings.shell)
    return failure.kind == Kind.ABORT and is_the_shells and is_near


def _chain(failure: Failure) -> Iterator[Failure]:
    yield failure
    # An error inside a handler is a new one, unless a library caught the first to put it in its own words.
    rewords = failure.raiser and re.match(r"(Import|ModuleNotFound|Runtime|OS)Error", failure.lines[0])
    if failure.earlier and (failure.link == "cause" or (failure.link == "handling" and rewords)):
        yield from _chain(failure.earlier)


class _FailureReader:
    """Goes through a passage line by line, and remembers the failures that it has passed."""

    def __init__(self, passage: Passage, endings: Endings) -> None:
        self.passage, self.endings = passage, endings
        # Lines are cut below, and a password in a cut address could no longer be recognised.
        self.lines = without_credentials(passage.text).split("\n")
        self.abort = re.compile("|".join([*endings.abort, *endings.shell]))
        self.installer = re.compile("|".join(endings.installer))
        self.last: Failure | None = None
        self.message_is_open = False
        self.header: Evidence | None = None  # Of a traceback whose exception has not come yet.
        self.frames: list[Frame] = []
        self.margin: re.Pattern[str] | None = None  # What a logger put before that header, and so before each line.
        self.link = ""
        self.is_ignored = False

    def read(self) -> Failure | None:
        for number, line in enumerate(self.lines, start=self.passage.first_line):
            # A traceback that went through JSON or a web form has lost its line ends.
            is_collapsed = _HEADER.search(line) and 'File "' in line.replace("\\", "")
            pieces = re.split(r'\\n| (?=File "|[\w.]+Error: )', line.replace('\\"', '"')) if is_collapsed else [line]
            for piece in pieces:
                self._take(number, piece.rstrip())
        if self.header:
            self._add_cut_off(self.header)
        return self.last

    def _add_cut_off(self, header: Evidence) -> None:
        """A logger puts the error's words on the line before its traceback."""
        index = header.line - self.passage.first_line
        before = self.lines[index - 1][:MAX_COLUMNS] if index else ""
        if re.search(r"Error|Exception", before):
            self.frames = []  # The outer ones do not say who raised it.
            self._add(Kind.EXCEPTION, self._evidence(header.line - 1, before), before)
        else:
            self._add(Kind.EXCEPTION, header, header.text)
        if self.last:
            self.last.is_cut_off = True

    def _take(self, number: int, line: str) -> None:
        line = self._without_margin(_MARKDOWN_LINK.sub(r"\1", line) if "](" in line else line)
        prefix = _PREFIX.match(line)
        body = line[prefix.end() if prefix else 0 :][:MAX_COLUMNS]
        if _HEADER.search(line):
            self.header, self.frames, self.message_is_open = self._evidence(number, body), [], False
        elif "was the direct cause of the following" in line:
            self.link, self.message_is_open = "cause", False
        elif "During handling of the above exception" in line:
            self.link, self.message_is_open = "handling", False
        elif "Exception ignored " in line:
            self.is_ignored, self.message_is_open = True, False
        elif frame := _FRAME.search(body):
            path = next(filter(None, frame.groups()))
            if not _MACHINERY.search(path):
                self.frames.append(Frame(path, body))
            self._continue_message("")  # So that the lines of a message keep their numbers.
        elif found := self.installer.search(line):  # First, because conda's refusals look like exceptions.
            self._add_installer(number, self._evidence(number, line, found.start()))
        elif self._is_exception(line, body):
            self._add(Kind.EXCEPTION, self._evidence(number, body), body)
        elif not self.header and (found := self.abort.search(line + "\n")):
            self.frames = []
            start = max(found.start() - MAX_COLUMNS // 2, 0)
            self._add(Kind.ABORT, self._evidence(number, line, found.start()), line[start : start + MAX_COLUMNS])
        elif _NEW_SUBJECT.search(line):
            self.message_is_open = False
        else:
            if self.frames:
                self.frames[-1].statement = (self.frames[-1].statement + body + "\n")[-MAX_COLUMNS:]
            self._continue_message(body)

    def _without_margin(self, line: str) -> str:
        if header := _HEADER.search(line):
            margin = line[: header.start()]
            # IPython puts the exception's name there, and blanks alone are a part of the traceback's shape.
            is_a_loggers = 0 < len(margin) < MAX_MARGIN and re.search(r"[^\w\s]", margin)
            self.margin = re.compile(re.sub(r"\d+", r"\\d+", re.escape(margin))) if is_a_loggers else None
        found = self.margin.match(line) if self.margin else None
        return line[found.end() :] if found else line

    def _is_exception(self, line: str, body: str) -> bool:
        if self.header and self.frames and not line.endswith("  " + body) and _ANY_EXCEPTION.match(body):
            return True  # Within a traceback, the first line that is not indented.
        if not _EXCEPTION.match(body):
            return False
        return bool(self.header) or not any(re.search(pattern, body) for pattern in self.endings.not_failures)

    def _add(self, kind: Kind, evidence: Evidence, text: str) -> None:
        self.last = Failure(
            kind=kind,
            evidence=evidence,
            first_line=evidence.line,
            lines=[text],
            frames=self.frames,
            is_ignored=self.is_ignored,
            earlier=self.last,
            link=self.link,
        )
        self.header, self.frames, self.link, self.is_ignored = None, [], "", False
        self.message_is_open = True

    def _add_installer(self, number: int, evidence: Evidence) -> None:
        self._add(Kind.INSTALLER, evidence, "")
        if self.last:
            index = number - self.passage.first_line
            lead = self.lines[max(index - INSTALLER_LEAD, 0) : index + 1]
            self.last.first_line, self.last.lines = number + 1 - len(lead), [line[:MAX_COLUMNS] for line in lead]

    def _continue_message(self, text: str) -> None:
        if self.last and self.message_is_open and len(self.last.lines) < MAX_MESSAGE_LINES:
            self.last.lines.append(text)

    def _evidence(self, number: int, line: str, position: int = 0) -> Evidence:
        return Evidence(self.passage.source, number, excerpt(line, position))


# Python's errors that a program has caught, and has logged in its own words with no traceback of them.


def as_python_raised_it(line: str, endings: Endings) -> str:
    """Such as `ImportError: cannot import name ...` for `Could not load X: cannot import name ...`. Else empty."""
    for exception, patterns in endings.reported.items():
        if found := re.search("|".join(patterns), line):
            start = _SEPARATOR.split(line[: found.start()])[-1][-MAX_COLUMNS:]
            return f"{exception}: {start.lstrip()}{line[found.start() :][:MAX_COLUMNS]}"
    return ""


def unwrapped(failure: Failure, endings: Endings) -> Failure | None:
    """The error whose words a failure repeats. The frames are those of the handler, so they are left out."""
    for line in failure.lines[:2] if failure.kind == Kind.EXCEPTION else ():
        error = as_python_raised_it(line, endings)
        if error and error.partition(":")[2] != failure.lines[0].partition(":")[2]:
            return replace(failure, lines=[error], frames=[], earlier=None, link="")
    return None


def last_reported(passages: list[Passage], endings: Endings) -> list[Failure]:
    """For a log with no failure of its own. The latest comes first."""
    errors: list[Failure] = []
    for passage in passages[:1]:
        lines = without_credentials(passage.text).split("\n")
        for number, line in reversed(list(enumerate(lines, start=passage.first_line))):
            error = as_python_raised_it(line, endings) if len(errors) < MAX_ERRORS else ""
            if error and not any(re.search(pattern, line) for pattern in (_REMARK, *endings.not_failures)):
                evidence = Evidence(passage.source, number, excerpt(line, 0))
                errors.append(Failure(kind=Kind.EXCEPTION, evidence=evidence, first_line=number, lines=[error]))
    return errors
