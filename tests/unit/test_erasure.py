"""Which words go with an erased person, and which stay."""

from datetime import timedelta
from itertools import pairwise
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixit_lib.core.erased import Erasure
from fixit_lib.core.timeline import Entry
from fixit_lib.erasure.history import ErasedPerson, Rewriter
from fixit_lib.queueing.clock import now
from tests.harness.samples import task_message

SPELLINGS = ["ana", "Ana Conceição", "ana.c@example.com", "+5511955500100"]
ANA = Erasure(id=uuid4(), until=now()).spelt(SPELLINGS)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Ask ANA, or ana's boss", "Ask [erased], or [erased]'s boss"),
        ("Falei com ana  conceicao.\nOk", "Falei com [erased].\nOk"),
        ("Ana Conceic\u0327a\u0303o <Ana.C@example.com>", "[erased] <[erased]>"),
        ("Call (11) 95550-0100 or +55 11 95550 0100!", "Call [erased] or [erased]!"),
        ("Ana-approved. Fixed it.Ana said so", "[erased]-approved. Fixed it.[erased] said so"),
        ("A banana for ana.souza@example.com, on 11 95550-0101", None),
    ],
)
def test_names_and_addresses_go_however_they_are_typed(text, left):
    assert ANA.redacted(text) == (left or text)


def test_a_name_goes_in_plain_letters_too():
    erasure = Erasure(id=uuid4(), until=now()).spelt(["Łukasz Søby"])
    assert erasure.redacted("Ask Lukasz Soby, or ŁUKASZ SØBY") == "Ask [erased], or [erased]"


def test_an_erasure_holds_no_name():
    kept = ANA.model_dump_json().lower()
    assert not any(word in kept for word in ('ana"', "concei", "example", "95550"))


@given(st.lists(st.sampled_from(["ana", "Ana Conceição", "pipe", "🚰", ",", "x" * 20]), min_size=1))
def test_a_message_stays_valid_and_a_repeat_of_itself(words):
    message = task_message(
        title=" ".join(words)[:100] * 2 if "🚰" not in words else "ana", created_by="carla"
    )
    after = message.without(ANA)
    assert type(message).model_validate_json(after.encode()).content_hash == message.content_hash
    assert not ANA.is_in(after.title)
    assert after.without(ANA) is after


def test_a_line_belongs_to_whoever_first_wrote_it():
    versions = [
        ("bruno", "Water on the floor.", None),
        ("ana", "Water on the floor.\nI slipped and fell", "Water on the floor.\n[erased]"),
        ("bruno", "Mopped.\nI slipped and fell", "Mopped.\n[erased]"),
        ("bruno", "Mopped.\nI sliped and fell", "Mopped.\n[erased]"),  # Still her line.
        ("ana", "Mopped. Thanks", "Mopped. [erased]"),
        ("bruno", "Dry now.\nI slipped and fell", "Dry now.\n[erased]"),
    ]
    rewriter = Rewriter(ErasedPerson(**vars(ANA), other_keys=["bruno"]), is_reporter=False)
    for (_, old, _), (author, new, left) in pairwise(versions):
        about = {"id": uuid4(), "task_id": uuid4(), "at": ANA.until - timedelta(seconds=1)}
        changes = {"notes": (old, new)}
        entry = Entry(kind="changed", author=author, author_key=author, changes=changes, **about)
        assert rewriter.entry(entry).changes["notes"][1] == left
