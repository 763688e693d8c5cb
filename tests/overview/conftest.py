from unittest import mock

import pytest
from django.utils import timezone

from console.actions.operations import rollups
from console.actions.tasks.transactions import lock_task, record_event, set_status
from console.models import Task
from console.policy.lifecycle import Status, Stop
from tests.api.conftest import Caller
from tests.pages.conftest import agent, make_card, make_task  # noqa: F401


def end(task, status=Status.SUCCEEDED):
    with lock_task(Task.objects.filter(pk=task.pk)) as locked:
        set_status(locked, Stop(Status(status)))
    return task


def ask_model(task, model="small", cost=0.25, **marks):
    with lock_task(Task.objects.filter(pk=task.pk)) as locked:
        usage = {"input_tokens": 100, "output_tokens": 10, "cost": cost}
        record_event(locked, "model.finished", model=model, duration_ms=2000, **usage, **marks)
    return task


def roll_up(later=0):
    """As a worker does once its pause is over."""
    now = timezone.now() + later * rollups.GAP_LIFETIME
    with (
        mock.patch.object(rollups, "MIN_INTERVAL", 0 * rollups.MIN_INTERVAL),
        mock.patch.object(timezone, "now", return_value=now),
    ):
        rollups.roll_up()


@pytest.fixture
def figures(operator):
    def read(user=operator, range="24h"):
        roll_up()
        return Caller(user).get(f"dashboard/?range={range}").json()

    return read
