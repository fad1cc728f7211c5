"""The message that carries a new task, the job that stores it, and the message for upkeep."""

import hashlib
import json
from typing import Annotated, Any, Literal, Self
from uuid import UUID, uuid4

from pydantic import AwareDatetime, BaseModel, Field, model_validator
from pydantic_core import to_jsonable_python

from fixit_lib.core import fields, ids
from fixit_lib.core.erased import ERASED, LABELS, WRITTEN, Erasure
from fixit_lib.core.messages import AboutTask, AddedIn, FollowUp, Sha256, as_bad_message
from fixit_lib.core.names import TASK_QUEUE, Channel
from fixit_lib.core.services import Services
from fixit_lib.core.task import CLOSED, Caller, Content, Progress
from fixit_lib.core.text import Name, Notes, Title, name_key, storable
from fixit_lib.database.lengths import EMAIL_UNITS, URL_UNITS
from fixit_lib.photos.message import Upload
from fixit_lib.queueing.parts import Delivery

_Url = Annotated[str, storable(URL_UNITS)]
_Time = Annotated[AwareDatetime, Field(ge="1970-01-01T00:00:00Z", lt="9000-01-01T00:00:00Z")]
_NOT_CONTENT = (
    "creator_id",
    "creator_signed_in_at",
    "is_quiet",
    "reported_at",
    "closed_at",
    "entered_by_id",
)


class TaskMessage(Content, AboutTask, frozen=True):
    created_by: Name
    creator_email: Annotated[str, storable(EMAIL_UNITS)] | None = None
    creator_id: Annotated[UUID | None, AddedIn(2)] = None  # Entra's object id.
    creator_signed_in_at: Annotated[AwareDatetime | None, AddedIn(2)] = None
    # The dispatcher who reported it on behalf of `created_by`, who is then known by name alone.
    entered_by: Annotated[Name | None, AddedIn(3)] = None
    entered_by_id: Annotated[UUID | None, AddedIn(3)] = None
    is_done: bool = False
    photo: Upload | None = None
    photo_url: _Url | None = None
    is_quiet: Annotated[bool, AddedIn(2)] = False  # Nobody is told of it, as after a restore.
    # Set once a person is erased from it, so that it is still a repeat of what was submitted.
    original_hash: Annotated[Sha256 | None, AddedIn(2)] = None
    # An imported task has a past. `submitted_at` stays the time at which it was queued, since a
    # message's age decides when it is given up and when a backlog raises an alert.
    reported_at: Annotated[_Time | None, AddedIn(2)] = None
    progress: Annotated[Progress | None, AddedIn(2)] = None
    closed_at: Annotated[_Time | None, AddedIn(2)] = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.progress and self.is_done != (self.progress in CLOSED):
            raise ValueError("`is_done` and `progress` contradict each other")
        if self.closed_at and not self.is_done:
            raise ValueError("`closed_at` needs `is_done`")
        return self

    @classmethod
    def lacks_id(cls, found: dict[str, Any]) -> bool:
        return "version" not in found and "task_id" not in found

    @classmethod
    def from_fields(cls, found: dict[str, Any], delivery: Delivery) -> Self:
        """Read a message. One of the original C# app takes its id and time from the delivery."""
        if not cls.lacks_id(found):
            return super().from_fields(found, delivery)
        with as_bad_message():
            task = fields.check(_CSharpMessage, found)
        known_id = ids.as_id(delivery.subject or "")  # A replay keeps the id of its first try.
        return cls(
            task_id=known_id or ids.message_id(task.created_by, delivery.id),
            submitted_at=delivery.inserted_at,
            **task.model_dump(exclude={"unused_id"}),
        )

    def needed_version(self) -> int:
        for_values = 3 if self.progress == "on_hold" else 1 if self.owner else 2
        return max(super().needed_version(), for_values)

    @property
    def sender(self) -> Caller:
        if self.entered_by:
            return Caller(self.entered_by, object_id=self.entered_by_id, is_from_message=True)
        return Caller(
            self.created_by,
            email=self.creator_email,
            object_id=self.creator_id,
            signed_in_at=self.creator_signed_in_at,
            is_from_message=True,
        )

    @property
    def first_state(self) -> dict[str, Any]:
        """How far the task has come when it is stored, and since when."""
        reported_at = self.reported_at or self.submitted_at
        return {
            "submitted_at": reported_at,
            "is_done": self.is_done,
            "progress": self.progress or ("done" if self.is_done else "open"),
            "closed_at": (self.closed_at or reported_at) if self.is_done else None,
        }

    @property
    def content_hash(self) -> str:
        """A hash of what was submitted, without when or where. Only repeats share it."""
        if self.original_hash:
            return self.original_hash
        photo = self.photo.sha256 if self.photo else None
        creator = name_key(self.created_by)
        content = [self.title, self.owner, self.notes, creator, self.is_done, photo, self.photo_url]
        if additions := {k: v for k, v in self.additions.items() if k not in _NOT_CONTENT}:
            content.append(to_jsonable_python(additions))
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    def notice_id(self, channel: Channel) -> UUID:
        return ids.first_notice_id(self.task_id, channel)

    def without(self, erasure: Erasure) -> Self:
        """Return it with the erased person taken out, or itself if it has nothing of them."""
        texts = ((name, getattr(self, name)) for name in (*WRITTEN, *LABELS))
        changes: dict[str, object] = {n: erasure.redacted(text, n) for n, text in texts if text}
        if erasure.is_name(self.owner):
            changes["owner"] = ERASED
        if self.entered_by and erasure.is_person(self.entered_by, self.entered_by_id):
            changes |= {"entered_by": ERASED, "entered_by_id": None}
        names = (self.created_by, self.creator_email)
        if any(erasure.is_person(name, self.creator_id) for name in names):
            changes |= {name: ERASED for name in (*WRITTEN, "created_by") if getattr(self, name)}
            changes |= dict.fromkeys(
                ("creator_email", "creator_id", "creator_signed_in_at", "photo", "photo_url")
            )
        if all(getattr(self, name) == value for name, value in changes.items()):
            return self
        return self.model_copy(update=changes | {"original_hash": self.content_hash})


class _CSharpMessage(BaseModel, extra="forbid", defer_build=True):
    """The original C# app's message. Its id is always 0."""

    unused_id: int | None = Field(None, alias="FixItTaskId")
    title: Title = Field(alias="Title")
    owner: Name = Field(alias="Owner")
    notes: Notes = Field(None, alias="Notes")
    created_by: Name = Field(alias="CreatedBy")
    is_done: bool = Field(False, alias="IsDone")
    photo_url: _Url | None = Field(None, alias="PhotoUrl")


class UpkeepMessage(FollowUp, frozen=True):
    """Asks for work that nobody waits for.

    That is to complete the journal, to go on with the erasure whose id is `task_id`, to queue the
    task that follows a repeating one, or to queue the morning's summaries.
    """

    kind: Literal["journal", "erasure", "repeat", "summaries"] = "journal"
    ledger_id: UUID = Field(default_factory=uuid4)

    @property
    def follow_up_id(self) -> UUID:
        return self.ledger_id


def declare_store(services: Services) -> None:
    async def probe() -> None:
        from fixit_lib.tasks import store

        await store.probe_job(services)

    labels, shards = ["title", "owner", "created_by"], services.settings.queue_count

    @services.job(TASK_QUEUE, labels=labels, shards=shards, probe=probe)
    async def store_task(message: TaskMessage) -> None:
        from fixit_lib.tasks import store

        await store.store_task(services, message)
