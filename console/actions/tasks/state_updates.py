"""Checks the update to a graph's state that a person gives, in a fork or at a breakpoint."""

from collections.abc import Mapping
from typing import Any
from uuid import uuid4

from django.utils.translation import gettext as _

from console.errors import Invalid
from console.models import Task
from console.policy.edits import is_messages_reducer
from console.protocol.secrets import MASK, masking
from console.protocol.values import as_list, as_text, to_masked_json
from console.queries.large_values import whole
from console.queries.task_settings import secrets_in_thread


def checked_update(
    task: Task, update: Any, keys: list[str], reducers: Mapping[str, str], *, field: str
) -> dict[str, Any]:
    if not isinstance(update, dict) or not update:
        raise Invalid(
            _("The state is an object with some of: %(keys)s.") % {"keys": ", ".join(keys)}, field=field
        )
    if unknown := [key for key in update if key not in keys]:
        raise Invalid(
            _("The state has no “%(unknown)s”. It has: %(keys)s.")
            % {"unknown": unknown[0][:200], "keys": ", ".join(keys)},
            field=field,
        )
    refuse_secrets(task, whole(update, task.thread_id), field=field)
    return {
        key: [_message(each, field) for each in as_list(value)]
        if is_messages_reducer(reducers.get(key))
        else value
        for key, value in update.items()
    }


def refuse_secrets(task: Task, edited: Mapping[str, Any], *, field: str) -> None:
    """The graph would get a mask as it is, and the secret itself would stay in the record and the audit log."""
    with masking(secrets_in_thread(task)):
        for key, value in edited.items():
            if MASK in as_text(to_masked_json(value)):
                message = _(
                    "An edit may not hold a secret or [secret]. Leave “%(key)s” as it is, or take that out."
                )
                raise Invalid(message % {"key": key[:200]}, field=field)


def _message(message: Any, field: str) -> dict[str, Any]:
    """Each gets an id, so that it is added only once, and a later edit can replace it."""
    if isinstance(message, str):
        message = ["user", message]
    if isinstance(message, list) and len(message) == 2:
        message = dict(zip(("role", "content"), message, strict=True))
    if not (isinstance(message, dict) and "content" in message and message.keys() & {"role", "type"}):
        raise Invalid(_("Each message needs a role and a content."), field=field)
    return {"role": message.get("type"), **message, "id": message.get("id") or str(uuid4())}
