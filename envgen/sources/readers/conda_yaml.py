"""environment.yml, conda-lock.yml and pixi.lock, read as nodes, which keep their lines and build no objects."""

import re
from dataclasses import replace

import yaml

from envgen.model.codes import SourceCode
from envgen.model.credentials import without_credentials
from envgen.model.findings import EnvgenError, Evidence
from envgen.sources.document import Document, platform_of_prefix
from envgen.sources.entries import MAX_LINE, PIP_BUILD, conda_entry, installed_entry
from envgen.sources.listing import Address
from envgen.sources.readers.requirements import read_pip_line
from envgen.sources.readers.tables import add_origin_of_file

MAX_NESTING = 20
MAX_ALIASES = 50
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_KNOWN_KEYS = ("name", "channels", "dependencies", "pip", "platforms", "prefix", "variables")

Mapping = dict[str, yaml.Node]


def read_yaml(document: Document) -> None:
    try:
        _enforce_limits(document)
        root = _mapping(document, yaml.compose(document.text, Loader=_LOADER))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise document.mistake(f"not valid YAML: {problem}", mark.line + 1 if mark else None) from None
    if "environments" in root and "packages" in root:
        _read_pixi_lock(document, root)
    elif "package" in root and "dependencies" not in root:
        _read_conda_lock(document, root)
    else:
        _read_environment(document, root)


def _enforce_limits(document: Document) -> None:
    depth = aliases = 0
    for event in yaml.parse(document.text, Loader=_LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        if depth > MAX_NESTING:
            message = f"{document.path} is nested deeper than the limit of {MAX_NESTING} levels."
            raise EnvgenError(SourceCode.FILE_TOO_DEEP, message)
        if aliases > MAX_ALIASES:
            message = f"{document.path} has more than the limit of {MAX_ALIASES} YAML aliases."
            raise EnvgenError(SourceCode.FILE_TOO_DEEP, message)


def _read_environment(document: Document, root: Mapping) -> None:
    listing = document.listing
    for node in _items(root.get("channels")):
        document.add_address(Address("channel", _text(node), _evidence(document, node)))
    platforms = [_text(node) for node in _items(root.get("platforms"))]
    prefix = _text(root.get("prefix"))
    listing.has_prefix = bool(prefix)
    listing.platform = platforms[0] if len(platforms) == 1 else platform_of_prefix(document.matrix, prefix)

    variables = _mapping(document, root.get("variables"))
    listing.library_path = _text(variables.get("LD_LIBRARY_PATH")) or None
    for name, node in variables.items():
        document.leave_out("variables", name, _evidence(document, node, name))
    for key, node in root.items():
        if key not in _KNOWN_KEYS:
            document.leave_out("keys that conda does not know", key, _evidence(document, node, key))

    dependencies = _items(root.get("dependencies"))
    document.refuse_past_limit(len(dependencies))
    for node in dependencies:
        _read_dependency(document, node)
    _read_pip_section(document, root.get("pip"))  # It has lost its indentation, but its meaning is plain.
    listing.kind = "environment"


def _read_dependency(document: Document, node: yaml.Node) -> None:
    if not isinstance(node, yaml.MappingNode):
        if _text(node) or not isinstance(node, yaml.ScalarNode):
            document.add_conda(_text(node), _evidence(document, node))
        return
    for key, value in _mapping(document, node).items():
        if key == "pip":
            _read_pip_section(document, value)
        else:
            document.add(None, _evidence(document, node, f"{key}: {_text(value)}"))


def _read_pip_section(document: Document, section: yaml.Node | None) -> None:
    for node in _items(section):
        if not isinstance(node, yaml.ScalarNode):
            document.add(None, _evidence(document, node))
        elif _text(node):
            read_pip_line(document, _text(node), _evidence(document, node))


def _read_conda_lock(document: Document, root: Mapping) -> None:
    packages = [(node, _mapping(document, node)) for node in _items(root["package"])]
    platform = _choose_platform(document, [_text(fields.get("platform")) for _, fields in packages])
    for node, fields in packages:
        name, version, url = (_text(fields.get(key)) for key in ("name", "version", "url"))
        if not name or _text(fields.get("platform")) != platform:
            continue
        evidence = _evidence(document, node, f"{name} {version}")
        build = channel = ""
        if _text(fields.get("manager")) == "pip":
            build = PIP_BUILD
        elif by_url := conda_entry(document.matrix, url, evidence):
            build, channel = by_url.build, by_url.channel
        entry = installed_entry(document.matrix, name, version, build, channel, evidence)
        category = _text(fields.get("category"))
        group = "" if category == "main" else category
        if build == PIP_BUILD and url.startswith("git+"):
            document.add_pip(f"{name} @ {url}", evidence, group)
        else:
            document.add(replace(entry, url=url if url.startswith("file:") else ""), evidence, group)
            if build == PIP_BUILD:
                add_origin_of_file(document, name, url, evidence)


def _read_pixi_lock(document: Document, root: Mapping) -> None:
    default = _mapping(document, _mapping(document, root["environments"]).get("default"))
    by_platform = _mapping(document, default.get("packages"))
    platform = _choose_platform(document, list(by_platform))
    described = [_mapping(document, node) for node in _items(root["packages"])]
    from_pip = {_text(fields.get("pypi") or fields.get("url")): fields for fields in described}
    for node in _items(by_platform.get(platform)):
        fields = _mapping(document, node)
        url = _text(fields.get("conda") or fields.get("pypi"))
        evidence = _evidence(document, node, without_credentials(url).rpartition("/")[2])
        if "conda" in fields:
            document.add_conda(url, evidence)
        elif url in from_pip and "://" in url:
            name, version = (_text(from_pip[url].get(key)) for key in ("name", "version"))
            document.add(installed_entry(document.matrix, name, version, PIP_BUILD, "", evidence), evidence)
            add_origin_of_file(document, name, url, evidence)
        else:
            document.add_location(url, evidence, _text(from_pip.get(url, {}).get("name")))


def _choose_platform(document: Document, locked: list[str]) -> str:
    document.listing.kind = "lock"
    preferred = [document.wanted_platform, *document.matrix.platforms, *locked]
    document.listing.platform = next((platform for platform in preferred if platform in locked), None)
    return document.listing.platform or ""


def _evidence(document: Document, node: yaml.Node, text: str = "") -> Evidence:
    written = re.sub(r"\s+", " ", document.text[node.start_mark.index : node.end_mark.index][:MAX_LINE])
    return document.evidence(node.start_mark.line + 1, text or _text(node) or written)


def _mapping(document: Document, node: yaml.Node | None) -> Mapping:
    mapping: Mapping = {}
    if not isinstance(node, yaml.MappingNode):
        return mapping
    for key, value in node.value:
        if _text(key) in mapping:
            problem = f"the key `{_text(key)}` is repeated, and conda would read only the last. Join the two"
            raise document.mistake(problem, key.start_mark.line + 1)
        mapping[_text(key)] = value
    return mapping


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    """A list, or the one value that stands where a list should."""
    if isinstance(node, yaml.SequenceNode):
        return list(node.value)
    if node is None or not node.value:
        return []
    return [node]


def _text(node: yaml.Node | None) -> str:
    return str(node.value).strip() if isinstance(node, yaml.ScalarNode) else ""
