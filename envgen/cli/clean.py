"""envgen clean"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from envgen.cli.places import place_options, prefix_from
from envgen.cli.report import Report, reporting
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError, Finding, findings_of
from envgen.model.text import command_line, first_of

if TYPE_CHECKING:  # It is slow to import, and `envgen --help` has no use for it.
    from envgen.install.cleaning import Removable

NAMED_FILES = 3


@click.command("clean", short_help="Free disk space: remove what envgen can make again.")
@place_options
@click.option("--cache", is_flag=True, help="Also remove the downloaded packages.")
@click.option("--only-cache", is_flag=True, help="Remove the downloaded packages, and no environment.")
@click.option("--dry-run", is_flag=True, help="Only list the sizes.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@reporting(environments=[], cache=None, bytes=0)
def command(
    report: Report, name: str | None, prefix: Path | None, cache: bool, only_cache: bool, dry_run: bool, yes: bool
) -> None:
    """List the environments that envgen installed, with their sizes, and remove them after asking.

    --name or --prefix picks one. Your own files in an environment stay. So does an environment that is in use, or
    whose generated folder is gone.
    """
    from envgen.host.cache import cache_folder
    from envgen.install import cleaning

    named = prefix_from(name, prefix)
    if named and only_cache:
        raise click.UsageError("--only-cache removes no environment, so it takes neither --name nor --prefix.")
    candidates = [] if only_cache else _candidates(named)
    going = [candidate for candidate in candidates if not candidate.why_kept]
    all_entries = cleaning.cache_entries()
    entries = all_entries if cache or only_cache else []

    rows = [_list_environment(report, candidate) for candidate in candidates]
    cache_size = cleaning.size_of(all_entries)
    report.data["cache"] = {"directory": str(cache_folder()), "bytes": cache_size, "status": "kept"}
    if entries:
        report.data["cache"]["status"] = "removable"
    if all_entries:
        fate = "remove" if entries else "keep"
        rows.append([fate, _in_words(cache_size), str(cache_folder()), "downloaded packages"])
    if rows:
        report.table(rows)
    for candidate in going:
        report.add(_what_would_be_lost(candidate))
    if named and not going:
        raise EnvgenError(InstallCode.ENVIRONMENT_OPEN, f"{named} cannot be removed: {candidates[0].why_kept}.")
    if not going and not entries:
        report.result("There is nothing to remove.")
        _suggest_the_cache(report, all_entries)
        return

    freed = cleaning.size_of([*(candidate.prefix for candidate in going), *entries], only_freed=True)
    # The user's own files stay, so they free nothing.
    freed -= cleaning.size_of(candidate.prefix / path for candidate in going for path in candidate.user_files)
    freed = report.data["bytes"] = max(freed, 0)
    again = ["envgen", "clean", *(["--prefix", str(named)] if named else [])]
    again += [flag for flag, is_given in [("--cache", cache), ("--only-cache", only_cache)] if is_given]
    if dry_run:
        report.result(f"This would free about {_in_words(freed)}. Nothing was removed.")
        report.progress(f"Next: {command_line(*again)}")
        return
    if not yes and not _user_agrees(report, f"Remove these, to free about {_in_words(freed)}?", again):
        report.result("Nothing was removed.")
        report.progress("To remove only one environment, add --name NAME or --prefix DIR.")
        return

    removed = _remove_environments(report, going)
    if entries:
        cleaning.remove_cache_entries(entries)
        report.data["cache"]["status"] = "removed"
    if len(removed) < len(going):
        return
    report.result(f"Freed about {_in_words(freed)}.")
    if removed:
        report.progress("In its project, `envgen sync` or `envgen run` installs an environment again.")
    if not entries:
        _suggest_the_cache(report, all_entries)


def _candidates(named: Path | None) -> list["Removable"]:
    from envgen.install import cleaning

    if not named:
        return [cleaning.examine(prefix, is_named=False) for prefix in cleaning.installed_environments()]
    if not cleaning.is_envgens(named):
        message = f"{named} is not an environment that envgen installed, so it is left as it is."
        raise EnvgenError(InstallCode.PREFIX_IN_USE, message, "To list envgen's: envgen clean --dry-run")
    return [cleaning.examine(named, is_named=True)]


def _list_environment(report: Report, candidate: "Removable") -> list[str]:
    """Adds it to the report's data, and returns its row of the table."""
    from envgen.install.cleaning import size_of

    size = size_of([candidate.prefix])
    report.data["environments"].append(
        {
            "prefix": str(candidate.prefix),
            "directory": candidate.folder,
            "bytes": size,
            "status": "kept" if candidate.why_kept else "removable",
            "reason": candidate.why_kept,
            "added_by_hand": candidate.added_by_hand,
            "own_files": candidate.user_files,
        }
    )
    if candidate.why_kept:
        return ["keep", _in_words(size), str(candidate.prefix), candidate.why_kept]
    remark = f"from {candidate.folder}"
    if candidate.user_files:
        remark += f"; your own files stay: {first_of(candidate.user_files, NAMED_FILES)}"
    return ["remove", _in_words(size), str(candidate.prefix), remark]


def _what_would_be_lost(candidate: "Removable") -> list[Finding]:
    from envgen.install.cleaning import can_be_made_from

    messages = []
    if names := candidate.added_by_hand:
        messages.append(f"{candidate.prefix} has packages that were added by hand: {first_of(names, len(names))}.")
    if not can_be_made_from(candidate.folder):
        messages.append(f"{candidate.prefix} was made from {candidate.folder}, which is gone or changed by hand.")
    return [Finding(InstallCode.FILES_REMOVED, "warning", f"{text} No sync brings that back.") for text in messages]


def _user_agrees(report: Report, question: str, again: list[str]) -> bool:
    """Raises where nobody can answer."""
    if not report.as_json:  # With --json, the list has not been shown.
        try:
            return click.confirm(question, err=True)
        except click.Abort:
            report.progress("")
    message = "Nothing was removed, because the question was not answered."
    raise EnvgenError(InstallCode.NOT_CONFIRMED, message, command_line(*again, "--yes"))


def _remove_environments(report: Report, candidates: list["Removable"]) -> list[str]:
    """One that cannot be removed does not stop the others. Returns the prefixes of those that were."""
    from envgen.install.cleaning import remove_environment

    removed = []
    for candidate in candidates:
        try:
            report.add(remove_environment(candidate))
            removed.append(str(candidate.prefix))
        except (EnvgenError, OSError) as error:
            report.add(findings_of(error))
    for entry in report.data["environments"]:
        if entry["prefix"] in removed:
            entry["status"] = "removed"
    return removed


def _suggest_the_cache(report: Report, entries: list[Path]) -> None:
    from envgen.install.cleaning import size_of

    if size := size_of(entries, only_freed=True):
        report.progress(f"Next, to free {_in_words(size)} of downloads: envgen clean --only-cache")


def _in_words(size: int) -> str:
    for unit, bytes_in_it in [("GB", 10**9), ("MB", 10**6)]:
        if size >= bytes_in_it:
            return f"{size / bytes_in_it:.1f} {unit}"
    return f"{size / 1000:.0f} kB"
