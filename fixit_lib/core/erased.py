"""An erasure: how to know a person again, without keeping their name."""

import hashlib
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Final, NamedTuple, Self
from uuid import UUID

from pydantic import BaseModel

from fixit_lib.core.spelling import name_digest, reference_digest
from fixit_lib.core.text import frozen_key, search_key, units
from fixit_lib.database.lengths import LABEL_UNITS, NOTES_UNITS, TITLE_UNITS

ERASED: Final = "[erased]"  # Stands for a person, and for what they wrote.
WRITTEN: Final = ("title", "notes")  # These go with their author.
LABELS: Final = ("place", "category", "reference")  # These stay, unless they name the person.

Span = tuple[int, int]

_LIMITS: Final = {"title": TITLE_UNITS, "notes": NOTES_UNITS, "text": NOTES_UNITS}
_PART: Final = re.compile(r"[\w\u0300-\u036f]+")
_WORD: Final = re.compile(rf"{_PART.pattern}(?:[.@+-]{_PART.pattern})*")
_PHONE: Final = re.compile(r"\+?\(?\d(?:[ ().-]{0,2}\d){7,14}")
_PHONE_DIGITS: Final = 8  # The last ones, which are the same with and without area codes.


class Phrase(NamedTuple):
    """A name or an address, as it would stand in a text."""

    hint: int  # Of its first word. It spares most texts the slower search by digest.
    word_count: int
    digest: str


class Erasure(BaseModel, frozen=True, defer_build=True):
    """It holds digests alone."""

    id: UUID
    until: datetime  # What is written later is new, and is left alone.
    object_ids: frozenset[str] = frozenset()
    keys: frozenset[str] = frozenset()
    names: frozenset[str] = frozenset()
    phrases: frozenset[Phrase] = frozenset()
    phones: frozenset[str] = frozenset()
    others: frozenset[Phrase] = frozenset()  # Others' names and places that hold one of theirs.
    spared: frozenset[str] = frozenset()  # The `mention_id` of each line that is left alone.

    def including(self, **more: Iterable[object]) -> Self:
        """Return a copy that has further values in some of its sets."""
        return self.model_copy(update={n: getattr(self, n) | {*each} for n, each in more.items()})

    def spelt(self, spellings: Sequence[str]) -> Self:
        """Return a copy that knows further names, addresses and phone numbers."""
        names = map(name_digest, spellings)
        phones = map(_phone, filter(_PHONE.fullmatch, spellings))
        return self.including(names=names, phrases=phrases_of(spellings), phones=phones)

    def is_name(self, typed: str | None) -> bool:
        return typed is not None and reference_digest(typed) in self.names

    def is_key(self, key: str) -> bool:
        return name_digest(key) in self.keys

    def is_person(self, name: str | None, object_id: object = None) -> bool:
        """Whether this is the erased person. An object id outranks a name, which can pass on."""
        if object_id and self.object_ids:
            return name_digest(str(object_id)) in self.object_ids
        return self.is_name(name)

    def is_in(self, text: str | None) -> bool:
        return bool(text and self.mentions(text))

    def mentions(self, text: str) -> list[Span]:
        """Return where a text names the person, in order."""
        phones = _PHONE.finditer(text) if self.phones else ()
        found = [each.span() for each in phones if _phone(each[0]) in self.phones]
        if not _hints_in(text).isdisjoint(phrase.hint for phrase in self.phrases):
            # A name that differs from another person's only in its accents must be spelt exactly.
            spans = (s for s in _spans(text, self.others) if not self.is_name(text[slice(*s)]))
            others = {at for span in spans for at in range(*span)}
            found += (span for span in _spans(text, self.phrases) if span[0] not in others)
        return sorted(found)

    def redacted(self, text: str, field: str = "text") -> str:
        """Return a text without its mentions of the person, but for the lines that are spared."""
        lines = text.split("\n")
        left = [n if mention_id(n) in self.spared else _blanked(n, self.mentions(n)) for n in lines]
        return text if left == lines else fitted("\n".join(left), field, len(text))

    def name_without(self, name: str) -> str:
        """Return a name field without the person. Only the whole of it counts."""
        return ERASED if self.is_name(name) else name


def mention_id(line: str) -> str:
    return hashlib.sha256(line.strip().encode(errors="replace")).hexdigest()[:12]


def fitted(text: str, field: str, length_before: int) -> str:
    """Shorten the marks in a text if they have made it too long for its field."""
    room = max(length_before, _LIMITS.get(field, LABEL_UNITS))
    return text if units(text) <= room else text.replace(ERASED, "…")


def phrases_of(spellings: Iterable[str]) -> set[Phrase]:
    """Return the phrases of each, also in plain letters: people type `Lukasz` for `Łukasz`."""
    typed = {text for each in spellings if len(each) > 1 for text in (each, search_key(each))}
    readings = (words for each in typed for words in _readings(each) if words)
    return {_phrase([word[0] for word in words]) for words in readings}


def _readings(text: str) -> tuple[list[re.Match[str]], ...]:
    """Split a text into words: with `Ana-approved` as one word, and as two. An address is one."""
    whole = list(_WORD.finditer(text))
    parts = ([w] if "@" in w[0] else _PART.finditer(text, *w.span()) for w in whole)
    return whole, [part for each in parts for part in each]


def _spans(text: str, phrases: frozenset[Phrase]) -> Iterator[Span]:
    for found in _readings(text) if phrases else ():
        for start, word in enumerate(found):
            for phrase in (each for each in phrases if each.hint == _hint(word[0])):
                words = found[start : start + phrase.word_count]
                if _phrase([each[0] for each in words]) == phrase:
                    yield word.start(), words[-1].end()


def _blanked(text: str, spans: Sequence[Span]) -> str:
    """Replace spans by a mark. Those that overlap, or have only spaces between them, get one."""
    parts, end = list[str](), 0
    for start, stop in spans:
        if not parts or text[end:start].strip():
            parts += [text[end:start], ERASED]
        end = max(end, stop)
    return "".join(parts) + text[end:]


def _phrase(words: Sequence[str]) -> Phrase:
    return Phrase(_hint(words[0]), len(words), name_digest(frozen_key(" ".join(words))))


def _phone(number: str) -> str:
    return name_digest(re.sub(r"\D", "", number)[-_PHONE_DIGITS:])


@lru_cache(maxsize=1 << 16)
def _hint(word: str) -> int:
    return zlib.crc32(frozen_key(word).encode()) & 0xFFFF


@lru_cache(maxsize=8)  # Each of many erasures asks about the same few texts in turn.
def _hints_in(text: str) -> frozenset[int]:
    return frozenset(map(_hint, {*_WORD.findall(text), *_PART.findall(text)}))
