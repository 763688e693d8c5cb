"""Starting, reading and controlling tasks."""

from collections.abc import Callable
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.urls import reverse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.actions.tasks import controls as actions
from console.actions.tasks.submissions import submit_task
from console.api.authentication import actor
from console.api.filters import TaskFilter
from console.api.inputs import Body, Choice, FreeText
from console.api.outputs import TextOrNull
from console.api.pagination import ByScan
from console.api.schema import error_responses
from console.db import clock
from console.errors import Invalid, NotFound
from console.models import Task
from console.policy.attachments import files_in
from console.policy.lifecycle import Status
from console.protocol.values import sanitize_text
from console.queries.access import tasks_for
from console.queries.outputs import restore_histories, restore_whole
from console.queries.search import search_tasks
from console.queries.task_inputs import with_inputs

_MAX_KEY_LENGTH = 255
MODES = [(mode.value, mode.label) for mode in (Task.Mode.LIVE, Task.Mode.SHADOW)]


class UsageSerializer(serializers.Serializer[Task]):
    model_calls = serializers.IntegerField()
    tool_calls = serializers.IntegerField()
    steps = serializers.IntegerField()
    input_tokens = serializers.IntegerField()
    output_tokens = serializers.IntegerField()
    running_seconds = serializers.FloatField()
    allowances = serializers.IntegerField(
        help_text="How many times its agent's budget it may use, not counting the doublings of an unset one."
    )
    cost = serializers.FloatField(allow_null=True, help_text="US dollars; null if a price is unknown.")


class AttachmentSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    media_type = serializers.CharField(allow_null=True, help_text="As the sender declared it.")
    size = serializers.IntegerField(help_text="In bytes.")
    url = serializers.CharField(help_text="The path that gives its bytes.")


class TaskSerializer(serializers.ModelSerializer[Task]):
    agent = serializers.CharField(source="agent.name")
    requester = serializers.CharField(source="requester.username")
    user = TextOrNull(help_text="The end user for whom it runs. Null if that is the requester.")
    version = serializers.IntegerField(
        source="version.number", allow_null=True, help_text="The agent's version."
    )
    fingerprint = TextOrNull(help_text="Of the project's code in its last run.")
    answer = TextOrNull(help_text="The last message's text, or a person's answer.")
    answered_by = TextOrNull(help_text="Set if a person did the task.")
    stop_reason = TextOrNull(help_text="Why it stopped short of success, such as `budget_exceeded`.")
    stop_detail = TextOrNull(help_text="The stop reason as a sentence for people.")
    attachments = serializers.SerializerMethodField(help_text="The files that `input` has references to.")
    usage = UsageSerializer(source="*")
    not_before = serializers.SerializerMethodField(
        help_text="When a task that is delayed by a limit will continue."
    )

    class Meta:
        model = Task
        fields = read_only_fields = (
            *("id", "agent", "thread", "mode", "requester", "status", "input", "output"),
            *("user", "context", "config", "metadata", "attachments"),
            *("origin", "origin_seq", "background", "version", "fingerprint"),
            *("answer", "answered_by", "stop_reason", "stop_detail", "stop_cause", "usage", "last_seq"),
            *("created_at", "not_before", "started_at", "ended_at", "restored_from"),
        )

    @extend_schema_field(AttachmentSerializer(many=True))
    def get_attachments(self, task: Task) -> list[dict[str, Any]]:
        return [
            {
                "name": file.name,
                "media_type": file.media_type or None,
                "size": file.size,
                "url": reverse("api:attachment", args=[task.pk, file.digest]),
            }
            for file in vars(task).get("files") or files_in(task.input)
        ]

    def get_not_before(self, task: Task) -> datetime | None:
        return task.not_before if task.status == Status.QUEUED and task.not_before > clock.now() else None


# Building a serializer's fields takes longer than accepting a task, so one instance is reused.
_to_representation = TaskSerializer().to_representation


def serialize_task(task: Task) -> dict[str, Any]:
    restore_whole(task)
    return _to_representation(task)


@extend_schema_field(OpenApiTypes.OBJECT)
class JsonObject(serializers.JSONField):
    """The action checks that it is one."""

    def __init__(self, help_text: str) -> None:
        super().__init__(allow_null=True, default=None, help_text=help_text)


class SubmissionSerializer(Body):
    agent = FreeText()
    input = serializers.JSONField(
        help_text="The graph's input, which may hold files in base64. A string means one user message."
    )
    thread = serializers.UUIDField(allow_null=True, default=None, help_text="The thread to continue.")
    mode = Choice(MODES, allow_null=True, default=None, help_text="In shadow, the gates stop every action.")
    webhook = serializers.CharField(
        allow_null=True,
        default=None,
        help_text="A URL on an allowed host, to be told when the task waits or ends.",
    )
    user = FreeText(
        allow_null=True,
        allow_blank=True,
        default=None,
        help_text="The end user's id. It needs the role service or admin.",
    )
    context = JsonObject(help_text="The graph's runtime context, over the version's.")  # type: ignore[assignment]
    config = JsonObject(help_text="Any of `configurable`, `tags` and `recursion_limit`.")
    metadata = JsonObject(help_text="Your own labels, which the list of tasks can filter on.")


class CompletionSerializer(Body):
    answer = FreeText()


def find_task(tasks: QuerySet[Task], task_id: UUID) -> Task:
    if task := tasks.filter(pk=task_id).first():
        return task
    raise NotFound("There is no such task.")


def visible_tasks(request: Request) -> QuerySet[Task]:
    return (
        tasks_for(request.user)
        .select_related("agent", "requester", "version")
        .defer("agent__input_schema", "agent__context_schema", "version__definition")
    )


@extend_schema_view(get=extend_schema(summary="Search tasks, newest first", parameters=[TaskFilter]))
class Tasks(ListAPIView[Task]):
    serializer_class = TaskSerializer
    pagination_class = ByScan
    queryset = Task.objects.none()  # Tells the schema the model.

    def get_queryset(self) -> Any:
        return search_tasks(
            actor(self.request), unused=("input",), **TaskFilter.read(self.request.query_params)
        )

    def paginate_queryset(self, queryset: Any) -> Any:
        page = []
        for task, given in with_inputs(super().paginate_queryset(queryset) or []):
            vars(task)["files"] = files_in(given)  # A preview may take their place.
            task.input = given
            task.shorten()
            page.append(task)
        restore_histories(page, bounded=True)
        return page

    @extend_schema(
        summary="Start a task",
        request=SubmissionSerializer,
        responses={202: TaskSerializer, **error_responses(409, 410, 429)},
        parameters=[
            OpenApiParameter(
                "Idempotency-Key",
                {"type": "string", "maxLength": _MAX_KEY_LENGTH},
                OpenApiParameter.HEADER,
                description="Repeated by the same user, it gives the first task, or 409 with another body.",
            )
        ],
    )
    def post(self, request: Request) -> Response:
        body = SubmissionSerializer.read(request.data)
        key = sanitize_text(request.headers.get("Idempotency-Key", ""))
        if len(key) > _MAX_KEY_LENGTH:
            raise Invalid(f"An Idempotency-Key has at most {_MAX_KEY_LENGTH} characters.")
        task = submit_task(
            body["agent"],
            body["input"],
            actor=actor(request),
            thread_id=body["thread"],
            idempotency_key=key,
            mode=body["mode"] or Task.Mode.LIVE,
            webhook=body["webhook"] or "",
            user=body["user"],
            settings=body,
        )
        return Response(serialize_task(task), 202, headers={"Location": f"{request.path}{task.pk}/"})


class OneTask(APIView):
    @extend_schema(summary="Read a task", responses=TaskSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        return Response(serialize_task(find_task(visible_tasks(request), id)))


def _action_view(action: Callable[..., Task], summary: str, body: type[Body] = Body) -> Callable[..., Any]:
    class ActionView(APIView):
        @extend_schema(
            summary=summary,
            request=None if body is Body else body,
            responses={200: TaskSerializer, **error_responses(409, 410)},
        )
        def post(self, request: Request, id: UUID) -> Response:
            task = action(id, **body.read(request.data), actor=actor(request))
            return Response(serialize_task(task))

    return ActionView.as_view()


cancel = _action_view(actions.cancel_task, "Cancel a task")
pause = _action_view(actions.pause_task, "Hold a task at its next gate")
resume = _action_view(actions.resume_task, "Resume a held task")
retry = _action_view(actions.retry_task, "Retry a failed task from where it stopped")
complete = _action_view(actions.complete_task, "End a manual task with an answer", CompletionSerializer)
hand_back = _action_view(actions.hand_back_task, "Queue a manual task for its agent")
