"""The page docs/compatibility.md, from the matrix and the recorded proofs."""

from itertools import groupby
from typing import Any

from packaging.version import Version

from envgen.facts.cards import NO_CARD
from envgen.facts.matrix import Matrix, load_matrix
from envgen.frameworks import FRAMEWORKS
from envgen.model.build import BuildSource
from envgen.model.stack import Choice
from envgen.model.versions import short, sm_name, without_patch
from envgen.resolve import fleet
from envgen.resolve.request import Request
from envgen.resolve.resolver import Resolver
from tests.proof import results
from tests.proof.rows import Row, rows

MARKS = {BuildSource.PYPI: "", BuildSource.CONDA: " c", BuildSource.INDEX: " i"}


def chosen(matrix: Matrix, framework: str, series: Version, gpu: str, platform: str = "") -> Choice | None:
    request = Request(gpus=(gpu,), platform=platform, frameworks=((framework, str(series)),), allow_jit=True)
    return Resolver(matrix, request).best


def in_a_word(choice: Choice | None) -> str:
    if not choice:
        return "-"
    return "JIT" if choice.allow_jit else f"{choice.cuda}{MARKS[choice.builds[0].source]}"


def cell(matrix: Matrix, framework: str, series: Version, architecture: str) -> str:
    """What the whole architecture gets. Where only some of its cards are served, what each capability gets."""
    capabilities = matrix.served_capabilities(matrix.architectures[architecture])
    whole = chosen(matrix, framework, series, architecture)
    if whole and not whole.allow_jit:
        return in_a_word(whole)
    each = {cc: in_a_word(chosen(matrix, framework, series, sm_name(cc))) for cc in capabilities}
    if len(set(each.values())) == 1:
        return in_a_word(whole)
    return "; ".join(f"sm {capability}: {text}" for capability, text in each.items())


def cards_table(matrix: Matrix, framework: str) -> list[tuple[list[Version], list[str]]]:
    """The series, the newest first, with neighbours that are alike in one row."""
    builds = [build for build in matrix.builds(framework) if build.gpu]

    def cells(series: Version) -> list[str]:
        on_windows = any("win-64" in build.pythons for build in builds if without_patch(build.version) == series)
        for_cards = [cell(matrix, framework, series, name) for name in fleet.every_architecture(matrix)]
        return ["yes" if on_windows else "WSL2", *for_cards]

    every_series = dict.fromkeys(without_patch(build.version) for build in builds)
    return [(list(group), row) for row, group in groupby(every_series, cells)]


def cpu_range(matrix: Matrix, framework: str, platform: str) -> str:
    versions = [build.version for build in matrix.builds(framework) if not build.gpu and platform in build.pythons]
    return f"{short(min(versions))} to {short(max(versions))}" if versions else "-"


def outcome(row: Row, result: dict[str, Any]) -> str:
    passed = ", ".join(result["passed"])
    if results.is_stale(row, result):
        return "**Stale**: envgen now asks for other packages"
    if result["proven"]:
        return passed
    return "**Not proven**: " + result.get("unproven", f"it failed after: {passed or 'nothing'}")


def variables() -> dict[str, Any]:
    matrix, recorded = load_matrix(), results.recorded()
    titles = {name: matrix.frameworks[name].title for name in FRAMEWORKS}
    tried = [row for row in [*rows(matrix), results.WINDOWS] if row.name in recorded]
    return {
        "titles": titles,
        "architectures": fleet.every_architecture(matrix),
        "cards": {name: cards_table(matrix, name) for name in titles},
        "cpu": {platform: [cpu_range(matrix, name, platform) for name in titles] for platform in matrix.platforms},
        "no_card": NO_CARD,
        "proofs": {row.name: recorded[row.name] | {"outcome": outcome(row, recorded[row.name])} for row in tried},
        "untried": [row.name for row in rows(matrix) if row not in tried],
    }
