"""People act from stale pages, lose answers, repeat commands, and follow the feed.

They meet restores and erasures. Each step goes to the real app and to the model, which must agree.
"""

import sys
from unittest.mock import patch

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from fixit_lib.tasks import journal
from tests.harness.samples import is_near, photo
from tests.model.model import CLOSED, DISPATCHERS, EVE, Model, Task

COLOURS = {"red": (255, 0, 0), "blue": (0, 0, 255), "lime": (0, 255, 0)}
ACTIONS = {"started": "start", "done": "done", "declined": "decline"}
# Few values, so that they go and come back, and equal texts meet.
VALUES = {
    "title": st.sampled_from(["Leak", "Flood"]),
    "owner": st.sampled_from(["bruno", "carla"]),
    "priority": st.sampled_from(["normal", "urgent"]),
    "progress": st.sampled_from(list(ACTIONS)),
}
one_of_them = st.integers(0, 1)
anybody = st.sampled_from(["ana", "bruno", "dora"])
dispatchers = st.sampled_from(DISPATCHERS)
changes = st.one_of(
    *(st.fixed_dictionaries({name: values}) for name, values in VALUES.items()),
    st.fixed_dictionaries({}, optional=VALUES),
)


class Changes(RuleBasedStateMachine):
    def __init__(self, site):
        super().__init__()
        site.reset()
        self.site, self.model = site, Model()
        self.seen = {}  # By person and task's id: the version, and the length of the timeline.
        self.sent = []  # Functions that each send a command again, and check the answer.
        self.mirror, self.cursor = {}, ""
        self.backup = site.back_up()

    @initialize()
    def start_with_two_tasks(self):
        self.report("bruno")
        self.report("carla")

    @precondition(lambda self: len(self.model.tasks) < 4)
    @rule(owner=VALUES["owner"])
    def report(self, owner):
        stored = self.site.run(self.site.people["ana"].report("Leak", owner=owner))
        values = {"title": "Leak", "owner": owner, "priority": "normal", "progress": "open"}
        self.model.report(Task(stored["id"], stored["number"], "ana", values | {"photo": None}))

    @rule(person=anybody | dispatchers)
    def reload_every_page(self, person):
        for task in self.model.tasks:
            self.seen[person, task.id] = task.version, len(task.history) + 1

    @rule(person=anybody, which=one_of_them, wanted=changes, comment=st.sampled_from([None, "Yes"]))
    def use_the_form(self, person, which, wanted, comment):
        self._post_form(person, self._task(which), wanted, comment)

    @rule(person=anybody, which=one_of_them, colour=st.sampled_from([None, *COLOURS]))
    def change_the_photo(self, person, which, colour):
        new = colour and f"{colour} {len(self.sent)}"  # No two uploads are the same photo.
        self._post_form(person, self._task(which), {"photo": new}, None)

    @rule(person=anybody, which=one_of_them, wanted=changes)
    def use_the_form_and_die_after_the_commit(self, person, which, wanted):
        with patch.object(journal, "note_commits"):
            self._post_form(person, self._task(which), wanted, "Lost answer")
        self.site.work(31)

    @rule(person=anybody, which=one_of_them, wanted=changes, is_blind=st.booleans())
    def patch_by_the_api(self, person, which, wanted, is_blind):
        task, key = self._task(which), self._new_key()
        version = self._seen(person, task)[0]

        def send():
            is_refused = not (is_blind or version == task.version)
            expected = "clash"
            if (
                not is_refused
                or (key, task.id) in self.model.used_keys
                or not task.is_open_to(person)
            ):
                [expected] = self.model.change(person, key, [(task, task.version)], wanted)
            headers = {"Idempotency-Key": key, "If-Match": "*" if is_blind else f'"{version}"'}
            answer = self.site.request(
                person, "PATCH", f"/api/tasks/{task.id}", headers, json=wanted
            )
            _check(answer, expected, answer.headers.get("Idempotent-Replayed"))

        self._send(send)

    @precondition(lambda self: len(self.model.tasks) > 2)
    @rule(person=st.sampled_from(["ana", "dora"]), which=one_of_them)
    def delete(self, person, which):
        task, key = self._task(which), self._new_key()
        form = {"action": "delete", "key": key, "entries": self._seen(person, task)[1]}

        def send():
            statuses = {"clash": [412], "forbidden": [403], "hidden": [303, 404]}
            expected = self.model.delete(person, key, task, form["entries"])
            answer = self.site.request(person, "POST", f"/tasks/{task.id}", data=form)
            assert answer.status_code in statuses.get(expected, [303])

        self._send(send)

    @rule(person=dispatchers, wanted=changes.filter(bool))
    def change_many(self, person, wanted):
        versions, key = [(t, self._seen(person, t)[0]) for t in self.model.tasks], self._new_key()
        etags = {task.id: f'"{version}"' for task, version in versions}
        body, words = {"ids": list(etags), "etags": etags, "change": wanted}, {"clash": "outdated"}

        def send():
            expected = self.model.change(person, key, versions, wanted)
            headers = {"Idempotency-Key": key}
            answer = self.site.request(person, "POST", "/api/dispatch/changes", headers, json=body)
            outcomes = [item["outcome"] for item in answer.json()["items"]]
            assert outcomes == [(words | {"hidden": "missing"}).get(e, e) for e in expected]

        self._send(send)

    @rule(person=dispatchers, names=st.permutations(["bruno", "carla"]))
    def cover(self, person, names):
        (leaver, substitute), key = names, self._new_key()
        theirs = [
            (task, task.version)
            for task in self.model.tasks
            if not task.is_deleted
            if task.values["owner"] == leaver and task.values["progress"] not in CLOSED
        ]
        self.model.change(person, key, theirs, {"owner": substitute})
        body, headers = {"from": leaver, "to": substitute}, {"Idempotency-Key": key}

        def send():
            answer = self.site.request(person, "POST", "/api/dispatch/cover", headers, json=body)
            assert answer.json()["tasks"] == len(theirs)

        self._send(send)

    @precondition(lambda self: self.sent)
    @rule(age=st.integers(0, 5))
    def repeat_a_command(self, age):
        self.sent[-1 - age % len(self.sent)]()
        self.site.work()

    @rule(limit=st.sampled_from([1, 2, 200]))
    def follow_the_feed(self, limit):
        answer = self.site.get("/changes", after=self.cursor, limit=limit)
        if answer.status_code == 410:
            self.mirror, self.cursor = {}, ""
            return
        page = answer.json()
        for item in page["items"]:
            self.mirror[item["task_id"]] = item["task"]
        self.cursor = page["next_cursor"]

    @precondition(lambda self: len(self.sent) > 2 and not self.model.was_erased)
    @rule(spared=st.booleans())
    def erase_eve(self, spared):
        """She reports, writes and adds a photo, and is named by others. Then she is erased."""
        site, task = self.site, self._task(0)
        hers = site.run(site.people[EVE].report(f"{EVE}'s leak", notes=f"{EVE}!", owner="bruno"))
        values = {"title": "[erased]", "owner": "bruno", "priority": "normal", "progress": "open"}
        self.model.report(Task(hers["id"], hers["number"], EVE, values | {"photo": None}))
        self._post_form(EVE, self._task(0), {"photo": "red eve"}, f"I am {EVE}")
        for text in ("Ask Zyxwv", "Zyxwv is a brand"):
            self._post_form("dora", task, {}, text)
        self.sent[-3:] = [lambda: None] * 3  # Repeats of what is erased are not modelled.
        site.work(31)
        site.erase(EVE, spared=["Zyxwv is a brand"] * spared)
        self.model.erase(EVE, spared=["Zyxwv is a brand"] * spared)

    @rule()
    def back_up(self):
        self.backup = self.site.back_up()

    @precondition(lambda self: len(self.sent) % 3 == 2)
    @rule(interrupt_after=st.none() | st.integers(0, 40))
    def restore_and_recover(self, interrupt_after):
        entry_ids = {task.id: self._entry_ids(task) for task in self.model.tasks}
        versions = self._versions()
        self.site.restore(self.backup)
        if interrupt_after is not None:
            self.site.recover(interrupt_after)
        result = self.site.recover()
        assert (result.not_brought_back, result.renumbered) == ([], {})
        self.site.work()
        assert {task.id: self._entry_ids(task) for task in self.model.tasks} == entry_ids
        for task in (each for each in self.model.tasks if not each.is_deleted):
            # A repeated erasure may make a further version, but none is ever used twice.
            further = self._versions()[task.id] - versions[task.id]
            assert 0 <= further <= self.model.was_erased
            task.pass_versions(further)

    def teardown(self):
        if sys.exception():  # A step has failed.
            return
        while self._catch_up():
            pass
        stored = {task["id"]: task for task in self.site.get("/tasks").json()["items"]}
        assert {key: task for key, task in self.mirror.items() if task} == stored
        assert stored.keys() == {task.id for task in self.model.tasks if not task.is_deleted}
        for task in (each for each in self.model.tasks if not each.is_deleted):
            self._compare(task, stored[task.id])
        assert sorted(self.site.notices()) == sorted(self.model.notices)
        assert self.site.team.poison == []
        if self.model.was_erased:
            assert self.site.texts_with(EVE, but="zyxwv is a brand") == set()

    def _versions(self):
        return {t["id"]: int(t["etag"].strip('"')) for t in self.site.get("/tasks").json()["items"]}

    def _catch_up(self):
        before = self.cursor
        self.follow_the_feed(200)
        return self.cursor != before

    def _compare(self, task, row):
        values = {name: row[name] for name in VALUES} | {"photo": task.values["photo"]}
        assert (values, row["number"], row["etag"]) == (
            task.values,
            task.number,
            f'"{task.version}"',
        )
        assert row["photo_state"] == (task.values["photo"] and "ready")
        if task.values["photo"]:
            picture = self.site.get(f"/tasks/{task.id}/photo").content
            assert is_near(picture, COLOURS[task.values["photo"].split()[0]])

        def told(entry):
            return entry["text"] or {name: each["new"] for name, each in entry["changes"].items()}

        def without_photo_id(what):
            is_photo = isinstance(what, dict) and "photo" in what
            return what | {"photo": bool(what["photo"])} if is_photo else what

        entries = self.site.get(f"/tasks/{task.id}/timeline").json()["items"][1:]
        assert [(entry["by"], without_photo_id(told(entry))) for entry in entries] == [
            (author, without_photo_id(what)) for author, _, what in task.history
        ]

    def _post_form(self, person, task, wanted, comment):
        key, version = self._new_key(), self._seen(person, task)[0]
        form = {name: wanted[name] for name in wanted.keys() - {"progress", "photo"}}
        form |= {"key": key, "version": version, "text": comment or ""}
        form["action"] = ACTIONS.get(wanted.get("progress"), "comment")
        files = None
        if new_photo := wanted.get("photo"):
            files = {"new_photo": photo(colour=new_photo.split()[0])}
        elif "photo" in wanted:
            form["action"] = "remove-photo"

        def send():
            [expected] = self.model.change(person, key, [(task, version)], wanted, comment)
            answer = self.site.request(person, "POST", f"/tasks/{task.id}", data=form, files=files)
            _check(answer, expected, answer.cookies.get("fixit_confirmation") == "repeated")

        self._send(send)

    def _send(self, send):
        self.sent.append(send)
        send()
        self.site.work()

    def _task(self, which):
        return self.model.tasks[-1 - which]

    def _seen(self, person, task):
        return self.seen.get((person, task.id), (1, 1))

    def _new_key(self):
        return f"key-{len(self.sent)}"

    def _entry_ids(self, task):
        return [
            e["id"] for e in self.site.get(f"/tasks/{task.id}/timeline").json().get("items", [])
        ]


def _check(answer, expected, is_called_a_repeat):
    statuses = {"clash": [412], "hidden": [404, 410]}.get(expected, [200, 204, 303])
    assert answer.status_code in statuses, (expected, answer.status_code)
    assert bool(is_called_a_repeat) == (expected == "repeated")


def run_machine(site, runs, steps=40):
    chosen = settings(
        max_examples=runs,
        stateful_step_count=steps,
        phases=[Phase.generate],  # Shrinking would take minutes. The failure lists its steps.
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Changes(site), settings=chosen)
