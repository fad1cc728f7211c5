"""Whether `fixit import` takes time in step with its rows, and memory that does not grow.

Azurite slows as a queue gets deeper, which Azure does not. So the queue is cleared four times a
second, in place of workers. The time is the whole command's, until its last message is queued.
"""

import csv
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

from xlsxwriter import Workbook

from benchmarks.arena import FIX_IT, Arena
from benchmarks.throughput import Figures
from tests.harness.host import clean_environment

_SIZES = (5_000, 50_000)
# A child's own peak is in /proc. The one that `wait4` reports starts at its parent's.
_COMMAND = """
import atexit, time
atexit.register(lambda: print(open("/proc/self/status").read(), "CPU:", time.process_time()))
from fixit_lib.cli.main import main
main()
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(arena: Arena) -> Figures:
    env, figures = clean_environment() | arena.settings(), {}
    for kind, options in (("csv", []), ("xlsx", ["--dry-run"])):
        few, many = (_import(arena, env, kind, size, options) for size in _SIZES)
        label = " ".join(["Import", kind, *options])
        figures[f"{label}, {_SIZES[0]:,} rows, s"] = few.seconds
        figures[f"{label}, ten times the rows, time"] = many.seconds / few.seconds
        figures[f"{label}, ten times the rows, its own CPU"] = many.cpu_seconds / few.cpu_seconds
        figures[f"{label}, {_SIZES[0]:,} rows, peak MB"] = few.megabytes
        figures[f"{label}, {_SIZES[1]:,} rows, peak MB"] = many.megabytes
    return {label: {FIX_IT: value} for label, value in figures.items()}


def _import(arena: Arena, env: dict[str, str], kind: str, size: int, options: list[str]) -> Cost:
    path, log = arena.folder / f"{size}.{kind}", arena.folder / "import.log"
    _write(path, size)
    queue = arena.storage.queues.get_queue_client("fixits")
    command, started_at = [sys.executable, "-c", _COMMAND, "import", path], time.perf_counter()
    with log.open("w") as out, subprocess.Popen([*command, *options], env=env, stdout=out) as child:
        while child.poll() is None:
            queue.clear_messages()
            time.sleep(0.25)
    seconds, said = time.perf_counter() - started_at, log.read_text()
    assert re.search(rf"Tasks (queued|to queue): {size:,}\.", said), said
    cpu, kilobytes = (float(re.findall(rf"{n}:\s+([\d.]+)", said)[0]) for n in ("CPU", "VmHWM"))
    return Cost(seconds, cpu, kilobytes / 1024)


def _write(path: Path, size: int) -> None:
    if path.suffix == ".csv":
        with path.open("w", encoding="cp1252", newline="") as file:
            csv.writer(file, delimiter=";").writerows(_rows(size))
        return
    with Workbook(path) as book:  # With a shared table of texts, as Excel saves it.
        sheet = book.add_worksheet()
        for number, row in enumerate(_rows(size)):
            sheet.set_row(number, 30)  # A wrapped text gives a row a height of its own.
            sheet.write_row(number, 0, row)


def _rows(size: int) -> Iterator[list[str]]:
    yield ["Título", "Local", "Responsável", "Situação", "Aberto em", "Observações"]
    for n in range(size):
        day, state = date(2020, 1, 1) + timedelta(days=n % 2000), ("Aberto", "Concluído")[n % 2]
        notes = f"Chamado {n}. " + "A lâmpada pisca desde cedo. " * 7
        yield [f"Lâmpada {n}", f"Sala {n % 300}", "bruno", state, f"{day:%d/%m/%Y} 09:30", notes]
