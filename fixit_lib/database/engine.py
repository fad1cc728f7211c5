"""A SQLAlchemy engine with a bounded pool, time limits and full durability, for each database."""

import struct
from typing import Any, Final

import sqlalchemy as sa
from azure.core.exceptions import AzureError
from sqlalchemy.dialects import registry

from fixit_lib.database.address import Address
from fixit_lib.database.connection_strings import as_url
from fixit_lib.queueing import Unavailable

_LOGIN_SECONDS: Final = 30  # As Azure advises.
_KEEPALIVE_SECONDS: Final = 10
_ACCESS_TOKEN_ATTRIBUTE: Final = 1256
_SQL_SCOPE: Final = "https://database.windows.net/.default"
_OWN_DIALECTS: Final = dict.fromkeys(["mssql", "mssql+pyodbc"], "mssql+fixit")

registry.register("mssql.fixit", "fixit_lib.database.sql_server", "SqlServer")


def make_engine(address: Address, connections: int = 1, statement_seconds: int = 0) -> sa.Engine:
    """Return an engine that has not connected yet.

    `statement_seconds` limits each statement and each login. Commands pass 0, for no statement
    limit.
    """
    if address.url is None:
        raise Unavailable("database", "FIXIT_DATABASE_URL is not set")
    try:
        url = as_url(address.url.get_secret_value())
        configure = _DIALECTS[url.get_backend_name()]
        engine = sa.create_engine(
            url.set(drivername=_OWN_DIALECTS.get(url.drivername)),
            poolclass=sa.QueuePool,
            pool_size=connections,
            max_overflow=0,
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except Unavailable:
        raise
    except ImportError as error:
        reason = f"the {url.get_driver_name()} driver, or a library that it needs, is not installed"
        raise Unavailable("database", reason, str(error)) from None
    except Exception:  # Each dialect has its own ways to refuse a URL.
        reason = (
            "FIXIT_DATABASE_URL is not a SQLAlchemy URL for SQL Server, PostgreSQL or SQLite, "
            "nor an ODBC or ADO.NET connection string"
        )
        raise Unavailable("database", reason) from None
    configure(engine, address, statement_seconds)
    return engine


def connect(engine: sa.Engine) -> sa.Connection:
    """Open a connection. An error that is not the driver's own is reported as a bad URL."""
    try:
        return engine.connect()
    except (sa.exc.DBAPIError, AzureError):
        raise
    except Exception as error:  # No message has any part in a login.
        reason = "FIXIT_DATABASE_URL has a part that its driver can't use"
        raise Unavailable("database", reason, type(error).__name__) from None


def _sqlite(engine: sa.Engine, address: Address, statement_seconds: int) -> None:
    if engine.url.database in (None, "", ":memory:"):
        raise Unavailable("database", "FIXIT_DATABASE_URL must name a file, or rows would be lost")

    @sa.event.listens_for(engine, "connect")
    def make_durable(connection: Any, _: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")


def _postgresql(engine: sa.Engine, address: Address, statement_seconds: int) -> None:
    @sa.event.listens_for(engine, "do_connect")
    def limit(_: object, __: object, ___: object, options: dict[str, Any]) -> None:
        options.setdefault("connect_timeout", statement_seconds or _LOGIN_SECONDS)
        # A transaction whose client is gone would keep its locks, and block the retry. The idle
        # limit does not run in or just after a batch of statements, so the server probes the link.
        limits = {
            "statement_timeout": statement_seconds,
            "idle_in_transaction_session_timeout": statement_seconds,
            "tcp_keepalives_idle": _KEEPALIVE_SECONDS,
            "tcp_keepalives_interval": _KEEPALIVE_SECONDS,
            "tcp_user_timeout": _KEEPALIVE_SECONDS,
        }
        options.setdefault("options", " ".join(f"-c {n}={s}s" for n, s in limits.items()))


def _sql_server(engine: sa.Engine, address: Address, statement_seconds: int) -> None:
    # The driver manager's own pool would keep sessions open, and a serverless database awake.
    engine.dialect.loaded_dbapi.pooling = False  # type: ignore[attr-defined]
    url = engine.url
    names_a_login = {"uid", "authentication", "trusted_connection", "odbc_connect"}
    has_login = url.username or names_a_login & {key.lower() for key in url.query}
    tokens = None if has_login else address.tokens()

    @sa.event.listens_for(engine, "do_connect")
    def log_in(dialect: sa.Dialect, _: object, strings: list[str], options: Any) -> Any:
        string, options = strings[0], options | {"timeout": statement_seconds or _LOGIN_SECONDS}
        if tokens:
            # SQLAlchemy adds this to a URL with no user, and the driver refuses it with a token.
            string = string.replace(";Trusted_Connection=Yes", "")
            token = tokens.request(_SQL_SCOPE).result().token.encode("utf-16-le")
            packed = struct.pack("<I", len(token)) + token
            options["attrs_before"] = {_ACCESS_TOKEN_ATTRIBUTE: packed}
        connection = dialect.loaded_dbapi.connect(string, **options)
        connection.timeout = statement_seconds  # pyodbc applies it to a commit too.
        return connection


_DIALECTS: Final = {"sqlite": _sqlite, "postgresql": _postgresql, "mssql": _sql_server}
