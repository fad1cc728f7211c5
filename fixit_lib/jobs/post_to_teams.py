"""Post a task's card in Teams. Teams can't drop a repeat, so a card goes out twice at most."""

from datetime import timedelta

import sqlalchemy as sa

from fixit_lib.database import announcements
from fixit_lib.database.attempts import Attempt
from fixit_lib.domain.announcements import CardMessage, Subject
from fixit_lib.domain.cards import card
from fixit_lib.queueing import events
from fixit_lib.queueing.errors import NothingToDo
from fixit_lib.queueing.job import Dependency, Job
from fixit_lib.wiring import DATABASE, Services


async def post_to_teams(services: Services, message: CardMessage) -> None:
    from fixit_lib.senders import webhooks  # A client that task workers never load.

    attempt = Attempt(services.worker_database, message, follows_report=message.kind == "reported")

    def read(connection: sa.Connection) -> Subject | None:
        if not attempt.claim(connection):
            return None
        attempt.limit_repeats()
        return announcements.subject(connection, message.task_id)

    if (subject := await attempt.begin(read)) is None:
        raise NothingToDo
    content = card(message, subject, services.settings.site)
    await attempt.finish(webhooks.send_card(services.settings, content))
    events.info("card.sent", task_id=message.task_id)


JOB: Job[Services, CardMessage] = Job(
    name="post_to_teams",
    queue="fixit-teams",
    queue_count=lambda services: int("teams" in services.settings.receivers),
    message=CardMessage,
    handler=post_to_teams,
    needs=[DATABASE, Dependency("teams")],
    at_once=1,
    time_limit=timedelta(minutes=2),
    greatest_age=timedelta(days=7),
)
