"""All that the checks read, as plain data. It can be saved, and checked again without the world."""

import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from fixit_lib.app import assemble
from fixit_lib.core.settings import read_settings
from tests.chaos.ledger import PHONES, PRIVATE, Contents, Ledger
from tests.harness.erasing import places_with
from tests.harness.samples import is_near
from tests.harness.system import OPERATOR, eventually

_SINGLE = re.compile(r"\[Fix It\] \[(.*?)\] #(\d+) ")


class Notice(NamedTuple):
    """A mail or an SMS."""

    id: str  # A mail's `Message-ID`, or an SMS's text.
    to: str
    news: list  # Pairs of a kind, as it is worded, and a task's number. An SMS digest has no kinds.
    unlisted: int = 0  # Further tasks, which an SMS digest only counts.


@dataclass
class Outcome:
    ledger: Ledger
    drain_seconds: float
    drain_bound_seconds: float
    backlog: dict
    database: Contents  # Its rows and entries leave out the next.
    leavers: Contents  # The rows and entries of the tasks that leavers had a part in.
    records: list  # Poison records, open and replayed.
    sent: dict  # The notices, by channel.
    has_receivers: bool  # A webhook and Teams, for the next two.
    events: list
    cards: list  # Each with its lines.
    mirror: dict
    photo_folders: set
    wrong_photos: list
    traces: set  # The tables, containers and queues that have something of a leaver.

    def lost(self, what):
        """The union of one field of all restores."""
        return {each for restore in self.ledger.restores for each in getattr(restore, what)}

    @cached_property
    def ids_by_number(self):
        return {number: task_id for task_id, number in self.database.numbers.items()}

    @property
    def entries(self):
        """By id. A task that was deleted before a restore comes back without its entries."""
        lost = (each for restore in self.ledger.restores for each in restore.entries.values())
        gone = {each["id"]: each for each in lost if each["task_id"] in self.database.tombstones}
        return self.database.entries | gone

    def timelines(self):
        """The entries of each task, in order."""
        found = defaultdict(list)
        for entry in self.entries.values():
            found[entry["task_id"]].append(entry)
        return found


def gather(world, ledger, mirror, drain_seconds, drain_bound_seconds):
    eventually(mirror.sync)
    contents, poison = world.database.contents(), world.operator.poison
    theirs = {task_id for each in ledger.leavers for task_id in (each.reported, each.owned)}
    colours = {
        task_id: report.colour
        for task_id, report in ledger.accepted
        if report.colour and contents.rows.get(task_id, {}).get("photo_state") == "ready"
    }

    def is_wrong(numbered):
        number, task_id = numbered
        get, path = world.systems[number % 2].http.get, f"/api/tasks/{task_id}/photo"
        served = eventually(lambda: (r := get(path, headers=OPERATOR)).status_code != 503 and r)
        return not (served.is_success and is_near(served.content, colours[task_id]))

    markers = [PRIVATE, *(leaver.name for leaver in ledger.leavers)]
    services = assemble(read_settings(world.operator.env))
    with ThreadPoolExecutor(4) as threads:
        traces = threads.submit(places_with, markers, services, *world.accounts)
        records = threads.map(lambda state: poison("--state", state), ["open", "replayed"])
        verdicts = list(threads.map(is_wrong, enumerate(colours)))
    return Outcome(
        ledger,
        drain_seconds,
        drain_bound_seconds,
        world.backlog(),
        database=_part_of(contents, lambda task_id: task_id not in theirs),
        leavers=_part_of(contents, theirs.__contains__),
        records=[record for found in records for record in found],
        sent={
            "email": [_read_mail(to, mail) for [to], mail in world.mail.received],
            "sms": [_read_sms(form["To"], form["Body"]) for form in world.twilio.received],
        },
        has_receivers=world.has_receivers,
        events=[each for each in world.receiver.received if each["data"]["task_id"] not in theirs],
        cards=world.teams.lines(),
        mirror=mirror.tasks,
        photo_folders={n.split("/")[0] for each in world.accounts for n in each.names("photos")},
        wrong_photos=[task_id for task_id, wrong in zip(colours, verdicts, strict=True) if wrong],
        traces=traces.result(),
    )


def _part_of(contents, is_in):
    return contents._replace(
        rows={id_: row for id_, row in contents.rows.items() if is_in(id_)},
        entries={id_: each for id_, each in contents.entries.items() if is_in(each["task_id"])},
    )


def _read_mail(address, mail):
    if single := _SINGLE.match(str(mail["Subject"])):
        news = [(single[1], int(single[2]))]
    else:
        listed = re.findall(r"^#(\d+) .*\n(.*)", "\n".join(mail.get_content().splitlines()), re.M)
        news = [(kind, int(number)) for number, kinds in listed for kind in kinds.split(", ")]
    return Notice(str(mail["Message-ID"]).strip("<").split("@")[0], address.split("@")[0], news)


def _read_sms(phone, text):
    [to] = (name for name, each in PHONES.items() if each == phone)
    if single := _SINGLE.match(text):
        return Notice(text, to, [(single[1], int(single[2]))])
    news = [(None, int(number)) for number in re.findall(r"#(\d+)", text)]
    count = re.search(r"News on (\d+)", text)  # The morning's summary has none.
    return Notice(text, to, news, int(count[1]) - len(news) if count else 0)
