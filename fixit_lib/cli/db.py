"""`fixit db`: what the database's administrator runs, since the app may not.

Alembic is imported on use, so that no other command waits for it.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated
from uuid import UUID

import typer

from fixit_lib import __version__
from fixit_lib.cli import moments
from fixit_lib.cli.fix_it import load_services, load_settings
from fixit_lib.cli.terminal import progress_bar, say
from fixit_lib.core.errors import AppError
from fixit_lib.operations import recovery
from fixit_lib.queueing.parts import DependencyError, now
from fixit_lib.tasks import journal

app = typer.Typer(help="Prepare the database that FIXIT_DATABASE_URL names.", no_args_is_help=True)


@app.command()
def upgrade() -> None:
    """Create the schema, or bring it up to date. Safe to repeat."""
    from fixit_lib.database import schema

    with _servers_words():
        newer = schema.upgrade(load_settings().database)
    if newer:
        say(f"The schema, {newer}, is from a later release. Fix It {__version__} works on it.")
    else:
        say("The schema is up to date.")


@app.command()
def refill() -> None:
    """Renew the search keys of what 0.2.0 wrote after the upgrade. Safe to repeat."""
    from fixit_lib.database import schema

    with _servers_words():
        schema.refill(load_settings().database)
    say("The keys are up to date.")


@app.command()
def grant(
    client_id: Annotated[
        UUID, typer.Argument(help="An application's client id, or a person's object id.")
    ],
    deployer: Annotated[
        bool, typer.Option("--deployer", help="Also let it change the schema and add users.")
    ] = False,
) -> None:
    """Give the app's identity, or an operator, a user in Azure SQL. Safe to repeat."""
    from fixit_lib.database.grant import grant as grant_rows

    with _servers_words():
        name = grant_rows(load_settings().database, client_id, is_deployer=deployer)
    rights = "do anything in this database" if deployer else "select, insert, update and delete"
    typer.echo(f"The user {name} may {rights}.")


@app.command()
def check() -> None:
    """Connect and sign in, and change nothing."""
    from fixit_lib.database.grant import check as connect

    with _servers_words():
        connect(load_settings().database)
    typer.echo("The database lets you in.")


@app.command()
def recover(
    since: Annotated[
        datetime,
        typer.Option(parser=moments.moment, metavar="TIME", help=f"Of the backup. {moments.HELP}"),
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
) -> None:
    """After a restore, bring back all that happened to tasks since the backup. Safe to repeat."""
    if since > now():
        raise typer.BadParameter(
            f"{since:%Y-%m-%d %H:%M} UTC is in the future", param_hint="--since"
        )

    async def run() -> recovery.Recovery:
        async with load_services() as services:
            with progress_bar() as progress:
                bar = progress.add_task("Reading the journal", total=None)
                return await recovery.recover(
                    services,
                    since,
                    dry_run=dry_run,
                    on_progress=lambda done, total: progress.update(
                        bar, completed=done, total=total
                    ),
                )

    try:
        with _servers_words():
            result = asyncio.run(run())
    except BaseException:
        say("The recovery is not finished. Run the same command again.", stderr=True)
        raise
    _print_recovery(result, since, dry_run=dry_run)
    kept = journal.kept(load_settings())
    if since < min(now() - kept, result.journal_starts_at or now()):
        raise AppError(f"the journal keeps {kept.days} days, so older tasks may be lost")
    if lost := result.not_brought_back:
        raise AppError(f"{len(lost)} could not be brought back, as listed above")


def _print_recovery(result: recovery.Recovery, since: datetime, *, dry_run: bool) -> None:
    back, repeated = (
        ("Would bring back", "Would repeat") if dry_run else ("Brought back", "Repeated")
    )
    say(f"Since {since:%Y-%m-%d %H:%M:%S} UTC:")
    say(f"{back} {_count(len(result.stored), 'task')} that the database lacked.")
    entries = _count(result.entries, "change or comment", "changes and comments")
    say(f"{back} {entries}, on {_count(len(result.changed), 'task')}.")
    deletes, erasures = _count(len(result.deleted), "delete"), _count(result.erasures, "erasure")
    say(f"{repeated} {deletes} and {erasures}.")
    if result.photos:
        say(f"Queued {_count(result.photos, 'photo')} that no worker has prepared yet.")
    if result.renumbered:
        say(
            f"The number in the journal can't be given to {_count(len(result.renumbered), 'task')}:"
        )
    for task_id, (old, new) in result.renumbered.items():
        was = f"was #{old}" if old else "has no number in the journal"
        say(f"  {task_id} {was}, and {f'is now #{new}' if new else 'would get a new one'}")
    if result.not_brought_back:
        say("Not brought back:")
    for what in result.not_brought_back:
        say(f"  {what}")
    say("The journal does not hold people's addresses and preferences, places or categories.")
    if (start := result.journal_starts_at) is None:
        say("The journal is empty. Check that these are the app's storage accounts.")
    elif start > since:
        say(f"The journal starts at {start:%Y-%m-%d %H:%M:%S} UTC, and knows of nothing before.")


def _count(number: int, one: str, several: str = "") -> str:
    return f"{number} {one if number == 1 else several or one + 's'}"


@contextmanager
def _servers_words() -> Iterator[None]:
    """An administrator needs them, and deploy.sh reads its own address in a firewall's refusal."""
    try:
        yield
    except DependencyError as error:
        raise AppError(f"{error}. {error.detail}".strip()) from None
