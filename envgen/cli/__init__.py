"""The `envgen` command. Each subcommand is one module, imported only when it is used."""

import contextlib
import importlib
import signal
import sys
from collections.abc import Iterator
from typing import Any

import click

from envgen.cli.streams import usable_streams
from envgen.host.shell import detect_shell
from envgen.host.signals import stopping_cleanly
from envgen.model import shells
from envgen.model.text import printable

COMMANDS = (
    "try",
    "make",
    "add",
    "remove",
    "install",
    "sync",
    "run",
    "kernel",
    "clean",
    "verify",
    "detect",
    "doctor",
    "check",
    "explain",
    "list",
    "init",
    "export",
    "diff",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*COMMANDS]  # Here `list` may be the module of that command.

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = "trial" if cmd_name == "try" else cmd_name  # Python keeps that word for itself.
        command: click.Command = importlib.import_module(f"envgen.cli.{module}").command
        return command

    def main(self, *arguments: Any, **options: Any) -> Any:
        shells.users_shell = detect_shell
        with usable_streams(), _ending_on_a_signal():
            # On Windows click would expand *, ~ and variables. That writes a ${TOKEN} into files as its value, and
            # changes what `run` passes on.
            options["windows_expand_args"] = False
            return super().main(*arguments, **options)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _printable_usage_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _printable_usage_errors():
            return super().invoke(ctx)


@contextlib.contextmanager
def _ending_on_a_signal() -> Iterator[None]:
    """Once all is rolled back, no child is left running, and the sender sees the death that it expects."""
    with stopping_cleanly() as received:
        try:
            yield
        except KeyboardInterrupt:  # It came just before or after click's own handler.
            sys.exit(1)
        finally:
            if received:
                from envgen.host.process import kill_descendants

                kill_descendants()
            if received and received[0] != signal.SIGINT:
                signal.signal(received[0], signal.SIG_DFL)
                signal.raise_signal(received[0])


@contextlib.contextmanager
def _printable_usage_errors() -> Iterator[None]:
    """click quotes what was typed, which may hold a password."""
    try:
        yield
    except click.UsageError as error:
        message = printable(error.format_message())
        if message == error.format_message():
            raise
        raise click.UsageError(message, error.ctx) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="envgen-tensorflow", prog_name="envgen")
def main() -> None:
    """Conda environments and lockfiles in which TensorFlow, PyTorch and JAX find your NVIDIA GPU.

    \b
    For a new environment: envgen make, then envgen install, then envgen verify.
    For someone's project: envgen try -- python train.py
    """
