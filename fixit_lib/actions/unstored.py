"""Where a task is while it has no row: in a poison record, on a queue, or nowhere."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Final
from uuid import UUID

from fixit_lib.jobs import JOBS, store_task
from fixit_lib.queueing import presence, sightings
from fixit_lib.queueing.gather import gather_all
from fixit_lib.queueing.poison import archive
from fixit_lib.queueing.poison.record import PoisonRecord, RecordState
from fixit_lib.queueing.storage.account import Account
from fixit_lib.storage import receipts
from fixit_lib.wiring import Services

_STATES: Final[tuple[RecordState, ...]] = ("open", "discarded")


async def poison_record(
    services: Services, task_id: UUID, queue: str, seconds: float
) -> PoisonRecord | None:
    """From that job's queues. Raises `Unavailable` if an account that may have it can't be read."""

    async def look(account: Account, state: RecordState) -> list[PoisonRecord]:
        async with account.within(seconds, with_blobs=True):
            return await archive.every(account, state, task_id.hex[:8])

    looks = (look(account, state) for state in _STATES for account in services.accounts.all)
    found = await asyncio.gather(*looks, return_exceptions=True)
    for record in (r for records in found if isinstance(records, list) for r in records):
        if record.label("task_id") == str(task_id) and record.queue.startswith(queue):
            return record
    for failure in found:
        if isinstance(failure, BaseException):
            raise failure
    return None


async def is_nowhere(
    services: Services, task_id: UUID, find_row: Callable[[], Awaitable[object]], seconds: float
) -> bool:
    """True only if it is certain. It looks twice, since a replay moves a task backwards."""
    queue = store_task.JOB.queue
    for _ in range(2):
        if await _may_be_queued(services, task_id):
            return False
        if any(await gather_all([find_row(), poison_record(services, task_id, queue, seconds)])):
            return False
    return True


async def _may_be_queued(services: Services, task_id: UUID) -> bool:
    accounts, job = services.accounts, store_task.JOB

    async def has_left() -> bool:
        sent_at = await gather_all(receipts.last_claimed_at(each, task_id) for each in accounts.all)
        return await sightings.has_left(accounts, job, str(task_id), filter(None, sent_at))

    return await presence.may_be_queued(accounts, JOBS, [job.queue], str(task_id), has_left)
