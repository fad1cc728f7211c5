"""Whether a message about some subject may still be on a queue.

A peek shows only the first 32 messages, and none that a worker holds or has put off. A queue's
depth counts them all. So absence is certain only while the peek accounts for the whole depth.
"""

from collections.abc import Awaitable, Callable, Collection
from typing import Any, NamedTuple

from .gather import gather_all
from .job import Jobs
from .message import POISON_SUFFIX, Delivery
from .storage import queues
from .storage.account import Account
from .storage.failover import Accounts


class Front(NamedTuple):
    """The messages at the front of a queue."""

    messages: list[Delivery]
    is_all: bool  # The queue had no other.


async def front_of(account: Account, queue: str) -> Front:
    before = await queues.peek(account, queue)
    depth = await queues.depth(account, queue)
    if not 0 < depth <= len(before):
        return Front(before, is_all=not depth)
    # Only a message that is there both before and after was surely among those counted.
    stayed = {d.id for d in before} & {d.id for d in await queues.peek(account, queue)}
    return Front(before, is_all=len(stayed) >= depth)


async def may_be_queued(
    accounts: Accounts,
    jobs: Jobs[Any],
    job_queues: Collection[str],
    subject: str,
    has_left: Callable[[], Awaitable[bool]] | None = None,
) -> bool:
    """It looks at those queues in every account, with their numbered and their poison queues.

    `has_left` is asked if the queues have messages that no peek shows. It can't speak for poison.
    """

    async def existing(account: Account) -> list[tuple[Account, str]]:
        found = await queues.existing(account, jobs.queue_prefix)
        return [(account, q) for q in found if (job := jobs.owner(q)) and job.queue in job_queues]

    places = [place for found in await gather_all(map(existing, accounts.all)) for place in found]
    # In the order in which a message moves, so that it can't slip past between two looks.
    for suffix, rule_out in (("", has_left), (POISON_SUFFIX, None)):
        fronts = await gather_all(front_of(account, queue + suffix) for account, queue in places)
        labels = (jobs.legible(d.source_queue, d.body) for each in fronts for d in each.messages)
        if any(each[jobs.subject] == subject for each in labels):
            return True
        if not (all(each.is_all for each in fronts) or (rule_out and await rule_out())):
            return True
    return False
