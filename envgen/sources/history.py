"""The date on which a directory's code was last worked on, by its git history."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from envgen.host.git import run_git
from envgen.model.records import frozen
from envgen.sources.tree import NOT_FOR_RUNNING, VENDORED

MOST_COMMITS = 200
# A few lines that change after a long silence are a small fix, and say nothing of the packages that were used.
LONG_SILENCE = timedelta(days=365)
FEW_LINES = 20
FEW_COMMITS = 5

_CODE = ["*.py", "*.ipynb", *(f":(exclude,glob)**/{name}/**" for name in (*VENDORED, *NOT_FOR_RUNNING))]


@frozen()
class Commit:
    name: str
    day: date
    has_parent: bool


@frozen()
class History:
    last_change: Commit
    later_touches: int = 0  # Small changes long after, which do not count.
    is_cut_off: bool = False  # A shallow clone ends here, so the code may be much older.


def history_of(directory: Path) -> History | None:
    """None where git knows nothing of its code."""
    listed = _git(directory, "rev-list", f"--max-count={MOST_COMMITS}", "--format=%H %at %P", "HEAD", "--", *_CODE)
    commits = []
    for name, seconds, parents in re.findall(r"^([0-9a-f]+) (\d{1,10}) (.*)$", listed, re.MULTILINE):
        commits.append(Commit(name, datetime.fromtimestamp(int(seconds), UTC).date(), bool(parents)))
    if not commits:
        return None
    commits.sort(key=lambda commit: commit.day, reverse=True)
    touches = _count_late_touches(directory, commits)
    last = commits[touches]
    is_shallow = not last.has_parent and _git(directory, "rev-parse", "--is-shallow-repository").strip() == "true"
    return History(last, touches, is_cut_off=is_shallow)


def last_change_of(directory: Path, file: Path) -> date | None:
    """The day of the last commit that touched one file of the directory."""
    listed = _git(directory, "rev-list", "--max-count=1", "--format=%at", "HEAD", "--", f":(literal){file.resolve()}")
    seconds = re.search(r"^\d{1,10}$", listed, re.MULTILINE)
    return datetime.fromtimestamp(int(seconds[0]), UTC).date() if seconds else None


def last_raised_version(directory: Path, lists: Iterable[Path], code: Commit) -> Commit | None:
    """The last commit within a year after the code's in which a person set a version in one of the lists."""
    files = [f":(literal){file.resolve()}" for file in lists]
    if not files:
        return None
    since = (f"--max-count={MOST_COMMITS}", "--no-merges", "--format=%H %at %an", f"{code.name}..HEAD")
    listed = _git(directory, "rev-list", *since, "--", *files)
    candidates = []
    for name, seconds, author in re.findall(r"^([0-9a-f]+) (\d{1,10}) (.*)$", listed, re.MULTILINE):
        day = datetime.fromtimestamp(int(seconds), UTC).date()
        # A bot raises versions without running the code.
        if code.day < day <= code.day + LONG_SILENCE and not re.search(r"bot\b", author, re.IGNORECASE):
            candidates.append(Commit(name, day, has_parent=True))
    for commit in candidates[:FEW_COMMITS]:
        patch = _git(directory, "diff-tree", "-p", "--no-ext-diff", "--no-textconv", commit.name, "--", *files)
        if re.search(r"^\+.*[>=^~] ?[\"']?\d", patch, re.MULTILINE):
            return commit
    return None


def _count_late_touches(directory: Path, commits: list[Commit]) -> int:
    """How many of the newest commits came after a long silence, and are small even when taken together."""
    touches = lines = 0
    for index, commit in enumerate(commits[: min(FEW_COMMITS, len(commits) - 1)]):
        lines += _lines_added(directory, commit)
        if lines > FEW_LINES:
            break
        if commit.day - commits[index + 1].day > LONG_SILENCE:
            touches = index + 1
    return touches


def _lines_added(directory: Path, commit: Commit) -> int:
    options = ("-r", "--root", "--numstat", "--find-renames", "--no-ext-diff", "--no-textconv")
    output = _git(directory, "diff-tree", *options, commit.name, "--", *_CODE)
    counts = re.findall(r"^(\d+)\t", output, re.MULTILINE)
    return sum(map(int, counts)) if counts else FEW_LINES + 1  # What cannot be measured counts in full.


def _git(directory: Path, *arguments: str) -> str:
    """Its output, or nothing where it fails."""
    finished = run_git(directory, *arguments)
    return finished.stdout if finished and finished.status == 0 else ""
