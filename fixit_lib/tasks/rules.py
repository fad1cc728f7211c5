"""A command, which is the one way to change a task, and what it would do to that task."""

import hashlib
import json
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any, Final, Literal
from uuid import UUID, uuid5

from fixit_lib.core.errors import Conflict, Forbidden, Invalid, NotFound, Outdated
from fixit_lib.core.task import PLANNED, Caller, Change, Task
from fixit_lib.core.text import name_key
from fixit_lib.core.timeline import FIELDS, Changes, Entry, differences, photo_of
from fixit_lib.photos.uploads import Photo

_OUTDATED: Final = "somebody changed the task after you read it: read it again"


@dataclass(frozen=True)
class Lookups:
    """What a decision needs to know beside the task itself."""

    # The owner's columns for a name as it was typed or, without one, for a category.
    owner: Callable[[str | None, str | None], Mapping[str, Any]]
    default_due_on: Callable[[Task], date | None]  # By its category.
    originals: Mapping[int, Task | None]  # For each number that a command names.
    has_duplicates: Callable[[Task], bool]
    is_next_stored: Callable[[Task], bool]


class Clash(Outdated):
    """Somebody else has changed some of the same fields since the sender saw them."""

    def __init__(self, fields: list[str], task: Task) -> None:
        super().__init__(f"somebody else changed these fields too: {', '.join(fields)}")
        self.fields, self.task = fields, task


@dataclass(frozen=True)
class Command:
    """What somebody wants done to a task, in any mix. It is done whole, or not at all."""

    task_id: UUID
    key: str | None = None  # A second command with this key is a repeat.
    # For each field, the version at which the sender saw it. A field that is left out can't clash.
    seen: Mapping[str, int] = field(default_factory=dict)
    seen_entries: int | None = None  # For a delete: the length of the timeline that they saw.
    only_if: Callable[[Task], bool] = lambda task: True

    change: Change = field(default_factory=lambda: Change.model_validate({}))
    # Otherwise an owner who is given by the name that the task shows stays, whoever has it now.
    looks_up_owner: bool = False
    photo: Photo | Literal["none"] | None = None  # The task's new photo.
    comment: str | None = None
    comment_photo: Photo | None = None
    is_internal: bool = False  # Of the comment.
    remove_photo_of: UUID | None = None  # A comment.
    deletes: bool = False

    @property
    def photos(self) -> list[Photo]:
        return [each for each in (self.photo, self.comment_photo) if isinstance(each, Photo)]

    @property
    def content(self) -> list[object]:
        """What it asks for. A repeat may come with a newer version."""
        photos = [getattr(each, "sha256", each) for each in (self.photo, self.comment_photo)]
        change = self.change.model_dump(exclude_unset=True)
        return [change, photos, self.comment, self.is_internal, self.remove_photo_of, self.deletes]

    def comment_hash(self, caller: Caller) -> str:
        content = [caller.key, self.comment, self.comment_photo and self.comment_photo.sha256]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()


@dataclass(frozen=True)
class Effect:
    """What a command does to the task as it was read."""

    before: Task
    after: Task | None  # None if it is deleted.
    entries: Sequence[Entry] = ()  # A change, a comment, or both in that order.
    unused_photo_ids: Sequence[UUID] = ()

    @property
    def is_nothing(self) -> bool:
        return self.after is self.before

    @property
    def photos_to_delete(self) -> Sequence[UUID | None]:
        """None stands for all of the task's photos."""
        return [None] if self.after is None else self.unused_photo_ids


def seen_at(version: int | None) -> dict[str, int]:
    """Return `Command.seen` for a sender who saw the whole task at one version."""
    return {} if version is None else dict.fromkeys(FIELDS, version)


def is_at(versions: Container[int] | None) -> Callable[[Task], bool]:
    """Return `Command.only_if` for an If-Match header, which any other change fails."""
    return lambda task: versions is None or task.version in versions


def decide(
    command: Command,
    caller: Caller,
    task: Task,
    timeline: Sequence[Entry],
    lookups: Lookups,
    command_id: UUID,
    now: datetime,
) -> Effect:
    """Return what the command does, or raise the reason why it must not be done.

    Its entries' ids come from `command_id`, so a repeat just after a restore has the same ones.
    """
    if not command.only_if(task):
        raise Outdated(_OUTDATED)
    if command.deletes:
        _check_delete(command, caller, task, timeline, lookups)
        return Effect(task, None)
    at = later(task, now)
    after = _changed(command, caller, task, lookups, at)
    if command.is_internal and not caller.may_see_internal(task):
        raise Forbidden("only dispatchers, and an owner who is not the reporter, write internally")
    changes = differences(task, after)
    if clashing := [
        n for n in changes if _is_touched(n, command.seen.get(n), caller, task, timeline)
    ]:
        raise Clash(clashing, task)
    unused = [photo_of(task)] if "photo" in changes else []
    version = task.version + 1 if changes else None
    internal_changes: Changes = {}
    if comment := _comment_to_lose_photo(command, caller, _visible(caller, task, timeline)):
        told = internal_changes if comment.is_internal else changes
        told["comment_photo"] = (str(comment.id), None)
        unused.append(comment.photo_id)

    def entry(**own: Any) -> Entry:
        return Entry(task_id=task.id, author=caller.name, author_key=caller.key, at=at, **own)

    entries = []
    if changes:
        change_id = uuid5(command_id, "changed")
        entries.append(entry(id=change_id, kind="changed", changes=changes, version=version))
    if internal_changes:
        change_id = uuid5(command_id, "internal")
        entries.append(
            entry(id=change_id, kind="changed", changes=internal_changes, is_internal=True)
        )
    if command.comment or command.comment_photo:
        photo = command.comment_photo
        said: dict[str, object] = {
            "text": command.comment,
            "content_hash": command.comment_hash(caller),
        }
        said |= {"is_internal": command.is_internal}
        shown = {"photo_id": photo.id, "photo_state": "processing"} if photo else {}
        entries.append(entry(id=command_id, kind="comment", **said, **shown))
    if not entries:
        return Effect(task, task)
    update: dict[str, object] = {"updated_at": at, "version": version or task.version}
    if version and after.is_done and caller.key == after.creator_key:
        update["is_closing_told"] = True
    return Effect(task, after.model_copy(update=update), entries, list(filter(None, unused)))


def later(task: Task, now: datetime) -> datetime:
    """Return the time of a task's next change: after its last, even if this clock is behind."""
    return max(now, task.updated_at + timedelta(microseconds=1))


def with_photo(task: Task, photo_id: UUID | None) -> Task:
    """Return the task with a photo that has yet to be cleaned, or with none."""
    photo = {"photo_id": photo_id, "photo_state": "processing"} if photo_id else {}
    return task.model_copy(update={"photo_state": None, "photo_account": None} | photo)


def has_next(task: Task) -> bool:
    """Return whether another task is to follow this one."""
    return bool(task.repeats) and task.progress == "done" and not task.duplicate_of


def may_delete(caller: Caller, task: Task, *, is_shared: bool) -> bool:
    """A task `is_shared` once somebody else has an entry in it, or it has a duplicate."""
    is_only_theirs = caller.key == task.creator_key and not (is_shared or task.repeats)
    return caller.is_dispatcher or is_only_theirs


def _changed(command: Command, caller: Caller, task: Task, lookups: Lookups, at: datetime) -> Task:
    after, given = command.change.applied_to(task, at), command.change.model_fields_set
    planned = [n for n in PLANNED if n in given and getattr(after, n) != getattr(task, n)]
    if planned and not caller.may_plan(task):
        raise Forbidden(f"only a dispatcher or the owner may set `{planned[0]}`")
    if after.duplicate_of and "duplicate_of" in planned:
        original = lookups.originals[after.duplicate_of]
        if not (original and caller.may_see(original)):
            raise Invalid({"duplicate_of": "is not the number of a task that you may see"})
        if original.id == task.id:
            raise Invalid({"duplicate_of": "is this task, or one of its duplicates"})
        after = after.model_copy(update={"duplicate_of": original.seq})
    is_newly_filed = after.category != task.category and not after.is_done
    if is_newly_filed and not (after.due_on or "due_on" in given):
        after = after.model_copy(update={"due_on": lookups.default_due_on(after)})
    if "owner" in given and (
        command.looks_up_owner or name_key(after.owner or "") != name_key(task.owner or "")
    ):
        after = after.model_copy(update=lookups.owner(after.owner, None))
    elif is_newly_filed and not after.owner:
        after = after.model_copy(update=lookups.owner(None, after.category))
    if command.photo:
        after = with_photo(after, None if command.photo == "none" else command.photo.id)
    return after


def _is_touched(
    name: str, seen: int | None, caller: Caller, task: Task, timeline: Sequence[Entry]
) -> bool:
    """Return whether somebody else may have changed a field since the version that was seen.

    That no longer counts once the caller has changed it after them. A version that no entry
    explains may have changed any field. An erasure makes one.
    """
    if seen is None or seen == task.version:
        return False
    since = [entry for entry in timeline if entry.version and entry.version > seen]
    if len({entry.version for entry in since}) != task.version - seen:
        return True
    authors = [entry.author_key for entry in since if name in (entry.changes or ())]
    return bool(authors) and authors[-1] != caller.key


def _check_delete(
    command: Command, caller: Caller, task: Task, timeline: Sequence[Entry], lookups: Lookups
) -> None:
    if command.seen_entries is not None:
        seen_rows = max(command.seen_entries - 1, 0)  # The report has no row.
        if any(e.author_key != caller.key for e in _visible(caller, task, timeline)[seen_rows:]):
            raise Outdated(_OUTDATED)
    is_shared = any(e.author_key != caller.key for e in timeline) or lookups.has_duplicates(task)
    if not may_delete(caller, task, is_shared=is_shared):
        raise Forbidden(
            "only a dispatcher may delete it, or its reporter until somebody else has worked on "
            "it. To withdraw it, set its progress to `declined`"
        )
    if has_next(task) and not lookups.is_next_stored(task):
        raise Conflict("its next task is not stored yet: try again shortly, or clear `repeats`")


def _visible(caller: Caller, task: Task, timeline: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in timeline if not entry.is_internal or caller.may_see_internal(task)]


def _comment_to_lose_photo(
    command: Command, caller: Caller, timeline: Sequence[Entry]
) -> Entry | None:
    if command.remove_photo_of is None:
        return None
    comment = next((each for each in timeline if each.id == command.remove_photo_of), None)
    if not (comment and comment.photo_id):
        raise NotFound("there is no such comment, or it never had a photo")
    if not (caller.is_dispatcher or caller.key == comment.author_key):
        raise Forbidden("only the comment's author or a dispatcher may remove its photo")
    return comment if comment.photo_state else None
