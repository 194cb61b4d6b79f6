"""Packages whose requirements are spelt as only old tools accept, such as gym 0.21's `>=3.` and Lightning's `>=1.8.*`.

uv refuses to install those. The lock has settled its requirements, so they can be corrected.
"""

import re
import zipfile
from pathlib import Path

from envgen.host.process import python_of, run
from envgen.host.uv import uv_access
from envgen.install.activation import activated
from envgen.install.download import Downloader
from envgen.install.progress import Progress
from envgen.install.wheel_cache import uv_settings
from envgen.lock.lockfile import Locked
from envgen.model.specs import as_valid_requirement
from envgen.model.wheel import record_line


def refused_in(said: str) -> str:
    """The package that uv has refused for this reason. Empty for any other failure."""
    match = re.search(r"Metadata for `([\w.-]+)` (\S+ )?could not be parsed", " ".join(said.split()))
    return match[1] if match else ""


def corrected_wheel(prefix: Path, package: Locked, scratch: Path, progress: Progress) -> Path:
    """A copy of its wheel in `scratch`."""
    file, corrected = scratch / Path(package.file).name, scratch / "corrected"
    Downloader(progress, lambda: None).download(package, file)
    wheel = _built(prefix, package, file, progress) if package.is_source else file
    corrected.mkdir()
    _copy_corrected(wheel, corrected / wheel.name)
    return corrected / wheel.name


def _built(prefix: Path, source: Locked, archive: Path, progress: Progress) -> Path:
    """With the tools of its date and that environment's Python."""
    output = archive.parent / "built"
    with uv_access() as access, progress.doing(f"uv: building {source.name}"):
        command = access.command("build", "--wheel", archive, "--out-dir", output, "--python", python_of(prefix))
        command += ["--exclude-newer", source.tools_as_of] if source.tools_as_of else []
        variables = activated(prefix, access.variables) | uv_settings()
        run(command, f"{source.name} could not be built.", env=variables, cwd=access.folder)
    return next(output.glob("*.whl"))


def _copy_corrected(wheel: Path, target: Path) -> None:
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(target, "w") as new:
        metadata = next(name for name in old.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
        record = metadata.replace("/METADATA", "/RECORD")
        text = old.read(metadata).decode(errors="replace")
        text = re.sub(r"(?m)(?<=^Requires-Dist: )[^\r\n]+", lambda line: as_valid_requirement(line[0]), text)
        others = [line for line in old.read(record).decode().splitlines() if not line.startswith(f"{metadata},")]
        replaced = {metadata: text, record: record_line(metadata, text) + "\n".join(others) + "\n"}
        for member in old.infolist():
            new.writestr(member, replaced.get(member.filename) or old.read(member))
