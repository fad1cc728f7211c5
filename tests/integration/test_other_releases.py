"""What an older release gave up on, and a schema that a later one made."""

import asyncio
import json
from datetime import timedelta

from typer.testing import CliRunner

from fixit_lib.cli.main import app
from fixit_lib.jobs import JOBS
from fixit_lib.operations.monitor import monitor
from fixit_lib.queueing.clock import now
from fixit_lib.queueing.poison import archive, notes, too_new
from fixit_lib.queueing.poison.record import Event, Failure, new_record
from fixit_lib.queueing.poison.sweep import sweep
from fixit_lib.queueing.storage import queues
from tests.harness.samples import task_message
from tests.harness.system import run_sql
from tests.harness.team import ENTRA, Team

TOO_NEW = Failure(cause="invalid-message", reason="version: Input should be 1", attempts=5)


async def fail_as_release_1(account):
    """Takes what is queued, and leaves it on the poison queue with that release's note."""
    batch = await queues.receive(account, "fixits")
    for delivery in batch:
        await notes.write(account, delivery, TOO_NEW)
        await queues.send(account, "fixits-poison", delivery.body)
        await queues.delete(account, delivery)
    return len(batch)


async def test_replays_that_keep_failing_slow_down_and_end_with_an_operator(wire, monkeypatch):
    team = Team(wire(**ENTRA))
    account, ana = team.services.accounts["primary"], team.member("ana@example.com")
    task = await ana.post("/tasks", title="Leak", owner="bruno")

    async def round_after(minutes):
        monkeypatch.setattr(too_new, "now", lambda: now() + timedelta(minutes=minutes))
        await too_new.replay_due(account, JOBS, 60)
        sent = await fail_as_release_1(account)
        await sweep(account, JOBS)
        return sent

    await fail_as_release_1(account)
    await sweep(account, JOBS)
    assert await round_after(0) == 1
    assert await round_after(0) == 0
    for replays in range(1, too_new.MOST_REPLAYS):
        assert (await ana.read(task))["state"] == "accepted"
        assert await round_after(2**replays / 2 - 1) == 0
        assert await round_after(2**replays) == 1
    assert await round_after(10**6) == 0
    assert (await ana.read(task))["state"] == "failed"
    [record] = await archive.every(account, "open")
    assert record.replays == too_new.MOST_REPLAYS


async def test_two_timers_replay_once_and_only_what_was_too_new(wire, storage, delivery):
    services = wire()
    account, newer = services.accounts["primary"], task_message(place="Lab").encode()

    def record(body, failure=TOO_NEW, **fields):
        return new_record(failure, delivery(body, queue="fixits-poison"), **fields)

    waited = record(newer, Failure(cause="newer-version", reason="it needs version 2"))
    others = [
        record(task_message().encode()),
        record(newer.replace('"version":2', '"version":99')),
        record(newer.replace('"Lab"', "7")),
        record(newer, Failure(cause="id-conflict", reason="it has other content")),
        record(newer, is_foreign=True),
        record(newer).moved("discarded", "olga").moved("open", "olga"),
    ]
    for each in (record(newer).after(Event(kind="erased")), waited, *others):
        await archive.add(account, each)
    await asyncio.gather(monitor(services), monitor(wire()))
    assert storage.depth("fixits") == 2
    assert await archive.open_ids(account) == {each.id for each in others}


async def test_a_large_archive_is_searched_over_several_rounds(
    wire, storage, delivery, monkeypatch
):
    monkeypatch.setattr(too_new, "_PAGE", 4)
    account = wire().accounts["primary"]
    for digit, body in zip("1234567", [*["junk"] * 6, task_message(place="Lab")], strict=True):
        await archive.add(account, new_record(TOO_NEW, delivery(body), digit * 8))
    for depth in (0, 1):
        await too_new.replay_due(account, JOBS, 60)
        assert storage.depth("fixits") == depth


def test_commands_accept_a_later_schema_and_refuse_a_strange_one(
    storage, sqlite, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    env = {"FixitStorage": storage.connection_string, "FIXIT_DATABASE_URL": sqlite}

    def fixit(*arguments):
        return CliRunner().invoke(app, arguments, env=env)

    run_sql(sqlite, "ALTER TABLE tasks ADD COLUMN asset_tag VARCHAR(40)")
    run_sql(sqlite, "UPDATE alembic_version SET version_num = '0999'")
    upgrade, status = fixit("db", "upgrade"), fixit("status")
    assert (upgrade.exit_code, status.exit_code) == (0, 0)
    assert "0999, is from a later release" in upgrade.output
    assert "0999, newer than this release's" in status.output
    assert "db upgrade" not in status.output
    assert json.loads(fixit("status", "--json").stdout)["database"]["is_newer"]
    assert run_sql(sqlite, "SELECT version_num FROM alembic_version") == [("0999",)]

    run_sql(sqlite, "UPDATE alembic_version SET version_num = 'f3a91c07be52'")
    assert "not Fix It's" in str(fixit("db", "upgrade").exception)
