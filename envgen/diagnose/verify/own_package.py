"""A project that is meant to be installed, and is not. Python finds its package only for the scripts beside that."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from envgen.diagnose.verify.import_time import Import
from envgen.diagnose.verify.own_code import OwnCode, python_path
from envgen.diagnose.verify.probing import Probe
from envgen.infer.convert import HOW_TO_INSTALL_ITSELF
from envgen.model.codes import VerifyCode
from envgen.model.findings import Finding

SHOWN_PLACES = 3


def uninstalled_packages(probe: Probe, own: OwnCode, imports: Sequence[Import]) -> Iterator[Finding]:
    """`imports` are those of the project's own modules."""
    if not _is_installable(own):
        return
    imported = {part for item in imports for part in item.dotted.split(".")} | {"__init__"}
    stranded: dict[str, list[Import]] = defaultdict(list)
    for item in imports:
        is_in_a_script = Path(item.evidence.file).stem not in imported
        if is_in_a_script and _is_out_of_reach(own, item):
            stranded[item.module.partition(".")[0]].append(item)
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


def _is_out_of_reach(own: OwnCode, item: Import) -> bool:
    """Whether it is of a package that an install would bring, and that Python does not find from its file."""
    package, file = item.module.partition(".")[0], Path(item.evidence.file)
    homes = own.homes(item.dotted, file) if package else []
    if homes not in ([own.root], [own.root / "src"]) or not (homes[0] / package / "__init__.py").is_file():
        return False
    return file.parent != homes[0] and homes[0].resolve() not in python_path() and "sys.path" not in own.text_of(file)
