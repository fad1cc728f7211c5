"""What the timer deletes, and when. Open records, receipts and tombstones are kept for good."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Final
from uuid import UUID

from fixit_lib.database import ledger_pruning
from fixit_lib.domain.names import JOURNAL, PHOTOS
from fixit_lib.jobs import JOBS, clean_photo, store_task
from fixit_lib.operations import pausing
from fixit_lib.queueing import events, presence, pruning, reports, sightings
from fixit_lib.queueing.errors import DependencyError
from fixit_lib.queueing.poison import archive, retention
from fixit_lib.queueing.pruning import Rule
from fixit_lib.queueing.storage.account import Account
from fixit_lib.storage import journal
from fixit_lib.wiring import DATABASE, Services

_UPLOADS_KEPT: Final = timedelta(days=30)
_AWAKE_SECONDS: Final = 120  # Far less than the 15 idle minutes after which a database can pause.


async def prune_blobs(services: Services, account: Account, seconds: float) -> None:
    rules = (
        *retention.RULES,
        sightings.RULE,
        Rule(JOURNAL, "", journal.kept(services.settings), time_in_name=journal.time_in),
        Rule(PHOTOS, "", _UPLOADS_KEPT, partial(_is_photo_needed, services)),
    )
    await pruning.prune(account, rules, seconds)


async def prune_ledger(services: Services, seconds: float) -> None:
    """Only if workers have just used the database, so that this never wakes it."""
    seen = (await reports.read_board(services.accounts)).dependencies.get(DATABASE.name)
    if not (seen and seen.state == "up" and seen.is_within(_AWAKE_SECONDS)):
        return
    if any(await pausing.in_force(services)):  # It may be under maintenance.
        return
    clock = asyncio.get_running_loop().time
    stop_at = clock() + seconds
    try:
        while await services.request_database.run(ledger_pruning.prune) and clock() < stop_at:
            pass
    except DependencyError as failure:
        events.warning("ledger.not_pruned", reason=failure.reason)


async def _is_photo_needed(services: Services, name: str) -> bool:
    """An upload is needed only by a message, whether that is on a queue or in a record."""
    if "/upload-" in name:
        with suppress(ValueError, DependencyError):  # When in doubt, it stays.
            return await _has_message(services, UUID(name.partition("/")[0]))
    return True


async def _has_message(services: Services, task_id: UUID) -> bool:
    queues = (store_task.JOB.queue, clean_photo.JOB.queue)
    if await presence.may_be_queued(services.accounts, JOBS, queues, str(task_id)):
        return True
    for account in services.accounts.all:
        for state in archive.SEARCH_ORDER:
            if await archive.every(account, state, task_id.hex[:8]):
                return True
    return False
