"""The ids of all tasks, stored or deleted, in pages that each read one range of an index."""

from uuid import UUID

import sqlalchemy as sa

from fixit_lib.database.tables import tasks, tombstones

PAGE_IDS = 5000


def page(connection: sa.Connection, after: UUID | None, *, deleted: bool) -> list[UUID]:
    column = (tombstones if deleted else tasks).c.id
    query = sa.select(column).order_by(column).limit(PAGE_IDS)
    return list(connection.scalars(query.where(column > after) if after else query))
