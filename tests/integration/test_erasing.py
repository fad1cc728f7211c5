"""Erasing a person. Her name, addresses and words all have one marker, which must be nowhere."""

import asyncio
import base64
import json
import zlib
from datetime import timedelta
from functools import partial

import pytest
import sqlalchemy as sa

from fixit_lib.database import anonymising, tables
from fixit_lib.jobs import JOBS, store_task
from fixit_lib.operations import erasing
from fixit_lib.operations.recovery import recover
from fixit_lib.queueing import pauses
from fixit_lib.queueing.clock import now
from fixit_lib.queueing.poison import bodies
from fixit_lib.queueing.poison.filters import Filter
from fixit_lib.queueing.poison.records import open_records
from fixit_lib.storage import journal
from tests.harness.desk import act
from tests.harness.samples import csharp_message, photo, task_message
from tests.harness.system import migrated, run_sql
from tests.harness.team import ENTRA

MARKER = "zyxwv"
HER = "zyxwv@example.com"


@pytest.fixture(autouse=True)
def _short_wait(monkeypatch):
    monkeypatch.setattr(erasing, "SETTLE_SECONDS", 1)


def everything(services, *storages):
    """Each place where something is stored, with its content as text."""
    url = services.settings.database_url.get_secret_value()
    for table in tables.metadata.sorted_tables:
        yield from ((table.name, str(row)) for row in run_sql(url, sa.select(table)))
    for storage in storages:
        for container in storage.blobs.list_containers():
            client = storage.blobs.get_container_client(container.name)
            for blob in client.list_blobs(include=["metadata"]):
                metadata = dict(blob.metadata or {})
                if "record" in metadata:
                    record = json.loads(zlib.decompress(base64.b64decode(metadata["record"])))
                    metadata["record"] = record, bodies.readable(record.get("body", ""))
                yield (
                    f"{container.name}/{blob.name}",
                    f"{client.download_blob(blob.name).readall()} {metadata}",
                )
        for queue in storage.queues.list_queues(include_metadata=True):
            yield from (
                (queue.name, str(base64.b64decode(v))) for v in (queue.metadata or {}).values()
            )
            yield from ((queue.name, message.content) for message in storage.peek(queue.name))


def places_with(markers, *where):
    found = everything(*where)
    return {place.split("/")[0] for place, text in found if any(m in text.lower() for m in markers)}


def erase(operator, name=HER, status=None, confirm=True):
    return operator.post("/erase", status, name=name, confirm=confirm)


async def with_photo(member, method, path, headers=None, **data):
    files = {"photo": photo()}
    return (await member.send(method, path, headers=headers, data=data, files=files)).json()


async def test_nothing_of_her_is_left_anywhere_and_all_else_is(gather, storage, secondary, mail):
    team = gather(**ENTRA, FixitStorageSecondary=secondary.connection_string)
    services, accounts = team.services, team.services.accounts
    her = await team.arrives(HER, email="zyxwv.home@example.com", full_name="Zyxwv Lima")
    bruno = await team.arrives("bruno@example.com", email="bruno@example.com")
    operator = await team.arrives("operator@example.com", "operator")
    await her.set_addresses(email="zyxwv.new@example.com", phone="+5511955500100")
    await operator.post("/places", names=["Office of Zyxwv Lima", "Hall"])
    await operator.post("/categories", name="Water", owner=HER)

    key = {"Idempotency-Key": "a"}
    hers = await with_photo(
        her,
        "POST",
        "/api/tasks",
        key,
        title="Leak zyxwv1",
        notes="I fell zyxwv2",
        owner="bruno@example.com",
        place="Hall",
    )
    his = await bruno.report("Door", notes="Stuck.", owner=HER)
    mention = await bruno.report("Lamp", notes="Zyxwv Lima saw it. Call (11) 95550-0100 now")
    await bruno.edit(hers, notes="I fell zyxwv2\nMopped.", progress="done")
    await her.edit(his, title="Door zyxwv3", notes="Stuck. Oiled zyxwv4")
    await with_photo(her, "POST", f"/api/tasks/{his['id']}/comments", text="Like this zyxwv5")
    await with_photo(bruno, "POST", f"/api/tasks/{hers['id']}/comments", text=f"Thanks, {HER}!")
    await her.send("DELETE", f"/api/tasks/{(await her.report('Gone zyxwv6'))['id']}")
    await team.drain()

    failed = task_message(created_by=HER, title="Failed zyxwv7", resends=3)
    too_long = base64.b64encode(csharp_message(CreatedBy=HER, Title="zyxwv8 " * 40).encode())
    storage.put("fixits-poison", too_long.decode(), f"junk from {HER}", "other junk")
    secondary.put("fixits-poison", failed.encode(), csharp_message(Title="", Owner=HER))
    poison = await open_records(accounts, JOBS)
    await act(poison, "discard", await poison.matching(Filter(text="other")), by=HER)
    await journal.note_stored(type(accounts)(accounts.all[1:]), [failed])
    pause = pauses.Pause(account="primary", queue="fixits", by=HER, since=now(), resumed_at=now())
    await pauses._write(accounts["primary"], "fixits", [pause])
    await her.comment(his, "Done zyxwv")  # Its notice, with her title, stays queued.
    waiting = await with_photo(her, "POST", "/api/tasks", title="Queued zyxwv9")
    queued_junk = csharp_message(CreatedBy=HER, Title="", submitted_at=now().isoformat())

    places = partial(places_with, (MARKER, "95550", her.object_id), services, storage, secondary)
    before, closed_at = places(), (await bruno.read(hers))["closed_at"]
    assert before >= {"tasks", "timeline", "people", "inboxes", "places", "categories", "fixits"}
    assert before >= {"poison", "journal", "receipts", "fixits-pause"}
    shown = await erase(operator, "Zyxwv Lima", confirm=False)
    assert places() == before
    assert shown.items() >= {
        "name": HER, "is_done": False, "tasks_reported": 1, "tasks_owned": 1, "photos": 2,
        "comments_and_changes": 3, "mentioned_in": [mention["number"]], "poison_records": 5,
        "places_and_categories": 2,
    }.items()  # fmt: skip
    await erase(bruno, status=403)
    assert await erase(operator) == shown | {"is_done": True}

    mail.received.clear()
    storage.put("fixits-poison", queued_junk)
    await team.store()
    poison = await open_records(accounts, JOBS)
    await act(poison, "replay", await poison.matching(Filter(cause="crashes")))
    team.put(*(message.content for message in secondary.peek("fixits")))
    secondary.queues.get_queue_client("fixits").clear_messages()
    await team.drain()
    assert places() == set()
    assert [MARKER in str(each).lower() for _, each in mail.received] == [False]
    assert {name.count("/") for name in storage.names("photos")} == {2}  # That of his comment.
    assert {name.split("/")[0] for name in storage.names("photos")} == {hers["id"]}

    anonymous = {"title": "[erased]", "created_by": "[erased]", "photo_state": None}
    for task in (hers, waiting, {"id": failed.task_id}):
        assert (await operator.read(task)).items() >= anonymous.items()
    kept = {"notes": "[erased]\nMopped.", "place": "Hall", "closed_at": closed_at}
    assert (await bruno.read(hers)).items() >= kept.items()
    assert (await bruno.timeline(hers))[-1]["text"] == "Thanks, [erased]!"
    left = {"title": "Door [erased]", "notes": "Stuck. [erased]", "owner": "[erased]"}
    assert (await bruno.read(his)).items() >= left.items()
    assert "Door [erased]" in await operator.titles(unassigned=True)
    assert (await bruno.read(mention))["notes"] == "[erased] saw it. Call [erased] now"
    again = await erase(operator, confirm=False)
    assert again["erased_at"]
    assert erasing.Findings(**again).is_empty


async def test_no_recovery_brings_her_back_and_she_may_come_back_herself(wire, storage, tmp_path):
    live, backup = wire(), wire(FIXIT_DATABASE_URL=migrated(f"sqlite:///{tmp_path}/backup.db"))
    old, newer = (task_message(created_by=MARKER, title=f"{MARKER}{n}") for n in (1, 2))
    mention = task_message(notes=f"Ask {MARKER}")
    for message in (old, mention):
        await backup.new_tasks.add(message)
    for message in (old, mention, newer):
        await store_task.store_task(live, message)
    await erasing.erase(live, MARKER, "operator")

    assert (await recover(backup, now(), dry_run=True)).erasures == 1
    assert places_with([MARKER], backup, storage) == {"tasks", "people"}
    await recover(backup, now())
    [queued] = storage.peek("fixits")
    for message in (type(old).model_validate_json(queued.content), newer, old):
        await store_task.store_task(backup, message)
    assert places_with([MARKER], backup, storage) == set()
    assert len(run_sql(f"sqlite:///{tmp_path}/backup.db", sa.select(tables.tasks))) == 3

    await store_task.store_task(backup, task_message(created_by=MARKER))
    assert (await recover(backup, now() - timedelta(days=1))).erasures == 0
    assert places_with([MARKER], backup) == {"tasks", "people"}


async def test_an_erasure_that_is_cut_short_is_finished_by_two_at_once(
    campus, storage, monkeypatch
):
    her = await campus.arrives("before.zyxwv@example.com", full_name="Zyxwv Lima")
    await her.report("Leak zyxwv")
    await campus.arrives(HER, object_id=her.object_id)
    await (await campus.arrives("bruno")).report("For Zyxwv Lima, before.zyxwv@example.com")
    with monkeypatch.context() as patch:
        patch.setattr(anonymising, "write", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            await erasing.erase(campus.services, HER, "operator")
    await asyncio.gather(*(erasing.erase(campus.services, HER, "operator") for _ in range(2)))
    assert places_with([MARKER], campus.services, storage) == set()


async def test_a_namesake_and_a_former_holder_of_her_name_keep_theirs(campus):
    operator = await campus.arrives("operator", "operator")
    former = await campus.arrives(HER, full_name="Ana Lima")
    kept = await former.report("Ana Lima's lamp")
    her = await campus.arrives(HER, full_name="Ana Lima")
    gone = await her.report("Leak")
    assert her.object_id in (await erase(operator, "ana lima", 409))["detail"]
    assert (await erase(operator))["tasks_reported"] == 1
    assert (await operator.read(gone))["created_by"] == "[erased]"
    assert await operator.read(kept) == kept
    assert former.object_id in (await erase(operator, status=409))["detail"]
    assert (await erase(operator, former.object_id, confirm=False))["tasks_reported"] == 1


async def test_a_person_downloads_their_own_data_and_nobody_elses(team):
    ana, bruno = await team.arrives("ana"), await team.arrives("bruno", "dispatcher")
    await ana.set_addresses(email="ana@example.com")
    reported, owned = await ana.report("Leak"), await bruno.report("Door", owner="ana")
    await bruno.report("Secret")
    await ana.comment(owned, "On my way")
    await bruno.comment(reported, "Secret")
    data = await ana.get("/me/data")
    assert (data["name"], data["notices"]["email"]["address"]) == ("ana", "ana@example.com")
    assert [[t["title"] for t in data[k]] for k in ("tasks_reported", "tasks_owned")] == [
        ["Leak"],
        ["Door"],
    ]
    assert [(e["task_id"], e["text"]) for e in data["comments_and_changes"]] == [
        (owned["id"], "On my way")
    ]
    assert "Secret" not in json.dumps(data)
