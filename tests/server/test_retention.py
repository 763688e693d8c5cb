"""Threads that clients have made age too, though they may have no task."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from console.actions.operations.checkpoint_ttl import expire_checkpoints, set_checkpoint_ttl
from console.actions.operations.retention import prune
from console.models import CheckpointTtl, Retention, Schedule, ServerThread, Thread
from console.projects import storage_keys


@pytest.fixture
def thread_of(agent, requester):
    def make(age):
        thread = Thread.objects.create(agent=agent, requester=requester)
        return ServerThread.objects.create(thread=thread, updated_at=timezone.now() - age).pk

    return make


def test_one_that_a_cron_continues_is_kept(agent, requester, thread_of):
    _, continued, new = (thread_of(timedelta(days=days)) for days in (9, 9, 1))
    facts = {"cron_id": uuid4(), "client": {"thread_id": str(continued)}}
    Schedule.objects.create(agent=agent, user=requester, cron="@monthly", **facts)
    Retention.objects.create(checkpoints_days=7)

    prune()

    assert {*Thread.objects.values_list("pk", flat=True)} == {continued, new}


def test_a_copy_expires_with_its_projects_checkpoints_unless_it_is_older_than_that_setting(agent, thread_of):
    older, _, new = (thread_of(timedelta(hours=hours)) for hours in (9, 2, 0))
    set_checkpoint_ttl(agent, storage_keys.CheckpointTtl(default_ttl=60))
    ttl = CheckpointTtl.objects.get()
    ttl.progress["since"] = str(timezone.now() - timedelta(hours=5))
    ttl.save()

    expire_checkpoints()

    assert {*Thread.objects.values_list("pk", flat=True)} == {older, new}
