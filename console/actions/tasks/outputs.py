"""Stores the messages of a graph's output once for its thread."""

import hashlib
import json
from functools import partial
from typing import Any

from console import db
from console.models import OutputMessage, Task
from console.policy import histories


def store_history(task: Task, value: Any) -> Any:
    """Takes a locked task. Return the value with a marker in place of each long history."""
    return histories.shorten(value, partial(_marker_for, task))


def _marker_for(task: Task, messages: list[Any]) -> dict[str, Any]:
    cache = task.lease_cache
    if cache.output_numbers is None:
        stored = OutputMessage.objects.filter(thread=task.thread_id)
        cache.output_numbers = dict(stored.values_list("digest", "number"))
    known, numbers, size = cache.output_numbers, [], 0
    for message in messages:
        text = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
        if (digest := hashlib.sha256(text.encode()).hexdigest()[:32]) not in known:
            known[digest] = len(known) + 1
            db.insert(OutputMessage(thread_id=task.thread_id, number=len(known), digest=digest, text=text))
        numbers.append(known[digest])
        size += len(text)
    return {histories.EARLIER: len(numbers), "characters": size, "numbers": histories.as_ranges(numbers)}
