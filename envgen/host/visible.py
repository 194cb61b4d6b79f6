"""Which of this machine's cards a CUDA program would see, and what stands between it and the others."""

import re
from collections.abc import Mapping

from envgen.host.nvidia_smi import Card, Survey, describe_lost
from envgen.model.codes import MachineCode
from envgen.model.findings import Finding
from envgen.model.records import frozen

VARIABLE = "CUDA_VISIBLE_DEVICES"


@frozen()
class Visible:
    cards: tuple[Card, ...]  # Those to make an environment for. Never empty.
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
    named: list[Card] = []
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


def _card_named(word: str, cards: tuple[Card, ...]) -> Card | None:
    """By its index, or by the start of its UUID or of a slice's."""
    if word.isascii() and word.isdecimal():
        matching = [card for card in cards if str(card.index) == (word.lstrip("0") or "0")]
    elif word.startswith(("GPU-", "MIG-")):
        matching = [card for card in cards if any(uuid.startswith(word) for uuid in (card.uuid, *card.slices))]
    else:
        return None
    return matching[0] if len(matching) == 1 else None


def _mig_findings(cards: tuple[Card, ...]) -> list[Finding]:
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
