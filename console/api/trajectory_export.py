"""A task's whole trajectory as one JSON file."""

from collections.abc import Iterable, Iterator
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.views import APIView

from console.api.approvals import CALL_PAYLOADS, ApprovalSerializer
from console.api.downloads import download
from console.api.json_codec import Renderer
from console.api.tasks import TaskSerializer, find_task, serialize_task
from console.api.trajectory import CallSerializer, EventSerializer
from console.models import Event, Message, Task
from console.policy.histories import in_ranges
from console.queries.access import tasks_for
from console.queries.events import next_batch
from console.queries.pruned import pruned_parts
from console.queries.redaction import redactor

BATCH_SIZE = 200


class TrajectorySerializer(serializers.Serializer[Any]):
    task = TaskSerializer()
    pruned = serializers.ListField(child=serializers.CharField(), help_text="What retention has deleted.")
    events = EventSerializer(many=True)
    calls = CallSerializer(many=True)
    approvals = ApprovalSerializer(many=True)


class _CallWithoutPrompt(CallSerializer):
    prompt = serializers.ReadOnlyField()


class Export(APIView):
    @extend_schema(summary="Download a task's trajectory, redacted", responses=TrajectorySerializer)
    def get(self, request: Request, id: UUID) -> HttpResponseBase:
        find_task(tasks_for(request.user).only("id"), id)
        return download(request, f"task-{id}.json", "application/json", _json_chunks(id), redactor())


def _json_chunks(task_id: UUID) -> Iterator[bytes]:
    task = Task.objects.select_related("agent", "requester").get(pk=task_id)
    yield b'{"task": ' + Renderer().render(serialize_task(task))
    yield b', "pruned": ' + Renderer().render([part.value for part in pruned_parts(task)])
    events = _event_batches(task)
    yield from _json_list("events", (EventSerializer(batch, many=True).data for batch in events))
    yield from _json_list("calls", _calls_with_prompts(task))
    approvals = _batches(task.approvals.select_related("call").defer(*CALL_PAYLOADS))
    yield from _json_list("approvals", (ApprovalSerializer(batch, many=True).data for batch in approvals))
    yield b"}\n"


def _event_batches(task: Task) -> Iterator[list[Event]]:
    last = 0
    while batch := next_batch(task.events.filter(seq__gt=last, seq__lte=task.last_seq), BATCH_SIZE)[0]:
        yield batch
        last = batch[-1].seq


def _calls_with_prompts(task: Task) -> Iterator[list[Any]]:
    """Yield calls singly, since each prompt repeats the conversation. Read and redact each message once."""
    messages: dict[int, Any] = {}
    for batch in _batches(task.calls.defer("result")):
        if unread := {number for call in batch for number in in_ranges(call.prompt)} - messages.keys():
            stored = Message.objects.filter(thread=task.thread_id, number__range=(min(unread), max(unread)))
            messages |= {message.number: message.data for message in stored}
        for call, data in zip(batch, _CallWithoutPrompt(batch, many=True).data, strict=True):
            yield [{**data, "prompt": [messages.get(number) for number in in_ranges(call.prompt)]}]


def _batches(rows: QuerySet[Any]) -> Iterator[list[Any]]:
    last = 0
    while batch := list(rows.filter(pk__gt=last).order_by("pk")[:BATCH_SIZE]):
        yield batch
        last = batch[-1].pk


def _json_list(name: str, batches: Iterable[Iterable[Any]]) -> Iterator[bytes]:
    """Yield a JSON list with one item per line, so that the file can be read and diffed as text."""
    yield f',\n"{name}": ['.encode()
    for position, batch in enumerate(batches):
        yield (b",\n" if position else b"\n") + b",\n".join(map(Renderer().render, batch))
    yield b"\n]"
