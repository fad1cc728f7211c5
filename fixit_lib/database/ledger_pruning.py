"""Deleting ledger rows that have done their work.

A message that finds no row is dropped, just as one that finds a settled row is. So such a row
matters only while the change that it fences off could still commit. Rows that are due stay.
"""

from datetime import timedelta
from typing import Final

import sqlalchemy as sa

from fixit_lib.database.tables import DatabaseTime, follow_ups

KEPT: Final = timedelta(days=7)

_BATCH: Final = 500  # SQL Server locks the whole table for 5,000 rows.


def prune(connection: sa.Connection) -> bool:
    """Dates some settled rows, and deletes some old ones. True if there may be more of either."""
    column = follow_ups.c
    time = connection.execute(sa.select(DatabaseTime())).scalar_one()
    settled = sa.select(column.id).where(column.is_due == sa.false()).limit(_BATCH)
    undated = connection.scalars(settled.where(column.seen_settled_at.is_(None))).all()
    old = connection.scalars(settled.where(column.seen_settled_at < time - KEPT)).all()
    if undated:
        connection.execute(
            follow_ups.update().values(seen_settled_at=time).where(column.id.in_(undated))
        )
    if old:
        connection.execute(follow_ups.delete().where(column.id.in_(old)))
    return _BATCH in (len(undated), len(old))
