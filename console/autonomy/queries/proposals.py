"""Rules that past decisions support, and what has become of the spot checks of those in force."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Count, F, Q, QuerySet, Value
from django.db.models.functions import Coalesce, NullIf

from console.autonomy.rules.proposing import MIN_TASKS, Decision, Finding, find_condition
from console.db import clock
from console.models import Agent, Approval, Task, ToolRule
from console.policy.defaults import fill_defaults
from console.policy.levels import Risk
from console.policy.questions import Shape
from console.policy.roles import Verb
from console.protocol.values import DELETED
from console.queries.access import Actor, require
from console.queries.argument_rules import as_mapping, with_run_rule
from console.queries.large_values import whole
from console.queries.names import agent_ids
from console.queries.rule_evaluation import evaluate_rules

DAYS = 90
MAX_DECISIONS = 1000  # Of each tool.
MAX_TOOLS = 20
SPOT_CHECK = 10  # Percent.
_Status = Approval.Status


@dataclass(frozen=True)
class Assessment:
    """What a tool's decisions say."""

    tool: ToolRule
    decided: int  # Those that today's rules would still ask about.
    not_approved: int
    tasks: int
    finding: Finding | None
    rules: list[dict[str, Any]]  # The tool's whole list, with the proposed rule in it.
    checked: int  # Calls that a rule now lets run, and that people have judged since.
    failed_checks: list[int]  # The ids of those approvals that were not approved.

    @property
    def percent_saved(self) -> int:
        return 100 * self.finding.passed // self.decided if self.finding else 0

    @property
    def has_too_few(self) -> bool:
        return self.tasks < MIN_TASKS


def _evidence() -> QuerySet[Any]:
    """What people have decided on a call's own merits: not in a fork, on a repeat, or by a grant."""
    decided = Approval.objects.filter(
        decided_at__gte=clock.now() - timedelta(days=DAYS),
        status__in=(_Status.APPROVED, _Status.EDITED, _Status.REJECTED, _Status.RESPONDED),
        kind=Approval.Kind.ACTION,
        shape=Shape.GATE,
        repeat="",
        earlier_call=None,
        decided_with=None,
        task__mode=Task.Mode.LIVE,
        task__origin=None,
        task__restored_from=None,
    )
    owner = Coalesce(NullIf("call__member", Value("")), F("task__agent__name"))
    return decided.exclude(reason=DELETED).annotate(owner=owner)


def assess_tools(*, actor: Actor, agent: str = "") -> list[Assessment]:
    """For the tools that have asked most. Those with a proposal come first, by what it saves."""
    require(actor, Verb.CONFIGURE)
    names = list(Agent.objects.filter(pk__in=agent_ids(agent)).values_list("name", flat=True))
    evidence = _evidence().filter(Q(owner__in=names) if agent else Q())
    busiest = (
        evidence.values_list("owner", "call__kind", "tool").annotate(count=Count("pk")).order_by("-count")
    )
    found = []
    for owner, kind, name, _count in busiest[:MAX_TOOLS]:
        rules = ToolRule.objects.present().filter(
            agent__name=owner, agent__archived=False, kind=kind, name=name
        )
        if tool := rules.exclude(risk=Risk.FORBIDDEN).select_related("agent").first():
            found.append(_assess(tool, evidence.filter(owner=owner, call__kind=kind, tool=name)))
    relevant = [one for one in found if one.decided or one.checked]
    return sorted(
        relevant, key=lambda one: (not one.failed_checks, -(one.finding.passed if one.finding else 0))
    )


def _assess(tool: ToolRule, evidence: QuerySet[Any]) -> Assessment:
    rules = list(tool.argument_rules.select_related("group", "escalate_to"))
    rows = evidence.order_by("-id").values_list(
        "pk", "args", "status", "task", "task__thread", "cause", named=True
    )
    asking, open_to_rule, checks = [], [], []
    for row in reversed(rows[:MAX_DECISIONS]):
        judgement = evaluate_rules(tool, whole(row.args, row.task__thread), rules)
        decision = Decision(fill_defaults(row.args, tool.schema), row.status == _Status.APPROVED, row.task)
        if judgement.risk == Risk.RISKY:
            asking.append(decision)
            # A rule with a condition or with approvers is an admin's own word on those calls.
            if not (judgement.rule and (judgement.rule.when or judgement.rule.names_approvers)):
                open_to_rule.append(decision)
        elif judgement.rule and any(each["code"] == "spot_check" for each in row.cause or ()):
            checks.append(row)
    # A node's approval covers all that it goes on to do, of which its arguments say little.
    finding = (
        find_condition(open_to_rule, tool.schema.get("properties", ()))
        if tool.kind == tool.Kind.TOOL
        else None
    )
    stored = [as_mapping(rule) for rule in rules]
    return Assessment(
        tool,
        len(asking),
        sum(not one.approved for one in asking),
        len({one.task for one in open_to_rule}),
        finding,
        with_run_rule(stored, finding.when, SPOT_CHECK) if finding else stored,
        len(checks),
        [row.pk for row in checks if row.status != _Status.APPROVED],
    )
