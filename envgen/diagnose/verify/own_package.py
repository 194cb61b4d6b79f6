"""A project that is meant to be installed, and is not. Python finds its package only for the scripts beside that."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from envgen.diagnose.verify.import_time import Import
from envgen.diagnose.verify.own_code import OwnCode, python_path
from envgen.diagnose.verify.probing import Probe
from envgen.model.codes import VerifyCode
from envgen.model.findings import Finding
from envgen.project.from_source.convert import HOW_TO_INSTALL_ITSELF

SHOWN_PLACES = 3


def uninstalled_packages(probe: Probe, own: OwnCode, imports: Sequence[Import]) -> Iterator[Finding]:
    """`imports` are those of the project's own modules."""
    if not _is_installable(own):
        return
    by_package: dict[str, list[Import]] = defaultdict(list)
    for item in imports:
        if not item.module.startswith("."):
            by_package[item.module.partition(".")[0]].append(item)
    stranded = {package: found for package, its in by_package.items() if (found := _out_of_reach(own, package, its))}
    if not stranded:
        return
    for package in probe.run("absent", {"modules": list(stranded)}).steps.get("absent", {}).get("modules", ()):
        message = f"The project's own package, {package}, is not installed. Run as scripts, these files cannot find it."
        places = {item.evidence.file: item.evidence for item in reversed(stranded[package])}
        shown = tuple(places[file] for file in sorted(places)[:SHOWN_PLACES])
        yield Finding(VerifyCode.OWN_MODULE_MISSING, "warning", message, HOW_TO_INSTALL_ITSELF, shown)


def _is_installable(own: OwnCode) -> bool:
    """A pyproject.toml may hold only the settings of tools."""
    tables = ("[project]", "[build-system]")
    return (own.root / "setup.py").is_file() or any(one in own.text_of(own.root / "pyproject.toml") for one in tables)


def _out_of_reach(own: OwnCode, package: str, imports: Sequence[Import]) -> list[Import]:
    """Those of one package's imports that may stand in a script in another directory."""
    home = next((home for home in (own.root, own.root / "src") if (home / package / "__init__.py").is_file()), None)
    if not home or home.resolve() in python_path():
        return []
    files = {item: Path(item.evidence.file) for item in imports}
    is_run_from_home = any(file.parent == home for file in files.values())
    found = []
    for item, file in files.items():
        is_library = is_run_from_home and file.is_relative_to(home / package)
        if own.homes(item.dotted, file) == [home] and file.parent != home and not is_library:
            found.append(item)
    return [item for item in found if "sys.path" not in own.text_of(files[item])]
