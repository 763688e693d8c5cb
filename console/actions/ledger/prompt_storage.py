from typing import Any

from console import db
from console.models import Message, Task
from console.policy.histories import as_ranges
from console.protocol.values import digest, to_masked_json

_MAX_RECENT_MESSAGES = 200


def store_prompt(task: Task, prompt: list[dict[str, Any]]) -> list[list[int]]:
    """Store the messages that are new to the thread, and return the prompt as ranges of their numbers."""
    digests = [digest(message) for message in prompt]
    numbers = _message_numbers(task, set(digests))
    last = max(numbers.values(), default=0)
    for message_digest, data in zip(digests, prompt, strict=True):
        if message_digest not in numbers:
            numbers[message_digest] = last = last + 1
            masked = to_masked_json(data)  # A project's runner does not know the console's secrets.
            db.insert(Message(thread_id=task.thread_id, number=last, digest=message_digest, data=masked))
    return as_ranges(map(numbers.__getitem__, digests))


def _message_numbers(task: Task, wanted: set[str]) -> dict[str, int]:
    """Return message numbers by digest: the thread's newest, and any older ones that are `wanted`."""
    cache = task.lease_cache
    if cache.message_numbers is None:
        newest = Message.objects.filter(thread=task.thread_id).order_by("-number")
        cache.message_numbers = dict(newest.values_list("digest", "number")[:_MAX_RECENT_MESSAGES])
    numbers = cache.message_numbers
    if len(numbers) < max(numbers.values(), default=0) and (unknown := wanted - numbers.keys()):
        numbers |= Message.objects.filter(thread=task.thread_id, digest__in=unknown).values_list(
            "digest", "number"
        )
    return numbers
