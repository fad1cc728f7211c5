"""Fix It's triggers: one for each queue of the jobs in `fixit_lib/jobs`, one for HTTP, and a timer.

Importing this makes no request. On Azure each queue function scales on its own instances.
"""

import gc
from collections.abc import Awaitable, Callable
from functools import cache

import azure.functions as func

from fixit_lib import __version__
from fixit_lib.domain.names import CONNECTIONS
from fixit_lib.jobs import JOBS
from fixit_lib.operations import monitor as monitoring
from fixit_lib.queueing import events
from fixit_lib.queueing.triggers import declare_triggers
from fixit_lib.queueing.worker import Worker
from fixit_lib.settings import read_settings
from fixit_lib.wiring import Services

# By default Python looks for cycles after every 700 new objects, so several times for each batch.
gc.set_threshold(10_000)
events.add_to_every_event(release=__version__)
settings = read_settings()
services = Services(settings)
worker = Worker(JOBS, services, services.accounts, release=__version__)
app = func.FunctionApp()

declare_triggers(
    app, worker, JOBS.triggers(services), {a: CONNECTIONS[a] for a in settings.accounts}
)

# With Entra, App Service authentication stands in front, and a browser has no function key.
_AUTH_LEVEL = func.AuthLevel.ANONYMOUS if settings.auth == "entra" else func.AuthLevel.FUNCTION


@app.route(route="{*route}", auth_level=_AUTH_LEVEL)
async def http(req: func.HttpRequest, context: func.Context) -> func.HttpResponse:
    return await _web()(req, context)


@app.timer_trigger(arg_name="timer", schedule="0 * * * * *", use_monitor=False)
async def monitor(timer: func.TimerRequest) -> None:
    await monitoring.monitor(services)


@cache
def _web() -> Callable[[func.HttpRequest, func.Context], Awaitable[func.HttpResponse]]:
    from fixit_lib.web.app import handler  # FastAPI, which queue instances never load.

    return handler(services)
