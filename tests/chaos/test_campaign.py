"""The short form of the fault campaign, and the proof that each of its checks can fail."""

import copy
import time

import pytest

from tests.chaos.campaign import run
from tests.chaos.checks import check
from tests.chaos.faults import FAULTS
from tests.chaos.ledger import Poll
from tests.harness.postgres import find_binaries
from tests.harness.tools import require

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    require(find_binaries(), "PostgreSQL")
    return run(tmp_path_factory.mktemp("chaos"), tasks=300, faults=len(FAULTS), seed=1)


def test_every_promise_holds_through_each_kind_of_fault(outcome):
    assert check(outcome) == {}, outcome.ledger.faults
    assert outcome.ledger.hiccups == []
    assert {name for name, _, _ in outcome.ledger.faults} == FAULTS.keys()
    assert any(record["cause"] == "bug" for record in outcome.records)
    assert all([*outcome.sent.values(), outcome.cards, outcome.ledger.leavers])


def ordinary_task(outcome):
    """One that is open, and that no restore has touched."""
    lost = outcome.lost("tasks")
    accepted, rows = dict(outcome.ledger.accepted), outcome.database.rows
    return next(i for i, row in rows.items() if i in accepted.keys() - lost and not row["is_done"])


def entry_of(outcome, kind):
    made = {change.value for change in outcome.ledger.changes if change.result == "made"}
    entries = outcome.database.entries.values()
    return next(e for e in entries if e["kind"] == kind and e["text"] in made)


def lose_a_row(outcome):
    del outcome.database.rows[ordinary_task(outcome)]


def double_a_row(outcome):
    outcome.database.rows["another id"] = outcome.database.rows[ordinary_task(outcome)]


def poison_a_task(outcome):
    outcome.records.append(outcome.records[0] | {"body": "A good task", "state": "open"})


def drain_late(outcome):
    outcome.drain_seconds = outcome.drain_bound_seconds + 1


def answering(*answers):
    def doctor(outcome):
        task_id, later = ordinary_task(outcome), time.time() + 60
        polls = [Poll(task_id, answer, later + n, later + n) for n, answer in enumerate(answers)]
        outcome.ledger.polls += polls

    doctor.__name__ = "answer " + " then ".join(answers)
    return doctor


def lose_a_comment(outcome):
    del outcome.database.entries[entry_of(outcome, "comment")["id"]]


def double_a_comment(outcome):
    outcome.database.entries["another"] = entry_of(outcome, "comment") | {"id": "another"}


def change_a_row_unrecorded(outcome):
    outcome.database.rows[ordinary_task(outcome)]["place"] = "Elsewhere"


def event_of_a_comment(outcome):
    entry_id = entry_of(outcome, "comment")["id"]
    return next(event["data"] for event in outcome.events if event["data"]["id"] == entry_id)


def lose_an_event(outcome):
    lost = event_of_a_comment(outcome)["id"]
    outcome.events = [event for event in outcome.events if event["data"]["id"] != lost]


def misnumber_an_event(outcome):
    event_of_a_comment(outcome)["sequence"] += 1


def reword_an_event(outcome):
    event_of_a_comment(outcome)["entry"] = {"by": "ana", "text": "Other words", "changes": None}


def lose_the_mail(outcome):
    outcome.sent["email"] = []


def lose_the_sms(outcome):
    outcome.sent["sms"] = []


def lose_the_cards(outcome):
    outcome.cards = outcome.cards[:1]


def do_a_repeat_again(outcome):
    made, later = next(c for c in outcome.ledger.changes if c.result == "made"), time.time() + 60
    outcome.ledger.changes.append(made._replace(asked_at=later, answered_at=later))


def edit_a_stale_version(outcome):
    edit = next(c for c in outcome.ledger.changes if c.seen and c.result == "made")
    unseen = {"task_id": edit.task_id, "kind": "changed", "author": "zoe", "text": None}
    unseen |= {"id": "unseen", "version": edit.seen + 1, "changes": {"place": [None, "Hall"]}}
    outcome.database = outcome.database._replace(
        entries={"unseen": unseen} | outcome.database.entries
    )


def renumber_in_a_restore(outcome):
    outcome.ledger.restores[0].tasks[ordinary_task(outcome)] = 0


def let_the_mirror_fall_behind(outcome):
    outcome.mirror[ordinary_task(outcome)]["etag"] = '"0"'


def keep_a_leavers_name(outcome):
    [leaver] = outcome.ledger.leavers
    outcome.leavers.rows[leaver.owned]["owner"] = leaver.name


def copying_a_mail(name, ids):
    def doctor(outcome):
        mails = outcome.sent["email"]
        copied = next(m for m in mails if m.news)
        mails += [copied._replace(id=each) for each in ids]

    doctor.__name__ = name
    return doctor


def double_many_mails(outcome):
    outcome.ledger.most_doubles = 0
    outcome.sent["email"] *= 2


@pytest.mark.parametrize(
    ("doctor", "promise"),
    [
        (lose_a_row, "no row"),
        (double_a_row, "more than one row"),
        (poison_a_task, "a good message in poison"),
        (drain_late, "the backlog did not drain in time"),
        (answering("stored", "accepted"), "a false status"),
        (answering("missing"), "a false status"),
        (answering("deleted"), "a false status"),
        (answering("stored", "failed"), "a false status"),
        (lose_a_comment, "a change not in its timeline"),
        (double_a_comment, "a timeline entry that nobody made"),
        (change_a_row_unrecorded, "a timeline that does not lead to its row"),
        (lose_an_event, "a change without its webhook event"),
        (misnumber_an_event, "a webhook event without its change"),
        (reword_an_event, "a webhook event that differs from its entry"),
        (lose_the_mail, "a notice not sent"),
        (lose_the_sms, "a notice not sent"),
        (lose_the_cards, "a task that Teams never heard of"),
        (do_a_repeat_again, "a repeat taken for a new command"),
        (edit_a_stale_version, "a change made over somebody else's"),
        (renumber_in_a_restore, "a number lost in a restore"),
        (let_the_mirror_fall_behind, "a mirror that differs"),
        (keep_a_leavers_name, "an erasure that took too much or too little"),
        (copying_a_mail("send_a_mail_three_times", "aaa"), "a notice repeated too often"),
        (copying_a_mail("send_a_notice_under_new_ids", "abcdefgh"), "a notice repeated too often"),
        (double_many_mails, "more doubled notices than the faults explain"),
    ],
)
def test_a_doctored_outcome_breaks_its_promise(outcome, doctor, promise):
    doctored = copy.deepcopy(outcome)
    doctor(doctored)
    assert len(check(doctored).get(promise, [])) > len(check(outcome).get(promise, []))
