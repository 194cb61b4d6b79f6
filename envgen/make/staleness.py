"""Whether a folder still follows from envgen.toml and the project's own packages. It needs no network."""

from pathlib import Path

from envgen.facts.matrix import load_matrix
from envgen.make.plan import origin_of
from envgen.make.team import team_of
from envgen.model.codes import ProjectCode
from envgen.model.findings import Finding
from envgen.model.text import listed
from envgen.project.editables import files_of_own_packages, with_own_packages
from envgen.project.folder import Folder, Output
from envgen.project.header import Header
from envgen.project.manifest import FILE, Project, load_project


def staleness(folder: Folder, header: Header, root: Path) -> list[Finding]:
    """An error where `envgen make` would change what the folder asks for. `root` is the project's directory."""
    return outgrown_packages(folder, header) or outgrown_manifest(folder, header, root)


def outgrown_packages(folder: Folder, header: Header) -> list[Finding]:
    """An error where the project's own packages require something other than what was locked."""
    changed = _changed_packages(folder, header)
    if not changed:
        return []
    message = f"The requirements of {listed(changed)} have changed since {folder.path} was made."
    fix = "envgen make" if header.manifest else header.request.command("--output", str(folder.path.parent))
    return [Finding(ProjectCode.STALE_LOCK, "error", message, fix)]


def outgrown_manifest(folder: Folder, header: Header, root: Path) -> list[Finding]:
    """An error where the manifest no longer asks for this folder as it is."""
    project = _project_of(folder, header, root)
    if not project:
        return []
    team = team_of(project, with_templates=False)  # They change nothing that is installed.
    origins = (origin_of(order.placed_in(Output(project.output))) for order in team.orders)
    if header.origin in origins:
        return []
    return [
        Finding(ProjectCode.STALE_LOCK, "error", f"{FILE} has changed since {folder.path} was made.", "envgen make")
    ]


def source_files(folder: Folder, header: Header, root: Path) -> list[Path]:
    """While these stay the same, so does the answer of `staleness`."""
    own = files_of_own_packages(load_matrix(), header.request, header.base_of(folder.path)) if header.root else []
    return [root / FILE, *own]


def _changed_packages(folder: Folder, header: Header) -> list[str]:
    recorded = header.request.own_packages
    if not recorded:
        return []
    current = with_own_packages(load_matrix(), header.request, header.base_of(folder.path)).own_packages
    if header.format < 3:  # It knew nothing of kernels, and its install leaves them to the package's own build.
        current = tuple(package for package in current if not package.kernels)
    return list(dict.fromkeys(package.name or package.path for package in current if package not in recorded))


def _project_of(folder: Folder, header: Header, root: Path) -> Project | None:
    """None for a folder that the manifest at `root` has no say in."""
    if not (header.manifest and (root / FILE).is_file()) or folder.is_copy:
        return None
    project = load_project(root / FILE)
    return project if project.output.resolve() == folder.path.resolve().parent else None
