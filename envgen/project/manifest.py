"""Reads envgen.toml: a team's machines, pins, extra packages and own matrix entries."""

import re
from dataclasses import field, fields
from pathlib import Path
from typing import Any

import tomli

from envgen.facts.cards import NO_CARD, capabilities_of
from envgen.facts.matrix import Matrix, load_matrix
from envgen.facts.overrides import matrix_with
from envgen.frameworks import FRAMEWORKS
from envgen.host.files import NOT_UTF_8, UNREADABLE, read_pasted, refuse_conflict_markers
from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError
from envgen.model.records import table
from envgen.model.seal import digest
from envgen.model.tables import REST, TableError, convert
from envgen.resolve.fleet import folder_key
from envgen.resolve.request import KEYS, Group, Request, values_of
from envgen.resolve.values import NO_DATE, check_group_name, check_variable, clean_value, platform_problem

FILE = "envgen.toml"
FORMAT = 1
Place = tuple[str | int, ...]


_HARDWARE_KEYS = ("platform", "driver", "wsl", "glibc")
_MACHINE_KEYS = (*_HARDWARE_KEYS, *FRAMEWORKS, "conda", "pip")
_ENVIRONMENT_KEYS = tuple(key for key in KEYS if key not in (*_HARDWARE_KEYS, "gpus", "name"))


@table
class _Machine:
    gpu: tuple[str, ...]
    settings: dict[str, object] = field(metadata=REST)


@table
class _Environment:
    machines: tuple[_Machine, ...] = ()
    settings: dict[str, object] = field(metadata=REST)


@table
class _Document(_Environment):
    format: int = FORMAT
    name: str | None = None
    output: str = "generated"
    templates: str = ""
    environments: dict[str, _Environment] = field(default_factory=dict)
    matrix: dict[str, object] = field(default_factory=dict)


@table
class Project:
    """What the working directory holds. Without a manifest, just envgen's own matrix."""

    matrix: Matrix
    overrides: str = ""
    directory: Path = Path()
    is_named: bool = False  # The manifest has a `name`, which starts the name of each folder.
    output: Path = Path("generated")
    templates: Path | None = None  # The folder of the team's own.
    # A request for each machine of each environment. Machines with pins of their own count as another environment.
    environments: list[list[Request]] | None = None


def load_project(path: Path = Path(FILE)) -> Project:
    if not path.exists():
        return Project(matrix=load_matrix())
    return parse_project(read_pasted(path), path)


def parse_project(text: str, path: Path) -> Project:
    """The project of a manifest that holds `text`, or that is about to."""
    refuse_conflict_markers(path, text)
    try:
        # As text, python = 3.10 stays 3.10.
        parsed = tomli.loads(text, parse_float=str)
        _refuse_unreadable_text(parsed, ())
        if parsed.get("format", FORMAT) not in (FORMAT, str(FORMAT)):
            raise TableError(("format",), f"this envgen reads format {FORMAT}. Update envgen.")
        document = convert(parsed, _Document)
        matrix = matrix_with(document.matrix) if document.matrix else load_matrix()
        environments = _environments(matrix, document)
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise EnvgenError(ProjectCode.BAD_MANIFEST, f"{path} is not valid TOML: {error}") from None
    except TableError as error:
        line = _line_of(text, error.path)
        raise EnvgenError(ProjectCode.BAD_MANIFEST, f"{path}{f', line {line}' if line else ''}: {error}") from None
    return Project(
        matrix=matrix,
        overrides=digest(document.matrix)[:16] if document.matrix else "",
        directory=path.parent,
        is_named=bool(document.name),
        output=path.parent / document.output.replace("\\", "/"),
        templates=path.parent / document.templates.replace("\\", "/") if document.templates else None,
        environments=environments,
    )


def _refuse_unreadable_text(value: object, place: Place) -> None:
    """Bytes that are not UTF-8 do no harm in a comment. In a key or a value they would change what was meant."""
    if isinstance(value, str) and UNREADABLE in value:
        raise TableError(place, NOT_UTF_8)
    if isinstance(value, list):
        for index, item in enumerate(value):
            _refuse_unreadable_text(item, (*place, index))
    if isinstance(value, dict):
        for key, item in value.items():
            _refuse_unreadable_text(key, (*place, key))
            _refuse_unreadable_text(item, (*place, key))


def _environments(matrix: Matrix, document: _Document) -> list[list[Request]]:
    """The top level is an environment itself, or else the defaults of the named ones."""
    shared = _settings(matrix, document, ())
    if not document.environments:
        name = document.name and _cleaned(matrix, "name", document.name, ("name",))
        return _machines(matrix, Request(name=name).having(shared), document.machines, ())
    if document.name:
        raise TableError(("name",), "named environments take their names from [environments.NAME]. Remove this key.")
    environments, seen = [], set()
    for name, environment in document.environments.items():
        place = ("environments", name)
        if name.strip().lower() in seen:
            raise TableError(place, "differs from another environment only by case, so their folders would collide.")
        seen.add(name.strip().lower())
        own = _settings(matrix, environment, place)
        request = Request(name=_cleaned(matrix, "name", name, place)).having(_joined(shared, own))
        machines = environment.machines or document.machines
        environments += _machines(matrix, request, machines, place if environment.machines else ())
    return environments


def _joined(shared: Any, own: Any) -> Any:
    """Lists and tables add to those that are shared. Any other value replaces the shared one."""
    if isinstance(own, tuple):
        return tuple(dict.fromkeys((*shared, *own)))
    if isinstance(own, Group):
        return Group(**_joined(vars(shared), vars(own)))
    if isinstance(own, dict):
        return shared | {key: _joined(shared[key], value) if key in shared else value for key, value in own.items()}
    return own


def _machines(matrix: Matrix, request: Request, machines: tuple[_Machine, ...], place: Place) -> list[list[Request]]:
    """Their requests, in one list for each set of pins."""
    by_pins: dict[object, list[Request]] = {}
    pins_of_folder: dict[object, object] = {}
    for index, machine in enumerate(machines):
        own_place = (*place, "machines", index)
        settings = {"platform": matrix.defaults.platform} | _settings(matrix, machine, own_place)
        for gpu in _cleaned(matrix, "gpus", machine.gpu, (*own_place, "gpu")):
            own = request.having(_joined(request.given(), {**settings, "gpus": (gpu,)}))
            try:
                capabilities_of(matrix, gpu)
            except EnvgenError as error:
                choices = re.sub(r"envgen make --gpu \"?([^\"\n]*)\"?", r'gpu = "\1"', error.finding.fix)
                raise TableError((*own_place, "gpu"), f"{error}\n{choices}".strip()) from None
            if problem := platform_problem(matrix, own):
                raise TableError((*own_place, "platform"), f'{problem} Write gpu = "{NO_CARD}".')
            if pins_of_folder.setdefault(folder_key(matrix, own), own.frameworks) != own.frameworks:
                problem = "an earlier machine has the same architecture and platform, so they share a folder."
                raise TableError(
                    own_place, f"{problem} Give both the same pins, or separate them with [environments.NAME]."
                )
            by_pins.setdefault(own.frameworks, []).append(own)
    return list(by_pins.values()) or [[]]


def _settings(matrix: Matrix, given: _Machine | _Environment, place: Place) -> dict[str, Any]:
    keys = _MACHINE_KEYS if isinstance(given, _Machine) else _ENVIRONMENT_KEYS
    # A misspelt key may also be meant for one of the table's own.
    own_keys = [entry.name for entry in fields(given) if not entry.metadata]
    # A key may be spelt as its option is: as-of.
    spelt = {key.replace("-", "_"): value for key, value in given.settings.items()}
    values = values_of(spelt, [*keys, *own_keys], *place)
    settings = {
        key: _cleaned(matrix, key, value, (*place, key)) for key, value in values.items() if value not in ((), "")
    }
    if settings.get("as_of") == NO_DATE:
        settings["as_of"] = None
    return settings


def _cleaned(matrix: Matrix, key: str, value: Any, place: Place) -> Any:
    if isinstance(value, tuple):
        return tuple(dict.fromkeys(_cleaned(matrix, key, item, (*place, index)) for index, item in enumerate(value)))
    if isinstance(value, Group):
        return Group(**{key: _cleaned(matrix, key, items, (*place, key)) for key, items in vars(value).items()})
    if isinstance(value, dict):
        return {name: _cleaned_entry(matrix, key, name, item, (*place, name)) for name, item in value.items()}
    try:
        return clean_value(matrix, key, value) if isinstance(value, str) else value
    except ValueError as error:
        raise TableError(place, str(error)) from None


def _cleaned_entry(matrix: Matrix, key: str, name: str, value: Group | str, place: Place) -> Group | str:
    """One group or one variable."""
    try:
        if isinstance(value, str):
            check_variable(name, value)
            return value
        check_group_name(name)
    except ValueError as error:
        raise TableError(place, str(error)) from None
    cleaned: Group = _cleaned(matrix, key, value, place)
    return cleaned


def _line_of(text: str, place: Place) -> int | None:
    """tomli keeps no positions, so this follows the keys through the text."""
    text, position = re.sub(r"(?m)^\s*?#.*$", lambda match: re.sub(r"[^\n]", " ", match[0]), text), None
    for previous, part in zip((None, *place), place, strict=False):
        if isinstance(part, str):
            match = re.compile(rf"(?<![\w-]){re.escape(part).replace('_', '[_-]')}[\"']?\s*[=.\]]").search(
                text, position or 0
            )
        elif previous == "machines":
            match = next(iter(list(re.compile(r"machines\s*]]|\{").finditer(text, position or 0))[part:]), None)
        else:
            continue
        if not match:
            return None
        position = match.start()
    return None if position is None else text.count("\n", 0, position) + 1
