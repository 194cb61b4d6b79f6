"""A lock's packages, and reading them without the cost of importing conda-lock."""

import re
from collections.abc import Iterable
from dataclasses import field, replace
from typing import Any
from urllib.parse import unquote, urlsplit

from envgen.model.records import frozen

MAIN = "main"  # The category of what is always installed.
# Fields for which conda-lock's entries have no place. They stand in its custom metadata as "FIELD of PACKAGE".
NOTED_FIELDS = ("tools_as_of", "revision")


@frozen(kw_only=True)
class Locked:
    """One package of a lock."""

    manager: str
    name: str
    version: str
    url: str
    sha256: str
    md5: str = ""
    # The versions that it accepts of each package that it needs, by its own manager's names and in its syntax.
    depends: dict[str, str] = field(default_factory=dict)
    categories: tuple[str, ...] = (MAIN,)  # Either MAIN alone, or the groups that need it.
    tools_as_of: str = ""  # Of a source archive: the day whose setuptools and other tools should build it.
    revision: str = ""  # Of a checkout: the branch or tag that was asked for, or HEAD.
    uploaded: str = field(default="", compare=False)  # The day, where the index gave it. It is not stored.

    @property
    def file(self) -> str:
        return unquote(urlsplit(self.url).path.rpartition("/")[2])

    @property
    def build(self) -> str:
        return re.sub(r"\.(conda|tar\.bz2)$", "", self.file).rpartition("-")[2] if self.manager == "conda" else ""

    @property
    def exact_spec(self) -> str:
        return f"{self.name}={self.version}={self.build}" if self.manager == "conda" else f"{self.name}=={self.version}"

    @property
    def is_checkout(self) -> bool:
        """A git commit, which stands in for the hash."""
        return self.url.startswith("git+")

    @property
    def is_source(self) -> bool:
        """An archive that must be built."""
        return self.manager == "pip" and not self.is_checkout and not self.file.endswith(".whl")

    @property
    def subdir(self) -> str:
        """Of a conda package: the platform that it was built for, or noarch."""
        return self.url.rpartition("/")[0].rpartition("/")[2]


def load_yaml(text: str) -> Any:
    """Fast, with every value as text, for the files that envgen wrote itself."""
    import yaml

    return yaml.load(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))


def dump_yaml(document: object) -> str:
    """As conda-lock writes it, but faster."""
    import yaml

    return yaml.dump(document, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), sort_keys=False)


def packages_of(text: str) -> list[Locked]:
    """Each package once. conda-lock repeats an entry for each of its categories."""
    document = load_yaml(text)
    notes = (document.get("metadata") or {}).get("custom_metadata") or {}
    packages: dict[tuple[str, str, str], Locked] = {}
    for entry in document["package"]:
        package = package_of(entry, notes)
        key = (package.manager, package.name, entry.get("platform", ""))
        if key in packages:
            package = replace(package, categories=packages[key].categories + package.categories)
        packages[key] = package
    return list(packages.values())


def versions_in(text: str) -> list[tuple[str, str]]:
    """The names and versions in a lock that is as envgen wrote it. Parsing it would double a quick command's work."""
    names, versions = (re.findall(rf"^[- ] {key}: '?([^'\s]+)", text, re.MULTILINE) for key in ("name", "version"))
    return list(zip(names, versions, strict=False))


def package_of(entry: dict[str, Any], notes: dict[str, str]) -> Locked:
    """From one entry of a lock, and the lock's custom metadata."""
    noted = notes if entry["manager"] == "pip" else {}
    return Locked(
        manager=entry["manager"],
        name=entry["name"],
        version=entry["version"],
        url=entry["url"],
        sha256=entry["hash"].get("sha256", ""),
        md5=entry["hash"].get("md5", ""),
        depends=entry.get("dependencies") or {},
        categories=(entry.get("category", MAIN),),
        tools_as_of=noted.get(f"tools_as_of of {entry['name']}", ""),
        revision=noted.get(f"revision of {entry['name']}", ""),
    )


def changes(before: Iterable[Locked], after: Iterable[Locked]) -> list[str]:
    """A line for each package that came, went or moved. After a merge, `before` may hold a package twice."""
    earlier: dict[tuple[str, str], list[Locked]] = {}
    for package in before:
        earlier.setdefault((package.name, package.manager), []).append(package)
    current = {(package.name, package.manager): package for package in after}
    lines = []
    for key in sorted(earlier.keys() | current.keys()):
        if key in earlier:
            lines += [_change(was, current.get(key)) for was in earlier[key]]
        else:
            lines.append(f"+ {key[0]} ({key[1]}) {current[key].version}")
    return [line for line in dict.fromkeys(lines) if line]


def _change(was: Locked, now: Locked | None) -> str:
    name = f"{was.name} ({was.manager})"
    if now is None:
        return f"- {name} {was.version}"
    if was.version != now.version:
        return f"~ {name} {was.version} -> {now.version}"
    if was.sha256 == now.sha256:
        return ""
    if now.is_checkout:
        return f"~ {name} {now.version}, another commit: {now.sha256[:12]}"
    return f"~ {name} {now.version}, another build: {now.file}"
