"""What is said where a machine forces another release than the code was written for: a warning, or a refusal."""

from collections.abc import Callable
from dataclasses import replace

from packaging.version import Version

from envgen.facts.cards import NO_CARD
from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS
from envgen.infer.frameworks import FrameworkReleases
from envgen.infer.notes import Notes, is_detail
from envgen.infer.stack import Fit, StackChooser
from envgen.infer.used_names import UsedName, lines_of, spelled
from envgen.model.codes import SourceCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.records import frozen
from envgen.model.text import listed
from envgen.resolve.hints import under_wsl
from envgen.resolve.request import Request
from envgen.resolve.resolver import Resolver
from envgen.sources.known import known_packages
from envgen.sources.source import Source

MAX_NAMES_SHOWN = 3
MAX_NAMES_REFUSED = 12


@frozen()
class Inputs:
    """A project, and what the user typed."""

    matrix: Matrix
    source: Source
    given: Request
    flags: tuple[str, ...]  # The typed options that no request holds, with --from.

    def command(self, request: Request) -> str:
        return request.command(*self.flags)

    def choose(self, wanted: list[FrameworkReleases], machine: Request | None = None) -> Fit | None:
        return StackChooser(self.matrix, self.source, machine or self.given).choose(wanted)

    def on_card(self, gpu: str) -> Request:
        return replace(self.given, gpus=(gpu,), driver=None, wsl=False, cuda=None, cudnn=None)


def refuse_lost_names(inputs: Inputs, wanted: list[FrameworkReleases], fit: Fit) -> None:
    """Raises where the machine forces releases that lack names which the code uses.

    A user who names the release has decided to try it, and is only warned. So is one who has given a command: a file
    that it imports may have many lines that it never runs, and the run itself will tell.
    """
    if inputs.source.starts:
        return

    def lost_in_frameworks(other: Fit) -> list[UsedName]:
        return [name for one in wanted for name in one.lost(other.version_of(one.need.framework))]

    def lost_anywhere(other: Fit) -> list[UsedName]:
        return lost_in_frameworks(other) + other.lost_in_libraries(inputs.source)

    for releases in wanted:
        need = releases.need
        version = fit.version_of(need.framework)
        lost = releases.lost(version)
        if not lost or inputs.given.text_of(need.framework):
            continue
        message = (
            f"The code uses {listed(spelled(lost)[:MAX_NAMES_REFUSED])}, and no {need.title} that envgen can get for "
            f"this machine has all of its names. The nearest is {version}."
        )
        hints = _other_machines(inputs, wanted, lost_in_frameworks)
        if stand_in := releases.stand_in(version):
            message += f" --{stand_in.switch} does not bring these back."
            hints.append(stand_in.other_builds)
        raise _refusal(inputs, need.framework, fit, message, hints, lost)

    # A library may lose names too, by following the framework. Where the card is not to blame, a warning follows.
    is_forced = not inputs.given.frameworks and any(fit.version_of(one.need.framework) > one.ideal for one in wanted)
    lost = [one for one in fit.lost_in_libraries(inputs.source) if is_forced and one.name.is_gone]
    if lost and (hints := _other_machines(inputs, wanted, lost_anywhere)):
        libraries = listed(dict.fromkeys(one.name.distribution for one in lost))
        message = (
            f"The code uses {_some(lost)}. No version of {libraries} with these names works with "
            f"{listed(fit.choice.builds)}, the nearest for this machine."
        )
        raise _refusal(inputs, wanted[0].need.framework, fit, message, hints, lost)


def _refusal(
    inputs: Inputs, framework: str, fit: Fit, message: str, hints: list[str], lost: list[UsedName]
) -> EnvgenError:
    anyway = inputs.command(inputs.given.having({framework: str(fit.version_of(framework))}))
    hints = [*hints, f"To change those lines yourself, or do without their files: {anyway}"]
    finding = Finding(SourceCode.NAME_GONE, "error", message, "\n".join(hints), lines_of(lost))
    return EnvgenError.of(finding, after=warnings_of(inputs.source))


def warnings_of(source: Source) -> list[Finding]:
    """What reading it gave that is worth saying before a refusal."""
    return [finding for finding in source.listing.findings if not is_detail(finding)]


def _other_machines(
    inputs: Inputs, wanted: list[FrameworkReleases], lost_in: Callable[[Fit], list[UsedName]]
) -> list[str]:
    """The commands for the newest card, and for no card, on which the code finds its names."""

    def command_for(gpu: str) -> str:
        fit = inputs.choose(wanted, inputs.on_card(gpu))
        return inputs.command(inputs.on_card(gpu)) if fit and not lost_in(fit) else ""

    matrix, hints = inputs.matrix, []
    if matrix.platforms[inputs.given.platform].has_cuda:
        for architecture in reversed(matrix.architectures.values()):
            if matrix.served_capabilities(architecture) and (command := command_for(architecture.name)):
                hints.append(f"On a {architecture.title} card ({architecture.examples}): {command}")
                break
    if command := command_for(NO_CARD):
        hints.append(f"On the CPU: {command}")
    return hints


def tell_of_release(inputs: Inputs, releases: FrameworkReleases, fit: Fit, notes: Notes) -> None:
    """Says why a framework has the version that it has, and warns of what the code may miss there."""
    need = releases.need
    version = fit.version_of(need.framework)
    if need.admits(version):
        notes.take(f"{need.title} {version}{_grounds(releases, fit)}", need.evidence)
    elif absent := _names_against_the_lines(releases):
        message = f"The project asks for {need.asked}, which lacks {_some(absent)}. Using {version} instead."
        notes.warn(SourceCode.CONTRADICTION, message, lines_of(absent))
    else:
        notes.change(f"{need.title} {need.version or need.specifier} -> {version}", need.evidence, may_break=True)
        notes.way_to_keep = notes.way_to_keep or _way_to_keep(inputs, releases, version)

    if releases.stand_in(version):
        _warn_of_stand_in(inputs.source, releases, version, notes)
    if missing := releases.missing(version):
        message = f"{need.title} {version} lacks {_some(missing)}, so these lines will fail."
        notes.warn(SourceCode.NAME_GONE, message, lines_of(missing))


def _names_against_the_lines(releases: FrameworkReleases) -> list[UsedName]:
    """The names in the code that have overruled what the project's lines say of the version."""
    need = releases.need
    if need.admits(releases.ideal):
        return []
    admitted = [version for version in releases.dates if need.admits(version)]
    return [name for name in need.names if admitted and not any(map(name.exists_in, admitted))]


def _way_to_keep(inputs: Inputs, releases: FrameworkReleases, version: Version) -> str:
    """The command for a machine on which the project gets its own release, or at least its own major."""
    need = releases.need
    if inputs.given.text_of(need.framework):
        return f"To keep the project's version, leave out --{need.framework}."
    machines = {"Inside WSL2": under_wsl(Resolver(inputs.matrix, inputs.given)), "On the CPU": inputs.on_card(NO_CARD)}
    for where, machine in machines.items():
        fit = machine and inputs.choose([releases], machine)
        if not machine or not fit:
            continue
        other = fit.version_of(need.framework)
        if need.admits(other) or other.major == releases.ideal.major != version.major:
            return f"{where}, {need.title} {other} can be used:\n{inputs.command(machine)}"
    return ""


def _warn_of_stand_in(source: Source, releases: FrameworkReleases, version: Version, notes: Notes) -> None:
    need, stand_in = releases.need, known_packages().stand_ins[releases.need.framework]
    message = f"The code is for {need.title} {releases.ideal.major}, so --{stand_in.switch} is turned on for {version}."
    move = FRAMEWORKS[need.framework].on_moving(releases.ideal, version)
    if move and not source.uses:  # Its code has not been seen.
        message += f" {move.remark}"
    else:
        message += f" `import {need.framework}` gives {stand_in.module}."
    old_names = [name for name in need.names if not name.exists_in(version)]
    notes.warn(SourceCode.CHANGED, message, lines_of(old_names)[:1])


def _some(used: list[UsedName]) -> str:
    return listed(spelled(used)[:MAX_NAMES_SHOWN])


def _grounds(releases: FrameworkReleases, fit: Fit) -> str:
    need, day = releases.need, releases.day
    version = fit.version_of(need.framework)
    grounds = [need.asked] if need.specifier else []
    newer = [other for other in releases.dates if other > version and need.admits(other)]
    grounds += spelled(releases.lost(min(newer)))[:2] if newer else []
    if day and not need.version:
        grounds.append("the date" if releases.dates[version] <= day else "this machine, as the first that fits")
    return f", for {listed(grounds)}" if grounds else ""
