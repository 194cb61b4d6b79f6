"""Usage: ARCHITECTURE STATEMENT. Runs the statement, and requires machine code for that card in what it has loaded.

It reads the files by itself, so that it shares no fault with envgen's own reader.
"""

import re
import struct
import sys

import torch  # noqa: F401

FATBIN = struct.pack("<I", 0xBA55ED50)
MACHINE_CODE = 2


def loaded_libraries():
    with open("/proc/self/maps") as maps:
        return set(re.findall(r"/.*\.so$", maps.read(), re.MULTILINE))


def architectures_in(path):
    with open(path, "rb") as file:
        data = file.read()
    found = set()
    for match in re.finditer(re.escape(FATBIN) + b"\x01\x00\x10\x00", data):
        position = match.start() + 16
        end = position + struct.unpack_from("<Q", data, match.start() + 8)[0]
        while position < end:
            kind, _, header, size = struct.unpack_from("<HHIQ", data, position)
            if kind == MACHINE_CODE:
                found.add(struct.unpack_from("<I", data, position + 28)[0])
            position += header + size
    return found


def main(wanted, statement):
    sys.path[0] = ""
    before = loaded_libraries()
    exec(statement, {})
    own = [path for path in loaded_libraries() - before if not re.search("/(torchvision|triton|nvidia)/", path)]
    kernels = {path: found for path, found in zip(own, map(architectures_in, own)) if found}  # noqa: B905
    for path, found in sorted(kernels.items()):
        print("machine code for", sorted(found), "in", path)
    runs_there = [any(one // 10 == wanted // 10 and one <= wanted for one in found) for found in kernels.values()]
    if not (runs_there and all(runs_there)):
        sys.exit("no machine code for sm_{}".format(wanted))


main(int(sys.argv[1]), sys.argv[2])
