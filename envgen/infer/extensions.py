"""What a project's CUDA code means for its request: a PyTorch whose nvcc can be locked, and packages to build."""

import os
from dataclasses import replace
from pathlib import Path

from envgen.facts.extensions import extension_facts
from envgen.infer.frameworks import FrameworkReleases
from envgen.infer.moves import Inputs
from envgen.infer.notes import Notes
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.text import command_line, listed
from envgen.model.versions import requirement_name, short
from envgen.resolve.request import Request
from envgen.resolve.resolver import Resolver
from envgen.resolve.values import directory_and_extras
from envgen.resolve.wishes import extras_of
from envgen.rules.toolchain import can_lock_nvcc, kernels_run_on_the_card
from envgen.sources.extensions import Extension, empty_submodules
from envgen.sources.known import is_named_after
from envgen.sources.references import split_location


def with_a_lockable_nvcc(inputs: Inputs, wanted: list[FrameworkReleases], notes: Notes) -> list[FrameworkReleases]:
    """The same without the releases whose nvcc cannot be locked, unless the code has names that only those have."""
    code, given, framework = inputs.source.cuda_code, inputs.given, extension_facts().framework
    compiles = given.nvcc or code.run_time or any(not extension.switch for extension in code.used)
    torch = next((releases for releases in wanted if releases.need.framework == framework), None)
    if not (compiles and torch) or given.cpu_only or given.text_of(framework):
        return wanted
    fit = inputs.choose(wanted)
    if not fit or not fit.choice.cuda or can_lock_nvcc(fit.choice.cuda):
        return wanted

    machine = replace(given, frameworks=(), conda=(), pip=(), nvcc=True, as_of=torch.day)
    lacking = set(torch.lacking)
    for version in torch.dates:
        choice = Resolver(inputs.matrix, machine.having({framework: str(version)})).best
        if not (choice and choice.cuda and can_lock_nvcc(choice.cuda)):
            lacking.add(version)
    narrowed = [replace(one, lacking=lacking) if one is torch else one for one in wanted]
    other = inputs.choose(narrowed)
    if not other or len(torch.lost(other.version_of(framework))) > len(torch.lost(fit.version_of(framework))):
        return wanted
    old, new = fit.version_of(framework), other.version_of(framework)
    if old != new:
        title = torch.need.title
        message = (
            f"Using {title} {new} instead of {old}, because CUDA code must be compiled, "
            f"and the nvcc of CUDA {short(fit.choice.cuda)} cannot be locked."
        )
        fix = f"To keep {title} {old}, install CUDA {short(fit.choice.cuda)} yourself, and add --{framework} {old}."
        notes.findings.append(Finding(InstallCode.NO_NVCC, "note", message, fix))
    return narrowed


def with_extensions(inputs: Inputs, request: Request, notes: Notes) -> Request:
    """Adds the extensions that the request lacks so far, and nvcc for code that compiles as it runs."""
    code = inputs.source.cuda_code
    _require_listed_submodules(inputs)
    if request.cpu_only:
        return _without_extensions(inputs, request, notes)
    request = _without_unusable_packages(inputs, request, notes)
    for extension in code.used:
        path = _path_of(extension)
        if extension.switch:
            message = f"The CUDA kernels of {path} are not built. Its setup.py wants {extension.switch} for that."
            fix = f"To build them, set {extension.switch} under [variables] in envgen.toml. `envgen init` writes that."
            notes.findings.append(Finding(InstallCode.EXTENSION_NOT_BUILT, "warning", message, fix))
        elif path not in _directories(request):
            request = replace(request, editable_no_deps=(*request.editable_no_deps, path))
    if unused := [path for path in map(_path_of, code.unused) if path not in _directories(request)]:
        message = f"Not built, because the code does not import it or has another copy: {listed(unused)}."
        fix = f"To build one, add {command_line('--editable', unused[0])}."
        notes.findings.append(Finding(InstallCode.EXTENSION_NOT_BUILT, "note", message, fix))
    if code.run_time:
        notes.take("--nvcc, for code that compiles as it runs", code.run_time)
    return replace(request, nvcc=request.nvcc or bool(code.run_time))


def _without_unusable_packages(inputs: Inputs, request: Request, notes: Notes) -> Request:
    """Most code that lists FlashAttention can also do without it."""
    cards = request.target(inputs.matrix).capabilities
    for extra in extras_of(request) if cards else ():
        if extra.text in request.pip and extra.text not in inputs.given.pip:
            for error in kernels_run_on_the_card(inputs.matrix, extra.name, extra.specifier, min(cards)):
                message = f"Left out: {extra.text}. {error.message}"
                notes.findings.append(Finding(error.code, "warning", message, "Turn it off in the code's settings."))
                request = replace(request, pip=tuple(text for text in request.pip if text != extra.text))
    return request


def _without_extensions(inputs: Inputs, request: Request, notes: Notes) -> Request:
    """With no CUDA they cannot be compiled. The project's own package may do without its kernels."""
    typed = _directories(inputs.given)
    extensions = [one for one in inputs.source.cuda_code.used if one.directory != inputs.source.path and not one.switch]
    paths = [path for path in map(_path_of, extensions) if path not in typed]
    if paths:
        message = f"Left out: {listed(paths)}. CUDA extensions need a card, and the code that imports them will fail."
        notes.findings.append(Finding(InstallCode.EXTENSION_NOT_BUILT, "warning", message))

    def others(texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(text for text in texts if directory_and_extras(text)[0] not in paths)

    return replace(request, editable=others(request.editable), editable_no_deps=others(request.editable_no_deps))


def _require_listed_submodules(inputs: Inputs) -> None:
    """Nobody can tell what an empty one needs, so a lock without it would only look complete."""
    root = inputs.source.path
    references = [one for one in inputs.source.listing.references if Path(one.evidence.file).name != ".gitmodules"]
    listed_paths = {Path(split_location(one.location)[0]) for one in references if one.is_required}
    empty = [path for path in empty_submodules(root) if path.relative_to(root) in listed_paths]
    if inputs.source.starts:  # A command can do without one that it does not import.
        modules = {use.module for use in inputs.source.uses}
        empty = [path for path in empty if any(is_named_after(requirement_name(path.name), one) for one in modules)]
    if empty:
        message = f"The project installs {listed(empty)}, but git has not fetched that submodule."
        fix = command_line("git", "-C", str(root), "submodule", "update", "--init", "--recursive")
        raise EnvgenError(InstallCode.EMPTY_SUBMODULE, message, fix)


def _directories(request: Request) -> set[str]:
    return {directory_and_extras(text)[0] for text in (*request.editable, *request.editable_no_deps)}


def _path_of(extension: Extension) -> str:
    return Path(os.path.relpath(extension.directory)).as_posix()
