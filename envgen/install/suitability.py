"""Whether a generated folder is whole, and runs on this machine: asked before gigabytes are downloaded."""

from dataclasses import replace
from pathlib import Path

from envgen.facts.cards import NO_CARD
from envgen.facts.matrix import Matrix
from envgen.frameworks import evaluate
from envgen.install.remembered import remembered_folders
from envgen.make.drift import drift_finding
from envgen.model.codes import InstallCode, ProjectCode, StackCode
from envgen.model.findings import EnvgenError, Finding, errors_in
from envgen.model.stack import Target
from envgen.model.text import command_line
from envgen.model.versions import sm_name
from envgen.project.folder import ENVIRONMENT, Folder, folders_in
from envgen.project.header import Header
from envgen.project.known_failures import failures_in_lock
from envgen.resolve.fleet import without_cuda
from envgen.resolve.hints import nearest_command
from envgen.resolve.request import Request


def whole_header(folder: Folder) -> Header:
    header = folder.header
    if not header:
        problem = (
            f"holds no {ENVIRONMENT}"
            if folder.environment is None
            else f"holds an {ENVIRONMENT} that envgen cannot read"
        )
        raise EnvgenError(
            InstallCode.NOT_GENERATED, f"{folder.path} {problem}.", "Give a folder that `envgen make` wrote."
        )
    for drift in folder.drift(header, None, with_lock=True):
        finding = drift_finding(folder, drift, _remake_command(folder, header))
        raise EnvgenError(
            ProjectCode.STALE_LOCK if drift.kind == "stale" else finding.code, finding.message, finding.fix
        )
    return header


def require_no_known_failure(matrix: Matrix, folder: Folder, header: Header) -> None:
    """Raises for a stored lock that holds a version which is now known to break its framework."""
    if failures := failures_in_lock(matrix, folder, _remake_command(folder, header)):
        *others, last = failures
        raise EnvgenError(last.code, last.message, last.fix, after=[replace(other, fix="") for other in others])


def _remake_command(folder: Folder, header: Header) -> str:
    if header.manifest:
        return "envgen make"
    return header.request.command("--output", str(folder.path.absolute().parent))


def objections(matrix: Matrix, header: Header, machine: Target) -> list[Finding]:
    """A folder must suit the platform and one card. The other cards of the machine get warnings."""
    request = header.request
    locked_for = request.pin("glibc") or matrix.defaults.glibc
    if request.platform != machine.platform_name:
        message = f"This folder is for {request.platform}, and this machine is {machine.platform}."
        found = [Finding(InstallCode.WRONG_PLATFORM, "error", message)]
    elif machine.glibc and machine.glibc < locked_for:
        message = f"This folder was locked for glibc {locked_for}, and this machine has {machine.glibc}."
        found = [Finding(StackCode.GLIBC_TOO_OLD, "error", message)]
        request = replace(request, glibc=str(machine.glibc))
    elif request.cpu_only:
        return [*_on_an_idle_card(machine), *_on_an_old_mac(machine)]
    else:
        stack = header.stack.stack(matrix)
        each = [replace(machine, capabilities=(capability,)) for capability in machine.capabilities] or [machine]
        results = [list(evaluate(matrix, stack, target)) for target in each]
        found = list(dict.fromkeys(finding for result in results for finding in result))
        if not all(map(errors_in, results)):
            return [replace(finding, severity="warning") for finding in found]
    command = nearest_command(matrix, _for_this_machine(request, machine))
    return [*found[:-1], replace(found[-1], fix=f"{found[-1].fix}\n{command}".strip())]


def _on_an_idle_card(machine: Target) -> list[Finding]:
    if not machine.capabilities:
        return []
    message = f"This folder was made with --gpu {NO_CARD}, so it will not use this machine's card."
    return [Finding(StackCode.CPU_BUILD, "warning", message, "envgen make")]


def _on_an_old_mac(machine: Target) -> list[Finding]:
    locked_for = machine.platform and machine.platform.macos
    if not (locked_for and machine.macos and machine.macos < locked_for):
        return []
    message = f"This folder was locked for macOS {locked_for}, and this is {machine.macos}. Some packages may not load."
    return [Finding(InstallCode.MACOS_TOO_OLD, "warning", message, "envgen verify")]


def _for_this_machine(request: Request, machine: Target) -> Request:
    request = replace(request, platform=machine.platform_name or request.platform)
    if machine.platform and not machine.platform.has_cuda:
        return without_cuda(request)
    cards = tuple(map(sm_name, machine.capabilities[-1:]))
    driver = str(machine.driver) if machine.driver else None
    return replace(request, gpus=cards or request.gpus, driver=driver, wsl=machine.wsl)


def suitable_folders(matrix: Matrix, output: Path, machine: Target) -> list[Folder]:
    """The folders that a command on this machine may mean. Raises where there is none."""
    headers = [(folder, folder.header) for folder in folders_in(output) if folder.header]
    suitable = [(folder, header) for folder, header in headers if not errors_in(objections(matrix, header, machine))]
    if machine.capabilities:
        # With a card, one gets the CPU only where no folder uses the card, and only after making or naming that one.
        for_cards = [(folder, header) for folder, header in suitable if not header.request.cpu_only]
        asked_for = remembered_folders()
        suitable = for_cards or [(folder, header) for folder, header in suitable if folder.path.resolve() in asked_for]
    # An Ampere folder also runs on Ada, but the folder that was made for the card is the one that is meant.
    own = [folder for folder, header in suitable if set(header.capabilities) & set(machine.capabilities)]
    if suitable:
        return own or [folder for folder, _ in suitable]
    lines, fixes = [f"No folder in {output} suits this machine."], []
    for folder, header in headers:
        found = objections(matrix, header, machine)
        if errors := errors_in(found):
            lines.append(f"{folder.path.name}: {errors[0].message}")
            fixes.append(found[-1].fix)
        else:  # It is for the CPU, and would run.
            lines.append(f"{folder.path.name}: {found[0].message}")
            fixes.append(f"To use it anyway: {command_line('envgen', 'install', str(folder.path))}")
    raise EnvgenError(InstallCode.NO_FOLDER, "\n".join(lines), next(filter(None, fixes), "envgen make"))
