"""Tells the user that a package does not exist, and finds what was probably meant."""

import difflib
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from envgen.lock.job import Conflict, LockJob
from envgen.model.codes import StackCode
from envgen.model.findings import EnvgenError
from envgen.model.packages import Extra
from envgen.model.specs import parse_conda
from envgen.model.text import listed
from envgen.model.versions import requirement_name
from envgen.sources.known import known_packages

MOST_TRIES = 3  # Of similar names, for each costs a solve.
LEAST_SIMILARITY = 0.75  # Two swapped letters in a name of four.
WELL_KNOWN_BONUS = 0.1  # A channel has thousands of obscure names, and one of them is close to any mistake.

# Whether the stack can be locked with that package in it.
Works = Callable[[Extra], bool]


def nonexistent(job: LockJob, conflict: Conflict, channel_names: Collection[str]) -> list[Extra]:
    """The user's packages of which the channels, or the index, have no version at all."""
    if conflict.manager == "conda":
        return [extra for extra in job.extras if extra.manager == "conda" and extra.name not in channel_names]
    said = " ".join(conflict.said.split())
    if re.search(r"\b40[13] (Unauthorized|Forbidden)", said):  # The index may have it, and has refused to say.
        return []
    absent = re.findall(r"([\w.-]+)(?:\[[^\]]*\])? was not found in the package registry", said)
    if "exclude-newer" not in said:  # These are uv's words for a missing package that is asked for with extras.
        absent += re.findall(r"there are no versions of ([\w.-]+)\[", said)
    return [extra for extra in job.extras if extra.manager == "pip" and requirement_name(extra.name) in absent]


def no_such_package(job: LockJob, extras: list[Extra], channel_names: Collection[str], works: Works) -> EnvgenError:
    """The error for packages that do not exist. Each correction that it offers has been solved."""
    causes, ways_out, meant = [], [], []
    for extra in extras:
        if extra.manager == "conda":
            cause = f"No such package exists: {extra} is not in {listed(job.channels, 'or')} for {job.platform}."
        else:
            cause = f"No such package exists: {extra} is not in the package index."
        similar = _first_that_works(_with_similar_names(job, extra, channel_names), works)
        elsewhere = _first_that_works(_from_the_other_manager(job, extra, channel_names), works)
        if similar:
            cause += f" Did you mean {similar.name}?"
        if elsewhere:
            cause += f" {elsewhere.manager} has {elsewhere.name}."
        causes.append(cause)
        corrections = [correction for correction in (similar, elsewhere) if correction]
        # Anybody can publish a common misspelling, so an unknown package never goes before a similar name.
        if elsewhere and _is_well_known(job, elsewhere):
            corrections = [elsewhere]
        ways_out += [f"Use {correction} in place of {extra}." for correction in corrections]
        meant += [(extra, correction) for correction in corrections[:1]]
        if not corrections:
            source = "--channel" if extra.manager == "conda" else "--index"
            ways_out.append(f"Check the spelling of {extra.name}, or add the {source} that has it.")
    about = [extra.name for extra in extras]
    all_meant = meant if len(meant) == len(extras) else []  # A command that is still misspelt would not help.
    message, fix = "\n".join(causes), "\n".join(ways_out)
    return EnvgenError(StackCode.PACKAGE_CONFLICT, message, fix, about=about, corrections=all_meant)


def _first_that_works(candidates: Iterator[Extra], works: Works) -> Extra | None:
    return next(filter(works, candidates), None)


def _with_similar_names(job: LockJob, extra: Extra, channel_names: Collection[str]) -> Iterator[Extra]:
    """The nearest first. An index cannot be listed cheaply, but a channel has most of its popular packages."""
    names = set(channel_names)
    if extra.manager == "pip":
        names = {*map(job.pip_name, names), *known_packages().distributions}
    names.discard(extra.name)

    def likelihood(name: str) -> tuple[float, str]:
        similarity = difflib.SequenceMatcher(None, extra.name, name).ratio()
        if job.pip_name(name) in known_packages().distributions:
            similarity += WELL_KNOWN_BONUS
        return similarity, name

    close = difflib.get_close_matches(extra.name, names, n=50, cutoff=LEAST_SIMILARITY)
    close.sort(key=likelihood, reverse=True)
    if extra.manager == "conda":  # It may be pip's name for a package that conda calls otherwise.
        close = [*_conda_names(job, extra.name, channel_names), *close]
    for name in close[:MOST_TRIES]:
        # The versions, and pip's extras, stay as they were written.
        channel = f"{parse_conda(extra.text).channel}::" if "::" in extra.text and extra.manager == "conda" else ""
        rest = re.sub(r"^[\w.-]+", "", extra.text.removeprefix(channel))
        yield replace(extra, name=name, text=channel + name + rest)


def _from_the_other_manager(job: LockJob, extra: Extra, channel_names: Collection[str]) -> Iterator[Extra]:
    if extra.manager == "conda":
        name = job.pip_name(extra.name)
        yield replace(extra, manager="pip", name=name, text=name + extra.specifier)
    else:
        for name in _conda_names(job, extra.name, channel_names):
            yield replace(extra, manager="conda", name=name, text=name + extra.specifier)


def _conda_names(job: LockJob, name: str, channel_names: Collection[str]) -> list[str]:
    """What the channels call the package that pip knows by that name."""
    return sorted(own for own in channel_names if requirement_name(name) in (own, job.pip_name(own)))


def _is_well_known(job: LockJob, extra: Extra) -> bool:
    return job.pip_name(extra.name) in known_packages().distributions
