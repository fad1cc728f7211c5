"""The campaign's PostgreSQL. Triggers make it slow or full, and note what the app does not keep."""

import json
from contextlib import contextmanager

from psycopg.rows import dict_row

from tests.chaos.ledger import Contents, Restore
from tests.harness.postgres import Postgres
from tests.harness.proxy import Proxy
from tests.harness.system import eventually, migrated

_KEEPALIVE_SECONDS = 20  # The longest that the server takes, with the app's settings.
_TRIGGERS = """
CREATE TABLE chaos_mode AS SELECT 'well' AS mode;
CREATE FUNCTION suffer() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    CASE (SELECT mode FROM chaos_mode)
        WHEN 'slow' THEN PERFORM pg_sleep(0.1);
        WHEN 'full' THEN RAISE disk_full;
        ELSE NULL;
    END CASE;
    RETURN NULL;
END $$;
CREATE TRIGGER suffer AFTER INSERT OR UPDATE ON tasks FOR EACH ROW EXECUTE FUNCTION suffer();
CREATE TRIGGER suffer AFTER INSERT OR UPDATE ON notices EXECUTE FUNCTION suffer();

CREATE TABLE chaos_deleted_entries (LIKE timeline);
CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO chaos_deleted_entries VALUES (OLD.*);
    RETURN NULL;
END $$;
CREATE TRIGGER keep AFTER DELETE ON timeline FOR EACH ROW EXECUTE FUNCTION keep();
"""
# With the API's names, so that a row can be compared with a mirror's task.
_ROWS = """
SELECT id::text, title, notes, created_by, nullif(owner, '') AS owner, place, is_done, photo_state,
    seq AS number, concat('"', version, '"') AS etag FROM tasks
"""
_NUMBERS = "SELECT id::text, seq FROM tasks UNION ALL SELECT id::text, number FROM tombstones"
_ENTRIES = """
SELECT id::text, task_id::text, kind, author, changes, text, version FROM (
    SELECT DISTINCT ON (id) * FROM (TABLE timeline UNION ALL TABLE chaos_deleted_entries) AS every
    ORDER BY id, seq DESC
) AS entries ORDER BY seq
"""


class Database:
    def __init__(self, stack):
        self.server = stack.enter_context(Postgres())
        self.proxy = stack.enter_context(Proxy(self.server.port, _KEEPALIVE_SECONDS))
        self._name = self.server.create_database()
        self.url = migrated(self.server.url(self._name))
        self.url_through_proxy = self.server.url(self._name, self.proxy.port)
        with self.server.connect(self._name) as connection:
            connection.execute(_TRIGGERS)

    def set_mode(self, mode):
        """`slow` takes 0.1 s for each task's row, and `full` refuses writes, until it is `well`."""
        with self.server.connect(self._name) as connection:
            connection.execute("UPDATE chaos_mode SET mode = %s", [mode])

    @contextmanager
    def locked(self):
        with self.server.connect(self._name) as connection, connection.transaction():
            connection.execute("LOCK TABLE tasks")
            yield

    def back_up(self):
        return self.server.copy_database(self._name)

    def take_away(self, backup):
        """Renames the app's database. Returns what it had, and the backup lacks."""
        kept, damaged = self.contents(backup), f"{backup}_damaged"
        self._rename(self._name, damaged)
        had = self.contents(damaged)
        return Restore(
            tasks={id_: number for id_, number in had.numbers.items() if id_ not in kept.numbers},
            deletes=had.tombstones - kept.tombstones,
            entries={id_: entry for id_, entry in had.entries.items() if id_ not in kept.entries},
            unsent=had.held,
            held_again=kept.held,
        )

    def put_in_place(self, backup):
        self._rename(backup, self._name)

    def _rename(self, old, new):
        with self.server.connect("postgres") as connection:
            connection.execute(f"ALTER DATABASE {old} ALLOW_CONNECTIONS false")
            ending = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
            eventually(lambda: not connection.execute(ending, [old]).fetchall())
            connection.execute(
                f"ALTER DATABASE {old} RENAME TO {new}; ALTER DATABASE {new} ALLOW_CONNECTIONS true"
            )

    def contents(self, name=None):
        with self.server.connect(name or self._name) as connection:
            run, as_dicts = connection.execute, connection.cursor(row_factory=dict_row).execute
            return Contents(
                rows={row["id"]: row for row in as_dicts(_ROWS)},
                tombstones={id_ for (id_,) in run("SELECT id::text FROM tombstones")},
                numbers=dict(run(_NUMBERS).fetchall()),
                entries={
                    entry["id"]: entry | {"changes": json.loads(entry["changes"] or "{}")}
                    for entry in as_dicts(_ENTRIES)
                },
                held=set(run("SELECT channel, person_key, kind, task_id::text FROM held_notices")),
            )
