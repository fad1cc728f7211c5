"""Replays the messages that an older release gave up on only because they were newer than it.

That happens while two releases share a queue, and after a rollback. The older one may take a
replay too, so each further replay waits twice as long, and after the last one an operator decides.
"""

import asyncio
from datetime import timedelta
from typing import Any, Final

from .. import events
from ..clock import now
from ..errors import BadMessage
from ..gather import for_each
from ..job import Jobs
from ..message import NewerMessage
from ..storage import blobs
from ..storage.account import Account
from . import archive, overview
from .record import PoisonRecord
from .replay import replay

MOST_REPLAYS: Final = 10  # They span about 17 hours.

_BY: Final = "the timer"
# The first release knows no `newer-version`, and calls such a message invalid.
_CAUSES: Final = ("newer-version", "invalid-message")
_BOOKMARK: Final = archive.DESK + "too-new"  # Where the next round goes on in a large archive.
_PAGE: Final = 100  # A round ends at a page with nothing to replay, whatever the archive's size.


def will_be_replayed(jobs: Jobs[Any], record: PoisonRecord) -> bool:
    """If so, its message is still on its way, and has not failed."""
    return _replays_so_far(jobs, record) is not None


async def replay_due(account: Account, jobs: Jobs[Any], seconds: float) -> None:
    """Call it from the deployed app alone: a command does not know which release is running."""
    clock = asyncio.get_running_loop().time
    stop_at = clock() + seconds

    async def send(listed: PoisonRecord) -> None:
        async with archive.holding(account, listed.id) as held:
            if held and _is_due(jobs, held.record):
                resends = (_replays_so_far(jobs, held.record) or 0) + 1
                await replay(account, jobs, held, _BY, resends)
                events.info("poison.replayed", id=listed.id, **jobs.about(listed), by=_BY)

    bookmark = await blobs.get(account, archive.POISON, _BOOKMARK)
    start = marker = (bookmark and bookmark.data.decode()) or None
    while True:
        records, marker = await archive.page(account, "open", marker, _PAGE)
        if due := [record for record in records if _is_due(jobs, record)]:
            await for_each(due, send)
            await overview.forget(account)
        if not (due and marker and clock() < stop_at):
            break
    if marker != start:
        await blobs.put(account, archive.POISON, _BOOKMARK, (marker or "").encode())


def _is_due(jobs: Jobs[Any], record: PoisonRecord) -> bool:
    replays = _replays_so_far(jobs, record)
    if replays is None:
        return False
    return replays == 0 or now() - record.poisoned_at >= timedelta(minutes=2**replays)


def _replays_so_far(jobs: Jobs[Any], record: PoisonRecord) -> int | None:
    """None if the record is left to an operator, as is one that they have edited or restored."""
    steps = [event.kind for event in record.history if event.kind != "erased"]
    is_untouched = record.state == "open" and steps[-1:] == ["failed"]
    if record.is_foreign or record.cause not in _CAUSES or not is_untouched:
        return None
    try:
        message = jobs.decode(record.with_body(record.body))
    except BadMessage:
        return None
    if message.version == 1 or isinstance(message, NewerMessage):
        return None
    # The first release gives a failed replay a new record, so the count travels in the message.
    replays = message.resends + record.replays
    return replays if replays < MOST_REPLAYS else None
