"""The journal: every commit to a task, kept outside the database to outlive a restore.

An entry is one blob, named `<day>/<time>-<random>.<kind>`, with one line of JSON for each task.
"""

import json
import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple, Self
from uuid import UUID

from pydantic import BaseModel

from fixit_lib.core.names import JOURNAL, TASK_QUEUE
from fixit_lib.core.settings import Settings
from fixit_lib.core.task import Task
from fixit_lib.core.timeline import Entry
from fixit_lib.queueing import BadMessage
from fixit_lib.queueing.parts import Account, Accounts, Delivery, blobs, listings, now
from fixit_lib.tasks.message import TaskMessage, UpkeepMessage
from fixit_lib.webhooks.messages import CardMessage, EventMessage

Kind = Literal["stored", "changed", "deleted", "photo_removed"]  # Only 0.2.0 wrote the last two.
Announced = EventMessage | CardMessage | UpkeepMessage  # A recovery can queue these again.

_DAY, _TIME = "%Y-%m-%d/", "%H%M%S"
_NUMBER = ',"$number":'  # No text can hold this, since JSON escapes its quotes.


class Stored(NamedTuple):
    """A line of a `stored` entry: the task's message, with what its row added since 0.3.0."""

    message: TaskMessage
    number: int | None = None
    stored_at: datetime | None = None

    def encode(self) -> str:
        line = self.message.encode()
        if self.number is None or self.stored_at is None:
            return line
        return f'{line[:-1]}{_NUMBER}{self.number},"$stored_at":"{self.stored_at.isoformat()}"}}'

    @classmethod
    def decode(cls, delivery: Delivery) -> Self:
        """Read a line. Raises `BadMessage`."""
        if not isinstance(message := TaskMessage.decode(delivery), TaskMessage):
            raise BadMessage("too-new", "a later release wrote it, so use that one")
        if "$number" not in (found := json.loads(delivery.body)):
            return cls(message)
        return cls(message, found["$number"], datetime.fromisoformat(found["$stored_at"]))


class Commit(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """A line of a `changed` entry: what one commit did to a task. The journal may have it twice."""

    task_id: UUID
    number: int
    at: datetime
    earlier_entries: int = 0  # In the timeline, with the report. It shows when a commit is missing.
    entry_ids: list[UUID] = []
    is_delete: bool = False
    key: tuple[UUID, str] | None = None
    answer: str | None = None  # To the key of a request for many tasks.
    version: int = 0  # One that has no entry, as from an erasure or a recovery.
    losses: list[str] = []  # What a recovery could not bring back.
    photo_ids: list[UUID] = []  # That it added or removed.
    notice_ids: list[UUID] = []
    announcements: list[Announced] = []
    # Only these two can say anything about a person.
    entries: list[Entry] = []
    owner_key: str | None = None  # If the entries change the owner.

    @classmethod
    def of_version(cls, task: Task) -> Self:
        return cls(task_id=task.id, number=task.seq, at=task.updated_at, version=task.version)

    def with_content(self, entries: Sequence[Entry], task: Task | None) -> Self:
        is_handed_over = any("owner" in (entry.changes or ()) for entry in entries)
        owner_key = task.owner_key if task and is_handed_over else None
        return self.model_copy(update={"entries": list(entries), "owner_key": owner_key})

    def without_content(self) -> str:
        return self.model_dump_json(exclude={"entries", "owner_key"}, exclude_defaults=True)

    def encode(self) -> str:
        return self.model_dump_json(exclude_defaults=True)


@dataclass(frozen=True)
class JournalEntry:
    account: Account
    name: str

    @property
    def at(self) -> datetime:
        return time_in(self.name)

    @property
    def kind(self) -> str:
        """A `Kind`, unless a later release wrote it."""
        return self.name.rpartition(".")[2]

    async def lines(self) -> list[str]:
        blob = await blobs.get(self.account, JOURNAL, self.name)
        return blob.data.decode().split("\n") if blob else []

    def delivery(self, line: str) -> Delivery:
        """Return a line of a `stored` entry as the message that it was."""
        return Delivery(self.account.name, TASK_QUEUE, self.name, line, self.at)

    async def rewrite(self, change: Callable[[list[str]], Awaitable[list[str]]]) -> None:
        """Apply `change` to its lines. Start again if somebody else rewrites it meanwhile."""
        while blob := await blobs.get(self.account, JOURNAL, self.name):
            data = "\n".join(await change(blob.data.decode().split("\n"))).encode()
            condition = blobs.unchanged(blob.etag)
            if data == blob.data or await blobs.put(
                self.account, JOURNAL, self.name, data, **condition
            ):
                return


def with_body(line: str, body: str) -> str:
    """Return a line of a `stored` entry with another message, and still with its number."""
    _, mark, rest = line.partition(_NUMBER)
    return body[:-1] + mark + rest if mark and _NUMBER not in body and body[-1] == "}" else body


def kept(settings: Settings) -> timedelta:
    """Return how long entries are kept: as long as backups, and a day in which to restore one."""
    return timedelta(days=settings.backup_days + 1)


def time_in(name: str) -> datetime:
    return datetime.strptime(name.rpartition("-")[0], _DAY + _TIME).replace(tzinfo=UTC)


async def note_stored(accounts: Accounts, stored: Sequence[Stored]) -> None:
    await _write(accounts, "stored", [each.encode() for each in stored])


async def note_commits(accounts: Accounts, commits: Sequence[Commit]) -> None:
    await _write(accounts, "changed", [commit.encode() for commit in commits])


async def oldest(account: Account) -> JournalEntry | None:
    return next(
        (JournalEntry(account, n) for n in await listings.names(account, JOURNAL, "", 1)), None
    )


async def since(account: Account, time: datetime) -> list[JournalEntry]:
    """Return the entries from that time on, oldest first."""
    if (first := await oldest(account)) is None:
        return []
    found: list[JournalEntry] = []
    day = max(time, first.at).astimezone(UTC)
    while day < now() + timedelta(days=2):  # A worker's clock may be ahead of this one.
        found += (
            JournalEntry(account, n)
            for n in await listings.names(account, JOURNAL, f"{day:{_DAY}}")
        )
        day += timedelta(days=1)
    return [entry for entry in found if entry.at >= time]


async def _write(accounts: Accounts, kind: Kind, lines: list[str]) -> None:
    name = f"{now():{_DAY}{_TIME}-%f}{secrets.token_hex(5)}.{kind}"  # So that names sort by time.
    data = "\n".join(lines).encode()
    if lines:
        await accounts.write(lambda to, _: blobs.put(to, JOURNAL, name, data), with_blobs=True)
