import subprocess
import sys

import pytest

from tests.harness import ROOT, wait_for

pytestmark = pytest.mark.slow

# The stack's own worker looks once a second. These eight look at the same instant.
RACE = """
import django, sys, threading
django.setup()
from django.contrib.auth.models import User
from django.utils import timezone
from console.schedules.actions import fire_due_schedules
from console.models import Agent, Schedule

def look():
    together.wait()
    fire_due_schedules()

same = dict(agent=Agent.objects.get(name="react"), user=User.objects.get(username="operator"), cron="0 0 1 1 *")
Schedule.objects.bulk_create(Schedule(name=n, input=sys.argv[1], next_at=timezone.now(), **same) for n in range(5))
together = threading.Barrier(8)
threads = [threading.Thread(target=look) for _ in range(8)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
"""


def test_workers_that_look_together_start_each_task_once(stack, model):
    prompt = model.script("Done")
    env = stack.env | {"DJANGO_SETTINGS_MODULE": "agentops.settings"}
    try:
        done = subprocess.run(
            [sys.executable, "-c", RACE, prompt], env=env, cwd=ROOT, capture_output=True, text=True
        )
        assert not done.stderr
        wait_for(lambda: all(schedule["last_task"] for schedule in stack.api().all("schedules/")))
        tasks = [schedule["last_task"] for schedule in stack.api().all("schedules/")]
    finally:
        stack.query("DELETE FROM console_schedule")
    assert [stack.api().until(task, "succeeded")["answer"] for task in tasks] == ["Done"] * 5
    assert len(model.requests(prompt)) == 5
    assert stack.query("SELECT count(*) FROM console_task WHERE title = %s", [prompt]) == [(5,)]
