"""This machine: its cards and driver."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from packaging.version import Version

from envgen.facts import cards
from envgen.facts.matrix import Matrix
from envgen.host import nvidia_smi
from envgen.host.nvidia_smi import ReportedCard, Survey, describe_lost
from envgen.host.system import host_target
from envgen.model.codes import MachineCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.records import frozen
from envgen.model.stack import Stack, Target
from envgen.model.versions import Driver, sm_name
from envgen.resolve.request import Request
from envgen.rules.card import card_is_still_supported

VARIABLE = "CUDA_VISIBLE_DEVICES"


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


def _from_catalogue(matrix: Matrix, row: nvidia_smi.ReportedCard) -> Version:
    """The PCI id settles a name that several chips were sold under."""
    by_id = (card.capability for card in cards.catalogue(matrix) if row.pci_id in card.pci_ids)
    return next(by_id, None) or min(cards.capabilities_of(matrix, row.name))


def _require_usable(matrix: Matrix, capability: Version) -> None:
    target = Target(capabilities=(cards.known_capability(matrix, capability),))
    for finding in card_is_still_supported(matrix, Stack(), target):
        raise EnvgenError(finding.code, finding.message)


# Which of the cards a CUDA program would see, and what stands between it and the others.


@frozen()
class Visible:
    cards: tuple[ReportedCard, ...]  # Those to make an environment for. Never empty.
    findings: tuple[Finding, ...]


def visible_cards(survey: Survey, environ: Mapping[str, str]) -> Visible:
    """Where the user's setting hides every card, all of them count, with a warning."""
    chosen = _chosen(survey, environ)
    findings = [*chosen.findings, *_mig_findings(chosen.cards)]
    if survey.lost:
        lost = describe_lost(survey.lost)
        findings.append(Finding(lost.code, "warning", f"{lost.cause} CUDA may fail to start on the others.", lost.fix))
    return Visible(chosen.cards, tuple(findings))


def _chosen(survey: Survey, environ: Mapping[str, str]) -> Visible:
    everything = survey.cards
    if VARIABLE not in environ:
        return Visible(everything, ())
    setting = f"{VARIABLE}={environ[VARIABLE]}"
    named: list[ReportedCard] = []
    by_index = False
    for word in re.split(r"\s*,\s*", environ[VARIABLE].strip()):
        card = _card_named(word, everything)
        if card is None:
            break  # CUDA ignores an entry that names no card, and all that follow it.
        named.append(card)
        by_index |= word.isdecimal()
    if not named:
        message = f"{setting} hides every card, so a program that is started from here finds no GPU."
        return Visible(everything, (Finding(MachineCode.NO_GPU, "warning", message, f"Unset {VARIABLE}."),))
    cards = tuple(dict.fromkeys(named))
    if len(cards) == len(everything):
        return Visible(everything, ())
    names = " and ".join(dict.fromkeys(card.name for card in cards))
    all_alike = len({card.name for card in everything}) == 1
    if by_index and not all_alike and environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        message = (
            f"{setting} is ambiguous. In nvidia-smi's order it means {names}, and envgen takes it so, "
            "but CUDA puts the card that it thinks fastest first."
        )
        fix = f"Set CUDA_DEVICE_ORDER=PCI_BUS_ID, or set {VARIABLE} to the card's UUID from: nvidia-smi -L"
        return Visible(cards, (Finding(MachineCode.VISIBLE_DEVICES, "warning", message, fix),))
    return Visible(cards, (Finding(MachineCode.VISIBLE_DEVICES, "note", f"{setting} leaves only {names}."),))


def _card_named(word: str, cards: tuple[ReportedCard, ...]) -> ReportedCard | None:
    """By its index, or by the start of its UUID or of a slice's."""
    if word.isascii() and word.isdecimal():
        matching = [card for card in cards if str(card.index) == (word.lstrip("0") or "0")]
    elif word.startswith(("GPU-", "MIG-")):
        matching = [card for card in cards if any(uuid.startswith(word) for uuid in (card.uuid, *card.slices))]
    else:
        return None
    return matching[0] if len(matching) == 1 else None


def _mig_findings(cards: tuple[ReportedCard, ...]) -> list[Finding]:
    findings = []
    for card in cards:
        if card.slices:
            message = f"MIG is on, so a process sees one slice of a card. Choose it with {VARIABLE}=MIG-<uuid>."
            findings.append(Finding(MachineCode.MIG_ENABLED, "note", message, "nvidia-smi -L"))
        elif card.mig_is_on:
            message = f"MIG is on for {card.name}, but it has no slices. CUDA sees no device there until one is made."
            fix = (
                f"Make one slice of the whole card: sudo nvidia-smi mig -i {card.index} -cgi 0 -C\n"
                f"Or turn MIG off: sudo nvidia-smi -i {card.index} -mig 0"
            )
            findings.append(Finding(MachineCode.MIG_ENABLED, "warning", message, fix))
    return findings
