"""How long the poison container keeps what is no longer open. An open record never expires."""

from datetime import timedelta
from typing import Final

from ..pruning import Rule
from . import endings, notes
from .archive import DESK, POISON

_SETTLED: Final = timedelta(days=30)

RULES: Final = (
    Rule(POISON, "replayed/", _SETTLED),
    Rule(POISON, "discarded/", _SETTLED),
    Rule(POISON, endings.FOLDER, _SETTLED + timedelta(days=1)),  # A marker outlasts its record.
    Rule(POISON, notes.FOLDER, timedelta(days=14)),  # A poison message expires in 7.
    Rule(POISON, DESK, timedelta(days=1)),
)
