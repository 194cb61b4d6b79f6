"""From a source to the request for one machine. This is where the commands start."""

from dataclasses import replace
from typing import NoReturn

from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.model.codes import SourceCode, StackCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.text import listed
from envgen.model.versions import requirement_name, short
from envgen.project.from_source.account import Account
from envgen.project.from_source.dating import Dating, date_directory
from envgen.project.from_source.fit import Fit
from envgen.project.from_source.moves import refuse_lost_names, tell_of_release
from envgen.project.from_source.needs import Need, needs_of
from envgen.project.from_source.packages import Carrier
from envgen.project.from_source.places import with_places, with_system_libraries
from envgen.project.from_source.releases import Releases, series_of
from envgen.project.from_source.stack import StackChooser, admits_python, followers_of
from envgen.resolve.hints import resolve
from envgen.resolve.request import LATEST, Request
from envgen.resolve.resolver import Resolver
from envgen.sources.listing import Listing
from envgen.sources.markers import keep_what_applies
from envgen.sources.source import Source

HOW_TO_INSTALL_ITSELF = (
    "In the activated environment, beside its setup.py or pyproject.toml, run:\n"
    "python -m pip install --no-deps --editable ."
)


def convert(
    matrix: Matrix, source: Source, given: Request, *, infer_day: bool, lacking: dict[str, set[Version]] | None = None
) -> tuple[Request, list[Finding]]:
    """What the options give beats the source. Raises where the code cannot run on the machine.

    `lacking` has, by framework, the releases that are not to be chosen.
    """
    lacking = lacking or {}
    given = replace(given, platform=given.platform or matrix.defaults.platform)
    platform = matrix.platforms[given.platform]
    listing = replace(source.listing, left_out=list(source.listing.left_out))
    source = replace(source, listing=listing)
    keep_what_applies(listing, platform, given.pin("python") or listing.python)
    account = Account(str(source.path), findings=list(listing.findings))

    needs = needs_of(matrix, source, given)
    if not needs:
        raise _no_framework(matrix, source)
    dating = None
    if infer_day and source.is_directory and not given.as_of:
        dating = date_directory(matrix, source.path, needs[0])
    day = dating.day if dating else given.as_of
    wanted = [Releases(matrix, need, day, lacking.get(need.framework, ())) for need in needs]
    fit = StackChooser(matrix, source, given).choose(wanted) or _refuse(matrix, source, given, needs)
    refuse_lost_names(matrix, source, given, wanted, fit)
    moved = {one.need.framework for one in wanted if _has_moved(one, fit)}

    if dating:
        dating = _moved_along(listing, fit, dating)
        account.findings.append(dating.finding())
    if dating and dating.day != day:
        wanted, fit = _on_a_later_day(source, given, wanted, fit, dating)
    for releases in wanted:
        tell_of_release(source, given, releases, fit, account)
    _tell_of_python_and_cuda(matrix, listing, fit, account)

    keep_what_applies(listing, platform, fit.choice.python)
    request = Carrier(source, fit, moved, account).carry()
    request = with_places(matrix, request, listing, account)
    if source.uses or request.as_of:
        request = with_system_libraries(matrix, request, map(requirement_name, request.pip), account)
    _tell_of_the_rest(listing, account)
    if source.is_directory and listing.project_name and not given.editable:
        account.findings.append(_own_package_is_left_out(listing.project_name))
    return request, account.told()


def _no_framework(matrix: Matrix, source: Source) -> EnvgenError:
    titles = listed((facts.title for facts in matrix.frameworks.values()), "or")
    options = listed((f"--{name} {LATEST}" for name in matrix.frameworks), "or")
    message = f"{source.path} neither lists nor imports {titles}."
    return EnvgenError(
        SourceCode.NO_FRAMEWORK, message, f"If it needs one, add {options}.", after=source.listing.findings
    )


def _refuse(matrix: Matrix, source: Source, given: Request, needs: list[Need]) -> NoReturn:
    """No releases fit the machine, and the resolver knows best why."""
    request = given.having({need.framework: given.text_of(need.framework) or LATEST for need in needs})
    resolve(Resolver(matrix, request), flags=("--from", str(source.path)))
    message = f"No releases of {listed(need.title for need in needs)} fit this machine together."
    raise EnvgenError(StackCode.PACKAGE_CONFLICT, message, request.command("--from", str(source.path)))


def _has_moved(releases: Releases, fit: Fit) -> bool:
    version = fit.version_of(releases.need.framework)
    is_guess = not (releases.need.specifier or releases.day or releases.need.names)
    if is_guess or (releases.need.admits(version) and not releases.day):
        return False
    return series_of(version) != series_of(releases.ideal) or releases.dates[version] > (releases.day or "9")


def _moved_along(listing: Listing, fit: Fit, dating: Dating) -> Dating:
    """Some libraries break on every later release of their framework, and their requirements do not say so."""
    for build in fit.choice.builds:
        followers = followers_of(listing, build.framework)
        if followers and dating.day and build.date > dating.day:
            reason = (
                f"the day of {build}, which is too new for the {listed(followers)} of the code's own "
                f"day. That is {dating.day}, {dating.reason}"
            )
            dating = Dating(build.date, reason, is_sure=False)
    return dating


def _on_a_later_day(
    source: Source, given: Request, wanted: list[Releases], fit: Fit, dating: Dating
) -> tuple[list[Releases], Fit]:
    """The main framework stays. The Python and the other frameworks are chosen again, to suit the packages."""
    main = wanted[0]
    later = [replace(releases, day=dating.day) for releases in wanted]
    settled = given.having({main.need.framework: str(fit.version_of(main.need.framework))})
    if again := StackChooser(fit.matrix, source, settled).choose(later):
        return [main, *later[1:]], again
    return wanted, replace(fit, request=replace(fit.request, as_of=dating.day))


def _tell_of_python_and_cuda(matrix: Matrix, listing: Listing, fit: Fit, account: Account) -> None:
    choice = fit.choice
    pythons = listing.find(["python"])
    for entry in pythons:
        if not admits_python(entry, choice.python):
            account.change(f"Python {entry.version or entry.specifier} -> {choice.python}", entry.evidence)
    if agreeing := [entry for entry in pythons if admits_python(entry, choice.python)]:
        account.take(f"Python {choice.python}, for {agreeing[0].text}", agreeing[0].evidence)
    toolkits = {"CUDA": (matrix.foreign.cuda, choice.cuda), "cuDNN": (matrix.foreign.cudnn, choice.cudnn)}
    for title, (names, chosen) in toolkits.items():
        for entry in listing.find(names):
            if entry.version and (not chosen or short(entry.version) != short(chosen)):
                account.change(f"{title} {short(entry.version)} -> {chosen or 'none'}", entry.evidence)
                break


def _tell_of_the_rest(listing: Listing, account: Account) -> None:
    for line in listing.left_out:
        account.leave_out(line.reason, line.what)
    for entry in listing.optional:
        account.leave_out(f"optional, in `{entry.group}`", entry.name)
    if listing.skipped:
        message = "These lines name no package that an index has, and are left out. Add what they stand for with --pip."
        distinct = {line.text: line for line in reversed(listing.skipped)}
        account.warn(SourceCode.LEFT_OUT, message, reversed(distinct.values()))


def _own_package_is_left_out(name: str) -> Finding:
    """`--editable` would hold the package to the very versions that envgen may have had to change."""
    message = f"The project's own package, {name}, is not installed. A script in another directory may not find it."
    return Finding(SourceCode.LEFT_OUT, "note", message, HOW_TO_INSTALL_ITSELF)
