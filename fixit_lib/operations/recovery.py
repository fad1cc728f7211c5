"""After a restore of the database: put back what the journal has and the database lacks."""

import json
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import Final, TypeVar, get_args
from uuid import UUID, uuid4

import sqlalchemy as sa

from fixit_lib.core import follow_up
from fixit_lib.core.errors import AppError
from fixit_lib.core.messages import Due
from fixit_lib.core.queries import run_query
from fixit_lib.core.rows import tasks
from fixit_lib.core.services import Services
from fixit_lib.database import ledger
from fixit_lib.erasure import erase, notes, people
from fixit_lib.notices import digests
from fixit_lib.photos import files as photo_files
from fixit_lib.photos import restoring as photos
from fixit_lib.photos import rows as photo_rows
from fixit_lib.queueing import BadMessage, Rejected, Unavailable, events
from fixit_lib.queueing.parts import for_each, gather_all, now
from fixit_lib.tasks import journal, keys, restoring, unjournalled
from fixit_lib.tasks.journal import Commit, JournalEntry, Stored
from fixit_lib.tasks.store import MOST_PER_COMMIT

T = TypeVar("T")

_MARGIN: Final = timedelta(hours=1)  # For clocks that differ.
_READ_AT_ONCE: Final = 16
_NO_REPORT: Final = (
    "its report is in neither the backup nor the journal. "
    "It may still be queued, so run this again once the queues have drained"
)
_FROM_THE_START: Final = {"step": "waiting", "after": ""}


@dataclass
class Recovery:
    """What was put back or, in a dry run, would be. Each set holds task ids."""

    journal_starts_at: datetime | None = None
    stored: set[UUID] = field(default_factory=set)
    changed: set[UUID] = field(default_factory=set)
    entries: int = 0  # Changes and comments.
    deleted: set[UUID] = field(default_factory=set)
    photos: int = 0  # That were queued for cleaning.
    erasures: int = 0
    renumbered: dict[UUID, tuple[int | None, int | None]] = field(default_factory=dict)
    not_brought_back: list[str] = field(default_factory=list)  # What, and why.

    def give_up(self, task: int | UUID, what: str) -> None:
        line = f"#{task}: {what}" if isinstance(task, int) else f"{task}: {what}"
        if line not in self.not_brought_back:
            self.not_brought_back.append(line)


async def recover(
    services: Services,
    since: datetime,
    *,
    dry_run: bool = False,
    on_progress: Callable[[int, int], object] = lambda done, total: None,
) -> Recovery:
    """Bring back each task and commit since that time, and repeat deletes and erasures.

    It is safe to interrupt and to repeat. It needs every account, since any may know of a delete.
    """
    accounts = services.accounts.all
    if not dry_run:
        await unjournalled.complete(services)
    entries = await _entries(services, since)
    starts = [entry.at for entry in await gather_all(map(journal.oldest, accounts)) if entry]
    result = Recovery(journal_starts_at=min(starts, default=None))
    if not dry_run:
        await services.request_database.run(digests.forget_queued)
    finished = await run_query(services, people.finished_ids)
    recent = [n for n in (await notes.read(*accounts)).values() if n.until >= since - _MARGIN]
    lost = [note for note in recent if note.id not in finished or not note.is_done]
    for note in () if dry_run else lost:  # So that no task comes back with the person in it.
        await erase.record(services, note.model_copy(update=_FROM_THE_START))
    await _Replay(services, result, dry_run).run(entries, on_progress)
    # One that ran between the restore and now has not seen what has just come back.
    for note in recent if result.entries else lost:
        result.erasures += note in lost
        try:
            if not dry_run:
                await erase.advance(services, note.model_copy(update=_FROM_THE_START))
        except Exception as error:
            why = error if isinstance(error, AppError | Unavailable) else type(error).__name__
            result.not_brought_back.append(
                f"Erasure {note.id} has not finished, so run this again: {why}"
            )
    if not dry_run:
        await unjournalled.complete(services)
        settled = await photos.settle_all(services)
        result.photos = len(settled.queued)
        for number in settled.missing:
            result.give_up(number, "a photo, which is in no storage account")
    return result


async def _entries(services: Services, since: datetime) -> list[JournalEntry]:
    """Return every account's entries from that time on, newest first."""
    listed = await gather_all(journal.since(a, since - _MARGIN) for a in services.accounts.all)
    entries = sorted((e for found in listed for e in found), key=lambda e: e.name, reverse=True)
    if unknown := {entry.kind for entry in entries} - set(get_args(journal.Kind)):
        raise AppError(f"the journal has entries of a later release ({min(unknown)}): use that one")
    return entries


class _Replay:
    """One pass over the journal, from its newest entry back.

    So the highest number comes back first, and workers that are running take none of the others.
    """

    def __init__(self, services: Services, result: Recovery, dry_run: bool) -> None:
        self._services, self._result, self._dry_run = services, result, dry_run
        self._query = services.request_database.run
        self._commits: dict[UUID, list[Commit]] = defaultdict(list)
        self._deleted: dict[UUID, datetime] = {}  # With the time of the last delete.
        self._removed_photos: list[tuple[UUID, UUID]] = []
        self._numbers: dict[UUID, int | None] = {}  # Of each task so far, by its newest line.
        self._unnumbered: list[Stored] = []  # They come last, or they would take others' numbers.

    async def run(
        self, entries: Sequence[JournalEntry], on_progress: Callable[[int, int], object]
    ) -> None:
        done = 0

        async def read(some: Sequence[JournalEntry]) -> AsyncIterator[list[Stored]]:
            nonlocal done
            for batch in _batches(some, _READ_AT_ONCE):
                texts = zip(batch, await gather_all(entry.lines() for entry in batch), strict=True)
                yield [s for entry, lines in texts for n in lines if (s := self._read(entry, n))]
                on_progress(done := done + len(batch), len(entries))

        # The deletes are read first, so that a deleted task is never seen again.
        async for _ in read([entry for entry in entries if entry.kind != "stored"]):
            pass
        undeleted = self._spare_tasks_in_use()
        async for stored in read([entry for entry in entries if entry.kind == "stored"]):
            await self._put_back(stored)
        for batch in _batches(sorted(self._unnumbered, key=lambda each: each.message.submitted_at)):
            await self._insert([Stored(each.message) for each in batch], batch)
        await self._repeat_deletes()
        of_many = self._commits.pop(keys.MANY_TASKS, [])
        states = await self._query(partial(tasks.states, ids=list(self._commits)))
        for task_id, commits in self._commits.items():
            if task_id in states or task_id in self._result.stored:
                await self._merge(task_id, commits)
            elif task_id not in self._numbers:
                self._result.give_up(commits[0].number, _NO_REPORT)
        if not self._dry_run:
            await run_query(self._services, partial(keys.restore, commits=of_many))
            await self._remove_photos(undeleted)

    def _spare_tasks_in_use(self) -> dict[UUID, datetime]:
        """Drop and return the deletes of tasks that somebody has worked on since the restore."""
        spared = {}
        for task_id, at in self._deleted.items():
            if later := [c for c in self._commits.get(task_id, ()) if c.entry_ids and c.at > at]:
                spared[task_id] = at
                what = "its delete, since somebody has worked on it since the restore"
                self._result.give_up(later[0].number, what)
        for task_id in spared:
            del self._deleted[task_id]
        return spared

    def _read(self, entry: JournalEntry, line: str) -> Stored | None:
        """Return a line that is a stored task. Any other is kept for later."""
        try:
            if entry.kind == "stored":
                return Stored.decode(entry.delivery(line))
            if entry.kind == "changed":
                commit = Commit.model_validate_json(line)
                self._commits[commit.task_id].append(commit)
                if commit.is_delete:
                    self._deleted.setdefault(commit.task_id, commit.at)
                for loss in commit.losses:
                    self._result.give_up(commit.number, loss)
            elif entry.kind == "deleted":
                self._deleted.setdefault(UUID(json.loads(line)["task_id"]), entry.at)
            else:
                noted = json.loads(line)
                self._removed_photos.append((UUID(noted["task_id"]), UUID(noted["photo_id"])))
        except BadMessage as bad:
            self._result.not_brought_back.append(f"A line of {entry.name}: {bad}")
        except (ValueError, KeyError):
            self._result.not_brought_back.append(f"A line of {entry.name}: it can't be read")
        return None

    async def _put_back(self, stored: Sequence[Stored]) -> None:
        """Insert the tasks that the database lacks, if their numbers are free."""
        unseen = []
        for each in stored:
            if (task_id := each.message.task_id) not in self._numbers:
                self._numbers[task_id] = each.number
                unseen.append(each)
            elif each.number and each.number != (newer := self._numbers[task_id] or each.number):
                self._note_new_number(task_id, each.number, newer)
        for batch in _batches(sorted(unseen, key=lambda each: -(each.number or 0))):
            numbers, taken = await self._query(partial(restoring.numbers, stored=batch))
            numbered = []
            for each in batch:
                task_id = each.message.task_id
                if task_id in numbers:
                    if each.number not in (None, numbers[task_id]):
                        self._note_new_number(task_id, each.number, numbers[task_id])
                elif each.number is None or each.number in taken:
                    self._unnumbered.append(each)
                else:
                    numbered.append(each)
                    taken.add(each.number)
            await self._insert(numbered, numbered)

    async def _insert(self, batch: Sequence[Stored], journalled: Sequence[Stored]) -> None:
        """Insert tasks. `journalled` has each with the number that it had, if that is known."""
        numbers: dict[UUID, int | None] = {each.message.task_id: each.number for each in batch}
        if batch and not self._dry_run:
            settings, deleted = self._services.settings, self._deleted.keys()
            insert = partial(restoring.insert, settings=settings, lost=batch, deleted=deleted)
            try:
                arrivals = await self._query(insert)
            except Rejected as rejected:
                if len(batch) == 1:
                    return await self._refused(batch[0], journalled[0], rejected)
                for one, as_journalled in zip(batch, journalled, strict=True):
                    await self._insert([one], [as_journalled])
                return None
            numbers = {arrival.message.task_id: arrival.row.number for arrival in arrivals}
            if not batch[0].number:  # So that a further restore keeps the new numbers.
                await journal.note_stored(
                    self._services.accounts, [a.for_journal() for a in arrivals]
                )
        for each in journalled:
            task_id = each.message.task_id
            if task_id in self._deleted:
                self._result.deleted.add(task_id)
                continue
            self._result.stored.add(task_id)
            if not each.number or each.number != numbers[task_id]:
                self._note_new_number(task_id, each.number, numbers[task_id])
            if not self._dry_run:
                events.info("task.recovered", task_id=task_id)
        return None

    async def _refused(self, one: Stored, journalled: Stored, rejected: Rejected) -> None:
        _, taken = await self._query(partial(restoring.numbers, stored=[one]))
        if taken:  # By a worker, just now.
            self._unnumbered.append(journalled)
        else:
            self._result.give_up(
                journalled.number or journalled.message.task_id, str(rejected.verdict)
            )

    async def _repeat_deletes(self) -> None:
        states = await self._query(partial(tasks.states, ids=list(self._deleted)))
        for task_id in (each for each, state in states.items() if state != "deleted"):
            self._result.deleted.add(task_id)
            if not self._dry_run:
                await self._query(partial(restoring.delete, task_id=task_id))
                events.info("task.deleted", task_id=task_id, is_repeat=True)

    async def _merge(self, task_id: UUID, commits: Sequence[Commit]) -> None:
        number = commits[0].number
        merge = partial(restoring.merge, task_id=task_id, commits=commits, dry_run=self._dry_run)
        merged = await run_query(self._services, merge)
        if merged.entries and task_id not in self._deleted:
            self._result.changed.add(task_id)
            self._result.entries += merged.entries
        for loss in merged.losses:
            self._result.give_up(number, loss)
        await self._revive_messages(commits)

    async def _revive_messages(self, commits: Sequence[Commit]) -> None:
        """Let the messages of these commits be sent, if they are still queued, but for repeats'.

        Workers that ran before the recovery have dropped them. Events are then queued again.
        """
        firsts = restoring.without_repeats(commits)
        announced = {each.ledger_id: each for commit in firsts for each in commit.announcements}
        notice_ids = {each for commit in firsts for each in commit.notice_ids}
        every = {
            i for c in commits for i in (*c.notice_ids, *(a.ledger_id for a in c.announcements))
        }
        ids, loss = [*announced, *notice_ids], "a notice, which workers dropped before the recovery"
        about = {"task_id": commits[0].task_id, "number": commits[0].number}

        def revive(connection: sa.Connection) -> set[UUID]:
            if not self._dry_run:
                ledger.revive(connection, ids)
                for each in every.difference(ids):
                    ledger.settle(connection, each)
            return ledger.fenced_off(connection, ids)

        def mark_replaced(connection: sa.Connection) -> None:
            for each in dropped:
                ledger.mark_replaced(connection, each)
            if dropped & notice_ids:
                unjournalled.add(connection, [Commit(**about, at=now(), losses=[loss])])

        def again() -> Due:
            lost = (announced[each] for each in dropped & announced.keys())
            return [each.model_copy(update={"ledger_id": uuid4()}) for each in lost]

        dropped = await run_query(self._services, revive) if every else set()
        if dropped and not self._dry_run:
            await follow_up.commit(self._services, mark_replaced, again)
        if dropped & notice_ids:
            self._result.give_up(commits[0].number, loss)

    async def _remove_photos(self, undeleted: dict[UUID, datetime]) -> None:
        """Take destroyed photos off the rows, and delete the files that no row refers to."""
        for task_id, photo_id in self._removed_photos:
            await self._query(partial(photo_rows.forget, task_id=task_id, photo_id=photo_id))
        for task_id, at in undeleted.items():
            await self._query(partial(restoring.forget_photos, task_id=task_id, until=at))
        commits = (commit for each in self._commits.values() for commit in each)
        touched = {(commit.task_id, each) for commit in commits for each in commit.photo_ids}
        await photos.delete_unused(self._services, touched)
        await for_each(
            self._deleted, partial(photo_files.delete_everywhere, self._services.accounts)
        )

    def _note_new_number(self, task_id: UUID, old: int | None, new: int | None) -> None:
        if task_id not in self._deleted:
            self._result.renumbered[task_id] = (old, new)


def _batches(items: Sequence[T], size: int = MOST_PER_COMMIT) -> Iterable[Sequence[T]]:
    return (items[n : n + size] for n in range(0, len(items), size))
