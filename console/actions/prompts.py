from typing import Any

from console.actions.known import known
from console.models import Message, Task, batch
from console.models.prepared import Prepared
from console.policy.values import digest

_RECENT = 200
_recent = Prepared(
    lambda *, thread: (
        Message.objects.filter(thread=thread).order_by("-number").values_list("digest", "number")[:_RECENT]
    )
)


def store_prompt(task: Task, prompt: list[dict[str, Any]]) -> list[list[int]]:
    """Store the messages that are new to the thread, and return the prompt as ranges of their numbers."""
    digests = [digest(message) for message in prompt]
    numbers = _numbers(task, set(digests))
    last = max(numbers.values(), default=0)
    for name, data in zip(digests, prompt, strict=True):
        if name not in numbers:
            numbers[name] = last = last + 1
            batch.insert(Message(thread_id=task.thread_id, number=last, digest=name, data=data))
    ranges: list[list[int]] = []
    for number in map(numbers.__getitem__, digests):
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    return ranges


def _numbers(task: Task, wanted: set[str]) -> dict[str, int]:
    """Of the thread's newest messages, and of any older ones that are `wanted`."""
    facts = known(task)
    if facts.messages is None:
        facts.messages = dict(_recent.rows(thread=task.thread_id))
    numbers = facts.messages
    if len(numbers) < max(numbers.values(), default=0) and (unknown := wanted - numbers.keys()):
        numbers |= Message.objects.filter(thread=task.thread_id, digest__in=unknown).values_list(
            "digest", "number"
        )
    return numbers
