"""What the TOML and JSON formats share: parsing, and packages that are written as `name = version`."""

import json
import re
from typing import Any

import tomli
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from envgen.host.indexes import is_public
from envgen.model.findings import Evidence
from envgen.model.versions import requirement_name
from envgen.sources.document import Document
from envgen.sources.entries import MAX_LINE
from envgen.sources.listing import Address

Table = dict[str, Any]

MAX_KEY_PARTS = 50
# Keys that Poetry and Pipenv allow beside `markers`.
_MARKER_KEYS = ("sys_platform", "platform_system", "platform_machine", "os_name", "python_version")


def parse_toml(document: Document) -> Table:
    # The parser's memory grows with the square of a key's length.
    if long_key := re.search(rf"(\.[ \t]*(?:[\w-]+|\"[^\"\n]*\"|'[^'\n]*')[ \t]*){{{MAX_KEY_PARTS}}}", document.text):
        raise document.mistake(f"a key has more than {MAX_KEY_PARTS} parts", document.line_at(long_key.start()))
    try:
        return tomli.loads(document.text)
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise document.mistake(f"not valid TOML: {error}") from None


def parse_json(document: Document) -> Table:
    try:
        return table_at(json.loads(document.text))
    except (ValueError, RecursionError) as error:
        raise document.mistake(f"not valid JSON: {error}") from None


def table_at(value: object, *keys: str) -> Table:
    """The table under the keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    """A list, or the one value that stands where a list should."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _is_pypi(index: str) -> bool:
    """By its address of today, or by its earlier one, which old Pipfiles have."""
    host = re.match(r"https?://([\w.-]+)/", index)
    return bool(host and (host[1].endswith(".python.org") or is_public(index)))


def add_index_of(document: Document, name: str, index: str, evidence: Evidence) -> None:
    """Records that a package may come only from one index, which is given by its address or by a name."""
    if index.lower() != "pypi" and not _is_pypi(index):
        document.add_address(Address("index", index, evidence, (requirement_name(name),), is_only_source=True))


def add_origin_of_file(document: Document, name: str, url: str, evidence: Evidence) -> None:
    """For a lock that gives only the address of each file. One outside a public index's layout may be private."""
    if url.startswith("http") and not re.search(r"/packages/\w\w/\w\w/\w{60}/", url):
        document.add_address(Address("address", url, evidence, (requirement_name(name),)))


def read_indexes(document: Document, sources: object) -> dict[str, str]:
    """Takes a list of tables with `name` and `url`. Returns their addresses by name."""
    addresses = {}
    for source in map(table_at, as_list(sources)):
        url = str(source.get("url", ""))
        addresses[str(source.get("name", ""))] = url or "pypi"
        # uv and Poetry ask an explicit index only for the packages that name it.
        is_explicit = source.get("explicit") or source.get("priority") == "explicit"
        if url and not is_explicit and not _is_pypi(url):
            document.add_address(Address("index", url, document.evidence_for(url)))
    return addresses


def read_named_packages(
    document: Document, packages: Table, heading: str, group: str = "", indexes: dict[str, str] | None = None
) -> None:
    """A table of pip's packages, as Poetry, Pipenv and pixi write it.

    `heading` tells where it starts, and `indexes` has the addresses of the indexes that a package may name.
    """
    document.refuse_past_limit(len(packages))
    position = document.locate(heading)
    for name, value in packages.items():
        position = document.locate(name, position)
        evidence = document.evidence_for(name, position)
        for variant in as_list(value):
            details = variant if isinstance(variant, dict) else {"version": variant}
            _read_package(document, name, details, evidence, "optional" if details.get("optional") else group)
            if index := str(details.get("source") or details.get("index") or ""):
                add_index_of(document, name, (indexes or {}).get(index, index), evidence)


def _read_package(document: Document, name: str, details: Table, evidence: Evidence, group: str) -> None:
    specifier = pip_specifier(str(details.get("version", "*")))
    if "path" in details:
        extras = ",".join(map(str, as_list(details.get("extras"))))
        document.add_location(f"{details['path']}[{extras}]".removesuffix("[]"), evidence, name, group)
        return
    if specifier is None:
        document.add(None, evidence)
        return
    if name == "python":
        document.add_python(specifier, evidence)
        return
    text = name
    if details.get("extras"):
        text += f"[{','.join(map(str, as_list(details['extras'])))}]"
    address = _address(details)
    text += f" @ {address} " if address else specifier
    if marker := _marker(details):
        text += f"; {marker}"
    document.add_pip(text.strip(), evidence, group)


def git_address(repository: str) -> str:
    """In pip's syntax, which lacks git's short form `git@host:path`."""
    return "git+" + re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", repository.removeprefix("git+"))


def _address(details: Table) -> str:
    if "git" not in details:
        return str(details.get("url") or details.get("file") or details.get("hg") or details.get("svn") or "")
    address = git_address(str(details["git"]))
    for key in ("rev", "ref", "tag", "branch"):
        if key in details:
            address += f"@{details[key]}"
            break
    if "subdirectory" in details:
        address += f"#subdirectory={details['subdirectory']}"
    return address


def _marker(details: Table) -> str:
    conditions = [f"{key} {details[key]}" for key in _MARKER_KEYS if key in details]
    if "markers" in details:
        conditions.append(f"({details['markers']})")
    if "platform" in details:
        conditions.append(f'sys_platform == "{details["platform"]}"')
    for clause in SpecifierSet(pip_specifier(str(details.get("python", "*"))) or ""):
        conditions.append(f'python_version {clause.operator} "{clause.version}"')
    return " and ".join(conditions)


def pip_specifier(constraint: str) -> str | None:
    """Poetry's `^1.2`, `~1.2` and `1.2` in pip's syntax. None where pip has no words for it."""
    if len(constraint) > MAX_LINE:
        return None
    # pip has no "or". The last alternative is the newest, and is right wherever it can be installed.
    constraint = constraint.rpartition("|")[2]
    clauses = []
    for operator, version in re.findall(r"([\^~<>=!]*)\s*([^\s,^~<>=!]+)", constraint):
        if version == "*":
            continue
        if operator in ("^", "~") and (numbers := re.match(r"\d{1,9}(\.\d{1,9})*", version)):
            clauses += [f">={version.partition('+')[0]}", f"<{_ceiling(operator, numbers[0])}"]
        else:
            clauses.append(f"{'==' if operator in ('', '=') else operator}{version}")
    try:
        SpecifierSet(",".join(clauses))
    except InvalidSpecifier:
        return None
    return ",".join(clauses)


def _ceiling(operator: str, version: str) -> str:
    """`^` keeps the first number that is not zero, and `~` keeps the minor."""
    parts = [int(part) for part in version.split(".")]
    kept = min(1, len(parts) - 1)
    if operator == "^":
        kept = next((index for index, part in enumerate(parts) if part), len(parts) - 1)
    return ".".join(map(str, [*parts[:kept], parts[kept] + 1]))
