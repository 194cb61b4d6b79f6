"""A comparison as text for a terminal, and as Markdown for a pull request."""

import re
from collections import Counter

from envgen.diff.comparison import FolderDiff
from envgen.diff.packages import Change

_SIGNS = {"added": "+", "removed": "-"}
MOST_UNFOLDED = 15  # A longer table of packages is folded away, so that the next folder's stack stays in sight.


def as_text(diff: FolderDiff) -> str:
    lines = [f"{diff.was} -> {diff.directory}" if diff.was else f"{diff.directory} ({diff.status})"]
    changes = [*diff.stack, *diff.settings, *diff.packages]
    labels = [f"{change.name} ({change.manager})" if change.manager else change.name for change in changes]
    width = max(map(len, labels), default=0)
    for label, change in zip(labels, changes, strict=True):
        values = " -> ".join(filter(None, [change.before, change.after]))
        lines.append(f"  {_SIGNS.get(change.kind, '~')} {label:{width}}  {values}")
    if diff.packages:
        lines.append(f"  {_counted(diff.packages)}")
    return "\n".join(lines)


def as_markdown(diff: FolderDiff) -> str:
    title = f"{_code(diff.was)} → {_code(diff.directory)}" if diff.was else f"{_code(diff.directory)} ({diff.status})"
    parts = [f"### {title}", *(f"> **Warning:** {_plain(finding.message)}" for finding in diff.findings)]
    if diff.stack:
        parts.append(_table("Stack", diff.stack))
    else:
        parts.append("The GPU stack's releases and the driver's minimum are unchanged.")
    if diff.settings:
        parts.append(_table("Setting", diff.settings))
    if len(diff.packages) > MOST_UNFOLDED:
        summary = f"<details><summary>{_counted(diff.packages)}</summary>"
        parts += [summary, _table("Package", diff.packages), "</details>"]
    elif diff.packages:
        parts.append(_table("Package", diff.packages))
    return "\n\n".join(parts)


def _counted(packages: list[Change]) -> str:
    counts = Counter(change.kind for change in packages)
    return "Packages: " + ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items()))


def _table(title: str, changes: list[Change]) -> str:
    rows = [[title, "Before", "After", "Change"], ["---"] * 4]
    for change in changes:
        name = f"{_code(change.name)} ({_plain(change.manager)})" if change.manager else _plain(change.name)
        rows.append([name, _code(change.before), _code(change.after), change.kind])
    # A table is cut at each bar before anything else is read, even inside code.
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)


def _code(text: str | None) -> str:
    """As code, in which nothing is markup, a link or a mention."""
    if not text:
        return ""
    text = " ".join(text.splitlines())
    if "`" not in text:
        return f"`{text}`"
    fence = "`" + max(re.findall("`+", text), key=len)
    return f"{fence} {text} {fence}"


def _plain(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&~$]", r"\\\g<0>", " ".join(text.splitlines()))
