"""Follow a commit that removed a photo or deleted a task, and note that in the journal."""

from datetime import timedelta
from functools import partial

from fixit_lib.database import follow_ups
from fixit_lib.database import photos as photo_rows
from fixit_lib.domain.messages import PhotoMessage
from fixit_lib.jobs import clean_photo
from fixit_lib.queueing.job import Job
from fixit_lib.storage import journal, photos
from fixit_lib.wiring import DATABASE, Services


async def remove_photo(services: Services, message: PhotoMessage) -> None:
    run = services.worker_database.run
    await run(partial(follow_ups.is_due, follow_up_id=message.follow_up_id))
    # The change has now either committed or been fenced off, so this answer is final.
    task_id, photo_id = message.task_id, message.photo_id
    look = partial(photo_rows.standing, task_id=task_id, photo_id=photo_id or task_id)
    if (standing := await run(look)) == "task-deleted":
        await journal.note_deleted(services.accounts, task_id)
        await photos.delete_everywhere(services.accounts, task_id)
    elif standing == "unused" and photo_id:
        await journal.note_photo_removed(services.accounts, task_id, photo_id)
        await photos.delete_everywhere(services.accounts, task_id, photo_id)
    await run(partial(follow_ups.settle, follow_up_id=message.follow_up_id))


JOB: Job[Services, PhotoMessage] = Job(
    name="remove_photo",
    queue=clean_photo.JOB.queue,
    message=PhotoMessage,
    claims=lambda message: message.photo is None,
    handler=remove_photo,
    needs=[DATABASE],
    at_once=8,
    time_limit=timedelta(minutes=2),
    greatest_age=timedelta(days=7),
)
