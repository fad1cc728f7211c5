"""Erasures, and an index by which a person's own timeline entries are found."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mssql

revision = "0006"
down_revision = "0005"

_TIME = sa.DateTime().with_variant(mssql.DATETIME2(precision=6), "mssql")  # type: ignore[no-untyped-call]


def upgrade() -> None:
    op.create_table(
        "erasures",
        sa.Column("id", sa.Uuid()),
        sa.Column("until", _TIME, nullable=False),
        sa.Column("digests", sa.Unicode(), nullable=False),
        sa.Column("is_finished", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_erasures", mssql_clustered=False),
    )
    op.create_index("ix_erasures_until", "erasures", ["until"])
    op.create_index("ix_timeline_author", "timeline", ["author_key", "seq"])


def downgrade() -> None:
    op.drop_index("ix_timeline_author", "timeline")
    op.drop_table("erasures")
