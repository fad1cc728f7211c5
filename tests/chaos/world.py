"""Everything that a campaign runs: hosts, two storage accounts, PostgreSQL and the providers."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psutil

from tests.chaos.database import Database
from tests.chaos.ledger import PEOPLE, PHONES
from tests.harness.azurite import Azurite
from tests.harness.host import patched_app
from tests.harness.like_azure import LikeAzure
from tests.harness.providers import MailServer, Twilio
from tests.harness.proxy import Cable
from tests.harness.receivers import Receiver, Teams
from tests.harness.system import Storage, System, as_user, eventually

QUEUES = ["fixits", *(f"fixit-{n}" for n in "photos email sms webhooks teams upkeep".split())]  # noqa: SIM905
# Two waits are shorter than what ships: a lease, which takes 10 minutes on Azure, and a digest's.
LEASE_SECONDS = 30


class World:
    def __init__(self, folder, stack, with_receivers):
        self.has_receivers, enter = with_receivers, stack.enter_context
        azurites = [Azurite(folder / name) for name in ("primary", "secondary")]
        with ThreadPoolExecutor() as threads:
            starting = threads.map(enter, azurites)
            self.database = Database(stack)
            list(starting)
        self.accounts = [enter(closing(Storage(a.connection_string()))) for a in azurites]
        primary, secondary = (_paging_as_azure(azurite, stack) for azurite in azurites)
        self.cable = Cable(primary, stack)
        self.mail, self.receiver = enter(MailServer()), enter(Receiver())
        self.twilio, self.teams = enter(Twilio()), enter(Teams())
        storage, url = self.accounts[0], self.database.url
        direct = {"FixitStorage": primary.own, "FixitStorageSecondary": secondary.own}
        direct |= self.twilio.settings | {"FIXIT_SMTP_URL": self.mail.url}
        direct |= self.receiver.settings | self.teams.settings if with_receivers else {}
        env = direct | {
            "FixitStorage": self.cable.connection_string,
            "FIXIT_DATABASE_URL": self.database.url_through_proxy,
        }
        patch = Path(__file__).with_name("host_patch.py").read_text("utf-8")
        options = {"lease_seconds": LEASE_SECONDS, "app_dir": patched_app(folder / "app", patch)}
        # Its host is never started. Its commands go past the proxies that fail.
        self.operator = System(folder, storage, url, direct, **options)
        stack.callback(self.operator.http.close)
        self.systems = []
        for number in (1, 2):
            (home := folder / f"host-{number}").mkdir()
            own = env | {"CHAOS_FOLDER": str(home)}
            self.systems.append(System(home, storage, url, own, **options))
        self.skew_clocks(0)
        with ThreadPoolExecutor() as threads:
            list(threads.map(enter, self.systems))
        for name in PEOPLE:
            eventually(lambda name=name: self._set_address(name))

    def backlog(self):
        return {q: sum(account.depth(q) for account in self.accounts) for q in QUEUES}

    def skew_clocks(self, seconds):
        """One host's clock is ahead by so much, and the other's behind."""
        for system, skew in zip(self.systems, (seconds, -seconds), strict=True):
            (draft := system.folder / "skew.new").write_text(str(skew))
            draft.replace(system.folder / "skew")

    def deploy(self, system, failing=None):
        """With `failing`, the release has a bug that fails each task with that in its notes."""
        system.host.stop()
        system.host.env.pop("CHAOS_BAD_RELEASE", None)
        system.host.env |= {} if failing is None else {"CHAOS_BAD_RELEASE": failing}
        system.host.start()

    def dead_hosts(self):
        def is_running(host):
            try:
                return psutil.Process(host.pid).status() != psutil.STATUS_ZOMBIE
            except (AssertionError, psutil.NoSuchProcess):
                return False

        return [system for system in self.systems if not is_running(system.host)]

    def mend(self):
        """Ends every fault, for when one has failed to end itself."""
        self.cable.set("pass")
        self.database.proxy.mode = self.receiver.mode = self.teams.mode = "pass"
        self.twilio.is_mute, self.twilio.failures = False, []
        self.mail.is_mute, self.mail.replies = False, {}
        self.skew_clocks(0)
        for server in (self.database.server, self.mail, self.receiver):
            server.start()
        self.database.set_mode("well")
        for system in self.systems:
            if "CHAOS_BAD_RELEASE" in system.host.env or system in self.dead_hosts():
                self.deploy(system)
        self.operator.fixit("resume")

    def _set_address(self, name):
        address = {"email": f"{name}@example.com", "phone": PHONES.get(name)}
        return self.systems[0].http.put("/api/me", json=address, headers=as_user(name)).is_success


def _paging_as_azure(azurite, stack):
    """The account, with its blobs behind a proxy that pages and throttles as Azure does."""
    blob_port = stack.enter_context(LikeAzure(azurite.blob_port)).port
    ports = {"blob_port": blob_port, "queue_port": azurite.queue_port}
    own = azurite.connection_string(**ports)
    return SimpleNamespace(**ports, connection_string=azurite.connection_string, own=own)
