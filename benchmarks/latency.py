"""Submit to row when idle, and submits during an outage."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median, quantiles

from benchmarks.arena import CELERY, FIX_IT, TEXTBOOK, Arena, Contender
from benchmarks.load import submit, wait_for
from benchmarks.throughput import Figures

_ROWS = "SELECT count(*) FROM tasks"


def idle(arena: Arena) -> Figures:
    def sample(contender: Contender) -> float:
        seconds = []
        for count in range(1, 43):
            time.sleep(3 + count / 42)  # Evenly over one polling interval.
            start = time.perf_counter()
            submit(contender.url, 1)
            wait_for(lambda count=count: contender.ask(_ROWS) == count)
            seconds.append(time.perf_counter() - start)
        return median(seconds[1:]) * 1000

    names = [FIX_IT, TEXTBOOK, CELERY]
    with ThreadPoolExecutor() as pool:
        medians = pool.map(sample, [arena.contender(name) for name in names])
    return {"Submit to row when idle, median ms": dict(zip(names, medians, strict=True))}


def outage(arena: Arena) -> Figures:
    fix_it, up, down = arena.contender(FIX_IT), [], []
    submit(fix_it.url, 200)
    for _ in range(5):
        for samples, switch in ((up, arena.postgres.start), (down, arena.postgres.stop)):
            wait_for(lambda: arena.storage.depth("fixits") == 0)
            switch()
            samples += submit(fix_it.url, 400)
            arena.postgres.start()
    p99 = [quantiles(samples, n=100)[-1] * 1000 for samples in (up, down)]
    return {
        "Submit p99 ms, database up": {FIX_IT: p99[0]},
        "Submit p99 ms, database down": {FIX_IT: p99[1]},
    }
