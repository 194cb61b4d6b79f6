"""Runs setup.py on Windows, with paths spelled so that XLA can read them. Only wheels for Windows carry it.

XLA gets its variables in the system's code page. It then opens files as if that were UTF-8, and starts ptxas as if it
were not. So only a plain ASCII name, such as the short one C:\\Users\\JOSPRE~1, is right for both.
"""

import ctypes
import os
import re

import _envgen_runtime_common as common  # type: ignore[import-not-found]

_LONGEST_PATH = 32768
_PLAIN = re.compile(r"[!-~]*")  # ASCII, with no space.


def prepare() -> None:
    """Does what setup.py does, just before a framework loads."""
    common.SITE = short_name(common.SITE)
    common.PREFIX = short_name(common.PREFIX)
    common.prepare()
    if not (common.ADDED_FLAG in os.environ and "XLA_FLAGS" in os.environ):
        return  # XLA is not in use, or the user has set it up.
    for name in ("TMP", "TEMP"):  # XLA hands its kernels to ptxas as temporary files.
        if name in os.environ:
            os.environ[name] = short_name(os.environ[name])
    # A drive may have no short names. In UTF-8, XLA still finds libdevice there.
    _store_as_utf8("XLA_FLAGS")


def short_name(folder: str) -> str:
    """The folder's 8.3 name, where its own has an accent or a space and that one has not."""
    if _PLAIN.fullmatch(folder):
        return folder
    buffer = ctypes.create_unicode_buffer(_LONGEST_PATH)
    found = ctypes.windll.kernel32.GetShortPathNameW(folder, buffer, len(buffer))  # type: ignore[attr-defined]
    if found and _PLAIN.fullmatch(buffer.value):
        return buffer.value
    return folder


def _store_as_utf8(name: str) -> None:
    """Changes the bytes that C's getenv returns for a variable. Python and child processes keep the readable text."""
    ctypes.cdll.ucrtbase._putenv_s(name.encode("ascii"), os.environ[name].encode("utf-8"))
    ctypes.windll.kernel32.SetEnvironmentVariableW(name, os.environ[name])  # type: ignore[attr-defined]
