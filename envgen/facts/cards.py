"""Finds a card by any name that people or drivers give it."""

import difflib
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.model.codes import MachineCode, RequestCode
from envgen.model.findings import EnvgenError
from envgen.model.records import frozen
from envgen.model.text import command_line, listed
from envgen.model.versions import sm_name

NO_CARD = "none"

# Words that never change the chip: the vendor, the memory and the form factor.
_NOISE = re.compile(
    r"nvidia|laptop|mobile|notebook|\(r\)|\(tm\)|\(\d+-bit\)|\bmig \d+g\.\w+|\b\d+ ?gb?\b|\bsxm\d?\b|\bhbm\w+"
    r"|\bnvl\d*\b"
    r"|\b(?:gpu|with|max-?q|design|generation|pcie|dgxs|fhhl|oem|embedded|lhr|founders|workstation|server|edition)\b"
)
_CAPABILITY = re.compile(r"(?:sm|compute|cc)[ _-]?([0-9]{1,2})\.?([0-9])[af]?|([0-9]{1,2})\.([0-9])")


@frozen()
class Card:
    name: str
    capability: Version
    pci_ids: tuple[str, ...]


@frozen()
class _Name:
    model: str
    qualifiers: frozenset[str]  # Brand, series and architecture: people may leave them out, but not get them wrong.


def catalogue(matrix: Matrix, holding: str = "") -> Iterator[Card]:
    """Every card, or those that have `holding` in their names."""
    for capability, cards in matrix.cards.items():
        for name, pci_ids in cards.items():
            if holding in name:
                yield Card(name, capability, tuple(pci_ids.upper().split()))


def squashed(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower().replace("nvidia", ""))


def is_no_card(text: str) -> bool:
    return text.strip().lower() in (NO_CARD, "cpu")


@lru_cache(maxsize=1024)
def capabilities_of(matrix: Matrix, text: str) -> tuple[Version, ...]:
    """The compute capabilities that a card's name, an architecture or a capability stands for."""
    typed = text.strip().lower()
    if is_no_card(typed):
        return ()
    if _has_word(typed, matrix.arm.jetson_names) and not cards_named(matrix, typed):
        raise _jetson_refusal(matrix, text)
    if architecture := matrix.architectures.get(squashed(typed).removesuffix("lovelace")):
        return matrix.served_capabilities(architecture) or tuple(architecture.capabilities)
    if number := _CAPABILITY.fullmatch(typed):
        return (known_capability(matrix, Version(".".join(filter(None, number.groups())))),)
    cards = cards_named(matrix, typed)
    if not cards:
        raise _unknown_refusal(matrix, text)
    capabilities = tuple(sorted({known_capability(matrix, card.capability) for card in cards}))
    served = {matrix.is_served(capability) for capability in capabilities}
    architectures = {matrix.architecture_of[capability].name for capability in capabilities}
    if True in served and (False in served or len(architectures) > 1):
        raise _ambiguous_refusal(matrix, text, cards)
    return capabilities


def known_capability(matrix: Matrix, capability: Version) -> Version:
    if capability in matrix.arm.capabilities and capability not in matrix.architecture_of:
        raise _jetson_refusal(matrix, f"Compute capability {capability}")
    if capability not in matrix.architecture_of:
        raise EnvgenError(
            RequestCode.UNKNOWN_GPU,
            f"Compute capability {capability} is not in envgen's matrix, which has {listed(matrix.architecture_of)}.",
            "Update envgen, or add the capability under [matrix.architectures] in envgen.toml.",
        )
    return capability


def platform_implied_by(matrix: Matrix, gpus: Iterable[str]) -> str:
    """The platform of a card that only comes with an Arm processor. Empty for all others. Raises for unknown cards."""
    for gpu in gpus:
        if is_arm(matrix, gpu) or set(capabilities_of(matrix, gpu)) & set(matrix.arm.capabilities):
            return matrix.arm.platform
    return ""


def is_arm(matrix: Matrix, text: str) -> bool:
    return _has_word(text, matrix.arm.names)


def _has_word(text: str, words: Iterable[str]) -> bool:
    return any(re.search(rf"(?<![a-z0-9]){re.escape(word)}(?![0-9])", text, re.IGNORECASE) for word in words)


def cards_named(matrix: Matrix, text: str) -> list[Card]:
    # A card's name holds its first digits as they were typed, which spares parsing most of the catalogue.
    digits = "".join(re.findall("[0-9]{1,2}", _NOISE.sub(" ", text.lower().replace("_", " ")))[:1])
    cards, typed = list(catalogue(matrix, digits)), squashed(text)
    if exact := [card for card in cards if squashed(card.name) == typed]:
        return exact
    parts = re.compile(rf"(geforce|quadro|tesla)?(rtx|gtx|gt)?(pro)?(.+?)({'|'.join(matrix.architectures)})?")
    wanted = _split(text, parts)
    fitting = [(card, name) for card in cards if wanted.qualifiers <= (name := _split(card.name, parts)).qualifiers]
    if same_model := [card for card, name in fitting if name.model == wanted.model]:
        return same_model
    # "K40" is sold as K40c, K40m and K40s.
    variant = re.compile(re.escape(wanted.model) + "[a-z]{1,2}")
    return [card for card, name in fitting if wanted.model[:1].isalpha() and variant.fullmatch(name.model)]


def short_names(matrix: Matrix) -> list[str]:
    """Names that need no quotes, for shell completion."""
    usable = (card for card in catalogue(matrix) if matrix.is_served(card.capability))
    names = (squashed(_NOISE.sub(" ", card.name.lower())) for card in usable)
    return sorted({re.sub("^(geforce|tesla)", "", name) for name in names} - {""})


def _split(text: str, parts: re.Pattern[str]) -> _Name:
    match = parts.fullmatch(squashed(_NOISE.sub(" ", text.lower().replace("_", " "))))
    if not match:
        return _Name("?", frozenset())
    # People call any data-centre card a Tesla.
    return _Name(match[4], frozenset(filter(None, match.group(1, 2, 3, 5))) - {"tesla"})


def _jetson_refusal(matrix: Matrix, what: str) -> EnvgenError:
    message = f"{what}: a Jetson before Thor needs builds that are made for its JetPack, and envgen has none."
    on_the_cpu = command_line("envgen", "make", "--gpu", NO_CARD, "--platform", matrix.arm.platform)
    fix = f"{matrix.arm.jetson_advice}\nFor its CPU alone:\n{on_the_cpu}"
    return EnvgenError(MachineCode.UNSUPPORTED_PLATFORM, message, fix)


def _unknown_refusal(matrix: Matrix, text: str) -> EnvgenError:
    def bare(name: str) -> str:
        return re.sub("^(geforce|quadro|tesla)", "", squashed(name))

    names = {bare(card.name): card.name for card in catalogue(matrix)}
    close = [card.name for card in cards_named(matrix, re.sub("^(rtx|gtx|gt)", "", bare(text)))]
    close = list(dict.fromkeys(close + [names[key] for key in difflib.get_close_matches(bare(text), names, n=8)]))
    commands = [command_line("envgen", "make", "--gpu", name) for name in close if _is_usable(matrix, name)][:3]
    return EnvgenError(
        RequestCode.UNKNOWN_GPU,
        f"No card is called {text!r}. `envgen list gpus` shows them all. A compute capability such as 8.6 works too.",
        "\n".join(commands),
    )


def _is_usable(matrix: Matrix, name: str) -> bool:
    capabilities = {card.capability for card in cards_named(matrix, name)}
    return len(capabilities) == 1 and matrix.is_served(capabilities.pop())


def _ambiguous_refusal(matrix: Matrix, text: str, cards: list[Card]) -> EnvgenError:
    first_of = {card.capability: card for card in reversed(cards)}
    choices = [
        f"{card.name} ({matrix.architecture_of[capability].title}, {capability})"
        for capability, card in sorted(first_of.items())
    ]
    return EnvgenError(
        RequestCode.AMBIGUOUS_GPU,
        f"{text!r} may be {listed(choices, 'or')}. `envgen detect` on that machine tells which.",
        "\n".join(f"envgen make --gpu {sm_name(cc)}" for cc in sorted(first_of) if matrix.is_served(cc)),
    )
