"""A team's own templates: which there are, and what they may be called."""

import os
import re
from dataclasses import field
from pathlib import Path

from envgen.host.files import NOT_UTF_8, UNREADABLE, read_text, refuse_conflict_markers
from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.records import frozen
from envgen.model.seal import digest

SUFFIX = ".j2"
PART = "_"  # Starts the name of a template or a folder that is only there for others to include.
_FILE_NAME = re.compile(r"\w([\w.+-]*\w)?")
_ENVGENS_OWN = re.compile(r"conda-lock\.yml|environment\.yml|.*\.whl", re.IGNORECASE)
EXTENDABLE = "environment.yml"


@frozen(kw_only=True)
class Templates:
    directory: Path = Path()
    sources: dict[str, str] = field(default_factory=dict)  # By their paths in the directory, with forward slashes.
    digest: str = ""  # Of the sources, and of the output's path, which they may mention.
    findings: tuple[Finding, ...] = ()

    @property
    def files(self) -> list[str]:
        """The names of the files that they write."""
        return [name.removesuffix(SUFFIX) for name in self.sources if not _is_part(name)]


def is_added_name(name: str) -> bool:
    """Whether a template may add a file of this name to a generated folder, on any system."""
    return bool(_FILE_NAME.fullmatch(name)) and not _ENVGENS_OWN.fullmatch(name)


def read_templates(directory: Path, output: Path) -> Templates:
    """Those in `directory`, for the folders under `output`. Warns of each file there that has no effect."""
    if not directory.is_dir():
        raise EnvgenError(ProjectCode.BAD_TEMPLATE, f"The manifest's templates, {directory}, is not a folder.")
    if output.resolve().is_relative_to(directory.resolve()):
        message = f"The manifest's templates, {directory}, would include the generated folders too."
        raise EnvgenError(ProjectCode.BAD_TEMPLATE, message, "Give the templates a folder of their own.")
    sources, findings = {}, []
    for path in sorted(directory.rglob("*"), key=Path.as_posix):
        name = path.relative_to(directory).as_posix()
        if path.is_dir() or name.startswith(".") or "/." in name or name.endswith("~"):
            continue
        if name.endswith(SUFFIX):
            sources[name] = _source(path, directory)
        elif not _is_part(name):
            message = f"{path} is left out, because its name does not end in {SUFFIX}."
            findings.append(Finding(ProjectCode.BAD_TEMPLATE, "warning", message))
    summary = digest([sources, Path(os.path.relpath(output, directory)).as_posix()])[:16]
    templates = Templates(directory=directory, sources=sources, digest=summary, findings=tuple(findings))
    _check_names(templates)
    return templates


def _is_part(name: str) -> bool:
    return any(part.startswith(PART) for part in name.split("/"))


def _source(path: Path, directory: Path) -> str:
    if not path.resolve().is_relative_to(directory.resolve()):
        # It could copy any file of this machine into one that gets committed.
        raise EnvgenError(ProjectCode.BAD_TEMPLATE, f"{path} is a link that leads out of {directory}.")
    text = read_text(path)
    refuse_conflict_markers(path, text)
    if UNREADABLE in text:
        line = text.count("\n", 0, text.index(UNREADABLE)) + 1
        raise EnvgenError(ProjectCode.BAD_TEMPLATE, f"{path}, line {line}: {NOT_UTF_8}")
    return text


def _check_names(templates: Templates) -> None:
    taken = set()
    for name in templates.files:
        if "/" in name:
            problem = f"a generated folder has no subfolders. Move it up, or start its name with {PART} to include it."
        elif name.lower() in taken:
            problem = "its name differs from another only by case, so they would collide on Windows and macOS."
        elif not (name == EXTENDABLE or is_added_name(name)):
            problem = f"{name!r} is envgen's own file, or no plain name. Use letters, digits, - _ and ."
        else:
            taken.add(name.lower())
            continue
        raise EnvgenError(ProjectCode.BAD_TEMPLATE, f"{templates.directory / (name + SUFFIX)}: {problem}")
