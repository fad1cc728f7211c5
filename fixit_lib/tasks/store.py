"""Turn each task message into its one row, in a commit that concurrent messages share.

`store_task` is the job. `insert_tasks` is its SQL, which drops repeats by the table's unique key.
"""

import asyncio
from collections.abc import Mapping, Sequence
from concurrent import futures
from contextvars import copy_context
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any, Final, NamedTuple
from uuid import UUID, uuid4

import sqlalchemy as sa

from fixit_lib.core import text
from fixit_lib.core.names import TASK_QUEUE, Channel, Receiver
from fixit_lib.core.rows import feed, people
from fixit_lib.core.rows import tasks as task_rows
from fixit_lib.core.rows.erasures import since
from fixit_lib.core.services import WORKER_STATEMENT_SECONDS, Services
from fixit_lib.core.settings import Settings
from fixit_lib.database import ledger, lengths
from fixit_lib.database.tables import tasks, tombstones
from fixit_lib.notices import notify
from fixit_lib.notices.message import NoticeKind, NoticeMessage
from fixit_lib.photos import files as photo_files
from fixit_lib.photos.message import PhotoMessage
from fixit_lib.queueing import BadMessage, events
from fixit_lib.queueing.admin import mark_ending
from fixit_lib.queueing.parts import Batcher, Delivery, now
from fixit_lib.tasks import journal, parties
from fixit_lib.tasks.message import TaskMessage
from fixit_lib.tasks.parties import Parties
from fixit_lib.webhooks.messages import of_report

# How a replay ends that made no new row.
ALREADY_STORED: Final = "already stored"
DELETED_SINCE: Final = "deleted since"

MOST_PER_COMMIT: Final = 64  # Also keeps the IN lists far below SQL Server's 2,100 parameters.

_JOURNAL_FIRST_SECONDS: Final = 0.5  # Longer locks would make the database look stalled.
_RACES: Final = 3
_IDS: sa.BindParameter[UUID] = sa.bindparam("ids", expanding=True)
_STORED = sa.select(
    *tasks.c["id", "content_hash", "seq", "stored_at", "submitted_at", "owner", "due_on"]
)
_DELETED = sa.select(*tombstones.c["id", "content_hash", "number"], *(sa.null() for _ in range(4)))
_FOUND = sa.union_all(
    _STORED.where(tasks.c.id.in_(_IDS)), _DELETED.where(tombstones.c.id.in_(_IDS))
)
_INSERT = tasks.insert().inline()
# SQLite would give the number of the newest task again once that is deleted.
_LAST_NUMBERS = [
    sa.select(sa.func.coalesce(sa.func.max(column), 0)).scalar_subquery()
    for column in (tasks.c.seq, tombstones.c.number)
]
_INSERT_IN_SQLITE = _INSERT.values(seq=sa.func.max(*_LAST_NUMBERS) + sa.literal_column("1"))


async def store_task(services: Services, message: TaskMessage) -> None:
    """Store a task, note it in the journal, and queue its photo, notices and events."""
    arrival = await services.shared(Batches).new_tasks.add(message)
    if arrival.is_conflict:
        reason = f"task_id: {message.task_id} already belongs to a task with other content"
        raise BadMessage("id-conflict", reason)
    if arrival.is_new:
        waited_seconds = round((now() - message.submitted_at).total_seconds(), 3)
        events.info("task.stored", task_id=message.task_id, waited_seconds=waited_seconds)
    else:
        events.info("task.repeated", task_id=message.task_id)
    if message.photo and not arrival.message.photo:  # Its reporter has been erased.
        await photo_files.delete_everywhere(services.accounts, message.task_id, message.task_id)
    message = arrival.message
    await asyncio.shield(arrival.journalled)
    # A repeat queues these too, in case the first delivery died here. Their jobs drop doubles.
    if message.photo:
        await services.send(PhotoMessage(task_id=message.task_id, photo=message.photo))
    for notice in arrival.notices:
        await services.send(notice)
    if not message.is_quiet:
        for receiver in services.settings.receivers:
            await services.send(of_report(message, receiver))
    if message.replay_of and not arrival.is_new:
        found = await services.worker_database.run(partial(task_rows.find, task_id=message.task_id))
        ending = DELETED_SINCE if found == "deleted" else ALREADY_STORED
        await mark_ending(services.accounts, message.replay_of, ending)


class Batches:
    """Lets the messages in one process share their commits, and their entries in the journal."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self.new_tasks = Batcher(self._commit, MOST_PER_COMMIT, WORKER_STATEMENT_SECONDS)

    async def _commit(self, messages: Sequence[TaskMessage]) -> list["Arrival"]:
        """Write the journal just before the COMMIT, so that a crash leaves no row that it lacks.

        If the COMMIT then fails, the lines do no harm: these tasks are to be stored anyway.
        """
        services, loop, context = self._services, asyncio.get_running_loop(), copy_context()

        def store(connection: sa.Connection) -> tuple[list[Arrival], futures.Future[None]]:
            arrivals = insert_tasks(connection, messages, services.settings)
            feed.note(connection, [(a.message.task_id, "reported") for a in arrivals if a.is_new])
            _add_announcements(connection, arrivals, services.settings.receivers)
            lines = [each.for_journal() for each in arrivals if not each.is_conflict]
            noting = journal.note_stored(services.accounts, lines)
            noted = context.run(asyncio.run_coroutine_threadsafe, noting, loop)
            futures.wait([noted], _JOURNAL_FIRST_SECONDS)
            return arrivals, noted

        arrivals, noted = await services.worker_database.run(store)
        journalled = asyncio.wrap_future(noted)
        for arrival in arrivals:
            arrival.journalled = journalled
        return arrivals


async def probe_job(services: Services) -> None:
    """Prove that this job works, on a sample task that leaves no row."""
    TaskMessage.decode(Delivery("primary", TASK_QUEUE, "probe", sample().encode(), now()))
    await services.worker_database.run(probe_database)


class _Row(NamedTuple):
    """What the database has for an id: a task, or else a tombstone, which lacks the last four."""

    content_hash: str
    number: int | None
    stored_at: datetime | None
    submitted_at: datetime | None
    owner: str | None
    due_on: date | None


@dataclass
class Arrival:
    message: TaskMessage  # Without whoever has been erased since it was submitted.
    row: _Row
    is_new: bool
    is_conflict: bool  # Its id belongs to other content.
    notices: list[NoticeMessage] = field(default_factory=list)  # Due, and not yet sent.
    journalled: asyncio.Future[None] = field(init=False)  # Its batch's write to the journal.

    def for_journal(self) -> journal.Stored:
        """Return its line, with any owner and due date that its category gave it, which may change.

        A retried submit has a later time, so the line takes the row's.
        """
        message, row = self.message, self.row
        time = "reported_at" if message.reported_at else "submitted_at"
        if row.submitted_at and row.submitted_at != getattr(message, time):
            message = message.model_copy(update={time: row.submitted_at})
        given = {"owner": row.owner, "due_on": row.due_on}
        if routed := {n: value for n, value in given.items() if value and not getattr(message, n)}:
            message = message.model_copy(update=routed | {"original_hash": row.content_hash})
        # A tombstone has no time, and a line without one would have no number either.
        return journal.Stored(message, row.number, row.stored_at or now())


def insert_tasks(
    connection: sa.Connection,
    messages: Sequence[TaskMessage],
    settings: Settings | None = None,
    former_columns: Mapping[UUID, dict[str, Any]] | None = None,
) -> list[Arrival]:
    """Insert the tasks that are new, and return one arrival for each message, in order.

    Without `settings`, nobody is told and no due date is given. A recovery gives `former_columns`,
    with each task's `seq` and times.
    """
    messages = _without_erased(connection, messages)
    rows, fresh, found = _insert_missing(connection, messages, settings, former_columns)
    inserted = {message.task_id: message for message in fresh}
    known = rows.keys() - inserted.keys()
    arrivals, seen = [], set(known)
    for message in messages:
        row, is_first = rows[message.task_id], inserted.get(message.task_id) is message
        is_conflict = not is_first and message.content_hash != row.content_hash
        arrivals.append(Arrival(message, row, message.task_id not in seen, is_conflict))
        seen.add(message.task_id)

    if settings and settings.channels:
        new = {task_id: found[task_id] for task_id in inserted}
        _add_notices(connection, arrivals, new, settings.channels)
    return arrivals


def sample() -> TaskMessage:
    """Return a valid task of the largest size, from somebody who has an address."""
    name = str(uuid4())
    return TaskMessage(
        task_id=uuid4(),
        title="p" * lengths.TITLE_UNITS,
        notes="p" * lengths.NOTES_UNITS,
        owner=name,
        created_by=name,
        creator_email="probe@example.com",
    )


def probe_database(connection: sa.Connection) -> None:
    """Use every table as the workers do, and undo it, but leave a transaction to commit.

    A rollback would write nothing to disk, and so would not show that the disk is full.
    """
    task = sample()
    notice_id = task.notice_id("email")
    insert_tasks(connection, [task])
    feed.probe(connection, task.task_id)
    ledger.add(connection, [notice_id])
    ledger.take(connection, ledger.Claim(notice_id, uuid4(), None), timedelta())
    connection.execute(tasks.update().values(photo_state=None).where(tasks.c.id == task.task_id))
    connection.execute(tasks.delete().where(tasks.c.id == task.task_id))
    ledger.forget(connection, notice_id)
    people.forget(connection, text.name_key(task.created_by))


def _insert_missing(
    connection: sa.Connection,
    messages: Sequence[TaskMessage],
    settings: Settings | None,
    former: Mapping[UUID, dict[str, Any]] | None,
) -> tuple[dict[UUID, _Row], list[TaskMessage], dict[UUID, Parties]]:
    """Insert new tasks. Return the row for every id, the inserted messages and their people.

    Nearly every task is new, so it inserts first and looks only when the unique key objects.
    """
    first = {message.task_id: message for message in reversed(messages)}
    rows: dict[UUID, _Row] = {}
    races = 0
    insert = _INSERT_IN_SQLITE if connection.dialect.name == "sqlite" and not former else _INSERT
    while fresh := [first[task_id] for task_id in sorted(first.keys() - rows.keys())]:
        ids = [message.task_id for message in fresh]
        try:
            named = parties.record(connection, fresh, settings)
            values = [_row(m) | named[m.task_id].columns(m) for m in fresh]
            connection.execute(insert, [v | former[v["id"]] for v in values] if former else values)
        except sa.exc.IntegrityError:
            connection.rollback()
            found = _rows(connection, ids)
            races += not found  # Another worker has just met the same person.
            if races == _RACES:
                raise
            rows |= found
        else:
            # After the insert, which waits for a delete under way, so that none is missed.
            found = _rows(connection, ids)
            if not (deleted := {key: row for key, row in found.items() if not row.stored_at}):
                return rows | found, fresh, named
            connection.rollback()
            rows |= deleted
    return rows, [], {}


def _add_notices(
    connection: sa.Connection,
    arrivals: Sequence[Arrival],
    found: Mapping[UUID, Parties],
    channels: Sequence[Channel],
) -> None:
    """Make the new tasks' notices due, and give each arrival those that it must queue.

    A repeat may follow a crash between the commit and the send, so it gets those still due.
    """
    told = [each for each in arrivals if not (each.message.is_done or each.message.is_quiet)]
    is_any_urgent = any(each.message.priority == "urgent" for each in told)
    dispatchers = people.dispatchers(connection) if is_any_urgent else []

    def notices(message: TaskMessage, of: Parties) -> list[NoticeMessage]:
        is_unseen = message.priority == "urgent" and not of.assignment.is_assigned
        hearers = dispatchers if is_unseen else list(filter(None, [of.owner]))
        others = [person for person in hearers if person.key != of.sender.key]
        kind: NoticeKind = "urgent" if is_unseen else "assigned"
        return notify.of_report(message.task_id, message.title, kind, others, channels)

    new = [each for each in told if each.message.task_id in found]
    for arrival in new:
        arrival.notices = notices(arrival.message, found[arrival.message.task_id])
    ledger.add(connection, [n.notice_id for each in new if each.is_new for n in each.notices])
    repeats = [each for each in told if each.message.task_id not in found]
    ids = {id(a): notify.ids_of_report(a.message.task_id, dispatchers, channels) for a in repeats}
    unsent = ledger.still_due(connection, [each for some in ids.values() for each in some])
    for arrival in (each for each in repeats if unsent.intersection(ids[id(each)])):
        [of] = parties.record(connection, [arrival.message], None).values()
        arrival.notices = [n for n in notices(arrival.message, of) if n.notice_id in unsent]


def _rows(connection: sa.Connection, ids: list[UUID]) -> dict[UUID, _Row]:
    """Return each id's row. A tombstone outranks a task that has just been inserted."""
    found = connection.execute(_FOUND, {"ids": ids}).all()
    return {row[0]: _Row(*row[1:]) for row in sorted(found, key=lambda row: not row.stored_at)}


def _row(message: TaskMessage) -> dict[str, Any]:
    stored_at = now()
    return {
        "id": message.task_id,
        "content_hash": message.content_hash,
        "created_by": message.created_by,
        **message.first_state,
        "photo_state": "processing" if message.photo else None,
        "photo_account": None,
        "photo_url": message.photo_url,
        "stored_at": stored_at,
        "updated_at": stored_at,
        "version": 1,
    }


def _add_announcements(
    connection: sa.Connection, arrivals: Sequence[Arrival], receivers: Sequence[Receiver]
) -> None:
    """Make the new reports' webhook events and cards due, in the transaction that stores them."""
    new = [each.message for each in arrivals if each.is_new and not each.message.is_quiet]
    ledger.add(connection, [of_report(r, to).ledger_id for r in new for to in receivers])


def _without_erased(
    connection: sa.Connection, messages: Sequence[TaskMessage]
) -> list[TaskMessage]:
    """Return the messages without anybody who was erased after they were written."""

    def written_at(message: TaskMessage) -> datetime:
        return min(message.submitted_at, message.reported_at or message.submitted_at)

    found = since(connection, min(map(written_at, messages)))

    def anonymous(message: TaskMessage) -> TaskMessage:
        for erasure in found:
            if written_at(message) <= erasure.until:
                message = message.without(erasure)
        return message

    return list(map(anonymous, messages))
