"""Moves the large values of earlier releases out of their rows, and leaves previews there."""

from importlib import import_module
from typing import Any

import zstandard
from django.db import migrations
from django.db.models import Q, TextField
from django.db.models.functions import Cast, Length

from console.protocol.large_values import LARGE_BYTES, Splitter, ValueTooLarge

_TABLES = import_module("console.migrations.0032_large_values")
# A task that goes on compares its calls' arguments with the recorded ones.
_ENDED = Q(task__status__in=("succeeded", "cancelled"))
# The model, its column, the way to its thread, whether an object must stay one, and which rows.
_COLUMNS = (
    ("Event", "data", "task__thread", True, Q()),
    ("Message", "data", "thread", True, Q()),
    ("Call", "value", "task__thread", False, ~Q(status="answered")),
    ("Call", "args", "task__thread", True, _ENDED),
    ("Approval", "args", "task__thread", True, _ENDED),
    ("Task", "output", "thread", True, Q()),
    ("Task", "answer", "thread", False, Q()),
)


def move_large_values(apps: Any, schema_editor: Any) -> None:
    attachments, links = (
        apps.get_model("console", name).objects for name in ("Attachment", "AttachmentLink")
    )
    for model, column, to_thread, keep_shape, condition in _COLUMNS:
        rows = apps.get_model("console", model).objects.order_by()
        large = rows.alias(size=Length(Cast(column, TextField()))).filter(condition, size__gte=LARGE_BYTES)
        for pk, thread in list(large.values_list("pk", to_thread)):
            splitter, value = Splitter(), rows.values_list(column, flat=True).get(pk=pk)
            try:
                smaller = splitter.in_json(value, keep_shape=keep_shape)
            except ValueTooLarge:
                continue
            for digest, content in splitter.contents.items():
                if not attachments.filter(pk=digest).exists():
                    attachments.create(digest=digest, kind="value", compressed=zstandard.compress(content))
                links.update_or_create({"state_only": False}, attachment_id=digest, thread_id=thread)
            if splitter.contents:
                rows.filter(pk=pk).update(**{column: smaller})


class Migration(migrations.Migration):
    dependencies = [("console", "0033_settings_mark")]

    # A way back that is going to be refused is refused here, before anything is undone.
    operations = [migrations.RunPython(move_large_values, _TABLES.require_nothing_to_lose)]
