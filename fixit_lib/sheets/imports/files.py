"""Telling a workbook from a CSV file, and reading the latter."""

import csv
from collections.abc import Iterator
from functools import partial
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Final

import chardet

from fixit_lib.core.errors import AppError
from fixit_lib.sheets import formulas
from fixit_lib.sheets.imports import workbooks
from fixit_lib.sheets.imports.tables import Cell, Table, UnreadableRow

_SEPARATORS: Final = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_UNICODE: Final = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_ENCODINGS: Final = ("ascii", *_UNICODE, "cp1252", "mac-roman", "cp850")  # With Excel's kinds.


def tables(path: Path, encoding: str | None, sheet: str | None) -> list[Table]:
    """Read a file's tables. The content decides the format, since a name's ending may be wrong."""
    data = path.read_bytes()
    if data.startswith(workbooks.SIGNATURES):
        return workbooks.sheets(data, sheet)
    detect = partial(chardet.detect, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    if not (encoding := encoding or detect(data)["encoding"]):
        raise AppError("this is neither a workbook nor text: save it as .xlsx or CSV")
    csv.field_size_limit(2**31 - 1)  # Each field's own limit makes a clearer refusal.
    return [
        Table(f"{encoding} text with {name}", partial(_text_rows, data, encoding, separator))
        for separator, name in _SEPARATORS.items()
    ]


def _text_rows(data: bytes, encoding: str, separator: str) -> Iterator[list[Cell]]:
    try:
        lines = TextIOWrapper(BytesIO(data), encoding, newline="")
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        while True:
            try:
                for row in rows:
                    yield [formulas.unguarded(cell) for cell in row]
                return
            except csv.Error as error:  # The reader goes on at the next line.
                yield [UnreadableRow(f'a quote (") is misplaced or open ({error})')]
    except (UnicodeError, LookupError):
        raise AppError(f"this is not {encoding} text: name its --encoding") from None
