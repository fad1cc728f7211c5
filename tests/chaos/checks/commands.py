"""No command is done twice or over somebody else's, and a restore loses none."""

from collections import defaultdict


def repeats(outcome):
    """Once a command has been answered as done, each later answer calls it a repeat."""
    tries = defaultdict(list)
    for change in outcome.ledger.changes:
        tries[change.key, change.task_id].append(change)
    for each in tries.values():
        done = [change.answered_at for change in each if change.is_done]
        later = (change for change in each if done and change.asked_at > min(done))
        for change in later:
            if change.result in ("made", "refused"):
                yield "a repeat taken for a new command", change


def clashes(outcome):
    """An edit is made only to the version that it names. A bulk change merges with other fields."""
    timelines = outcome.timelines()
    for change in outcome.ledger.changes:
        if change.seen and change.result == "made":
            since = [e for e in timelines[change.task_id] if (e["version"] or 0) > change.seen]
            places = [entry["changes"].get("place", [None, None])[1] for entry in since]
            if change.value in places:  # If not, the check of timelines says so.
                missed = since[: places.index(change.value)]
                authors = [entry["author"] for entry in missed if "place" in entry["changes"]]
                if authors[-1:] not in ([], [change.by]) or (missed and not change.is_of_many):
                    yield "a change made over somebody else's", change


def restores(outcome):
    database = outcome.database
    for restore in outcome.ledger.restores:
        for task_id, number in restore.tasks.items():
            if database.numbers.get(task_id) != number:
                yield "a number lost in a restore", (task_id, number, database.numbers.get(task_id))
        for entry_id, entry in restore.entries.items():
            if entry_id not in database.entries and entry["task_id"] in database.rows:
                yield "an entry lost in a restore", entry
        yield from (("something not brought back", line) for line in restore.not_brought_back)


def mirror(outcome):
    rows = outcome.database.rows | outcome.leavers.rows
    for task_id in rows.keys() | outcome.mirror.keys():
        row, copy = rows.get(task_id, {}), outcome.mirror.get(task_id, {})
        if not row or row != {name: copy.get(name) for name in row}:
            yield "a mirror that differs", (row, copy)
