from typing import Any

from console.actions.tasks.lease_cache import known
from console.db import batch
from console.db.prepared import Prepared
from console.models import Message, Task
from console.policy.values import digest

_MAX_RECENT_MESSAGES = 200
_recent_messages = Prepared(
    lambda *, thread: (
        Message.objects.filter(thread=thread)
        .order_by("-number")
        .values_list("digest", "number")[:_MAX_RECENT_MESSAGES]
    )
)


def store_prompt(task: Task, prompt: list[dict[str, Any]]) -> list[list[int]]:
    """Store the messages that are new to the thread, and return the prompt as ranges of their numbers."""
    digests = [digest(message) for message in prompt]
    numbers = _message_numbers(task, set(digests))
    last = max(numbers.values(), default=0)
    for message_digest, data in zip(digests, prompt, strict=True):
        if message_digest not in numbers:
            numbers[message_digest] = last = last + 1
            batch.insert(Message(thread_id=task.thread_id, number=last, digest=message_digest, data=data))
    ranges: list[list[int]] = []
    for number in map(numbers.__getitem__, digests):
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    return ranges


def _message_numbers(task: Task, wanted: set[str]) -> dict[str, int]:
    """Return message numbers by digest: the thread's newest, and any older ones that are `wanted`."""
    facts = known(task)
    if facts.messages is None:
        facts.messages = dict(_recent_messages.rows(thread=task.thread_id))
    numbers = facts.messages
    if len(numbers) < max(numbers.values(), default=0) and (unknown := wanted - numbers.keys()):
        numbers |= Message.objects.filter(thread=task.thread_id, digest__in=unknown).values_list(
            "digest", "number"
        )
    return numbers
