"""Installs a package of the project's own, so that Python runs its code from its directory.

Where the package cannot make an editable wheel, envgen makes one, so that it has the same records as any other.
"""

import tempfile
from collections.abc import Callable
from email import message_from_bytes
from pathlib import Path

from envgen.host.build_environment import build_environment
from envgen.host.process import python_of, run
from envgen.install import pip_half
from envgen.install.activation import activated
from envgen.install.progress import Progress
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.packages import Editable
from envgen.model.versions import version_or_none
from envgen.model.wheel import Wheel, build_wheel
from envgen.runtime.build_checkout import C_SUFFIXES, files_in

# setuptools comes first, because a setup.py that uses distutils has no egg_info without it.
_RUN_SETUP = "import runpy, setuptools; runpy.run_path('setup.py', run_name='__main__')"


def install(prefix: Path, package: Editable, directory: Path, progress: Progress, *, offline: bool) -> list[Finding]:
    def install_own_wheel(make: Callable[[Path], Wheel]) -> None:
        with tempfile.TemporaryDirectory(prefix="envgen-") as scratch:
            wheel = make(Path(scratch))
            Path(scratch, wheel.file).write_bytes(wheel.data)
            pip_half.install_built(prefix, Path(scratch, wheel.file), directory, progress)

    try:
        pip_half.install_editable(prefix, str(directory), progress, offline=offline)
    except EnvgenError as error:
        if "has no attribute 'build_editable'" in error.finding.message and (directory / "setup.py").is_file():
            install_own_wheel(lambda scratch: _as_setup_py_develop(prefix, directory, scratch))
            return []
        # `make --from` adds such a package unasked. Its Python code is of use even if its packaging is broken.
        if not (package.no_deps and package.name) or _has_code_to_compile(directory):
            raise
        install_own_wheel(lambda _: _only_its_path(package.name, directory))
        message = f"{package.name} can be imported, but it has no commands and no version: {error.finding.message}"
        return [Finding(InstallCode.TOOL_FAILED, "warning", message)]
    return []


def _has_code_to_compile(directory: Path) -> bool:
    return any(file.endswith((*C_SUFFIXES, ".rs", ".f90")) for file in files_in(str(directory)))


def _only_its_path(name: str, directory: Path) -> Wheel:
    home = directory / "src" if (directory / "src").is_dir() else directory
    return build_wheel(name.replace(".", "_"), "0", _path_file(name, [str(home)]))


def _path_file(name: str, homes: list[str]) -> dict[str, str]:
    """A line of code, because Python reads a plain path in the system's code page."""
    return {f"__editable__.{name}.pth": f"import sys; sys.path.extend({homes!a})\n"}


def _as_setup_py_develop(prefix: Path, directory: Path, scratch: Path) -> Wheel:
    """For a setuptools that is too old for editable wheels, as on Python 3.6."""
    command: list[str | Path] = [python_of(prefix), "-c", _RUN_SETUP, "egg_info", "--egg-base", scratch]
    command += ["build_ext", "--inplace", "--build-temp", scratch, "--build-lib", scratch]
    variables = activated(prefix, build_environment())
    run(command, f"{directory} could not be built.", env=variables, cwd=directory)

    (info,) = scratch.glob("*.egg-info")
    metadata = message_from_bytes((info / "PKG-INFO").read_bytes())
    name = info.stem.replace(".", "_")
    version = str(version_or_none(metadata["Version"]) or 0)
    files = _path_file(name, _homes(directory, info))
    if (entry_points := info / "entry_points.txt").exists():
        files[f"{name}-{version}.dist-info/entry_points.txt"] = entry_points.read_text(encoding="utf-8")
    return build_wheel(name, version, files)


def _homes(directory: Path, info: Path) -> list[str]:
    """The folders from which its top-level packages and modules are imported, such as src/."""
    tops = (info / "top_level.txt").read_text(encoding="utf-8").split()
    sources = (info / "SOURCES.txt").read_text(encoding="utf-8", errors="replace").splitlines()
    homes = set()
    for top in tops:
        starts = [Path(file) for file in sources if f"/{file}".endswith((f"/{top}/__init__.py", f"/{top}.py"))]
        places = [start.parent.parent if start.stem == "__init__" else start.parent for start in starts]
        homes.add(min(places, key=lambda place: len(place.parts), default=Path()))
    return sorted(str(directory / home) for home in homes or [Path()])
