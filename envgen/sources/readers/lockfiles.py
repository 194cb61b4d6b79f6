"""The lockfiles of pip's world: poetry.lock, uv.lock, pdm.lock, pylock.toml and Pipfile.lock."""

from envgen.model.findings import Evidence
from envgen.sources.document import Document
from envgen.sources.readers.tables import (
    Table,
    add_index_of,
    as_list,
    git_address,
    parse_json,
    parse_toml,
    read_indexes,
    read_named_packages,
    table_at,
)

_MAIN_GROUPS = {"main", "default"}
_ORIGIN_KEYS = dict.fromkeys(["path", "editable", "virtual", "directory"], "path") | {
    "url": "address",
    "registry": "index",
    "index": "index",
}


def read_toml_lock(document: Document) -> None:
    root = parse_toml(document)
    document.listing.kind = "lock"
    packages = as_list(root.get("package") or root.get("packages"))
    document.refuse_past_limit(len(packages))
    position = 0
    for package in map(table_at, packages):
        name = str(package.get("name", ""))
        position = max(document.text.find(f'\nname = "{name}"', max(position - 1, 0)) + 1, position)
        evidence = document.evidence(document.line_at(position), f"{name} {package.get('version', '')}")
        _read_package(document, name, package, evidence)
    python = root.get("requires-python") or table_at(root, "metadata").get("python-versions")
    if python:
        key = "requires-python" if "requires-python" in root else "[metadata]"
        read_named_packages(document, {"python": python}, key)


def read_pipfile_lock(document: Document) -> None:
    root = parse_json(document)
    document.listing.kind = "lock"
    indexes = read_indexes(document, table_at(root, "_meta").get("sources"))
    read_named_packages(document, table_at(root, "default"), '"default"', "", indexes)
    read_named_packages(document, table_at(root, "develop"), '"develop"', "dev", indexes)
    if python := table_at(root, "_meta", "requires").get("python_version"):
        document.add_python(f"=={python}.*", document.evidence_for('"python_version"'))


def _read_package(document: Document, name: str, package: Table, evidence: Evidence) -> None:
    kind, location = _origin(package)
    if kind == "path":
        document.add_location(location, evidence, name, _group(package))
        return
    if kind == "index":
        add_index_of(document, name, location, evidence)
    text = f"{name} @ {location} " if kind == "address" else f"{name}=={package.get('version')}"
    if marker := _marker(package):
        text += f"; {marker}"
    document.add_pip(text.strip(), evidence, _group(package))


def _origin(package: Table) -> tuple[str, str]:
    """Whether a package is from a "path", an "address" or an "index", and which. Both are empty for the default."""
    source = table_at(package, "source")
    if kind := source.get("type"):  # Poetry
        url = str(source.get("url"))
        if kind == "git":
            return "address", f"{git_address(url)}@{source.get('resolved_reference')}"
        return {"legacy": "index", "url": "address"}.get(str(kind), "path"), url
    # uv has these keys under `source`, PDM in the package, and pylock.toml in a table for each kind.
    fields = package | table_at(package, "directory") | table_at(package, "archive") | source
    if vcs := table_at(package, "vcs"):
        return "address", f"{vcs.get('type')}+{vcs.get('url')}@{vcs.get('commit-id')}"
    if "git" in fields:
        address, _, commit = str(fields["git"]).partition("#")  # uv writes ADDRESS?rev=NAME#COMMIT
        return "address", f"{git_address(address.partition('?')[0])}@{commit or fields.get('revision')}"
    for key, kind in _ORIGIN_KEYS.items():
        if isinstance(fields.get(key), str):
            return kind, fields[key]
    return "", ""


def _marker(package: Table) -> str:
    marker = package.get("markers") or package.get("marker") or ""
    if isinstance(marker, dict):  # Poetry has one for each group.
        return str(marker.get("main", ""))
    alternatives = [f"({one})" for one in as_list(package.get("resolution-markers"))]
    return str(marker) or " or ".join(alternatives)


def _group(package: Table) -> str:
    groups = [str(group) for group in as_list(package.get("groups") or package.get("category"))]
    if groups and not _MAIN_GROUPS.intersection(groups):
        return groups[0]
    return "optional" if package.get("optional") else ""
