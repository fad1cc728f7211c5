"""An operator mends another app's poison with the command and a storage account, and no host."""

import base64
import gzip
import json
import re
import signal
from functools import partial

import pytest

from tests.harness.samples import csharp_message
from tests.harness.system import System, eventually

BLOB_QUEUE = "azure-webjobs-blobtrigger-shop"


def in_base64(text):
    return base64.b64encode(text.encode()).decode()


def in_gzip(text):
    return base64.b64encode(gzip.compress(text.encode(), mtime=1)).decode()


@pytest.fixture
def system(tmp_path, storage):
    """Its host is never started."""
    made = System(tmp_path, storage, database_url="")
    with made.http:
        yield made


@pytest.fixture
def fixit(system):
    return partial(system.fixit, "poison")


def collected(system, *bodies, queue="orders"):
    """The ids of the open records, by body."""
    system.storage.put(f"{queue}-poison", *bodies)
    system.fixit("poison", "collect", queue)
    return {record["body"]: record["id"] for record in system.poison()}


def taken(storage, queue="orders"):
    bodies = sorted(message.content for message in storage.peek(queue))
    storage.queues.get_queue_client(queue).clear_messages()
    return bodies


def warnings(system, *arguments):
    with system.start_fixit("poison", *arguments) as process:
        return process.communicate()[1]


def test_wrapped_bodies_are_shown_searched_and_edited_decoded(system, storage, fixit):
    zipped, kept = in_gzip('{"city":"Lisboa"}'), in_gzip('{"city": "Braga"}')
    twice, large = in_base64(in_base64('{"city":"Lisboa"}')), in_gzip("Lisboa " * 200_000)
    ids = collected(system, zipped, kept, twice, large)
    assert {record["body"] for record in system.poison("--text", "lisboa")} == {zipped, twice}
    shown = fixit("show", ids[zipped])
    assert '"city": "Lisboa"' in shown
    assert "base64, gzip, utf-8" in shown
    assert "larger than the limit of 1 MiB" in fixit("show", ids[large])

    fixit("edit", ids[zipped], "--file", "-", typed='{\n  "city": "Porto"\n}')
    fixit("edit", ids[twice], "--replace", "Lisboa", "Faro", "--yes")
    storage.put("orders")
    fixit("replay", "--all")
    [edited] = set(taken(storage)) - {kept, large, in_base64(in_base64('{"city":"Faro"}'))}
    assert gzip.decompress(base64.b64decode(edited)) == b'{"city":"Porto"}'


def test_plain_json_is_pointed_out_and_replayed_in_base64(system, storage, fixit):
    plain, encoded, large = '{"n":1}', in_base64('{"n":2}'), json.dumps({"n": "x" * 50_000})
    ids = collected(system, plain, encoded, large)
    command = warnings(system, "list", "--text", "1").partition("fixit poison ")[2].split()
    assert command == ["replay", "--queue", "orders", "--encoding", "base64"]
    storage.put("orders")
    for options, count in ((["--dry-run"], "Would replay 2"), ([], "Replayed 2")):
        said = fixit(*command, *options, code=1)
        assert count in said
        assert any(f"record {ids[large]}" in x and "64 KiB" in x for x in said.splitlines())
    assert taken(storage) == sorted([in_base64(plain), encoded])

    assert collected(system, in_base64(plain))[in_base64(plain)] == ids[plain]
    fixit("edit", ids[plain], "--replace", "1", "3", "--yes")
    fixit("replay", ids[plain])
    assert taken(storage) == [in_base64('{"n":3}')]
    assert json.loads(fixit("show", ids[plain], "--json"))["original_body"] == plain


def test_plain_json_is_pointed_out_only_if_the_queue_shows_base64(system, storage):
    collected(system, '{"n":1}', "test")
    assert warnings(system, "list") == ""
    storage.put("orders", in_base64('{"n":2}'))
    assert "--queue orders --encoding base64" in warnings(system, "list")


def test_base64_is_taken_off_text_but_not_off_binary_data(system, storage, fixit):
    binary, text = in_gzip("{}"), '{\r\n"n": "ç"\r\n}'
    ids = collected(system, in_base64(text), '{"n":2}', binary)
    storage.put("orders")
    assert f"record {ids[binary]}: not sent" in fixit(
        "replay", "--all", "--encoding", "none", code=1
    )
    sent = taken(storage)
    assert list(map(json.loads, sent)) == [{"n": "ç"}, {"n": 2}]
    assert set(collected(system, *sent).values()) == set(ids.values())


def test_a_blob_triggers_poison_goes_to_the_queue_that_is_named(system, storage, fixit):
    body = in_base64('{"Type":"BlobTrigger","BlobName":"a.csv"}')
    storage.put(BLOB_QUEUE)
    record_id = collected(system, body, queue="webjobs-blobtrigger")[body]
    assert f"--to {BLOB_QUEUE}" in fixit("replay", "--all", code=1)
    assert "no queue typo" in fixit("replay", "--all", "--to", "typo", "--dry-run", code=1)
    fixit("replay", "--all", "--to", BLOB_QUEUE)
    assert taken(storage, BLOB_QUEUE) == [body]
    assert f"to {BLOB_QUEUE}" in fixit("show", record_id)
    assert collected(system, body, queue="webjobs-blobtrigger") == {body: record_id}


def test_a_list_shows_a_messages_own_fields_and_not_the_runtimes(system, fixit):
    sent = '{"$type":"Order","n":7,"$due_at":"2027-01-01T00:00:00Z","$failures":{"alone":1}}'
    collected(system, sent, in_base64(sent.replace('"n":7', '"n":8')), "[1]", "junk")
    listed = fixit("list")
    for shown in ('{ "$type": "Order", "n": 7 }', '{ "$type": "Order", "n": 8 }', "[ 1 ]", "junk"):
        assert shown in listed
    assert "$due_at" not in listed


@pytest.mark.parametrize("command", [["status"], ["poison", "list"]])
def test_app_after_the_command_is_told_where_it_goes(system, command):
    assert "before the command" in system.fixit(*command, "--app", "function_app:queues", code=2)


def test_an_interrupted_collect_says_how_far_it_got(system, storage, cable):
    storage.put("orders-poison", *(f"Order {number}" for number in range(40)))
    cable.queue.mode, cable.queue.delay_seconds = "slow", 0.3
    env = {"FixitStorage": cable.connection_string}
    with system.start_fixit("poison", "collect", "orders", env=env) as process:
        eventually(lambda: storage.depth("orders-poison") < 40)
        cable.queue.mode = "hang"
        process.send_signal(signal.SIGINT)
        said = process.communicate()[0]
    count = int(re.search(r"Collected (\d+) from orders-poison", said)[1])
    assert count <= 40 - storage.depth("orders-poison") <= len(system.poison())


def test_bad_usage_changes_nothing(system, storage, fixit):
    storage.put("orders")
    storage.put("fixits-poison", csharp_message(Owner=None))
    before = [record] = system.poison()
    for arguments in (
        ["replay", "--all", "--to", "orders"],
        ["replay", record["id"], "--encoding", "base64"],
        ["edit", "--replace", "", "x", "--yes"],
        ["edit", "--replace", "ana", "bia", "--yes", "--file", "-"],
        ["edit", record["id"], "--replace", "ana", "bia", "--yes", "--queue", "fixits"],
        ["edit", record["id"], "--file", "-", "--dry-run"],
        ["edit"],
    ):
        fixit(*arguments, code=2)
    assert system.poison() == before


def test_one_typo_in_40_bodies_is_one_edit_with_a_preview(system, fixit):
    typos = [in_base64(json.dumps({"n": n, "city": "Lond"})) for n in range(40)]
    ids = collected(system, *typos, '{"city":"London"}', '{"city":"Lond \\u001b[2J"}')
    replace = ["edit", "--replace", "Lond", "London"]
    preview = fixit(*replace, "--dry-run")
    assert 'In 40 records:\n  - "city": "Lond"\n  + "city": "London"\n' in preview
    assert "\x1b" not in preview
    assert "Edit 41?" in fixit(*replace, typed="n\n", code=1)
    assert {record["body"] for record in system.poison()} == ids.keys()

    assert "Edited 41." in fixit(*replace, "--queue", "orders", typed="y\n")
    assert "nothing to replace" in fixit(*replace, "--yes")
    edited = {record["original_body"]: record["body"] for record in system.poison()}
    for n, typo in enumerate(typos):
        assert edited[typo] == in_base64(f'{{"n":{n},"city":"London"}}')


def test_a_replacement_names_the_records_that_it_leaves(system, storage, fixit):
    good, raced, invalid = (
        csharp_message(Title=title).replace("Owner", "Ownr") for title in ("a", "b", "")
    )
    storage.put("fixits-poison", good, raced, invalid)
    ids = {record["body"]: record["id"] for record in system.poison()}
    assert "would no longer be JSON" in fixit("edit", ids[good], "--replace", "Ownr", '"', code=1)
    replace = ["poison", "edit", "--replace", "Ownr", "Owner"]
    with system.start_fixit(*replace) as asking:
        assert asking.stderr.read(7) == "Edit 2?"
        fixit("edit", ids[raced], "--file", "-", typed=csharp_message(Owner="carla"))
        said, _ = asking.communicate("y\n")
    assert asking.returncode == 1
    assert f"record {ids[invalid]}: left alone, since its body would fail again" in said
    assert f"record {ids[raced]}: left alone, since somebody changed" in said
    assert "Edited 1. Left 2 alone." in said
    owners = {record["id"]: record["owner"] for record in system.poison()}
    assert owners == {ids[good]: "bruno", ids[raced]: "carla", ids[invalid]: None}
