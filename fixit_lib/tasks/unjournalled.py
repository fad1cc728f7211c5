"""Make sure that the journal gets every command's commit, even if its process dies just after it.

The process writes to the journal itself, and confirms nothing until it has. But the commit also
leaves a row here, and a message that was queued before it has a job write all such rows.
"""

import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, Final
from uuid import UUID, uuid4

import sqlalchemy as sa

from fixit_lib.core.rows import tasks, timeline
from fixit_lib.core.services import Services
from fixit_lib.core.task import Task
from fixit_lib.database.tables import unjournalled
from fixit_lib.tasks import journal
from fixit_lib.tasks.journal import Commit
from fixit_lib.tasks.message import UpkeepMessage

_REMINDER_SECONDS: Final = 30
_COMMIT_SECONDS: Final = 20  # For queueing a commit's other messages, and for the commit itself.
_AT_ONCE: Final = 200
_INSERT: Final = unjournalled.insert()


class Reminders:
    """A process's reminders to the job."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._reminder_due_at = float("-inf")

    async def send(self, task_id: UUID) -> None:
        """Make sure that the job will run after a commit that starts now. One serves for many."""
        if self._reminder_due_at < (now := time.monotonic()) + _COMMIT_SECONDS:
            await self._services.send(UpkeepMessage(task_id=task_id), _REMINDER_SECONDS)
            self._reminder_due_at = now + _REMINDER_SECONDS


def add(connection: sa.Connection, commits: Sequence[Commit]) -> None:
    if rows := [{"id": uuid4(), "line": commit.without_content()} for commit in commits]:
        connection.execute(_INSERT, rows)


async def complete(services: Services, run: Callable[..., Awaitable[Any]] | None = None) -> None:
    """Write every commit that has a row here to the journal, and delete the rows.

    `run` makes the queries: by default, on the workers' connection.
    """
    run, is_full = run or services.worker_database.run, True
    while is_full and (found := await run(_some)):
        await journal.note_commits(services.accounts, list(found.values()))
        await run(partial(_remove, ids=list(found)))
        is_full = len(found) == _AT_ONCE


def with_stored_content(connection: sa.Connection, commits: Sequence[Commit]) -> list[Commit]:
    """Return the commits with their entries as the database has them now, if it has them."""
    entries = timeline.by_ids(connection, [each for c in commits for each in c.entry_ids])
    found = tasks.find_all(connection, {commit.task_id for commit in commits})
    stored = {task.id: task for task in found.values() if isinstance(task, Task)}
    return [
        commit.with_content(
            [entries[each] for each in commit.entry_ids if each in entries],
            stored.get(commit.task_id),
        )
        for commit in commits
    ]


def _some(connection: sa.Connection) -> dict[UUID, Commit]:
    rows = connection.execute(sa.select(unjournalled).limit(_AT_ONCE)).all()
    commits = [Commit.model_validate_json(row.line) for row in rows]
    filled = with_stored_content(connection, commits) if rows else []
    return {row.id: commit for row, commit in zip(rows, filled, strict=True)}


def _remove(connection: sa.Connection, ids: list[UUID]) -> None:
    connection.execute(unjournalled.delete().where(unjournalled.c.id.in_(ids)))
