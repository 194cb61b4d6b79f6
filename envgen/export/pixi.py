"""A lock as a pixi.toml in which every package is pinned, so that pixi solves to the same ones."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, urlsplit

import tomlkit

from envgen.export.subject import Exported, Subject
from envgen.lock.lockfile import MAIN, Locked
from envgen.model import wheel
from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.text import first_of, listed, stored_command_line
from envgen.project.templating import render

DEFAULT = "default"  # pixi's name for the environment that it uses unasked.
_NEVER = {"version": "*", "env-markers": "sys_platform == 'never'"}
_LOGIN = re.compile(r"(?<=://)[^/]*\$\{[^/]*@")

Table = dict[str, Any]


def pixi_manifest(subject: Subject) -> Exported:
    """Each group becomes a feature with an environment of its own. Those that are wanted join the default one too."""
    subject.require_nothing_compiled("pixi")
    request, runtime = subject.header.request, subject.folder.path / subject.header.wheel.file
    features = _feature_names([name for name, _ in request.groups])
    tables: dict[tuple[str, ...], Table] = {
        ("workspace",): {
            "name": subject.folder.environment_name,
            "channels": list(map(_address, subject.channels)),
            "platforms": [request.platform],
        },
        ("system-requirements",): _system(subject),
        ("activation", "env"): {name: _literal(subject, name, value) for name, value in request.portable_variables},
        ("pypi-options",): {"extra-index-urls": list(map(_address, request.indexes))} if request.indexes else {},
        ("pypi-options", "dependency-overrides"): _overrides(subject),
        ("dependencies",): _conda(subject, MAIN),
        ("pypi-dependencies",): _pip(subject, MAIN) | {wheel.DISTRIBUTION: {"path": subject.way_to(runtime)}},
    }
    environments = {DEFAULT: [features[group] for group in subject.groups]} if features else {}
    for group, feature in features.items():
        # pixi refuses an environment whose feature has no table.
        tables["feature", feature] = {"platforms": [request.platform]}
        tables["feature", feature, "dependencies"] = _conda(subject, group)
        tables["feature", feature, "pypi-dependencies"] = _pip(subject, group)
        environments[feature] = [feature]
    tables["environments",] = {name: {"features": own, "solve-group": DEFAULT} for name, own in environments.items()}

    body = "\n".join(_as_toml(path, table) for path, table in tables.items() if table)
    text = render("export/pixi.toml.j2", name=subject.folder.environment_name, body=body)
    return Exported(text, [*subject.unset_variables(), *_remarks(subject)])


def _as_toml(path: tuple[str, ...], table: Table) -> str:
    """One line for each package, as pixi itself writes them."""
    lines: Table = {}
    for key, value in table.items():
        lines[key] = value
        if isinstance(value, dict):
            lines[key] = tomlkit.inline_table()
            lines[key].update(value)
    return f"[{'.'.join(path)}]\n{tomlkit.dumps(lines)}"


def _feature_names(groups: list[str]) -> dict[str, str]:
    """pixi takes only small letters, digits and dashes."""
    names = {group: group.replace("_", "-") for group in groups}
    for group, name in names.items():
        if [DEFAULT, *names.values()].count(name) > 1:
            message = f"In pixi, the group {group} would be called {name}, and that name is taken."
            raise EnvgenError(ProjectCode.NOT_EXPORTABLE, message, "Give the group another name.")
    return names


def _system(subject: Subject) -> Table:
    """What the lock took for granted of a machine."""
    platform, cuda = subject.platform, subject.header.stack.cuda
    table = {}
    if any("__cuda" in package.depends for package in subject.folder.packages) and cuda:
        toolkit = subject.matrix.toolkit(cuda)
        table["cuda"] = str(toolkit.version if toolkit else cuda)
    if platform.has_glibc:
        table["libc"] = str(subject.header.request.pin("glibc") or subject.matrix.defaults.glibc)
        table["linux"] = platform.virtual["__linux"]
    if platform.macos:
        table["macos"] = str(platform.macos)
    return table


def _literal(subject: Subject, name: str, value: str) -> str:
    """pixi hands a value to the shell between double quotes, and escapes only those."""
    if subject.platform.markers["os_name"] == "posix":
        return re.sub(r"[\\$`]", r"\\\g<0>", value)
    if set(value) & set('%"$`'):
        message = f"pixi would let the shells of Windows read the value of {name} as more than text."
        raise EnvgenError(ProjectCode.NOT_EXPORTABLE, message, 'Take %, ", $ and ` out of it.')
    return value


def _overrides(subject: Subject) -> Table:
    """A package that requires a framework under another of its names must not bring a second copy."""
    from_pip = {package.name for package in subject.packages("pip", [MAIN])}
    frameworks = [subject.matrix.frameworks[name] for name in subject.header.stack.builds]
    return {name: _NEVER for facts in frameworks for name in facts.aliases if name not in from_pip}


def _conda(subject: Subject, category: str) -> Table:
    packages = subject.packages("conda", [category])
    return {package.name: {"version": f"=={package.version}", "build": package.build} for package in packages}


def _pip(subject: Subject, category: str) -> Table:
    table = {package.name: _pip_source(subject, package) for package in subject.packages("pip", [category])}
    for directory, package in subject.editables(["" if category == MAIN else category]).items():
        if subject.header.compiles(package):
            continue
        if not package.name:
            message = f"pixi needs the name of the package in {directory}, and only running its setup.py would tell."
            raise EnvgenError(ProjectCode.NOT_EXPORTABLE, message, "State the name there as plain text.")
        table[package.name] = {"path": subject.way_to(directory), "editable": True}
    return table


def _pip_source(subject: Subject, package: Locked) -> object:
    if not subject.needs_its_address(package):
        return f"=={package.version}"
    if not package.is_checkout:
        return {"url": _address(package.url)}
    address = urlsplit(_address(package.url).removeprefix("git+"))
    repository, _, commit = address._replace(fragment="").geturl().rpartition("@")
    inside = parse_qs(address.fragment).get("subdirectory")
    return {"git": repository, "rev": commit} | ({"subdirectory": inside[0]} if inside else {})


def _address(url: str) -> str:
    """pixi expands no ${VARIABLES}. It keeps logins apart, and adds conda's /t/TOKEN by itself."""
    address = re.sub(r"/t/\$\{\w+\}", "", _LOGIN.sub("", url))
    if "${" in address:
        raise EnvgenError(ProjectCode.NOT_EXPORTABLE, f"pixi cannot fill in the variable of {address}.")
    return address


def _remarks(subject: Subject) -> Iterator[Finding]:
    for directory, package in subject.editables(["", *subject.groups]).items():
        if subject.header.compiles(package):
            message = f"The file leaves out {package.name or package.path}, because pixi cannot compile its CUDA code."
            command = stored_command_line("pixi", "run", *package.build_command(subject.way_to(directory)))
            yield Finding(ProjectCode.NOT_EXPORTABLE, "warning", message, f"Afterwards, run: {command}")
    addresses = [*subject.channels, *subject.header.request.indexes, *(one.url for one in subject.folder.packages)]
    if hosts := sorted({urlsplit(url).hostname or url for url in addresses if "${" in url}):
        message = f"The file holds no login for {listed(hosts)}."
        yield Finding(ProjectCode.NEEDS_SECRETS, "note", message, "Use `pixi auth login`, or ~/.netrc.")
    if dated := [package.name for package in subject.folder.packages if package.tools_as_of]:
        message = f"pixi builds {first_of(dated)} with today's tools, where envgen takes those of their time."
        yield Finding(ProjectCode.NOT_EXPORTABLE, "warning", message)
