"""`fixit poison`. Exit codes: 0 if all went well, 1 if not all did, 2 for bad usage."""

from functools import partial
from typing import Annotated

import typer

from fixit_lib.cli import poison_edits, poison_options, poison_output, poison_runs
from fixit_lib.cli.poison_options import sweep_and_run, warn_of_gaps
from fixit_lib.cli.targets import Target
from fixit_lib.cli.terminal import progress_bar, say
from fixit_lib.core.names import is_own_queue
from fixit_lib.queueing.admin import (
    Filter,
    PoisonRecords,
    as_line,
    foreign,
    source_queue,
)
from fixit_lib.queueing.parts import POISON_SUFFIX, queues

app = typer.Typer(help="See, mend and replay messages that failed.", no_args_is_help=True)


@app.command("list")
@poison_options.with_filters
def list_records(
    wanted: Filter,
    state: poison_options.State = "open",
    full: Annotated[bool, typer.Option("--full", help="Every record, however many.")] = False,
    as_json: poison_options.Json = False,
) -> None:
    """List records, in groups by what went wrong."""

    async def action(target: Target, poison: PoisonRecords) -> bool:
        records = await poison.matching(wanted, state)
        is_partial = await warn_of_gaps(poison, wanted, state, has_records=bool(records))
        if as_json:
            poison_output.print_json(records)
        elif records or not is_partial:
            poison_output.print_groups(records, is_full=full or bool(wanted.group or wanted.text))
        if state == "open":
            poison_output.point_out_plain(
                await foreign.plain_among_base64(poison.accounts, records)
            )
        return is_partial

    raise typer.Exit(int(sweep_and_run(action)))


@app.command()
@poison_options.with_filters
def export(wanted: Filter, state: poison_options.State = "open") -> None:
    """Print whole records as JSON Lines."""

    async def action(target: Target, poison: PoisonRecords) -> bool:
        records = await poison.matching(wanted, state)
        for record in records:
            print(as_line(record))
        return await warn_of_gaps(poison, wanted, state, has_records=bool(records))

    raise typer.Exit(int(sweep_and_run(action)))


@app.command()
def show(record_id: poison_options.Id, as_json: poison_options.Json = False) -> None:
    """Show one record, with its history and its decoded body."""
    record = sweep_and_run(lambda _, poison: poison.find(record_id))
    print(as_line(record)) if as_json else poison_output.print_record(record)


app.command()(poison_edits.edit)
app.command()(poison_runs.replay)
app.command()(poison_runs.discard)
app.command()(poison_runs.restore)
app.command()(poison_runs.purge)


@app.command()
def collect(
    queue: Annotated[str, typer.Argument(help="Another app's queue, such as orders.")],
) -> None:
    """Move another app's QUEUE-poison into the archive, where nothing open expires."""
    source = source_queue(queue)

    async def action(target: Target, poison: PoisonRecords) -> bool:
        lacks_account = poison_options.warn_of_missing_accounts(poison)
        if poison.jobs.owner(source):
            say(f"{source} is the app's own queue. Its poison has been swept into the archive.")
            return lacks_account
        if is_own_queue(source):
            target.require_jobs(f"{source} is Fix It's queue, so its poison")
        accounts, name = await poison.accounts_with(source), source + POISON_SUFFIX
        total = sum([await queues.depth(each, name) for each in accounts])
        bar = (progress := progress_bar()).add_task("Collecting", total=total)
        try:
            with progress:
                for account in accounts:
                    await foreign.collect(account, source, partial(progress.advance, bar))
        finally:  # Also after an interruption.
            count = int(progress.tasks[0].completed)
            say(f"Collected {count} from {name}. To see them: fixit poison list --queue {source}")
        if left := sum([await queues.depth(each, name) for each in accounts]):
            say(f"{left} more are hidden, since a reader holds them. Run this again in a minute.")
        return lacks_account or bool(left)

    raise typer.Exit(int(sweep_and_run(action)))
