"""The real app for the state machine: its pages, API and worker, a database, Azurite and mail."""

import asyncio
import re
from contextlib import contextmanager
from datetime import timedelta
from unittest.mock import patch

import sqlalchemy as sa

from fixit_lib.app import assemble
from fixit_lib.core.settings import read_settings
from fixit_lib.erasure import erase
from fixit_lib.erasure.findings import Order
from fixit_lib.notices import rules as notice_rules
from fixit_lib.operations.recovery import recover
from fixit_lib.queueing.clock import now
from fixit_lib.tasks import unjournalled
from tests.harness.backups import back_up, restore
from tests.harness.erasing import erase_now, everything
from tests.harness.team import Team
from tests.model.model import DISPATCHERS, PEOPLE


class Site:
    """Every call here blocks, since Hypothesis runs no coroutine."""

    def __init__(self, run, storage, mail, database_url):
        self.run, self._storage, self._mail, self._url = run, storage, mail, database_url
        self.team = run(self._start())
        self.people = {
            name: self.team.member(name, "dispatcher" if name in DISPATCHERS else "")
            for name in PEOPLE
        }
        for name, member in self.people.items():
            run(member.set_addresses(email=f"{name}@example.com"))
        self._empty = back_up(database_url)

    async def _start(self):
        env = {"FixitStorage": self._storage.connection_string, "FIXIT_DATABASE_URL": self._url}
        return Team(assemble(read_settings(env | {"FIXIT_SMTP_URL": self._mail.url})))

    def reset(self):
        self.work(31)
        restore(self._url, self._empty)
        for container in ("journal", "erasures"):
            for name in self._storage.names(container):
                self._storage.blobs.get_blob_client(container, name).delete_blob()
        self._mail.received.clear()

    def request(self, person, method, path, headers=None, **options):
        headers = self.people[person].headers | (headers or {})
        response = self.run(self.team.http.request(method, path, headers=headers, **options))
        assert response.status_code < 500, response.text
        return response

    def get(self, path, **parameters):
        return self.request("dora", "GET", f"/api{path}", params=parameters)

    def work(self, seconds=3):
        self.run(self.team.advance(seconds))

    def back_up(self):
        return back_up(self._url)

    def restore(self, backup):
        restore(self._url, backup)

    def recover(self, interrupt_after=None):
        """Recover or, as if it were killed, stop after that many statements."""
        statements = []

        def count(*_):
            statements.append(None)
            if interrupt_after is not None and len(statements) > interrupt_after:
                raise InterruptedError

        sa.event.listen(sa.Engine, "before_cursor_execute", count)
        try:
            return self.run(recover(self.team.services, now() - timedelta(minutes=1)))
        except InterruptedError:
            return None
        finally:
            sa.event.remove(sa.Engine, "before_cursor_execute", count)

    def erase(self, name, spared):
        mentions = self.run(erase.preview(self.team.services, Order(name=name))).mentions
        leave_out = [each.id for each in mentions if each.context in spared]
        self.run(erase_now(self.team.services, name, leave_out=leave_out))

    def texts_with(self, marker, but):
        """The tables and blobs that have the marker, other than in the phrase `but`."""
        found = everything(self.team.services, self._storage)
        return {place for place, text in found if marker in text.lower().replace(but, "")}

    def notices(self):
        """Each mail's recipient, with the numbers of the tasks that its text has a paragraph on."""
        mails = (mail for _, mail in self._mail.received)
        pattern = r"^(?:[\w ]+: )?#(\d+) "
        return [
            (m["To"].split("@")[0], sorted(map(int, re.findall(pattern, m.get_content(), re.M))))
            for m in mails
        ]


@contextmanager
def open_site(storage, mail, database_url):
    with (
        asyncio.Runner() as runner,
        patch.dict(notice_rules.MOST_SINGLE_NOTICES, email=1000),  # The model holds no notice.
        patch.object(erase, "SETTLE_SECONDS", 0),
        patch.object(unjournalled, "_COMMIT_SECONDS", 1000),  # Its clock is not the stepped one.
    ):
        site = Site(runner.run, storage, mail, database_url)
        try:
            yield site
        finally:
            runner.run(site.team.services.__aexit__())
