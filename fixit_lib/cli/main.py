"""The `fixit` command."""

import sys
from io import TextIOWrapper
from typing import Annotated

import typer

from fixit_lib import __version__
from fixit_lib.cli import db, pause, poison, sheets
from fixit_lib.cli.dev import dev
from fixit_lib.cli.erase import erase
from fixit_lib.cli.jobs import jobs
from fixit_lib.cli.smoke import smoke
from fixit_lib.cli.status import status
from fixit_lib.queueing.errors import AppError
from fixit_lib.queueing.text import inert

# Locals hold connection strings.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_show_locals=False)
app.command()(dev)
app.command()(status)
app.command()(pause.pause)
app.command()(pause.resume)
app.command()(jobs)
app.add_typer(poison.app, name="poison")
app.command()(erase)
app.command("import")(sheets.import_sheet)
app.command()(sheets.export)
app.command()(smoke)
app.add_typer(db.app, name="db")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"fixit {__version__}")
        raise typer.Exit


@app.callback()
def _describe(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the release."),
    ] = False,
) -> None:
    """Run Fix It locally, and look after its queues and database."""


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # A pipe's encoding may lack a user's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except AppError as error:
        sys.exit("fixit: " + inert(" ".join(str(error).split())))
