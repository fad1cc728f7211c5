"""The timer's round: archive poison, empty retired queues, prune, and log figures for alerts.

Azure has no per-queue metric, hence the logs. Nothing here wakes the database.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import Final

from fixit_lib.jobs import JOBS
from fixit_lib.operations import pruning
from fixit_lib.queueing import events, reports, sightings
from fixit_lib.queueing.backlog import backlogs
from fixit_lib.queueing.clock import now
from fixit_lib.queueing.errors import BadMessage, Unavailable
from fixit_lib.queueing.gather import gather_all
from fixit_lib.queueing.message import Delivery
from fixit_lib.queueing.poison import archive, too_new
from fixit_lib.queueing.poison.sweep import sweep
from fixit_lib.queueing.storage import queues
from fixit_lib.queueing.storage.account import Account
from fixit_lib.wiring import Services

_CHORE_SECONDS: Final = 40  # Then the figures are logged, and the next round carries on.
_PRUNE_SECONDS: Final = 10
_REPLAY_SECONDS: Final = 15
_MOST_COUNTED: Final = 100  # Open records. The alert only needs to know that there are some.
_REPORT_LIFE: Final = timedelta(minutes=30)


async def monitor(services: Services) -> None:
    rounds = (_round(services, account) for account in services.accounts.all)
    await gather_all([*rounds, pruning.prune_ledger(services, _PRUNE_SECONDS)])


async def _round(services: Services, account: Account) -> None:
    chores = (
        _tend_poison(services, account),
        _empty_retired(services, account),
        sightings.note_flow(account, JOBS),
        reports.prune(account, now() - _REPORT_LIFE),
        pruning.prune_blobs(services, account, _PRUNE_SECONDS),
    )
    try:
        try:
            await gather_all(chores)
        finally:
            await _log_figures(services, account)
    except Unavailable as failure:
        events.error("monitor.failed", account=account.name, reason=failure.reason)


async def _tend_poison(services: Services, account: Account) -> None:
    await sweep(account, JOBS, _CHORE_SECONDS, services.accounts.all)
    await too_new.replay_due(account, JOBS, _REPLAY_SECONDS)


async def _log_figures(services: Services, account: Account) -> None:
    board = await reports.read_board(services.accounts)
    for backlog in await backlogs(account, JOBS, services, board.reports):
        events.info(
            "monitor.queue",
            account=account.name,
            queue=backlog.queue,
            depth=backlog.depth,
            oldest_age_seconds=backlog.oldest_age_seconds,
            unpaused_age_seconds=backlog.unpaused_age_seconds,
            is_paused=backlog.pause is not None,
        )
        if (pause := backlog.pause) and pause.until is None:
            age_seconds = int((now() - pause.since).total_seconds())
            events.warning(
                "monitor.pause", queue=backlog.queue, by=pause.by, age_seconds=age_seconds
            )
    count = len(await archive.open_ids(account, _MOST_COUNTED))
    events.info(
        "monitor.poison", account=account.name, count=count, is_capped=count == _MOST_COUNTED
    )


async def _empty_retired(services: Services, account: Account) -> None:
    """A lower queue count leaves numbered queues that have no trigger."""
    clock = asyncio.get_running_loop().time
    stop_at = clock() + _CHORE_SECONDS
    for queue in await queues.existing(account, JOBS.queue_prefix):
        job = JOBS.owner(queue)
        if job and (live := job.queues(services)) and queue not in live:
            while clock() < stop_at and (batch := await queues.receive(account, queue)):
                await gather_all(
                    _move(account, d, live[i % len(live)]) for i, d in enumerate(batch)
                )
                events.info("monitor.moved", account=account.name, queue=queue, count=len(batch))


async def _move(account: Account, delivery: Delivery, queue: str) -> None:
    body = delivery.body
    with suppress(BadMessage):  # This gives a C# message its id, so that a double stays one task.
        body = JOBS.decode(delivery).encode()
    await sightings.announce(account, JOBS, queue, body)
    await queues.send(account, queue, body)
    await queues.delete(account, delivery)
