"""Every KQL query, held against Microsoft's parser and against the events that the code logs."""

import ast
import json
import os
import re
from pathlib import Path

import pytest

from tests.harness.tools import require
from tests.infra.arm import Json
from tests.infra.choices import Deploy
from tests.infra.tools import HERE, ROOT, find, run

# What the portal puts in place of the workbook's parameters.
FILLED_IN = {"{TimeRange:grain}": "5m", "{TaskId:base64}": "YQ=="}


@pytest.fixture(scope="module")
def alerts(deploy: Deploy) -> list[str]:
    rules = deploy().all("scheduledQueryRules")
    return [rule["properties"]["criteria"]["allOf"][0]["query"] for rule in rules]


@pytest.fixture(scope="module")
def workbook(deploy: Deploy) -> Json:
    return dict(json.loads(deploy().one("workbooks")["properties"]["serializedData"]))


@pytest.fixture(scope="module")
def panels(workbook: Json) -> list[str]:
    return [item["content"]["query"] for item in workbook["items"] if item["type"] == 3]


def logged_fields() -> dict[str, set[str]]:
    """By event, the fields that every call which logs it gives."""
    logged: dict[str, set[str]] = {}
    for path in (ROOT / "fixit_lib").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.Call(ast.Attribute(ast.Name("events")), [ast.Constant(str(event))], given):
                    fields = {"event", *(str(keyword.arg) for keyword in given)}
                    logged[event] = logged.get(event, fields) & fields
    logged["poison.archived"].add("cause")  # It is passed in a dictionary.
    return logged


def events_read(queries: list[str]) -> set[str]:
    """The parser can't know the fields of `entry`, so they are checked here."""
    logged, read = logged_fields(), set()
    for query in queries:
        events = re.findall(r'tostring\(entry\.event\) == "([\w.]+)"', query)
        allowed = logged[events[0]] if events else {"event"}
        assert set(re.findall(r'entry(?:\.|\[")(\w+)', query)) <= allowed, query
        read.update(events)
    return read


def test_the_alerts_read_only_events_and_fields_that_are_logged(alerts: list[str]) -> None:
    monitor = {"monitor.pause", "monitor.poison", "monitor.queue", "monitor.failed"}
    assert events_read(alerts) == {*monitor, "worker.paused"}


def test_the_workbook_reads_only_events_fields_and_parameters_that_exist(
    workbook: Json, panels: list[str]
) -> None:
    expected = {"monitor.queue", "monitor.poison", "poison.archived", "task.stored"}
    assert events_read(panels) == {*expected, "worker.paused"}
    declared = {each["name"] for each in workbook["items"][0]["content"]["parameters"]}
    assert set(re.findall(r"\{([A-Z]\w+)", " ".join(panels))) == declared


def test_microsofts_parser_accepts_every_query_and_refuses_an_unknown_column(
    alerts: list[str], panels: list[str], tmp_path: Path
) -> None:
    parser = os.environ.get("KUSTO", "")
    require(parser and Path(parser).is_dir(), "the Kusto parser")
    pages = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").rglob("*.md"))
    queries = [*alerts, *panels, *re.findall(r"```(?:kusto|kql)\n(.*?)```", pages, re.DOTALL)]
    for parameter, value in FILLED_IN.items():
        queries = [query.replace(parameter, value) for query in queries]
    broken = {
        "mesage": alerts[0].replace("message", "mesage"),
        "entry": f"{queries[len(alerts)]} | project entry",  # `summarize` has dropped it.
        "trace": "trace | count",
    }
    (tmp_path / "queries.json").write_text(json.dumps([*queries, *broken.values()]))
    done = run(find("node"), HERE / "programs" / "check_kql.cjs", parser, tmp_path / "queries.json")
    assert done.returncode == 0, done.stderr[-2000:]
    errors = dict(zip([*queries, *broken], json.loads(done.stdout), strict=True))
    assert {query: errors[query] for query in queries if errors[query]} == {}
    for name in broken:
        assert f"'{name}' does not refer to any known" in errors[name][0]
