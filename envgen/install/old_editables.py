"""An editable package whose setuptools is too old to make an editable wheel, as on Python 3.6.

This does what `setup.py develop` did, but gives a wheel, so that the package has the same records as any other.
"""

from email import message_from_bytes
from pathlib import Path

from envgen.host.build_environment import build_environment
from envgen.host.process import python_of, run
from envgen.install.activation import activated
from envgen.model.versions import version_or_none
from envgen.model.wheel import build_wheel

# setuptools comes first, because a setup.py that uses distutils has no egg_info without it.
_RUN_SETUP = "import runpy, setuptools; runpy.run_path('setup.py', run_name='__main__')"


def is_needed(directory: Path, failure: str) -> bool:
    return "has no attribute 'build_editable'" in failure and (directory / "setup.py").is_file()


def editable_wheel(prefix: Path, directory: Path, scratch: Path) -> Path:
    command: list[str | Path] = [python_of(prefix), "-c", _RUN_SETUP, "egg_info", "--egg-base", scratch]
    command += ["build_ext", "--inplace", "--build-temp", scratch, "--build-lib", scratch]
    variables = activated(prefix, build_environment())
    run(command, f"{directory} could not be built.", env=variables, cwd=directory)

    (info,) = scratch.glob("*.egg-info")
    metadata = message_from_bytes((info / "PKG-INFO").read_bytes())
    name = info.stem.replace(".", "_")
    version = str(version_or_none(metadata["Version"]) or 0)
    homes = _homes(directory, info)
    # A line of code, because Python reads a plain path in the system's code page.
    files = {f"__editable__.{name}.pth": f"import sys; sys.path.extend({homes!a})\n"}
    if (entry_points := info / "entry_points.txt").exists():
        files[f"{name}-{version}.dist-info/entry_points.txt"] = entry_points.read_text(encoding="utf-8")
    wheel = build_wheel(name, version, files)
    (scratch / wheel.file).write_bytes(wheel.data)
    return scratch / wheel.file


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
