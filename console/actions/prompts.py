from typing import Any

from console.models import Message, Task, prepared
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
    recent = _recent.rows(thread=task.thread_id)
    numbers = {name: number for name, number in recent}  # noqa: C416
    if len(recent) == _RECENT:
        older = Message.objects.filter(thread=task.thread_id, digest__in=set(digests) - set(numbers))
        numbers |= older.values_list("digest", "number")
    if new := {name: data for name, data in zip(digests, prompt, strict=True) if name not in numbers}:
        last = recent[0][1] if recent else 0
        numbers |= {name: number for number, name in enumerate(new, last + 1)}
        rows = (
            Message(thread_id=task.thread_id, number=numbers[name], digest=name, data=new[name])
            for name in new
        )
        prepared.insert(*rows)
    ranges: list[list[int]] = []
    for number in map(numbers.__getitem__, digests):
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    return ranges
