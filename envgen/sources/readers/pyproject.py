"""pyproject.toml (PEP 621, Poetry and pixi), pixi.toml and Pipfile."""

import re
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from envgen.model.versions import requirement_name
from envgen.sources.document import Document
from envgen.sources.listing import Address
from envgen.sources.readers.requirements import include
from envgen.sources.readers.tables import (
    Table,
    add_index_of,
    as_list,
    parse_toml,
    read_indexes,
    read_named_packages,
    table_at,
)


def read_pyproject(document: Document) -> None:
    root = parse_toml(document)
    tool = table_at(root, "tool")
    name = table_at(root, "project").get("name") or table_at(tool, "poetry").get("name") or ""
    document.listing.project_name = requirement_name(str(name))
    _read_standard(document, root)
    _read_poetry(document, table_at(tool, "poetry"))
    _read_pixi(document, table_at(tool, "pixi"), "tool.pixi.")
    read_indexes(document, table_at(tool, "pdm").get("source"))
    _read_uv(document, table_at(tool, "uv"))
    for file in as_list(table_at(tool, "setuptools", "dynamic", "dependencies").get("file")):
        include(document, str(file), document.evidence_for(str(file)))


def read_pixi(document: Document) -> None:
    _read_pixi(document, parse_toml(document), "")


def read_pipfile(document: Document) -> None:
    root = parse_toml(document)
    indexes = read_indexes(document, root.get("source"))
    read_named_packages(document, table_at(root, "packages"), "[packages]", "", indexes)
    read_named_packages(document, table_at(root, "dev-packages"), "[dev-packages]", "dev", indexes)
    if python := table_at(root, "requires").get("python_version"):
        document.add_python(f"=={python}.*", document.evidence_for("python_version", document.locate("[requires]")))


def _read_standard(document: Document, root: Table) -> None:
    project = table_at(root, "project")
    if python := project.get("requires-python"):
        document.add_python(str(python), document.evidence_for("requires-python"))
    _read_requirements(document, project.get("dependencies"), document.locate("dependencies"))
    for heading, parent in (("optional-dependencies", project), ("dependency-groups", root)):
        for group, requirements in table_at(parent, heading).items():
            start = document.locate(group, max(document.text.find(heading), 0))
            _read_requirements(document, requirements, start, group)


def _read_requirements(document: Document, requirements: object, position: int, group: str = "") -> None:
    document.refuse_past_limit(len(as_list(requirements)))
    for requirement in as_list(requirements):
        if group and isinstance(requirement, dict):
            continue  # It includes another group, which is read in its own turn.
        # Quotes in a marker may be escaped in the file, so only what stands before them is looked for.
        start = re.split(r"[;\"']", str(requirement))[0] or str(requirement)
        position = document.locate(start, position)
        document.add_pip(str(requirement), document.evidence_for(start, position), group)


def _read_poetry(document: Document, poetry: Table) -> None:
    indexes = read_indexes(document, poetry.get("source"))
    tables = {"dependencies": "", "dev-dependencies": "dev"}
    for group in table_at(poetry, "group"):
        tables[f"group.{group}.dependencies"] = "" if group == "main" else group
    for key, group in tables.items():
        read_named_packages(document, table_at(poetry, *key.split(".")), f"[tool.poetry.{key}]", group, indexes)


def _read_pixi(document: Document, pixi: Table, prefix: str) -> None:
    workspace = table_at(pixi, "workspace") or table_at(pixi, "project")
    for channel in as_list(workspace.get("channels")):
        name = str(table_at(channel).get("channel", channel))
        document.add_address(Address("channel", name, document.evidence_for(name)))
    options = table_at(pixi, "pypi-options") or table_at(workspace, "pypi-options")
    for url in [*as_list(options.get("index-url")), *as_list(options.get("extra-index-urls"))]:
        read_indexes(document, {"url": url})
    for page in map(table_at, as_list(options.get("find-links"))):
        _read_page(document, str(page.get("url") or page.get("path")))
    _read_pixi_packages(document, pixi, prefix, "")
    for feature, table in table_at(pixi, "feature").items():
        _read_pixi_packages(document, table_at(table), f"{prefix}feature.{feature}.", feature)
    wanted = document.wanted_platform or next(iter(document.matrix.platforms))
    family = document.matrix.platforms[wanted].virtual
    for target, table in table_at(pixi, "target").items():
        applies = target in (wanted, wanted.partition("-")[0]) or f"__{target}" in family
        _read_pixi_packages(document, table_at(table), f"{prefix}target.{target}.", "" if applies else target)


def _read_pixi_packages(document: Document, table: Table, prefix: str, group: str) -> None:
    position = document.locate(f"[{prefix}dependencies]")
    document.refuse_past_limit(len(table_at(table, "dependencies")))
    for name, value in table_at(table, "dependencies").items():
        document.listing.kind = "environment"
        details = value if isinstance(value, dict) else {"version": value}
        channel = f"{details['channel']}::" if "channel" in details else ""
        spec = f"{channel}{name} {details.get('version', '*')} {details.get('build', '')}".strip()
        position = document.locate(name, position)
        document.add_conda(spec.removesuffix(" *"), document.evidence_for(name, position), group)
    read_named_packages(document, table_at(table, "pypi-dependencies"), f"[{prefix}pypi-dependencies]", group)


def _read_uv(document: Document, uv: Table) -> None:
    indexes = read_indexes(document, uv.get("index"))
    for url in [*as_list(uv.get("index-url")), *as_list(uv.get("extra-index-url"))]:
        read_indexes(document, {"url": url})
    for page in as_list(uv.get("find-links")):
        _read_page(document, str(page))

    listing, limiting = document.listing, replace(document, constraint=True)
    overrides = as_list(uv.get("override-dependencies"))
    overridden = {requirement_name(str(text)) for text in overrides}
    for index, entry in enumerate(listing.entries):
        if entry.name in overridden and not entry.url:
            listing.entries[index] = replace(entry, specifier=SpecifierSet(), text=entry.name)
    _read_requirements(limiting, overrides, document.locate("override-dependencies"))
    _read_requirements(limiting, uv.get("constraint-dependencies"), document.locate("constraint-dependencies"))

    document.refuse_past_limit(len(table_at(uv, "sources")))
    for package, sources in table_at(uv, "sources").items():
        _read_uv_sources(document, package, [table_at(source) for source in as_list(sources)], indexes)


def _read_uv_sources(document: Document, package: str, sources: list[Table], indexes: dict[str, str]) -> None:
    """Puts the real source in the place of the name, which on an index may be a stranger's."""
    listing, name = document.listing, requirement_name(package)
    evidence = document.evidence_for(package, document.locate("[tool.uv.sources]"))
    direct = []
    for source in sources:
        if "index" in source:
            add_index_of(document, package, indexes.get(str(source["index"]), str(source["index"])), evidence)
        elif "workspace" in source:
            direct.append({"path": package})  # Its directory is found by this name.
        elif "marker" in source:
            direct.append(source | {"markers": source["marker"]})
        else:
            direct.append(source)
    if not direct:
        return
    group = "" if listing.find([name]) else "optional"
    listing.entries = [entry for entry in listing.entries if entry.name != name]
    listing.optional = [entry for entry in listing.optional if entry.name != name]
    read_named_packages(document, {package: direct}, "[tool.uv.sources]", group)


def _read_page(document: Document, page: str) -> None:
    document.add_address(Address("page of links", page, document.evidence_for(page)))
