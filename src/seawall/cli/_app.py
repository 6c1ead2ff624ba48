"""The program, and how it ends."""

import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from seawall import __version__
from seawall._core import InputError
from seawall.cli._audit import audit
from seawall.cli._fit import demo, fit
from seawall.cli._output import note
from seawall.cli._predict import predict

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (demo, fit, predict, audit):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"seawall {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Train models that hold up on rare subpopulations and under shift."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input exits with 2, one message and no traceback."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
        try:
            app(arguments, prog_name="seawall")
        except InputError as error:
            note(f"Error: {error}")
            sys.exit(2)
