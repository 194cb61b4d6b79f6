"""Reads which cards a compiled library has code for, from the headers of NVIDIA's fat binaries in it.

nvcc makes one fat binary of each source file, with an image for each architecture, and the linker puts them all in
one section. Only the headers are read, so the size of a library hardly matters.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pefile
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from packaging.version import Version

from envgen.model.versions import runs_on

SECTION = ".nv_fatbin"
MAGIC = 0xBA55ED50
HEADER = struct.Struct("<I2xHQ")  # Magic, size of this header, size of the images.
IMAGE = struct.Struct("<H2xIQ12xI8xQ")  # Kind, size of this header, size of the code, architecture, flags.
ALIGNMENT = 8
PTX, SASS = 1, 2
# The flags of sm_90a, which runs on that one capability, and of sm_100f, which stays within its major.
ONE_CAPABILITY, ONE_FAMILY = 1 << 20, 1 << 21


@dataclass(frozen=True, order=True)
class Image:
    """Code for one architecture: native, or PTX that the driver can compile."""

    is_ptx: bool
    capability: Version
    suffix: str = ""

    def serves(self, card: Version) -> bool:
        if self.suffix == "a":
            return card == self.capability
        if self.is_ptx and not self.suffix:
            return card >= self.capability
        return runs_on(self.capability, card)

    def __str__(self) -> str:
        kind = "compute" if self.is_ptx else "sm"
        return f"{kind}_{self.capability.major}{self.capability.minor}{self.suffix}"


Fatbin = frozenset[Image]


def fatbins_in(path: Path) -> list[Fatbin]:
    """Empty for a file with no CUDA code, and for one that is no library. Raises OSError where it is unreadable."""
    with path.open("rb") as file:
        try:
            start, size = _section(path, file)
            return [fatbin for fatbin in _fatbins(file, start, start + size) if fatbin]
        except (ELFError, pefile.PEFormatError, struct.error, OSError, OverflowError, ValueError):
            # The last three come from a damaged header, whose offsets lead nowhere.
            return []


def _section(path: Path, file: BinaryIO) -> tuple[int, int]:
    """Where the fat binaries start in the file, and their size."""
    if file.read(2) == b"MZ":
        with pefile.PE(str(path), fast_load=True) as library:
            # Windows keeps eight letters of a section's name.
            named = [section for section in library.sections if section.Name == SECTION[:8].encode()]
            return (named[0].PointerToRawData, named[0].SizeOfRawData) if named else (0, 0)
    section = ELFFile(file).get_section_by_name(SECTION)
    return (section["sh_offset"], section["sh_size"]) if section else (0, 0)


def _fatbins(file: BinaryIO, position: int, end: int) -> Iterator[Fatbin]:
    while position + HEADER.size <= end:
        file.seek(position)
        magic, header_size, size = HEADER.unpack(file.read(HEADER.size))
        if magic != MAGIC or header_size < HEADER.size:
            position += ALIGNMENT  # The linker's padding.
            continue
        position += header_size
        yield frozenset(_images(file, position, min(position + size, end)))
        position += size


def _images(file: BinaryIO, position: int, end: int) -> Iterator[Image]:
    while position + IMAGE.size <= end:
        file.seek(position)
        kind, header_size, size, architecture, flags = IMAGE.unpack(file.read(IMAGE.size))
        if header_size < IMAGE.size:
            return
        if kind in (PTX, SASS):
            yield Image(kind == PTX, Version(f"{architecture // 10}.{architecture % 10}"), _suffix(flags))
        position += header_size + size


def _suffix(flags: int) -> str:
    if flags & ONE_CAPABILITY:
        return "a"
    return "f" if flags & ONE_FAMILY else ""
