"""Which of a directory's lists of packages are those for running it on a GPU."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from envgen.sources.formats import CONDA_YAML, README, Format, format_by_name
from envgen.sources.listing import Strength
from envgen.sources.tree import Tree

MAX_LISTS = 50
_FOR_OTHER_WORK = re.compile(
    r"dev|develop|development|docs?|readthedocs|tests?|testing|lint|linting|ci|style|typing|build|optional"
)
_FOR_OTHER_MACHINES = re.compile(r"cpu|tpu|rocm|amd|mac|macos|osx|m1|mps|arm|arm64|jetson")
_FOR_GPUS = re.compile(r"gpu|cuda\d*|cu\d+")


def lists_to_read(root: Path, tree: Tree, starts: Sequence[Path] = ()) -> list[Path]:
    """Strongest first. The others are entered in the tree's `passed_over`.

    With the files where a command `starts`, the lists above those count, and no other subproject's.
    """
    above = {directory for start in starts for directory in start.parents}
    wanted = []
    for path in tree.lists:
        if format_by_name(path) is CONDA_YAML and not _is_environment(path):
            continue
        if _has_word(path, _FOR_OTHER_WORK):
            tree.pass_over("tests and documentation", path)
        elif starts and path.parent not in {root, *above} and _is_beside_code(path):
            _pass_over(tree, "lists of subprojects", [path])
        else:
            wanted.append(path)
    nearest = _nearest(root, wanted, above)
    _pass_over(tree, "lists of subprojects", set(wanted).difference(nearest))
    wanted = _for_this_machine(nearest)
    _pass_over(tree, "lists for other machines", set(nearest).difference(wanted))

    def rank(path: Path) -> tuple[object, ...]:
        closeness = len(path.parts) if path.parent in above else 0
        return -_strength(path), -closeness, not _has_word(path, _FOR_GPUS), len(path.name), path

    wanted.sort(key=rank)
    for path in wanted[MAX_LISTS:]:
        tree.pass_over(f"past the limit of {MAX_LISTS} lists", path)
    return wanted[:MAX_LISTS]


def _pass_over(tree: Tree, reason: str, paths: Iterable[Path]) -> None:
    for path in paths:
        if format_by_name(path) is not README:
            tree.pass_over(reason, path)


def _is_beside_code(path: Path) -> bool:
    return any(path.parent.glob("*.py")) or any(path.parent.glob("*/*.py"))


def _is_environment(path: Path) -> bool:
    """Most YAML files of a project are settings for its experiments."""
    try:
        with path.open("rb") as file:
            start = file.read(20_000).replace(b"\0", b"")
    except OSError:
        return True  # Reading it will say why not.
    return bool(re.search(rb"(^|[\r\n\xbf\xfe\xff])dependencies *:", start))


def _nearest(root: Path, paths: list[Path], above: set[Path]) -> list[Path]:
    """The top level speaks for the project. Lists further down count only where it has none."""

    def depth(path: Path) -> int:
        parts = path.relative_to(root).parts[:-1]
        return 0 if parts in (("requirements",), ("docker",)) or path.parent in above else len(parts)

    declaring = [path for path in paths if _strength(path) >= Strength.PACKAGE]
    nearest = min(map(depth, declaring), default=0)
    return [path for path in paths if depth(path) == 0 or (depth(path) == nearest and path in declaring)]


def _for_this_machine(paths: list[Path]) -> list[Path]:
    """requirements-cpu.txt is passed over where there is another file of its format."""
    served: set[Format | None] = {format_by_name(path) for path in paths if not _has_word(path, _FOR_OTHER_MACHINES)}
    return [path for path in paths if not _has_word(path, _FOR_OTHER_MACHINES) or format_by_name(path) not in served]


def _has_word(path: Path, pattern: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(word) for word in re.split(r"[_.-]", path.name.lower()))


def _strength(path: Path) -> Strength:
    named = format_by_name(path)
    return named.strength if named else Strength.ENVIRONMENT
