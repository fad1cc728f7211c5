"""An outage makes messages wait, and only a bad message spends an attempt."""

import asyncio
import json
import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

import pytest
import sqlalchemy as sa

from fixit_lib import __version__
from fixit_lib.core.task import Caller, Search
from fixit_lib.database import connection as database_connection
from fixit_lib.database import pool
from fixit_lib.notices import contacts
from fixit_lib.notices.message import NoticeMessage
from fixit_lib.operations.health import health, status
from fixit_lib.queueing.admin import read_board
from fixit_lib.queueing.clock import now
from fixit_lib.queueing.errors import BadMessage, Unavailable
from fixit_lib.queueing.storage import queues
from fixit_lib.queueing.testing.stepped import SteppedTime
from fixit_lib.tasks import store
from fixit_lib.tasks.message import TaskMessage
from fixit_lib.tasks.search import search
from fixit_lib.tasks.store import Batches
from tests.harness.samples import csharp_message, task_message
from tests.harness.stepped import JOBS, Rig, worker_of
from tests.harness.system import eventually, run_sql

pytestmark = pytest.mark.like_azure

REJECT = (
    "CREATE TRIGGER reject BEFORE INSERT ON tasks {} BEGIN SELECT RAISE(ABORT, 'not today'); END"
)


def titles(url):
    return sorted(row.title for row in run_sql(url, "SELECT title FROM tasks"))


def tasks(count):
    return [task_message(title=str(n)) for n in range(count)]


async def test_concurrent_invocations_share_a_commit(wire, sqlite, listen):
    rig, commits = Rig(wire()), []
    listen("commit", commits.append)
    rig.put(*tasks(64))
    await rig.drain()
    assert len(commits) == 1
    assert len(titles(sqlite)) == 64


async def test_one_bad_row_fails_alone(wire, sqlite):
    run_sql(sqlite, REJECT.format("WHEN new.title = '5'"))
    rig = Rig(wire())
    rig.put(*tasks(10))
    await rig.drain()
    [bad] = rig.poison
    assert (bad.cause, bad.reason) == ("database-rejected", "the database rejected it: not today")
    assert titles(sqlite) == list("012346789")


@pytest.mark.parametrize(
    ("fault", "repair"),
    [
        (REJECT.format(""), "DROP TRIGGER reject"),
        ("ALTER TABLE tasks RENAME TO away", "ALTER TABLE away RENAME TO tasks"),
        ("ALTER TABLE tombstones RENAME TO away", "ALTER TABLE away RENAME TO tombstones"),
    ],
    ids=["rejects-all", "no-tasks", "no-tombstones"],
)
async def test_a_database_that_takes_no_task_blames_none(wire, sqlite, fault, repair):
    run_sql(sqlite, fault)
    rig = Rig(wire())
    rig.put(*tasks(5))
    await rig.advance(200)
    assert (rig.waiting, rig.failed_attempts) == (5, 0)
    # Another instance, as on Azure, where HTTP and workers run apart.
    assert (await health(wire())).dependencies["database"].state == "down"
    run_sql(sqlite, repair)
    await rig.drain(within_seconds=10)
    assert len(titles(sqlite)) == 5
    await rig.advance(2)
    assert (await health(wire())).dependencies["database"].state == "up"


async def test_a_full_database_shows_though_a_probe_would_fit(wire, sqlite, listen):
    def is_full(connection, cursor, statement, parameters, *_):
        if "Leaking" in str(parameters):
            cursor.execute("PRAGMA max_page_count = 1")
            cursor.execute("INSERT INTO tombstones VALUES ('', zeroblob(1000000))")

    listen("before_cursor_execute", is_full)
    rig = Rig(wire())
    rig.put(task_message())
    for _ in range(3):
        await rig.advance(20)
        seen = await health(wire())
        assert (seen.status, seen.dependencies["database"].reason) == ("degraded", "it is full")
    assert rig.failed_attempts == 0


@pytest.mark.parametrize(
    "options", ["timeout=1&timeout=2", "cached_statements=99999999999999999999"]
)
async def test_a_url_that_the_driver_chokes_on_blames_no_message(wire, sqlite, options):
    rig = Rig(wire(FIXIT_DATABASE_URL=f"{sqlite}?{options}"))
    rig.put(task_message())
    await rig.advance(30)
    assert (rig.waiting, rig.failed_attempts) == (1, 0)
    assert "FIXIT_DATABASE_URL" in (await health(wire())).dependencies["database"].reason


async def test_a_malformed_account_key_is_named(wire, storage):
    malformed = re.sub("AccountKey=[^;]*", "AccountKey=x", storage.connection_string)
    seen = await health(wire(FixitStorage=malformed))
    assert (seen.status, seen.dependencies["storage"].reason) == (
        "down",
        "its account key is malformed",
    )


async def test_a_locked_database_is_waited_for(wire, sqlite):
    rig = Rig(wire(FIXIT_DATABASE_URL=f"{sqlite}?timeout=0"))
    with closing(sqlite3.connect(sa.make_url(sqlite).database)) as other:
        other.execute("BEGIN EXCLUSIVE")
        rig.put(task_message())
        await rig.advance(30)
        assert (rig.waiting, rig.failed_attempts) == (1, 0)
    await rig.drain()
    assert len(titles(sqlite)) == 1


async def test_fifty_waiting_tasks_share_one_probe_that_backs_off(wire, sqlite, listen):
    rig, logins = Rig(wire()), []

    def refuse(*_):
        logins.append(rig.time.seconds)
        if rig.time.seconds < 60:
            raise sqlite3.Error("HY000", "Not currently available. (40613) (SQLDriverConnect)")

    listen("do_connect", refuse)
    rig.put(*tasks(50))
    await rig.drain(within_seconds=66)
    assert logins[:7] == [0, 1, 2, 3, 4.5, 7, 10.5]
    assert len(logins) <= 20
    assert len(titles(sqlite)) == 50


@pytest.mark.parametrize("fault", ["cut-after-commit", "hang-at-commit"])
async def test_a_lost_commit_neither_blames_the_message_nor_blocks_its_retry(
    wire, server_database, fault
):
    direct, proxy, url = server_database
    proxy.mode = fault
    rig = Rig(wire(FIXIT_DATABASE_URL=url))
    rig.put(task_message())
    await rig.advance(0)
    assert rig.waiting == 1
    proxy.mode = "pass"
    await rig.drain()
    assert (len(titles(direct)), rig.failed_attempts) == (1, 0)
    await rig.advance(2)  # A pause would now wait, since the worker never learnt the outcome.
    [report] = (await read_board(rig.services.accounts)).reports
    assert (report.running_on, report.unfinished) == ({"fixits"}, {"a commit is in doubt"})


def test_postgresql_is_asked_to_drop_a_dead_link_and_with_it_the_locks(postgres_url):
    asked = run_sql(postgres_url, "SELECT name, reset_val FROM pg_settings WHERE name LIKE 'tcp_%'")
    assert {name: value for name, value in asked if value != "0"} == {
        "tcp_keepalives_idle": "10",
        "tcp_keepalives_interval": "10",
        "tcp_user_timeout": "10000",
    }


async def test_a_commit_that_hangs_for_good_is_not_in_doubt_for_good(
    wire, server_database, monkeypatch
):
    _, proxy, url = server_database
    proxy.mode, doubts = "hang-at-commit", []
    monkeypatch.setattr(pool, "_LOST_COMMIT_SECONDS", 3)
    monkeypatch.setattr(
        database_connection, "still_running", lambda _, is_over: doubts.append(is_over)
    )
    database = wire(FIXIT_DATABASE_URL=url).worker_database
    with pytest.raises(Unavailable):
        await database.run(lambda link: link.exec_driver_sql("DELETE FROM tasks"), seconds=1.5)
    [is_over] = doubts
    assert not is_over()
    await asyncio.sleep(3)
    assert is_over()


async def test_batches_shrink_until_a_slow_database_commits_them(wire, server_database):
    direct, _, _ = server_database
    slow = "BEGIN PERFORM pg_sleep(0.1 * count(*)) FROM new_rows; RETURN NULL; END"
    run_sql(direct, f"CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS '{slow}'")
    run_sql(
        direct,
        "CREATE TRIGGER slow AFTER INSERT ON tasks REFERENCING NEW TABLE AS new_rows"
        " EXECUTE FUNCTION slow()",
    )
    rig = Rig(wire(FIXIT_DATABASE_URL=direct))
    rig.put(*tasks(100))
    rig.services.worker_database._limit_seconds = 3  # As one statement for all rows would be.
    await rig.drain()
    assert (len(titles(direct)), rig.failed_attempts) == (100, 0)


async def test_a_task_that_alone_times_out_gives_up_its_slot_and_ends_as_a_record(
    wire, sqlite, listen
):
    def time_out(connection, cursor, statement, parameters, *_):
        if "cursed" in str(parameters):
            raise sqlite3.Error("HYT00", "Query timeout expired (0) (SQLExecDirectW)")

    listen("before_cursor_execute", time_out)
    rig = Rig(wire())
    rig.put(task_message(title="cursed", submitted_at=now() - timedelta(days=7, seconds=-100)))
    for second in range(1, 700, 3):
        rig.put(task_message(), delay_seconds=second)
    await rig.drain(within_seconds=720)
    assert [error.cause for error in rig.poison] == ["too-old"]
    assert len(titles(sqlite)) == 233


async def test_an_outage_of_any_length_poisons_nothing_and_status_has_the_true_age(wire, sqlite):
    run_sql(sqlite, REJECT.format(""))
    rig = Rig(wire())
    rig.put(task_message(submitted_at=now() - timedelta(days=30)))
    await queues.send(rig.services.accounts["primary"], "fixits", "held", delay_seconds=600)
    await rig.advance(400)
    [backlog, *_] = (await status(wire())).queues
    assert backlog.oldest_age_seconds >= 30 * 86400
    assert backlog.waiting_for == ["database is unavailable: it rejected a statement"]
    assert (len(rig.requeued), rig.failed_attempts) == (3, 0)


async def test_a_long_wait_ends_in_a_copy_that_keeps_the_csharp_id(wire, sqlite, storage):
    time, services = SteppedTime(), wire(FIXIT_DATABASE_URL="sqlite:////nowhere/fixit.db")
    account = services.accounts["primary"]
    storage.put("fixits", csharp_message())
    [original] = await queues.receive(account, "fixits")
    await queues.delete(account, original)
    original = replace(original, pop_receipt=None)
    waiting = time.start(worker_of(services, clock=time.clock).deliver(original))
    await time.advance(121)
    await waiting
    copies = await asyncio.to_thread(eventually, lambda: storage.peek("fixits"))
    assert copies[0].expires_on.year == 9999
    worker = worker_of(wire())
    await worker.deliver(replace(original, id="copy", body=copies[0].content))
    await worker.deliver(original)
    assert titles(sqlite) == ["Torneira pingando"]


async def test_a_csharp_message_is_not_stored_until_it_carries_its_id(wire, sqlite, storage):
    """Or crashes after the commit could poison it, and its resend would be a second task."""
    services = wire()
    worker, account = worker_of(services), services.accounts["primary"]
    storage.put("fixits", csharp_message())
    [first] = await queues.receive(account, "fixits")
    await worker.deliver(first)
    await queues.delete(account, first)  # As the host does.
    assert titles(sqlite) == []
    [second] = await queues.receive(account, "fixits")
    assert json.loads(second.body)["task_id"] == str(JOBS.decode(first).payload.task_id)
    for stale_or_not in (second, first):
        await worker.deliver(stale_or_not)
    assert titles(sqlite) == ["Torneira pingando"]


async def test_it_keeps_waiting_if_the_copy_can_not_be_sent(wire, delivery, sqlite, cable):
    cable.set("refuse")
    time = SteppedTime()
    worker = worker_of(wire(FixitStorage=cable.connection_string), clock=time.clock)
    waiting = time.start(worker.deliver(delivery(task_message())))
    await time.advance(0)
    time.seconds = 200  # Far past its patience.
    await time.advance(1)
    assert (waiting.done(), titles(sqlite)) == (False, [])
    cable.set("pass")
    await time.advance(10, until=waiting.done)
    await waiting
    assert titles(sqlite) == ["Leaking pipe"]


@pytest.mark.parametrize(
    ("owner", "name"),
    [(store, "_row"), (TaskMessage, "from_fields"), (store.events, "info")],
    ids=["in-the-query", "in-decoding", "past-the-probe"],
)
async def test_a_bug_that_fails_every_task_is_an_outage(
    wire, sqlite, monkeypatch, logged, owner, name
):
    real = getattr(owner, name)

    def broken(*arguments, **fields):
        return real(*arguments, **fields) if arguments[0] == "message.requeued" else 1 / 0

    rig = Rig(wire())
    with monkeypatch.context() as release:
        release.setattr(owner, name, broken)
        rig.put(*tasks(20))
        await rig.advance(300)
        assert (rig.waiting, rig.failed_attempts) == (20, 0)
        seen = await health(wire())
        assert (seen.status, seen.dependencies["store_task"].state) == ("degraded", "down")
        assert len(logged("worker.paused")) >= 5
    rig.restart()
    await rig.drain(within_seconds=130)
    assert len(titles(sqlite)) == 20
    await rig.advance(2)
    assert (await health(wire())).status == "ok"


async def test_a_bug_that_fails_one_task_is_explained_to_operators(
    wire, sqlite, monkeypatch, logged
):
    monkeypatch.setattr(
        store, "_row", lambda m, real=store._row: [][0] if m.title == "1" else real(m)
    )
    rig, messages = Rig(wire()), tasks(3)
    rig.put(*messages)
    await rig.drain()
    [bug], event = rig.poison, logged("worker.bug")[0]
    assert (bug.cause, titles(sqlite)) == ("bug", ["0", "2"])
    assert (event["task_id"], event["release"]) == (str(messages[1].task_id), __version__)
    assert all("in _insert_missing" in text for text in (event["traceback"], bug.traceback))


async def test_a_bug_that_the_probe_misses_poisons_few_tasks_even_one_instance_at_a_time(
    wire, monkeypatch
):
    rig = Rig(wire())
    monkeypatch.setattr(rig.services.shared(Batches).new_tasks, "add", lambda message: 1 / 0)
    for message in tasks(8):
        rig.restart()
        rig.put(message)
        await rig.advance(30)
    assert (len(rig.poison), rig.waiting) == (3, 5)
    assert (await health(wire())).dependencies["store_task"].state == "down"


async def test_a_verdict_stands_until_another_release_tries_and_succeeds(
    wire, delivery, storage, sqlite
):
    services, first = wire(), delivery(task_message(title="odd"))
    run_sql(sqlite, REJECT.format("WHEN new.title = 'odd'"))
    with pytest.raises(BadMessage, match="not today"):
        await worker_of(services).deliver(first)
    run_sql(sqlite, "DROP TRIGGER reject")
    with pytest.raises(BadMessage, match="not today"):
        await worker_of(services).deliver(replace(first, dequeue_count=2))
    await worker_of(services, "next").deliver(replace(first, dequeue_count=3))
    assert (titles(sqlite), storage.names("poison")) == (["odd"], [])


async def test_a_read_does_not_show_that_a_full_database_has_room_again(wire, listen):
    def is_full(connection, cursor, statement, *_):
        if statement.startswith("INSERT"):
            raise sqlite3.Error("42000", "It has reached its size quota. (40544) (SQLExecDirectW)")

    services = wire()
    await health(services)
    await contacts.get_or_create_account(services, Caller("ana"))
    listen("before_cursor_execute", is_full)
    with pytest.raises(Unavailable):
        await contacts.get_or_create_account(services, Caller("newcomer"))
    await search(services, Caller("ana"), Search())
    assert (await health(services)).dependencies["database"].reason == "it is full"


async def test_a_newer_message_waits_whole_and_after_seven_days_is_a_record(wire, listen):
    rig, logins = Rig(wire()), []
    listen("connect", lambda *given: logins.append(given))
    old = task_message(submitted_at=now() - timedelta(days=7, minutes=-20))
    newer = json.loads(old.encode()) | {"version": 99, "place": {"floor": None}, "title": None}
    rig.put(json.dumps(newer))
    await queues.send(rig.services.accounts["primary"], "fixits", "held", delay_seconds=600)
    await rig.advance(900)
    assert (rig.failed_attempts, logins) == (0, [])
    assert TaskMessage.read_fields(rig.requeued[-1]) == newer
    [backlog, *_] = (await status(wire())).queues
    assert backlog.waiting_for == ["it needs a release that knows message version 99"]
    await rig.drain(within_seconds=700)
    assert [error.cause for error in rig.poison] == ["newer-version"]


async def test_a_message_that_no_job_claims_is_a_failure(wire):
    rig = Rig(wire())
    about = {"task_id": uuid4(), "notice_id": uuid4(), "recipient": "bruno", "title": "Pipe"}
    rig.put(NoticeMessage(channel="sms", kind="done", **about), queue="fixit-email")
    rig.put(task_message(), queue="fixit-unheard-of")
    await rig.drain()
    assert [error.cause for error in rig.poison] == ["unclaimed"] * 2


async def test_an_idle_database_is_left_to_sleep(wire, server_database, monkeypatch):
    monkeypatch.setattr(database_connection, "IDLE_SECONDS", 0.1)
    direct, proxy, url = server_database
    rig = Rig(wire(FIXIT_DATABASE_URL=url))
    await health(rig.services)
    rig.put(task_message())
    await rig.advance(5)
    await asyncio.sleep(1)
    opened = proxy.connections
    for instance in (rig.services, wire(FIXIT_DATABASE_URL=url)):
        assert (await health(instance, read_seconds=5)).status == "ok"
    assert proxy.connections == opened
    sessions = "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
    assert len(run_sql(direct, sessions)) == 1  # This very query.
