"""A task and its timeline, without a person. A line of text belongs to whoever first wrote it."""

from collections.abc import Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import Final
from uuid import UUID

from fixit_lib.core.erased import ERASED, LABELS, WRITTEN, Erasure, fitted
from fixit_lib.core.task import Task
from fixit_lib.core.timeline import Entry, photo_added_by, photo_of

_NO_PHOTO: Final = {"photo_state": None, "photo_account": None}
_ANONYMOUS: Final = {"author": ERASED, "author_key": ERASED, "content_hash": None, **_NO_PHOTO}
_END: Final = 12  # So many characters at either end of a line find the one that it has replaced.


class ErasedPerson(Erasure, frozen=True):
    """The person of an erasure, among those whom the database knows."""

    other_keys: frozenset[str]

    def has(self, key: str, name: str | None) -> bool:
        """Whether a key is theirs. One that is nobody's yet goes by the whole name beside it."""
        return key not in self.other_keys and (self.is_name(name) or self.is_key(key))


class Rewriter:
    """Takes a person out of one task's entries, oldest first, and then out of its fields."""

    def __init__(self, person: ErasedPerson, *, is_reporter: bool) -> None:
        self.texts_of_others: list[str] = []
        self._person, self._is_reporter = person, is_reporter
        self._left: dict[tuple[str, str], str] = {}  # What is left of each line, by field.

    def entry(self, entry: Entry) -> Entry:
        is_later = entry.at > self._person.until
        is_own = not is_later and self._person.has(entry.author_key, entry.author)
        changes = dict(entry.changes or {})
        for name in changes.keys() & {*WRITTEN, *LABELS, "owner"}:
            old, new = changes[name]
            before = self.value(name, old)
            self._learn(name, old or "", new or "", is_own=is_own, is_later=is_later)
            changes[name] = (before, self.value(name, new))
        text = entry.text
        if text and not is_later:
            text = ERASED if is_own else self._without_mentions("text", text)
        update = {"changes": changes or None, "text": text}
        return entry.model_copy(update=update | _ANONYMOUS if is_own else update)

    def value(self, name: str, text: str | None) -> str | None:
        """Return what is left of a field's text. A line that no entry has added is the report's."""
        self._learn(name, "", text or "", is_own=self._is_reporter, is_later=False)
        lines = [self._left.get((name, line), line) for line in (text or "").split("\n")]
        return text and fitted("\n".join(lines), name, len(text))

    def _learn(self, name: str, old: str, new: str, *, is_own: bool, is_later: bool) -> None:
        """Work out what is left of each line that an edit has added."""

        def written(part: str) -> str:
            if is_later or not part.strip():
                return part
            if name == "owner":
                return self._person.name_without(part)
            if is_own and name in WRITTEN:
                return part.replace(part.strip(), ERASED)
            return self._without_mentions(name, part)

        kept, earlier = set(new.split("\n")), set(old.split("\n"))
        removed = [n for n in old.split("\n") if n.strip() and n not in kept and name in WRITTEN]
        by_end = {end: line for line in removed for end in (line[:_END], line[-_END:])}
        for index, line in enumerate(n for n in new.split("\n") if n.strip() and n not in earlier):
            if (name, line) in self._left and not (is_later and name == "owner"):
                continue
            ends = (by_end[end] for end in (line[:_END], line[-_END:]) if end in by_end)
            origin = next(
                (n for n in (*removed[index : index + 1], *ends) if _is_edit(n, line)), ""
            )
            head, whole, tail = line.partition(origin) if origin else (line, "", "")
            if whole and (is_own or ERASED in self._left[name, origin]):  # They share the line.
                self._left[name, line] = written(head) + self._left[name, origin] + written(tail)
            else:
                is_theirs = origin and self._left[name, origin].strip() == ERASED
                self._left[name, line] = ERASED if is_theirs else written(line)

    def _without_mentions(self, name: str, text: str) -> str:
        self.texts_of_others.append(text)
        return self._person.redacted(text, name)


def _is_edit(old: str, new: str) -> bool:
    """Whether a new line holds an old one, or half of it at its two ends."""
    ends = commonprefix([old, new]) + commonprefix([old[::-1], new[::-1]])  # noqa: RUF071
    return old in new or 2 * len(ends) >= len(old)


@dataclass(frozen=True)
class Anonymous:
    before: Task
    task: Task  # If they were its owner, it still has their `owner_key`.
    changed_entries: list[Entry]
    own_entries: int
    texts_of_others: list[str]
    photos: dict[UUID, bool]  # For each photo that it has ever had, whether that goes.


def without(person: ErasedPerson, task: Task, entries: Sequence[Entry]) -> Anonymous:
    is_reporter = person.has(task.creator_key, task.created_by)
    is_anonymous = is_reporter or task.creator_key == ERASED
    rewriter = Rewriter(person, is_reporter=is_anonymous)
    left = [rewriter.entry(each) for each in entries]
    values: dict[str, object] = {
        n: rewriter.value(n, getattr(task, n)) for n in (*WRITTEN, *LABELS)
    }
    later = (each for each in entries if each.at > person.until)
    is_given_since = any("owner" in (each.changes or ()) for each in later)
    if task.owner and person.has(task.owner_key, task.owner) and not is_given_since:
        values["owner"] = ERASED
    if task.entered_by_key and person.has(task.entered_by_key, task.entered_by):
        values |= {"entered_by": ERASED, "entered_by_key": ERASED}
    if is_reporter:
        values |= {"created_by": ERASED, "creator_key": ERASED, "photo_url": None}
    photos = {task.id: is_anonymous}
    for entry in left:
        if added := photo_added_by(entry):
            photos[added] = entry.author_key == ERASED
    if photos.get(photo_of(task) or UUID(int=0)):
        values |= _NO_PHOTO
    changed = [(a, b) for a, b in zip(entries, left, strict=True) if a != b]
    own = sum(a.author_key != b.author_key for a, b in changed)
    after = task.model_copy(update=values)
    return Anonymous(task, after, [b for _, b in changed], own, rewriter.texts_of_others, photos)
