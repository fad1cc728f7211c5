"""Runs the fault campaign and gives its verdict. Ctrl-C skips the remaining faults."""

import argparse
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from tests.chaos.campaign import run
from tests.chaos.checks import check, notices


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=5000)
    parser.add_argument("--faults", type=int, default=125)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--no-receivers",
        dest="with_receivers",
        action="store_false",
        help="do without the webhook and Teams, which take most of a task's time",
    )
    parser.add_argument("--minutes", type=float, help="start no fault after this time")
    parser.add_argument("--check", type=Path, metavar="FOLDER", help="check a failed run again")
    given = parser.parse_args()
    folder = given.check or Path(tempfile.mkdtemp(prefix="fixit-chaos-"))
    saved = folder / "outcome.pickle"
    if not given.check:
        print(f"Logs are in {folder}", flush=True)
        size, cut_short = (given.tasks, given.faults), _cut_short(given.minutes)
        outcome = run(folder, *size, given.seed, cut_short, given.with_receivers)
        saved.write_bytes(pickle.dumps(outcome))
    outcome = pickle.loads(saved.read_bytes())
    broken, ledger = check(outcome), outcome.ledger
    _print_counts(outcome)
    _write_findings(folder, ledger, broken)
    for promise, cases in broken.items():
        print(f"BROKEN: {promise}: {len(cases)}, such as {cases[:3]}")
    if not broken:
        print("Every promise held.")
    if ledger.hiccups:
        print(f"The campaign's own code failed {len(ledger.hiccups)} times, and went on.")
    if broken or ledger.hiccups:
        sys.exit(f"See findings.txt and the hosts' logs in {folder}")
    if not given.check:
        shutil.rmtree(folder)


def _cut_short(minutes):
    event = threading.Event()

    def on_interrupt(*_):
        print(
            "The verdict follows once these faults end. Interrupt again to do without.", flush=True
        )
        signal.signal(signal.SIGINT, signal.default_int_handler)
        event.set()

    signal.signal(signal.SIGINT, on_interrupt)
    if minutes:
        timer = threading.Timer(minutes * 60, event.set)
        timer.daemon = True
        timer.start()
    return event


def _print_counts(outcome):
    ledger, database, lost = outcome.ledger, outcome.database, outcome.lost
    reports = dict(ledger.accepted).values()
    counts = {
        "Faults": Counter(name for name, _, _ in ledger.faults),
        "Accepted tasks": len(reports),
        "Those planted in poison": sum(each.title.startswith("Planted") for each in reports),
        "Those with photos": sum(bool(each.colour or each.kills_decoder) for each in reports),
        "Submits without a key that got no 202": len(ledger.unanswered),
        "C# messages": len(ledger.csharp_titles),
        "Rows": len(database.rows),
        "Changes made": Counter(each.kind for each in ledger.changes if each.result == "made"),
        "Answers to commands": Counter(each.result for each in ledger.changes),
        "Timeline entries": len(database.entries),
        "Status answers": Counter(each.answer for each in ledger.polls),
        "Undone by restores": Counter(
            {what: len(lost(what)) for what in ("tasks", "deletes", "entries")}
        ),
        "Junk messages": len(ledger.junk),
        "Poison records": Counter(f"{each['state']} {each['cause']}" for each in outcome.records),
        "Webhook events": len(events := {each["data"]["id"] for each in outcome.events}),
        "Repeats of those": len(outcome.events) - len(events),
        "Teams cards": len(outcome.cards),
        "Mails and SMS": Counter({channel: len(each) for channel, each in outcome.sent.items()}),
        "Notices in the mails": sum(len(mail.news) for mail in outcome.sent["email"]),
        "Doubles": f"{notices.doubles(outcome)}, of {ledger.most_doubles} allowed",
        "Seconds to drain": f"{outcome.drain_seconds:.0f}, of {outcome.drain_bound_seconds:.0f}",
    }
    for name, count in counts.items():
        print(f"{name}:", f"{count.total()} {dict(count)}" if isinstance(count, Counter) else count)


def _write_findings(folder, ledger, broken):
    """Every case, and each fault with its times as the hosts' logs give them."""

    def clock(seconds):
        return time.strftime("%X", time.localtime(seconds))

    lines = [f"{promise}: {case}" for promise, cases in broken.items() for case in cases]
    lines += ledger.hiccups
    lines += [f"{clock(a)} to {clock(b)} ({a:.1f}): {name}" for name, a, b in ledger.faults]
    (folder / "findings.txt").write_text("\n".join(lines), "utf-8")


if __name__ == "__main__":
    main()
