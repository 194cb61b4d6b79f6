"""envgen list"""

import click

from envgen.cli.report import Report, reporting
from envgen.facts import cards
from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS
from envgen.model.build import Build, BuildSource
from envgen.model.codes import RequestCode
from envgen.model.findings import Finding
from envgen.model.versions import short, sm_name
from envgen.project.manifest import load_project


@click.group("list", short_help="List the cards or a framework's releases.")
def command() -> None:
    """List what envgen knows."""


@command.command()
@click.argument("text", nargs=-1)
@reporting(gpus=[])
def gpus(report: Report, text: tuple[str, ...]) -> None:
    """The cards, or those whose name, architecture or capability holds TEXT."""
    matrix, wanted = load_project().matrix, " ".join(text)
    for card in cards.catalogue(matrix):
        architecture = matrix.architecture_of.get(card.capability)
        name = architecture.name if architecture else None
        by_name = cards.squashed(wanted) in cards.squashed(card.name) and "." not in wanted
        if by_name or wanted.lower() in (name, str(card.capability), sm_name(card.capability)):
            supported = matrix.is_served(card.capability) and bool(name)
            report.data["gpus"].append(
                {"name": card.name, "architecture": name, "capability": card.capability, "supported": supported}
            )
    rows = [
        (g["name"], g["architecture"] or "", g["capability"], "" if g["supported"] else "not supported")
        for g in report.data["gpus"]
    ]
    if rows:
        report.table([("CARD", "ARCHITECTURE", "CAPABILITY", ""), *rows])
    else:
        report.add([Finding(RequestCode.UNKNOWN_GPU, "note", f"No card's name holds {wanted!r}.")])


def _add_command_for(framework: str) -> None:
    @command.command(framework, help="Its builds, with what each was made with and for.")
    @click.option("--cpu", is_flag=True, help="The builds for --gpu none.")
    @reporting(releases=[])
    def releases(report: Report, cpu: bool) -> None:
        matrix = load_project().matrix
        builds = [build for build in matrix.builds(framework) if bool(build.gpu) != cpu]
        report.data["releases"] = [_entry(matrix, build) for build in builds]
        # Patches that are alike share a row.
        groups: dict[tuple[str, ...], list[str]] = {}
        for build in builds:
            groups.setdefault((short(build.version), *_columns(matrix, build)), []).insert(0, build.full_version)
        title = matrix.frameworks[framework].title.upper()
        rows = [(", ".join(versions), *columns) for (_, *columns), versions in groups.items()]
        report.table([(title, "PYTHON", "CUDA", "CUDNN", "PLATFORMS", "NATIVE CODE", "FROM"), *rows])


def _source(matrix: Matrix, build: Build) -> str:
    return {BuildSource.PYPI: "pip", BuildSource.CONDA: matrix.defaults.channel, BuildSource.INDEX: "index"}[
        build.source
    ]


def _entry(matrix: Matrix, build: Build) -> dict[str, object]:
    gpu = build.gpu
    return {
        "version": build.version,
        "build": build.label,
        "date": build.date or None,
        "package": build.distributions[0],
        "source": _source(matrix, build),
        "pythons": build.pythons_on(None),
        "proven": not build.unproven,
        "cuda": gpu and gpu.cuda,
        "cudnn": gpu and gpu.cudnn,
        "sass": gpu.sass if gpu else (),
        "ptx": gpu.ptx if gpu else (),
        "platforms": list(build.pythons),
    }


def _columns(matrix: Matrix, build: Build) -> list[str]:
    gpu, pythons = build.gpu, build.pythons_on(None)
    cuda, cudnn, native = (gpu.cuda, gpu.cudnn, gpu.sass) if gpu else ("", "", ())
    source = _source(matrix, build) + (" (not proven)" if build.unproven else "")
    code = " ".join(map(str, native))
    return [f"{pythons[0]}-{pythons[-1]}", str(cuda), str(cudnn), " ".join(build.pythons), code, source]


for _framework in FRAMEWORKS:
    _add_command_for(_framework)
