"""A lock as a Dockerfile or an Apptainer definition. Both run the shell steps of templates/export/steps.sh.j2."""

import json
import os
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from packaging.version import Version

from envgen.export.subject import Exported, Subject
from envgen.lock.graph import dependencies_first, reached
from envgen.lock.lockfile import MAIN, Locked
from envgen.model import seal, wheel
from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.packages import BUILDER
from envgen.model.records import frozen
from envgen.model.tables import read_toml
from envgen.model.text import listed, stored_command_line
from envgen.model.tried import PROJECT_DIRECTORY
from envgen.project.folder import LOCK
from envgen.project.gpu_stack import is_of_the_stack
from envgen.project.header import promised_driver
from envgen.project.templating import render

PROJECT = "/opt/project"  # Where the recipes have the directory that they are built in.
# A layer is one argument of `sh -c`, which Linux limits to 128 KiB.
MOST_PACKAGES = 200

Kind = Literal["conda", "wheels", "sources", "kernels"]
CHANNEL = "conda-forge"


@frozen()
class Layer:
    title: str
    kind: Kind
    packages: Sequence[Locked]

    @property
    def secrets(self) -> list[str]:
        return secrets_in(*(package.url for package in self.packages))


def dockerfile(subject: Subject) -> Exported:
    return _recipe(subject, "docker", "export/Dockerfile.j2", "Dockerfile")


def apptainer_definition(subject: Subject) -> Exported:
    return _recipe(subject, "apptainer", "export/apptainer.def.j2", "apptainer.def")


def _recipe(subject: Subject, kind: str, template: str, usual_name: str) -> Exported:
    base, layers = _base_image(subject), list(layers_of(subject))
    _require_reachable(layers)
    _require_compilable(subject)
    editables = subject.editables(["", *subject.groups])
    context = _context(subject, list(editables))
    folder = _within(context, subject.folder.path)
    micromamba = _micromamba(subject)
    secrets = sorted({*secrets_in(micromamba.url), *(name for layer in layers for name in layer.secrets)})
    groups = [word for group in subject.groups for word in ("--group", group)]
    text = render(
        template,
        name=subject.folder.environment_name,
        stack=subject.header.stack.in_words(subject.matrix),
        driver=promised_driver(subject.folder.environment or ""),
        file=subject.output.name if subject.output else usual_name,
        context=subject.way_to(context),
        again=stored_command_line("envgen", "export", folder, "--format", kind, *groups),
        base=base,
        processor=subject.platform.processors[-1],  # Its other name, which is the one that images go by.
        micromamba=Layer("micromamba, which installs conda's packages", "conda", [micromamba]),
        uv=version("uv"),
        layers=[layer for layer in layers if layer.kind != "kernels"],
        kernel_layers=[layer for layer in layers if layer.kind == "kernels"],  # The runtime wheel has their builder.
        builder=BUILDER,
        secrets=secrets,
        folder=folder,
        lock=f"{folder}/{LOCK}",
        lock_checksum=seal.checksum(subject.folder.lock or ""),
        wheel=f"{folder}/{wheel.PATTERN}",
        wheel_record=subject.header.wheel,
        editables={
            _within(context, directory): package.kernels if subject.header.compiles(package) else ""
            for directory, package in editables.items()
        },
        variables=_variables(subject, context),
        word=shell_word,
        address=shell_address,
        quoted=docker_text,
        one_command=one_command,
    )
    return Exported(text, list(_remarks(secrets)))


def _base_image(subject: Subject) -> str:
    platform, request = subject.platform, subject.header.request
    if not platform.has_glibc:
        message = f"A container runs Linux, and {subject.folder.path} is for {platform}."
        fix = f"Export a folder that was made with --platform {subject.matrix.default_platform}."
        raise EnvgenError(ProjectCode.NOT_EXPORTABLE, message, fix)
    bases: dict[str, str] = read_toml(Path(__file__).with_name("bases.toml"))
    needed = request.pin("glibc") or subject.matrix.defaults.glibc
    for glibc, image in bases.items():
        if needed <= Version(glibc):
            return image
    message = f"{subject.folder.path} was locked for glibc {needed}, and no base image that envgen knows has that."
    raise EnvgenError(ProjectCode.NOT_EXPORTABLE, message, f"Make it again with --glibc {min(bases, key=Version)}.")


def _require_reachable(layers: list[Layer]) -> None:
    """A build sees neither this machine's disk nor its SSH keys."""
    for package in (package for layer in layers for package in layer.packages):
        if not package.url.removeprefix("git+").startswith(("https://", "http://")):
            message = f"A container's build cannot fetch {package.name} from {package.url}."
            fix = "Name it by an https address. A login goes in as ${VARIABLE}, and is not saved in the image."
            raise EnvgenError(ProjectCode.NOT_EXPORTABLE, message, fix)


def _require_compilable(subject: Subject) -> None:
    toolchain = subject.header.toolchain
    if toolchain and not toolchain.locked:
        message = f"{subject.folder.path} compiles CUDA code, and the nvcc of CUDA {toolchain.cuda} is not in its lock."
        raise EnvgenError(ProjectCode.NOT_EXPORTABLE, message, "Make the folder with a later --torch.")
    if checkouts := [package.name for package in subject.compiled if package.is_checkout]:
        message = f"A recipe cannot compile the CUDA code of {listed(checkouts)} from a git address."
        raise EnvgenError(
            ProjectCode.NOT_EXPORTABLE, message, "Clone it into the project, and give it with --editable."
        )


def _variables(subject: Subject, context: Path) -> list[tuple[str, str]]:
    base = subject.header.base_of(subject.folder.path).resolve()
    project = posixpath.normpath(
        posixpath.join(PROJECT, _within(context, base) if base.is_relative_to(context) else ".")
    )
    return [(name, value.replace(PROJECT_DIRECTORY, project)) for name, value in subject.header.request.variables]


def _context(subject: Subject, editables: list[Path]) -> Path:
    """The directory that a build copies from: the working directory, if it holds the folder."""
    folder, here = subject.folder.path.resolve(), Path.cwd()
    return Path(os.path.commonpath([here if folder.is_relative_to(here) else folder, *editables]))


def _within(context: Path, path: Path) -> str:
    way = path.resolve().relative_to(context).as_posix()
    if set(way) & set("\"'\\$`*?[]{}") or not way.isprintable():
        message = f"A recipe cannot copy from {way!r}, because its builder would read a part of that name as a pattern."
        raise EnvgenError(ProjectCode.NOT_EXPORTABLE, message, "Give the directory a simpler name.")
    return way


def _micromamba(subject: Subject) -> Locked:
    """The build that envgen is tested with, from where the lock has its packages of conda-forge."""
    packages = sorted(subject.packages("conda", [MAIN]), key=lambda package: package.name != "python")
    origin = next((package for package in packages if f"/{CHANNEL}/" in package.url), packages[0])
    release = tested_release(subject.platform.name)
    url = f"{origin.url.rsplit('/', 2)[0]}/{release.path}"
    return Locked(manager="conda", name="micromamba", version=release.version, url=url, sha256=release.sha256)


def _remarks(secrets: list[str]) -> Iterator[Finding]:
    if secrets:
        message = f"The build needs {listed(secrets)} as secrets. The recipe's first lines say how to pass them."
        yield Finding(ProjectCode.NEEDS_SECRETS, "note", message)


# Text on its way into a recipe.


def shell_word(text: str) -> str:
    """One word that the shell takes as it is. Apptainer would take {{ for the start of a build argument."""
    return re.sub(r"\{(?=\{)", "{''", shlex.quote(text))


def shell_address(url: str) -> str:
    """As `shell_word`, but the shell fills in each ${VARIABLE}."""
    if not secrets_in(url):
        return shell_word(url)
    escaped = re.sub(r'["`\\]|\$(?!\{\w+\})', r"\\\g<0>", url)
    return '"' + re.sub(r"\{(?=\{)", '{""', escaped) + '"'


def docker_text(text: str) -> str:
    """The value of an ENV or a LABEL."""
    return json.dumps(text, ensure_ascii=False).replace("$", "\\$")


def one_command(script: str) -> str:
    """The lines of a script as one command for RUN. Lines that end in a backslash go on already."""
    return re.sub(r"(?<!\\)\n", "; \\\\\n", script.strip())


# The order in which a container gets the packages. What seldom changes comes first, and so stays cached.


def secrets_in(*addresses: str) -> list[str]:
    return sorted(set(re.findall(r"\$\{(\w+)\}", " ".join(addresses))))


def layers_of(subject: Subject) -> Iterator[Layer]:
    matrix, categories = subject.matrix, [MAIN, *subject.groups]
    conda, pip = subject.packages("conda", categories), subject.packages("pip", categories)
    roots = ["pip", *(package.name for package in conda if is_of_the_stack(matrix, package.name))]
    first = reached(conda, roots)
    wheels = [package for package in pip if not (package.is_source or package.is_checkout)]
    large = [package for package in wheels if is_of_the_stack(matrix, package.name)]

    compiled = subject.compiled
    parts: list[tuple[str, Kind, list[Locked]]] = [
        ("Python and the GPU stack, from conda", "conda", dependencies_first(first)),
        ("The GPU stack's wheels", "wheels", large),
        ("The other conda packages", "conda", dependencies_first(one for one in conda if one not in first)),
        ("The other wheels", "wheels", [one for one in wheels if one not in large]),
        ("What must be built", "sources", [one for one in pip if one not in wheels and one not in compiled]),
        ("What has CUDA code to compile", "kernels", compiled),
    ]
    for title, kind, packages in parts:
        for start in range(0, len(packages), MOST_PACKAGES):
            yield Layer(title, kind, packages[start : start + MOST_PACKAGES])


# The build of micromamba with which a recipe installs conda's packages.


@frozen(kw_only=True)
class MicromambaBuild:
    """The tested build for one platform."""

    version: str
    path: str  # Of its archive, within the channel.
    sha256: str


def tested_release(platform: str) -> MicromambaBuild:
    facts = read_toml(Path(__file__).with_name("micromamba.toml"))
    return MicromambaBuild(
        version=facts["version"],
        path=f"{platform}/micromamba-{facts['version']}-{facts['build']}.tar.bz2",
        sha256=facts["sha256"][platform],
    )
