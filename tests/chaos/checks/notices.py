"""People hear what docs/using/pages.md says, and no more often than it allows."""

import json
from collections import Counter, defaultdict

from tests.chaos.ledger import PEOPLE, PHONES, Report

_KINDS = {
    "Assigned to you": "assigned",
    "Done": "done",
    "Changed": "changed",
    "New comment": "comment",
    "Deleted": "deleted",
}


def mails(outcome):
    causes, due = _causes(outcome)
    sent = _carriers(outcome, outcome.sent["email"])
    unsent = due - sent.keys() - _held(outcome.lost("unsent"), "email")
    yield from (("a notice not sent", notice) for notice in unsent)
    yield from (("a notice without a cause", notice) for notice in sent.keys() - causes.keys())


def texts(outcome):
    """A digest by SMS names five tasks, with no kinds, and counts the rest."""
    causes, due = _causes(outcome)
    sent, known = _carriers(outcome, outcome.sent["sms"]), {(p, None, t) for p, _, t in causes}
    for notice in sent.keys() - causes.keys() - known:
        yield "a notice without a cause", ("sms", notice)
    unnamed = due - sent.keys() - _held(outcome.lost("unsent"), "sms")
    for person in PHONES:
        tasks = {t for p, _, t in unnamed if p == person and (p, None, t) not in sent}
        if len(tasks) > sum(each.unlisted for each in outcome.sent["sms"] if each.to == person):
            yield "a notice not sent", ("sms", person, sorted(tasks))


def repeats(outcome):
    """A notice is in one mail, which arrives twice at most, and only if a fault hid its outcome."""
    causes, _ = _causes(outcome)
    # runbook.md: a notice that was held at the backup, or was sent since, can come again.
    restored, forgotten = Counter(), Counter()
    for restore in outcome.ledger.restores:
        since = [outcome.sent["email"][position] for position in restore.mails]
        restored.update(_held(restore.held_again, "email") | _carriers(outcome, since).keys())
        forgotten.update(mail.id for mail in since)
    for notice, ids in _carriers(outcome, outcome.sent["email"]).items():
        if notice in causes and len(ids) > causes[notice] * (1 + restored[notice]):
            yield "a notice repeated too often", (notice, sorted(ids))

    # poison.md: a replay sends it up to twice more.
    unconfirmed = (each for each in outcome.records if each["cause"] == "notice-unconfirmed")
    replays = Counter(json.loads(record["body"]).get("notice_id") for record in unconfirmed)
    for mail_id, count in Counter(mail.id for mail in outcome.sent["email"]).items():
        if count > 2 * (1 + replays[mail_id]) + forgotten[mail_id]:
            yield "a notice repeated too often", (mail_id, count)
    if (count := doubles(outcome)) > (most := outcome.ledger.most_doubles + replays.total()):
        yield "more doubled notices than the faults explain", (count, most)


def doubles(outcome):
    """An SMS has no id, so it counts if a single notice's text comes more often than its cause."""
    causes, _ = _causes(outcome)
    singles = (each for each in outcome.sent["sms"] if each.news and each.news[0][0])
    texts = Counter(notice for each in singles for notice in _carriers(outcome, [each]))
    mail_ids = [mail.id for mail in outcome.sent["email"]]
    return len(mail_ids) - len(set(mail_ids)) + (texts - causes).total()


def _held(notices, channel):
    """runbook.md: a restore loses the notices that waited for a digest."""
    return {notice[1:] for notice in notices if notice[0] == channel}


def _carriers(outcome, sent):
    """For each notice that arrived, as a person, a kind and a task, the ids of what had it."""
    ids = outcome.ids_by_number
    found = defaultdict(set)
    for each in sent:
        for kind, number in each.news:
            found[each.to, _KINDS.get(kind, kind), ids.get(number, number)].add(each.id)
    return found


def _causes(outcome):
    """How many changes called for each notice, and the notices that are still true at the end."""
    database, causes, due = outcome.database, Counter(), set()
    fields = ("title", "notes", "created_by", "owner")
    reports = {id_: Report(*map(row.get, fields)) for id_, row in database.rows.items()}
    reports |= dict(outcome.ledger.accepted)

    def tell(people, kind, task_id, actor, is_due):
        for person in {*people} & {*PEOPLE} - {actor}:
            causes[person, kind, task_id] += 1
            if is_due:
                due.add((person, kind, task_id))

    finished = set()
    for entry in outcome.entries.values():
        task_id, actor = entry["task_id"], entry["author"]
        report, is_due = reports[task_id], task_id in database.rows
        if entry["kind"] == "comment":
            tell([report.created_by, report.owner], "comment", task_id, actor, is_due)
        elif "progress" in entry["changes"]:
            tell([report.created_by], "done", task_id, actor, is_due)
            finished.add(task_id)
        else:  # The owner hears of a new place only while the task is open.
            tell([report.owner], "changed", task_id, actor, is_due and task_id not in finished)

    for task_id, report in reports.items():
        is_due = task_id in database.rows and task_id not in finished
        tell([report.owner], "assigned", task_id, report.created_by, is_due)
    deletes = (each for each in outcome.ledger.changes if each.kind == "delete" and each.is_done)
    for task_id, actor in {(each.task_id, each.by) for each in deletes}:
        report = reports[task_id]
        people = [report.created_by] if task_id in finished else [report.created_by, report.owner]
        tell(people, "deleted", task_id, actor, is_due=True)
    return causes, due
