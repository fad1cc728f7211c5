"""Who hears of what, in which words and how often, and which addresses get anything at all."""

import re
from contextlib import suppress
from datetime import timedelta

import pytest

from fixit_lib.database import tables
from fixit_lib.notices import addresses, outgoing
from fixit_lib.notices import job as notice_job
from fixit_lib.notices.message import NoticeMessage
from fixit_lib.queueing.errors import NothingToDo, TryLater, Unavailable
from tests.harness.samples import task_message
from tests.harness.team import ENTRA

PHONE = "+15005550010"
ON_SQLITE = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
async def people(team):
    members = [team.member(name) for name in ("ana", "bruno", "carla")]
    for name, member in zip(("ana", "bruno", "carla"), members, strict=True):
        await member.set_addresses(email=f"{name}@example.com")
    return *members, team.member("dora", "dispatcher")


@pytest.fixture
def heard(team, mail, monkeypatch):
    """Who has been told what since the last call. The database's clock follows the test's."""
    monkeypatch.setattr(outgoing, "database_time", lambda _: team.now)

    async def since_last_call():
        await team.drain()
        told = [(to.split("@")[0], sent["Subject"]) for [to], sent in mail.received]
        mail.received.clear()
        team.time.seconds += 600
        return sorted(
            f"{name}: {re.search(r'. .(.*?). #', subject[7:])[1]}" for name, subject in told
        )

    return since_last_call


def numbers_in(mails):
    return sorted(int(n) for m in mails for n in re.findall(r"#(\d+) Leaking", m.get_content()))


async def test_each_change_reaches_those_whom_it_concerns_and_never_its_author(people, heard):
    ana, bruno, carla, dora = people
    task = await ana.report(owner="bruno")
    assert await heard() == ["bruno: Assigned to you"]
    for author, change, wanted in [
        (bruno, {"progress": "started"}, ["ana: Started"]),
        (dora, {"priority": "urgent"}, ["bruno: Changed"]),
        (dora, {"category": "Plumbing"}, []),
        (bruno, {"notes": "Rewritten"}, ["ana: Changed"]),
        (dora, {"owner": "carla"}, ["bruno: No longer yours", "carla: Assigned to you"]),
        (carla, {"is_done": True}, ["ana: Done"]),
        (ana, {"is_done": False}, ["carla: Reopened"]),
        (dora, {"progress": "declined"}, ["ana: Declined", "carla: Declined"]),
        (dora, {"owner": "bruno"}, []),
        (dora, {"progress": "open"}, ["ana: Reopened", "bruno: Reopened"]),
    ]:
        await author.edit(task, **change)
        assert await heard() == wanted, change
    await dora.comment(task, "Any news?")
    assert await heard() == ["ana: New comment", "bruno: New comment"]
    await dora.send("DELETE", f"/api/tasks/{task['id']}")
    assert await heard() == ["ana: Deleted", "bruno: Deleted"]

    await ana.edit(await ana.report(owner="ana"), is_done=True)
    assert await heard() == []


async def test_a_delayed_notice_that_is_no_longer_true_is_not_sent(team, people, heard, mail):
    ana, bruno, *_ = people
    task = await ana.report(owner="bruno")
    await heard()
    mail.stop()
    await bruno.edit(task, is_done=True)
    await ana.edit(await ana.report(owner="carla"), is_done=True)
    await team.advance(10)
    await bruno.edit(task, is_done=False)
    mail.start()
    assert await heard() == ["carla: Done"]


async def test_a_reporter_who_takes_a_task_for_closed_hears_that_it_is_open(people, heard):
    ana, *_, dora = people
    task = await ana.edit(await ana.report(), is_done=True)
    await dora.edit(task, is_done=False)
    assert await heard() == ["ana: Reopened"]

    task = await dora.edit(await ana.report(), is_done=True)
    assert await heard() == ["ana: Done"]
    for is_done in (False, True, False):
        await dora.edit(task, is_done=is_done)
    assert set(await heard()) == {"ana: Reopened"}


async def test_a_reopening_is_told_after_a_done_that_was_slow_to_send(team, people, monkeypatch):
    ana, *_, dora = people
    task, subjects = await ana.report(), []

    async def reopen_meanwhile(services, channel, notice):
        if "[Done]" in notice.subject:
            await dora.edit(task, is_done=False)
            with suppress(TryLater, NothingToDo):  # Another worker takes its notice at once.
                await notice_job.send_notice(
                    services, NoticeMessage(**NoticeMessage.read_fields(team.requeued[-1]))
                )
        subjects.append(notice.subject)

    monkeypatch.setattr(notice_job, "_transmit", reopen_meanwhile)
    await dora.edit(task, is_done=True)
    await team.drain()
    assert [subject.split()[2] for subject in subjects] == ["[Done]", "[Reopened]"]


@ON_SQLITE
async def test_the_owner_hears_of_a_closing_that_was_corrected_at_once(people, heard):
    ana, *_, dora = people
    task = await ana.report(owner="bruno")
    await heard()
    for progress in ("done", "declined"):
        await dora.edit(task, progress=progress)
    assert await heard() == ["ana: Declined", "bruno: Declined"]


@ON_SQLITE
async def test_a_chosen_language_that_is_removed_gives_way_to_the_browsers(team, people, mail):
    ana, bruno, *_ = people
    await bruno.send("GET", "/assigned", headers={"Accept-Language": "pt-BR"})
    choose = tables.people.update().values(language="pl")
    await team.services.worker_database.run(lambda connection: connection.execute(choose))
    await ana.report("Pia", owner="bruno")
    await team.drain()
    assert "Atribuída a você" in mail.to("bruno@example.com")[0]["Subject"]
    assert (await bruno.send("GET", "/api/me/notices")).json()["language"] == "pl"
    assert "Português (Brasil)" in (await bruno.send("GET", "/me")).text


@ON_SQLITE
async def test_mail_is_in_the_recipients_language_and_threads(team, people, mail):
    ana, bruno, *_ = people
    await bruno.send("GET", "/assigned", headers={"Accept-Language": "pt-BR,en;q=0.5"})
    task = await ana.report("Pia 🚰", owner="bruno", place="Sala 2")
    await ana.comment(task, "=?utf-8?q?x?=\nBcc: eve@example.com")
    await team.drain()
    assigned, comment = mail.to("bruno@example.com")
    assert assigned["Subject"] == f"[Fix It] [Atribuída a você] #{task['number']} Pia 🚰"
    assert "Local: Sala 2" in assigned.get_content()
    assert f"http://fixit.test/tasks/{task['id']}" in comment.get_content()
    assert "ana escreveu:\n=?utf-8?q?x?=\nBcc: eve" in comment.get_content().replace("\r", "")
    assert task["id"] in assigned["References"] == comment["References"] == comment["In-Reply-To"]
    assert assigned["Message-ID"] != comment["Message-ID"]
    suppressing = ("Auto-Submitted", "X-Auto-Response-Suppress", "Content-Language")
    assert [comment[name] for name in suppressing] == ["auto-generated", "All", "pt-BR"]

    await bruno.send("PATCH", "/api/me/notices", json={"language": "en"})
    await ana.comment(task, "Thanks")
    await team.drain()
    assert "[New comment]" in mail.to("bruno@example.com")[-1]["Subject"]


@ON_SQLITE
async def test_a_notice_has_no_version_that_release_2_lacks(team, people):
    ana, bruno, *_ = people
    task = await ana.report()
    await ana.edit(task, owner="bruno")
    await bruno.edit(task, is_done=True)
    await bruno.comment(task, "Done")
    bodies = [NoticeMessage.read_fields(body) for body in team.requeued if "notice_id" in body]
    assert [(b["kind"], b["version"]) for b in bodies] == [
        ("assigned", 2),
        ("done", 2),
        ("comment", 2),
    ]


@ON_SQLITE
@pytest.mark.parametrize(("hears", "wanted"), [("important", ["ana: Done"]), ("none", [])])
async def test_a_person_can_hear_less(people, heard, hears, wanted):
    ana, *_, dora = people
    await ana.send("PATCH", "/api/me/notices", json={"hears": hears})
    task = await ana.report()
    await dora.comment(task, "Soon")
    await dora.edit(task, is_done=True)
    assert await heard() == wanted


async def test_a_person_sees_that_their_address_was_refused_until_it_works(team, people, mail):
    ana, bruno, *_ = people
    for reply in ({"bruno@example.com": "550 5.1.1 No such user"}, {}):
        mail.replies = reply
        await ana.report(owner="bruno")
        await team.drain()
        assert bool((await bruno.get("/me/notices"))["email"]["refused_at"]) == bool(reply)
        assert ("was refused" in (await bruno.send("GET", "/me")).text) == bool(reply)


@ON_SQLITE
@pytest.mark.release
async def test_2000_tasks_make_a_few_mails_and_one_digest_of_the_rest(team, people, mail):
    for _ in range(10):
        team.put(*(task_message() for _ in range(200)))
        await team.advance(0)
    assert len(mail.received) == 5
    await team.drain(within_seconds=125)
    assert (len(mail.received), team.poison) == (6, [])
    assert numbers_in(mail.to("bruno@example.com")) == list(range(1, 2001))
    assert "News on 1995 tasks:" in mail.received[-1][1]["Subject"]


@ON_SQLITE
async def test_handing_over_218_tasks_makes_one_digest(team, people, mail):
    team.put(*(task_message(owner="leaver") for _ in range(218)))
    await team.drain()
    await people[-1].post("/dispatch/cover", **{"from": "leaver", "to": "carla"})
    await team.drain(within_seconds=125)
    assert len(mail.received) == 1
    assert numbers_in(mail.to("carla@example.com")) == list(range(1, 219))


@ON_SQLITE
async def test_many_bulk_changes_stay_within_the_limit_too(team, people, mail):
    ana, *_, dora = people
    ids = [(await ana.report())["id"] for _ in range(2)]
    for number in range(8):
        await dora.post("/dispatch/changes", ids=ids, change={"title": str(number)})
        await team.advance(3)
    assert len(mail.received) == 5
    await team.drain(within_seconds=125)
    assert len(mail.received) == 6


@ON_SQLITE
async def test_a_steady_stream_stays_within_the_limits(gather, twilio, mail, monkeypatch):
    team = gather(**twilio.settings)
    monkeypatch.setattr(outgoing, "database_time", lambda _: team.now)
    await team.member("bruno").set_addresses(email="bruno@example.com", phone=PHONE)
    totals = [(0, 0)]
    for _ in range(75):
        team.put(task_message())
        await team.advance(20)
        totals.append((len(mail.received), len(twilio.received)))
    windows = [(b[0] - a[0], b[1] - a[1]) for a, b in zip(totals, totals[29:], strict=False)]
    assert max(mails for mails, _ in windows) <= 10
    assert max(texts for _, texts in windows) <= 3
    await team.drain(within_seconds=305)
    assert numbers_in(mail.to("bruno@example.com")) == list(range(1, 76))
    counts = [re.search(r"News on (\d+) task", text) for text in twilio.to(PHONE)]
    assert sum(int(count[1]) if count else 1 for count in counts) == 75


async def test_a_digest_outlasts_outages_and_leaves_out_what_is_no_longer_true(
    team, people, mail, monkeypatch
):
    ana = people[0]
    tasks = [await ana.report(owner="bruno") for _ in range(5)]
    failures = [Unavailable("storage", "it is down")]

    async def fail_once(queue, body, delay_seconds=0, *_, real=team.services.accounts.send):
        if '"digest"' in body and failures:
            raise failures.pop()
        return await real(queue, body, delay_seconds)

    monkeypatch.setattr(team.services.accounts, "send", fail_once)
    tasks += [await ana.report(owner="bruno") for _ in range(3)]
    await people[1].edit(tasks.pop(), owner=None)
    mail.stop()
    await team.advance(130)
    tasks.append(await ana.report(owner="bruno"))
    await team.advance(130)
    mail.start()
    await team.drain(within_seconds=600)
    assert (failures, team.poison) == ([], [])
    assert numbers_in(mail.to("bruno@example.com")) == [task["number"] for task in tasks]


async def test_under_entra_a_new_address_gets_one_code_and_nothing_else(gather, twilio, mail):
    campus = gather(**ENTRA | twilio.settings)
    ana, eve = campus.member("ana@example.com"), campus.member("eve@example.com")
    for _ in range(2):
        await eve.set_addresses(email="victim@example.com", phone=PHONE)
    await ana.report("Visit evil.example", owner="eve@example.com")
    await campus.drain()
    [sent], [text] = mail.to("victim@example.com"), twilio.to(PHONE)
    assert "evil" not in sent.as_string() + text
    assert await eve.get("/me") == {"email": "victim@example.com", "phone": PHONE}

    code = text[-6:]
    await eve.post("/me/confirm", 422, channel="sms", code=code + "1")
    for _ in range(2):
        settings = await eve.post("/me/confirm", channel="sms", code=f" {code[:3]} {code[3:]}")
    assert (settings["sms"]["is_confirmed"], settings["email"]["is_confirmed"]) == (True, False)
    await ana.report(owner="eve@example.com")
    await campus.drain()
    assert (len(twilio.received), len(mail.received)) == (2, 1)


@ON_SQLITE
async def test_codes_are_few_and_can_not_be_guessed_or_kept(campus, mail, monkeypatch):
    eve = campus.member("eve@example.com", email="e@example.com")

    async def last_code():
        await campus.drain()
        return mail.received[-1][1]["Subject"][-6:]

    await eve.set_addresses(email="one@example.com")
    code = await last_code()
    for _ in range(5):
        await eve.post("/me/confirm", 422, channel="email", code="wrong")
    await eve.post("/me/confirm", 422, channel="email", code=code)
    await eve.post("/me/codes/email", 204)
    await last_code()
    await eve.set_addresses(email="two@example.com")
    code = await last_code()
    assert int((await eve.set_addresses(429, email="3@example.com")).headers["Retry-After"]) > 3600
    with monkeypatch.context() as later:
        later.setattr(
            addresses, "database_time", lambda c: tables.database_time(c) + timedelta(hours=25)
        )
        await eve.post("/me/confirm", 422, channel="email", code=code)
    assert (await eve.get("/me"))["email"] == "two@example.com"

    await eve.set_addresses(email="E@example.com")  # The sign-in's own needs no code.
    await campus.drain()
    assert (await eve.get("/me/notices"))["email"]["is_confirmed"]
    assert len(mail.received) == 3
