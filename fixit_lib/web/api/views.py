"""A task as the API shows it."""

from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field

from fixit_lib.core.task import Content, PhotoState, Progress, Task
from fixit_lib.core.timeline import Entry, EntryKind, Report


class AcceptedTask(BaseModel):
    """The task is on the queue."""

    id: UUID
    state: Literal["accepted"] = "accepted"


class UnstoredTask(AcceptedTask):
    """No row was found, and it is not known to be lost."""

    was_database_asked: bool = Field(
        description="If not, the database is down, and the task may be in any other state too"
    )


class FailedTask(BaseModel):
    """Kept as a poison record, which an operator can mend and replay."""

    id: UUID
    state: Literal["failed"] = "failed"
    reason: str


class MissingTask(BaseModel):
    """In no queue, row or poison record, as after a restore. It may be sent again."""

    id: UUID
    state: Literal["missing"] = "missing"
    reason: str = "it is in no queue, row or poison record, and may be sent again"


class StoredTask(
    Content, frozen=True, extra="ignore", json_schema_serialization_defaults_required=True
):
    id: UUID
    state: Literal["stored"] = "stored"
    number: int
    created_by: str
    entered_by: str | None = Field(description="A dispatcher who reported it on their behalf")
    is_assigned: bool = Field(description="False if it has no owner, or one whom nobody matches")
    progress: Progress
    is_done: bool = Field(description="True if it is done or declined")
    duplicate_of: int | None = Field(description="The number of the original")
    photo_url: str | None = Field(description="Once the photo is ready, or as the C# app gave it")
    photo_state: PhotoState | None = Field(
        description="`unreadable` if it could not be decoded, `failed` while its job is in poison"
    )
    submitted_at: datetime
    stored_at: datetime
    updated_at: datetime
    closed_at: datetime | None
    etag: str = Field(description="For If-Match, as in the ETag header")

    @classmethod
    def of(cls, task: Task) -> "StoredTask":
        url = f"/api/tasks/{task.id}/photo" if task.photo_state == "ready" else task.photo_url
        shown: dict[str, Any] = dict(task) | {"photo_url": url, "etag": f'"{task.version}"'}
        return cls.model_construct(number=task.seq, **shown)


class Original(BaseModel):
    """All that a duplicate's reporter may know of the task that it leads to."""

    number: int
    progress: Progress


class TaskPage(BaseModel):
    items: list[StoredTask]
    next_cursor: str | None
    is_cut_short: bool = Field(
        description="The search ran out of time before the page was full. Follow `next_cursor`"
    )


class ChangedField(BaseModel):
    old: str | None
    new: str | None


ChangedFields = Annotated[dict[str, ChangedField], Field(title="Changes")]


class TimelineEntry(BaseModel):
    id: UUID
    kind: EntryKind
    by: str
    on_behalf_of: str | None = Field(description="For a report that a dispatcher entered")
    at: datetime
    text: str | None = Field(description="For a comment")
    is_internal: bool
    changes: ChangedFields | None = Field(description="For a change, by field")
    photo_state: PhotoState | None
    photo_url: str | None = Field(description="Once a comment's photo is ready")

    @classmethod
    def of(cls, entry: Entry) -> "TimelineEntry":
        url = f"/api/tasks/{entry.task_id}/comments/{entry.id}/photo"
        changes = (entry.changes or {}).items()
        return cls(
            **entry.model_dump(include={"id", "kind", "at", "text", "is_internal", "photo_state"}),
            by=entry.author,
            on_behalf_of=entry.on_behalf_of if isinstance(entry, Report) else None,
            changes={name: ChangedField(old=old, new=new) for name, (old, new) in changes} or None,
            photo_url=url if entry.photo_state == "ready" else None,
        )


class Timeline(BaseModel):
    items: list[TimelineEntry]
    next_cursor: str | None


TaskStatus = Annotated[
    StoredTask | UnstoredTask | FailedTask | MissingTask, Field(discriminator="state")
]
