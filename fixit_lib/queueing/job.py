"""What an app declares. Triggers, pauses, poison, status and health all follow from it.

`C` is the app's context: whatever its handlers need, such as clients and settings.
"""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from os.path import commonprefix
from typing import Any, Final, Generic, TypeVar
from uuid import UUID

from .errors import BadMessage, NewerVersion
from .message import Delivery, Message, NewerMessage
from .poison.record import Failure, PoisonRecord, new_record
from .storage.account import Account

C = TypeVar("C")
M = TypeVar("M", bound=Message)
Redact = Callable[[PoisonRecord], PoisonRecord]

# Azure's rule, with room for "-31-poison". A last part that is a number would name a shard.
_QUEUE_NAME: Final = re.compile(r"(?=.{3,53}$)[a-z0-9]+(-[a-z0-9]+)*(?<!-poison)(?<!-pause)(?<!\d)")
_LABEL_LENGTH: Final = 256


@dataclass(frozen=True)
class Dependency(Generic[C]):
    """Something that can be down. Its `name` is the one that its errors carry."""

    name: str
    longest_backoff_seconds: float = 300
    # A request that succeeds whenever the dependency works, and leaves nothing behind. Without
    # one, only other messages can show whether a rejected message is to blame.
    probe: Callable[[C], Awaitable[None]] | None = None


def _any_message(message: object) -> bool:
    return True


@dataclass(frozen=True, kw_only=True, eq=False)
class Job(Generic[C, M]):
    """A kind of work. A message can come twice, so its handler must be safe to repeat."""

    name: str  # Also the Azure Function's, for the first job on a queue.
    queue: str
    message: type[M]
    handler: Callable[[C, M], Awaitable[None]]
    needs: Sequence[Dependency[C]]  # While one of them is down, messages wait.
    at_once: int  # In each process, among messages that need the same dependencies.
    time_limit: timedelta  # For one call of the handler.
    greatest_age: timedelta  # A message that still waits for its own reasons is then poison.

    # Which of the queue's messages are this job's.
    claims: Callable[[M], bool] = _any_message
    # The names of further dependencies, which differ from one message to the next.
    also_needs: Callable[[M], Sequence[str]] = lambda message: ()
    # For whom a message is. Rejections count as an outage only across several recipients.
    recipient: Callable[[M], str] | None = None
    # Tries a good message, so that a bug which fails just one is known without waiting for others.
    probe: Callable[[C], Awaitable[None]] | None = None
    # Whether the app asks `sightings` if a message is lost. Each retry then costs a blob write.
    notes_sightings: bool = False
    # How many queues share the load: `queue`, `queue-1` and so on. 0 turns the job off.
    queue_count: Callable[[C], int] = lambda context: 1

    def queues(self, context: C) -> list[str]:
        return [f"{self.queue}-{n}" if n else self.queue for n in range(self.queue_count(context))]


async def _keep_all(account: Account) -> Redact:
    return lambda record: record


class Jobs(Generic[C]):
    """All of an app's jobs.

    `subject` is the field, a UUID in every message, that says what the message is about. Events
    and poison records carry it. `labels` are further fields that help a person know a record.
    `redactor` gives the function that takes out of new poison records what must not be kept.
    """

    def __init__(
        self,
        *jobs: Job[C, Any],
        subject: str,
        labels: Sequence[str] = (),
        redactor: Callable[[Account], Awaitable[Redact]] = _keep_all,
    ) -> None:
        self.redactor = redactor
        self.subject, self._labels, self._all = subject, labels, jobs
        self.queue_prefix = commonprefix([job.queue for job in jobs])  # noqa: RUF071
        self.first_on: dict[str, Job[C, Any]] = {}  # By queue.
        for job in jobs:
            if not _QUEUE_NAME.fullmatch(job.queue):
                raise ValueError(f"{job.name}: {job.queue!r} is not fit to be a queue's name")
            if [other.name for other in jobs].count(job.name) > 1:
                raise ValueError(f"two jobs are named {job.name}")
            if subject not in job.message.model_fields:
                raise ValueError(f"{job.name}: its message has no field {subject}")
            first = self.first_on.setdefault(job.queue, job)
            if first is not job and (
                first.message is not job.message or _any_message in (first.claims, job.claims)
            ):
                raise ValueError(f"jobs on {job.queue} need one message type, and each `claims`")

    def __iter__(self) -> Iterator[Job[C, Any]]:
        return iter(self._all)

    def triggers(self, context: C) -> dict[str, str]:
        """Each queue that is in use, with the name of its function."""
        return {
            queue: job.name + queue.removeprefix(job.queue).replace("-", "_")
            for job in self.first_on.values()
            for queue in job.queues(context)
        }

    def owner(self, queue: str) -> Job[C, Any] | None:
        """The first job on `queue`, also for one of its numbered queues."""
        return self.first_on.get(queue) or self.first_on.get(re.sub(r"-[1-9]\d*$", "", queue))

    def decode(self, delivery: Delivery) -> Message:
        if job := self.owner(delivery.source_queue):
            decoded: Message = job.message.decode(delivery)
            return decoded
        raise BadMessage("unclaimed", f"this release has no job on {delivery.source_queue}")

    def claimant(self, queue: str, message: Message) -> Job[C, Any]:
        if isinstance(message, NewerMessage):
            raise NewerVersion(f"it needs a release that knows message version {message.version}")
        owner = self.owner(queue)
        for job in self._all:
            if owner and job.queue == owner.queue and job.claims(message):
                return job
        raise BadMessage("unclaimed", f"no job on {queue} takes this message")

    async def redacted_body(self, account: Account, delivery: Delivery) -> str:
        """What a poison record would keep of it."""
        redact = await self.redactor(account)
        return redact(new_record(Failure(cause="", reason=""), delivery)).body

    def about(self, message_or_record: object) -> dict[str, Any]:
        """The subject, as a field for an event."""
        value = getattr(message_or_record, self.subject, None)
        return {self.subject: None if value is None else str(value)}

    def legible(self, queue: str, body: str) -> dict[str, str | None]:
        """The labels, the subject and `replay_of`, as far as a broken body still shows them."""
        job, found = self.owner(queue), dict[str, Any]()
        with suppress(BadMessage):
            found = (job.message if job else Message).read_fields(body)
        texts = {
            name.replace("_", "").lower(): value[:_LABEL_LENGTH].encode(errors="replace").decode()
            for name, value in found.items()
            if isinstance(value, str)
        }
        wanted = (self.subject, *self._labels, "replay_of")
        read = {name: texts.get(name.replace("_", "")) for name in wanted}
        try:
            return read | {self.subject: str(UUID(read[self.subject] or ""))}
        except ValueError:
            return read | {self.subject: None}
