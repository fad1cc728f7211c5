"""The ledger rows of a report's event and card, and what either says when it is sent."""

from collections.abc import Sequence
from uuid import UUID

import sqlalchemy as sa

from fixit_lib.database import follow_ups, tasks, timeline
from fixit_lib.database.arrivals import Arrival
from fixit_lib.database.tables import tombstones
from fixit_lib.domain.announcements import Subject, of_report
from fixit_lib.domain.names import Receiver
from fixit_lib.domain.tasks import Task
from fixit_lib.domain.timeline import report_of


def make_due(
    connection: sa.Connection, arrivals: Sequence[Arrival], receivers: Sequence[Receiver]
) -> None:
    """Call it in the transaction that stores the reports."""
    new = [each.message for each in arrivals if each.is_new and not each.message.is_quiet]
    follow_ups.add(connection, [of_report(r, to).ledger_id for r in new for to in receivers])


def subject(connection: sa.Connection, task_id: UUID, entry_id: UUID | None = None) -> Subject:
    entry = timeline.find(connection, task_id, entry_id) if entry_id else None
    if isinstance(task := tasks.find(connection, task_id), Task):
        return Subject(task.seq, task, report_of(task) if entry_id == task_id else entry)
    number = connection.scalar(sa.select(tombstones.c.number).where(tombstones.c.id == task_id))
    return Subject(number, None)
