"""Send one record back to its queue.

It is sent first and settled after, and its subject keeps its id. So a replay that is cut short can
simply be run again: what it had sent twice is done once. Another app may do it twice.
"""

from typing import Any
from uuid import UUID

from .. import sightings
from ..clock import now
from ..errors import BadMessage
from ..job import Jobs
from ..message import Message
from ..storage import queues
from ..storage.account import Account
from .archive import Held
from .record import Event, PoisonRecord


async def replay(account: Account, jobs: Jobs[Any], held: Held, by: str, resends: int = 0) -> bool:
    """False if the body is invalid. It could carry no mark, and would return as a second record."""
    record, body, subject = held.record, held.record.body, {}
    if not record.is_foreign:
        try:
            message = replay_message(jobs, record).model_copy(update={"resends": resends})
        except BadMessage as bad:
            await held.save(record.after(Event(kind="refused", at=now(), by=by, detail=str(bad))))
            return False
        body, subject = message.encode(), jobs.about(message)
        await sightings.announce(account, jobs, record.queue, body)
    await queues.send(account, record.queue, body)
    await held.save(record.moved("replayed", by).model_copy(update=subject))
    return True


def replay_message(jobs: Jobs[Any], record: PoisonRecord) -> Message:
    """Marked as the record's next replay, and with the same subject each time."""
    message = jobs.decode(record.with_body(record.body))
    changes: dict[str, object] = {"resends": 0, "replay_of": record.replay_id(record.replays + 1)}
    if (subject := record.label(jobs.subject)) and jobs.subject in type(message).model_fields:
        changes[jobs.subject] = UUID(subject)
    return message.model_copy(update=changes)
