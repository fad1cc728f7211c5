"""Fix It's own upkeep: its job, and what the timer deletes. Receipts and tombstones stay."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Final
from uuid import UUID

from fixit_lib.core.names import (
    ERASURES,
    FORM_ANSWERS,
    JOURNAL,
    PHOTO_QUEUE,
    PHOTOS,
    RECEIPTS,
    TASK_QUEUE,
    UPKEEP_QUEUE,
)
from fixit_lib.core.services import DATABASE, Services
from fixit_lib.erasure import notes
from fixit_lib.queueing import Unavailable, events
from fixit_lib.queueing.admin import in_force, may_be_queued, read_board, records_about, status
from fixit_lib.queueing.parts import Account, DependencyError, Progress, Rule, blobs, now
from fixit_lib.tasks import journal
from fixit_lib.tasks.message import UpkeepMessage

_SUMMARY_HOUR: Final = 7
_LAST_SUMMARIES: Final = "summaries"  # A blob with the last date on which they were asked for.
_LEDGER_SECONDS: Final = 10
_UPLOADS_KEPT: Final = timedelta(days=30)
_AWAKE_SECONDS: Final = 120  # Far less than the 15 idle minutes after which a database can pause.


def declare(services: Services) -> None:
    services.queues.retention += [
        Rule(JOURNAL, "", journal.kept(services.settings), time_in_name=journal.time_in),
        Rule(PHOTOS, "", _UPLOADS_KEPT, partial(_is_photo_needed, services)),
        Rule(RECEIPTS, FORM_ANSWERS, timedelta(days=1)),
        Rule(
            ERASURES, "", journal.kept(services.settings), partial(_forget_unless_needed, services)
        ),
    ]
    services.queues.chores += [
        partial(each, services) for each in (_prune_ledger, _ask_for_summaries)
    ]

    @services.job(UPKEEP_QUEUE, at_once=2, time_limit=timedelta(minutes=5))
    async def upkeep(message: UpkeepMessage) -> None:
        from fixit_lib.erasure import erase
        from fixit_lib.notices import summaries
        from fixit_lib.tasks import repeating, unjournalled

        match message.kind:
            case "journal":
                await unjournalled.complete(services)
            case "erasure":
                await erase.run_job(services, message.task_id)
            case "repeat":
                await repeating.queue_next(services, message)
            case "summaries":
                await summaries.queue_all(services)


async def _ask_for_summaries(services: Services) -> None:
    """Queue the job for the summaries, once a day. Only that job wakes the database."""
    settings, time = services.settings, now().astimezone(services.settings.time_zone)
    if not settings.channels or time.hour < _SUMMARY_HOUR:
        return
    today = time.date().isoformat().encode()

    async def ask(account: Account, _: Progress) -> None:
        last = await blobs.get(account, RECEIPTS, _LAST_SUMMARIES)
        if not last or last.data != today:
            await services.send(UpkeepMessage(task_id=UUID(int=0), kind="summaries"))
            await blobs.put(account, RECEIPTS, _LAST_SUMMARIES, today)

    with suppress(Unavailable):  # The next round tries again.
        await services.accounts.write(ask, with_blobs=True)


async def _forget_unless_needed(services: Services, name: str) -> bool:
    """Return whether an old erasure's note must stay. If not, delete it from the database first.

    It stays while it is unfinished, or while a message from before it may still be queued.
    """
    from fixit_lib.erasure import people

    with suppress(DependencyError, KeyError):
        note = (await notes.read(*services.accounts.all))[name]
        found, age = await status(services.queues, 0, 1), (now() - note.until).total_seconds()
        old = [
            q
            for q in found.queues
            if q.depth and (q.oldest_age_seconds > age or not q.is_age_known)
        ]
        if note.is_done and not (old or found.missing or found.pauses):
            await services.request_database.run(partial(people.forget, erasure_id=note.id))
            return False
    return True


async def _prune_ledger(services: Services) -> None:
    """Delete old ledger rows, but only just after workers have used the database.

    So this never wakes a serverless one.
    """
    seen = (await read_board(services.accounts)).dependencies.get(DATABASE)
    if not (seen and seen.state == "up" and seen.is_within(_AWAKE_SECONDS)):
        return
    if any(await in_force(services.queues)):  # It may be under maintenance.
        return
    from fixit_lib.database import ledger  # SQLAlchemy, which an idle app never loads.

    clock = asyncio.get_running_loop().time
    stop_at = clock() + _LEDGER_SECONDS
    try:
        while await services.request_database.run(ledger.prune) and clock() < stop_at:
            pass
    except DependencyError as failure:
        events.warning("ledger.not_pruned", reason=failure.reason)


async def _is_photo_needed(services: Services, name: str) -> bool:
    """Whether a blob must stay.

    An upload is needed only by a message, whether that is on a queue or in a record.
    """
    if "/upload-" in name:
        with suppress(ValueError, DependencyError):  # When in doubt, it stays.
            return await _has_message(services, UUID(name.partition("/")[0]))
    return True


async def _has_message(services: Services, task_id: UUID) -> bool:
    accounts, subject = services.accounts, str(task_id)
    if await may_be_queued(accounts, services.queues.jobs, (TASK_QUEUE, PHOTO_QUEUE), subject):
        return True
    return any([await records_about(account, subject) for account in accounts.all])
