"""Whom a name stands for in an erasure, and the erasures that the database has recorded."""

from datetime import datetime, timedelta
from typing import Final
from uuid import UUID, uuid4

import sqlalchemy as sa

from fixit_lib.core.addresses import address_in, visible
from fixit_lib.core.erased import ERASED, Erasure, mention_id, phrases_of
from fixit_lib.core.errors import Conflict
from fixit_lib.core.ids import as_id
from fixit_lib.core.person import Person
from fixit_lib.core.rows import people
from fixit_lib.core.spelling import name_digest, reference_digest
from fixit_lib.database import tables
from fixit_lib.database.tables import erasures, held_notices, inboxes, tasks, timeline, tombstones
from fixit_lib.erasure.findings import Findings
from fixit_lib.erasure.history import ErasedPerson
from fixit_lib.queueing.parts import now
from fixit_lib.tasks import catalog

# The one row in `people` for all erased owners. It counts as nameless, so no form offers it.
_STAND_IN: Final = {"name_key": ERASED, "name": ERASED, "object_id": UUID(int=0)}
_MOST_CLOCK_ERROR: Final = timedelta(minutes=5)  # A time further ahead holds up no erasure.


def identify(connection: sa.Connection, typed: str, until: datetime) -> tuple[Erasure, Findings]:
    """Find whom a name means. Return their erasure, not yet recorded, and the first findings.

    It goes on with an erasure of that name that was cut short.
    """
    erased_at, cut_short, until = None, None, _after_all_stored(connection, until)
    for row in connection.execute(sa.select(erasures).order_by(erasures.c.until)).all():
        if (earlier := Erasure.model_validate_json(row.digests)).is_person(typed, as_id(typed)):
            if row.is_finished:
                erased_at = earlier.until
            else:
                cut_short = earlier

    everybody = _everybody(connection)
    found = _signing_in_as(everybody, typed)
    if not (found or cut_short):
        found = _otherwise_known_as(everybody, typed, is_erased=erased_at is not None)
    keys = [person.key for person in found]
    # A name or an address that somebody else has too stays, unless they sign in with it.
    shared = {digest for each in everybody if each not in found for digest in _digests(each)}
    shared -= {name_digest(person.name) for person in found if person.has_name}
    given = [text for person in found for text in _texts(person)] or [address_in(visible(typed))]
    spellings = {name_digest(each): each for each in (*_recorded(connection, keys), *given)}
    own = sorted(text for digest, text in spellings.items() if digest not in shared)

    erasure = (cut_short or Erasure(id=uuid4(), until=until)).spelt(own)
    places = list(filter(erasure.is_in, catalog.place_names(connection)))
    others = [text for each in everybody if each not in found for text in _texts(each)]
    object_ids = filter(None, [as_id(typed), *(person.object_id for person in found)])
    erasure = erasure.including(
        object_ids=(name_digest(str(each)) for each in object_ids),
        keys=map(name_digest, keys),
        names={person.email_match for person in found if person.email_match} - shared,
        others=phrases_of(filter(erasure.is_in, others)) | (phrases_of(places) - erasure.phrases),
        spared=map(mention_id, places),
    )
    return erasure, Findings(
        name=found[0].name if found else None,
        spellings=own,
        erased_at=erased_at,
        was_cut_short=bool(cut_short),
        listed_places=places,
    )


def of(connection: sa.Connection, erasure: Erasure) -> ErasedPerson:
    others = (p.key for p in _everybody(connection) if not _is_erased(erasure, p))
    other_keys = frozenset({ERASED, *(key for key in others if not erasure.is_key(key))})
    return ErasedPerson(**vars(erasure), other_keys=other_keys)


def begin(connection: sa.Connection, erasure: Erasure) -> None:
    """Record the erasure, and delete the person's rows, unless they have come back since."""
    for person in _everybody(connection):
        if _is_erased(erasure, person) and (person.named_at or erasure.until) <= erasure.until:
            people.forget(connection, person.key)
            for table in (inboxes, held_notices):
                connection.execute(table.delete().where(table.c.person_key == person.key))
    people.forget(connection, ERASED)
    connection.execute(tables.people.insert().values(is_chosen=False, **_STAND_IN))
    forget(connection, erasure.id)
    digests = erasure.model_dump_json(include=set(Erasure.model_fields))
    row = {"id": erasure.id, "until": erasure.until, "digests": digests}
    connection.execute(erasures.insert().values(is_finished=False, **row))


def finish(connection: sa.Connection, erasure: Erasure) -> None:
    """Delete the person's rows once more, and mark the erasure as finished."""
    begin(connection, erasure)  # A page that they left open may have signed them in again.
    of_deleted = held_notices.c.task_id.in_(sa.select(tombstones.c.id))
    connection.execute(held_notices.update().values(title=ERASED).where(of_deleted))
    # The row's time moves on, since a notice that was queued meanwhile may have their title.
    finishing = erasures.update().values(is_finished=True, until=max(erasure.until, now()))
    connection.execute(finishing.where(erasures.c.id == erasure.id))


def finished_ids(connection: sa.Connection) -> set[UUID]:
    return set(connection.scalars(sa.select(erasures.c.id).where(erasures.c.is_finished)))


def forget(connection: sa.Connection, erasure_id: UUID) -> None:
    connection.execute(erasures.delete().where(erasures.c.id == erasure_id))


def _after_all_stored(connection: sa.Connection, until: datetime) -> datetime:
    """Move an erasure's time past what is stored already, which a fast clock may have dated."""
    columns, latest = (tasks.c.submitted_at, tasks.c.updated_at), until + _MOST_CLOCK_ERROR
    newest = (connection.scalar(sa.select(sa.func.max(c)).where(c <= latest)) for c in columns)
    return max([until, *filter(None, newest)])


def _everybody(connection: sa.Connection) -> list[Person]:
    return [person for person in people.everybody(connection) if person.key != ERASED]


def _is_erased(erasure: Erasure, person: Person) -> bool:
    return erasure.is_person(person.name if person.has_name else None, person.object_id)


def _signing_in_as(everybody: list[Person], typed: str) -> list[Person]:
    """Return the person with this sign-in name or id. Old data has a row for each spelling."""
    digest = reference_digest(typed)
    by_id = [each for each in everybody if each.object_id and each.object_id == as_id(typed)]
    return by_id or [p for p in everybody if p.has_name and name_digest(p.name) == digest]


def _otherwise_known_as(everybody: list[Person], typed: str, *, is_erased: bool) -> list[Person]:
    """Return the person with this full name or address. Raises `Conflict` if that is unclear.

    A repeat of an erasure must not move on to somebody else.
    """
    digest = reference_digest(typed)
    former = [person for person in everybody if name_digest(person.name) == digest]
    found = [person for person in everybody if digest in _digests(person)]
    if former or len(found) + is_erased > 1:
        choices = [f"{p.name} ({p.object_id})" if p.object_id else p.name for p in found + former]
        if is_erased:
            choices.insert(0, "somebody who has already been erased")
        raise Conflict(
            f"this may mean {', or '.join(choices)}: give the sign-in name that the person has "
            "now, or their object id"
        )
    return found


def _texts(person: Person) -> list[str]:
    return [text for text in (person.name, person.full_name, person.email, person.phone) if text]


def _digests(person: Person) -> set[str]:
    """Return the digests of the names and addresses that stand for the person now."""
    lost = set() if person.has_name else {name_digest(person.name)}
    return {*map(name_digest, _texts(person)), *filter(None, [person.email_match])} - lost


def _recorded(connection: sa.Connection, keys: list[str]) -> list[str]:
    """Return the person's former names, and their unconfirmed or refused addresses."""
    columns = (
        (tasks.c.created_by, tasks.c.creator_key),
        (tasks.c.owner, tasks.c.owner_key),
        (timeline.c.author, timeline.c.author_key),
        (inboxes.c.unconfirmed_address, inboxes.c.person_key),
        (inboxes.c.refused_address, inboxes.c.person_key),
    )
    queries = (sa.select(text).where(key.in_(keys)).distinct() for text, key in columns)
    return [address_in(text) for query in queries for text in connection.scalars(query) if text]
