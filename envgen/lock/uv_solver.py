"""Puts one question to uv, for the job's platform and Python, and reads its answer."""

import json
import re
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import tomli
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from envgen.host.addresses import expanded
from envgen.host.indexes import public_index, search_order
from envgen.host.process import attempt, last_words
from envgen.host.uv import UvAccess, uv_access
from envgen.lock.index_pages import unreadable_index
from envgen.lock.job import Conflict, LockJob, SearchPlaces
from envgen.lock.lockfile import Locked
from envgen.lock.secrets import shareable_url, without_settings_tokens
from envgen.lock.wheel_tags import tag_ranks, uv_platform
from envgen.model.codes import LockCode
from envgen.model.credentials import without_login
from envgen.model.findings import EnvgenError
from envgen.model.records import frozen
from envgen.model.specs import parse_pip
from envgen.model.versions import requirement_name
from envgen.model.wheel import build_wheel

_BUNDLE = "envgen-request"
_WRITING = threading.Lock()  # Several questions may be asked at once.


@frozen(kw_only=True)
class Question:
    requirements: Sequence[str]
    constraints: Sequence[str] = ()
    # Packages that uv sees as a wheel with no code, each with its version and its requirements.
    stand_ins: Mapping[str, tuple[str, Sequence[str]]] = field(default_factory=dict)
    preferred: Sequence[Locked] = ()  # Kept where they fit.
    wheels_only: Sequence[str] = ()
    day: str | None = None  # Nothing that was uploaded later counts,
    own_days: Mapping[str, str | None] = field(default_factory=dict)  # except that these have their own day, or none.
    oldest: Sequence[str] = ()  # Requirements that take the oldest version that fits, and not the newest.
    alone: bool = False  # Without their dependencies.
    offline: bool = False  # From uv's cache alone.


@frozen()
class UvAnswer:
    packages: list[Locked]
    remarks: str  # uv's warnings.


class Unreadable(EnvgenError):
    """uv could not learn what a release requires."""

    def __init__(self, name: str, version: str, said: str) -> None:
        message = f"{name} {version} comes only as source, and could not be built.\n{last_words(said)}"
        fix = f"Ask for another version of {name}, or take it from --conda."
        super().__init__(LockCode.BUILD_FAILED, message, fix, about=[name])
        self.name, self.version, self.said = name, version, said


class Refused(EnvgenError):
    """An index has answered 401 or 403. Some do so for every package that they do not have."""

    def __init__(self, index: str, status: str, said: str) -> None:
        finding = unreadable_index(index, f"HTTP {status}").finding
        super().__init__(finding.code, finding.message, finding.fix)
        self.said = said


class Uv:
    def __init__(self, job: LockJob, python: Version, scratch: Path) -> None:
        self.job, self.python, self.scratch = job, python, scratch
        self._ranks = tag_ranks(job.platform, job.glibc, python)

    def ask(self, question: Question) -> UvAnswer:
        """Raises Conflict where nothing fits."""
        text, remarks = self._compile(question, "pylock.toml", "--generate-hashes")
        entries = tomli.loads(text).get("packages", [])
        return UvAnswer([self._locked(entry) for entry in entries if entry["name"] != _BUNDLE], remarks)

    def with_dependencies(self, question: Question, answer: UvAnswer) -> list[Locked]:
        """uv says who needs whom only in its other format, so it is asked again. Its cache has all that this takes."""
        question = replace(question, preferred=answer.packages)
        try:
            text, _ = self._compile(replace(question, offline=True), "annotated.txt", "--annotation-style", "line")
        except EnvgenError:  # The index, or the user, allows no caching.
            text, _ = self._compile(question, "annotated.txt", "--annotation-style", "line")
        depends: dict[str, dict[str, str]] = {package.name: {} for package in answer.packages}
        for line in text.splitlines():
            for requirer in line.partition("  # via ")[2].split(", "):
                if requirer in depends and requirer != requirement_name(line):
                    depends[requirer][requirement_name(line)] = "*"
        return [replace(package, depends=depends[package.name]) for package in answer.packages]

    def _compile(self, question: Question, file: str, *options: str) -> tuple[str, str]:
        """What uv wrote to that file, whose name decides the format, and its remarks."""
        with self._access() as access:
            # uv keeps the versions that it finds in its output file. It spells out the passwords of addresses in it.
            earlier = _as_pylock(question.preferred) if file.endswith(".toml") else _as_pins(question)
            result = access.write(file, _text(earlier))
            wanted = access.write("wanted.txt", _text(map(expanded, self._direct_requirements(question))))
            command = access.command("pip", "compile", wanted.name, "--output-file", result.name, *options)
            stand_ins = [self._stand_in(name, *release) for name, release in question.stand_ins.items()]
            if limits := [*question.constraints, *stand_ins]:  # uv would warn of an empty file.
                command += ["--constraints", access.write("limits.txt", _text(limits)).name]
            variables = access.variables
            if self.job.platform.macos:
                variables["MACOSX_DEPLOYMENT_TARGET"] = str(self.job.platform.macos)
            finished = attempt([*command, *self._options(question)], env=variables, cwd=access.folder)
            if finished.status != 0:
                raise _failure(finished.stderr)
            return result.read_text(encoding="utf-8"), finished.stderr

    def _access(self) -> AbstractContextManager[UvAccess]:
        search = self.job.search or SearchPlaces(search_order([expanded(index) for index in self.job.indexes]))
        indexes = search.indexes
        if self.job.as_of:  # Its many rounds need uv to keep source archives, which takes a named last index.
            indexes = replace(indexes, last=indexes.last or public_index())
        return uv_access(self.job.pip_addresses, indexes, first_pages=search.first_pages, more_pages=search.more_pages)

    def _options(self, question: Question) -> list[str]:
        command = ["--no-header", "--python", sys.executable, "--python-version", str(self.python)]
        command += ["--python-platform", uv_platform(self.job.platform, self.job.glibc)]
        if question.wheels_only:
            command += ["--only-binary", ",".join(question.wheels_only)]
        if question.day:
            command += ["--exclude-newer", _end_of(question.day)]
            for name, day in {**question.own_days, **dict.fromkeys(self.job.dateless)}.items():
                command += ["--exclude-newer-package", f"{name}={_end_of(day) if day else 'false'}"]
        if question.oldest:
            command += ["--resolution", "lowest-direct"]
        if question.alone:
            command.append("--no-deps")
        if question.offline:
            command.append("--offline")
        return command

    def _direct_requirements(self, question: Question) -> list[str]:
        """uv can take the oldest only of all that it is given directly. So the rest goes into a wheel of its own."""
        if not question.oldest:
            return list(question.requirements)
        by_address = [text for text in question.requirements if parse_pip(text).url]
        by_name = [text for text in question.requirements if text not in by_address]
        return [*question.oldest, *by_address, self._stand_in(_BUNDLE, "0", by_name)]

    def _stand_in(self, name: str, version: str, requires: Sequence[str]) -> str:
        extras = sorted(set(re.findall(r"extra == ['\"]([\w.-]+)", " ".join(requires))))
        fields = [*(f"Provides-Extra: {extra}\n" for extra in extras), *(f"Requires-Dist: {r}\n" for r in requires)]
        wheel = build_wheel(name, version, {}, "".join(fields))
        path = self.scratch / wheel.sha256[:12] / wheel.file  # uv remembers a wheel by its path.
        with _WRITING:
            if not path.exists():
                path.parent.mkdir()
                path.write_bytes(wheel.data)
        return f"{name} @ {path.as_uri()}"

    def _locked(self, entry: dict[str, Any]) -> Locked:
        name, version = entry["name"], entry.get("version", "0")
        if vcs := entry.get("vcs"):
            url = f"git+{self._shareable(vcs['url'])}@{vcs['commit-id']}"
            url += f"#subdirectory={vcs['subdirectory']}" if "subdirectory" in vcs else ""
            revision = vcs.get("requested-revision", "HEAD")
            return Locked(
                manager="pip", name=name, version=version, url=url, sha256=vcs["commit-id"], revision=revision
            )
        file = self._best_wheel(entry.get("wheels", [])) or entry.get("archive") or entry.get("sdist")
        if not file:
            message = f"The index has no file of {name} {version} for {self.job.platform}."
            raise EnvgenError(LockCode.LOCK_FAILED, message)
        hashes = file.get("hashes", {})
        return Locked(
            manager="pip",
            name=name,
            version=version,
            url=self._url(file),
            sha256=hashes.get("sha256", ""),  # See downloads.py.
            md5="" if "sha256" in hashes else hashes.get("md5", ""),
            uploaded=str(file.get("upload-time", ""))[:10],
        )

    def _best_wheel(self, wheels: list[dict[str, Any]]) -> dict[str, Any] | None:
        ranked = []
        for wheel in wheels:
            tags = parse_wheel_filename(wheel.get("name") or unquote(self._url(wheel).rpartition("/")[2]))[3]
            ranked += [(self._ranks[tag], wheel) for tag in tags if tag in self._ranks]
        return min(ranked, key=lambda pair: pair[0])[1] if ranked else None

    def _url(self, file: dict[str, Any]) -> str:
        if "url" not in file:
            # A relative path starts in uv's own folder, which lay in the same temporary folder as this one.
            return (self.scratch / str(file["path"])).resolve().as_uri()
        return self._shareable(file["url"].partition("#")[0])

    def _shareable(self, url: str) -> str:
        job = self.job
        direct = [address.removeprefix("git+") for address in job.pip_addresses]
        return shareable_url(without_settings_tokens(url), [*job.indexes, *job.own_indexes.values(), *direct])


def best_file(job: LockJob, python: Version, requirement: str, page: str = "") -> Locked | None:
    """The file that uv would take for one requirement alone: from that page of an index, or else from the job's."""
    if page and job.search:
        job = replace(job, search=replace(job.search, first_pages=[page]))
    with tempfile.TemporaryDirectory(prefix="envgen-") as scratch:
        try:
            packages = Uv(job, python, Path(scratch)).ask(Question(requirements=[requirement], alone=True)).packages
        except (Conflict, Unreadable):
            return None
    return packages[0] if packages else None


def _text(lines: Iterable[str]) -> str:
    return "\n".join(lines) + "\n"


def _end_of(day: str) -> str:
    """uv would read a bare day in this machine's time zone."""
    return f"{day}T23:59:59Z"


def _as_pylock(preferred: Sequence[Locked]) -> list[str]:
    lines = ['lock-version = "1.0"', 'created-by = "envgen"', "packages = ["]
    for package in preferred:
        fields = f"name = {json.dumps(package.name)}, version = {json.dumps(package.version)}"
        if package.is_checkout and package.revision:
            vcs = {"type": "git", "url": _repository(package), "commit-id": package.sha256}
            if package.revision != "HEAD":
                vcs["requested-revision"] = package.revision
            fields += f", vcs = {{{', '.join(f'{key} = {json.dumps(value)}' for key, value in vcs.items())}}}"
        lines.append(f"{{{fields}}},")
    return [*lines, "]"]


def _as_pins(question: Question) -> list[str]:
    return [package.exact_spec for package in question.preferred if not package.is_checkout]


def _repository(checkout: Locked) -> str:
    return without_login(expanded(checkout.url.removeprefix("git+").rpartition("@")[0]))


def _failure(said: str) -> EnvgenError:
    # That advice is about envgen's own question, and would crowd out the cause.
    said = re.sub(r"warning: The direct dependency .*\n", "", said)
    # The first one counts. A later one is only a tool that its build wanted.
    unreadable = re.search(r"Failed to (?:download and )?build `([\w.-]+)==([^`]+)`", said)
    unreadable = unreadable or re.search(r"Metadata for `([\w.-]+)` \(v([^)]+)\) could not be parsed", said)
    if unreadable:
        return Unreadable(unreadable[1], unreadable[2], said)
    # uv takes a refusal for a package that is not there, and would blame the packages.
    refused = re.search(r"index(?: URL)? \((\S+)\) (?:could not be queried|returned a)[^\n]*?(40[13] \w+)", said, re.I)
    if refused:
        return Refused(refused[1], refused[2], said)
    if "No solution found" in said:
        return Conflict("pip", said)
    return EnvgenError(LockCode.LOCK_FAILED, f"uv could not resolve the pip packages:\n{last_words(said)}")
