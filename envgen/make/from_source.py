"""The order for a folder whose request is inferred from a project's files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from envgen.infer.attempts import Attempts
from envgen.infer.fixes import with_fixes
from envgen.make.plan import Order, digest_of_request
from envgen.model.tried import Tried
from envgen.project.folder import folders_in
from envgen.project.header import Header
from envgen.resolve.resolver import Resolver
from envgen.resolve.values import refuse_tokens
from envgen.sources.references import is_inside
from envgen.sources.source import Source


def inferred_order(typed: Order, source: Source, flags: Sequence[str]) -> Order:
    """`typed` has the user's own options for one machine, and the fixes to apply. `flags` are for hints."""
    matrix = typed.resolver.matrix
    source, given = with_fixes(matrix, source, typed.resolver.request)
    attempts = Attempts(matrix, source, given, infer_day=not typed.date_is_typed, flags=flags)
    request = attempts.first()
    refuse_tokens(request)
    order = replace(typed, resolver=Resolver(matrix, request))
    return replace(order, inference=attempts, inferred=digest_of_request(order, typed.resolver.request))


def inferred_headers(typed: Order, output: Path) -> list[Header]:
    """Those of the folders that were made from a project's files for the same machine."""
    request, capabilities = typed.resolver.request, typed.resolver.target.capabilities
    headers = []
    for folder in folders_in(output):
        header = folder.header
        if not header or not header.inferred or folder.is_copy:
            continue
        is_for_the_card = set(capabilities) <= set(header.capabilities) if capabilities else header.request.cpu_only
        if is_for_the_card and (header.request.platform, header.request.name) == (request.platform, request.name):
            headers.append(header)
    return headers


def with_tried(typed: Order, tried: Tried) -> Order:
    return replace(typed, resolver=Resolver(typed.resolver.matrix, replace(typed.resolver.request, tried=tried)))


def with_recorded_fixes(typed: Order, source: Source, output: Path) -> Order:
    """`make --from` keeps what `try` has learned of the same project."""
    for header in inferred_headers(typed, output):
        tried = header.request.tried
        if replace(tried, files=()) != Tried() and all(is_inside(Path(file), source.path) for file in tried.files):
            return with_tried(typed, replace(tried, files=()))
    return typed
