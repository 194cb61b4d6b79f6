"""The date whose packages a directory gets: by its git history, or else by its pins and names."""

from datetime import date, timedelta
from pathlib import Path

from envgen.facts.matrix import Matrix
from envgen.infer.frameworks import FrameworkReleases, Need, series_of
from envgen.model.codes import SourceCode
from envgen.model.findings import Finding
from envgen.model.records import frozen
from envgen.sources.history import History, history_of, last_change_of, last_raised_version
from envgen.sources.listing import place
from envgen.sources.source import Source


@frozen()
class ProjectDate:
    day: str | None
    reason: str  # It follows "Using packages from DATE, ".
    is_sure: bool = True
    is_by_history: bool = True

    def finding(self) -> Finding:
        if not self.day:
            message = f"Using today's packages, {self.reason}. Old code may not run with them."
            return Finding(SourceCode.DATED, "warning", message, "If you know its date, add --as-of YYYY-MM-DD.")
        message = f"Using packages from {self.day}, {self.reason}. To change that, add --as-of DATE."
        return Finding(SourceCode.DATED, "note" if self.is_sure else "warning", message)


def date_directory(matrix: Matrix, source: Source, need: Need) -> ProjectDate:
    """`need` is that of its main framework."""
    history, by_pins = history_of(source.path), _by_pins(matrix, need)
    if not history or (history.is_cut_off and by_pins):
        return by_pins or ProjectDate(None, "because no git history or pinned version was found", is_by_history=False)
    dating = _by_history(source, history)
    return _by_later_list(matrix, source.path, need, dating.day or "") or dating


def _by_history(source: Source, history: History) -> ProjectDate:
    commit = history.last_change
    if history.is_cut_off:
        reason = f"the date of commit {commit.name[:7]}. The code may be older: run `git fetch --unshallow`"
        return ProjectDate(commit.day.isoformat(), reason, is_sure=False)
    # Whoever raised a version soon after the last change of the code ran that code with the packages of then.
    entries = [entry for entry in source.listing.entries if entry.specifier and not entry.is_remark]
    files = {Path(line.file) for entry in entries if not entry.imported for line in entry.evidence}
    lists = sorted(file for file in files if file.suffix != ".py")
    if raised := last_raised_version(source.path, lists, commit):
        return ProjectDate(
            raised.day.isoformat(), f"when the requirements were last changed (commit {raised.name[:7]})"
        )
    ignored = ", apart from small fixes" if history.later_touches else ""
    reason = f"when the code was last changed{ignored} (commit {commit.name[:7]})"
    return ProjectDate(commit.day.isoformat(), reason)


def _by_pins(matrix: Matrix, need: Need) -> ProjectDate | None:
    """The last date on which the newest release that the source allows was the current one."""
    releases = FrameworkReleases(matrix, need, date.max.isoformat())
    ideal = releases.ideal
    own_day = releases.dates.get(ideal, "")
    successors = [day for version, day in releases.dates.items() if series_of(version) > series_of(ideal)]
    successors = [day for day in successors if day > own_day]
    if not successors:
        return None
    day = date.fromisoformat(min(successors)) - timedelta(days=1)
    where = place(need.evidence) if need.specifier else "by the names in the code"
    reason = f"when {need.title} {ideal} ({where}) was last current. No git history was found"
    return ProjectDate(day.isoformat(), reason, is_by_history=False)


def _by_later_list(matrix: Matrix, directory: Path, need: Need, day: str) -> ProjectDate | None:
    """Somebody has brought the list of packages up to date, and found that the code needs no change."""
    releases = FrameworkReleases(matrix, need, day)
    released = releases.dates.get(releases.ideal, "")
    older = [version for version in releases.dates if version < releases.ideal]
    if released <= day or not older or any(map(need.admits, older)) or not need.admits(releases.ideal):
        return None
    changed = last_change_of(directory, Path(need.evidence[0].file))
    reason = f"because {place(need.evidence)} asks for a {need.title} that is newer than the code ({day})"
    return ProjectDate(max(released, changed.isoformat() if changed else ""), reason)
