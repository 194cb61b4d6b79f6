"""From a source to the request for one machine. This is where the commands start."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.infer.dating import ProjectDate, date_directory
from envgen.infer.extensions import with_a_lockable_nvcc, with_extensions
from envgen.infer.frameworks import FrameworkReleases, needs_of, series_of
from envgen.infer.moves import Inputs, refuse_lost_names, tell_of_release, warnings_of
from envgen.infer.notes import Notes
from envgen.infer.packages import PackageChooser
from envgen.infer.setup_steps import with_setup_steps
from envgen.infer.stack import Fit, admits_python, followers_of
from envgen.model.codes import SourceCode, StackCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.text import listed
from envgen.model.versions import matches, short
from envgen.resolve.hints import resolve, under_wsl
from envgen.resolve.request import LATEST, Request
from envgen.resolve.resolver import Resolver
from envgen.resolve.wishes import extras_of, named_frameworks
from envgen.sources.listing import Listing, Strength, place
from envgen.sources.markers import applies, keep_what_applies
from envgen.sources.source import Source
from envgen.sources.unneeded import leave_out_frameworks


def convert(
    matrix: Matrix, source: Source, given: Request, *,
    infer_day: bool, flags: Sequence[str] = (), lacking: dict[str, set[Version]] | None = None,
) -> tuple[Request, list[Finding]]:  # fmt: skip
    """The request for a project on one machine, and what to say of it. Raises where the code cannot run there.

    What the user typed is in `given`, and beats the project. `flags` are the other options that a hint must repeat.
    `lacking` has, by framework, the releases that are not to be chosen.
    """
    lacking = lacking or {}
    given = replace(given, platform=given.platform or matrix.defaults.platform)
    source = _for_this_machine(matrix, source, given)
    listing = source.listing
    no_date = ("--as-of", "none") if not (infer_day or given.as_of) else ()
    inputs = Inputs(matrix, source, given, ("--from", str(source.path), *no_date, *flags))
    notes = Notes(str(source.path), findings=list(listing.findings))

    # The frameworks, and the date.
    needs = needs_of(matrix, source, given)
    if not needs:
        raise _no_framework(inputs)
    dating = None
    if infer_day and source.is_directory and not given.as_of:
        dating = date_directory(matrix, source, needs[0])
    day = dating.day if dating else given.as_of
    wanted = [FrameworkReleases(matrix, need, day, lacking.get(need.framework, ())) for need in needs]
    if dating and dating.is_by_history:
        wanted = [_without_outdated_remarks(releases, notes) for releases in wanted]

    # Their releases, and the Python.
    wanted = with_a_lockable_nvcc(inputs, wanted, notes)
    fit = inputs.choose(wanted)
    if not fit:
        wanted, fit = _only_the_named(inputs, wanted, notes)
    refuse_lost_names(inputs, wanted, fit)
    moved = {one.need.framework for one in wanted if _has_moved(one, fit)}
    if dating:
        dating = _moved_along(listing, fit, dating)
        notes.findings.append(dating.finding())
    if dating and dating.day != day:
        wanted, fit = _on_a_later_day(inputs, wanted, fit, dating)
    for releases in wanted:
        tell_of_release(inputs, releases, fit, notes)
    _tell_of_python_and_cuda(matrix, listing, fit, notes)

    # The other packages.
    keep_what_applies(listing, matrix.platforms[given.platform], fit.choice.python)
    request = PackageChooser(source, fit, moved, notes).request()
    request = with_setup_steps(matrix, source, request, fit.choice.python, notes)
    _tell_of_the_rest(matrix, listing, request, notes)
    request = with_extensions(inputs, request, notes)
    return request, notes.all_findings()


def _for_this_machine(matrix: Matrix, source: Source, given: Request) -> Source:
    """A copy without the lines whose markers rule out the platform, or the Python where that is known already."""
    platform = matrix.platforms[given.platform]
    listing = replace(source.listing, left_out=list(source.listing.left_out))
    # What the project's local packages require of the frameworks and the Python counts for the project.
    for reference in listing.references:
        for entry in reference.requires if reference.is_required else ():
            if entry.name == "python" or matrix.framework_of(entry.name):
                listing.entries = [*listing.entries, entry]
    python = given.pin("python") or listing.python
    is_required = given.python or any(entry.version and not entry.is_remark for entry in listing.find(["python"]))
    for framework in matrix.frameworks:
        lines = listing.find(matrix.packages.names[framework])
        # A remark about the Python gives way to a list that has the framework only for other Pythons.
        if lines and not is_required and not any(applies(entry, platform, python) for entry in lines):
            python = None
    keep_what_applies(listing, platform, python)
    return replace(source, listing=listing)


def _without_outdated_remarks(releases: FrameworkReleases, notes: Notes) -> FrameworkReleases:
    """Where the code needs a later release than a README or a Dockerfile names, the date is the better guide."""
    need = releases.need
    if need.strength >= Strength.PACKAGE or not need.version or releases.ideal <= need.version:
        return releases
    if need.admits(releases.ideal):
        return releases
    message = f"Ignoring {need.asked} ({place(need.evidence)}), because the code uses names from a later version."
    notes.findings.append(Finding(SourceCode.CHANGED, "note", message))
    return replace(releases, need=replace(need, specifier=SpecifierSet(), version=None, strength=Strength.NOTEBOOK))


def _no_framework(inputs: Inputs) -> EnvgenError:
    frameworks = inputs.matrix.frameworks
    titles = listed((facts.title for facts in frameworks.values()), "or")
    hints = [
        f"For {frameworks[name].title}: {inputs.command(inputs.given.having({name: LATEST}))}" for name in frameworks
    ]
    message = f"{inputs.source.path} neither lists nor imports {titles}."
    return EnvgenError(SourceCode.NO_FRAMEWORK, message, "\n".join(hints), after=warnings_of(inputs.source))


def _only_the_named(
    inputs: Inputs, wanted: list[FrameworkReleases], notes: Notes
) -> tuple[list[FrameworkReleases], Fit]:
    """Where the project's frameworks do not fit together, the options choose among them. Raises if they do not."""
    typed = named_frameworks(inputs.given)
    named = [one for one in wanted if one.need.framework in typed]
    others = [one.need for one in wanted if one.need.framework not in typed]
    fit = inputs.choose(named) if named and others else None
    if not fit:
        _refuse(inputs, wanted)
    titles = listed(need.title for need in others)
    message = (
        f"Left out: {titles}. This machine cannot have all the project's frameworks in one environment. "
        f"The lines that import {titles} will fail."
    )
    notes.warn(SourceCode.LEFT_OUT, message, [line for need in others for line in need.evidence[:1]])
    frameworks = [need.framework for need in others]
    leave_out_frameworks(inputs.matrix, inputs.source.listing, frameworks, "for another framework")
    return named, fit


def _refuse(inputs: Inputs, wanted: list[FrameworkReleases]) -> NoReturn:
    """No releases fit the machine, and the resolver knows best why."""
    matrix, given, needs = inputs.matrix, inputs.given, [one.need for one in wanted]
    request = given.having({need.framework: given.text_of(need.framework) or LATEST for need in needs})
    try:
        resolve(Resolver(matrix, request), flags=inputs.flags)
    except EnvgenError as error:
        fix = "\n".join(_hints_for_the_project(inputs, wanted, request, error.finding.fix.splitlines()))
        raise EnvgenError.of(replace(error.finding, fix=fix), after=error.findings[:-1]) from None
    message = f"No releases of {listed(need.title for need in needs)} fit this machine together."
    raise EnvgenError(StackCode.PACKAGE_CONFLICT, message, inputs.command(request))


def _hints_for_the_project(
    inputs: Inputs, wanted: list[FrameworkReleases], refused: Request, hints: list[str]
) -> list[str]:
    """The resolver's hints say `latest`, which would overrule the project's versions. These keep them."""
    given, better = inputs.given, {}
    latest_in_wsl, in_wsl = (under_wsl(Resolver(inputs.matrix, request)) for request in (refused, given))
    if latest_in_wsl and in_wsl:
        better[inputs.command(latest_in_wsl)] = inputs.command(in_wsl)
    for releases in wanted if len(wanted) > 1 and not given.frameworks else []:
        framework = releases.need.framework
        if fit := inputs.choose([releases]):
            latest = inputs.command(given.having({framework: LATEST}))
            alone = inputs.command(given.having({framework: str(fit.version_of(framework))}))
            better[latest] = f"With only {releases.need.title}: {alone}"
            if latest not in hints:
                hints = [*hints, latest]
    return [better.get(hint, hint) for hint in hints]


def _has_moved(releases: FrameworkReleases, fit: Fit) -> bool:
    version = fit.version_of(releases.need.framework)
    is_guess = not (releases.need.specifier or releases.day or releases.need.names)
    if is_guess or (releases.need.admits(version) and not releases.day):
        return False
    return series_of(version) != series_of(releases.ideal) or releases.dates[version] > (releases.day or "9")


def _moved_along(listing: Listing, fit: Fit, dating: ProjectDate) -> ProjectDate:
    """Some libraries break on every later release of their framework, and their requirements do not say so."""
    for build in fit.choice.builds:
        followers = followers_of(listing, build.framework)
        if followers and dating.day and build.date > dating.day:
            reason = f"the date of {build}. It is too new for the {listed(followers)} of {dating.day}, the code's date"
            dating = ProjectDate(build.date, reason, is_sure=False)
    return dating


def _on_a_later_day(
    inputs: Inputs, wanted: list[FrameworkReleases], fit: Fit, dating: ProjectDate
) -> tuple[list[FrameworkReleases], Fit]:
    """The main framework stays. The Python and the other frameworks are chosen again, to suit the packages."""
    main = wanted[0]
    later = [replace(releases, day=dating.day) for releases in wanted]
    settled = inputs.given.having({main.need.framework: str(fit.version_of(main.need.framework))})
    if again := inputs.choose(later, settled):
        return [main, *later[1:]], again
    return wanted, replace(fit, request=replace(fit.request, as_of=dating.day))


def _tell_of_python_and_cuda(matrix: Matrix, listing: Listing, fit: Fit, notes: Notes) -> None:
    choice = fit.choice
    pythons = listing.find(["python"])
    unmet = [entry for entry in pythons if not admits_python(entry, choice.python)]
    for entry in unmet[:1]:  # The strongest file comes first.
        change = f"Python {entry.version or entry.specifier} -> {choice.python}"
        notes.change(change, entry.evidence, may_break=not entry.is_remark)
    if pythons and not unmet:
        notes.take(f"Python {choice.python}, for {pythons[-1].text}", pythons[-1].evidence)
    toolkits = {"CUDA": (matrix.foreign.cuda, choice.cuda), "cuDNN": (matrix.foreign.cudnn, choice.cudnn)}
    for title, (names, chosen) in toolkits.items():
        for entry in listing.find(names):
            if entry.version and (not chosen or short(entry.version) != short(chosen)):
                notes.change(f"{title} {short(entry.version)} -> {chosen or 'none'}", entry.evidence)
                break


def _tell_of_the_rest(matrix: Matrix, listing: Listing, request: Request, notes: Notes) -> None:
    # Another line may have brought in the very package, or the very release of a framework.
    taken = {extra.name for extra in extras_of(request)}
    for framework, version in request.frameworks:
        taken |= {framework, f"{framework}=={version}"}
    for line in listing.left_out:
        is_there = line.what in taken or matches(line.what, ["pip", *matrix.foreign.gpu_stack])
        notes.leave_out(line.reason, line.what, is_package=line.is_package and not is_there)
    for entry in listing.optional:
        notes.leave_out(f"optional, in `{entry.group}`", entry.name, is_package=False)
        notes.leave_out("optional", f"[{entry.group}]")
    # What became of a path or an address has been said.
    said = {reference.evidence for reference in listing.references if reference.is_required}
    skipped = {line.text: line for line in reversed(listing.skipped) if line not in said}
    if skipped:
        message = "These lines are left out, because they name no package of an index. Add what they mean with --pip."
        notes.warn(SourceCode.LEFT_OUT, message, reversed(skipped.values()))
