"""Spares the index a question for each package that a lock already has.

Such a package stays where it is, so what uv's cache says of it is as good as a new answer.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from envgen.lock.errors import Conflict
from envgen.lock.lockfile import Locked
from envgen.lock.uv_solver import Answer, Question, Unreadable
from envgen.model.findings import EnvgenError
from envgen.model.versions import requirement_name


def answer_that_moves_nothing(ask: Callable[[Question], Answer], question: Question) -> Answer | None:
    """Only new requirements are looked up in the index. None where a package must move, or the cache lacks one."""
    kept: dict[str, Locked] = {}
    for package in question.preferred:
        if package.name not in question.stand_ins:
            kept.setdefault(package.name, package)  # After a merge a package may stand twice, and the first wins.
    if not kept:
        return None
    settled = kept.keys() | question.stand_ins.keys()
    if new := [text for text in question.requirements if requirement_name(text) not in settled]:
        try:
            added = ask(replace(question, requirements=new)).packages
        except (Conflict, Unreadable):  # The whole question may have a way round it, or a better explanation.
            return None
        kept |= {package.name: package for package in added if package.name not in settled}
        if not _is_among(added, kept, question):
            return None
    # As constraints, they keep uv from searching its cache for other versions.
    pins = [package.exact_spec for package in kept.values() if not package.is_checkout]
    whole = replace(question, constraints=[*question.constraints, *pins], preferred=list(kept.values()), offline=True)
    try:
        answer = ask(whole)
    except EnvgenError:
        return None
    return answer if _is_among(answer.packages, kept, question) else None


def _is_among(packages: list[Locked], kept: Mapping[str, Locked], question: Question) -> bool:
    """The very same files, and not only their versions."""
    files = {package.sha256 for package in kept.values() if package.sha256}
    return all(package.sha256 in files for package in packages if package.name not in question.stand_ins)
