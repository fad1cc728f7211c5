"""What the journal costs, and that no commit gets past it."""

import asyncio
from datetime import timedelta
from unittest.mock import AsyncMock

import pytest

from fixit_lib.core.task import Caller
from fixit_lib.queueing.clock import now
from fixit_lib.queueing.errors import Unavailable
from fixit_lib.queueing.storage import blobs
from fixit_lib.tasks import change, journal, lookup, store
from fixit_lib.tasks.rules import Command
from tests.harness.samples import task_message
from tests.harness.team import Team

pytestmark = pytest.mark.like_azure


async def entries(services):
    return await journal.since(services.accounts["primary"], now() - timedelta(days=1))


async def test_a_commit_costs_one_request_and_journals_whole_messages(wire, cable, listen):
    services, commits = wire(FixitStorage=cable.connection_string), []
    await blobs.create_container(services.accounts["primary"], "journal")
    cable.blob.requests.clear()
    listen("commit", commits.append)
    messages = [task_message(notes="a\nb\u2028c") for _ in range(150)]
    await asyncio.gather(*(store.store_task(services, message) for message in messages))
    assert 1 <= len(cable.blob.requests) <= len(commits) < 10
    lines = [e.delivery(line) for e in await entries(services) for line in await e.lines()]
    stored = list(map(journal.Stored.decode, lines))
    assert sorted(each.message.encode() for each in stored) == sorted(m.encode() for m in messages)
    assert sorted(each.number for each in stored) == list(range(1, 151))


async def test_a_task_is_in_the_journal_before_its_commit(wire, storage, listen):
    services, at_commits = wire(), []
    await blobs.create_container(services.accounts["primary"], "journal")
    listen("commit", lambda _: at_commits.append(len(storage.names("journal"))))
    await store.store_task(services, task_message())
    assert at_commits == [1]


async def test_hung_storage_holds_no_lock_for_long(wire, cable):
    services, message = wire(FixitStorage=cable.connection_string), task_message()
    cable.blob.mode = "hang"
    async with asyncio.timeout(3):
        arrival = await services.shared(store.Batches).new_tasks.add(message)
    assert (arrival.is_new, arrival.journalled.done()) == (True, False)
    arrival.journalled.cancel()


async def test_a_task_is_not_finished_until_it_is_in_the_journal(wire, cable):
    services, message = wire(FixitStorage=cable.connection_string), task_message()
    cable.blob.mode = "refuse"
    with pytest.raises(Unavailable):
        await store.store_task(services, message)
    cable.blob.mode = "pass"
    await store.store_task(services, message)
    assert len(await entries(services)) == 1


async def test_changes_that_the_journal_lacks_are_not_confirmed_and_one_job_notes_them(wire, cable):
    team = Team(wire(FixitStorage=cable.connection_string))
    ana = team.member("ana")
    kept, deleted = await ana.report(), await ana.report()
    cable.blob.mode = "refuse"
    await ana.edit(kept, 503, title="Burst pipe")
    for _ in range(2):
        await ana.send("DELETE", f"/api/tasks/{deleted['id']}", 503, {"Idempotency-Key": "1"})
    cable.blob.mode = "pass"
    assert team.waiting == 2  # The reminder, and the removal of the deleted task's photos.
    await team.drain()
    [entry] = (each for each in await entries(team.services) if each.kind == "changed")
    commits = [journal.Commit.model_validate_json(line) for line in await entry.lines()]
    edit, delete = sorted(commits, key=lambda commit: commit.number)
    assert edit.entries[0].changes == {"title": ("Leaking pipe", "Burst pipe")}
    assert delete.is_delete


async def test_a_change_is_in_the_journal_once_it_or_its_repeat_is_answered(wire, monkeypatch):
    team = Team(wire())
    ana = team.member("ana")
    path = f"/api/tasks/{(await ana.report())['id']}/comments"

    async def journalled_after(text):
        await ana.send("POST", path, headers={"Idempotency-Key": text}, json={"text": text})
        return text in str([await each.lines() for each in await entries(team.services)])

    assert await journalled_after("First")
    with monkeypatch.context() as dying:
        dying.setattr(journal, "note_commits", AsyncMock())
        assert not await journalled_after("Second")
    assert await journalled_after("Second")


async def test_nothing_is_changed_unless_the_journal_can_follow(wire, cable):
    services, message = wire(FixitStorage=cable.connection_string), task_message()
    await store.store_task(services, message)
    cable.queue.mode = "refuse"
    with pytest.raises(Unavailable):
        await change.run(services, Caller("ana"), Command(message.task_id, comment="Lost?"))
    assert (
        await lookup.history(
            services,
            Caller("ana"),
            await lookup.stored(services, Caller("ana"), message.task_id),
            9,
        )
    ).length == 1
