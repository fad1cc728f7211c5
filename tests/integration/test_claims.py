"""No answer claims more than is known."""

import json
from datetime import timedelta
from uuid import UUID, uuid4

import pytest

from fixit_lib.cli.fix_it import FixIt
from fixit_lib.core import ids
from fixit_lib.operations.health import health
from fixit_lib.queueing import Unavailable, pauses
from fixit_lib.queueing.admin import Observation, publish, records_about, sweep
from fixit_lib.queueing.parts import now
from tests.harness.samples import photo, task_message
from tests.harness.system import run_sql
from tests.harness.team import Team


async def test_while_logins_fail_no_answer_calls_a_stored_or_deleted_task_waiting(wire):
    ana = Team(wire()).member("ana")
    stored, deleted = await ana.report(), await ana.report()
    await ana.send("DELETE", f"/api/tasks/{deleted['id']}")
    queued = await ana.post("/tasks", title="Queued")
    assert (await ana.read(queued))["was_database_asked"] is True

    ana = Team(wire(FIXIT_DATABASE_URL="sqlite:////nowhere/fixit.db")).member("ana")
    for task in (stored, deleted):
        answer = await ana.read(task)
        assert (answer["state"], answer["was_database_asked"]) == ("accepted", False)
        page = (await ana.send("GET", f"/tasks/{task['id']}")).text
        assert ("look it up just now" in page, "working on it" in page) == (True, False)
    assert (await ana.send("GET", f"/outbox/{uuid4()}")).json()["state"] == "unknown"


async def test_a_stored_task_with_an_open_record_is_not_called_failed_in_an_outage(wire, storage):
    team = Team(wire())
    task = await team.member("ana").report()
    copy = task_message(task_id=UUID(task["id"]), created_by="ana", resends=3)
    storage.put("fixits-poison", copy.encode())
    await sweep(team.services.accounts["primary"], team.queues.jobs)
    assert len(await records_about(team.services.accounts["primary"], task["id"], ["open"])) == 1

    ana = Team(wire(FIXIT_DATABASE_URL="sqlite:////nowhere/fixit.db")).member("ana")
    answer = await ana.read(task)
    assert (answer["state"], answer["was_database_asked"]) == ("accepted", False)


async def test_a_bulk_change_calls_a_task_missing_only_if_that_is_certain(wire):
    team = Team(wire())
    dora = team.member("dora", "dispatcher")
    queued = [
        (await each.post("/tasks", title="Queued"))["id"] for each in (team.member("ana"), dora)
    ]
    chosen = [*queued, str(ids.new_id("ana"))]
    answer = await dora.post("/dispatch/changes", ids=chosen, change={"priority": "urgent"})
    assert [each["outcome"] for each in answer["items"]] == ["not-stored", "not-stored", "missing"]


async def test_each_photo_has_its_own_state(wire, storage):
    team = Team(wire())
    ana = team.member("ana")
    task = await ana.report()
    path, upload = f"/api/tasks/{task['id']}", {"files": {"photo": photo()}}
    await ana.send("POST", f"{path}/comments", data={"text": "Here"}, **upload)
    storage.put("fixit-photos-poison", json.dumps(json.loads(team.requeued[-1]) | {"resends": 3}))
    await sweep(team.services.accounts["primary"], team.queues.jobs)
    await ana.send("PUT", f"{path}/photo", **upload)
    states = [entry["photo_state"] for entry in await ana.timeline(task) if entry["text"]]
    assert (states, (await ana.read(task))["photo_state"]) == (["failed"], "processing")
    storage.put("fixit-photos-poison", json.dumps(json.loads(team.requeued[-1]) | {"resends": 3}))
    await sweep(team.services.accounts["primary"], team.queues.jobs)
    assert [each["photo_state"] for each in await ana.tasks()] == ["failed"]


@pytest.mark.parametrize(
    ("paused", "expected"), [("fixit-email", ("up", False)), ("fixits", ("down", True))]
)
async def test_a_database_that_is_back_is_up_or_last_seen_down_if_it_may_not_be_asked(
    wire, paused, expected
):
    services, then = wire(), now() - timedelta(minutes=5)
    down = Observation.of(Unavailable("database", "the connection failed"))
    await publish(services.accounts, "database", down.model_copy(update={"observed_at": then}))
    pause = pauses.Pause(account="primary", queue=paused, by="olga", since=then)
    await pauses._write(services.accounts["primary"], paused, [pause])
    seen = (await health(services, read_seconds=5)).dependencies["database"]
    assert (seen.state, seen.model_dump()["is_old"]) == expected


async def test_status_uses_up_no_task_number(wire, storage, server_database):
    url = server_database[0]
    ana = Team(wire(FIXIT_DATABASE_URL=url)).member("ana")
    first = await ana.report()
    async with FixIt({"FixitStorage": storage.connection_string, "FIXIT_DATABASE_URL": url}) as app:
        assert [(await app.status()).is_good for _ in range(3)] == [True] * 3
    assert (await ana.report())["number"] == first["number"] + 1
    assert run_sql(url, "SELECT id FROM notices") == []
