"""Compiles statements for SQL Server, and looks for what SQLAlchemy gets wrong there."""

import re

import sqlalchemy as sa
from sqlalchemy.dialects.mssql import pyodbc

DIALECT = pyodbc.dialect()
DIALECT.server_version_info = (16,)
DIALECT._setup_version_attributes()

_TRAPS = {
    "IS takes only NULL": r"\bIS (NOT )?[01]\b",
    "EXISTS is not a value": r"\bSELECT\s+EXISTS\b",
    "there is no NULLS LAST": r"\bNULLS (FIRST|LAST)\b",
    "there is no tuple IN": r"\([\w.]+(, [\w.]+)+\) (NOT )?(IN|<|>)",
    "there is no LIMIT": r"\bLIMIT\b",
    "NTEXT and TEXT can't be compared": r"\bN?TEXT\b",
    "DATETIME rounds to 3 ms": r"\bDATETIME\b",
    "VARCHAR(max) loses letters and can't be a key": r"\bVARCHAR\(max\)",
    "Standard and Express can't build online: use `indexes.build`": r"ONLINE = ON(?!\)'\) ELSE)",
}


def traps_in_text(sql):
    return [why for why, pattern in _TRAPS.items() if re.search(pattern, sql)]


def traps_in(statement, parameters=None):
    compiled = statement.compile(dialect=DIALECT)
    found = traps_in_text(str(compiled))
    parts = sa.sql.visitors.iterate(statement)
    if any(getattr(part, "_for_update_arg", None) is not None for part in parts):
        found.append("FOR UPDATE is dropped")
    values = (compiled.params | (parameters or {})).values()
    if sum(len(value) if isinstance(value, list) else 1 for value in values) > 2100:
        found.append("more than 2,100 parameters")
    return found
