"""Keeping a spreadsheet program from running text in a CSV file as a formula.

An apostrophe goes before such text. Text that only has apostrophes before a formula gets one too,
so that `unguarded` gives back exactly what `guarded` was given.
"""

import re
from typing import Final

_SIGNS: Final = r"+\-@\uff0b\uff0d\uff20"  # With their full-width twins.
_EQUALS: Final = r"=\uff1d"
_FIRST: Final = rf"""(?=['"\s]*[{_EQUALS}{_SIGNS}]|'*[\t\r])"""
# Where the comma is the decimal mark, Excel splits at semicolons and so misses the quotes. A cell
# can then start inside a text. A list item such as `- paint` calls nothing, and is left as it is.
_INNER: Final = rf"""(?=['"\s]*(?:[{_EQUALS}]|[{_SIGNS}][^;\r\n]*[(|!]))"""
_TO_GUARD: Final = re.compile(rf"^{_FIRST}|(?<=[;\t\r\n]){_INNER}")
_GUARDS: Final = re.compile(rf"^'{_FIRST}|(?<=[;\t\r\n])'{_INNER}")


def looks_like_formula(text: str) -> bool:
    return _TO_GUARD.match(text) is not None


def guarded(text: str) -> str:
    return _TO_GUARD.sub("'", text)


def unguarded(text: str) -> str:
    return _GUARDS.sub("", text) if "'" in text else text
