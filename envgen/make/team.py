"""The folders that a manifest asks for, and what its team should know about them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from envgen.facts.matrix import Matrix
from envgen.make.plan import Order, plan_folder
from envgen.model.codes import ProjectCode, RequestCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.text import listed
from envgen.model.versions import short
from envgen.project.editables import with_own_packages
from envgen.project.folder import Output
from envgen.project.manifest import FILE, Project
from envgen.project.naming import project_name
from envgen.project.team_templates import Templates, read_templates
from envgen.resolve import fleet
from envgen.resolve.request import LATEST, Request


@dataclass
class Team:
    orders: list[Order] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def team_of(project: Project, *, with_templates: bool = True) -> Team:
    """An order for each folder. Machines that share their pins get the same releases where they can."""
    team, matrix = Team(), project.matrix
    templates = Templates()
    if with_templates and project.templates:
        templates = read_templates(project.templates, project.output)
    team.findings += templates.findings
    name = "" if project.is_named else project_name(project.directory)
    for machines in project.environments or []:
        if not machines:
            example = 'Add: [[machines]]\n     gpu = "rtx3080"'
            raise EnvgenError(ProjectCode.BAD_MANIFEST, f"{FILE} lists no machine.", example)
        own_packages = with_own_packages(matrix, machines[0], project.directory).own_packages
        requests = fleet.by_architecture(matrix, [own.having({"own_packages": own_packages}) for own in machines])
        shared = fleet.on_the_same_releases(matrix, requests)
        if shared.is_mixed:
            message = "No single release has native code for all of these machines, so each gets its own."
            team.findings.append(Finding(RequestCode.MIXED_FLEET, "warning", message))
        team.findings += [_held_back(matrix, hold) for hold in fleet.holds(matrix, requests, shared)]
        for resolver in shared.resolvers:
            order = Order(resolver=resolver, manifest=True, overrides=project.overrides, base=project.directory)
            team.orders.append(replace(order, templates=templates, project=name))
    return team


def order_for_folder(project: Project, output: Output, name: str) -> Order | None:
    """The manifest's order that makes the folder of that name. None where the manifest makes no such folder."""
    if not any(project.environments or []) or output.path.resolve() != project.output.resolve():
        return None
    for order in team_of(project).orders:
        if order.resolver.best and plan_folder(order.placed_in(output)).name == name:
            return order
    return None


def _held_back(matrix: Matrix, hold: fleet.Hold) -> Finding:
    release, requests = hold.release, hold.holders
    machines = [machine for request in requests for machine in _in_words(request)]
    holds, there, its_table = ("holds", "it", "its table") if len(machines) == 1 else ("hold", "them", "their tables")
    message = (
        f"{listed(machines)} {holds} everyone at {release.title} {short(release.version)}, the last release that fits "
        f"{there}. The other machines could have {short(hold.newer.version)}."
    )
    fix = f'To separate them, add {release.framework} = "{short(release.version)}" to {its_table} in {FILE}'
    if requests[0].text_of(release.framework) == LATEST:
        fix += "."
    else:
        fix += f', and {release.framework} = "{LATEST}" at the top.'
    if any(matrix.platforms[request.platform].wsl_guest for request in requests):
        fix += "\nOr work inside WSL2 there, which is a Linux machine with wsl = true."
    return Finding(RequestCode.HELD_BACK, "note", message, fix)


def _in_words(request: Request) -> Iterator[str]:
    for gpu in request.gpus:
        yield f"{gpu} on {request.platform}" + (f" with driver {request.driver}" if request.driver else "")
