"""Erase a person from the database and from every storage account. docs/privacy.md has the rules.

The erasure is recorded first. From then on workers take the person out of whatever was queued, so
one pass over what is stored is enough. It is safe to interrupt and to repeat.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from uuid import UUID

from pydantic import BaseModel, Field

from fixit_lib.actions.query import run_query
from fixit_lib.database import anonymising, erasures
from fixit_lib.domain import ids
from fixit_lib.domain.erasing import records
from fixit_lib.domain.erasing.erasure import ERASED, Erasure
from fixit_lib.domain.erasing.history import Subject
from fixit_lib.domain.text import TypedName, search_key
from fixit_lib.jobs import JOBS, store_task
from fixit_lib.queueing import events, pauses
from fixit_lib.queueing.errors import Invalid
from fixit_lib.queueing.gather import for_each, gather_all
from fixit_lib.queueing.message import Delivery
from fixit_lib.queueing.poison import archive, notes, overview, saved_runs
from fixit_lib.queueing.poison.record import PoisonRecord, RecordState
from fixit_lib.queueing.poison.sweep import sweep
from fixit_lib.queueing.storage import blobs, listings
from fixit_lib.queueing.storage.account import Account
from fixit_lib.storage import erasures as stored_erasures
from fixit_lib.storage import journal, photos, receipts
from fixit_lib.wiring import Services

# Longer than a commit and its entry in the journal may take. It also covers clocks that differ.
SETTLE_SECONDS = 15

Progress = Callable[[str], object]  # Takes what is being done now.


class Order(BaseModel, frozen=True, extra="forbid"):
    name: TypedName = Field(description="Their sign-in name, address or Entra object id")
    confirm: bool = Field(default=False, description="Without it, nothing is changed")


class Findings(BaseModel):
    """What an erasure removes."""

    name: str | None = Field(description="Null if nobody who has used Fix It fits")
    spellings: list[str] = Field(description="The names and addresses that are looked for")
    erased_at: datetime | None = Field(description="If this name has been erased before")
    is_done: bool = Field(default=False, description="False if this only shows what would go")
    tasks_reported: int = 0
    tasks_owned: int = 0
    comments_and_changes: int = 0
    photos: int = 0
    mentioned_in: list[int] = Field(default=[], description="The numbers of further tasks")
    places_and_categories: int = 0
    poison_records: int = 0
    journal_lines: int = 0

    @property
    def is_empty(self) -> bool:
        blank = Findings(name=None, spellings=[], erased_at=None)
        unrelated = {"spellings", "erased_at", "is_done"}
        return self.model_dump(exclude=unrelated) == blank.model_dump(exclude=unrelated)


async def preview(services: Services, typed: str, on_progress: Progress = str) -> Findings:
    """It changes nothing."""
    erasure, findings = await _identify(services, typed)
    await _Pass(services, erasure, findings, on_progress, dry_run=True).everywhere()
    return findings


async def erase(services: Services, typed: str, by: str, on_progress: Progress = str) -> Findings:
    """It needs the database and every account."""
    erasure, findings = await _identify(services, typed)
    erasure = erasure.model_copy(
        update={"until": erasure.until + timedelta(seconds=SETTLE_SECONDS)}
    )
    await stored_erasures.put(services.accounts, erasure)
    erasure = await run_query(services, partial(erasures.begin, erasure=erasure))
    on_progress("Waiting for work that is under way")
    await asyncio.sleep(SETTLE_SECONDS)
    await _Pass(services, erasure, findings, on_progress).everywhere()
    await run_query(services, partial(erasures.finish, erasure=erasure))
    events.warning("person.erased", id=erasure.id, by=erasure.redacted(by))
    return findings.model_copy(update={"is_done": True})


async def lost_since(services: Services, time: datetime) -> list[Erasure]:
    """The erasures since then that the database has not finished, as after a restore."""
    listed = await gather_all(map(stored_erasures.every, services.accounts.all))
    finished = await run_query(services, erasures.finished_ids)
    found = {each.id: each for some in listed for each in some if each.until >= time}
    return [each for each in found.values() if each.id not in finished]


async def repeat(services: Services, erasure: Erasure) -> None:
    erasure = await run_query(services, partial(erasures.begin, erasure=erasure))
    findings = Findings(name=None, spellings=[], erased_at=None)
    await _Pass(services, erasure, findings, str).in_database()
    await run_query(services, partial(erasures.finish, erasure=erasure))
    events.warning("person.erased", id=erasure.id, is_repeat=True)


async def _identify(services: Services, typed: str) -> tuple[Erasure, Findings]:
    if search_key(typed).strip("[] ") == ERASED.strip("[]"):
        raise Invalid({"name": "stands for people who have been erased"})
    await gather_all(map(blobs.reach, services.accounts.all))
    found = await run_query(services, partial(erasures.identify, typed=typed))
    return found.erasure, Findings(
        name=found.name, spellings=found.spellings, erased_at=found.erased_at
    )


@dataclass
class _Pass:
    """Whatever points to a photo is rewritten only after the photo is gone."""

    services: Services
    erasure: Erasure
    findings: Findings
    on_progress: Progress
    dry_run: bool = False
    _reported: set[UUID] = field(default_factory=set)
    _retitled: set[UUID] = field(default_factory=set)

    async def everywhere(self) -> None:
        await self.in_database()
        for account in self.services.accounts.all:
            self.on_progress(f"Reading the poison records ({account.name})")
            await self._in_poison(account)
            self.on_progress(f"Reading the journal ({account.name})")
            entries = await journal.since(account, datetime.min.replace(tzinfo=UTC))
            await for_each((each for each in entries if each.kind == "stored"), self._in_journal)
            if not self.dry_run:
                await self._in_working_papers(account)

    async def in_database(self) -> None:
        run, seen = partial(run_query, self.services), set[UUID]()
        subject = await run(partial(erasures.subject_of, erasure=self.erasure))
        searches = {"tasks": anonymising.search_tasks, "timelines": anonymising.search_timelines}
        for name, search in searches.items():
            last_seq: int | None = 0
            while last_seq is not None:
                self.on_progress(f"Reading {name}: {last_seq:,}")
                task_ids, last_seq = await run(partial(search, subject=subject, after_seq=last_seq))
                for task_id in set(task_ids) - seen:
                    seen.add(task_id)
                    await self._in_task(subject, task_id)
        rewrite_lists = partial(anonymising.rewrite_lists, subject=subject, dry_run=self.dry_run)
        self.findings.places_and_categories = await run(rewrite_lists)
        self.findings.mentioned_in.sort()
        if not self.dry_run:
            await run(anonymising.clear_leftovers)

    async def _in_task(self, subject: Subject, task_id: UUID) -> None:
        run, accounts = partial(run_query, self.services), self.services.accounts
        while found := await run(partial(anonymising.read, subject=subject, task_id=task_id)):
            if self.dry_run:
                break
            for photo_id in set(found.photo_ids) - {task_id}:
                await photos.delete_everywhere(accounts, task_id, photo_id)
            if found.is_reporter:
                await self._forget_report(str(task_id))
            if await run(partial(anonymising.write, anonymous=found)):
                break
        if not found:
            return
        self.findings.tasks_reported += found.is_reporter
        self.findings.tasks_owned += found.is_owner
        self.findings.comments_and_changes += found.own_entries
        self.findings.photos += len(found.photo_ids)
        if not (found.is_reporter or found.is_owner or found.own_entries):
            self.findings.mentioned_in.append(found.task.seq)
        if any("title" in (entry.changes or {}) for entry in found.changed_entries):
            self._retitled.add(task_id)

    async def _in_poison(self, account: Account) -> None:
        await sweep(account, JOBS, accounts=self.services.accounts.all)
        seen = set[str]()
        for state in archive.SEARCH_ORDER:
            async for record in archive.each(account, state):
                if self._record_without(record) != record:
                    seen.add(record.id)
                    if not self.dry_run:
                        await self._in_record(account, record.id, [state])
                        await self._in_record(account, record.id)  # It may have moved just now.
        self.findings.poison_records += len(seen)

    async def _in_record(
        self, account: Account, id_: str, states: Sequence[RecordState] = archive.SEARCH_ORDER
    ) -> None:
        async with archive.holding(account, id_, states) as held:
            if held and (after := self._record_without(held.record)) != held.record:
                await self._body_without(held.record.with_body(held.record.body))
                await held.save(after)

    async def _in_journal(self, entry: journal.Entry) -> None:
        changed = set[str]()

        async def without(line: str) -> str:
            delivery = Delivery(
                entry.account.name, store_task.JOB.queue, entry.name, line, entry.at
            )
            if (after := await self._body_without(delivery)) != line:
                changed.add(line)
            return line if self.dry_run else after

        await entry.rewrite(without)
        self.findings.journal_lines += len(changed)

    async def _in_working_papers(self, account: Account) -> None:
        """These can quote a failure in any form. All of them are made again when needed."""
        for folder in (notes.FOLDER, saved_runs.FOLDER):
            names = await listings.names(account, archive.POISON, folder)
            await for_each(names, partial(blobs.delete, account, archive.POISON))
        await overview.forget(account)
        async for page in listings.documents(account, blobs.STATUS, ""):
            for name, data in page.items():
                if self.erasure.is_in(data.decode().replace("\\n", " ")):
                    await blobs.delete(account, blobs.STATUS, name)
        await gather_all(pauses.redact(account, q, self.erasure.redacted) for q in JOBS.first_on)

    def _record_without(self, record: PoisonRecord) -> PoisonRecord:
        return records.record_without(self.erasure, record, self._has_their_title)

    async def _body_without(self, delivery: Delivery) -> str:
        body = records.body_without(self.erasure, delivery, self._has_their_title)
        if body.reported_id and not self.dry_run:
            await self._forget_report(body.reported_id)
        return body.text

    def _has_their_title(self, given_id: str) -> bool:
        with suppress(ValueError):
            task_id = UUID(given_id)
            is_issued = (ids.was_issued_to(task_id, name) for name in self.findings.spellings)
            return task_id in self._retitled or task_id in self._reported or any(is_issued)
        return False

    async def _forget_report(self, given_id: str) -> None:
        """Its photo and its receipt, which may be there even if its row is not."""
        try:
            task_id = UUID(given_id)
        except ValueError:
            return
        if task_id not in self._reported:
            accounts = self.services.accounts
            await photos.delete_everywhere(accounts, task_id, task_id)
            await gather_all(receipts.forget_creator(each, task_id) for each in accounts.all)
            self._reported.add(task_id)
