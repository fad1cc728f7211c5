"""Work that was under way when the database was backed up, or restored."""

import sqlite3
from contextlib import closing
from unittest.mock import patch

import pytest
import sqlalchemy as sa

from fixit_lib.core.task import Caller, Draft
from fixit_lib.operations.recovery import recover
from fixit_lib.queueing.clock import now
from fixit_lib.queueing.errors import Unavailable
from fixit_lib.queueing.storage import queues
from fixit_lib.tasks import store
from fixit_lib.tasks.message import TaskMessage
from fixit_lib.tasks.store import Batches
from fixit_lib.tasks.submit import submit
from tests.harness.samples import photo, task_message
from tests.harness.team import Team


def back_up(url, folder):
    with (
        closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as live,
        closing(sqlite3.connect(folder / "backup.db")) as backup,
    ):
        live.backup(backup)
    return f"sqlite:///{folder}/backup.db"


async def test_a_photo_waits_for_its_task_to_be_recovered(wire, sqlite, tmp_path):
    before, after = wire(), Team(wire(FIXIT_DATABASE_URL=back_up(sqlite, tmp_path)))
    task_id = await submit(before, Caller("ana"), Draft(title="Leaking pipe"), photo())
    [report] = await queues.receive(before.accounts["primary"], "fixits")
    await store.store_task(before, TaskMessage.decode(report))
    [cleaning] = await queues.receive(before.accounts["primary"], "fixit-photos")
    after.put(cleaning.body, queue="fixit-photos")
    await after.advance(30)
    await recover(after.services, now())
    await after.drain()
    task = await after.member("ana").read({"id": task_id})
    assert (task["photo_state"], after.poison) == ("ready", [])


async def test_a_photo_that_was_removed_since_the_backup_is_not_said_to_be_ready(
    wire, sqlite, tmp_path
):
    live = Team(wire())
    ana = live.member("ana")
    sent = await ana.send("POST", "/api/tasks", data={"title": "Leak"}, files={"photo": photo()})
    await live.store()
    task, backup = await ana.read(sent.json()), back_up(sqlite, tmp_path)
    await ana.send("DELETE", f"/api/tasks/{task['id']}/photo", headers={"If-Match": "*"})
    await live.advance(60)

    restored = Team(wire(FIXIT_DATABASE_URL=backup))
    for dry_run, state in ((True, "ready"), (False, None)):
        await recover(restored.services, now(), dry_run=dry_run)
        assert (await restored.member("ana").read(task))["photo_state"] == state


async def test_a_digest_that_was_queued_at_the_backup_holds_up_no_later_notice(
    wire, sqlite, mail, tmp_path
):
    before = Team(wire(FIXIT_SMTP_URL=mail.url))
    await before.member("bruno").set_addresses(email="bruno@example.com")
    before.put(*(task_message() for _ in range(6)))
    await before.advance(0)
    after = Team(wire(FIXIT_SMTP_URL=mail.url, FIXIT_DATABASE_URL=back_up(sqlite, tmp_path)))
    await before.drain(within_seconds=125)
    await recover(after.services, now())
    after.put(task_message(title="After the restore"))
    await after.drain(within_seconds=125)
    assert "After the restore" in mail.received[-1][1].get_content()


async def test_a_digest_from_after_the_backup_does_not_fail_a_repeat_of_its_notice(
    wire, sqlite, mail, tmp_path
):
    before = Team(wire(FIXIT_SMTP_URL=mail.url))
    await before.member("bruno").set_addresses(email="bruno@example.com")
    before.put(*(task_message() for _ in range(5)))
    await before.advance(0)
    [notice] = (
        await before.services.shared(Batches).new_tasks.add(task_message(title="Held"))
    ).notices
    after = Team(wire(FIXIT_SMTP_URL=mail.url, FIXIT_DATABASE_URL=back_up(sqlite, tmp_path)))
    before.put(notice, queue="fixit-email")
    await before.advance(0)
    for body in (*before.requeued, notice):  # The digest comes first.
        after.put(body, queue="fixit-email")
        await after.advance(0)
    await after.drain(within_seconds=125)
    assert "Held" in mail.received[-1][1].get_content()


@pytest.mark.parametrize("is_deleted", [False, True])
async def test_a_task_outlasts_a_restore_though_its_worker_died_at_the_commit(
    wire, sqlite, tmp_path, is_deleted
):
    before, after = Team(wire()), Team(wire(FIXIT_DATABASE_URL=back_up(sqlite, tmp_path)))
    report, ana = task_message(created_by="ana"), before.member("ana")
    await before.services.shared(Batches).new_tasks.add(report)
    later = await ana.report()
    task = await ana.edit(await ana.read({"id": report.task_id}), place="Hall")
    await ana.send(
        "POST", f"/api/tasks/{task['id']}/comments", data={"text": "Wet"}, files={"photo": photo()}
    )
    await before.advance(60)
    task, timeline = await ana.read(task), await ana.timeline(task)
    if is_deleted:
        await ana.send("DELETE", f"/api/tasks/{task['id']}")

    result = await recover(after.services, now())
    assert (result.not_brought_back, result.renumbered) == ([], {})
    ana, wanted = after.member("ana"), [later] if is_deleted else [later, task]
    assert await ana.tasks() == wanted
    after.put(report)
    await after.drain()
    assert (await ana.tasks(), after.poison) == (wanted, [])
    if not is_deleted:
        assert await ana.timeline(task) == timeline
        assert timeline[-1]["photo_state"] == "ready"


async def test_a_line_whose_commit_failed_takes_no_other_tasks_number(wire, sqlite, tmp_path):
    before, after = Team(wire()), Team(wire(FIXIT_DATABASE_URL=back_up(sqlite, tmp_path)))
    report = task_message(created_by="ana")
    with (
        patch.object(sa.Connection, "commit", side_effect=Unavailable("database", "it is full")),
        pytest.raises(Unavailable),
    ):
        await store.store_task(before.services, report)
    seen = await before.member("ana").report()

    await recover(after.services, now())
    after.put(report)
    await after.drain()
    numbers = {each["id"]: each["number"] for each in await after.member("ana").tasks()}
    assert (numbers, after.poison) == ({seen["id"]: 1, str(report.task_id): 2}, [])


async def test_changes_to_a_task_that_the_journal_lacks_are_named_and_come_back_later(
    wire, sqlite, cable, tmp_path
):
    before, after = Team(wire()), Team(wire(FIXIT_DATABASE_URL=back_up(sqlite, tmp_path)))
    report, ana = task_message(created_by="ana"), before.member("ana")
    cable.blob.mode = "refuse"
    with pytest.raises(Unavailable):
        await store.store_task(wire(FixitStorage=cable.connection_string), report)
    task = await ana.edit(await ana.read({"id": report.task_id}), place="Hall")

    [named] = (await recover(after.services, now())).not_brought_back
    assert named.startswith("#1: its report is in neither the backup nor the journal")
    after.put(report)
    await after.drain()
    assert (await recover(after.services, now())).not_brought_back == []
    assert (await after.member("ana").read(task))["place"] == "Hall"
