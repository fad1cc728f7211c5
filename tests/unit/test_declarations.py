"""Each step of adding a job or a field has been taken. docs/changing has the steps."""

import importlib
import json
import pkgutil
import subprocess
import sys
from dataclasses import replace

import pytest

import fixit_lib.jobs
from fixit_lib.cli.jobs import queue_list
from fixit_lib.domain.tasks import Content
from fixit_lib.jobs import JOBS, clean_photo, store_task
from fixit_lib.queueing.job import Job, Jobs
from fixit_lib.queueing.message import added_fields
from tests.harness.host import ROOT


def test_every_job_is_listed():
    for found in pkgutil.iter_modules(fixit_lib.jobs.__path__, "fixit_lib.jobs."):
        declared = [v for v in vars(importlib.import_module(found.name)).values() if type(v) is Job]
        assert declared, f"{found.name} declares no job"
        assert set(declared) <= set(JOBS), f"list {found.name} in fixit_lib/jobs/__init__.py"


def test_the_templates_have_every_queue():
    assert json.loads((ROOT / "infra/queues.json").read_text()) == queue_list(), "run `make queues`"


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"name": "store_task"}, "two jobs are named"),
        ({"queue": "fixits"}, "need one message type"),
        *(({"queue": q}, "not fit") for q in ("Labels", "a--b", "x-poison", "x-pause", "fixits-2")),
    ],
)
def test_a_bad_declaration_fails_at_start(change, complaint):
    with pytest.raises(ValueError, match=complaint):
        Jobs(store_task.JOB, replace(clean_photo.JOB, **change), subject="task_id")


def test_every_field_after_version_1_is_marked_and_has_a_default():
    later = Content.model_fields.keys() - {"title", "owner", "notes"}
    assert later == added_fields(Content).keys(), "mark each new field with AddedIn"
    assert not [name for name in later if Content.model_fields[name].is_required()]


def test_every_field_is_documented():
    page = (ROOT / "docs/calling/api.md").read_text("utf-8")
    assert [name for name in Content.model_fields if f"`{name}`" not in page] == []


def test_every_column_has_its_migration():
    command = [sys.executable, "-m", "alembic", "check"]
    checked = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
