"""Erase a person in the test's own process, and search all storage for what is left."""

import base64
import json
import zlib

import sqlalchemy as sa

from fixit_lib.database import tables
from fixit_lib.erasure import erase
from fixit_lib.erasure.findings import Order
from fixit_lib.queueing.poison import bodies
from tests.harness.system import run_sql


async def erase_now(services, name, **choices):
    """Do what the command does, and return the findings."""
    note, findings = await erase.begin(services, Order(name=name, **choices), "operator")
    await erase.advance(services, note)
    return findings


def everything(services, *storages):
    """Each place where something is stored, with its content as text."""
    url = services.settings.database_url.get_secret_value()
    for table in tables.metadata.sorted_tables:
        yield from ((table.name, str(row)) for row in run_sql(url, sa.select(table)))
    for storage in storages:
        for container in storage.blobs.list_containers():
            client = storage.blobs.get_container_client(container.name)
            for blob in client.list_blobs(include=["metadata"]):
                metadata = dict(blob.metadata or {})
                if "record" in metadata:
                    record = json.loads(zlib.decompress(base64.b64decode(metadata["record"])))
                    metadata["record"] = record, bodies.readable(record.get("body", ""))
                yield (
                    f"{container.name}/{blob.name}",
                    f"{client.download_blob(blob.name).readall()} {metadata}",
                )
        for queue in storage.queues.list_queues(include_metadata=True):
            yield from (
                (queue.name, str(base64.b64decode(v))) for v in (queue.metadata or {}).values()
            )
            yield from ((queue.name, message.content) for message in storage.peek(queue.name))


def places_with(markers, *where):
    found = everything(*where)
    return {place.split("/")[0] for place, text in found if any(m in text.lower() for m in markers)}
