"""Erase a person from the database and every account. docs/running/runbook.md has the rules.

The erasure is recorded first. From then on workers take the person out of whatever was queued, so
one pass over what is stored is enough. It is safe to interrupt and to repeat.
"""

import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from math import inf
from typing import Final
from uuid import UUID

from fixit_lib.core.erased import ERASED, Erasure, mention_id
from fixit_lib.core.errors import Conflict, Invalid
from fixit_lib.core.queries import run_query
from fixit_lib.core.services import Services
from fixit_lib.core.text import search_key
from fixit_lib.erasure import notes, people
from fixit_lib.erasure.findings import Findings, Mention, Order
from fixit_lib.erasure.notes import Note
from fixit_lib.erasure.steps import Steps
from fixit_lib.queueing import events
from fixit_lib.queueing.parts import PATIENT_SECONDS, blobs, gather_all, now
from fixit_lib.tasks.message import UpkeepMessage

# As long as a commit and its entry in the journal may take. It also covers clocks that differ.
SETTLE_SECONDS = 10 + PATIENT_SECONDS

_JOB_SECONDS: Final = 30  # Then the job queues itself again.
_SAVE_SECONDS: Final = 2
_CONTEXT: Final = 60  # Characters on each side of a mention.


async def preview(services: Services, order: Order) -> Findings:
    """Return what an erasure would remove, and remove nothing."""
    return (await _prepare(services, order))[1]


async def begin(
    services: Services, order: Order, by: str, *, was_shown: bool = False
) -> tuple[Note, Findings]:
    """Record an erasure, which `advance` must then finish.

    With `was_shown`, the order has a choice for each mention that a preview has shown.
    """
    note, found = await _prepare(services, order)
    if was_shown and {each.id for each in found.mentions} - {*order.include, *order.leave_out}:
        raise Conflict("somebody has named them since the preview, so look at it again")
    if found.mentions and not (was_shown or order.leave_out or note.counts["mentions"]):
        raise Conflict(
            "nobody who has used Fix It has this name, and it stands in what others wrote. "
            "Check the spelling, or choose among the mentions that the preview shows"
        )
    await record(services, note)
    events.warning("erasure.started", id=note.id, by=note.name_without(by))
    return note, found


async def record(services: Services, note: Note) -> None:
    await notes.put(services.accounts, note)
    await run_query(services, partial(people.begin, erasure=note))


async def queue(services: Services, note: Note) -> None:
    """Have the job go on with an erasure."""
    wait_seconds = max(int((note.until - now()).total_seconds()), 0)
    await services.send(UpkeepMessage(task_id=note.id, kind="erasure"), wait_seconds)


async def run_job(services: Services, erasure_id: UUID) -> None:
    note = (await notes.read(*services.accounts.all)).get(str(erasure_id))
    if note and not note.is_done:
        note = await advance(services, note, seconds=_JOB_SECONDS)
        if not note.is_done:
            await queue(services, note)


async def advance(
    services: Services, note: Note, on_progress: Callable[[Note], object] = id, seconds: float = inf
) -> Note:
    """Go on with a recorded erasure, until it is done or the time is up."""
    await record(services, note)  # A restore may have undone that.
    steps = await _steps(services, note, dry_run=False)
    saved_at = started_at = time.monotonic()
    while not note.is_done and time.monotonic() < started_at + seconds:
        on_progress(note)
        note = await steps.take(note)
        if time.monotonic() > saved_at + _SAVE_SECONDS:
            await notes.put(services.accounts, note)
            saved_at = time.monotonic()
    await notes.put(services.accounts, note)
    if note.is_done:
        events.warning("person.erased", id=note.id)
    return note


async def _steps(services: Services, erasure: Erasure, *, dry_run: bool) -> Steps:
    return Steps(services, await run_query(services, partial(people.of, erasure=erasure)), dry_run)


async def _prepare(services: Services, order: Order) -> tuple[Note, Findings]:
    """Find the person and all that is theirs. Return the erasure with the operator's choices."""
    if search_key(order.name).strip("[] ") == ERASED.strip("[]"):
        raise Invalid({"name": "stands for people who have been erased"})
    await gather_all(map(blobs.reach, services.accounts.all))
    until = now() + timedelta(seconds=SETTLE_SECONDS)
    erasure, who = await run_query(
        services, partial(people.identify, typed=order.name, until=until)
    )
    steps, note = await _steps(services, erasure, dry_run=True), Note(**vars(erasure), step="tasks")
    while note.step != "journal":
        note = await steps.take(note)

    ids, counts = {mention_id(line): line for line in steps.mentions}, steps.counts
    if spared := erasure.spared.intersection(order.include):
        raise Conflict(
            f"mention {min(spared)} was left out: finish this erasure, then begin another"
        )
    if (unknown := {*order.leave_out, *order.include} - ids.keys()) and not who.was_cut_short:
        raise Conflict(f"there is no mention {min(unknown)[:20]} now: look at the preview again")
    is_somebody = who.name or who.was_cut_short or counts["tasks_reported"] + counts["tasks_owned"]
    chosen = {*(ids if is_somebody else ()), *order.include} - {*order.leave_out}
    mentions = [
        Mention(id=i, context=_context(note, n), places=[*steps.mentions[n]], is_chosen=i in chosen)
        for i, n in ids.items()
    ]
    found = {"mentions": mentions, "mentioned_in": sorted(steps.mentioned_in), **counts}
    update: dict[str, object] = {"step": "waiting", "counts": {**counts, "mentions": len(chosen)}}
    if not (is_somebody or chosen):
        update |= {"phrases": frozenset(), "phones": frozenset()}
    note = note.model_copy(update=update).including(spared=ids.keys() - chosen)
    return note, who.model_copy(update=found)


def _context(erasure: Erasure, line: str) -> str:
    spans = erasure.mentions(line)
    start, end = max(spans[0][0] - _CONTEXT, 0), spans[-1][1] + _CONTEXT
    return "…" * (start > 0) + line[start:end].strip() + "…" * (end < len(line))
