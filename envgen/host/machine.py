"""This machine: its cards and driver."""

import os
from dataclasses import replace

from packaging.version import Version

from envgen.facts import cards
from envgen.facts.matrix import Matrix
from envgen.host import nvidia_smi
from envgen.host.system import host_target
from envgen.host.visible import visible_cards
from envgen.model.codes import MachineCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.records import frozen
from envgen.model.stack import Stack, Target
from envgen.model.versions import Driver, sm_name
from envgen.resolve.request import Request
from envgen.rules.card import card_is_still_supported


@frozen()
class Gpu:
    name: str
    capability: Version | None
    usable: bool


@frozen(kw_only=True)
class Machine:
    gpus: tuple[Gpu, ...] = ()
    target: Target  # With the capabilities of the usable cards.
    findings: tuple[Finding, ...] = ()

    def requests(self, matrix: Matrix, given: Request) -> list[Request]:
        """One for each usable card. What is given beats what was detected."""
        target = self.target
        request = replace(given, platform=given.platform or target.platform_name or "")
        if request.platform == target.platform_name:
            old_glibc = str(target.glibc) if target.glibc and target.glibc < matrix.defaults.glibc else None
            request = replace(request, glibc=request.glibc or old_glibc, wsl=request.wsl or target.wsl)
        if request.platform in (target.platform_name, matrix.driver_platform(target)) and target.driver:
            request = replace(request, driver=request.driver or str(target.driver))
        names = (option_for(matrix, gpu) for gpu in self.gpus if gpu.usable)
        return [replace(request, gpus=(name,)) for name in dict.fromkeys(names)]


def option_for(matrix: Matrix, gpu: Gpu) -> str:
    """The card's name where `--gpu` would understand it rightly, else its capability."""
    if not gpu.capability:
        return gpu.name
    understood = {card.capability for card in cards.cards_named(matrix, gpu.name)} == {gpu.capability}
    return gpu.name if understood else sm_name(gpu.capability)


def detect(matrix: Matrix) -> Machine:
    """Raises where there is no working driver. With no usable card, its findings hold an error."""
    target = host_target(matrix)
    if target.platform and not target.platform.has_cuda:
        message = f"This machine is {target.platform}, where envgen serves no NVIDIA cards."
        raise EnvgenError(MachineCode.UNSUPPORTED_PLATFORM, message, nvidia_smi.ELSEWHERE)
    visible = visible_cards(nvidia_smi.survey(), os.environ)
    rows = visible.cards
    gpus, findings = [], []
    for row in rows:
        capability = None
        try:
            capability = Version(row.capability) if row.capability else _from_catalogue(matrix, row)
            _require_usable(matrix, capability)
        except EnvgenError as error:
            findings.append(replace(error.finding, message=f"{row.name}: {error}"))
            gpus.append(Gpu(row.name, capability, usable=False))
        else:
            gpus.append(Gpu(row.name, capability, usable=True))
    capabilities = tuple(sorted({gpu.capability for gpu in gpus if gpu.usable and gpu.capability}))
    if capabilities:
        findings = [replace(finding, severity="warning") for finding in findings]
    findings += visible.findings
    # A Jetson reports only its driver's branch, as 580.00.
    target = replace(target, capabilities=capabilities, driver=Driver(rows[0].driver.removesuffix(".00")))
    return Machine(gpus=tuple(gpus), target=target, findings=tuple(dict.fromkeys(findings)))


def detect_or_warn(matrix: Matrix) -> Machine:
    """For commands that also make sense on a login node."""
    try:
        return detect(matrix)
    except EnvgenError as error:
        fix = error.finding.fix.replace(nvidia_smi.ELSEWHERE, "").strip()
        return Machine(target=host_target(matrix), findings=(replace(error.finding, severity="warning", fix=fix),))


def _from_catalogue(matrix: Matrix, row: nvidia_smi.Card) -> Version:
    """The PCI id settles a name that several chips were sold under."""
    by_id = (card.capability for card in cards.catalogue(matrix) if row.pci_id in card.pci_ids)
    return next(by_id, None) or min(cards.capabilities_of(matrix, row.name))


def _require_usable(matrix: Matrix, capability: Version) -> None:
    target = Target(capabilities=(cards.known_capability(matrix, capability),))
    for finding in card_is_still_supported(matrix, Stack(), target):
        raise EnvgenError(finding.code, finding.message)
