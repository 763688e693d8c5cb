from django.db import connection

from console.actions.tasks.transactions import lock_task, set_status
from console.models import Task
from console.notifications.actions import deliveries
from console.notifications.actions.bursts import release_failures
from console.notifications.actions.webhook_hosts import new_secret
from console.notifications.senders import dispatch
from console.policy.lifecycle import Reason, failure
from console.protocol.causes import verbatim

SECRET = new_secret()


def deliver():
    """What a worker's senders do, in this thread. Closing an in-memory database's connection does nothing."""
    assert connection.is_in_memory_db()
    release_failures()
    for kind, receiver in set(deliveries.due().values_list("kind", "receiver")):
        dispatch.send_to_receiver(kind, receiver)


def fail(task_id, detail="It broke.", reason=Reason.ERROR):
    with lock_task(Task.objects.filter(pk=task_id)) as locked:
        set_status(locked, failure(reason, verbatim(detail)))
