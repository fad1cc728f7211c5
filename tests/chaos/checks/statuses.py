"""No status answer was false, by docs/calling/api.md and what was known when it was asked for."""

from collections import defaultdict
from math import inf


def answers(outcome):
    ledger, database = outcome.ledger, outcome.database
    reports = dict(ledger.accepted)
    # For each task, the requests that showed it to be in the database, and its deletes.
    seen, deletes = defaultdict(list), defaultdict(list)
    for poll in ledger.polls:
        if poll.answer in ("stored", "deleted"):
            seen[poll.task_id].append(poll)
    for change in ledger.changes:
        if change.result == "made":
            seen[change.task_id].append(change)
        if change.kind == "delete" and change.result != "refused":
            deletes[change.task_id].append(change)

    def restores(poll, what):
        """Those that had taken the task's row or its delete by the time of the answer."""
        earlier = (each for each in ledger.restores if each.swapped_at < poll.answered_at)
        return [each for each in earlier if poll.task_id in getattr(each, what)]

    def awaits_recovery(poll, what):
        return any(poll.asked_at < each.recovered_at for each in restores(poll, what))

    def was_stored(poll):
        since = max((each.swapped_at for each in restores(poll, "tasks")), default=-inf)
        # A request just after the swap began may still have reached the earlier database.
        since = max(
            (end for start, end in ledger.database_down if start <= since <= end), default=since
        )
        return any(since < s.asked_at and s.answered_at < poll.asked_at for s in seen[poll.task_id])

    def was_down(poll):
        return any(a < poll.answered_at and poll.asked_at < b for a, b in ledger.database_down)

    def is_true(poll):
        task_id = poll.task_id
        match poll.answer:
            case "accepted":
                return not was_stored(poll) or was_down(poll)
            case "stored":
                made = (each for each in deletes[task_id] if each.result == "made")
                if any(each.answered_at < poll.asked_at for each in made):
                    return awaits_recovery(poll, "deletes")
                return task_id in database.rows or task_id in database.tombstones
            case "deleted":
                was_asked = any(each.asked_at < poll.answered_at for each in deletes[task_id])
                return was_asked and task_id in database.tombstones
            case "missing":
                return awaits_recovery(poll, "tasks")
            case "failed":
                is_planted = reports[task_id].title.startswith("Planted")
                return is_planted and (not was_stored(poll) or was_down(poll))
        return False

    yield from (("a false status", poll) for poll in ledger.polls if not is_true(poll))
