"""The model gate's transactions. Each function takes a task that is locked."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Max

from console.actions import ledger
from console.actions.cards import record_call
from console.actions.ledger import Ruling
from console.models import Call, Message, Task
from console.policy.lifecycle import Stop
from console.policy.retries import Failure
from console.policy.values import digest, shown


@dataclass(frozen=True)
class Usage:
    input_tokens: int
    output_tokens: int
    estimated: bool = False


def begin(
    task: Task, draft: Call, prompt: list[dict[str, Any]], estimate: int, *, inside_action: bool
) -> Ruling:
    """Reserve one try of the call against the budget, or say why it does not start."""
    call = ledger.find(task, draft)
    if ledger.answers(task, call):
        return Ruling(call)
    if isinstance(stop := ledger.authority(task, inside_action=inside_action), Stop):
        return Ruling(call, stop)
    agent = task.agent
    if task.model_calls >= agent.budget_model_calls:
        return Ruling(call, ledger.out_of("model calls", agent.budget_model_calls))
    if task.tokens + task.reserved_tokens + estimate > agent.budget_tokens:
        return Ruling(call, ledger.out_of("tokens", f"{agent.budget_tokens:,}"))
    # A try that crashed keeps what it reserved, since the provider may have billed it.
    task.model_calls += 1
    task.reserved_tokens += estimate
    call.reserved_tokens, call.prompt = estimate, _store_messages(task, prompt)
    if call.status == Call.Status.FAILED:
        call.tries = 0
    ledger.start(task, call)
    record_call(task, "model.started", call, messages=len(prompt))
    return Ruling(call)


def finish(task: Task, call: Call, result: bytes, reply: dict[str, Any], usage: Usage) -> None:
    _settle(task, call, usage)
    call.result = result
    duration = ledger.close(task, call, Call.Status.DONE)
    record_call(task, "model.finished", call, reply=reply, duration_ms=duration, **vars(usage))


def fail(task: Task, call: Call, failure: Failure, usage: Usage | None, delay: float | None) -> None:
    """End a try. With a `delay` there will be another."""
    _settle(task, call, usage)
    call.message = shown(str(failure))
    if delay is None:
        record_call(
            task,
            "model.failed",
            call,
            error=call.message,
            duration_ms=ledger.close(task, call, Call.Status.FAILED),
        )
    else:
        ledger.close(task, call, Call.Status.NEW)
        record_call(
            task, "model.retrying", call, error=call.message, attempt=call.tries, delay=round(delay, 2)
        )


def _settle(task: Task, call: Call, usage: Usage | None) -> None:
    """Swap the reservation for what was used. A try that the provider turned away costs nothing."""
    stored = task.calls.only("status", "input_tokens", "output_tokens").get(pk=call.pk)
    if stored.status != Call.Status.STARTED:
        return  # This is a repeat of a write whose commit went through unacknowledged.
    task.reserved_tokens -= call.reserved_tokens
    if usage is None:
        task.model_calls -= 1
        return
    task.input_tokens += usage.input_tokens
    task.output_tokens += usage.output_tokens
    task.cost = None
    call.input_tokens = stored.input_tokens + usage.input_tokens
    call.output_tokens = stored.output_tokens + usage.output_tokens


def _store_messages(task: Task, prompt: list[dict[str, Any]]) -> list[list[int]]:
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
