"""Carry out commands. Every change that a person makes to a stored task goes through here.

One attempt reads the tasks and decides, queues the work that must follow, and commits. A command
whose task has changed in between starts again from the new state.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Final
from uuid import UUID, uuid4

import sqlalchemy as sa

from fixit_lib.core import follow_up
from fixit_lib.core.errors import AppError
from fixit_lib.core.ids import next_id
from fixit_lib.core.messages import FollowUp
from fixit_lib.core.queries import run_query
from fixit_lib.core.rows import duplicates, feed, people, sign_ins, tasks, timeline
from fixit_lib.core.services import Services
from fixit_lib.core.settings import Settings
from fixit_lib.core.spelling import label_digest
from fixit_lib.core.task import Caller, Task
from fixit_lib.core.timeline import Entry
from fixit_lib.database import ledger
from fixit_lib.notices.notify import Notices, Told
from fixit_lib.photos import rows as photo_rows
from fixit_lib.photos import uploads
from fixit_lib.photos.message import PhotoMessage, Upload
from fixit_lib.queueing import Unavailable, events
from fixit_lib.queueing.parts import gather_all, now
from fixit_lib.tasks import catalog, journal, keys, lookup, rules, unjournalled
from fixit_lib.tasks.keys import Key
from fixit_lib.tasks.message import UpkeepMessage
from fixit_lib.tasks.rules import Command, Effect
from fixit_lib.webhooks import messages as announcements

MOST_COMMANDS: Final = 200

_MOST_ATTEMPTS: Final = 50  # Each lost attempt is a change by somebody else that succeeded.


@dataclass(frozen=True)
class Done:
    task: Task | None  # As it is now. None if it is deleted, or hidden from a repeat's sender.
    entries: Sequence[Entry] = ()  # A repeat has its comment alone.
    is_repeat: bool = False


Results = dict[UUID, Done | AppError]


async def run(services: Services, caller: Caller, command: Command) -> Done:
    """Carry out one command, or raise the reason why not."""
    services.submit_limit.admit(caller)
    results = Results()
    await run_all(services, caller, [command], results)
    if isinstance(result := results[command.task_id], AppError):
        raise result
    return result


async def run_all(
    services: Services, caller: Caller, commands: Sequence[Command], results: Results
) -> None:
    """Carry out commands on different tasks, in one commit unless others change them meanwhile.

    It fills in `results` as it goes. After `Unavailable`, any other command may have been done.
    """
    uploaded: dict[UUID, Upload] = {}
    times_fenced_off = 0
    for _ in range(_MOST_ATTEMPTS):
        if not (left := [command for command in commands if command.task_id not in results]):
            break
        attempt = await run_query(services, partial(_Attempt, services, caller, left))
        if any(isinstance(each, Done) and each.is_repeat for each in attempt.answers.values()):
            # Its first try may have ended between its commit and the journal.
            await unjournalled.complete(services, partial(run_query, services))
        results |= attempt.answers
        try:
            results |= await attempt.carry_out(uploaded, times_fenced_off)
        except ledger.FencedOff:
            times_fenced_off += 1
    if any(command.task_id not in results for command in commands):
        raise Unavailable("database", "too many changes are being made to this task at once")
    for command in commands:
        result = results[command.task_id]
        for photo in command.photos:
            if photo.id in uploaded and (isinstance(result, AppError) or result.is_repeat):
                await uploads.try_to_delete(services, command.task_id, photo.id)


@dataclass
class _Plan:
    """A command that is to be committed."""

    command: Command
    effect: Effect
    key: Key | None
    earlier_entries: Sequence[Entry]
    due: list[FollowUp] = field(default_factory=list)


class _Overtaken(Exception):
    """Another request or a worker came in between, so the whole attempt must start again."""


class _Attempt:
    """Making one reads the tasks and decides on each command. Only `carry_out` changes them."""

    def __init__(
        self,
        services: Services,
        caller: Caller,
        commands: Sequence[Command],
        connection: sa.Connection,
    ) -> None:
        self._services = services
        self._caller = caller = sign_ins.record_caller(connection, caller)
        self._plans: list[_Plan] = []
        self.answers = Results()  # For the commands that need no commit.

        # The tasks first. Whatever commits after that makes this attempt's own commit fail.
        ids = {command.task_id for command in commands}
        found, timelines = tasks.find_all(connection, ids), timeline.outlines(connection, ids)
        own_keys = {
            c.task_id: keys.of(caller, c.task_id, c.key, c.content) for c in commands if c.key
        }
        used = keys.hashes(connection, [key.id for key in own_keys.values()])
        lookups = _read_lookups(connection, services.settings, commands)
        for command in commands:
            task_id, key = command.task_id, own_keys.get(command.task_id)
            task, entries = found.get(task_id), timelines[task_id]
            visible = task if isinstance(task, Task) and caller.may_see(task) else None
            try:
                if key and _is_repeat(command, caller, key, used, entries):
                    comment = visible and timeline.find(connection, task_id, key.id)
                    self.answers[task_id] = Done(visible, [comment] if comment else [], True)
                    continue
                if visible is None:
                    raise lookup.refusal(caller, task_id, task)
                effect = rules.decide(
                    command,
                    caller,
                    visible,
                    entries,
                    lookups,
                    command_id=key.id if key else uuid4(),
                    now=now(),
                )
            except AppError as refusal:
                self.answers[task_id] = refusal
                continue
            if effect.is_nothing and not key:
                self.answers[task_id] = Done(visible)
            else:  # Even if it does nothing now, its repeat must do nothing later.
                self._plans.append(_Plan(command, effect, key, entries))
        self._plans.sort(key=lambda plan: plan.effect.before.seq)  # So that no two deadlock.
        told = [
            Told(plan.effect.before, plan.effect.after, plan.effect.entries, plan.earlier_entries)
            for plan in self._plans
        ]
        self._notices = Notices(connection, services.settings.channels, caller, told)

    async def carry_out(self, uploaded: dict[UUID, Upload], times_fenced_off: int) -> Results:
        """Commit the plans, and return the results of those that no other change overtook."""
        services = self._services
        if not self._plans:
            return {}
        lines = {}
        for plan in self._plans:
            for photo in plan.command.photos:
                if photo.id not in uploaded:
                    uploaded[photo.id] = await uploads.put(services, plan.command.task_id, photo)
            lines[plan.command.task_id] = self._prepare(plan, uploaded)
        due = [*self._notices.digests, *(message for plan in self._plans for message in plan.due)]
        reminding = services.shared(unjournalled.Reminders).send(next(iter(lines)))
        await gather_all([reminding, follow_up.queue(services, due, times_fenced_off)])
        try:
            committed = await run_query(services, partial(self._write, lines))
        except _Overtaken:
            return {}
        for plan in committed:
            _log(plan.effect)
        await journal.note_commits(services.accounts, [lines[p.command.task_id] for p in committed])
        for plan in committed:
            for photo_id in plan.effect.photos_to_delete:  # The queued removal makes sure of it.
                await uploads.try_to_delete(services, plan.command.task_id, photo_id)
        return {p.command.task_id: Done(p.effect.after, p.effect.entries) for p in committed}

    def _prepare(self, plan: _Plan, uploaded: dict[UUID, Upload]) -> journal.Commit:
        """Make the messages that must follow a plan's commit, and its line for the journal."""
        effect, task_id, earlier = plan.effect, plan.command.task_id, len(plan.earlier_entries) + 1
        new_photos = {photo.id: uploaded[photo.id] for photo in plan.command.photos}
        notices = self._notices.of(task_id)
        announced: list[journal.Announced] = []
        if not effect.is_nothing:
            receivers = self._services.settings.receivers
            announced += announcements.of_command(task_id, effect.entries, earlier, receivers)
        if effect.after and rules.has_next(effect.after) and not rules.has_next(effect.before):
            announced.append(UpkeepMessage(task_id=task_id, kind="repeat"))
        plan.due = [
            *notices,
            *announced,
            *(PhotoMessage(task_id=task_id, photo=u, photo_id=i) for i, u in new_photos.items()),
            *(PhotoMessage(task_id=task_id, photo_id=each) for each in effect.photos_to_delete),
        ]
        return journal.Commit(
            task_id=task_id,
            number=effect.before.seq,
            # That of its entries, so that a task's commits are in order whatever the clocks say.
            at=effect.entries[0].at if effect.entries else rules.later(effect.before, now()),
            earlier_entries=earlier,
            entry_ids=[entry.id for entry in effect.entries],
            is_delete=effect.after is None,
            key=plan.key,
            photo_ids=[*new_photos, *effect.unused_photo_ids],
            notice_ids=[notice.notice_id for notice in notices],
            announcements=announced,
        ).with_content(effect.entries, effect.after)

    def _write(self, lines: dict[UUID, journal.Commit], connection: sa.Connection) -> list[_Plan]:
        plans = [plan for plan in self._plans if _write_task(connection, plan.effect)]
        task_ids = [plan.command.task_id for plan in plans]
        try:
            keys.add(connection, [plan.key for plan in plans if plan.key])
        except sa.exc.IntegrityError:  # Its twin, which changed no row either, has just committed.
            raise _Overtaken from None
        if not self._notices.write(connection, task_ids):
            raise _Overtaken
        entries = [entry for plan in plans for entry in plan.effect.entries]
        timeline.add(connection, entries)
        feed.note(connection, [(entry.task_id, entry.kind) for entry in entries])
        feed.note(connection, [(each, "deleted") for each in task_ids if lines[each].is_delete])
        unjournalled.add(connection, [lines[each] for each in task_ids])
        due = [*self._notices.digests, *(message for plan in plans for message in plan.due)]
        ledger.add(connection, [message.follow_up_id for message in due])
        return plans


def _log(effect: Effect) -> None:
    task_id = effect.before.id
    for entry in effect.entries:
        if entry.kind == "comment":
            events.info("comment.added", task_id=task_id)
        elif entry.version:
            events.info("task.edited", task_id=task_id, version=entry.version)
    if effect.after is None:
        events.info("task.deleted", task_id=task_id)


def _read_lookups(
    connection: sa.Connection, settings: Settings, commands: Sequence[Command]
) -> rules.Lookups:
    """Read the owners, categories and originals that the commands name."""
    categories = {each.change.category for each in commands if each.change.category}
    routes = catalog.routes(connection, categories) if categories else {}
    names = {each.change.owner for each in commands} | {route.owner for route in routes.values()}
    keys = [route.owner_key for route in routes.values() if route.owner_key]
    known = people.Directory(connection, names, keys=keys)

    def owner(typed: str | None, category: str | None) -> dict[str, object]:
        route = routes.get(label_digest(category or ""))
        return (route.assignment(known) if route else known.assignment(typed))._asdict()

    def default_due_on(task: Task) -> date | None:
        route = routes.get(label_digest(task.category or ""))
        return route.due_on(settings.day_of(task.submitted_at)) if route else None

    numbers = filter(None, (each.change.duplicate_of for each in commands))
    originals = {number: duplicates.original(connection, number) for number in numbers}
    return rules.Lookups(
        owner,
        default_due_on,
        originals,
        has_duplicates=lambda task: bool(duplicates.of(connection, [task.seq])[task.seq]),
        is_next_stored=lambda task: tasks.find(connection, next_id(task.id)) is not None,
    )


def _is_repeat(
    command: Command, caller: Caller, key: Key, used: dict[UUID, str], entries: Sequence[Entry]
) -> bool:
    """Return whether the key has been used. Raises `KeyReused` if that was for other content."""
    if key.id in used:
        key.require_same(used[key.id])
        return True
    # A comment that 0.2.0 stored is its key's only record.
    if comment := next((entry for entry in entries if entry.id == key.id), None):
        Key(key.id, command.comment_hash(caller)).require_same(comment.content_hash)
    return comment is not None


def _write_task(connection: sa.Connection, effect: Effect) -> bool:
    """Write a command's effect on its task's row. Return False if that has changed meanwhile."""
    if effect.after is None:
        return tasks.delete(connection, effect.before)
    original = effect.after.duplicate_of
    is_new_duplicate = original != effect.before.duplicate_of
    if (
        original
        and is_new_duplicate
        and not duplicates.lock(connection, effect.before.seq, original)
    ):
        return False
    if not (effect.is_nothing or tasks.update(connection, effect.before, effect.after)):
        return False
    for photo_id in effect.unused_photo_ids:
        photo_rows.forget(connection, effect.before.id, photo_id)
    return True
