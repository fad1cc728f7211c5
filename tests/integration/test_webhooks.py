"""Each timeline entry and each delete is one event, and each new or newly urgent task one card."""

import asyncio
import json
import re
from datetime import timedelta
from functools import partial
from itertools import pairwise

import pytest
import sqlalchemy as sa

from fixit_lib.core import follow_up
from fixit_lib.database import tables
from fixit_lib.erasure import erase
from fixit_lib.operations.health import health
from fixit_lib.queueing.clock import now
from fixit_lib.tasks import journal
from fixit_lib.web.api.webhook import TaskEvent
from fixit_lib.webhooks import sending as webhook_sending
from fixit_lib.webhooks.messages import of_report
from tests.harness.erasing import erase_now
from tests.harness.receivers import Receiver, Teams
from tests.harness.samples import photo, task_message
from tests.harness.system import run_sql

ON_SQLITE = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


class Crash(BaseException):
    """Nothing handles it, as nothing handles a kill."""


@pytest.fixture
def hook(stack):
    return stack.enter_context(Receiver())


@pytest.fixture
def teams(stack):
    return stack.enter_context(Teams())


@pytest.fixture
async def team(gather, hook, teams):
    return gather(**hook.settings, **teams.settings)


def in_order(hook):
    return sorted(hook.received, key=lambda e: (e["data"]["number"], e["data"]["sequence"]))


def summary(hook):
    return [(each["data"]["sequence"], each["type"]) for each in in_order(hook)]


async def seen(team, dependency):
    return (await health(team.services, read_seconds=5)).dependencies[dependency]


async def test_the_events_are_the_timeline_and_then_the_delete(team, hook):
    ana, dora = team.member("ana"), team.member("dora", "dispatcher")
    task = await ana.report("Pia 🚰", owner="bruno")
    path, upload = f"/api/tasks/{task['id']}", {"photo": ("a.jpg", photo())}
    await ana.edit(task, notes="Under the sink")
    await ana.edit(task, notes="Under the sink")
    await ana.comment(task, "Any news?")
    await ana.comment(task, "Any news?")
    await dora.post("/dispatch/changes", ids=[task["id"]], change={"priority": "low"})
    await dora.send("POST", "/api/dispatch/cover", json={"from": "bruno", "to": "carla"})
    comment = (await ana.send("POST", f"{path}/comments", files=upload)).json()
    await ana.send("DELETE", f"{path}/comments/{comment['id']}/photo")
    await ana.send("PUT", f"{path}/photo", files=upload)
    await ana.send("DELETE", f"{path}/photo")
    await team.drain()

    entries, task = await ana.timeline(task), await ana.read(task)
    types = {"reported": "task.reported", "changed": "task.changed", "comment": "task.commented"}
    assert len(entries) == 10
    for sequence, (event, entry) in enumerate(zip(in_order(hook), entries, strict=True), 1):
        data = event["data"]
        assert (event["type"], event["timestamp"]) == (types[entry["kind"]], entry["at"])
        assert (data["id"], data["sequence"]) == (entry["id"], sequence)
        assert (data["task_id"], data["number"]) == (task["id"], task["number"])
        assert data["entry"] == {
            name: entry[name] for name in ("by", "text", "is_internal", "changes")
        }
    assert data["task"].items() <= task.items()
    assert data["task"]["title"] == "Pia 🚰"

    await dora.send("DELETE", path)
    await team.drain()
    assert summary(hook)[10:] == [(11, "task.deleted")]
    assert hook.requests[-1].headers["webhook-id"] == hook.received[-1]["data"]["id"]


async def test_an_event_is_as_the_openapi_document_declares_it(team, hook):
    dora = team.member("dora", "dispatcher")
    task = await dora.report(due_on="2031-01-15")
    await dora.edit(task, is_done=True)
    await dora.comment(task, "Mended")
    await team.drain()
    assert len(hook.received) == 3
    for event in hook.received:
        assert TaskEvent.model_validate(event).model_dump(mode="json") == event


async def test_changes_at_once_get_numbers_in_the_order_of_their_commits(team, hook):
    ana = team.member("ana")
    task = await ana.report()
    comments = (ana.comment(task, f"Comment {n}") for n in range(3))
    await asyncio.gather(*comments, ana.edit(task, notes="a"), ana.edit(task, place="b"))
    await team.drain()
    entries = await ana.timeline(task)
    numbered = [(each["data"]["sequence"], each["data"]["id"]) for each in in_order(hook)]
    assert (len(entries), numbered) == (6, [(n, e["id"]) for n, e in enumerate(entries, 1)])


@ON_SQLITE
async def test_what_waits_holds_no_text_and_outlives_its_task(team, hook, teams):
    hook.stop(), teams.stop()
    ana = team.member("MARKER")
    task = await ana.report("MARKER", owner="MARKER 2", notes="MARKER", place="MARKER")
    await ana.edit(task, title="MARKER 3", priority="urgent")
    await ana.comment(task, "MARKER")
    await ana.send("DELETE", f"/api/tasks/{task['id']}")
    await team.advance(130)
    assert sum('"reported"' in body for body in team.requeued) >= 2
    hook.start(), teams.start()
    await team.drain(within_seconds=200)
    kinds = ["task.reported", "task.changed", "task.commented", "task.deleted"]
    assert summary(hook) == list(enumerate(kinds, 1))
    assert {(e["data"]["number"], e["data"]["task"]) for e in hook.received} == {(1, None)}
    assert in_order(hook)[0]["timestamp"] == task["submitted_at"]
    assert sorted(teams.lines()) == [
        ["Marked as urgent: #1", "It has been deleted since."],
        ["New task: #1", "It has been deleted since."],
    ]
    assert "MARKER" not in str([team.requeued, hook.received]).upper()


@ON_SQLITE
async def test_what_was_queued_before_an_erasure_arrives_without_the_person(
    team, hook, teams, monkeypatch
):
    monkeypatch.setattr(erase, "SETTLE_SECONDS", 1)  # SQLite's clock has whole seconds.
    hook.stop(), teams.stop()
    her = team.member("marker")
    task = await her.report("Marker's pipe", owner="marker")
    await her.edit(task, title="Marker's tap", owner="bruno", priority="urgent")
    await her.comment(task, "Ask marker")
    await her.post("/tasks", title="Marker's door")  # Not stored yet.
    await erase_now(team.services, "marker")
    await team.store()
    hook.start(), teams.start()
    await team.drain(within_seconds=400)
    assert [sequence for sequence, _ in summary(hook)] == [1, 2, 3, 1]
    assert len(teams.received) + sum(counted(teams).values()) == 3
    assert "marker" not in str([hook.received, teams.received]).lower()


@ON_SQLITE
async def test_a_crash_after_a_commit_loses_nothing_and_repeats_add_nothing(
    team, hook, teams, delivery, monkeypatch
):
    async def crash(*_):
        raise Crash

    async def queue_and_crash(*arguments, real=follow_up.queue):
        await real(*arguments)
        raise Crash

    report = task_message()
    with monkeypatch.context() as broken, pytest.raises(Crash):  # noqa: PT012
        broken.setattr(team.services.accounts, "send", crash)
        await team.worker.deliver(delivery(report))
    team.put(report, report, report)
    await team.drain()
    edit = partial(team.member("ana").edit, {"id": report.task_id})
    for step, change in [
        ((follow_up, "queue", queue_and_crash), {"place": "Lost"}),
        ((journal, "note_commits", crash), {"priority": "urgent"}),
    ]:
        with monkeypatch.context() as broken, pytest.raises(Crash):  # noqa: PT012
            broken.setattr(*step)
            await edit(**change)
    await team.drain()
    assert summary(hook) == [(1, "task.reported"), (2, "task.changed")]
    assert (list(hook.received[1]["data"]["entry"]["changes"]), len(teams.received)) == (
        ["priority"],
        2,
    )


@ON_SQLITE
async def test_a_quiet_task_is_not_announced_even_if_it_comes_again_aloud(team, hook, teams):
    report = task_message(priority="urgent")
    for message in (report.model_copy(update={"is_quiet": True}), report):
        team.put(message)
        await team.drain()
    assert (await team.member("ana").titles(), hook.requests, teams.requests) == (
        ["Leaking pipe"],
        [],
        [],
    )


@ON_SQLITE
async def test_an_event_from_before_a_restore_does_not_keep_its_task_out(team, hook):
    report = task_message()
    team.put(of_report(report, "webhook"), queue="fixit-webhooks")
    await team.advance(10)
    team.put(report)
    await team.drain()
    assert (summary(hook), team.poison) == ([(1, "task.reported")], [])


@ON_SQLITE
async def test_without_a_url_there_is_no_function_message_or_ledger_row(gather, database_url):
    team = gather(FIXIT_WEBHOOK_SECRET=Receiver.SECRET)
    ana = team.member("ana")
    await ana.edit(await ana.report(), priority="urgent")
    assert not {"fixit-webhooks", "fixit-teams"} & team.services.queues.jobs.triggers().keys()
    assert {json.loads(body)["kind"] for body in team.requeued} == {"journal"}
    assert run_sql(database_url, sa.select(tables.follow_ups)) == []
    assert (await seen(team, "webhook")).state == (await seen(team, "teams")).state == "off"


@ON_SQLITE
@pytest.mark.parametrize("mode", ["down", "redirect", 400, 410, 500])
async def test_an_outage_of_any_length_loses_none_delays_nothing_else_and_shows_no_url(
    team, hook, teams, logged, caplog, mode
):
    hook.stop() if mode == "down" else setattr(hook, "mode", mode)
    team.put(task_message(), task_message())
    await team.advance(15)
    assert len(teams.received) == 2
    team.time.seconds += 30 * 86400
    await team.advance(10)
    observed = await seen(team, "webhook")
    assert (observed.state, team.failed_attempts, hook.received) == ("down", 0, [])
    assert logged("worker.paused")
    assert "URL-SECRET" not in f"{observed} {caplog.text} {team.requeued}"
    hook.mode = "pass"
    hook.start()
    await team.drain(within_seconds=400)
    assert summary(hook) == [(1, "task.reported")] * 2
    assert {request.path for request in hook.requests} == {hook.PATH}
    assert len({request.headers["webhook-id"] for request in hook.requests}) == 2


@ON_SQLITE
async def test_without_an_answer_an_event_is_repeated_but_a_card_goes_twice_at_most(
    team, hook, teams, monkeypatch
):
    monkeypatch.setattr(webhook_sending, "SEND_SECONDS", 0.6)
    hook.mode = teams.mode = "mute"
    team.put(task_message())
    while not (team.poison and len(hook.requests) > 2):
        await team.advance(1)
        assert team.time.seconds < 600
    hook.mode = "pass"
    await team.drain()
    assert len({request.headers["webhook-id"] for request in hook.requests}) == 1
    assert (len(hook.requests) > 3, len(teams.requests)) == (True, 2)
    assert [error.cause for error in team.poison] == ["notice-unconfirmed"]


@ON_SQLITE
async def test_no_request_is_made_until_retry_after_has_passed(team, hook):
    hook.mode, hook.retry_after = "throttle", "400"
    team.put(task_message())
    await team.advance(1)
    hook.mode = "pass"
    team.put(task_message())
    await team.advance(398)
    assert len(hook.requests) == 1
    await team.drain(within_seconds=10)
    assert (len(hook.received), team.failed_attempts) == (2, 0)


@ON_SQLITE
async def test_one_refused_event_is_a_record_and_holds_up_no_other(team, hook):
    hook.refuses = lambda event: event["type"] == "task.commented" and 422
    ana = team.member("ana")
    task = await ana.report()
    await ana.comment(task, "Refused")
    await team.advance(10)
    await ana.edit(task, is_done=True)
    await team.advance(2)
    assert summary(hook) == [(1, "task.reported"), (3, "task.changed")]
    await team.drain()
    assert [(e.cause, e.reason) for e in team.poison] == [
        ("receiver-refused", "the receiver answered 422")
    ]


@ON_SQLITE
async def test_teams_gets_a_card_for_a_new_or_newly_urgent_task_with_text_as_text(team, teams):
    text = "**a** [b](https://example.com) <at>c</at> {{DATE(2026-01-01T00:00:00Z)}}"
    ana = team.member("_ana_")
    task = await ana.report(text, notes=text * 40, place="- Sala 2")
    for change in ({"priority": "urgent"}, {"notes": ""}, {"priority": "low"}):
        await ana.edit(task, **change)
        await team.drain()
    new, urgent = teams.lines()
    assert new == [
        f"New task: #1 {text}",
        f"{(text * 40)[:500]}…",
        "Priority: normal",
        "Progress: open",
        "Place: - Sala 2",
        "Reported by: _ana_",
    ]
    assert (urgent[0], urgent[2]) == (f"Marked as urgent: #1 {text}", "Priority: urgent")
    card = teams.received[0]
    runs = [run for block in card["body"] for run in block["inlines"]]
    assert {run["type"] for run in runs} == {"TextRun"}
    assert [run for run in runs if "{{DATE" in run["text"]] == []
    assert card["actions"][0]["url"] == f"http://fixit.test/tasks/{task['id']}"


def counted(teams):
    """How many tasks the cards tell of by a number alone, by kind."""
    found = re.findall(r"And (\d+) more (\w+) task", str(teams.lines()))
    return {kind: sum(int(n) for n, k in found if k == kind) for _, kind in found}


def left_over(database_url):
    due = sa.select(tables.follow_ups).where(tables.follow_ups.c.is_due)
    return run_sql(database_url, due) + run_sql(database_url, sa.select(tables.waiting_cards))


async def test_a_burst_is_counted_on_the_next_card_which_is_an_urgent_tasks(
    gather, teams, database_url, logged
):
    team, burst = gather(**teams.settings), [task_message() for _ in range(40)]
    team.put(*burst)
    await team.advance(1)
    team.put(urgent := task_message(title="Gas leak", priority="urgent"))
    await team.advance(13)
    assert [(lines[0], lines[-1]) for lines in teams.lines()[1:]] == [
        ("New task: #41 Gas leak", "And 39 more new tasks.")
    ]
    await team.drain()
    assert (len(teams.received), left_over(database_url)) == (2, [])
    told = [each["task_id"] for each in logged("card.sent") + logged("card.counted")]
    assert sorted(told) == sorted(str(each.task_id) for each in [*burst, urgent])


@ON_SQLITE
async def test_in_a_steady_stream_the_limit_holds_and_urgent_tasks_wait_one_turn(gather, teams):
    team, times, reported_at = gather(**teams.settings), [], {}
    teams.refuses = lambda card: times.append(team.time.seconds)
    for n in range(30):
        team.put(task_message())
        if n % 7 == 3:
            team.put(task_message(title=f"Gas{n}", priority="urgent"))
            reported_at[f"Gas{n}"] = team.time.seconds
        await team.advance(3)
    await team.drain()
    told_at = {lines[0].split()[-1]: at for lines, at in zip(teams.lines(), times, strict=True)}
    assert max(told_at[title] - at for title, at in reported_at.items()) <= 14
    assert min(later - earlier for earlier, later in pairwise(times)) > 300 / 25
    assert len(teams.received) + counted(teams)["new"] == 30 + len(reported_at)


@ON_SQLITE
async def test_a_burst_of_urgent_changes_is_counted_and_named_through_an_outage(gather, teams):
    team = gather(**teams.settings)
    team.put(*(task_message(is_quiet=True) for _ in range(20)))
    await team.drain()
    dora = team.member("dora", "dispatcher")
    ids = [task["id"] for task in await dora.tasks()]
    await dora.post("/dispatch/changes", ids=ids, change={"priority": "urgent"})
    await team.advance(5)
    teams.mode = 503
    await team.advance(15)
    teams.mode = "pass"
    await team.drain()
    assert (len(teams.received), counted(teams)) == (2, {"urgent": 18})
    named = [line for line in teams.lines()[1] if re.fullmatch(r"#\d+ Leaking pipe", line)]
    assert len(set(named)) == 10


@ON_SQLITE
async def test_a_card_waits_for_its_turn_on_the_queue_where_no_restart_hides_it(gather, teams):
    team = gather(**teams.settings)
    team.put(*(task_message() for _ in range(6)))
    await team.advance(1)
    assert sum("ledger_id" in body for body in team.requeued) == 5
    await team.time.stop()  # With all that it holds.
    later = gather(**teams.settings)
    later.put(*(body for body in team.requeued if "ledger_id" in body), queue="fixit-teams")
    await later.drain(within_seconds=20)
    assert (len(teams.received), counted(teams)) == (2, {"new": 4})


@ON_SQLITE
async def test_cards_whose_messages_never_come_back_are_counted_and_hold_up_no_other(
    gather, teams, database_url
):
    team = gather(**teams.settings)
    team.put(*(task_message() for _ in range(5)))
    await team.advance(1)
    team.put(task_message(title="Gas leak", priority="urgent"))
    await team.advance(1)
    await team.time.stop()  # As if the queue had been cleared.
    run_sql(
        database_url, tables.waiting_cards.update().values(asked_at=now() - timedelta(minutes=1))
    )
    later = gather(**teams.settings)
    later.put(task_message(title="Later"))
    await later.drain(within_seconds=20)
    lines = teams.lines()[1]
    assert lines[0] == "New task: #7 Later"
    assert lines[-3:] == ["And 1 more urgent task.", "#6 Gas leak", "And 4 more new tasks."]
    assert left_over(database_url) == []


@ON_SQLITE
async def test_those_counted_on_an_unconfirmed_card_are_counted_on_a_later_one(
    gather, teams, database_url, monkeypatch, logged
):
    team = gather(**teams.settings)
    team.put(*(task_message() for _ in range(8)))
    await team.advance(1)
    with monkeypatch.context() as impatient:
        impatient.setattr(webhook_sending, "SEND_SECONDS", 0.6)
        teams.mode = "mute"
        team.put(task_message(priority="urgent"))
        await team.advance(1)
        while len(teams.requests) < 3:
            await team.advance(1)
            assert team.time.seconds < 100
    teams.mode = "pass"
    await team.drain(within_seconds=200)
    told = [each["task_id"] for each in logged("card.sent") + logged("card.counted")]
    assert len(set(told)) == len(told) == 9 - len(team.poison)
    assert len(left_over(database_url)) == len(team.poison)  # A record is about its own task alone.
