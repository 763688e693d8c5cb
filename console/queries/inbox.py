"""Finding approvals, and the calls that led to them."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Count, F, OuterRef, Q, QuerySet, Subquery, TextField, Window
from django.db.models.functions import Cast, Concat, RowNumber
from django.db.models.lookups import IsNull

from console.models import Approval, Call, Task, Touch
from console.policy.levels import Risk
from console.policy.roles import Verb
from console.queries import rule_evaluation
from console.queries.access import Actor, approvals_for, can, tasks_for
from console.queries.names import account_ids, agent_ids, any_case
from console.queries.redaction import is_viewer_only

_MAX_HISTORY_CALLS = 4


def approvals_with_decided(reader: User) -> QuerySet[Approval]:
    """Like `approvals_for`, for lists that include decided approvals: a requester's come from an index."""
    if can(reader, Verb.OBSERVE):
        return approvals_for(reader)
    return Approval.objects.filter(_task_in(tasks_for(reader)), requester=reader)


def filter_approvals(approvals: QuerySet[Approval], reader: User, **filters: str) -> QuerySet[Approval]:
    """Filter by `kind`, `tool`, `agent`, `requester` and the text `q`. An empty filter is ignored."""
    active = {name: value for name, value in filters.items() if value}
    for name, ids_of in (("agent", agent_ids), ("requester", account_ids)):
        if name in active:
            tasks = Task.objects.filter(**{f"{name}__in": ids_of(active.pop(name))})
            approvals = approvals.filter(_task_in(tasks))
    if tool := active.pop("tool", None):
        approvals = approvals.filter(any_case("tool", tool))
    if text := active.pop("q", None):
        condition = Q(tool__icontains=text) | Q(requester__in=User.objects.filter(username__icontains=text))
        # Otherwise a viewer could guess a redacted number, one digit at a time.
        if not is_viewer_only(reader):
            # SQLite keeps JSON with its non-ASCII characters escaped.
            for spelling in {json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}:
                condition |= Q(args_text__icontains=spelling)
            condition |= _task_in(Task.objects.filter(title__icontains=text))
        approvals = approvals.alias(
            args_text=Concat(Cast("args", TextField()), Cast("edited_args", TextField()))
        ).filter(condition)
    return approvals.filter(**active)


def _task_in(tasks: QuerySet[Task]) -> Q:
    """A subquery: with a join or EXISTS, either database may start from the tasks and scan them all."""
    return Q(IsNull(Subquery(tasks.filter(pk=OuterRef("task")).order_by().values("pk")), False))


def awaiting_vote_of(approvals: QuerySet[Approval], user: User) -> QuerySet[Approval]:
    """Return the pending approvals that this user can still vote on."""
    if not can(user, Verb.DECIDE):
        return approvals.none()
    pending = approvals.filter(status=Approval.Status.PENDING)
    with_terms = pending.exclude(groups=[], barred=[], votes=[]).select_related(None)
    with_terms = with_terms.defer(None).only("groups", "barred_ids", "voter_ids")
    blocked = [approval.pk for approval in with_terms if vote_refusal_reason(approval, user)]
    return pending.exclude(pk__in=blocked)


def vote_refusal_reason(approval: Approval, actor: Actor) -> str | None:
    """Return why this operator's vote would be refused, or None."""
    return rule_evaluation.ineligibility_reason(approval, actor) or (
        str(rule_evaluation.ALREADY_VOTED_MESSAGE)
        if rule_evaluation.voter_id(actor) in approval.voter_ids
        else None
    )


def node_touches(approvals: Collection[Approval]) -> dict[int, list[Touch]]:
    """Return what the node of each approval has been seen to reach, with possible writes first."""
    nodes = {one.pk: (one.task.agent_id, one.tool) for one in approvals if one.call.kind == Call.Kind.NODE}
    agents, names = {agent for agent, _name in nodes.values()}, {name for _agent, name in nodes.values()}
    found = defaultdict(list)
    for touch in Touch.objects.filter(source=Touch.Source.NODE, agent__in=agents, name__in=names):
        found[touch.agent_id, touch.name].append(touch)
    return {pk: found[node] for pk, node in nodes.items()}


@dataclass
class History:
    """What the agent has done in a thread: its latest actions, its latest reads, and how many came before."""

    calls: list[Call] = field(default_factory=list)
    earlier_actions: int = 0
    earlier_reads: int = 0

    @property
    def earlier_calls(self) -> int:
        return self.earlier_actions + self.earlier_reads


def thread_histories(threads: Iterable[UUID]) -> dict[UUID, History]:
    """Actions are counted separately from reads, so that many reads cannot push a refund off the list."""
    calls = Call.objects.filter(task__thread__in=set(threads), kind__in=(Call.Kind.TOOL, Call.Kind.NODE))
    partition: list[Any] = [F("task__thread"), Q(risk=Risk.READ)]
    latest = (
        calls.without_checks()
        .exclude(status__in=(Call.Status.NEW, Call.Status.ASKED, Call.Status.IN_DOUBT))
        .exclude(superseded=True, tries=0)
        .only(
            *("task", "kind", "name", "via", "status", "risk"),
            *("args", "edited_args", "message", "value", "error_type"),
        )
        .annotate(
            thread=F("task__thread"),
            age=Window(RowNumber(), partition_by=partition, order_by="-id"),
            among=Window(Count("id"), partition_by=partition),
        )
    )
    found: dict[UUID, History] = defaultdict(History)
    for call in latest.filter(age__lte=_MAX_HISTORY_CALLS):
        history, earlier = found[call.thread], max(0, call.among - _MAX_HISTORY_CALLS)
        history.calls.append(call)
        if call.risk == Risk.READ:
            history.earlier_reads = earlier
        else:
            history.earlier_actions = earlier
    return found
