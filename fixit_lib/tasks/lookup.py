"""Find a task in a row, a poison record or a queue, and read its history and photos."""

import asyncio
from collections.abc import Awaitable, Callable, Container
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Final, Literal, TypeVar
from uuid import UUID

import sqlalchemy as sa

from fixit_lib.core import ids
from fixit_lib.core.errors import AppError, Conflict, Gone, NotFound
from fixit_lib.core.names import PHOTO_QUEUE, TASK_QUEUE
from fixit_lib.core.queries import run_query, waiting
from fixit_lib.core.rows import duplicates, sign_ins, tasks, timeline
from fixit_lib.core.services import Services
from fixit_lib.core.task import Caller, Task
from fixit_lib.core.text import name_key
from fixit_lib.core.timeline import Entry, report_of
from fixit_lib.photos import files as photo_files
from fixit_lib.photos.message import PhotoMessage
from fixit_lib.queueing import BadMessage, Unavailable
from fixit_lib.queueing.admin import (
    PoisonRecord,
    RecordState,
    may_be_queued,
    records_about,
    will_be_replayed,
)
from fixit_lib.queueing.parts import Account, gather_all
from fixit_lib.tasks.message import TaskMessage

Holder = TypeVar("Holder", Task, Entry)  # Of a photo.

_STATUS_SECONDS: Final = 2.7
_PHOTO_RECORD_SECONDS: Final = 0.9
_NO_SUCH_TASK: Final = "there is no such task, or it is somebody else's"

_RECORD_STATES: Final[tuple[RecordState, ...]] = ("open", "discarded")


@dataclass(frozen=True)
class Accepted:
    """The task is on its way: the database has no row yet, or is down and can't be asked."""

    is_database_down: bool = False


@dataclass(frozen=True)
class Missing:
    """The task is in no queue, row or record. It may be sent again."""


@dataclass(frozen=True)
class History:
    """A page of a timeline."""

    entries: list[Entry]
    skipped: int
    length: int  # Of the whole timeline, with the report.


@dataclass(frozen=True)
class Picture:
    tag: str  # It changes whenever the picture does.
    data: bytes | None  # None if the caller holds it already.


async def status(
    services: Services, caller: Caller, task_id: UUID
) -> Task | PoisonRecord | Accepted | Missing:
    """Return the task, or its poison record, or whether it is still on its way."""
    clock = asyncio.get_running_loop().time
    answer_by, is_own = clock() + _STATUS_SECONDS, ids.was_issued_to(task_id, caller.name)
    try:
        task = await _find(services, caller, task_id, quick=True)
    except Unavailable:
        if is_own and services.request_database.is_down:
            # Not even a record shows that it has no row, since a copy or a replay may have one.
            return Accepted(is_database_down=True)
        raise
    if task:
        return (await with_failed_photos(services, [task]))[0]
    seconds = max(answer_by - clock(), 1)
    record = next(iter(await _poison_records(services, task_id, TASK_QUEUE, seconds)), None)
    if record and _may_see_record(caller, record, is_own=is_own):
        return Accepted() if will_be_replayed(services.queues, record) else record
    if not is_own:
        raise NotFound(_NO_SUCH_TASK)
    with suppress(TimeoutError):
        async with asyncio.timeout_at(answer_by):
            if await is_missing(services, caller, task_id):
                return Missing()
    return Accepted()


async def with_failed_photos(services: Services, found: list[Task]) -> list[Task]:
    """Return the tasks, with `failed` for each photo whose cleaning is poison."""
    waiting = [task for task in found if task.photo_state == "processing"]
    looked_up = await gather_all(_mark_failed_photos(services, t.id, [t]) for t in waiting)
    marked = {task.id: task for [task] in looked_up}
    return [marked.get(task.id, task) for task in found]


def reason_for_reporter(record: PoisonRecord) -> str:
    """Return why a task failed, in words for its reporter.

    An exception's name means nothing to them, and its text may quote somebody's data.
    """
    if record.cause == "bug":
        return "a fault in Fix It kept it from being stored. An operator can send it again"
    return record.reason


async def stored(services: Services, caller: Caller, task_id: UUID) -> Task:
    """Return a stored task that the caller may see, or raise with the reason."""
    if task := await _find(services, caller, task_id, quick=False):
        return task
    raise refusal(caller, task_id, None)


def refusal(caller: Caller, task_id: UUID, found: Task | Literal["deleted"] | None) -> AppError:
    """Return the error for a task that is not there, or that the caller may not see."""
    is_own = ids.was_issued_to(task_id, caller.name)
    if found is None and is_own:
        return Conflict("the task is not stored yet: see its status")
    if found == "deleted" and (caller.is_dispatcher or is_own):
        return Gone("the task was deleted")
    return NotFound(_NO_SUCH_TASK)


async def id_of(services: Services, number: int) -> UUID:
    """Return the id for a task's number. Whoever uses it must still check the caller's rights."""
    if number >= 2**63 or not (
        found := await run_query(services, partial(tasks.id_of, number=number))
    ):
        raise NotFound(_NO_SUCH_TASK)
    return found


async def original(services: Services, task: Task) -> Task | None:
    """Return the task that a duplicate leads to. Its reporter may see only its progress."""
    if number := task.duplicate_of:
        return await run_query(services, partial(duplicates.original, number=number))
    return None


async def history(
    services: Services, caller: Caller, task: Task, most: int, skip: int | None = 0
) -> History:
    """Return a page of the entries that the caller may see. With no `skip`, it has the newest."""

    def read(connection: sa.Connection) -> History:
        shown = {"with_internal": sign_ins.record_caller(connection, caller).may_see_internal(task)}
        length = timeline.length(connection, task.id, **shown)
        start = max(length - most, 0) if skip is None else min(skip, length)
        report = [report_of(task)] * (start == 0)
        rows, first = min(most, length - start) - len(report), max(start - 1, 0)
        entries = timeline.of_task(connection, task.id, first, rows, **shown) if rows else []
        return History([*report, *entries], start, length)

    page = await run_query(services, read)
    return replace(page, entries=await _mark_failed_photos(services, task.id, page.entries))


async def picture(
    services: Services,
    caller: Caller,
    task_id: UUID,
    size: photo_files.Size,
    comment_id: UUID | None = None,
    held_tags: Container[str] = (),
) -> Picture:
    """Return the picture of a task or a comment. It is not read if the caller holds it already."""
    task = await _find(services, caller, task_id, quick=False)
    holder: Task | Entry | None = task
    if task and comment_id:

        def find_comment(connection: sa.Connection) -> Entry | None:
            may_see = sign_ins.record_caller(connection, caller).may_see_internal(task)
            found = timeline.find(connection, task_id, comment_id)
            return found if found and (may_see or not found.is_internal) else None

        holder = await run_query(services, find_comment)
    if holder is None:
        raise NotFound(_NO_SUCH_TASK)
    if holder.photo_state == "ready" and holder.photo_account:
        tag = f"{holder.photo_id or task_id}-{size}"  # Each new photo has a new id.
        if tag in held_tags:
            return Picture(tag, None)
        account = services.accounts[holder.photo_account]
        folder = photo_files.folder_of(task_id, holder.photo_id)
        async with account.within(10, with_blobs=True):
            if data := await photo_files.get_picture(account, folder, size):
                return Picture(tag, data)
    why = {"processing": "the photo is not ready", "unreadable": "the photo can't be decoded"}
    raise NotFound(why.get(holder.photo_state or "", "it has no photo"))


async def _find(services: Services, caller: Caller, task_id: UUID, *, quick: bool) -> Task | None:
    async with waiting(services, quick=quick):
        identified, found = await services.readers.look_up(caller, task_id)
        if identified is None:  # Recording their sign-in may give them the task.
            identified, found = await services.request_database.run(
                lambda c: (sign_ins.record_caller(c, caller), tasks.find(c, task_id))
            )
    if found is None or (isinstance(found, Task) and identified.may_see(found)):
        return found
    raise refusal(caller, task_id, found)


async def _mark_failed_photos(
    services: Services, task_id: UUID, holders: list[Holder]
) -> list[Holder]:
    """Mark each photo that is still `processing` as `failed`, if its own cleaning is poison."""
    failed: set[UUID] = set()
    if any(each.photo_state == "processing" for each in holders):
        with suppress(Unavailable):
            seconds = _PHOTO_RECORD_SECONDS
            for record in await _poison_records(services, task_id, PHOTO_QUEUE, seconds):
                with suppress(BadMessage):
                    body = PhotoMessage.read_fields(record.body)
                    if body.get("photo") and not will_be_replayed(services.queues, record):
                        failed.add(ids.as_id(str(body.get("photo_id"))) or task_id)
    return [
        each.model_copy(update={"photo_state": "failed"})
        if each.photo_state == "processing" and (each.photo_id or task_id) in failed
        else each
        for each in holders
    ]


async def is_missing(services: Services, caller: Caller, task_id: UUID) -> bool:
    """Return whether a task that has no row is certainly in no queue or poison record either."""
    with suppress(Unavailable):
        find = partial(_find, services, caller, task_id, quick=True)
        return await _is_nowhere(services, task_id, find, _STATUS_SECONDS)
    return False


def _may_see_record(caller: Caller, record: PoisonRecord, *, is_own: bool) -> bool:
    """Return whether the caller may see a failed task.

    A message that has its reporter's object id goes by that alone.
    """
    if caller.is_operator:
        return True
    with suppress(BadMessage):
        if caller.object_id and (creator := TaskMessage.read_fields(record.body).get("creator_id")):
            return bool(creator == str(caller.object_id))
    names = filter(None, (record.label("created_by"), record.label("owner")))
    return is_own or name_key(caller.name) in map(name_key, names)


async def _poison_records(
    services: Services, task_id: UUID, queue: str, seconds: float
) -> list[PoisonRecord]:
    """Return the task's open and discarded records from that job's queues, open ones first.

    Raises `Unavailable` if none is found and an account can't be read.
    """

    async def look(account: Account, state: RecordState) -> list[PoisonRecord]:
        async with account.within(seconds, with_blobs=True):
            return await records_about(account, str(task_id), [state])

    looks = (look(account, state) for state in _RECORD_STATES for account in services.accounts.all)
    found = await asyncio.gather(*looks, return_exceptions=True)
    listed = (record for each in found if isinstance(each, list) for record in each)
    own = [r for r in listed if r.label("task_id") == str(task_id) and r.queue.startswith(queue)]
    if not own and (failures := [each for each in found if isinstance(each, BaseException)]):
        raise failures[0]
    return own


async def _is_nowhere(
    services: Services, task_id: UUID, find_row: Callable[[], Awaitable[object]], seconds: float
) -> bool:
    """Return True only if no queue, row or record has the task.

    It looks twice, since a replay moves a task backwards.
    """
    find_record = partial(_poison_records, services, task_id, TASK_QUEUE, seconds)
    for _ in range(2):
        if await may_be_queued(services.accounts, services.queues.jobs, [TASK_QUEUE], str(task_id)):
            return False
        if any(await gather_all([find_row(), find_record()])):
            return False
    return True
