"""The faults. Each lasts as long as its `with` block."""

import re
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from tests.chaos import leavers
from tests.chaos.clients import Clients
from tests.chaos.ledger import FRAGILE, REFUSED_PEOPLE, Ledger, Report
from tests.chaos.world import World
from tests.harness.samples import csharp_message, task_message
from tests.harness.system import eventually

_MAILS_AT_ONCE = 3  # For each host.
_MOST_RARE_BUG_SECONDS = 90
_LAST_ATTEMPT = re.compile(rb'"message.failed".*"cause": "bug".*"attempts": 5')


class Scene(NamedTuple):
    world: World
    ledger: Ledger
    clients: Clients


@contextmanager
def kill_a_host(scene, chance):
    host = chance.choice(scene.world.systems).host
    host.kill()
    yield
    host.start()


@contextmanager
def deploy_a_bad_release(scene, chance):
    system = chance.choice(scene.world.systems)
    scene.world.deploy(system, failing="")
    yield
    scene.world.deploy(system)


@contextmanager
def deploy_a_rare_bug(scene, chance):
    """To both hosts, until a task's five attempts have failed while other tasks succeed."""

    def failed_tasks():
        logs = (system.folder / "host.log" for system in scene.world.systems)
        return sum(len(_LAST_ATTEMPT.findall(log.read_bytes())) for log in logs)

    for system in scene.world.systems:
        scene.world.deploy(system, failing=FRAGILE)
    earlier, give_up_at = failed_tasks(), time.time() + _MOST_RARE_BUG_SECONDS
    scene.clients.submit(chance.random(), notes=FRAGILE)
    yield
    while failed_tasks() == earlier and time.time() < give_up_at:
        scene.clients.submit(chance.random(), notes="Sound")
        time.sleep(1)
    for system in scene.world.systems:
        scene.world.deploy(system)


@contextmanager
def skew_the_clocks(scene, chance):
    scene.world.skew_clocks(chance.choice([-30, 30]))
    yield
    scene.world.skew_clocks(0)


@contextmanager
def stop_the_database(scene, chance):
    scene.world.database.server.stop(chance.choice(["fast", "immediate"]))
    yield
    scene.world.database.server.start()


@contextmanager
def break_the_database_link(mode, scene, chance):
    scene.world.database.proxy.mode = mode
    yield
    scene.world.database.proxy.mode = "pass"


@contextmanager
def burden_the_database(mode, scene, chance):
    scene.world.database.set_mode(mode)
    yield
    scene.world.database.set_mode("well")


@contextmanager
def lock_the_tasks(scene, chance):
    with scene.world.database.locked():
        yield


@contextmanager
def restore_and_recover(scene, chance):
    """As docs/running/runbook.md says. The backup is from the start of the fault."""
    world, began = scene.world, datetime.now(UTC)
    since = began.isoformat()
    earlier_mails, backup = len(world.mail.received), world.database.back_up()
    yield
    _insist(world, "pause", "--reason", "Restoring")
    scene.ledger.restores.append(restore := world.database.take_away(backup))
    restore.mails = range(earlier_mails, len(world.mail.received))
    env = {"FIXIT_DATABASE_URL": world.database.server.url(backup)}
    on_backup = partial(_insist, world, env=env)
    on_backup("db", "upgrade")
    said = on_backup("db", "recover", "--since", since, or_says="could not be brought back")
    restore.not_brought_back = re.findall(r"^  (.+: .+)", said, re.MULTILINE)
    world.database.put_in_place(backup)
    _insist(world, "resume")


@contextmanager
def erase_somebody(scene, chance):
    leaver = leavers.leave_traces(scene.clients, scene.ledger, chance)
    yield
    leavers.erase(scene.clients, leaver, chance)


@contextmanager
def break_the_primary(mode, scene, chance):
    scene.world.cable.set(mode)
    yield
    scene.world.cable.set("pass")


@contextmanager
def stop_the_mail(scene, chance):
    scene.world.mail.stop()
    yield
    scene.world.mail.start()


@contextmanager
def mute_the_mail(scene, chance):
    scene.world.mail.is_mute = True
    yield
    scene.world.mail.is_mute = False


@contextmanager
def refuse_some_recipients(scene, chance):
    refusal = "550 5.1.1 Recipient address rejected: User unknown"
    scene.world.mail.replies = {f"{name}@example.com": refusal for name in REFUSED_PEOPLE}
    yield
    scene.world.mail.replies = {}


@contextmanager
def stop_the_receiver(scene, chance):
    scene.world.receiver.stop()
    yield
    scene.world.receiver.start()


@contextmanager
def break_a_receiver(name, modes, scene, chance):
    receiver = getattr(scene.world, name)
    receiver.mode = chance.choice(modes)
    yield
    receiver.mode = "pass"


@contextmanager
def fail_the_sms(scene, chance):
    twilio = scene.world.twilio
    twilio.failures = [chance.choice([twilio.TOO_MANY, twilio.UNAVAILABLE])] * 1000
    yield
    twilio.failures = []


@contextmanager
def mute_the_sms(scene, chance):
    scene.world.twilio.is_mute = True
    yield
    scene.world.twilio.is_mute = False


@contextmanager
def pause_the_workers(scene, chance):
    """The operator does not wait long for workers that another fault holds up."""
    with scene.world.operator.start_fixit("pause") as pause:
        yield
        with suppress(subprocess.TimeoutExpired):
            pause.wait(5)
        pause.kill()
    _insist(scene.world, "resume")


@contextmanager
def kill_the_decoder(scene, chance):
    scene.clients.submit(chance.random(), kills_decoder=True)
    yield


@contextmanager
def send_junk(scene, chance):
    ledger, mark = scene.ledger, len(scene.ledger.junk)
    bodies = [
        f"junk {mark}",
        f'{{"id": "junk {mark}"}}',
        csharp_message(Title=None, Notes=str(mark)),
    ]
    titles = [f"From C# {mark} {n}" for n in range(5)]  # Good neighbours, which have no id.
    good = [csharp_message(Title=title) for title in titles]
    chance.choice(scene.world.accounts).put("fixits", *bodies, *good)
    ledger.junk += bodies
    ledger.csharp_titles += titles
    yield


@contextmanager
def interrupt_a_replay(scene, chance):
    """Of good tasks, planted in poison as if crashes had put them there."""
    account = scene.world.accounts[0]
    for _ in range(20):
        message = task_message(title=f"Planted {chance.random()}", resends=3)
        account.put("fixits-poison", message.encode())
        report = Report(message.title, None, message.created_by, message.owner)
        scene.ledger.accepted.append((str(message.task_id), report))
    command = ("poison", "replay", "--text", "Planted", "--rate", "3")
    with scene.world.systems[0].start_fixit(*command) as replay:
        with suppress(subprocess.TimeoutExpired):
            replay.wait(2)  # For the command to start.
        yield
        replay.send_signal(chance.choice([signal.SIGKILL, signal.SIGTERM]))
        replay.communicate()


def _insist(world, *command, or_says=None, env=None):
    """Each of these commands says that it is safe to repeat."""

    def succeeds():
        with world.operator.start_fixit(*command, env=env) as process:
            output = "".join(process.communicate())
        is_final = or_says and or_says in output and "has not finished" not in output
        if process.returncode and not is_final:
            return print(
                f"fixit {' '.join(command)} is tried again, after: {output[-300:]}", flush=True
            )
        return output or "Done."

    return eventually(succeeds, seconds=300)


class Fault(NamedTuple):
    strike: Callable
    takes: str  # Faults that share one of these words never overlap.
    weight: int = 4  # How often it comes. Those that take long are rare.
    most_doubles: int = 0  # Notices that may be under way, and whose outcome it can hide.


_BOTH = 2 * _MAILS_AT_ONCE  # On one channel of both hosts, or on both channels of one.
_FAILURES = [404, 503, "throttle"]
# A campaign starts with each of these once, in this order: first those whose effects last longest.
FAULTS = {
    "host killed": Fault(kill_a_host, "host", 6, _BOTH),
    "mail taken, with no answer": Fault(mute_the_mail, "mail", 2, _BOTH),
    "webhook hangs": Fault(partial(break_a_receiver, "receiver", ["hang", "mute"]), "webhook", 1),
    "SMS taken, with no answer": Fault(mute_the_sms, "sms", 1, _BOTH),
    "erasure": Fault(erase_somebody, "erasure", 1),
    "junk": Fault(send_junk, "junk", 6),
    "clocks skewed": Fault(skew_the_clocks, "clock", 6),
    "mail refused for some": Fault(refuse_some_recipients, "mail"),
    "database slow": Fault(partial(burden_the_database, "slow"), "disk"),
    "bad release": Fault(deploy_a_bad_release, "host", 2, 2 * _BOTH),
    "database locked": Fault(lock_the_tasks, "lock", 2),
    "photo kills its decoder": Fault(kill_the_decoder, "decoder", 1),
    "primary loses its replies": Fault(partial(break_the_primary, "lose-replies"), "storage"),
    "database stopped": Fault(stop_the_database, "disk lock link", 3, 2 * _BOTH),
    # A backup needs the database's server, and another operator's resume would end its pause.
    "restore": Fault(restore_and_recover, "disk lock pause", 0),
    "primary hung": Fault(partial(break_the_primary, "hang"), "storage"),
    "replay interrupted": Fault(interrupt_a_replay, "replay"),
    "webhook down": Fault(stop_the_receiver, "webhook"),
    "database full": Fault(partial(burden_the_database, "full"), "disk", 3),
    "database hung": Fault(partial(break_the_database_link, "hang"), "link", 2),
    "primary cut off": Fault(partial(break_the_primary, "refuse"), "storage"),
    "mail down": Fault(stop_the_mail, "mail", 4, _BOTH),
    "database cut off after a commit": Fault(
        partial(break_the_database_link, "cut-after-commit"), "link"
    ),
    "primary slow": Fault(partial(break_the_primary, "slow"), "storage", 3),
    "webhook fails": Fault(partial(break_a_receiver, "receiver", _FAILURES), "webhook"),
    "Teams fails": Fault(partial(break_a_receiver, "teams", [*_FAILURES, "mute"]), "teams", 3),
    "SMS fails": Fault(fail_the_sms, "sms", 3),
    "a bug in some tasks": Fault(deploy_a_rare_bug, "host pause", 1, 4 * _BOTH),
    "pause": Fault(pause_the_workers, "pause", 2),
}
