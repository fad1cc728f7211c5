"""The state machine finds each fault of 0.2.0 when it is put back."""

from dataclasses import replace
from unittest.mock import AsyncMock

import pytest

from fixit_lib.core.rows import feed
from fixit_lib.erasure import anonymising
from fixit_lib.tasks import change, dispatch, journal, restoring, rules, store
from tests.harness.system import migrated
from tests.model.machine import run_machine
from tests.model.site import open_site

pytestmark = pytest.mark.release


def a_repeat_is_done_again(monkeypatch):
    def run_all(services, caller, commands, results, real=change.run_all):
        return real(services, caller, [replace(each, key=None) for each in commands], results)

    monkeypatch.setattr(change, "run_all", run_all)


def values_are_compared(monkeypatch):
    def differs(name, seen, caller, task, timeline, real=rules._is_touched):
        later = [
            e.changes[name]
            for e in timeline
            if (e.version or 0) > (seen or 0) and name in e.changes
        ]
        is_as_it_was = later and later[0][0] == later[-1][1]
        return real(name, seen, caller, task, timeline) and not is_as_it_was

    monkeypatch.setattr(rules, "_is_touched", differs)


def a_photo_never_clashes(monkeypatch):
    real = rules._is_touched
    monkeypatch.setattr(rules, "_is_touched", lambda name, *a: name != "photo" and real(name, *a))


def equal_text_is_a_repeat(monkeypatch):
    def decide(command, caller, task, timeline, *others, real=rules.decide, **named):
        if timeline and timeline[-1].content_hash == command.comment_hash(caller):
            command = replace(command, comment=None)
        return real(command, caller, task, timeline, *others, **named)

    monkeypatch.setattr(rules, "decide", decide)


def a_delete_overlooks_comments(monkeypatch):
    def check(command, caller, task, timeline, lookups, real=rules._check_delete):
        unseen = (replace_author(each, caller) for each in timeline)
        real(command, caller, task, list(unseen), lookups)

    def replace_author(entry, caller):
        return (
            entry.model_copy(update={"author_key": caller.key})
            if entry.kind == "comment"
            else entry
        )

    monkeypatch.setattr(rules, "_check_delete", check)


def a_bulk_change_overwrites(monkeypatch):
    monkeypatch.setattr(dispatch.rules, "seen_at", lambda version: {})


def a_mirror_misses_deletes(monkeypatch):
    def note(connection, changes, real=feed.note):
        real(connection, [each for each in changes if each[1] != "deleted"])

    monkeypatch.setattr(feed, "note", note)


def the_journal_lacks_changes(monkeypatch):
    monkeypatch.setattr(journal, "note_commits", AsyncMock())


def a_restore_renumbers(monkeypatch):
    monkeypatch.setattr(store.Arrival, "for_journal", lambda self: restoring.Stored(self.message))


def an_erasure_overlooks_the_journals_changes(monkeypatch):
    monkeypatch.setattr(anonymising, "commits_without", lambda _, person, lines: lines)


@pytest.mark.parametrize(
    "put_back",
    [
        a_repeat_is_done_again,
        values_are_compared,
        a_photo_never_clashes,
        equal_text_is_a_repeat,
        a_delete_overlooks_comments,
        a_bulk_change_overwrites,
        a_mirror_misses_deletes,
        the_journal_lacks_changes,
        a_restore_renumbers,
        an_erasure_overlooks_the_journals_changes,
    ],
)
def test_the_machine_finds(put_back, monkeypatch, storage, mail, tmp_path):
    put_back(monkeypatch)
    with (
        open_site(storage, mail, migrated(f"sqlite:///{tmp_path}/fixit.db")) as site,
        pytest.raises(AssertionError) as failure,
    ):
        run_machine(site, runs=100)
    assert "a bug in Fix It" not in str(failure.value)  # A wrong result, and no crash.
