"""Telling a workbook from a CSV file, and reading the latter."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Final

import chardet

from fixit_lib.importing import workbooks
from fixit_lib.importing.tables import Cell, Table, UnreadableRow
from fixit_lib.queueing.errors import AppError
from fixit_lib.sheets import formulas

_SEPARATORS: Final = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
# Given more to choose from, the detector misreads Windows-1252 files that have few accents.
_ENCODINGS: Final = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_ZIP: Final = b"PK\x03\x04"
_OLD_OFFICE: Final = b"\xd0\xcf\x11\xe0"


@contextmanager
def tables(path: Path, encoding: str | None, sheet: str | None) -> Iterator[list[Table]]:
    """The content decides the format, since a name's ending is often wrong."""
    with path.open("rb") as file:
        start = file.read(len(_ZIP))
        if start == _OLD_OFFICE:
            raise AppError("this is an old .xls file, or it has a password: save it as .xlsx")
        if start == _ZIP:
            with workbooks.sheets(file, sheet) as sheets:
                yield sheets
            return
    encoding = encoding or _encoding(path)
    yield [
        Table(f"{encoding} text with {name}", partial(_text_rows, path, encoding, separator))
        for separator, name in _SEPARATORS.items()
    ]


def _encoding(path: Path) -> str:
    detector = chardet.UniversalDetector(include_encodings=_ENCODINGS, no_match_encoding=None)
    with path.open("rb") as file:
        detector.feed(file.read(4096))
        # The detector takes only so much, and the first accent may be in the last row.
        for block in iter(partial(file.read, 4096), b""):
            if not block.isascii():
                detector.feed(block)
    if not (encoding := detector.close()["encoding"]):
        raise AppError(
            "this is not .xlsx, nor plain text in Unicode or Windows-1252. "
            "If it is other text, name its encoding, as in --encoding mac-roman"
        )
    return encoding


def _text_rows(path: Path, encoding: str, separator: str) -> Iterator[list[Cell]]:
    number = 1
    try:
        with path.open(encoding=encoding, newline="") as file:
            for row in csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True):
                yield [formulas.unguarded(cell) for cell in row]
                number += 1
    except csv.Error as error:
        raise UnreadableRow(f'row {number}: a quote (") is misplaced or open ({error})') from None
    except (UnicodeError, LookupError):
        raise AppError(f"this is not {encoding} text: name its --encoding") from None
