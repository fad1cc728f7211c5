"""The steps of an erasure. One that has more to do returns where it is to go on."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from typing import Final
from uuid import UUID

import sqlalchemy as sa

from fixit_lib.core.errors import Conflict
from fixit_lib.core.names import TASK_QUEUE
from fixit_lib.core.queries import run_query, run_slow_query
from fixit_lib.core.rows import tasks
from fixit_lib.core.services import Services
from fixit_lib.database import compacting, tables
from fixit_lib.erasure import anonymising, people, records
from fixit_lib.erasure.history import Anonymous, ErasedPerson
from fixit_lib.erasure.notes import STEPS, Note
from fixit_lib.photos import files as photo_files
from fixit_lib.queueing import admin
from fixit_lib.queueing.admin import PoisonRecord
from fixit_lib.queueing.parts import Delivery, for_each, now
from fixit_lib.tasks import journal, unjournalled
from fixit_lib.tasks.journal import JournalEntry

_ENTRIES_AT_ONCE: Final = 64


class Steps:
    """With `dry_run` they only count. Whatever points to a photo is rewritten once it is gone."""

    def __init__(self, services: Services, person: ErasedPerson, dry_run: bool) -> None:
        self.counts = Counter[str]()
        self.mentions: dict[str, dict[str, None]] = defaultdict(dict)  # Each line's places.
        self.mentioned_in: set[int] = set()
        self._services, self._accounts = services, services.accounts
        self._person, self._dry_run = person, dry_run
        self._query = partial(run_query, services)
        self._seen: set[UUID] = set()
        self._entries: list[JournalEntry] | None = None

    async def take(self, note: Note) -> Note:
        """Take an erasure's next step, and return its note with that progress."""
        after = await getattr(self, note.step)(note.after)
        step = note.step if after else STEPS[STEPS.index(note.step) + 1]
        return note.model_copy(update={"step": step, "after": after or ""})

    async def waiting(self, _: str) -> None:
        await asyncio.sleep((self._person.until - now()).total_seconds())

    async def tasks(self, after: str, table: sa.Table = tables.tasks) -> str | None:
        search = partial(anonymising.search, table=table, person=self._person, after=after)
        page = await run_slow_query(self._services, search)
        if unset := page.accounts - {None, *(account.name for account in self._accounts.all)}:
            raise Conflict(
                f"photos are in the {unset.pop()} storage account, which is not set here"
            )
        for task_id in page.task_ids - self._seen:
            self._seen.add(task_id)
            await self._erase_in_task(task_id)
        return page.last_seq

    async def timelines(self, after: str) -> str | None:
        return await self.tasks(after, tables.timeline)

    async def lists(self, _: str) -> None:
        rewrite = partial(anonymising.rewrite_categories, person=self._person)
        names = await self._query(partial(rewrite, dry_run=self._dry_run))
        self.counts["places_and_categories"] = len(names)
        self._note_mentions("categories", names)

    async def poison(self, _: str) -> None:
        person, theirs = self._person, await self._query(anonymising.with_their_title)

        def without(record: PoisonRecord) -> PoisonRecord:
            is_task = record.queue.startswith(TASK_QUEUE)  # A later notice has an old title.
            if is_task and records.is_later_record(person, record):
                return record
            return records.record_without(person, record, theirs.__contains__)

        async def delete_photos(record: PoisonRecord) -> None:
            await self._erase_in_body(record.with_body(record.body))

        jobs = self._services.queues.jobs
        for account in self._accounts.all:
            await admin.sweep(account, jobs, accounts=self._accounts.all)
            found = await admin.records_to_redact(account, without)
            self.counts["poison_records"] += len({record.id for record in found})
            for record in found:
                self._note_mentions(record.id, records.texts_of_others(person, record))
                if not self._dry_run:
                    await admin.redact_record(account, record, without, delete_photos)
            if not self._dry_run:
                await admin.redact_notes(account, jobs, person.name_without, person.redacted)

    async def journal(self, after: str) -> str | None:
        if self._entries is None:
            start = datetime.min.replace(tzinfo=UTC)
            found = [
                e for account in self._accounts.all for e in await journal.since(account, start)
            ]
            self._entries = sorted((e for e in found if e.name > after), key=lambda e: e.name)
        some = self._entries[:_ENTRIES_AT_ONCE]
        await for_each(some, lambda entry: entry.rewrite(partial(self._lines_without, entry)))
        del self._entries[:_ENTRIES_AT_ONCE]
        return some[-1].name if some else None

    async def files(self, _: str) -> None:
        await unjournalled.complete(self._services)
        await self._query(partial(people.finish, erasure=self._person))
        await asyncio.to_thread(compacting.drop_old_rows, self._services.settings.database)

    async def _erase_in_task(self, task_id: UUID) -> None:
        read = partial(anonymising.read, person=self._person, task_id=task_id)
        while found := await self._query(read):
            photos = await self._delete_photos(found)
            if self._dry_run or await self._query(partial(anonymising.write, anonymous=found)):
                break
        if not found:
            return
        if photos and not self._dry_run:  # A worker may have made an upload's pictures meanwhile.
            await self._delete_photos(found)
        before, after = found.before, found.task
        own = Counter(
            tasks_reported=int(before.creator_key != after.creator_key),
            tasks_owned=int(before.owner != after.owner),
            comments_and_changes=found.own_entries,
        )
        self.counts += own + Counter(photos=photos)
        if self._note_mentions(f"#{before.seq}", found.texts_of_others) and not own.total():
            self.mentioned_in.add(before.seq)

    async def _delete_photos(self, found: Anonymous) -> int:
        """Delete their photos from the task's folder, and return how many it had.

        On a task that they reported, that includes any photo that no entry accounts for.
        """
        task_id, count = found.task.id, 0
        if any(found.photos.values()):
            for photo_id, at in (await photo_files.photos_of(self._accounts, task_id)).items():
                if found.photos.get(photo_id, found.photos[task_id] and at <= self._person.until):
                    count += 1
                    if not self._dry_run:
                        await photo_files.delete_everywhere(self._accounts, task_id, photo_id)
        return count

    async def _lines_without(self, entry: JournalEntry, lines: list[str]) -> list[str]:
        if entry.kind == "changed":
            rewrite = partial(anonymising.commits_without, person=self._person, lines=lines)
            return await self._query(rewrite)
        return [
            line
            if entry.kind != "stored" or records.is_later(self._person, line, entry.at)
            else journal.with_body(line, await self._erase_in_body(entry.delivery(line)))
            for line in lines
        ]

    async def _erase_in_body(self, delivery: Delivery) -> str:
        """Return a message's body without the person, and delete its photo if no row has that."""
        body = records.body_without(self._person, delivery, lambda task_id: False)
        if task_id := body.reported_id:
            # A row has been dealt with by now. It may also be somebody else's, with the same id.
            found = await self._query(partial(tasks.states, ids=[task_id]))
            if found.get(task_id) in (None, "deleted"):
                await photo_files.delete_everywhere(self._accounts, task_id, task_id)
        return body.text

    def _note_mentions(self, place: str, texts: Iterable[str]) -> bool:
        """Note the lines that would lose a mention, and return whether there are any."""
        lines = [n for text in texts for n in text.split("\n") if self._person.redacted(n) != n]
        for line in lines:
            self.mentions[line][place] = None
        return bool(lines)
