from typing import Any

from django.db.models import Max

from console.models import Message, Task
from console.policy.values import digest


def store_prompt(task: Task, prompt: list[dict[str, Any]]) -> list[list[int]]:
    """Store the messages that are new to the thread, and return the prompt as ranges of their numbers."""
    digests = [digest(message) for message in prompt]
    stored = Message.objects.filter(thread=task.thread_id)
    numbers = dict(stored.filter(digest__in=digests).values_list("digest", "number"))
    if new := {name: data for name, data in zip(digests, prompt, strict=True) if name not in numbers}:
        last = stored.aggregate(last=Max("number"))["last"] or 0
        numbers |= {name: number for number, name in enumerate(new, last + 1)}
        Message.objects.bulk_create(
            Message(thread_id=task.thread_id, number=numbers[name], digest=name, data=data)
            for name, data in new.items()
        )
    ranges: list[list[int]] = []
    for number in map(numbers.__getitem__, digests):
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    return ranges
