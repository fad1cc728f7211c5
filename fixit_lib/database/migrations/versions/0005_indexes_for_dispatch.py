"""Indexes on the tables that already hold rows."""

from alembic import op

from fixit_lib.database.indexes import Index, build

revision = "0005"
down_revision = "0004"

_BY_TIME = "is_done, submitted_at, seq"

_INDEXES = {
    "ix_tasks_assigned": Index("tasks", f"is_assigned, {_BY_TIME}"),
    "ix_tasks_priority": Index("tasks", f"priority, {_BY_TIME}"),
    "ix_tasks_progress": Index("tasks", f"progress, {_BY_TIME}"),
    "ix_tasks_updated": Index("tasks", "is_done, updated_at, seq"),
    "ix_tasks_place": Index("tasks", f"place_match, {_BY_TIME}", is_filtered=True),
    "ix_tasks_category": Index("tasks", f"category_match, {_BY_TIME}", is_filtered=True),
    "ix_tasks_awaited": Index("tasks", "awaited", is_filtered=True),
    "ix_tombstones_number": Index("tombstones", "number"),
    "ix_people_object": Index("people", "object_id", is_filtered=True, is_unique=True),
    "ix_people_name": Index("people", "name_match"),
    "ix_people_email": Index("people", "email_match"),
}


def upgrade() -> None:
    build(_INDEXES)


def downgrade() -> None:
    for name, index in _INDEXES.items():
        op.drop_index(name, index.table)
