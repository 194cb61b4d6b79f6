"""The text of a new envgen.toml: from options, or from the folders that `make` has written without one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS, SWITCHES
from envgen.model.versions import short
from envgen.project.header import Header
from envgen.project.manifest import FORMAT
from envgen.project.templating import render
from envgen.resolve.request import LATEST, STACK_PINS, Request
from envgen.resolve.resolver import Resolver

EXAMPLE_CARD = "rtx3080"


def manifest_text(
    matrix: Matrix, request: Request, machines: Sequence[Request], own_pins: Sequence[Mapping[str, str]] = ()
) -> str:
    """`request` has what all machines share. `own_pins` are each machine's own versions of the frameworks."""
    return render(
        "envgen.toml.j2",
        format=FORMAT,
        request=request,
        given=request.given(),
        machines=zip(machines, own_pins or [{}] * len(machines), strict=True),
        examples=_example_pins(matrix),
        other_keys=[*SWITCHES, "allow_jit", "as_of"],
    )


def manifest_for_folders(matrix: Matrix, chosen: Header, others: Sequence[Header]) -> str:
    """One that makes the chosen folder as it is, and those of the others that differ only in their machine."""
    headers = [chosen]
    for header in others:
        is_another_machine = _machine_of(header) not in map(_machine_of, headers)
        if is_another_machine and _without_machine(header.request) == _without_machine(chosen.request):
            headers.append(header)
    machines = [replace(header.request, gpus=(gpu,)) for header in headers for gpu in header.request.gpus]

    # A manifest gives all its machines one release where it can. These folders must keep the releases that they have.
    own_pins = [_releases_of(header) for header in headers for _ in header.request.gpus]
    if all(pins == own_pins[0] for pins in own_pins):
        own_pins = []
    return manifest_text(matrix, chosen.request, machines, own_pins)


def _machine_of(header: Header) -> tuple[str, str]:
    return header.stack.architecture, header.request.platform


def _without_machine(request: Request) -> Request:
    return replace(request, gpus=(), platform="", driver=None, wsl=False, glibc=None)


def _releases_of(header: Header) -> dict[str, str]:
    named = [name for name, _ in header.request.frameworks] or list(header.stack.builds)[:1]
    return {name: short(header.stack.builds[name]) for name in named}


def _example_pins(matrix: Matrix) -> dict[str, str]:
    """Those of the stack that the example card gets."""
    pins = dict.fromkeys(FRAMEWORKS, LATEST)
    choice = Resolver(matrix, Request(gpus=(EXAMPLE_CARD,))).best
    if choice:
        for build in choice.builds:
            pins[build.framework] = short(build.version)
    for key in STACK_PINS:
        pins[key] = str(getattr(choice, key, ""))
    return pins
