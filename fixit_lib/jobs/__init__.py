"""Every kind of work that Fix It queues. docs/changing/add-a-job.md shows how to add one."""

from fixit_lib.jobs import (
    call_webhook,
    clean_photo,
    post_to_teams,
    remove_photo,
    send_notice,
    store_task,
)
from fixit_lib.queueing.job import Jobs
from fixit_lib.storage import erasures

JOBS = Jobs(
    store_task.JOB,
    clean_photo.JOB,
    remove_photo.JOB,
    send_notice.BY_EMAIL,
    send_notice.BY_SMS,
    call_webhook.JOB,
    post_to_teams.JOB,
    subject="task_id",
    labels=("title", "owner", "created_by"),
    redactor=erasures.redactor,
)
