"""A second storage account, and more queues."""

import json
import re
from collections import Counter

import pytest

from tests.harness.proxy import Cable
from tests.harness.samples import is_near, photo
from tests.harness.system import BRISK, OPERATOR, as_user, eventually


@pytest.fixture
def both(cable, secondary):
    return BRISK | {
        "FixitStorage": cable.connection_string,
        "FixitStorageSecondary": secondary.connection_string,
    }


def account_of(system, task_id):
    pattern = rf'"task.accepted", "task_id": "{task_id}", "account": "(\w+)"'
    return eventually(lambda: re.findall(pattern, system.host.log()))[0]


@pytest.mark.parametrize("fault", ["refuse", "hang"])
def test_submits_go_to_the_secondary_and_come_back_by_themselves(start, both, cable, mail, fault):
    system = start(both | {"FIXIT_SMTP_URL": mail.url})
    system.http.put("/api/me", json={"email": "carla@example.com"}, headers=as_user("carla"))
    assert account_of(system, system.stored(photo=photo())["id"]) == "primary"
    system.drained("fixits", "fixit-photos")
    cable.set(fault)

    first = system.submit(owner="carla", photo=photo(colour="blue"), timeout=3)
    following = [system.submit(timeout=1.5) for _ in range(5)]  # Less than one try at the primary.
    assert {account_of(system, task_id) for task_id in [first, *following]} == {"secondary"}
    url = system.until(first, photo_state="ready")["photo_url"]
    eventually(lambda: mail.to("carla@example.com"))
    health = system.http.get("/api/health", timeout=3)
    assert (health.status_code, health.json()["dependencies"]["storage"]["state"]) == (200, "down")

    cable.set("pass")
    eventually(lambda: account_of(system, system.submit()) == "primary")
    assert is_near(system.http.get(url, headers=as_user("ana")).content, (0, 0, 255))


def test_photos_stuck_in_one_account_hold_up_none_in_the_other(start, both, cable):
    system = start(both | {"AzureWebJobs.clean_photo.Disabled": "true"})
    for _ in range(3):
        system.stored(photo=photo())
    eventually(lambda: system.storage.depth("fixit-photos") == 3)
    system.host.stop()
    del system.host.env["AzureWebJobs.clean_photo.Disabled"]
    cable.blob.mode = "hang"
    system.host.start()
    assert system.until(system.submit(photo=photo()), seconds=20, photo_state="ready")
    system.host.kill()


def test_a_send_that_reached_both_accounts_is_one_row(start, both, cable, secondary):
    system = start(both | {"AzureWebJobs.store_task.Disabled": "true"})
    system.storage.put("fixits")
    cable.queue.mode = "lose-replies"
    task_id = system.submit(photo=photo())
    system.until(task_id, photo_state="ready")
    assert json.loads(system.storage.peek("fixits")[0].content)["task_id"] == task_id

    system.host.stop()
    cable.set("pass")
    del system.host.env["AzureWebJobs.store_task.Disabled"]
    system.host.start()
    system.drained("fixits")
    system.drained("fixit-photos")
    assert (len(system.rows()), system.poison()) == (1, [])
    system.http.delete(f"/api/tasks/{task_id}", headers=as_user("ana"))
    assert system.storage.names("photos") + secondary.names("photos") == []


@pytest.mark.parametrize("down", ["FixitStorage", "FixitStorageSecondary"])
def test_it_starts_with_either_account_down(start, both, second_azurite, stack, down):
    dead = Cable(second_azurite, stack)
    dead.set("refuse")
    system = start(both | {down: dead.connection_string})
    assert system.stored()["title"] == "Leaking pipe"
    assert system.http.get("/api/health").json()["status"] == "degraded"


def test_the_poison_tools_cover_both_accounts_and_say_when_they_can_not(
    start, both, cable, secondary
):
    system = start(both)
    system.storage.put("fixits", "junk 1", "junk 2")
    secondary.put("fixits", "junk 3")
    eventually(lambda: len(system.poison()) == 3)
    first = system.http.get("/api/poison?limit=2", headers=OPERATOR).json()
    rest = system.http.get("/api/poison", params={"cursor": first["next_cursor"]}, headers=OPERATOR)
    accounts = [record["account"] for record in first["items"] + rest.json()["items"]]
    assert accounts == ["primary", "primary", "secondary"]
    assert {q["account"] for q in json.loads(system.fixit("status", "--json"))["queues"]} == set(
        accounts
    )

    cable.blob.mode = "refuse"
    assert system.health()["storage"]["state"] == "degraded"
    partial = system.fixit("poison", "list", code=1)
    assert ("junk 3" in partial, "left out some records" in partial) == (True, True)


def test_tasks_spread_over_the_queues_and_each_has_its_own_poison(start):
    system = start(BRISK | {"FIXIT_QUEUE_COUNT": "3"})
    for n in range(90):
        system.submit(headers={"Idempotency-Key": str(n)})
    system.storage.put("fixits-2", "junk")
    system.drained("fixits", "fixits-1", "fixits-2")
    used = Counter(re.findall(r'"task.accepted".*"queue": "(.*?)"', system.host.log()))
    assert used.keys() == {"fixits", "fixits-1", "fixits-2"}
    assert min(used.values()) >= 20
    assert len(system.rows()) == 90
    assert [record["queue"] for record in system.poison()] == ["fixits-2"]
