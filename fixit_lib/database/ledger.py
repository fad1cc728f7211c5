"""The ledger of work that follows a commit. docs/changing/design.md has the protocol's steps.

The message is queued first, and its row is committed with the change. Whoever inserts that row
first wins: the change, which makes the work due, or the worker, which calls the change off.

A message that finds no row is dropped, just as one that finds a settled row is. So a settled row
matters only while the change that it fences off could still commit, and is pruned after that.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Final, Literal
from uuid import UUID

import sqlalchemy as sa

from fixit_lib.database.tables import DatabaseTime, follow_ups

_INSERT = follow_ups.insert()
_DUE = follow_ups.c.is_due == sa.true()
# A send that is under way counts as a try with an unknown outcome.
_UNTRIED = _DUE & (sa.func.coalesce(follow_ups.c.unknown_tries, 0) == 0)

KEPT: Final = timedelta(days=7)

_PRUNED_AT_ONCE: Final = 500  # SQL Server locks the whole table for 5,000 rows.
_MOST_IDS: Final = 1000  # SQL Server takes 2,100 parameters.


class FencedOff(Exception):
    """A worker found no commit for a follow-up, so the change may no longer commit with it."""


@dataclass
class Claim:
    """One try at work that can't be undone or safely repeated, such as sending a mail."""

    follow_up_id: UUID
    token: UUID
    replay_of: str | None
    outcome: Literal["done", "failed", "unknown"] = "failed"


def add(connection: sa.Connection, ids: Sequence[UUID]) -> None:
    """Make the follow-ups due. Raises `FencedOff` if a worker has already called one off.

    Call it last in the change's transaction, since a worker that fences waits for its locks.
    """
    try:
        if ids:
            connection.execute(_INSERT, [{"id": each, "is_due": True} for each in ids])
    except sa.exc.IntegrityError:
        raise FencedOff from None


def check_or_fence_off(connection: sa.Connection, follow_up_id: UUID) -> bool:
    """Return whether the follow-up is due, and call it off if its change has not committed.

    That change can then never commit. Call this first in its transaction, as it may roll back.
    """
    query = sa.select(follow_ups.c.is_due).where(_is(follow_up_id))
    if (found := connection.scalar(query)) is None:
        try:
            connection.execute(follow_ups.insert().values(id=follow_up_id, is_due=False))
        except sa.exc.IntegrityError:  # The change, or another worker, came in between.
            connection.rollback()
            found = connection.execute(query).scalar_one()
    return bool(found)


def still_due(connection: sa.Connection, ids: Sequence[UUID]) -> set[UUID]:
    return _among(connection, ids, _DUE)


def call_off(connection: sa.Connection, follow_up_id: UUID) -> bool:
    """Cancel work that nobody has begun. Return False if a worker has taken it."""
    cancelling = follow_ups.update().values(is_due=False, unknown_tries=0)
    return connection.execute(cancelling.where(_is(follow_up_id), _UNTRIED)).rowcount > 0


def untried(connection: sa.Connection, ids: Sequence[UUID]) -> set[UUID]:
    """Return those of the follow-ups that are due, and that no worker may have done."""
    return _among(connection, ids, _UNTRIED)


def add_missing(connection: sa.Connection, ids: Sequence[UUID], **columns: object) -> None:
    """Make those of the follow-ups due that have no row."""
    if missing := set(ids) - _among(connection, ids, sa.true()):
        rows = [{"id": each, "is_due": True, **columns} for each in sorted(missing)]
        connection.execute(follow_ups.insert(), rows)


def revive(connection: sa.Connection, ids: Sequence[UUID]) -> None:
    """Put back the rows that a restore has lost, so that messages still queued are done.

    Any of them may have been done already, so each counts one try with no known outcome.
    """
    add_missing(connection, ids, unknown_tries=1)


def fenced_off(connection: sa.Connection, ids: Sequence[UUID]) -> set[UUID]:
    """Return those of the follow-ups whose message a worker has dropped, for want of a row."""
    return _among(connection, ids, ~_DUE & follow_ups.c.unknown_tries.is_(None))


def mark_replaced(connection: sa.Connection, follow_up_id: UUID) -> None:
    """Record that a new message does this follow-up's work, so it no longer counts as dropped."""
    connection.execute(follow_ups.update().values(unknown_tries=0).where(_is(follow_up_id)))


def is_any_claimed(connection: sa.Connection, ids: Collection[UUID]) -> bool:
    is_claimed = follow_ups.c.id.in_(list(ids)) & (follow_ups.c.claimed_until > DatabaseTime())
    return bool(ids and connection.execute(sa.select(follow_ups.c.id).where(is_claimed)).all())


def settle(connection: sa.Connection, follow_up_id: UUID) -> None:
    """Mark the follow-up as no longer due."""
    settling = follow_ups.update().values(is_due=False, claimed_until=None)
    connection.execute(settling.where(_is(follow_up_id)))


def forget(connection: sa.Connection, follow_up_id: UUID) -> None:
    connection.execute(follow_ups.delete().where(_is(follow_up_id)))


def take(connection: sa.Connection, claim: Claim, duration: timedelta) -> int | None:
    """Claim the follow-up for `duration`, and return how many earlier tries have no known outcome.

    Returns None if it is not due, or another worker holds it. This try counts as unknown too, until
    `release` says otherwise. A replay starts the count anew. Claims run out by the database's
    clock, on which all workers agree.
    """
    this, column = follow_ups.c.id == claim.follow_up_id, follow_ups.c
    row = connection.execute(
        sa.select(DatabaseTime(), column.unknown_tries, column.replay_of).where(this)
    ).all()
    time, unknown_tries, replay_of = row[0]
    earlier: int = (unknown_tries or 0) if claim.replay_of in (None, replay_of) else 0
    is_free = column.claimed_until.is_(None) | (column.claimed_until < time)
    is_as_read = sa.func.coalesce(column.unknown_tries, 0) == (unknown_tries or 0)
    claiming = follow_ups.update().values(
        claimed_until=time + duration,
        claimed_by=claim.token,
        unknown_tries=earlier + 1,
        replay_of=claim.replay_of or replay_of,
    )
    is_taken = connection.execute(claiming.where(this, _DUE, is_free, is_as_read)).rowcount > 0
    return earlier if is_taken else None


def release(connection: sa.Connection, claim: Claim) -> None:
    """Give up a claim, and record its outcome. Safe to repeat, also if it never committed."""
    if claim.outcome == "done":
        return settle(connection, claim.follow_up_id)
    unknown_tries = follow_ups.c.unknown_tries - int(claim.outcome == "failed")
    releasing = follow_ups.update().values(
        claimed_until=None, claimed_by=None, unknown_tries=unknown_tries
    )
    is_ours = (follow_ups.c.id == claim.follow_up_id) & (follow_ups.c.claimed_by == claim.token)
    connection.execute(releasing.where(is_ours))
    return None


def prune(connection: sa.Connection) -> bool:
    """Date some settled rows, and delete some old ones. Return whether there may be more."""
    column = follow_ups.c
    time = connection.execute(sa.select(DatabaseTime())).scalar_one()
    settled = sa.select(column.id).where(column.is_due == sa.false()).limit(_PRUNED_AT_ONCE)
    undated = connection.scalars(settled.where(column.seen_settled_at.is_(None))).all()
    old = connection.scalars(settled.where(column.seen_settled_at < time - KEPT)).all()
    if undated:
        connection.execute(
            follow_ups.update().values(seen_settled_at=time).where(column.id.in_(undated))
        )
    if old:
        connection.execute(follow_ups.delete().where(column.id.in_(old)))
    return _PRUNED_AT_ONCE in (len(undated), len(old))


def _is(follow_up_id: UUID) -> sa.ColumnElement[bool]:
    return follow_ups.c.id == follow_up_id


def _among(
    connection: sa.Connection, ids: Sequence[UUID], condition: sa.ColumnElement[bool]
) -> set[UUID]:
    query, found = sa.select(follow_ups.c.id).where(condition), set[UUID]()
    for start in range(0, len(ids), _MOST_IDS):
        some = ids[start : start + _MOST_IDS]
        found.update(connection.scalars(query.where(follow_ups.c.id.in_(some))))
    return found
