"""No status answer was false, by docs/calling/api.md and what was known when it was asked for."""

from collections import defaultdict


def answers(outcome):
    ledger, database = outcome.ledger, outcome.database
    failed = {record["task_id"] for record in outcome.records}
    # For each task, the requests that showed it to be in the database, and its deletes.
    seen, deletes = defaultdict(list), defaultdict(list)
    for poll in ledger.polls:
        if poll.answer in ("stored", "deleted"):
            seen[poll.task_id].append(poll)
    for change in ledger.changes:
        if change.is_done:
            seen[change.task_id].append(change)
        if change.kind == "delete" and change.result != "refused":
            deletes[change.task_id].append(change)

    def was_stored(poll):
        return any(each.answered_at < poll.asked_at for each in seen[poll.task_id])

    def is_true(poll):
        task_id = poll.task_id
        match poll.answer:
            case "accepted":
                return not was_stored(poll)
            case "not asked":  # It claims nothing.
                return True
            case "stored":
                made = (each for each in deletes[task_id] if each.is_done)
                if any(each.answered_at < poll.asked_at for each in made):
                    return False
                return task_id in database.rows or task_id in database.tombstones
            case "deleted":
                was_asked = any(each.asked_at < poll.answered_at for each in deletes[task_id])
                return was_asked and task_id in database.tombstones
            case "failed":
                return task_id in failed and not was_stored(poll)
        return False

    yield from (("a false status", poll) for poll in ledger.polls if not is_true(poll))
