"""`fixit erase`."""

import asyncio
from typing import Annotated

import typer

from fixit_lib.cli.environment import operator_name
from fixit_lib.cli.fix_it import load_services
from fixit_lib.cli.terminal import console, say, table
from fixit_lib.core import fields
from fixit_lib.core.errors import AppError
from fixit_lib.erasure import erase as erasing
from fixit_lib.erasure.findings import Findings, Order

_Ids = list[str] | None


def erase(
    name: Annotated[str, typer.Argument(help="Their sign-in name, address or Entra object id.")],
    leave_out: Annotated[
        _Ids, typer.Option(metavar="ID", help="A mention that is to stay.")
    ] = None,
    include: Annotated[_Ids, typer.Option(metavar="ID", help="A mention that is to go.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask.")] = False,
) -> None:
    """Remove a person's name, addresses, text and photos for good. Their tasks stay, anonymous."""
    choices = {"leave_out": leave_out or [], "include": include or []}
    order = fields.check(Order, {"name": name, **choices})
    if dry_run or not yes:
        _print(shown := asyncio.run(_preview(order)))
        if dry_run:
            return say("Nothing was changed.")
        typer.confirm("Erase this for good? It can't be undone.", abort=True)
        order = order.as_shown(shown)
    found_any, findings = asyncio.run(_erase(order, was_shown=not yes))
    if yes:
        _print(findings)
    if found_any or findings.name or findings.was_cut_short:
        return say("Erased. Work that is still queued loses them when a worker takes it.")
    if findings.erased_at:
        return say("Nothing more was found under this name.")
    raise AppError("nothing was found, so check the spelling. Queued work will be erased")


async def _preview(order: Order) -> Findings:
    async with load_services() as services:
        with console(stderr=True).status("Searching"):
            return await erasing.preview(services, order)


async def _erase(order: Order, *, was_shown: bool) -> tuple[bool, Findings]:
    """Return whether it found anything, and what."""
    async with load_services() as services:
        with console(stderr=True).status("Searching") as status:
            note, found = await erasing.begin(services, order, operator_name(), was_shown=was_shown)
            try:
                await erasing.advance(services, note, lambda n: status.update(f"Step: {n.step}"))
            except BaseException:
                say("The erasure is not finished. Run the same command again.", stderr=True)
                raise
            return any(note.counts.values()), found


def _print(findings: Findings) -> None:
    nobody = "nobody who has used Fix It has this name"
    if findings.was_cut_short:
        nobody = "somebody whose erasure has not finished. This is what is left"
    rows = {
        "Person": findings.name or nobody,
        "Erased before": findings.erased_at,
        "Looked for": ", ".join(findings.spellings),
        "Tasks that they reported": findings.tasks_reported,
        "Tasks that they own": findings.tasks_owned,
        "Comments and changes": findings.comments_and_changes,
        "Photos": findings.photos,
        "Categories": findings.places_and_categories,
        "Poison records": findings.poison_records,
        "Listed places that keep the name": ", ".join(findings.listed_places) or None,
    }
    console().print(table(["", ""], (row for row in rows.items() if row[1] is not None)))
    if mentions := [
        (m.id, "goes" if m.is_chosen else "stays", " ".join(m.places[:5]), m.context)
        for m in findings.mentions
    ]:
        console().print(table(["Mention", "", "In", "Text"], mentions))
        say("To choose otherwise, pass --leave-out ID or --include ID for each.")
    say(f"What outlasts an erasure: {'. '.join(findings.outlasts)}.")
