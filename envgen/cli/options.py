"""The options that several commands share, and the requests that they stand for."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import click

from envgen.cli.report import Report
from envgen.facts import cards
from envgen.facts.matrix import Matrix, load_matrix
from envgen.frameworks import FRAMEWORKS, SWITCHES
from envgen.host.system import host_platform, platform_for_cards
from envgen.host.trust import Access
from envgen.model.findings import EnvgenError
from envgen.model.text import printable
from envgen.project.addresses import named_in
from envgen.project.manifest import load_project
from envgen.resolve.request import KEYS, Request, flag_of
from envgen.resolve.values import checked, refuse_tokens

F = TypeVar("F", bound=Callable[..., Any])
DIRECTORY = click.Path(file_okay=False, path_type=Path)


def _complete_gpu(context: click.Context, option: click.Parameter, typed: str) -> list[str]:
    try:
        matrix = load_project().matrix
    except (EnvgenError, OSError):
        matrix = load_matrix()
    start = typed.lower()
    return [name for name in [*matrix.architectures, *cards.short_names(matrix)] if name.startswith(start)]


def stacked(*options: Callable[[F], F]) -> Callable[[F], F]:
    """Several of click's decorators as one."""

    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def machine_options(command: F) -> F:
    return stacked(
        click.option(
            "--gpu", "gpus", multiple=True, metavar="NAME", shell_complete=_complete_gpu,
            help='A card (rtx3080, "RTX 3080 Ti", a100), an architecture (ampere) or a capability (8.6). '
            "With `none`, there is no CUDA.",
        ),
        click.option(
            "--platform", metavar="NAME",
            help="linux-64 (also WSL2) or win-64. With --gpu none also osx-arm64, osx-64 and linux-aarch64.",
        ),
        click.option("--driver", metavar="VERSION", help="The NVIDIA driver, as nvidia-smi prints it."),
    )(command)  # fmt: skip


def selection_options(command: F) -> F:
    return stacked(
        machine_options,
        click.option("--wsl", is_flag=True, help="The driver is the Windows driver of a WSL2 machine."),
        click.option("--glibc", metavar="VERSION", help="For another Linux than the default. CentOS 7 has 2.17."),
        *(click.option(f"--{name}", metavar="VERSION|latest", help=own.help) for name, own in FRAMEWORKS.items()),
        *(click.option(f"--{name}", is_flag=True, help=own.switches[name]) for name, own in SWITCHES.items()),
        click.option("--as-of", metavar="DATE|none", help="Take the releases and packages of that day, YYYY-MM-DD."),
        click.option("--python", metavar="VERSION"),
        click.option("--cuda", metavar="VERSION"),
        click.option("--cudnn", metavar="VERSION"),
        click.option("--allow-jit", is_flag=True, help="Accept a stack that compiles all its kernels at first start."),
        click.option("--nvcc", is_flag=True, help="Lock nvcc, g++ and ninja, for code that compiles CUDA as it runs."),
    )(command)


def package_options(command: F) -> F:
    return stacked(
        click.option("--conda", multiple=True, metavar="SPEC", help="An extra conda package. Repeat for more."),
        click.option("--pip", multiple=True, metavar="REQUIREMENT", help="An extra pip package. Repeat for more."),
        click.option(
            "--editable", multiple=True, metavar="PATH", callback=lambda _, __, paths: tuple(map(relative, paths)),
            help="A package of your own, installed in place. Its requirements are solved with the rest.",
        ),
        click.option(
            "--editable-no-deps", multiple=True, metavar="PATH",
            callback=lambda _, __, paths: tuple(map(relative, paths)),
            help="The same, but its requirements are not installed.",
        ),
        click.option("--channel", "channels", multiple=True, metavar="CHANNEL", help="An extra conda channel."),
        click.option("--index", "indexes", multiple=True, metavar="URL", help="An extra pip index."),
    )(command)  # fmt: skip


def folder_name_option(command: F) -> F:
    return click.option("--name", metavar="NAME", help="Put before the name of each folder and environment.")(command)


def relative(editable: str, start: Path = Path()) -> str:
    """A path as it was typed, as the way there from `start`, so that it holds in every clone."""
    if not editable.strip() or "://" in editable:
        return editable
    try:
        return os.path.relpath(os.path.expanduser(editable.strip()), start)  # noqa: PTH111
    except ValueError:
        raise click.UsageError(f"--editable: {editable} is on another drive than the project.") from None


def request_from(matrix: Matrix, options: dict[str, Any]) -> Request:
    """Its platform is empty unless --platform is given."""
    given = {key: options[key] for key in KEYS if options.get(key) is not None}
    try:
        request = checked(matrix, Request().having(given))
        refuse_tokens(request)
    except EnvgenError as error:
        raise click.UsageError(printable(str(error))) from None
    if request.cpu_only:
        for key in ("driver", "cuda", "cudnn", "allow_jit", "nvcc"):
            if key in request.given():
                raise click.UsageError(f"{flag_of(key)} is for a card, and --gpu {cards.NO_CARD} has none.")
    return request


def typed_addresses(matrix: Matrix, options: dict[str, Any]) -> list[Access]:
    """The addresses among the options. Typing one is consent to it."""
    request = request_from(matrix, options)
    return named_in(channels=request.channels, indexes=request.indexes, conda=request.conda, pip=request.pip)


def for_each_card(report: Report, matrix: Matrix, request: Request) -> list[Request]:
    """One for each --gpu. Without --platform, each is for a system like this one."""
    requests = []
    for gpu in request.gpus:
        platform = request.platform
        if not platform and cards.is_no_card(gpu):
            platform = host_platform(matrix).name
        elif not platform:
            assumed, notes = platform_for_cards(matrix, [gpu])
            report.add(notes)
            platform = assumed.name
        requests.append(replace(request, gpus=(gpu,), platform=platform))
    return requests
