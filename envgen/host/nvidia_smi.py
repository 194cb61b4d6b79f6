"""Asks nvidia-smi for the cards and the driver."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from envgen.host.files import decode
from envgen.host.process import attempt, last_words
from envgen.model.codes import MachineCode
from envgen.model.findings import EnvgenError
from envgen.model.records import frozen

TIMEOUT_SECONDS = 20
MOST_CARDS = 32  # How far the cards are counted when they must be asked for one by one.
WSL_FOLDER = "/usr/lib/wsl/lib"
ELSEWHERE = (
    "To make an environment for another machine, pass its card: envgen make --gpu NAME\n"
    "To run on the CPU: envgen make --gpu none"
)

_ROW = re.compile(
    r"""(?P<name>.+?),\s*
        (?P<driver>[0-9]{3,4}(?:\.[0-9]{1,3}){0,2}),\s*
        (?:0x(?P<pci_id>[0-9A-Fa-f]{4})\w*|[^,]*?)            # or [N/A]
        (?:,\s*(?:(?P<capability>[0-9]+\.[0-9])|[^,]*))?\s*   # or [N/A], or not asked for
    """,
    re.VERBOSE,
)
_REJECTED_FIELD = re.compile(r'Field "(\w+)" is not a valid field')
_LOST_CARD = re.compile(r"Unable to \w+ the device handle for GPU ?(?:[0-9]+: )?([0-9A-Fa-f:.]*[0-9A-Fa-f])", re.I)
_LISTED_CARD = re.compile(r"GPU ([0-9]+): .*\(UUID: (\S+)\)")
_LISTED_SLICE = re.compile(r"\s+MIG .*\(UUID: (\S+)\)")


@frozen(kw_only=True)
class ReportedCard:
    index: int  # nvidia-smi's, which is the order on the PCI bus.
    name: str
    driver: str
    pci_id: str
    capability: str  # Empty on drivers that cannot tell.
    uuid: str = ""
    mig_is_on: bool = False
    slices: tuple[str, ...] = ()  # The UUIDs of its MIG devices.


@frozen()
class Survey:
    cards: tuple[ReportedCard, ...]  # Never empty.
    lost: tuple[str, ...]  # The PCI addresses of cards that do not answer.


@frozen()
class DriverProblem:
    code: MachineCode
    cause: str
    fix: str


_RESEAT = "Power the machine off and on. If the card is lost again, check its seating, power and cooling."
_FAILURES = {
    "version mismatch": DriverProblem(
        MachineCode.DRIVER_LIBRARY_MISMATCH,
        "The NVIDIA driver was updated, but its old kernel module is still loaded.",
        "Reboot. If that does not help, reinstall the driver.",
    ),
    "couldn't communicate": DriverProblem(
        MachineCode.DRIVER_NOT_READY,
        "nvidia-smi is installed, but the NVIDIA driver is not running.",
        "Reboot, or reinstall the driver. With Secure Boot its kernel module must be signed.",
    ),
    "blocked by the operating system": DriverProblem(
        MachineCode.DRIVER_NOT_READY,
        "Windows does not let WSL2 reach the card.",
        f"WSL2 uses Windows' driver and {WSL_FOLDER}/nvidia-smi, so remove Linux's own: "
        "sudo apt purge 'nvidia-utils-*' 'libnvidia-compute-*'\n"
        "If nvidia-smi in Windows shows TCC mode, which WSL2 cannot use, switch the card to WDDM: nvidia-smi -dm 0\n"
        "In a container, set no-cgroups = false in /etc/nvidia-container-runtime/config.toml.",
    ),
    "insufficient permissions": DriverProblem(
        MachineCode.DRIVER_NOT_READY,
        "This user may not open the card's device files.",
        "Join the group that owns /dev/nvidia*, and log in again.",
    ),
    "no devices were found": DriverProblem(MachineCode.NO_GPU, "The NVIDIA driver finds no card.", ""),
}
_UNKNOWN_FAILURE = DriverProblem(
    MachineCode.DRIVER_NOT_READY, "nvidia-smi listed no card.", "Reboot, or reinstall the driver."
)


def survey() -> Survey:
    """The cards that answer, and those that do not. Raises where none does."""
    fields, output = _query_all()
    cards = parse_cards(output)
    lost = parse_lost(output)
    if lost and not cards:
        # One card that has fallen off the bus can fail the whole query.
        cards, lost = _query_each(fields, lost)
    if not cards:
        raise _refusal(output, lost)
    return Survey(tuple(_with_mig(cards)), tuple(lost))


def parse_cards(output: str) -> list[ReportedCard]:
    cards = []
    # Each card has one line, in order, whether it answers or not.
    index = 0
    for line in output.splitlines():
        if row := _ROW.fullmatch(line):
            pci_id, capability = (row["pci_id"] or "").upper(), row["capability"] or ""
            cards.append(
                ReportedCard(
                    index=index, name=row["name"].strip(), driver=row["driver"], pci_id=pci_id, capability=capability
                )
            )
        if row or _LOST_CARD.search(line):
            index += 1
    return cards


def parse_lost(output: str) -> list[str]:
    return list(dict.fromkeys(match[1] for match in _LOST_CARD.finditer(output)))


def describe_lost(addresses: Sequence[str]) -> DriverProblem:
    subject = "The card at {} does" if len(addresses) == 1 else "The cards at {} do"
    cause = f"{subject.format(' and '.join(addresses))} not answer the driver."
    return DriverProblem(MachineCode.DRIVER_NOT_READY, cause, _RESEAT)


def _query_all() -> tuple[list[str], str]:
    """The fields that this driver accepts, and its answer to them."""
    fields = ["name", "driver_version", "pci.device_id", "compute_cap"]
    while True:
        output = _query(fields)
        rejected = _REJECTED_FIELD.findall(output)
        if "driver_version" in rejected and "driver_version" in fields:
            fields[1] = "kmd_version"  # Its new name, from driver 610 on.
        elif "compute_cap" in rejected and "compute_cap" in fields:
            fields.remove("compute_cap")  # Drivers before 510 lack it.
        else:
            return fields, output


def _query_each(fields: list[str], lost: list[str]) -> tuple[list[ReportedCard], list[str]]:
    cards = []
    for index in range(MOST_CARDS):
        output = _query(fields, "-i", str(index))
        answered, failed = parse_cards(output), parse_lost(output)
        if not answered and not failed:
            break  # Past the last card.
        cards += [replace(card, index=index) for card in answered]
        lost = list(dict.fromkeys([*lost, *failed]))
    return cards, lost


def _with_mig(cards: list[ReportedCard]) -> list[ReportedCard]:
    """Adds what only the listing tells. A driver from before MIG rejects the question, which is a no."""
    uuids: dict[int, str] = {}
    slices: dict[int, list[str]] = {}
    index = 0
    for line in _run("-L").splitlines():
        if card_line := _LISTED_CARD.match(line):
            index = int(card_line[1])
            uuids[index] = card_line[2]
        elif slice_line := _LISTED_SLICE.match(line):
            slices.setdefault(index, []).append(slice_line[1])
    modes = [line.strip() for line in _query(["mig.mode.current"]).splitlines() if line.strip()]
    completed = []
    for card in cards:
        own_slices = tuple(slices.get(card.index, ()))
        enabled = card.index < len(modes) and modes[card.index] == "Enabled"
        uuid = uuids.get(card.index, "")
        completed.append(replace(card, uuid=uuid, slices=own_slices, mig_is_on=enabled or bool(own_slices)))
    return completed


def _refusal(output: str, lost: list[str]) -> EnvgenError:
    failure = describe_lost(lost) if lost else _UNKNOWN_FAILURE
    for words, known in _FAILURES.items():
        if words in output.lower():
            failure = known
    said = last_words(output).rstrip(".") or "nothing"
    return EnvgenError(failure.code, f"{failure.cause} It said: {said}.", f"{failure.fix}\n{ELSEWHERE}".strip())


def _query(fields: list[str], *arguments: str) -> str:
    return _run(f"--query-gpu={','.join(fields)}", "--format=csv,noheader", *arguments)


def _run(*arguments: str) -> str:
    timeout = os.environ.get("ENVGEN_SMI_TIMEOUT", "")
    seconds = int(timeout) if timeout.isdecimal() else TIMEOUT_SECONDS
    program = _find()
    try:
        finished = attempt([program, *arguments], timeout=seconds)
    except OSError as error:
        message = f"{program} cannot be started: {error.strerror}."
        raise EnvgenError(MachineCode.DRIVER_NOT_READY, message, f"Reinstall the driver.\n{ELSEWHERE}") from None
    if finished.timed_out:
        raise EnvgenError(
            MachineCode.DRIVER_NOT_READY,
            f"nvidia-smi did not answer within {seconds} seconds, so the driver or a card is hung.",
            f"Reboot.\n{ELSEWHERE}",
        )
    return decode(finished.stdout_bytes + finished.stderr_bytes)


def _find() -> str:
    old_windows_folder = Path(os.environ.get("PROGRAMFILES", "/"), "NVIDIA Corporation", "NVSMI")
    other_folders = os.pathsep.join([WSL_FOLDER, str(old_windows_folder)])
    if path := shutil.which("nvidia-smi") or shutil.which("nvidia-smi", path=other_folders):
        return path
    raise EnvgenError(
        MachineCode.NO_GPU,
        "There is no nvidia-smi here, so this machine has no NVIDIA card or no driver for it.",
        f"Install the NVIDIA driver (for WSL2, in Windows).\n{ELSEWHERE}",
    )
