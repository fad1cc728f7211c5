"""Who is known, and whom a name or an address stands for."""

from collections.abc import Iterable
from dataclasses import fields
from typing import NamedTuple

import sqlalchemy as sa

from fixit_lib.core.person import Person
from fixit_lib.core.spelling import name_digest, reference_digest
from fixit_lib.core.task import Caller
from fixit_lib.core.text import name_key
from fixit_lib.database.tables import people, tasks

_PEOPLE = sa.select(people.c.name_key, *(people.c[field.name] for field in fields(Person)[1:]))
_KEYS, _DIGESTS, _IDS = (sa.bindparam(n, expanding=True) for n in ("keys", "digests", "ids"))  # type: ignore[var-annotated]
_BY_NAME = (
    people.c.name_key.in_(_KEYS)
    | people.c.name_match.in_(_DIGESTS)
    | people.c.email_match.in_(_DIGESTS)
)
_KEYED = _PEOPLE.where(people.c.name_key.in_(_KEYS))
_NAMED = _PEOPLE.where(_BY_NAME)
_NAMED_OR_SIGNED_IN = _PEOPLE.where(_BY_NAME | people.c.object_id.in_(_IDS))
_HAS_NAME = people.c.name_match.is_not(None) | people.c.object_id.is_(None)


class Assignment(NamedTuple):
    """What a task records of its owner."""

    owner: str | None
    owner_key: str
    is_assigned: bool


class Directory:
    """Everybody whom some names or callers may stand for, read in one query."""

    def __init__(
        self,
        connection: sa.Connection,
        names: Iterable[str | None] = (),
        callers: Iterable[Caller] = (),
        keys: Iterable[str] = (),
    ) -> None:
        callers = list(callers)
        texts = {*filter(None, names), *(caller.name for caller in callers)}
        digests = {*map(reference_digest, texts), *(name_digest(c.name) for c in callers)}
        wanted = {"keys": sorted({*keys, *map(name_key, texts)}), "digests": sorted(digests)}
        if ids := [caller.object_id for caller in callers if caller.object_id]:
            rows = connection.execute(_NAMED_OR_SIGNED_IN, {**wanted, "ids": ids}).all()
        else:
            rows = connection.execute(_NAMED, wanted).all() if wanted["keys"] else []
        self.by_key = {row.name_key: Person(*row) for row in rows}

    def caller(self, caller: Caller) -> Person | None:
        """Return the caller's person, or None if they are new.

        Somebody who was known by name alone becomes whoever first signs in under that name.
        """
        namesake = self.by_key.get(name_key(caller.name))
        if caller.object_id is None:
            return namesake or _only(self._named(reference_digest(caller.name)))
        own = [each for each in self.by_key.values() if each.object_id == caller.object_id]
        return _only(own) or (namesake if namesake and not namesake.object_id else None)

    def holders(self, name: str) -> list[Person]:
        """Return the people who last signed in with Entra under this name."""
        return [person for person in self._named(name_digest(name)) if person.object_id]

    def referent(self, typed: str) -> Person | None:
        """Return the person whom a name or address means. None if nobody fits, or several do.

        A sign-in name outranks an email address.
        """
        digest, exact = reference_digest(typed), self.by_key.get(name_key(typed))
        named = self._named(digest)
        return _only(
            [person for person in named if person.object_id]
            or ([exact] if exact and not exact.object_id else [])
            or named
            or [person for person in self.by_key.values() if person.email_match == digest]
        )

    def assignment(self, typed: str | None) -> Assignment:
        """Return what to record for this owner. An unknown one is kept as typed, and waits."""
        if not typed:
            return Assignment(None, "", is_assigned=False)
        key = name_key(typed)
        if person := self.referent(typed):
            return Assignment(
                typed if key == name_key(person.name) else person.name, person.key, True
            )
        # Somebody who used to have this name keeps its key, and must not get the task.
        return Assignment(typed, f" {name_digest(typed)}" if key in self.by_key else key, False)

    def _named(self, digest: str) -> list[Person]:
        return [person for person in self.by_key.values() if person.name_match == digest]


def assignment(connection: sa.Connection, typed: str | None) -> Assignment:
    return Directory(connection, [typed]).assignment(typed)


def by_keys(connection: sa.Connection, keys: Iterable[str]) -> dict[str, Person]:
    rows = connection.execute(_KEYED, {"keys": sorted(keys)})
    return {row.name_key: Person(*row) for row in rows}


def everybody(connection: sa.Connection) -> list[Person]:
    return [Person(*row) for row in connection.execute(_PEOPLE)]


def dispatchers(connection: sa.Connection) -> list[Person]:
    noted = _PEOPLE.where(people.c.dispatched_at.is_not(None), _HAS_NAME)
    return [each for row in connection.execute(noted) if (each := Person(*row)).is_dispatcher]


def who_take_tasks(connection: sa.Connection, among: Iterable[str] | None = None) -> list[Person]:
    """Return the people to offer as owners.

    They have asked for that, or have not said and were given a task by somebody else.
    """
    key = people.c.name_key
    given = sa.select(tasks.c.seq).where(tasks.c.owner_key == key, tasks.c.creator_key != key)
    # A subquery for each person reads one index entry. PostgreSQL would scan all tasks for EXISTS.
    was_given = given.order_by(tasks.c.is_done, tasks.c.submitted_at).limit(1).scalar_subquery()
    has_not_said = people.c.takes_tasks.is_(None) & was_given.is_not(None)
    query = _PEOPLE.where(_HAS_NAME, (people.c.takes_tasks == sa.true()) | has_not_said)
    if among is not None:
        query = query.where(key.in_(sorted(among)))
    return [Person(*row) for row in connection.execute(query.order_by(key))]


def name_of(key: sa.ColumnElement[str]) -> sa.ScalarSelect[str]:
    """Return SQL for a person's current name: NULL if the key is nobody's or the name was lost."""
    return sa.select(people.c.name).where(people.c.name_key == key, _HAS_NAME).scalar_subquery()


def current_name(recorded: str, now: str | None) -> str:
    """Return the name to show: the recorded spelling, unless the person was renamed since."""
    return recorded if now is None or name_key(now) == name_key(recorded) else now


def update(connection: sa.Connection, key: str, **values: object) -> None:
    connection.execute(people.update().values(**values).where(people.c.name_key == key))


def lock(connection: sa.Connection, key: str) -> Person | None:
    """Lock the person's row until the transaction ends, and return them.

    It takes a write, since SQL Server has no FOR UPDATE. Azure SQL's optimized locking frees a
    written row early unless it is given the hint.
    """
    locking = people.update().with_hint("WITH (UPDLOCK)", dialect_name="mssql")
    connection.execute(locking.values(is_chosen=people.c.is_chosen).where(people.c.name_key == key))
    return by_keys(connection, [key]).get(key)


def forget(connection: sa.Connection, key: str) -> None:
    connection.execute(people.delete().where(people.c.name_key == key))


def _only(found: list[Person]) -> Person | None:
    return found[0] if len(found) == 1 else None
