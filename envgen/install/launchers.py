"""Makes the commands of pip packages start on old Pythons on Windows.

uv writes each command as an .exe that only Python 3.8 and later can read. pip's kind, from distlib, suits them all.
"""

from collections.abc import Collection
from importlib.metadata import PathDistribution

from packaging.version import Version

from envgen.install.inventory import Inventory

OLDEST_PYTHON_OF_UV = Version("3.8")
# Each group of entry points, with the Python that runs it.
PYTHONS = {"console_scripts": "python.exe", "gui_scripts": "pythonw.exe"}


def replace_uv_launchers(inventory: Inventory, names: Collection[str]) -> None:
    """For the pip packages of those names, where the environment needs it."""
    prefix = inventory.prefix
    if not (prefix / "python.exe").exists() or Version(inventory.conda["python"].version) >= OLDEST_PYTHON_OF_UV:
        return
    from distlib.scripts import ScriptMaker

    for package in inventory.pip:
        if package.name not in names:
            continue
        for entry in PathDistribution(prefix / package.metadata).entry_points:
            launcher = prefix / "Scripts" / f"{entry.name}.exe"
            if entry.group not in PYTHONS or f"Scripts/{launcher.name}" not in package.files:
                continue
            maker = ScriptMaker(None, str(launcher.parent))
            # distlib takes a Python that it is given as it is, so the quotes are ours to add.
            maker.executable = f'"{prefix / PYTHONS[entry.group]}"'
            maker.variants = {""}  # No second command with Python's version in its name.
            maker.clobber = True
            maker.make(f"{entry.name} = {entry.module}:{entry.attr}", {"gui": entry.group == "gui_scripts"})
            package.record.touch()  # A file that is newer than its package's record counts as edited.
