"""Change many tasks at once, and cover for somebody. Each task gets a command of its own."""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Final, Literal
from uuid import UUID

import sqlalchemy as sa

from fixit_lib.core import queries
from fixit_lib.core.errors import AppError, Gone, Invalid
from fixit_lib.core.queries import run_query
from fixit_lib.core.rows import people
from fixit_lib.core.rows.people import Assignment
from fixit_lib.core.services import Services
from fixit_lib.core.task import Caller, Change, Task
from fixit_lib.database import tables
from fixit_lib.queueing import Unavailable
from fixit_lib.tasks import catalog, change, journal, keys, lookup, rules, unjournalled
from fixit_lib.tasks.change import MOST_COMMANDS, Done, Results
from fixit_lib.tasks.rules import Clash, Command

Outcome = Literal[
    "changed", "unchanged", "repeated", "outdated", "missing", "not-stored", "unconfirmed"
]

_BUDGET_SECONDS: Final = 150  # Azure ends a request after 230 s.


@dataclass(frozen=True)
class TaskOutcome:
    id: UUID
    outcome: Outcome
    # For `outdated`: the fields that somebody else has changed, and the task as it was then.
    clashes: Sequence[str] = ()
    task: Task | None = None


@dataclass(frozen=True)
class Workload:
    """What a cover would move."""

    task_ids: list[UUID]
    categories: int
    owner: Assignment


@dataclass(frozen=True)
class Cover:
    tasks: int
    categories: int
    is_finished: bool  # If not, the same request carries on.
    is_repeat: bool = False


async def change_many(
    services: Services,
    caller: Caller,
    seen: Mapping[UUID, int | None],
    wanted: Change,
    key: str | None = None,
) -> list[TaskOutcome]:
    """Apply a change to each task, except where it clashes with one since the version seen."""
    if wanted.duplicate_of:
        raise Invalid({"duplicate_of": "is set for one task at a time"})
    services.submit_limit.admit(caller)
    if key:
        caller = await queries.record_sign_in(services, caller)
        content = [sorted(seen), wanted.model_dump(exclude_unset=True)]
        claim = partial(keys.claim, key=keys.of(caller, keys.MANY_TASKS, key, content))
        await run_query(services, claim)
    commands = [
        Command(task_id, _of_many(key), rules.seen_at(version), change=wanted, looks_up_owner=True)
        for task_id, version in seen.items()
    ]
    results = Results()
    with suppress(Unavailable):
        await change.run_all(services, caller, commands, results)
    return [await _outcome(services, caller, each, results.get(each)) for each in seen]


async def workload(services: Services, leaver: str) -> Workload:
    """Return somebody's open tasks, and the number of their categories."""

    def read(connection: sa.Connection) -> Workload:
        owner, row = people.assignment(connection, leaver), tables.tasks.c
        theirs = sa.select(row.id).where(
            row.owner_key == owner.owner_key, row.is_done == sa.false()
        )
        task_ids = list(connection.scalars(theirs.order_by(row.submitted_at, row.seq)))
        return Workload(task_ids, len(catalog.routed_to(connection, owner)), owner)

    return await run_query(services, read)


async def check_cover(services: Services, leaver: str, substitute: str | None) -> Assignment:
    """Return whom the substitute's name stands for. Raises if that is the leaver."""
    known = await run_query(services, partial(people.Directory, names=[leaver, substitute]))
    if known.assignment(substitute).owner_key == known.assignment(leaver).owner_key:
        raise Invalid({"to": "must be somebody else"})
    return known.assignment(substitute)


async def is_covered(
    services: Services, caller: Caller, leaver: str, substitute: str | None, key: str | None
) -> bool:
    """Return whether the cover with this key has been finished."""
    if key is None:
        return False
    own_key = _key_of_cover(await queries.record_sign_in(services, caller), leaver, substitute, key)
    return bool(await run_query(services, partial(keys.answer_to, key=own_key)))


async def cover(
    services: Services, caller: Caller, leaver: str, substitute: str | None, key: str | None = None
) -> Cover:
    """Give all of one person's open tasks, and their categories, to another or to nobody.

    It moves the tasks that are theirs when it starts, so it moves none twice.
    """
    services.submit_limit.admit(caller)
    stop_at = time.monotonic() + _BUDGET_SECONDS
    caller = await queries.record_sign_in(services, caller)
    new = await check_cover(services, leaver, substitute)
    own_key = _key_of_cover(caller, leaver, substitute, key) if key else None
    if own_key and (answer := await run_query(services, partial(keys.claim, key=own_key))):
        moved, categories = json.loads(answer)
        return Cover(moved, categories, is_finished=True, is_repeat=True)
    old = await run_query(services, partial(people.assignment, typed=leaver))
    # First, so that no new report is routed to the leaver meanwhile.
    categories = await run_query(services, partial(catalog.reroute, old=old, new=new))
    task_ids = (await workload(services, leaver)).task_ids

    def is_still_theirs(task: Task) -> bool:
        return task.owner_key == old.owner_key and not task.is_done

    wanted, results = Change.model_validate({"owner": substitute}), Results()
    done = Cover(0, categories, is_finished=False)
    for start in range(0, len(task_ids), MOST_COMMANDS):
        if time.monotonic() > stop_at:
            return done
        commands = [
            Command(
                task_id, _of_many(key), only_if=is_still_theirs, change=wanted, looks_up_owner=True
            )
            for task_id in task_ids[start : start + MOST_COMMANDS]
        ]
        await change.run_all(services, caller, commands, results)
        moved = sum(isinstance(each, Done) and bool(each.entries) for each in results.values())
        done = replace(done, tasks=moved)
    if own_key:
        answer = json.dumps([done.tasks, done.categories])
        await services.shared(unjournalled.Reminders).send(keys.MANY_TASKS)
        finish = partial(keys.finish, key=own_key, answer=answer)
        await journal.note_commits(services.accounts, [await run_query(services, finish)])
    return replace(done, is_finished=True)


def _key_of_cover(caller: Caller, leaver: str, substitute: str | None, key: str) -> keys.Key:
    return keys.of(caller, keys.MANY_TASKS, key, [leaver, substitute])


def _of_many(key: str | None) -> str | None:
    """Return the key for each task's command. No single command has it, since it is not ASCII."""
    return key and f"\N{FOR ALL}{key}"


async def _outcome(
    services: Services, caller: Caller, task_id: UUID, result: Done | AppError | None
) -> TaskOutcome:
    match result:
        case None:
            return TaskOutcome(task_id, "unconfirmed")
        case Done(is_repeat=True):
            return TaskOutcome(task_id, "repeated")
        case Done():
            return TaskOutcome(task_id, "changed" if result.entries else "unchanged")
        case Clash():
            return TaskOutcome(task_id, "outdated", result.fields, result.task)
        case Gone():
            return TaskOutcome(task_id, "missing")
    with suppress(Gone):
        if not await lookup.is_missing(services, caller, task_id):
            return TaskOutcome(task_id, "not-stored")
    return TaskOutcome(task_id, "missing")
