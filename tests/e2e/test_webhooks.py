"""Events and cards pass through their own functions and queues, and a record can be replayed."""

from tests.harness.receivers import Receiver, Teams
from tests.harness.system import BRISK, eventually


def test_a_refused_event_is_replayed_under_its_id_and_no_url_is_shown(start, stack):
    hook, teams = stack.enter_context(Receiver()), stack.enter_context(Teams())
    hook.refuses = lambda event: event["type"] == "task.reported" and 400
    system = start(BRISK | hook.settings | teams.settings)
    task = system.stored(title="MARKER")
    eventually(lambda: hook.requests and teams.received)
    system.patch(task, priority="urgent")
    [record] = eventually(system.poison)
    assert (record["cause"], record["queue"]) == ("receiver-refused", "fixit-webhooks")
    assert "URL-SECRET" not in f"{record} {system.health()}"
    assert "MARKER" not in str(record)

    hook.refuses = lambda event: None
    system.fixit("poison", "replay", record["id"])
    eventually(lambda: len(hook.received) == len(teams.received) == 2)
    assert [event["data"]["sequence"] for event in hook.received] == [2, 1]
    assert hook.requests[0].headers["webhook-id"] == hook.requests[-1].headers["webhook-id"]
