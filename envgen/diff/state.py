"""What one folder says on one side of a comparison."""

import re
from dataclasses import field
from pathlib import Path

from yaml import YAMLError

from envgen.diff.revisions import Texts
from envgen.facts.builds import MAIN
from envgen.facts.matrix import Matrix
from envgen.host.files import refuse_conflict_markers
from envgen.lock.lockfile import Locked, packages_of
from envgen.model import seal
from envgen.model.codes import ProjectCode, SourceCode
from envgen.model.findings import EnvgenError
from envgen.model.records import frozen
from envgen.model.text import listed
from envgen.model.versions import Driver
from envgen.project.folder import ENVIRONMENT, LOCK
from envgen.project.header import Header, header_of, promised_driver


@frozen(kw_only=True)
class State:
    path: str
    header: Header
    driver: str = ""  # In words.
    packages: list[Locked] | None = None  # None without a lock.
    flaws: dict[str, ProjectCode] = field(default_factory=dict)  # By the sentence that tells of each.

    @property
    def minimum_driver(self) -> Driver | None:
        number = re.match(r"\d{3,4}(\.\d{1,3}){0,2}", self.driver)
        return Driver(number[0]) if number else None

    def stack(self, matrix: Matrix) -> dict[str, str]:
        """What decides where it runs, by title."""
        record, request = self.header.stack, self.header.request
        facts: dict[str, object] = {"Driver": self.driver}
        for name, version in record.builds.items():
            title = matrix.frameworks[name].title if name in matrix.frameworks else name
            label = record.variants.get(name, MAIN)
            facts[title] = version if label == MAIN else f"{version} ({label})"
        facts |= {
            "CUDA": record.cuda,
            "cuDNN": record.cudnn,
            "Python": record.python,
            "Compute capabilities": listed(self.header.capabilities),
            "Kernels": record.jit and "compiled by the driver",
            "Platform": request.platform,
            "glibc": request.glibc,
        }
        return {title: str(value) for title, value in facts.items() if value}

    def settings(self) -> dict[str, str]:
        """What else goes into the environment, and is no package of the lock."""
        request = self.header.request
        editables = dict.fromkeys(package.path for package in request.own_packages)
        facts = {
            "As of": request.as_of or "",
            "Switches": ", ".join(request.switches),
            "Channels": ", ".join(request.channels),
            "Indexes": ", ".join(request.indexes),
            "Editable": ", ".join(editables),
        }
        variables = {f"Variable {name}": value or '""' for name, value in request.variables}
        return {title: value for title, value in facts.items() if value} | variables


def state_of(path: str, texts: Texts, side: str) -> State:
    """An edited lock is read all the same, for that is the change that a reviewer most needs to see."""
    flaws = {}
    for name, text in ((ENVIRONMENT, texts.environment), (LOCK, texts.lock)):
        refuse_conflict_markers(Path(path, name), text or "")
        if text is not None and not seal.is_intact(text):
            flaws[f"{path}/{name} was edited by hand."] = ProjectCode.FILE_EDITED
    header = header_of(texts.environment)
    if not header:
        message = f"In {side}, {path}/{ENVIRONMENT} is damaged, or comes from a newer envgen."
        raise EnvgenError(SourceCode.BAD_FILE, message)
    if texts.lock and seal.records_of(texts.lock).get("inputs") != header.inputs:
        flaws[f"{path}/{LOCK} was made for another {ENVIRONMENT}."] = ProjectCode.STALE_LOCK
    try:
        packages = None if texts.lock is None else packages_of(texts.lock)
    except (YAMLError, LookupError, TypeError, AttributeError):
        raise EnvgenError(SourceCode.BAD_FILE, f"In {side}, {path}/{LOCK} cannot be read as a lockfile.") from None
    return State(path=path, header=header, driver=promised_driver(texts.environment), packages=packages, flaws=flaws)
