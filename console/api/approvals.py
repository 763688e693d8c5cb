from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.actions.approvals.bulk_decisions import MAX_BULK_DECISIONS, DecisionResult, decide_many
from console.actions.approvals.decisions import decide
from console.api.authentication import actor
from console.api.inputs import Body, Choice, FreeText, Input
from console.api.outputs import VIA_HELP, TextOrNull
from console.api.pagination import OldestFirst
from console.api.schema import error_responses
from console.errors import Invalid, NotFound
from console.models import Approval, Call, Remember, Task
from console.policy.limits import QUERY_CHARACTERS
from console.policy.questions import Decision, Shape
from console.queries import inbox
from console.queries.access import approvals_for
from console.queries.approval_context import approval_contexts

_NEEDS_NARROW_FILTER = "This filter needs `status=pending` or a `task`."  # Otherwise it scans all history.
CALL_PAYLOADS = ("call__args", "call__result", "call__sealed_result", "call__value")


class ApprovalSerializer(serializers.ModelSerializer[Approval]):
    agent = serializers.CharField(source="task.agent.name")
    requester = serializers.CharField(source="task.requester.username")
    request = serializers.CharField(source="task.title", help_text="The start of what the user asked for.")
    restored_from = serializers.DateTimeField(
        source="task.restored_from",
        allow_null=True,
        help_text="Set if the action may have run after the restored backup was made.",
    )
    fork_of = serializers.UUIDField(
        source="task.origin_id", allow_null=True, help_text="The original, if the task is a live fork."
    )
    deleted = serializers.BooleanField(help_text="Retention has deleted its arguments and text.")
    tool = TextOrNull()
    via = TextOrNull(source="call.via", help_text=VIA_HELP)
    args = serializers.JSONField(
        source="args_asked_about", allow_null=True, help_text="An edit that needs more votes replaces them."
    )
    original_args = serializers.JSONField(source="args", allow_null=True, help_text="As the agent gave them.")
    defaults = serializers.DictField(
        source="known_defaults", help_text="What the tool takes for the arguments that the call leaves out."
    )
    computed_defaults = serializers.ListField(
        child=serializers.CharField(), help_text="The arguments whose default the tool computes at run time."
    )
    fingerprint = TextOrNull(help_text="Of the project's code that asked.")
    edited_by = TextOrNull()
    escalate_to = TextOrNull()
    decisions = serializers.ListField(
        child=Choice(Decision.choices), help_text="The decisions that it accepts."
    )
    message = TextOrNull()
    decided_by = TextOrNull()

    class Meta:
        model = Approval
        fields = read_only_fields = (
            *("id", "task", "call", "kind", "tool", "args", "status", "reason", "description", "schema"),
            *("cause", "decided_with", "via", "original_args", "defaults", "computed_defaults"),
            *("decisions", "edited_args", "edited_by", "message", "value", "decided_by"),
            *("needed", "votes", "groups", "barred", "revision", "escalate_to", "escalates_at"),
            *("agent", "requester", "request", "restored_from", "fork_of", "deleted", "fingerprint"),
            *("created_at", "expires_at", "decided_at"),
        )


class PastCallSerializer(serializers.ModelSerializer[Call]):
    args = serializers.JSONField(source="args_in_force", allow_null=True)
    via = TextOrNull(help_text=VIA_HELP)
    risk = TextOrNull()
    status = serializers.ChoiceField(
        Call.Status.choices, source="outcome", help_text="Also `failed` if the tool's result is an error."
    )

    class Meta:
        model = Call
        fields = read_only_fields = ("id", "task", "name", "via", "risk", "status", "args", "value")


class SoFarSerializer(serializers.Serializer[inbox.History]):
    calls = PastCallSerializer(many=True, help_text="The thread's latest actions and reads, oldest first.")
    earlier_actions = serializers.IntegerField()
    earlier_reads = serializers.IntegerField()


class LaterMessageSerializer(serializers.ModelSerializer[Task]):
    request = serializers.CharField(source="title")

    class Meta:
        model = Task
        fields = read_only_fields = ("id", "request", "created_at")


class ApprovalWithHistorySerializer(ApprovalSerializer):
    so_far = SoFarSerializer()
    written_since = LaterMessageSerializer(many=True, help_text="The newest messages that wait behind it.")
    level = serializers.CharField(
        allow_null=True, help_text="The level in force, while the approval is pending. At L1 nothing runs."
    )
    code_changed = serializers.BooleanField(
        help_text="It is pending, and the project's code has changed since."
    )
    session_lost = serializers.BooleanField(
        help_text="Its call will not run in the session, such as a shell, that earlier calls used."
    )
    earlier_args = serializers.JSONField(
        source="earlier_call.args",
        default=None,
        allow_null=True,
        help_text="What the same call had before its step ran again.",
    )
    state = serializers.JSONField(allow_null=True, help_text="At a breakpoint where it can be edited.")

    class Meta(ApprovalSerializer.Meta):
        fields = (  # type: ignore[assignment]
            *ApprovalSerializer.Meta.fields,
            *("so_far", "written_since", "level", "code_changed", "session_lost", "earlier_args", "state"),
        )


class RulingSerializer(Body):
    decision = Choice(Decision.choices)
    args = serializers.JSONField(required=False, allow_null=True, help_text="For `edit`: all the arguments.")
    message = FreeText(
        required=False, allow_blank=True, allow_null=True, help_text="A reason, or the text of a response."
    )
    value = serializers.JSONField(required=False, allow_null=True, help_text="The answer to a question.")
    revision = serializers.IntegerField(
        required=False,
        allow_null=True,
        help_text="The approval's revision when you read it. Required once someone has edited it.",
    )

    remember = Choice(
        Remember.choices,
        required=False,
        allow_null=True,
        help_text="With `approve`: let the tool run in this task or thread, or, as an admin, give it this class.",
    )

    def validate_message(self, message: str | None) -> str:
        return message or ""


class SeenSerializer(Body):
    id = serializers.IntegerField()
    revision = serializers.IntegerField(default=0, help_text="The approval's revision when you read it.")


class BulkRulingSerializer(Body):
    approvals = SeenSerializer(many=True, max_length=MAX_BULK_DECISIONS)  # type: ignore[call-arg]
    decision = serializers.RegexField(
        "^(approve|reject)$", error_messages={"invalid": "Must be approve or reject."}
    )
    message = FreeText(allow_blank=True, allow_null=True, default="")


class BulkResultSerializer(serializers.Serializer[DecisionResult]):
    id = serializers.IntegerField()
    status = serializers.CharField(
        allow_null=True, help_text="The approval's new status; null if the decision was refused."
    )
    detail = serializers.CharField(source="refusal", allow_null=True, help_text="Why it was refused.")


class BulkResultsSerializer(serializers.Serializer[Any]):
    results = BulkResultSerializer(many=True)


class ApprovalFilter(Input):
    task = serializers.UUIDField(required=False)
    status = Choice(Approval.Status.choices, required=False)
    kind = Choice(Approval.Kind.choices, required=False)
    agent = serializers.CharField(required=False, help_text=_NEEDS_NARROW_FILTER)
    tool = serializers.CharField(required=False, help_text=_NEEDS_NARROW_FILTER)
    requester = serializers.CharField(required=False, help_text=_NEEDS_NARROW_FILTER)
    q = serializers.CharField(
        required=False, max_length=QUERY_CHARACTERS, help_text=f"Text. {_NEEDS_NARROW_FILTER}"
    )
    mine = serializers.BooleanField(default=False, help_text="Only pending ones that you may approve.")


def _with_related(approvals: QuerySet[Approval]) -> QuerySet[Approval]:
    approvals = approvals.select_related("task__agent", "task__requester", "call").defer(*CALL_PAYLOADS)
    return approvals.defer("task__input", "task__output", "task__agent__input_schema", "task__agent__outline")


@extend_schema_view(get=extend_schema(summary="List approvals, oldest first", parameters=[ApprovalFilter]))
class Approvals(ListAPIView[Approval]):
    serializer_class = ApprovalSerializer
    pagination_class = OldestFirst

    def get_queryset(self) -> QuerySet[Approval]:
        filters, reader = ApprovalFilter.read(self.request.query_params), actor(self.request)
        mine = filters.pop("mine")
        is_narrow = mine or "task" in filters or filters.get("status") == Approval.Status.PENDING
        if not is_narrow and (costly_filters := filters.keys() - {"status", "kind"}):
            raise Invalid(f"`{min(costly_filters)}`: {_NEEDS_NARROW_FILTER}", field=min(costly_filters))
        approvals = _with_related(
            approvals_for(reader) if is_narrow else inbox.approvals_with_decided(reader)
        )
        approvals = inbox.filter_approvals(approvals, reader, **filters)
        return inbox.awaiting_vote_of(approvals, reader) if mine else approvals

    def paginate_queryset(self, queryset: Any) -> Any:
        for approval in (page := super().paginate_queryset(queryset) or []):
            approval.shorten()
        return page


class OneApproval(APIView):
    @extend_schema(summary="Read an approval", responses=ApprovalWithHistorySerializer)
    def get(self, request: Request, id: int) -> Response:
        if approval := _with_related(approvals_for(request.user)).filter(pk=id).first():
            vars(approval)["so_far"] = inbox.thread_histories([approval.task.thread_id])[
                approval.task.thread_id
            ]
            context = approval_contexts([approval]).get(approval.pk)
            vars(approval).update(
                written_since=context.later if context else [],
                level=context and context.level,
                code_changed=bool(context and context.code_changed),
                session_lost=context.session_lost if context else approval.session_lost,
                state=(approval.call.args or {}).get("state") if approval.shape == Shape.BREAKPOINT else None,
            )
            return Response(ApprovalWithHistorySerializer(approval).data)
        raise NotFound("There is no such approval.")


_serialize_approval = ApprovalSerializer().to_representation


class Decide(APIView):
    @extend_schema(
        summary="Decide an approval",
        request=RulingSerializer,
        responses={200: ApprovalSerializer, **error_responses(409)},
    )
    def post(self, request: Request, id: int) -> Response:
        approval = decide(id, **RulingSerializer.read(request.data), actor=actor(request))
        return Response(_serialize_approval(approval))


class DecideMany(APIView):
    @extend_schema(
        summary="Approve or reject the listed approvals, each by itself",
        operation_id="approvals_decide_many",
        request=BulkRulingSerializer,
        responses=BulkResultsSerializer,
    )
    def post(self, request: Request) -> Response:
        body = BulkRulingSerializer.read(request.data)
        revisions = [(item["id"], item["revision"]) for item in body["approvals"]]
        results = decide_many(
            revisions, body["decision"], message=body["message"] or "", actor=actor(request)
        )
        return Response(BulkResultsSerializer({"results": results}).data)
