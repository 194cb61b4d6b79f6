"""Where `make` gets its orders: the options, someone's files, the manifest, the folders or this machine."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from envgen.cli.hints import typed_command
from envgen.cli.options import for_each_card, request_from
from envgen.cli.report import Report
from envgen.facts.cards import NO_CARD
from envgen.facts.matrix import Matrix
from envgen.make.plan import Order
from envgen.make.run import Settings
from envgen.make.team import team_of
from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError, Finding, errors_in
from envgen.project import manifest
from envgen.project.folder import folders_in
from envgen.project.manifest import Project
from envgen.project.naming import project_name
from envgen.project.team_templates import Templates
from envgen.resolve import fleet
from envgen.resolve.request import Request
from envgen.resolve.resolver import Resolver
from envgen.resolve.values import checked


def from_options(report: Report, matrix: Matrix, options: dict[str, Any]) -> list[Request]:
    """For the cards that are named, or else for those of this machine."""
    given = request_from(matrix, options)
    if given.gpus:
        return fleet.by_architecture(matrix, for_each_card(report, matrix, given))
    from envgen.host.machine import detect

    try:
        machine = detect(matrix)
    except EnvgenError as error:
        raise _with_typed_options(error) from None
    report.add(machine.findings)
    if errors_in(machine.findings):
        return []
    report.progress(f"Found {', '.join(gpu.name for gpu in machine.gpus)}, driver {machine.target.driver}.")
    return fleet.by_architecture(matrix, machine.requests(matrix, given))


def _with_typed_options(error: EnvgenError) -> EnvgenError:
    """The ways to go on without this machine's card, as commands that keep the user's other options."""
    for_a_card = ("--driver", "--cuda", "--cudnn", "--allow-jit", "--nvcc", "--wsl")
    fix = error.finding.fix.replace("envgen make --gpu NAME", typed_command("--gpu", "NAME"))
    fix = fix.replace(f"envgen make --gpu {NO_CARD}", typed_command("--gpu", NO_CARD, without=for_a_card))
    return EnvgenError(error.finding.code, error.finding.message, fix, after=error.findings[:-1])


def from_source(
    report: Report, project: Project, path: Path, options: dict[str, Any], settings: Settings
) -> list[Order]:
    """What a file or a directory needs, on each machine. Without --platform, a file may give its own away."""
    from envgen.make.from_source import inferred_order, with_recorded_fixes
    from envgen.sources.source import read_source

    source = read_source(project.matrix, path, request_from(project.matrix, options).platform or None)
    options = options | {"platform": options["platform"] or source.listing.platform}
    orders = []
    for typed in typed_orders(report, project, options, path if path.is_dir() else path.parent):
        if not settings.update:
            typed = with_recorded_fixes(typed, source, settings.given_output or project.output)
        orders.append(inferred_order(typed, source, settings.flags))
    return orders


def typed_orders(report: Report, project: Project, options: dict[str, Any], directory: Path) -> list[Order]:
    """One for each machine, with just what the options say. `directory` is the project's."""
    orders = []
    for request in from_options(report, project.matrix, options):
        order = Order(
            resolver=Resolver(project.matrix, request),
            overrides=project.overrides,
            date_is_typed=bool(options["as_of"]),
            driver_detected=not (options["gpus"] or options["driver"]),
            project="" if request.name else project_name(directory),
        )
        orders.append(order)
    return orders


def from_manifest(report: Report, project: Project, options: dict[str, Any]) -> list[Order]:
    if any(options.values()):
        cards = [request.gpus[0] for machines in project.environments or [] for request in machines]
        beside_it = typed_command("--gpu", cards[0] if cards else "NAME")
        raise click.UsageError(
            f"{manifest.FILE} decides what is made here. Edit it, or add --gpu to make something else:\n{beside_it}"
        )
    team = team_of(project)
    report.add(team.findings)
    return team.orders


def from_folders(report: Report, matrix: Matrix, output: Path) -> list[Order]:
    orders = []
    for folder in folders_in(output):
        header = folder.header
        if not header:
            message = f"{folder.path} has an environment.yml without envgen's header."
            report.add([Finding(ProjectCode.FILE_EDITED, "error", message)])
            continue
        resolver = Resolver(matrix, checked(matrix, header.request))
        base = header.base_of(folder.path)
        order = Order(resolver=resolver, manifest=header.manifest, overrides=header.overrides, base=base)
        orders.append(
            replace(
                order, project=header.project, inferred=header.inferred, templates=Templates(digest=header.templates)
            )
        )
    if not orders and not errors_in(report.findings):
        message = f"There is no {manifest.FILE} here, and {output} holds no environment."
        raise EnvgenError(ProjectCode.FILE_MISSING, message, "envgen make")
    return orders
