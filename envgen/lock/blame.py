"""Finds the smallest set of packages that cannot be had together. A solver's own words often blame a bystander."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TypeVar

from envgen.lock.graph import python_among
from envgen.lock.job import Conflict, LockJob, StackUnavailable
from envgen.lock.lockfile import Locked
from envgen.lock.misspelt import no_such_package, nonexistent
from envgen.model.codes import StackCode
from envgen.model.findings import EnvgenError
from envgen.model.packages import Extra
from envgen.model.records import frozen
from envgen.model.specs import parse_conda
from envgen.model.text import command_line, listed
from envgen.model.versions import requirement_name, short

T = TypeVar("T")
# Solves conda's half of a job, or with "pip" all of it. Raises Conflict.
Attempt = Callable[[LockJob, str], list[Locked]]

PYTHON = "python"


def explained(job: LockJob, conflict: Conflict, attempt: Attempt, channel_names: Collection[str]) -> EnvgenError:
    """The error for a job that ended in that conflict. `channel_names` are those of all the channels' packages."""
    inquiry = _PartialSolver(job, conflict.manager, attempt)
    if unknown := nonexistent(job, conflict, channel_names):
        return no_such_package(job, unknown, channel_names, inquiry.works_with_the_stack)
    own = inquiry.own_names()
    # The solver's words are often right, and a few packages are much quicker to solve than all.
    suspects: Sequence[Extra] = [extra for extra in job.extras if conflict.mentions([extra.name])]
    if not inquiry.conflict_of(suspects, own):
        suspects = job.extras
        # conda may have failed only under the bounds that pip's half gave it.
        if inquiry.manager == "conda" and not inquiry.conflict_of(suspects, own):
            inquiry = replace(inquiry, manager="pip")
    if not inquiry.conflict_of(suspects, own):
        message = f"These packages fit together, but not at the earlier lock's versions or by date.\n{conflict}"
        return EnvgenError(StackCode.PACKAGE_CONFLICT, message, "Add --update, or choose another --as-of.")
    if alone := inquiry.conflict_of([], own):
        return _unserved(job, inquiry, alone)
    extras = smallest(suspects, lambda some: bool(inquiry.conflict_of(some, own)))
    own = smallest(own, lambda some: bool(inquiry.conflict_of(extras, some)))
    said = inquiry.conflict_of(extras, own) or conflict
    of_wheels = "" if own else inquiry.python_of_wheels(extras, said)
    if _is_hidden(said):
        return _hidden(job, extras, said)
    if own:
        cause = f"{listed(extras)} cannot be installed with {job.title}. It conflicts with "
        cause += f"{listed(map(inquiry.in_words, own))}."
        way_out = "Remove it, ask for another version of it, or choose another release of the framework."
    elif python := of_wheels or inquiry.other_python(extras, []):
        cause = f"{listed(extras)} cannot be installed with the Python of {job.title}."
        way_out = f"Ask for another version of it, or try another --python: it can be had for Python {python}."
    elif len(extras) > 1:
        cause = f"{listed(extras)} cannot be installed together."
        way_out = "Remove one of them, or allow more versions of it."
    else:
        cause = f"{listed(extras)} cannot be installed with {job.title} on {job.platform}."
        way_out = "Allow more versions, or try another --python."
    way_out = inquiry.other_manager(extras) or way_out
    about = [extra.name for extra in extras]
    return EnvgenError(StackCode.PACKAGE_CONFLICT, f"{cause}\n{said}", way_out, about=about, python=of_wheels)


def smallest(suspects: Sequence[T], fails: Callable[[list[T]], bool]) -> list[T]:
    """Some that fail together, and that would not without any one of them. All of them are known to fail."""
    guilty: list[T] = []
    rest = list(suspects)
    while rest and not fails(guilty):
        # The shortest start of the rest that fails ends in a guilty one.
        passing, failing = 0, len(rest)
        while failing - passing > 1:
            middle = (passing + failing) // 2
            if fails(guilty + rest[:middle]):
                failing = middle
            else:
                passing = middle
        guilty.insert(0, rest[failing - 1])
        rest = rest[: failing - 1]
    return guilty


def _unserved(job: LockJob, inquiry: "_PartialSolver", conflict: Conflict) -> EnvgenError:
    """The stack fails with none of the user's packages."""
    # The stack's own parts come first. What it only sets limits on may be there for an extra's sake.
    suspects = sorted(inquiry.own_names(), key=job.limits.__contains__)
    own = smallest(suspects, lambda some: bool(inquiry.conflict_of([], some)))
    said = inquiry.conflict_of([], own) or conflict
    lacking = listed(map(inquiry.line_of, own or [PYTHON]))
    place = "channel" if conflict.manager == "conda" else "index"
    cause = f"The {place} cannot supply {lacking} for {job.platform}, which {job.title} needs."
    other_release = "Choose another release of the framework."
    python = inquiry.other_python([], inquiry.own_names()) if own else ""
    if python:
        cause += " It has that only for another Python."
        way_out = f"Add --python {python}"
    elif newer := _newer_system_needed(job, said):
        cause += f" It has that only for a newer {newer}."
        way_out = other_release
    elif _is_absent(said):
        cause += " A partial mirror is the usual cause."
        way_out = f"Lock on a machine that reaches the whole {place}, or ask the mirror's administrator to add it."
    else:
        cause += " The versions that it has conflict with each other."
        way_out = other_release
    return StackUnavailable(f"{cause}\n{said}", way_out, lacking=own, python=python)


def _is_hidden(conflict: Conflict) -> bool:
    """Whether the order of the channels has ruled out a version."""
    return "strict channel priority" in conflict.said


def _hidden(job: LockJob, extras: Sequence[Extra], conflict: Conflict) -> EnvgenError:
    hidden = re.search(r"([\w.-]+) [^\s,]+(?: \| \S+)* is excluded because due to strict", conflict.said)
    spec = f"{job.channels[-1]}::{hidden[1] if hidden else 'NAME'}"
    message = (
        f"{listed(extras)} cannot be installed from these channels. A package comes only from the first channel "
        f"that has its name, and no version there fits.\n{conflict}"
    )
    way_out = f"If a later channel's package is the same one, name that channel: {command_line('--conda', spec)}"
    return EnvgenError(StackCode.PACKAGE_CONFLICT, message, way_out, about=[extra.name for extra in extras])


def _newer_system_needed(job: LockJob, conflict: Conflict) -> str:
    """What the machine has too old a version of, in words. Empty if the solver does not speak of that."""
    virtual = re.search(r"\b__(glibc|cuda|osx|linux|win) [<>=].*no candidates", conflict.said)
    name = virtual[1] if virtual else ""
    if name == "glibc" or re.search(r"matching\s+platform\s+tag.*`manylinux.*hint.*manylinux", conflict.said, re.S):
        return f"glibc than {job.glibc}"
    if name == "cuda":
        return f"CUDA than {job.cuda}"
    return "operating system" if name else ""


def _is_absent(conflict: Conflict) -> bool:
    """Whether the solver misses a package, a version or a file, as it does on a mirror that holds only some."""
    signs = "no candidates|not found in the package registry|there is no version|there are no versions|no wheels"
    return bool(re.search(rf"{signs}|\bonly .* (is|are) available", " ".join(conflict.said.lower().split())))


@frozen()
class _PartialSolver:
    """Solves parts of a job: some of the user's extras, and some of envgen's own packages, by pip's names."""

    job: LockJob
    manager: str
    attempt: Attempt

    def own_names(self) -> list[str]:
        """Of all that envgen asks for or sets limits on. Python is always there, and so is not among them."""
        asked = set(map(self._name_of, self.job.extras))
        names = [name for name, _ in self._lines() if name not in asked]
        return [name for name in dict.fromkeys([*self.job.limits, *names]) if name != PYTHON]

    def conflict_of(self, extras: Sequence[Extra], own: Collection[str]) -> Conflict | None:
        try:
            self.attempt(self._part(extras, own), self.manager)
        except Conflict as conflict:
            return conflict
        return None

    def works_with_the_stack(self, extra: Extra) -> bool:
        """For a package that envgen guesses at. It takes only wheels, since a source archive would run its code."""
        stack = self._part([], self.own_names())
        if extra.manager == "conda":
            part = replace(stack, conda=[*stack.conda, extra.text])
        else:
            part = replace(stack, pip=[*stack.pip, extra.text], wheels_only=[*stack.wheels_only, extra.name])
        try:
            self.attempt(part, extra.manager)
        except EnvgenError:
            return False
        return True

    def python_of_wheels(self, extras: Sequence[Extra], conflict: Conflict) -> str:
        """The newest Python for which uv has seen the wheels that it misses. Empty where that does not help."""
        tags = re.search(r"with the following Python \w+ tags?: (.*)", conflict.said)
        minors = re.findall(r"`cp3(\d+)m?`", tags[1]) if tags else []
        return self.other_python(extras, [], f"{PYTHON}=3.{max(map(int, minors))}") if minors else ""

    def other_python(self, extras: Sequence[Extra], own: Collection[str], python: str = PYTHON) -> str:
        """The one that the solver takes for those packages if it may choose. Empty where that does not help."""
        part = self._part(extras, own)
        conda = [python, *(spec for spec in part.conda if parse_conda(spec).name != PYTHON)]
        try:
            return short(python_among(self.attempt(replace(part, conda=conda), self.manager)))
        except Conflict:
            return ""

    def other_manager(self, extras: Sequence[Extra]) -> str:
        """The advice to take a conda package from pip, if that has been found to work."""
        for extra in extras:
            if extra.manager != "conda" or extra.brought_by:
                continue
            rest = self._part([other for other in self.job.extras if other != extra], self.own_names())
            requirement = self._name_of(extra) + extra.specifier
            # pip's package of that name may be a stranger's, and a source archive would run its code.
            wheels_only = [*rest.wheels_only, self._name_of(extra)]
            try:
                self.attempt(replace(rest, pip=[*rest.pip, requirement], wheels_only=wheels_only), "pip")
            except EnvgenError:
                continue
            return f"{command_line('--pip', requirement)} can be locked instead of {extra}."
        return ""

    def line_of(self, name: str) -> str:
        return dict(self._lines()).get(name, name)

    def in_words(self, name: str) -> str:
        limit = self.job.limits.get(name)
        return f"{name}{limit.specifier} ({limit.reason})" if limit else self.line_of(name)

    def _part(self, extras: Sequence[Extra], own: Collection[str]) -> LockJob:
        job = self.job
        kept = set(map(self._name_of, extras))
        kept |= {PYTHON, *own} - set(map(self._name_of, job.extras))
        return replace(
            job,
            conda=[spec for spec in job.all_conda if job.pip_name(parse_conda(spec).name) in kept],
            pip=[text for text in job.all_pip if requirement_name(text) in kept],
            groups={},
            limits={name: limit for name, limit in job.limits.items() if name in own},
            aliases={name: alias for name, alias in job.aliases.items() if alias.installed_as in kept},
            as_of=None,
            tested={},
        )

    def _lines(self) -> list[tuple[str, str]]:
        lines = [(self.job.pip_name(parse_conda(spec).name), spec) for spec in self.job.all_conda]
        return lines + [(requirement_name(text), text) for text in self.job.all_pip]

    def _name_of(self, extra: Extra) -> str:
        return self.job.pip_name(extra.name) if extra.manager == "conda" else requirement_name(extra.name)
