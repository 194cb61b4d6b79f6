"""envgen explain"""

from typing import Any

import click

from envgen.cli.options import selection_options
from envgen.cli.report import Report, reporting
from envgen.cli.requests import from_options
from envgen.frameworks import FRAMEWORKS
from envgen.make.plan import CPU
from envgen.model.build import Build, BuildSource
from envgen.model.versions import short
from envgen.project.manifest import load_project
from envgen.resolve.causes import Verdict, survey
from envgen.resolve.hints import resolve
from envgen.resolve.resolver import Resolver


@click.command("explain", short_help="Show every release of a framework against a card.")
@selection_options
@reporting(releases=[])
def command(report: Report, **options: Any) -> None:
    """Show every release against a card and driver: the stack that it would get, or why it gets none.

    For another framework than TensorFlow, name it as for `make`, such as --torch latest.
    """
    matrix = load_project().matrix
    for request in from_options(report, matrix, options):
        resolver = Resolver(matrix, request)
        capabilities = resolver.target.capabilities
        if capabilities:
            architecture = matrix.architecture_of[capabilities[0]].name
            cards = f"{architecture.capitalize()} ({', '.join(map(str, capabilities))})"
            report.result(f"{cards} on {request.platform}, driver {request.driver or 'unknown'}")
        else:
            architecture = CPU
            report.result(f"No card, on {request.platform}")
        chosen = resolver.best.builds if resolver.best else ()
        for wish in resolver.wishes:
            verdicts = list(survey(resolver, wish))
            for verdict in verdicts:
                entry = _entry(verdict) | {"default": verdict.build in chosen, "architecture": architecture}
                report.data["releases"].append(entry)
            heading = ("", matrix.frameworks[wish.framework].title.upper(), "", "STACK, OR WHY NOT")
            report.table([heading, *_rows(verdicts, chosen)])
        report.result(f"* is what `envgen make` chooses: {resolve(resolver)}")


def _entry(verdict: Verdict) -> dict[str, Any]:
    choice, obstacle = verdict.choice, next(iter(verdict.obstacles), None)
    builds = choice.builds if choice else (verdict.build,)
    return {
        **dict.fromkeys(FRAMEWORKS),
        **{build.framework: build.version for build in builds},
        "framework": verdict.build.framework,
        "build": verdict.build.label,
        "python": choice and choice.python,
        "cuda": choice and choice.cuda,
        "cudnn": choice and choice.cudnn,
        "status": verdict.status,
        "code": obstacle and obstacle.code,
        "reason": obstacle and obstacle.message,
    }


def _rows(verdicts: list[Verdict], chosen: tuple[Build, ...]) -> list[tuple[str, str, str, str]]:
    """Patches of which the same is said share a row."""
    groups: dict[tuple[str, str, str, str], list[str]] = {}
    for verdict in verdicts:
        mark = "*" if verdict.build in chosen else ""
        key = (mark, short(verdict.build.version) + verdict.build.label, verdict.status, _in_words(verdict))
        groups.setdefault(key, []).append(verdict.build.full_version)
    rows = []
    for (mark, _, status, words), (newest, *older) in groups.items():
        rows.append((mark, f"{older[-1]} - {newest}" if older else newest, status, words))
    return rows


def _in_words(verdict: Verdict) -> str:
    build, choice = verdict.build, verdict.choice
    if not choice:
        cause = verdict.obstacles[0].message.replace(str(build), "this release").split(". ")[0].removesuffix(".")
        return f"conda-forge's build: {cause}" if build.source == BuildSource.CONDA else cause
    parts = [*(str(other) for other in choice.builds if other is not build), f"Python {choice.python}"]
    if choice.cuda:
        parts += [f"CUDA {choice.cuda}", f"cuDNN {choice.cudnn}"]
    if build.source == BuildSource.CONDA:
        parts.append("conda-forge's build")
    return ", ".join(parts) + (" (not proven)" if build.unproven else "")
