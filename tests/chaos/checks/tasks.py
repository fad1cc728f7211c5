"""Each accepted task is one row with its own photo, only junk is poison, and the queues drain."""

import json
from collections import Counter

from tests.chaos.ledger import FRAGILE, REFUSED_PEOPLE


def rows(outcome):
    ledger, stored, gone = outcome.ledger, outcome.database.rows, outcome.database.tombstones
    titles = Counter(row["title"] for row in stored.values())
    yield from (("more than one row", title) for title, count in titles.items() if count > 1)
    reports = [*ledger.unanswered, *dict(ledger.accepted).values()]
    for title in titles.keys() - {report.title for report in reports} - {*ledger.csharp_titles}:
        yield "a row that nobody submitted", title
    yield from (("no row", title) for title in set(ledger.csharp_titles) - titles.keys())
    for task_id, report in ledger.accepted:
        if row := stored.get(task_id):
            if any(row[f] != getattr(report, f) for f in ("title", "notes", "created_by", "owner")):
                yield "other content", task_id
        elif task_id not in gone:
            yield "no row", task_id

    deletes = [change for change in ledger.changes if change.kind == "delete"]
    made = {change.task_id for change in deletes if change.is_done}
    yield from (("a delete undone", each) for each in (made - gone) | (gone & stored.keys()))
    for task_id in gone - {change.task_id for change in deletes if change.result != "refused"}:
        yield "a delete that nobody made", task_id


def photos(outcome):
    for task_id in outcome.photo_folders & outcome.database.tombstones:
        yield "a deleted task's photo kept", task_id
    yield from (("not its photo", task_id) for task_id in outcome.wrong_photos)
    for task_id, report in outcome.ledger.accepted:
        wanted = "unreadable" if report.kills_decoder else report.colour and "ready"
        state = outcome.database.rows.get(task_id, {}).get("photo_state", wanted)
        if state != wanted:
            yield "not its photo", (task_id, state)


def poison(outcome):
    junk = set(outcome.ledger.junk)
    for record in outcome.records:
        failures = [event["kind"] for event in record["history"]].count("failed")
        is_settled = record["state"] == "replayed" and (
            (needs_an_operator(record) and failures == 1)
            or (record["cause"] == "bug" and FRAGILE in record["body"])
        )
        if not (is_settled or record["body"] in junk):
            yield (
                "a good message in poison",
                [record[f] for f in ("id", "queue", "cause", "reason")],
            )
    for body in junk - {r["body"] for r in outcome.records if r["reason"] and r["state"] == "open"}:
        yield "junk not in poison", body


def needs_an_operator(record):
    """The records that the faults call for, and that the campaign replays at its end."""
    match record["cause"]:
        case "crashes":
            return "Planted" in record["body"]
        case "notice-refused":
            return json.loads(record["body"])["recipient"] in REFUSED_PEOPLE
    return record["cause"] == "notice-unconfirmed"


def drain(outcome):
    if outcome.drain_seconds > outcome.drain_bound_seconds:
        case = f"{outcome.drain_seconds:.0f} s, and left {outcome.backlog}"
        yield "the backlog did not drain in time", case
    yield from (("an undocumented answer, or a crash", each) for each in outcome.ledger.surprises)
