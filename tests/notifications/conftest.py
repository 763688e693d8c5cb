import pytest
from django.db import connection

from console import vault
from console.actions.tasks.transactions import lock_task, set_status
from console.models import Channel, Task, WebhookHost
from console.notifications.actions import deliveries
from console.notifications.actions.webhook_hosts import new_secret
from console.notifications.senders import dispatch
from console.policy.lifecycle import Reason, failure
from tests.api.conftest import agent, api, task  # noqa: F401
from tests.runtime.conftest import either, scene  # noqa: F401

SECRET = new_secret()


@pytest.fixture
def channel(db, receiver):
    return Channel.objects.create(name="ops", url=vault.encrypt(f"json://{receiver.host}/chat"))


@pytest.fixture
def host(db, receiver):
    return WebhookHost.objects.create(origin=receiver.url, secret=vault.encrypt(SECRET))


def deliver():
    """What a worker's senders do, in this thread. Closing an in-memory database's connection does nothing."""
    assert connection.is_in_memory_db()
    for kind, receiver in set(deliveries.due().values_list("kind", "receiver")):
        dispatch.send_to_receiver(kind, receiver)


def fail(task_id, detail="It broke."):
    with lock_task(Task.objects.filter(pk=task_id)) as locked:
        set_status(locked, failure(Reason.ERROR, detail))
