import shlex

import pytest

from envgen.facts import cards
from envgen.model.findings import EnvgenError


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, "8.6") for name in ["rtx3080", "RTX 3080 Ti", "3090", "NVIDIA GeForce RTX 3070 Laptop GPU", "sm_86", "8.6"]),
        *((name, "8.6") for name in [" rtx-3060 12GB ", "rtx_3080", "A6000", "rtx a4000", "3050", "compute_86", "a10g"]),
        *((name, "8.0") for name in ["a100", "Tesla A100", "A100-SXM4-40GB", "NVIDIA A100-SXM4-40GB MIG 1g.5gb"]),
        *((name, "7.5") for name in ["t4", "Quadro RTX 4000", "GTX1660ti", "2080 super", "GeForce RTX 2060 with Max-Q Design"]),
        ("ampere", "8.0 8.6"), ("Ada Lovelace", "8.9"), ("kepler", "3.5 3.7"), ("gtx 750", "5.0 5.2"), ("k40", "3.5"),
        ("v100", "7.0"), ("rtx 6000 ada", "8.9"), ("h100", "9.0"), ("sm_120", "12.0"), ("rtx pro 6000", "12.0"),
    ],
)  # fmt: skip
def test_names_as_people_type_them(matrix, name, expected):
    assert " ".join(map(str, cards.capabilities_of(matrix, name))) == expected


def test_every_name_of_the_catalogue_finds_its_card(matrix):
    for card in cards.catalogue(matrix):
        assert card in cards.cards_named(matrix, f"NVIDIA {card.name}")


def test_every_completion_is_a_known_name(matrix):
    assert [name for name in cards.short_names(matrix) if not cards.cards_named(matrix, name)] == []


@pytest.mark.parametrize(
    ("name", "code", "offered"),
    [
        ("rtx4000", "ambiguous-gpu", "sm_89"),
        ("titan x", "ambiguous-gpu", "sm_52"),
        ("GTX 860M", "ambiguous-gpu", "sm_50"),
        ("GT 740M", "ambiguous-gpu", "sm_35"),
        ("rtx3008", "unknown-gpu", "RTX 3080"),
        ("gtx 3080", "unknown-gpu", "RTX 3080"),
        ("13.0", "unknown-gpu", "envgen.toml"),
        ("Jetson Orin", "unsupported-platform", "JetPack"),
    ],
)
def test_no_guessing(matrix, name, code, offered):
    with pytest.raises(EnvgenError) as refusal:
        cards.capabilities_of(matrix, name)
    assert refusal.value.finding.code == code
    assert offered in refusal.value.finding.fix
    for line in refusal.value.finding.fix.splitlines():
        assert (
            not line.startswith("envgen make")
            or "--gpu none" in line
            or cards.capabilities_of(matrix, shlex.split(line)[3])
        )
