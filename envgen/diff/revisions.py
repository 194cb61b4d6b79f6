"""A project's generated folders as texts: those on the disk, and those that git has of a revision."""

from pathlib import Path

from envgen.host.files import decode, read_text
from envgen.host.git import run_git
from envgen.host.process import Finished
from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError
from envgen.model.records import frozen
from envgen.project.folder import ENVIRONMENT, LOCK

_MARK = "# envgen-format:"


@frozen()
class Texts:
    """The two files of one folder."""

    environment: str
    lock: str | None


@frozen()
class Side:
    """One of the two states that are compared."""

    title: str
    folders: dict[str, Texts]  # By the way from the project's directory.


def sides_of(root: Path, revision: str) -> tuple[Side, Side]:
    """A revision and the files on the disk, or both ends of a range such as A..B or A...B, as git reads those."""
    _git(root, "rev-parse", "--git-dir")
    if ".." not in revision:
        return Side(revision, _stored(root, _start(root, revision))), Side("the working tree", _on_disk(root))
    dots = "..." if "..." in revision else ".."
    start, end = (name or "HEAD" for name in revision.split(dots, 1))
    first, last = _commit(root, start), _commit(root, end)
    if dots == "...":
        first = _git(root, "merge-base", first, last).strip()
    return Side(start, _stored(root, first)), Side(end, _stored(root, last))


def _start(root: Path, revision: str) -> str | None:
    """None for the HEAD of a repository that has no commit yet."""
    if revision == "HEAD" and _attempt(root, "rev-parse", "--verify", "HEAD").status:
        return None
    return _commit(root, revision)


def _commit(root: Path, revision: str) -> str:
    found = _attempt(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    if found.status:
        fix = "Name a branch, a tag or a commit. A shallow clone, as in CI, must fetch it first."
        raise EnvgenError(ProjectCode.NO_REVISION, f"git has no revision {revision!r} here.", fix)
    return found.stdout.strip()


def _stored(root: Path, commit: str | None) -> dict[str, Texts]:
    files = set(_git(root, "ls-tree", "-r", "-z", "--name-only", commit).split("\0")) if commit else set()

    def text_of(path: Path) -> str | None:
        name = path.as_posix()
        return _git(root, "cat-file", "blob", f"{commit}:./{name}") if name in files else None

    folders = {}
    for path in (Path(name) for name in files if name.endswith(ENVIRONMENT)):
        environment = text_of(path.with_name(ENVIRONMENT)) or ""
        if _MARK in environment:
            folders[path.parent.as_posix()] = Texts(environment, text_of(path.with_name(LOCK)))
    return folders


def _on_disk(root: Path) -> dict[str, Texts]:
    """Those that git has or would add. What it ignores is no part of a review."""
    listed = _git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", f"*{ENVIRONMENT}")
    folders = {}
    for directory in {Path(name).parent for name in listed.split("\0") if name}:
        environment, lock = (root / directory / name for name in (ENVIRONMENT, LOCK))
        if environment.is_file() and _MARK in (text := read_text(environment)):
            folders[directory.as_posix()] = Texts(text, read_text(lock) if lock.is_file() else None)
    return folders


def _attempt(root: Path, *arguments: str) -> Finished:
    finished = run_git(root, *arguments)
    if finished is None:
        raise EnvgenError(ProjectCode.NO_REVISION, "`envgen diff` needs git, which is not on PATH.")
    return finished


def _git(root: Path, *arguments: str) -> str:
    finished = _attempt(root, *arguments)
    if finished.status != 0:
        cause = finished.stderr.strip().removeprefix("fatal: ") or f"`git {arguments[0]}` found nothing."
        raise EnvgenError(ProjectCode.NO_REVISION, f"`envgen diff` compares with what git has stored: {cause}")
    return decode(finished.stdout_bytes)
