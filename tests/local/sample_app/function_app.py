"""An app that logs what the host gives it, and does what a message's text says."""

import asyncio
import json
import logging
import os
import time
from pathlib import Path

import azure.functions as func

app = func.FunctionApp()


def report(event: str, **fields: object) -> None:
    logging.info("REPORT %s", json.dumps({"event": event, "at": time.time(), **fields}))


async def obey(message: func.QueueMessage) -> None:
    body = message.get_body().decode()
    report("start", body=body, id=message.id, count=message.dequeue_count)
    match body.split():
        case ["fail", *_]:
            raise ValueError(body)
        case ["sleep", seconds]:
            await asyncio.sleep(float(seconds))
        case ["until", name]:
            while not await asyncio.to_thread(Path(name).exists):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        case ["linger"]:
            asyncio.get_running_loop().call_later(0.1, report, "too late")
        case ["stick", "thread"]:
            await asyncio.to_thread(time.sleep, 600)
        case ["stick", "loop"]:
            time.sleep(600)  # noqa: ASYNC251
    report("end", body=body)


@app.queue_trigger("message", "%QUEUE%", "Main")
async def work(message: func.QueueMessage) -> None:
    await obey(message)


@app.queue_trigger("message", "%QUEUE%", "Other")
async def work_elsewhere(message: func.QueueMessage) -> None:
    await obey(message)


@app.timer_trigger("timer", "%SCHEDULE%", run_on_startup=True)
async def tick(timer: func.TimerRequest) -> None:
    report("tick", past_due=timer.past_due)
    await asyncio.sleep(1.2)
    report("tock")
    raise RuntimeError("a timer's failure")


@app.route("echo/{*rest}", methods=["GET", "HEAD", "POST"])
async def echo(req: func.HttpRequest, context: func.Context) -> func.HttpResponse:
    seen = {
        "url": req.url,
        "headers": dict(req.headers),
        "query": dict(req.params),
        "route": dict(req.route_params),
        "body": req.get_body().hex(),
        "function": context.function_name,
    }
    response = func.HttpResponse(json.dumps(seen), status_code=201, mimetype="application/json")
    for value in req.params.get("cookies", "").split():
        response.headers.add("Set-Cookie", value)
    if "header" in req.params:
        response.headers["X-Echo"] = req.params["header"]
    return response


@app.route("setting/{name}")
def setting(req: func.HttpRequest) -> str:
    return os.environ[req.route_params["name"]]


@app.route("shout")
async def shout(req: func.HttpRequest) -> str:
    logging.info(req.get_body().decode())
    logging.debug("too detailed")
    return "logged"


@app.route("hold")
async def hold(req: func.HttpRequest) -> str:
    report("enter")
    await asyncio.sleep(0.5)
    report("leave")
    return "held"


@app.route("administrators")
async def administrators(req: func.HttpRequest) -> str:
    return "a reserved route"
