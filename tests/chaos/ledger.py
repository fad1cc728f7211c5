"""What the clients were told, and what was done to the system. Times are `time.time()`."""

from dataclasses import dataclass, field
from typing import NamedTuple

PEOPLE = "ana bruno carla davi elisa fabio gabi hugo iris joao katia luis".split()  # noqa: SIM905
REFUSED_PEOPLE = PEOPLE[-3:]  # Whose mail a fault refuses.
PHONES = {name: f"+1202555010{n}" for n, name in enumerate(PEOPLE[:3])}
DISPATCHER = "dora"
AS_DISPATCHER = {"X-Fixit-User": DISPATCHER, "X-Fixit-Role": "dispatcher"}
PRIVATE = "unmentionable"  # In all that a leaver writes.
FRAGILE = "Fragile"  # In the notes of the tasks that one kind of bad release fails.


class Report(NamedTuple):
    title: str  # No two have the same.
    notes: str | None
    created_by: str
    owner: str
    colour: tuple[int, int, int] | None = None  # Of its photo.
    kills_decoder: bool = False
    is_urgent: bool = False


class Change(NamedTuple):
    task_id: str
    kind: str  # "finish", "comment", "place" or "delete".
    value: str | None  # A comment's text, or a place. No two requests have the same.
    by: str
    result: str  # "made", "repeated", "refused" or "unknown".
    asked_at: float
    answered_at: float
    key: str
    seen: int | None  # The version that it names.

    @property
    def is_done(self):
        return self.result in ("made", "repeated")

    @property
    def is_of_many(self):
        return self.kind == "place" and self.by == DISPATCHER


class Leaver(NamedTuple):
    name: str
    reported: str  # A task's id, as is the next.
    owned: str


class Poll(NamedTuple):
    task_id: str
    answer: str  # A state, "deleted", "not asked" of the database, or what else came.
    asked_at: float
    answered_at: float


class Contents(NamedTuple):
    """Of a database at one moment."""

    rows: dict  # By id, as are the entries.
    tombstones: set
    numbers: dict  # Of both.
    entries: dict  # Of all timelines, in order, also those of deleted tasks.
    held: set  # Notices that wait for a digest: the channel, person, kind and task.


@dataclass
class Restore:
    """What the database had, and the backup lacked."""

    tasks: dict  # Their numbers, by id.
    deletes: set
    entries: dict
    unsent: set  # Notices that waited for a digest.
    held_again: set  # Those that waited in the backup.
    mails: range = range(0)  # The positions of those that arrived between the backup and the swap.
    not_brought_back: list = field(default_factory=list)  # As the recovery has listed it.


@dataclass
class Ledger:
    accepted: list[tuple[str, Report]] = field(default_factory=list)
    unanswered: list[Report] = field(default_factory=list)  # No 202, so a row may or may not come.
    changes: list[Change] = field(default_factory=list)
    polls: list[Poll] = field(default_factory=list)
    surprises: list[str] = field(default_factory=list)  # Such as an answer of 500.
    junk: list[str] = field(default_factory=list)
    csharp_titles: list[str] = field(default_factory=list)
    faults: list[tuple[str, float, float]] = field(default_factory=list)  # Name, start and end.
    leavers: list[Leaver] = field(default_factory=list)
    restores: list[Restore] = field(default_factory=list)
    most_doubles: int = 0  # How many notices can have been under way when a fault struck.
    hiccups: list[str] = field(default_factory=list)  # Failures of the campaign's own code.
