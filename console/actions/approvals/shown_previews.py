"""The previews that a decision may send back, because its approval showed them."""

import json
from contextlib import suppress
from copy import copy
from itertools import chain
from typing import Any

from console.actions.tasks.edited_previews import texts_in
from console.models import Approval, Call
from console.protocol.large_values import expand_json, read_preview, values_in
from console.protocol.leaves import map_leaves
from console.protocol.values import as_text
from console.queries.large_values import whole


def with_listed_values(approval: Approval, given: Any) -> Any:
    """The list of approvals makes previews of its own. No runner knows them, so they are expanded here."""
    if not values_in(given):
        return given
    taken = (listed := copy(approval)).shorten()
    made = {text for text in texts_in([listed.args, listed.edited_args]) if read_preview(text)}
    return map_leaves(given, lambda text: expand_json(text, taken.get) if text in made else text)


def asked_about(approval: Approval) -> list[Any]:
    return [approval.args, approval.edited_args, approval.call.args]


def shown_for_response(approval: Approval) -> list[Any]:
    """A card offers the result of an earlier call as the response: all of it as text, or one of its parts."""
    threads = [task.thread_id for task in (approval.task, *approval.task.lineage())]
    same_tool = Call.objects.filter(task__thread__in=threads, name=approval.call.name)
    shown = [*asked_about(approval), *chain(*same_tool.values_list("value", "message"))]
    return [shown, [as_text(part) for value in shown for part in _parts(value) if values_in(part)]]


def _parts(value: Any) -> list[Any]:
    return [value, *value.values()] if isinstance(value, dict) else [value]


def with_whole_values(approval: Approval, text: str) -> str:
    """The agent is told a text. A preview can stand for that, but not for JSON or a part of it."""
    if not values_in(text):
        return text
    if read_preview(text):
        value = whole(text, approval.task.thread_id)
        return text if isinstance(value, str) else as_text(value)
    with suppress(ValueError):
        return as_text(whole(json.loads(text), approval.task.thread_id))
    return text
