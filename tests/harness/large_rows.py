"""Large values for tests that run no graph."""

import zstandard

from console.actions.tasks.transactions import lock_task, record_event
from console.models import Attachment, Task
from console.protocol.large_values import Splitter

TEXT = "The report begins. Ask li@example.com.\r\n" + "It goes on. " * 20_000 + "It ends."
ROWS = [{"id": n, "name": f"第{n}行"} for n in range(20_000)]


def stored(task, value):
    """Store it as a worker does, and return its preview."""
    preview = (splitter := Splitter()).in_json(value)
    for digest, content in splitter.contents.items():
        columns = {"kind": "value", "compressed": zstandard.compress(content)}
        Attachment.objects.get_or_create(columns, pk=digest)[0].links.get_or_create(thread_id=task.thread_id)
    return preview


def add_event(task, kind, **data):
    with lock_task(Task.objects.filter(pk=task.pk)) as locked:
        record_event(locked, kind, **data)
