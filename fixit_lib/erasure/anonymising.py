"""Find a person in tasks, timelines, categories and the journal's commits, and write those anew.

Anybody can mention a name, so every row is read, a page in each transaction.
"""

import json
from typing import Any, Final, NamedTuple
from uuid import UUID

import sqlalchemy as sa

from fixit_lib.core.erased import ERASED, LABELS, WRITTEN
from fixit_lib.core.rows import feed, people, tasks, timeline
from fixit_lib.core.task import Task
from fixit_lib.database import tables
from fixit_lib.database.tables import categories, held_notices, tombstones
from fixit_lib.erasure import history
from fixit_lib.erasure.history import Anonymous, ErasedPerson, Rewriter
from fixit_lib.queueing.parts import now
from fixit_lib.tasks import catalog, rules, unjournalled
from fixit_lib.tasks.journal import Commit

_PAGE: Final = 1000
_PARTIES: Final = {
    "creator_key": "created_by",
    "owner_key": "owner",
    "entered_by_key": "entered_by",
}
# Each table's task, its people by key and name, and its texts.
_COLUMNS: Final = {
    tables.tasks: ("id", _PARTIES, (*WRITTEN, *LABELS)),
    tables.timeline: ("task_id", {"author_key": "author"}, ("text", "changes")),
}


class Page(NamedTuple):
    task_ids: set[UUID]  # Of the rows that may have something of the person.
    accounts: set[str | None]  # That the rows' photos are in.
    last_seq: str | None  # None if there was no row.


def search(connection: sa.Connection, table: sa.Table, person: ErasedPerson, after: str) -> Page:
    """Read a page of rows. Those erased before count too, in case a photo was missed."""
    task_id, who, texts = _COLUMNS[table]

    def matches(row: dict[str, Any]) -> bool:
        changed = [
            text for pair in json.loads(row.pop("changes", None) or "{}").values() for text in pair
        ]
        named = [(row[key], row[name]) for key, name in who.items()]
        return (
            any(key == ERASED or person.has(key, name) for key, name in named if key is not None)
            or any(map(person.is_in, [*map(row.get, texts), *changed]))
            or any(map(person.is_name, changed))
        )

    query = sa.select(*table.c["seq", "photo_account", task_id, *who, *who.values(), *texts])
    page = query.where(table.c.seq > int(after or 0)).order_by(table.c.seq).limit(_PAGE)
    rows = [row._asdict() for row in connection.execute(page)]
    found, accounts = {r[task_id] for r in rows if matches(r)}, {r["photo_account"] for r in rows}
    return Page(found, accounts, str(rows[-1]["seq"]) if rows else None)


def read(connection: sa.Connection, person: ErasedPerson, task_id: UUID) -> Anonymous | None:
    """Return the task without the person. None if it is gone, or is later than the erasure."""
    task = tasks.find(connection, task_id)
    if not isinstance(task, Task) or task.submitted_at > person.until:
        return None
    return history.without(person, task, timeline.of_task(connection, task_id))


def write(connection: sa.Connection, anonymous: Anonymous) -> bool:
    """Write a task without the person. Return False if it has changed since it was read.

    The new version has no entry, so it clashes with whatever was typed over the old text.
    """
    before, after = anonymous.before, anonymous.task
    if before == after and not anonymous.changed_entries:
        return True
    update = {"version": before.version + 1, "updated_at": rules.later(before, now())}
    if after.owner != before.owner:
        update |= people.assignment(connection, ERASED)._asdict()
    if not tasks.update(connection, before, after := after.model_copy(update=update)):
        return False
    unjournalled.add(connection, [Commit.of_version(after)])
    for entry in anonymous.changed_entries:
        values = {"author": entry.author, "author_key": entry.author_key, "text": entry.text}
        values["changes"] = timeline.as_json(entry.changes)
        if entry.author == ERASED:
            values |= dict.fromkeys(("content_hash", "photo_state", "photo_account"))
        rewriting = tables.timeline.update().values(**values)
        connection.execute(rewriting.where(tables.timeline.c.id == entry.id))
    is_old = (held_notices.c.task_id == before.id) & (held_notices.c.title != after.title)
    connection.execute(held_notices.update().values(title=ERASED).where(is_old))
    feed.note(connection, [(before.id, "changed")])
    return True


def rewrite_categories(
    connection: sa.Connection, person: ErasedPerson, *, dry_run: bool
) -> list[str]:
    """Take the person out of the categories, and return the names of those that had them."""
    found = []
    for row in connection.execute(sa.select(categories)).all():
        is_owner = bool(row.owner) and person.has(row.owner_key or "", row.owner)
        if (name := person.redacted(row.name, "category")) != row.name or is_owner:
            found.append(row.name)
            if not dry_run:
                catalog.remove_category(connection, row.name)
                owner = None if is_owner else row.owner
                catalog.put_category(
                    connection, catalog.Category(name=name, owner=owner, due_days=row.due_days)
                )
    return found


def with_their_title(connection: sa.Connection) -> set[UUID]:
    """Return the tasks whose title, as a notice carries it, may have been an erased person's."""
    task, entry = tables.tasks.c, tables.timeline.c
    reported = sa.select(task.id).where(task.creator_key == ERASED)
    edited = sa.select(entry.task_id).where(entry.author_key == ERASED, entry.changes.is_not(None))
    return set(connection.scalars(sa.union_all(reported, edited, sa.select(tombstones.c.id))))


def commits_without(connection: sa.Connection, person: ErasedPerson, lines: list[str]) -> list[str]:
    """Return the journal's commits with their entries as the database has them, rewritten by now.

    A deleted task needs none. One that awaits a recovery is rewritten without its timeline.
    """
    commits, left = [Commit.model_validate_json(line) for line in lines], []
    states = tasks.states(connection, [commit.task_id for commit in commits])
    for commit, stored in zip(
        commits, unjournalled.with_stored_content(connection, commits), strict=True
    ):
        entries = stored.entries or [
            *map(Rewriter(person, is_reporter=False).entry, commit.entries)
        ]
        update: dict[str, object] = {"entries": entries}
        if states.get(commit.task_id) == "deleted":
            update = {"entries": [], "owner_key": None}
        if entries and (entries[0].changes or {}).get("owner", ("", ""))[1] == ERASED:
            update["owner_key"] = ERASED
        left.append(commit.model_copy(update=update).encode())
    return left
