"""Evaluates a tool's rules against a call's arguments, and sets who may approve it, and by when."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.utils import translation
from django.utils.translation import gettext, gettext_lazy

from console.db import clock
from console.models import Approval, ArgumentRule, Call, Task, ToolRule
from console.policy.conditions import ConditionEvaluationError, evaluate_condition
from console.policy.defaults import fill_defaults
from console.policy.levels import Risk, approval_cause
from console.policy.questions import Shape
from console.policy.schemas import validation_error
from console.protocol.causes import NO_CAUSE, Cause, because, verbatim
from console.protocol.values import digest
from console.queries.access import Actor, System, group_names
from console.queries.large_values import whole

Effect = ArgumentRule.Effect
ALREADY_VOTED_MESSAGE = gettext_lazy("You have approved this already. It needs someone else too.")


@dataclass(frozen=True)
class RuleResult:
    risk: Risk  # The class that the call counts as in the table of levels.
    cause: Cause  # Shown on an approval or a refusal.
    rule: ArgumentRule | None = None
    unevaluable: bool = False


def evaluate_rules(tool: ToolRule, args: Any, rules: Iterable[ArgumentRule] | None = None) -> RuleResult:
    """Evaluate the tool's class and rules. `rules` replace the stored ones, to preview a change."""
    risk = tool.risk_in_force
    if risk == Risk.FORBIDDEN:
        return RuleResult(risk, because("forbidden", tool=tool.name))
    unevaluable: list[tuple[ArgumentRule, ConditionEvaluationError]] = []
    matched = None
    for rule in tool.argument_rules.all() if rules is None else rules:
        try:
            if _rule_matches(rule, tool, args):
                matched = rule
                break
        except ConditionEvaluationError as error:
            unevaluable.append((rule, error))
    if unevaluable:
        first, problem = unevaluable[0]
        # Any of these might be the one that applies, so unexpected arguments must not get easier terms.
        candidates = [rule for rule, _ in unevaluable] + ([matched] if matched else [])
        strictest = max(
            candidates, key=lambda rule: (rule.approvals, bool(rule.group_id), rule.not_requester)
        )
        cause = because("rule_unevaluable", when=first.when, problem=problem.cause)
        return RuleResult(Risk.RISKY, cause, strictest, unevaluable=True)
    if matched is None and tool.needs_review:
        return RuleResult(risk, because("node_replaced", gone=", ".join(tool.replaced_nodes), node=tool.name))
    # A RUN rule does not apply to an unclassed tool, which may have changed since the rule was written.
    if matched is None or (matched.effect == Effect.RUN and not tool.risk):
        return RuleResult(risk, approval_cause(tool.name, risk, classed=bool(tool.risk)))
    label = _label_of(matched)
    if matched.effect == Effect.REFUSE:
        return RuleResult(Risk.FORBIDDEN, because("rule_forbids", rule=label, tool=tool.name), matched)
    if matched.effect == Effect.ASK:
        return RuleResult(Risk.RISKY, because("rule_asks", rule=label, tool=tool.name), matched)
    cause = because("level_l2") + because("rule_would_run", rule=label)
    return RuleResult(Risk.READ if risk == Risk.READ else Risk.WRITE, cause, matched)


def spot_check(rule: ArgumentRule | None, task: Task, call: Call) -> Cause:
    """Return why the call asks, if it is among those that its rule sends to a person as a check.

    The draw is the same whenever the call is made again, and the model cannot foresee it.
    """
    if not (rule and rule.spot_check) or int(digest(task.pk, call.digest), 16) % 100 >= rule.spot_check:
        return NO_CAUSE
    return because("spot_check", rule=_label_of(rule), percent=rule.spot_check)


def _label_of(rule: ArgumentRule) -> Cause:
    return because("rule", when=rule.when) if rule.when else because("rule_for_all")


def governing_tool(task: Task, approval: Approval) -> ToolRule | None:
    """Return the tool rule behind the approval.

    Rules apply to any approval that lets a call through: the gate's, the graph's own, or one for an action in
    doubt.
    """
    call = approval.call
    if call.kind == Call.Kind.QUESTION:
        call = Call(kind=Call.Kind.TOOL, name=approval.tool)
    return ToolRule.objects.governing(task, call).first() if approval.tool else None


def evaluate_approval(task: Task, approval: Approval) -> RuleResult | None:
    """Evaluate with the defaults that the approval shows: the stored rule may have another version's."""
    if (tool := governing_tool(task, approval)) is None:
        return None
    if approval.tool_schema or (approval.shape == Shape.GATE and approval.schema):
        tool.schema = approval.call_schema
    rules, args = [*tool.argument_rules.all()], approval.args_in_force
    return evaluate_rules(tool, whole(args, task.thread_id) if rules else args, rules)


def voter_id(actor: Actor) -> int | str:
    return actor.username if isinstance(actor, System) else actor.pk


def apply_terms(approval: Approval, task: Task, rule: ArgumentRule | None) -> None:
    """Reset the approval's votes, and set its approvers, escalation and expiry from the rule."""
    approval.votes, approval.voter_ids, approval.needed = [], [], rule.approvals if rule else 1
    approval.groups = [rule.group.name] if rule and rule.group else []
    requesters = (task, *task.lineage()) if rule and rule.not_requester else ()
    barred = dict(sorted({(each.requester.username, each.requester_id) for each in requesters}))
    approval.barred, approval.barred_ids = list(barred), list(barred.values())
    approval.escalate_to, approval.escalates_at = "", None
    if rule and rule.escalate_to and rule.escalate_after is not None:
        approval.escalate_to = rule.escalate_to.name
        approval.escalates_at = approval.created_at + timedelta(seconds=rule.escalate_after)
    expiry = (rule and rule.expiry) or task.agent.approval_expiry
    # Only a person can say whether an action happened, so that approval never expires.
    expires = expiry and approval.kind != Approval.Kind.IN_DOUBT
    approval.expires_at = clock.now() + timedelta(seconds=expiry or 0) if expires else None


def ineligibility_reason(approval: Approval, actor: Actor) -> str | None:
    """Return why this operator may not approve or edit, or None. Any operator may reject or respond."""
    if voter_id(actor) in approval.barred_ids:
        return gettext("You started this task, so someone else must approve it.")
    if approval.groups and not isinstance(actor, System) and group_names(actor).isdisjoint(approval.groups):
        groups = gettext(" or ").join(approval.groups)
        return gettext("Only members of %(groups)s may approve this.") % {"groups": groups}
    return None


def _rule_matches(rule: ArgumentRule, tool: ToolRule, args: Any) -> bool:
    if not rule.when.strip():
        return True
    if not isinstance(args, dict):
        raise ConditionEvaluationError(because("unnamed_arguments"))
    # The tool would coerce "5000" to 5000, but in a condition it would equal no number.
    with translation.override(None):  # It is stored.
        problem = validation_error(args, tool.schema)
    if problem:
        raise ConditionEvaluationError(verbatim(problem))
    return evaluate_condition(rule.when, fill_defaults(args, tool.schema))
