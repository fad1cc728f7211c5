"""Whether a message has left a busy queue, which always has messages that no peek shows.

The timer looks at the front of the queue each minute. If it sees the whole queue, all that is older
than the front has left. If it doesn't, a dead worker may hide an older message, but only until its
lease ends. Whatever puts a message back, such as a delay or a replay, notes a sighting.

sightings/<queue>              what the timer has seen of that job's queues
sightings/<queue>/<subject>    when a message about that subject was last due
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Final, NamedTuple

from pydantic import BaseModel

from .clock import now
from .errors import BadMessage, Unavailable
from .gather import gather_all
from .job import Job, Jobs
from .message import Delivery
from .presence import Front, front_of
from .pruning import Rule
from .storage import blobs, queues
from .storage.account import Account
from .storage.failover import Accounts

SIGHTINGS: Final = "sightings"  # The container.
RULE: Final = Rule(SIGHTINGS, "", timedelta(days=30))

_CLOCK_MARGIN: Final = timedelta(minutes=1)
_LEASE: Final = timedelta(minutes=10)  # The host's.
_LOOKS: Final = 5  # In a round. Workers hold a message briefly, so a later look may see all.
_LOOK_GAP_SECONDS: Final = 0.1
_MOST_UNCONFIRMED: Final = 60
_NOTE_SECONDS: Final = 2


class _Look(NamedTuple):
    at: datetime
    front: datetime  # When the oldest message in sight was first queued.


class _Flow(BaseModel, frozen=True, defer_build=True):
    left_before: datetime = datetime.min.replace(tzinfo=UTC)  # All that was due by then has left.
    unconfirmed: tuple[_Look, ...] = ()  # Looks at which a dead worker may have hidden a message.

    def after(self, look: _Look, *, has_seen_all: bool) -> "_Flow":
        """A look is confirmed once the front has passed the end of every lease that it missed."""
        confirmed = [
            each
            for each in (*self.unconfirmed, look)
            if has_seen_all or each.at + _LEASE + _CLOCK_MARGIN < look.front
        ]
        left_before = min(max([self.left_before, *(each.front for each in confirmed)]), look.front)
        waiting = [each for each in self.unconfirmed if each not in confirmed]
        if look.front > max([left_before, *(each.front for each in waiting)]):
            waiting.append(look)
        return _Flow(left_before=left_before, unconfirmed=tuple(waiting[:_MOST_UNCONFIRMED]))


async def announce(
    account: Account, jobs: Jobs[Any], queue: str, body: str, delay_seconds: int = 0
) -> None:
    """This message is about to be queued. Don't send it if this raises, or it may seem lost."""
    job = jobs.owner(queue)
    if job and job.notes_sightings and (subject := jobs.legible(queue, body)[jobs.subject]):
        await _write(account, job, subject, now() + timedelta(seconds=delay_seconds))


async def note(
    account: Account, jobs: Jobs[Any], queue: str, body: str, delay_seconds: int = 0
) -> None:
    """For a worker, whose message is on the queue and must not fail for want of the note."""
    with suppress(Unavailable):
        async with account.within(_NOTE_SECONDS, with_blobs=True):
            await announce(account, jobs, queue, body, delay_seconds)


async def note_flow(account: Account, jobs: Jobs[Any]) -> None:
    """Call it each minute."""
    existing = await queues.existing(account, jobs.queue_prefix)
    for job in (job for job in jobs if job.notes_sightings):
        time, own = now(), [queue for queue in existing if jobs.owner(queue) is job]
        fronts = await gather_all(_best_front(account, queue) for queue in own)
        in_sight = (_first_queued_at(jobs, d) for each in fronts for d in each.messages)
        look = _Look(time, min([time, *in_sight]))
        has_seen_all = all(each.is_all for each in fronts)
        flow = (await _flow(account, job)).after(look, has_seen_all=has_seen_all)
        await blobs.put(account, SIGHTINGS, job.queue, flow.model_dump_json().encode())


async def has_left(
    accounts: Accounts, job: Job[Any, Any], subject: str, sent_at: Iterable[datetime]
) -> bool:
    """If neither `sent_at` nor a sighting gives a time, it counts from the first call."""
    flows = await gather_all(_flow(account, job) for account in accounts.all)
    noted = await gather_all(blobs.get(a, SIGHTINGS, _name(job, subject)) for a in accounts.all)
    times = [*sent_at, *(datetime.fromisoformat(blob.data.decode()) for blob in noted if blob)]
    if not times:
        await _write(accounts.all[0], job, subject, now(), overwrite=False)
        return False
    return all(max(times) + _CLOCK_MARGIN < flow.left_before for flow in flows)


def _first_queued_at(jobs: Jobs[Any], delivery: Delivery) -> datetime:
    """A copy counts from its submit, since the worker that queued it may have written no note."""
    with suppress(BadMessage):
        return min(delivery.inserted_at, jobs.decode(delivery).submitted_at)
    return delivery.inserted_at


async def _best_front(account: Account, queue: str) -> Front:
    for _ in range(_LOOKS):
        if (front := await front_of(account, queue)).is_all or len(front.messages) == queues.BATCH:
            break
        await asyncio.sleep(_LOOK_GAP_SECONDS)
    return front


async def _flow(account: Account, job: Job[Any, Any]) -> _Flow:
    blob = await blobs.get(account, SIGHTINGS, job.queue)
    return _Flow.model_validate_json(blob.data) if blob else _Flow()


async def _write(
    account: Account, job: Job[Any, Any], subject: str, due_at: datetime, *, overwrite: bool = True
) -> None:
    data = due_at.isoformat().encode()
    await blobs.put(account, SIGHTINGS, _name(job, subject), data, overwrite=overwrite)


def _name(job: Job[Any, Any], subject: str) -> str:
    return f"{job.queue}/{subject}"
