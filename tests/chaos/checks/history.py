"""Timelines have the changes that were made, and the webhook has heard what timelines have."""

from collections import Counter, defaultdict
from uuid import UUID, uuid5

_TYPES = {"changed": "task.changed", "comment": "task.commented"}


def timelines(outcome):
    entries = outcome.entries.values()
    recorded = Counter(map(_change_in, entries))
    asked = defaultdict(set)
    for change in outcome.ledger.changes:
        if change.kind != "delete":
            asked[change.task_id, change.kind, change.value, change.by].add(change.result)
    for change, results in asked.items():
        if results & {"made", "repeated"} and change not in recorded:
            yield "a change not in its timeline", change
    for change, count in recorded.items():
        if count > 1 or asked[change] <= {"refused"}:
            yield "a timeline entry that nobody made", (change, count)

    by_task = outcome.timelines()
    for task_id, row in outcome.database.rows.items():
        state = {"place": None, "progress": "open"}
        for entry in by_task.get(task_id, []):
            for name, (old, new) in entry["changes"].items():
                if state.get(name) != old:
                    yield "a timeline that does not lead to its row", (task_id, entry["id"])
                state[name] = new
        if (state["place"], state["progress"] == "done") != (row["place"], row["is_done"]):
            yield "a timeline that does not lead to its row", (task_id, state)


def _change_in(entry):
    """As the ledger has it."""
    match entry["changes"]:
        case {"place": [_, place]}:
            kind, value = "place", place
        case {"progress": [_, "done"]}:
            kind, value = "finish", None
        case _:
            kind, value = entry["kind"], entry["text"]
    return entry["task_id"], kind, value, entry["author"]


def webhooks(outcome):
    database, by_task = outcome.database, outcome.timelines()
    # Each event's id, type and task, and its sequence number.
    due = {(id_, "task.reported", id_): 1 for id_ in (*database.rows, *database.tombstones)}
    for entries in by_task.values():
        due |= {_event_of(entry): sequence for sequence, entry in enumerate(entries, 2)}
    for task_id in database.tombstones:
        due[_delete_of(task_id)] = len(by_task.get(task_id, [])) + 2

    heard = set()
    for event in outcome.events:
        data = event["data"]
        heard.add(key := (data["id"], event["type"], data["task_id"]))
        if due.get(key) != data["sequence"]:
            yield "a webhook event without its change", (key, data["sequence"], due.get(key))
        elif (entry := database.entries.get(data["id"])) and not _tells(data, entry, database):
            yield "a webhook event that differs from its entry", key
    yield from (("a change without its webhook event", k) for k in due.keys() - heard)


def _event_of(entry):
    return entry["id"], _TYPES[entry["kind"]], entry["task_id"]


def _delete_of(task_id):
    return str(uuid5(UUID(task_id), "deleted")), "task.deleted", task_id


def _tells(data, entry, database):
    if data["entry"] is None:
        return entry["task_id"] in database.tombstones
    changes = {name: {"old": old, "new": new} for name, (old, new) in entry["changes"].items()}
    return data["entry"] == {
        "by": entry["author"],
        "text": entry["text"],
        "is_internal": False,
        "changes": changes or None,
    }
