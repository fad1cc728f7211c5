"""Turn a task message into its one row."""

from datetime import timedelta
from functools import partial
from typing import Any, Final
from uuid import UUID

from fixit_lib.database import arrivals, tasks
from fixit_lib.domain import announcements
from fixit_lib.domain.messages import PhotoMessage, TaskMessage
from fixit_lib.domain.names import Receiver
from fixit_lib.jobs import call_webhook, clean_photo, post_to_teams, send_notice
from fixit_lib.queueing import events
from fixit_lib.queueing.clock import now
from fixit_lib.queueing.errors import BadMessage
from fixit_lib.queueing.job import Job
from fixit_lib.queueing.message import Delivery
from fixit_lib.queueing.poison import endings
from fixit_lib.storage import photos
from fixit_lib.wiring import DATABASE, Services

# How a replay ends that made no new row.
ALREADY_STORED: Final = "already stored"
DELETED_SINCE: Final = "deleted since"

_BY_RECEIVER: Final[dict[Receiver, Job[Services, Any]]] = {
    "webhook": call_webhook.JOB,
    "teams": post_to_teams.JOB,
}


async def store_task(services: Services, message: TaskMessage) -> None:
    arrival = await services.new_tasks.add(message)
    if arrival.is_conflict:
        reason = f"task_id: {message.task_id} already belongs to a task with other content"
        raise BadMessage("id-conflict", reason)
    if arrival.is_new:
        waited_seconds = round((now() - message.submitted_at).total_seconds(), 3)
        events.info("task.stored", task_id=message.task_id, waited_seconds=waited_seconds)
    else:
        events.info("task.repeated", task_id=message.task_id)
    if message.photo and not arrival.message.photo:  # Its reporter has been erased.
        await photos.delete_everywhere(services.accounts, message.task_id, message.task_id)
    message = arrival.message
    await services.journal.add(message)
    # A repeat queues these too, in case the first delivery died here. Their jobs drop doubles.
    if message.photo:
        await services.send(
            clean_photo.JOB, PhotoMessage(task_id=message.task_id, photo=message.photo)
        )
    for notice in arrival.notices:
        await services.send(send_notice.BY_CHANNEL[notice.channel], notice)
    if not message.is_quiet:
        for receiver in services.settings.receivers:
            await services.send(_BY_RECEIVER[receiver], announcements.of_report(message, receiver))
    if message.replay_of and not arrival.is_new:
        found = await services.worker_database.run(partial(tasks.find, task_id=message.task_id))
        ending = DELETED_SINCE if found == "deleted" else ALREADY_STORED
        await endings.mark(services.accounts, message.replay_of, ending)


def queue_for(services: Services, task_id: UUID) -> str:
    """Tasks spread evenly over the job's queues."""
    queues = JOB.queues(services)
    return queues[task_id.int % len(queues)]


async def _probe(services: Services) -> None:
    TaskMessage.decode(Delivery("primary", JOB.queue, "probe", arrivals.sample().encode(), now()))
    await services.worker_database.run(arrivals.probe)


JOB: Job[Services, TaskMessage] = Job(
    name="store_task",
    queue="fixits",
    queue_count=lambda services: services.settings.queue_count,
    message=TaskMessage,
    handler=store_task,
    probe=_probe,
    needs=[DATABASE],
    notes_sightings=True,
    at_once=1000,  # As many as the host hands over, since they share commits.
    time_limit=timedelta(minutes=2),
    greatest_age=timedelta(days=7),
)
