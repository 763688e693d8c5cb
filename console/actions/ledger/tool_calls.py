"""The tool gate's transactions, which classed nodes use too. Each function takes a locked task."""

from collections.abc import Collection
from copy import copy
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from console import db
from console.actions.agents.catalog import has_changed, register_tool
from console.actions.approvals import grants
from console.actions.approvals.approval_requests import (
    STOPPED_PARTWAY,
    mark_in_doubt,
    request_action_approval,
)
from console.actions.ledger import (
    differing_calls,
    entries,
    loop_guard,
    replays,
    stub_results,
    unrecorded_writes,
)
from console.actions.tasks import budgets
from console.actions.tasks.transactions import record_call_event
from console.memory import gate_rules
from console.models import Agent, Approval, ArgumentRule, Call, Grant, ServerThread, Task, ToolRule
from console.policy import defaults
from console.policy.causes import in_english
from console.policy.levels import Level, Risk, Verdict, verdict
from console.policy.lifecycle import WAIT, Reason, Stop, failure
from console.protocol.causes import NO_CAUSE, Cause, because
from console.protocol.keys import MCP_SOURCE_KEY
from console.protocol.records import ToolDefinition, Via
from console.protocol.secrets import MASK
from console.protocol.values import as_text, digest, mask_secrets, to_masked_json
from console.queries import repeated_actions, rule_evaluation
from console.queries.large_values import whole
from console.queries.task_settings import secrets_in_thread
from console.queries.tool_sessions import is_new_session

SESSION_WARNING = (
    "Note: the session of the earlier calls has ended, so this call ran in a new one. "
    "Whatever they had set up in it, such as a working directory or variables, is gone."
)


@dataclass(frozen=True)
class Admission:
    """Without a `stop`, the call has either started or is settled in the ledger."""

    call: Call
    stop: Stop | None = None
    timeout: float | None = None
    differs: bool = False  # It waits because its arguments are not those of its step's last run.


@db.Prepared
def _rule_query(*, agent: db.Param, kind: db.Param, name: db.Param) -> QuerySet[ToolRule]:
    rules = ToolRule.objects.filter(agent=agent, kind=kind, name=name).order_by()
    return rules.annotate(conditional=Exists(ArgumentRule.objects.filter(tool=OuterRef("pk"))))


@db.Prepared
def _approved_schema(*, call: db.Param) -> QuerySet[Approval, Any]:
    return (
        Approval.objects.filter(call=call, kind=Approval.Kind.ACTION)
        .order_by("-id")
        .values_list("schema")[:1]
    )


@db.cached_setting
def _stored_rule(agent: int, kind: str, name: str) -> ToolRule | None:
    return _rule_query.first(agent=agent, kind=kind, name=name)


def begin(
    task: Task,
    draft: Call,
    definition: ToolDefinition,
    earlier: Collection[int] = (),
    *,
    inside_action: bool,
    caller: Call | None = None,
) -> Admission:
    """Authorize the call and record its start in one transaction, or return why it does not start.

    `earlier` has the ids of the task's actions that this call might repeat. `caller` is the tool call whose own
    code makes it.
    """
    if task.is_replay and replays.answers_tool_call(task, draft):
        return Admission(*replays.begin_tool_call(task, draft))
    call = entries.find(task, draft)
    differs = call.digest != draft.digest and not differing_calls.decision_stands(task, call, draft)
    failed_partway = call.via == Via.WRITE and call.is_action and call.status == Call.Status.FAILED
    if failed_partway and not entries.has_gone_on(task, call):
        mark_in_doubt(task, call, because("failed_partway"))
    if not differs and entries.can_reuse_outcome(task, call):
        return Admission(call)
    if call.status == Call.Status.STARTED and not call.repeatable:
        mark_in_doubt(task, call, because("connection_broke"))
    elif call.stopped_partway:
        mark_in_doubt(task, call, STOPPED_PARTWAY)
    if call.status in (Call.Status.ASKED, Call.Status.IN_DOUBT):
        return Admission(call, WAIT)
    level = entries.authorize(task, call, inside_action=inside_action)
    if isinstance(level, Stop):
        return Admission(call, level)

    rule, earlier_call = _load_rule(task, call, definition), None
    if differs:
        earlier_call = differing_calls.supersede(task, call)
        call = entries.find(task, draft)
    call.session = draft.session
    call.covered = bool(caller) and not (rule.risk or getattr(rule, "conditional", False) or differs)
    made_before = call.pk is None and entries.may_have_seen(task, call.digest)
    if call.pk is None and not differs:
        if stop := budgets.before_tool_call(task, rule):
            return Admission(call, stop)
        if made_before and not call.covered and (stop := loop_guard.check(task, call, rule)):
            return Admission(call, stop)
        task.tool_calls += call.via != Via.REPLY
    elif call.status == Call.Status.APPROVED and _schema_changed_since_approval(call, definition):
        return Admission(call, failure(Reason.AGENT_CHANGED, because("schema_changed", tool=call.name)))
    if caller and call.covered and call.status != Call.Status.APPROVED:
        call.risk, call.repeatable, call.approved = caller.risk, caller.repeatable, caller.approved
        return _start(task, call, rule, level)
    call.risk, call.covered = rule.risk_in_force, False
    call.repeatable = rule.idempotent or call.risk == Risk.READ
    sent_back_to_gate = bool(call.pk and call.status == Call.Status.NEW and not call.tries)
    made_before |= sent_back_to_gate
    may_repeat = call.is_action and (made_before or call.status == Call.Status.APPROVED)
    if task.live and may_repeat and (differs or not inside_action):
        earlier = {*earlier, *repeated_actions.identical_action_ids(task, call)}
    return _apply_policy(task, call, rule, level, earlier, earlier_call, made_before=made_before)


def _apply_policy(
    task: Task,
    call: Call,
    rule: ToolRule,
    level: Level,
    earlier: Collection[int],
    earlier_call: Call | None,
    *,
    made_before: bool,
) -> Admission:
    conditional = getattr(rule, "conditional", True)
    args = whole(call.args_in_force, task.thread_id) if conditional else call.args_in_force
    judgement = rule_evaluation.evaluate_rules(rule, args, None if conditional else ())
    if judgement.risk == Risk.FORBIDDEN:
        return _refuse(task, call, "forbidden", f"{in_english(judgement.cause)} It was not carried out.")
    # Why it must ask. Empty while nothing says so.
    ask, grant = judgement.cause if verdict(level, judgement.risk) == Verdict.ASK else NO_CAUSE, None
    if conditional and MASK in as_text(args) and secrets_in_thread(task):
        ask = ask or because("secret_argument")
    elif task.live and (ask := ask or rule_evaluation.spot_check(judgement.rule, task, call)):
        grant = None if call.approved else grants.lock_covering_grant(task, call, rule, level, judgement)
        ask = NO_CAUSE if grant else ask
    if call.via == Via.REPLY:
        return _check_reply(task, call, rule, level, ask if task.live else NO_CAUSE, grant)
    if not task.live:
        if call.via == Via.WRITE and call.is_action:
            return Admission(call, unrecorded_writes.stop_in_shadow(task, call))
        if stub_results.stub_in_shadow(task, call, may_run=not ask and not call.is_action):
            return Admission(call)
    ask = ask or _doubt_about_task(task, call)
    if task.live and call.is_action and repeated_actions.may_predate_its_gate(task, call):
        ask = because("predates_gate")
    if earlier_call and call.is_action:
        warning = repeated_actions.repeat_warning(task, call, earlier) if earlier else NO_CAUSE
        ask = warning + differing_calls.cause_to_ask(earlier_call, call)
        request_action_approval(task, call, rule, ask, earlier_call)
        return Admission(call, WAIT, differs=True)
    if call.session and is_new_session(task, call.session):
        call.warning = call.warning or SESSION_WARNING
        if (
            call.approved
            and call.approvals.exists()
            and not call.approvals.filter(session_lost=True).exists()
        ):
            ask, call.approved = because("session_lost"), False
    if earlier and call.is_action:
        ask = repeated_actions.repeat_warning(task, call, earlier) + ask
        call.approved = call.approved and repeated_actions.approval_postdates(call, earlier)
    elif call.is_action and not call.approved and (warning := repeated_actions.rewound_warning(task, call)):
        ask = warning + ask
    elif (call.is_action or ask) and not call.approved:
        call.approved = _consume_graph_approval(task, call)
    if made_before and not call.approved and (rejection := _earlier_rejection(task, call)):
        return _refuse(task, call, "rejected", rejection)
    if ask and not call.approved:
        if gate_rules.defer_to_separate_task(task, call):
            task.tool_calls -= 1
            return Admission(call, gate_rules.SUCCEED_WITH_ANSWER)
        request_action_approval(task, call, rule, ask)
        return Admission(call, WAIT)
    return _start(task, call, rule, level, grant)


def _doubt_about_task(task: Task, call: Call) -> Cause:
    """Return why a call that its class would let run asks all the same, in this task."""
    if task.live and call.is_action and task.origin_seq is not None:
        return because("live_fork")
    if task.live and call.is_action and task.restored_from:
        return because("restored_task")
    if task.client and _may_rest_on_unconfirmed_answer(task, call):
        return because("unconfirmed_answer")
    return NO_CAUSE


def _check_reply(
    task: Task, call: Call, rule: ToolRule, level: Level, ask: Cause, grant: Grant | None
) -> Admission:
    """Decide whether the graph sees a model's request for a function. The approval is used when that runs."""
    if ask and not call.approved:
        if rejection := _earlier_rejection(task, call):
            return _refuse(task, call, "rejected", rejection)
        request_action_approval(task, call, rule, ask)
        return Admission(call, WAIT)
    if call.approved and not call.tries:
        call.approvals.update(covers=digest(call.name, whole(call.args_in_force, task.thread_id)))
    call.risk, call.repeatable = Risk.READ, True
    return _start(task, call, rule, level, grant)


def _start(task: Task, call: Call, rule: ToolRule, level: Level, grant: Grant | None = None) -> Admission:
    why = "covered" if call.covered else "approved" if call.approved else "granted" if grant else "run"
    data = {"risk": call.risk, "level": level, "verdict": why}
    if grant and why == "granted":
        data["by"] = grant.by.username
        if not call.tries and call.via != Via.REPLY:
            grants.count_use(grant)
    hit = _cache_lookup(task, call, rule)
    call.result, call.sealed_result, call.value, call.error_type = None, "", None, ""  # An earlier try's.
    entries.start(task, call)
    record_call_event(task, "tool.started", call, args=call.args_in_force, **data)
    if hit:
        call.cache_key = ""  # Or else each hit would renew the lifetime.
        finish(task, call, bytes(hit.result or b""), hit.value, cached=True)
    return Admission(call, timeout=rule.timeout_for(task.agent))


def finish(task: Task, call: Call, result: bytes, display_value: Any, **flags: bool) -> None:
    """Record the result. The flag `error` means that the tool returned, but its result reports a failure."""
    call.result, call.error_type, call.message = result, Call.ERROR_RESULT if flags.get("error") else "", ""
    call.value = to_masked_json(display_value)
    duration = entries.close(task, call, Call.Status.DONE)
    record_call_event(task, "tool.finished", call, result=display_value, duration_ms=duration, **flags)


def fail(
    task: Task, call: Call, error_type: str, message: str, description: str, *, again: bool = False
) -> None:
    call.error_type, call.message = mask_secrets(error_type)[:300], mask_secrets(message)
    duration = entries.close(task, call, Call.Status.NEW if again else Call.Status.FAILED)
    record_call_event(task, "tool.failed", call, error=description, duration_ms=duration)
    if not again:
        gate_rules.record_failure(task, call)


def suspend(task: Task, call: Call) -> None:
    entries.close(task, call, Call.Status.SUSPENDED)
    record_call_event(task, "tool.suspended", call)


def resume(task: Task, call: Call) -> None:
    """The run that was kept alive goes on inside the call."""
    entries.reopen(call)
    record_call_event(task, "tool.resumed", call)


def _cache_lookup(task: Task, call: Call, rule: ToolRule) -> Call | None:
    if call.is_action or not rule.cache_seconds or call.via in (Via.REPLY, Via.PROVIDER):
        return None
    owner, settings = None, []
    if not rule.cache_shared:
        given = [task.context, task.config.get("configurable"), task.secrets_digest()]
        owner, settings = task.owner, given if any(given) else []  # A tool may read its tenant there.
    # A call with an id is answered with a message, and one without with the bare value.
    call.cache_key = digest(task.agent_id, call.digest, owner, bool(call.tool_call_id), *settings)
    return entries.take_cached(task, call, rule.cache_seconds)


def _load_rule(task: Task, call: Call, definition: ToolDefinition) -> ToolRule:
    if call.member:
        rule = ToolRule.objects.governing(task, call).first()
    else:
        rule = copy(_stored_rule(task.agent_id, str(call.kind), call.name))
    if (
        rule is None
        or (rule.state_only and not definition.state_only)
        or rule.presence == ToolRule.Presence.REMOVED
        or (rule.via != definition.via and (definition.via or call.kind == Call.Kind.TOOL))
        or ((definition.remote or MCP_SOURCE_KEY in rule.schema) and has_changed(rule, definition))
    ):
        agent = Agent.objects.get(name=call.member) if call.member else task.agent
        rule = register_tool(agent, call.name, definition, kind=call.kind)
    # The approval shows the tool as this worker has it, whatever was discovered at start-up.
    rule.description, rule.schema = definition.description, definition.schema
    rule.state_only = definition.state_only
    if definition.personal:
        rule.cache_seconds = None
    return rule


def _schema_changed_since_approval(call: Call, definition: ToolDefinition) -> bool:
    def argument_types(schema: dict[str, Any]) -> dict[str, Any]:
        return {
            name: isinstance(spec, dict) and spec.get("type")
            for name, spec in schema.get("properties", {}).items()
        }

    return any(
        argument_types(approved_schema) != argument_types(definition.schema)
        or defaults.changed(call.args_in_force, approved_schema, definition.schema)
        for (approved_schema,) in _approved_schema.rows(call=call.pk)
    )


def _consume_graph_approval(task: Task, call: Call) -> bool:
    """Use up an approval of the graph's own interrupt for this exact call, so nobody is asked twice."""
    approval = task.approvals.filter(covers=call.digest).first()
    return approval is not None and bool(task.approvals.filter(pk=approval.pk).update(covers=""))


_unconfirmed = db.Prepared(
    lambda *, thread: ServerThread.objects.filter(pk=thread).values_list("unconfirmed")
)


def _may_rest_on_unconfirmed_answer(task: Task, call: Call) -> bool:
    """Any action may, since a graph can give its question another name than the tool's."""
    (tools,) = _unconfirmed.row(thread=task.thread_id) or [()]
    return bool(tools) and (call.is_action or call.name in tools)


def _earlier_rejection(task: Task, call: Call) -> str | None:
    refused = task.calls.filter(digest=call.digest, status=Call.Status.REFUSED)
    return (
        refused.filter(approvals__status__in=("rejected", "expired"))
        .values_list("message", flat=True)
        .first()
    )


def _refuse(task: Task, call: Call, why: str, message: str) -> Admission:
    call.message = message
    entries.close(task, call, Call.Status.REFUSED)
    record_call_event(task, "tool.refused", call, args=call.args_in_force, verdict=why, reason=message)
    return Admission(call)
