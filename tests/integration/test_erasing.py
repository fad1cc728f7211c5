"""Erasing a person. Her name, addresses and words all have one marker, which must be nowhere."""

import asyncio
import base64
import json
import sqlite3
from contextlib import closing
from datetime import timedelta
from functools import partial
from uuid import UUID, uuid4

import pytest
import sqlalchemy as sa

from fixit_lib.core.errors import Conflict
from fixit_lib.database import schema, tables
from fixit_lib.erasure import anonymising
from fixit_lib.erasure import erase as erasing
from fixit_lib.notices.message import NoticeMessage
from fixit_lib.operations.recovery import recover
from fixit_lib.photos import files as photo_files
from fixit_lib.queueing import admin, pauses
from fixit_lib.queueing.clock import now
from fixit_lib.queueing.poison import archive, saved_runs
from fixit_lib.queueing.poison.filters import Filter
from fixit_lib.queueing.poison.records import sweep_and_open
from fixit_lib.queueing.poison.runs import Run
from fixit_lib.queueing.poison.selections import Member
from fixit_lib.queueing.policy import LONGEST_STAY_SECONDS
from fixit_lib.tasks import journal, store
from fixit_lib.tasks.store import Batches
from tests.e2e.test_release_1 import FIXTURE, QUEUES, old_storage  # noqa: F401
from tests.harness import backups
from tests.harness.desk import act, plant
from tests.harness.erasing import erase_now, places_with
from tests.harness.samples import csharp_message, photo, task_message
from tests.harness.stepped import JOBS
from tests.harness.system import migrated, run_sql
from tests.harness.team import ENTRA, Team

MARKER = "zyxwv"
HER = "zyxwv@example.com"


@pytest.fixture(autouse=True)
def _short_wait(monkeypatch):
    monkeypatch.setattr(erasing, "SETTLE_SECONDS", 1)


def preview(operator, name=HER, status=None, **choices):
    return operator.post("/erase", status, name=name, **choices)


async def erase(operator, name=HER, status=202, **choices):
    """Begin an erasure over HTTP, and let the workers finish it."""
    order = {"name": name, "confirm": True, **choices}
    answer = await operator.send("POST", "/api/erase", status, json=order)
    if status == 202:
        follow = partial(operator.get, answer.headers["Location"].removeprefix("/api"))
        assert (await follow())["is_done"] is False
        await operator.team.drain()
        assert (await follow())["is_done"]
    return answer.json()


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
    poison = await sweep_and_open(accounts, JOBS)
    await act(poison, "discard", await poison.matching(Filter(text="other")), by=HER)
    await journal.note_stored(type(accounts)(accounts.all[1:]), [journal.Stored(failed)])
    pause = pauses.Pause(account="primary", queue="fixits", by=HER, since=now(), resumed_at=now())
    await pauses._write(accounts["primary"], "fixits", [pause])
    await her.comment(his, "Done zyxwv")  # Its notice, with her title, stays queued.
    waiting = await with_photo(her, "POST", "/api/tasks", {"Idempotency-Key": "b"}, title="zyxwv9")
    queued_junk = csharp_message(CreatedBy=HER, Title="", submitted_at=now().isoformat())

    places = partial(places_with, (MARKER, "95550", her.object_id), services, storage, secondary)
    before, closed_at = places(), (await bruno.read(hers))["closed_at"]
    assert before >= {"tasks", "timeline", "people", "inboxes", "places", "categories", "fixits"}
    assert before >= {"poison", "journal", "fixits-pause"}
    shown = await preview(operator, "Zyxwv Lima")
    assert places() == before
    assert shown.items() >= {
        "name": HER, "tasks_reported": 1, "tasks_owned": 1, "photos": 2,
        "comments_and_changes": 3, "mentioned_in": [mention["number"]], "poison_records": 5,
        "places_and_categories": 1, "listed_places": ["Office of Zyxwv Lima"],
    }.items()  # fmt: skip
    await erase(bruno, status=403)
    await operator.send("DELETE", "/api/places", params={"name": "Office of Zyxwv Lima"})
    assert (await erase_now(services, HER)).model_dump(mode="json") == shown | {"listed_places": []}

    mail.received.clear()
    storage.put("fixits-poison", queued_junk)
    await team.store()
    poison = await sweep_and_open(accounts, JOBS)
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
    again = await preview(operator)
    assert again["erased_at"]
    assert not any(again[n] for n in ("tasks_reported", "photos", "poison_records", "mentions"))


async def test_no_recovery_brings_her_back_and_she_may_come_back_herself(wire, storage, tmp_path):
    live, backup = wire(), wire(FIXIT_DATABASE_URL=migrated(f"sqlite:///{tmp_path}/backup.db"))
    old, newer = (task_message(created_by=MARKER, title=f"{MARKER}{n}") for n in (1, 2))
    mention = task_message(notes=f"Ask {MARKER}")
    for message in (old, mention):
        await backup.shared(Batches).new_tasks.add(message)
    for message in (old, mention, newer):
        await store.store_task(live, message)
    await erase_now(live, MARKER)

    assert (await recover(backup, now(), dry_run=True)).erasures == 1
    assert places_with([MARKER], backup, storage) == {"tasks", "people"}
    await recover(backup, now())
    for message in (newer, old):
        await store.store_task(backup, message)
    assert places_with([MARKER], backup, storage) == set()
    assert len(run_sql(f"sqlite:///{tmp_path}/backup.db", sa.select(tables.tasks))) == 3

    await store.store_task(backup, task_message(created_by=MARKER))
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
            await erase_now(campus.services, HER)
    await asyncio.gather(*(erase_now(campus.services, HER) for _ in range(2)))
    assert places_with([MARKER], campus.services, storage) == set()


async def test_a_mention_that_was_left_out_is_not_said_to_go_on_a_second_try(campus, monkeypatch):
    await (await campus.arrives(HER)).report("Leak")
    await (await campus.arrives("bruno")).report(f"For {HER}")
    [mention] = (await preview(await campus.arrives("operator", "operator")))["mentions"]
    with monkeypatch.context() as patch:
        patch.setattr(anonymising, "write", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            await erase_now(campus.services, HER, leave_out=[mention["id"]])
    with pytest.raises(Conflict, match="was left out"):
        await erase_now(campus.services, HER, include=[mention["id"]])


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
    assert (await preview(operator, former.object_id))["tasks_reported"] == 1


async def cut_short(services, monkeypatch, name=HER):
    """As Ctrl-C would, once the database is anonymous."""
    with monkeypatch.context() as patch:
        patch.setattr(admin, "redact_notes", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            await erase_now(services, name)


async def test_a_repeat_goes_on_with_her_and_never_moves_on_to_somebody_else(
    campus, storage, monkeypatch
):
    operator, her = await campus.arrives("operator", "operator"), await campus.arrives(HER)
    bruno = await campus.arrives("bruno", email=HER)  # They share a mailbox.
    his = await bruno.report("Door")
    await her.edit(retitled := await bruno.report("Lamp", owner=HER), title="Lamp secret")
    await campus.drain()
    notice = NoticeMessage(
        task_id=retitled["id"], notice_id=uuid4(), channel="email", kind="changed",
        recipient="bruno", title="Lamp secret", resends=3,
    )  # fmt: skip
    storage.put("fixit-email-poison", notice.encode())
    await sweep_and_open(campus.services.accounts, JOBS)

    await cut_short(campus.services, monkeypatch)
    shown = await preview(operator)
    assert (shown["name"], shown["was_cut_short"]) == (None, True)
    await erase(operator)
    assert places_with(["secret"], campus.services, storage) == set()
    assert "already been erased, or bruno" in (await erase(operator, status=409))["detail"]
    assert await bruno.read(his) == his


async def test_a_recovery_finishes_an_erasure_in_storage_and_keeps_what_came_later(
    wire, storage, sqlite, monkeypatch
):
    services = wire()
    old = task_message(created_by=HER, title="secret")
    await store.store_task(services, old)
    await plant(services.accounts["primary"], [old.encode()])
    await cut_short(services, monkeypatch)
    await asyncio.sleep(1)  # The journal's names have whole seconds.
    await journal.note_stored(
        services.accounts, [journal.Stored(task_message(created_by=HER, title="New"))]
    )
    assert (await recover(services, now())).erasures == 1
    assert places_with(["secret"], services, storage) == set()
    assert [row.title for row in run_sql(sqlite, tables.tasks.select())] == ["[erased]", "New"]


async def test_a_typo_that_is_a_word_is_not_erased_unseen(team):
    operator, rosa = await team.arrives("operator", "operator"), await team.arrives("rosa")
    task = await rosa.report("The water rose")
    assert "Check the spelling" in (await erase(operator, "rose", 409))["detail"]
    assert await rosa.read(task) == task
    [mention] = (await preview(operator, "rose"))["mentions"]
    assert (mention["context"], mention["is_chosen"]) == ("The water rose", False)
    await erase(operator, "rose", include=[mention["id"]])
    assert (await rosa.read(task))["title"] == "The water [erased]"


async def test_work_that_is_under_way_keeps_nothing_of_her(campus, storage, mail, monkeypatch):
    services, account = campus.services, campus.services.accounts["primary"]
    her, bruno = await campus.arrives(HER), await campus.arrives("bruno", email="b@example.com")
    operator = await campus.arrives("operator", "operator")
    task = await with_photo(her, "POST", "/api/tasks", title="Leak zyxwv", owner="bruno")
    await campus.store()
    await campus.drain()
    delete, held, send = photo_files.delete_everywhere, [], services.accounts.send

    async def hold(*message):
        held.append(message)
        return "primary"

    async def delete_just_before_others_act(*which):
        monkeypatch.setattr(photo_files, "delete_everywhere", delete)
        await delete(*which)
        await photo_files.put_picture(
            account, photo_files.folder_of(UUID(task["id"]), None), "full", b"x"
        )
        services.accounts.send = hold
        await asyncio.sleep(0.1)
        await operator.comment(task, "Any news?")
        await asyncio.sleep(1)  # SQLite's clock gives whole seconds.

    monkeypatch.setattr(photo_files, "delete_everywhere", delete_just_before_others_act)
    await erase_now(services, HER)
    mail.received.clear()
    for message in held:
        await send(*message)
    await campus.drain()
    assert not storage.names("photos")
    assert [MARKER in str(each).lower() for _, each in mail.received] == [False]
    assert (await bruno.read(task))["title"] == "[erased]"


async def test_somebody_whose_only_task_is_queued_is_known_by_her_address(campus, storage):
    await campus.member("e1234", email=HER).post("/tasks", title="Leak zyxwv")
    await erase_now(campus.services, HER)
    await campus.store()
    assert places_with([MARKER, "e1234"], campus.services, storage) == set()


async def test_a_pause_does_not_make_her_invalid_message_look_new(wire, storage, delivery):
    team = Team(wire())
    await team.arrives(MARKER)
    queued = delivery(csharp_message(CreatedBy=MARKER, Owner=None))
    await asyncio.gather(
        erase_now(team.services, MARKER),
        pauses.pause(team.services.accounts, ["fixits"], "operator"),
    )
    team.time.start(team.worker.deliver(queued))
    await team.advance(LONGEST_STAY_SECONDS + 1)
    assert team.requeued == ["[erased]"]


async def test_a_mended_record_loses_her_and_others_keep_their_photo_and_their_run(wire, storage):
    services, his = wire(), task_message(created_by="bruno")
    account = services.accounts["primary"]
    await store.store_task(services, his)
    await photo_files.put_picture(account, photo_files.folder_of(his.task_id, None), "full", b"x")
    with_his_id = task_message(created_by=HER, task_id=his.task_id)
    cut_off, _, other = await plant(account, ['{"title": "zyxwv1', with_his_id.encode(), "junk"])
    poison = await sweep_and_open(services.accounts, JOBS)
    await poison.edit(cut_off, task_message(created_by=HER, title="zyxwv1").encode(), "olga")
    run_id = await saved_runs.save(poison, Run.of("discard", HER, [Member.of(other)]))

    await erase_now(services, HER)
    assert places_with([MARKER], services, storage) == set()
    assert len(storage.names("photos")) == 1
    async with saved_runs.opened(poison, run_id) as run:
        await run.advance(poison, asyncio.Event())
    assert (await archive.get(account, other.id)).state == "discarded"


async def test_she_is_erased_from_what_release_1_stored(wire, old_storage, tmp_path, mail):  # noqa: F811
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript((FIXTURE / "sqlite.sql").read_text(encoding="utf-8"))
    team = Team(wire(FIXIT_DATABASE_URL=f"sqlite:///{tmp_path}/old.db", FIXIT_SMTP_URL=mail.url))
    await asyncio.to_thread(schema.upgrade, team.services.settings.database)
    for name in ("João", "ana"):
        await erase_now(team.services, name)
    for queue in ("fixits", "fixit-photos", "fixit-email"):
        team.put(*(each.content for each in old_storage.peek(queue)), queue=queue)
    await team.drain(600)
    words = ("'ana'", '"ana"', "ana@", "joão", "joao", "5550010", "mpada", "cracked", "mended")
    assert places_with(words, team.services, old_storage) <= set(QUEUES)  # They were only peeked.
    assert (team.poison, old_storage.names("photos")) == ([], [])


async def test_a_pasted_table_that_is_edited_often_is_no_obstacle(team):
    her, bruno = await team.arrives(HER), await team.arrives("bruno")
    rows = ["| zyxwv | - | - | 0 | 0 | 0 | - | - |"] * 97
    task = await her.report("Table", notes="\n".join(rows), owner="bruno")
    for n in range(12):
        await bruno.edit(task, notes="\n".join([*rows[:n], f"Checked {n}", *rows[n:]]))
    await erase_now(team.services, HER)
    assert set((await bruno.read(task))["notes"].split("\n")) == {"[erased]", "Checked 11"}


async def test_a_recovery_touches_nothing_later_than_the_erasure(team, database_url, storage):
    rosa, bruno = await team.arrives("rosa"), await team.arrives("bruno")
    old, his = await rosa.report("Leak", owner="bruno"), await bruno.report("Wall")
    backup = backups.back_up(database_url)
    await erase_now(team.services, "rosa")
    backups.restore(database_url, backup)
    new = await with_photo(rosa, "POST", "/api/tasks", title="Lamp", owner="bruno")
    await team.store()
    await bruno.edit(his, notes="parede de rosa")
    await team.drain()
    before = [await bruno.read(new), await bruno.read(his), storage.names("photos")]
    assert (await recover(team.services, now())).erasures == 1
    assert [await bruno.read(new), await bruno.read(his), storage.names("photos")] == before
    assert (await bruno.read(old))["created_by"] == "[erased]"


async def test_namesakes_listed_places_and_spared_mentions_stay_also_in_a_recovery(
    team, database_url, storage
):
    olga, other = await team.arrives("olga", "operator"), await team.arrives("maria silva")
    await (await team.arrives("maria")).report("Leak")
    await olga.post("/places", names=["Santa Maria building"])
    kept = await other.report("Ask Maria Silva", owner="maria silva", place="Santa Maria building")
    named = await other.report("Maria-approved", notes="Fixed it.Maria said so\nAve Maria at noon")
    failed = task_message(created_by="maria silva", owner="maria silva").encode()
    [record] = await plant(team.services.accounts["primary"], [failed])
    backup = backups.back_up(database_url)
    ids = {m["context"]: m["id"] for m in (await preview(olga, "maria"))["mentions"]}
    assert ids.keys() == {"Maria-approved", "Fixed it.Maria said so", "Ave Maria at noon"}
    assert "no mention" in (await erase(olga, "maria", 409, leave_out=["0"]))["detail"]
    await erase(olga, "maria", leave_out=[ids["Ave Maria at noon"]])
    for _ in range(2):
        left = await other.read(named)
        assert (left["title"], left["notes"]) == (
            "[erased]-approved",
            "Fixed it.[erased] said so\nAve Maria at noon",
        )
        assert await other.read(kept) == kept
        assert (await archive.get(team.services.accounts["primary"], record.id)).body == failed
        assert "Santa Maria building" in str(await olga.get("/places"))
        backups.restore(database_url, backup)
        await recover(team.services, now())


async def test_a_name_that_differs_only_in_its_accents_is_somebody_elses(team):
    await (await team.arrives("josé")).report()
    task = await (await team.arrives("jose")).report("For Jose and José")
    await erase_now(team.services, "josé")
    assert (await team.member("jose").read(task))["title"] == "For Jose and [erased]"


async def test_stale_pages_neither_erase_the_unseen_nor_bring_back_the_erased(team):
    olga, bruno = await team.arrives("olga", "operator"), await team.arrives("bruno")
    task = await (await team.arrives(HER)).report(notes="Secret", owner="bruno")
    await bruno.comment(task, f"Ask {HER}")  # Since a preview that had no mention.
    await olga.send("POST", "/operations/erase", 409, data={"name": HER, "confirm": "true"})
    await erase_now(team.services, HER)
    form = {"version": 1, "was_notes": "Secret", "notes": "Secret\nMopped"}
    page = (await bruno.send("POST", f"/tasks/{task['id']}", 412, data=form)).text
    assert ("Secret" in page, "[erased]\nMopped" in page) == (False, True)


async def test_it_is_refused_if_a_photo_is_in_an_account_that_is_not_set(team, database_url):
    task = await (await team.arrives(HER)).report()
    run_sql(
        database_url, tables.tasks.update().values(photo_state="ready", photo_account="secondary")
    )
    olga = await team.arrives("olga", "operator")
    assert "secondary storage account" in (await erase(olga, status=409))["detail"]
    assert (await olga.read(task))["created_by"] == HER


async def test_sqlites_files_keep_no_copy(wire, tmp_path):
    team = Team(wire())
    her = await team.arrives(HER)
    for n in range(5):
        await her.edit(await her.report(notes=MARKER * 700), notes=f"{MARKER} {n}")
    await erase_now(team.services, HER)
    assert not any(MARKER.encode() in file.read_bytes() for file in tmp_path.glob("fixit.db*"))


async def test_an_unfinished_one_shows_in_status_and_holds_up_no_recovery(
    team, database_url, monkeypatch
):
    olga, bruno = await team.arrives("olga", "operator"), await team.arrives("bruno")
    await (await team.arrives(HER)).report()
    backup, lost = backups.back_up(database_url), await bruno.report("Lost")
    await cut_short(team.services, monkeypatch)
    assert "erasure" in json.dumps(await olga.get("/status"))
    backups.restore(database_url, backup)
    with monkeypatch.context() as patch:
        patch.setattr(anonymising, "write", lambda *_, **__: 1 / 0)
        [unfinished] = (await recover(team.services, now())).not_brought_back
    assert ("has not finished" in unfinished, await bruno.read(lost)) == (True, lost)
    await erase(olga)
    assert "erasure" not in json.dumps(await olga.get("/status"))


async def test_its_note_goes_once_nothing_older_can_come_back(team, storage, monkeypatch):
    await (await team.arrives(HER)).set_addresses(phone="+5511955500100")
    await cut_short(team.services, monkeypatch)
    [name] = storage.names("erasures")
    [rule] = (each for each in team.services.queues.retention if each.container == "erasures")
    assert (rule.kept, await rule.is_needed(name)) == (journal.kept(team.services.settings), True)
    await erase_now(team.services, HER)
    assert await rule.is_needed(name) is False
    assert places_with(["phones"], team.services) == set()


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
