"""What `add` and `remove` share: an edit of envgen.toml that is saved only together with its locks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from envgen.cli.making import make_folders
from envgen.cli.options import relative, stacked
from envgen.cli.report import Report
from envgen.cli.trust import consent, trust_option
from envgen.facts.matrix import Matrix, load_matrix
from envgen.host.exclusion import only_run_on
from envgen.host.trust import Access
from envgen.install.project_root import project_root
from envgen.install.remembered import remembered_folders
from envgen.make.run import Settings
from envgen.make.team import team_of
from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError, errors_in
from envgen.model.records import frozen
from envgen.model.text import command_line, did_you_mean
from envgen.project.addresses import named_in
from envgen.project.folder import folders_in
from envgen.project.manifest import FILE, Project, parse_project
from envgen.project.manifest_file import ManifestFile, NewManifestFile, manifest_for_folders
from envgen.resolve.request import Request
from envgen.resolve.values import check_group_name, clean_value, refuse_tokens

if TYPE_CHECKING:  # It brings tomlkit, which `envgen --help` has no use for.
    from envgen.project.package_lists import PackageLists, Place

edit_options: Callable[[Callable[..., None]], Callable[..., None]] = stacked(
    click.argument("specs", metavar="SPEC...", nargs=-1, required=True),
    click.option("--pip", is_flag=True, help="They are pip requirements, and not conda packages."),
    click.option("--editable", is_flag=True, help="They are directories with packages of your own."),
    click.option("--group", default="", metavar="GROUP", help="Of this group, such as test."),
    click.option("--environment", default="", metavar="NAME", help="Of [environments.NAME] alone."),
    click.option("--no-lock", is_flag=True, help="Write no lockfile. Needs no network."),
    click.option("--force", is_flag=True, help="Replace generated files that were edited."),
    trust_option,
)


@frozen()
class Edit:
    lists: "PackageLists"
    place: "Place"
    specs: list[str]


@contextmanager
def editing(report: Report, options: dict[str, Any], *, say_next_step: bool = True) -> Iterator[Edit]:
    """When the block ends, every folder is locked. Only if all succeed are they and the manifest written."""
    from envgen.project.package_lists import PackageLists

    place, path = _place(options), project_root() / FILE
    with only_run_on(path, lambda: report.progress(f"waiting for another envgen that edits {path}")):
        file = _manifest_file(path)
        matrix = parse_project(file.text, path).matrix
        lists = PackageLists(file.text)
        if place.environment and place.environment not in lists.environments:
            choices = did_you_mean(place.environment, lists.environments) if lists.environments else ""
            raise click.UsageError(f"--environment: {path} has no [environments.{place.environment}]. {choices}")
        specs = [_cleaned(matrix, place, spec, path.parent) for spec in options["specs"]]
        yield Edit(lists, place, specs)

        project = parse_project(lists.text, path)
        team = team_of(project)

        def save() -> None:
            file.save(lists.text)
            report.data.update(file=str(path), changes=lists.changes)
            if isinstance(file, NewManifestFile):
                report.result(f"{path}: written. It now lists this project's packages, so commit it too")
            for change in lists.changes or ["has that already"]:
                report.result(f"{path}: {change}")

        with_lock = not options["no_lock"]
        settings = Settings(with_lock=with_lock, force=options["force"], all_or_nothing=True, also_write=save)
        given = consent(_addresses_in(place, specs))
        make_folders(report, project, settings, given, team.orders, is_whole_manifest=True)
        if not report.data["file"]:
            report.progress("No file was changed.")
        elif say_next_step and not errors_in(report.findings):
            report.progress(f"Next: {_next_step(place, with_lock=with_lock)}")


def add_from_pip(report: Report, requirement: str) -> bool:
    """Does `envgen add --pip REQUIREMENT` as a step of another command. Returns whether it succeeded."""
    data, report.data = report.data, {"file": None, "changes": [], "environments": []}
    options = dict.fromkeys(("editable", "group", "environment", "no_lock", "force"), "")
    try:
        with editing(report, options | {"pip": True, "specs": [requirement]}, say_next_step=False) as edit:
            edit.lists.add(edit.place, requirement)
        return bool(report.data["file"])
    finally:
        report.data = data


def _addresses_in(place: "Place", specs: list[str]) -> list[Access]:
    if place.kind == "editable":
        return []
    return named_in(**{place.kind: specs})


def _next_step(place: "Place", *, with_lock: bool) -> str:
    if not with_lock:
        return "envgen make"
    return command_line("envgen", "sync", "--group", place.group) if place.group else "envgen sync"


def _place(options: dict[str, Any]) -> "Place":
    from envgen.project.package_lists import Place

    kinds = [kind for kind in ("pip", "editable") if options[kind]] or ["conda"]
    if len(kinds) > 1:
        raise click.UsageError("Give --pip or --editable, not both.")
    try:
        if options["group"]:
            check_group_name(options["group"])
    except ValueError as error:
        raise click.UsageError(f"--group: {error}") from None
    return Place(kind=kinds[0], group=options["group"], environment=options["environment"])


def _manifest_file(path: Path) -> ManifestFile | NewManifestFile:
    """Without a manifest, a new one takes over the folder that the user made or chose last."""
    if path.exists():
        return ManifestFile(path)
    output = path.parent / Project.output
    headers = {}
    for folder in folders_in(output):
        if folder.header and not folder.is_copy:
            headers[folder.path.resolve()] = folder.header
    if not headers:
        message = f"There is no {FILE} and no generated folder here or above, so there is nothing to add to."
        raise EnvgenError(ProjectCode.FILE_MISSING, message, "envgen make")
    chosen = next((folder for folder in remembered_folders() if folder in headers), next(iter(headers)))
    return NewManifestFile(path, manifest_for_folders(load_matrix(), headers[chosen], list(headers.values())))


def _cleaned(matrix: Matrix, place: "Place", spec: str, root: Path) -> str:
    if place.kind == "editable":
        spec = relative(spec, root)
    try:
        cleaned = clean_value(matrix, place.kind, spec)
    except ValueError as error:
        others = "\nFor a pip requirement add --pip, and for a directory --editable." if place.kind == "conda" else ""
        raise click.UsageError(f"{error}{others}") from None
    refuse_tokens(Request().having({place.kind: (cleaned,)}))
    return cleaned
