"""What an agent has been seen to reach, and which of its rules ask only because they have no class."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery

from console.models import Agent, Call, ToolRule, Touch
from console.models.tool_rule import is_present, needs_review
from console.protocol.records import DIRECT, Via

RECENT_CALLS = 20_000
CATEGORIES = ("host", "graph", "command", "mail", "sql", "file", "provider", "other")
_CATEGORY_BY_VIA = {
    Via.HTTP: "host",
    Via.GRAPH: "graph",
    Via.COMMAND: "command",
    Via.MAIL: "mail",
    Via.PROVIDER: "provider",
}
_CATEGORY_BY_FIRST_WORD = {
    "run": "command",
    "mail": "mail",
    "SQL": "sql",
    "file": "file",
    "MCP": "other",
    "connection": "other",
    "process": "other",
}


@dataclass(frozen=True)
class Reach:
    category: str
    target: str
    rule: ToolRule  # Whose class governs it: its own, or that of the tool or node that reached it.
    writes: bool = False

    @property
    def has_own_rule(self) -> bool:
        return self.rule.via in _CATEGORY_BY_VIA

    @property
    def belies_class(self) -> bool:
        return self.writes and self.rule.risk == "read"


def covered_tools() -> QuerySet[ToolRule]:
    """The unclassed tools whose recent calls were all covered by the call of another tool."""
    newest = Subquery(Call.objects.order_by("-id").values("pk")[:1])
    calls = Call.objects.filter(
        kind=Call.Kind.TOOL,
        name=OuterRef("name"),
        task__agent=OuterRef("agent"),
        pk__gt=newest - RECENT_CALLS,
    )
    return ToolRule.objects.filter(
        Exists(calls.filter(covered=True)),
        ~Exists(calls.filter(covered=False)),
        kind=ToolRule.Kind.TOOL,
        via=Via.TOOL,
        risk="",
        state_only=False,
    )


def unclassed_tools(through: str = "") -> Q:
    """Those that ask until they are classed, which a function, a state-only tool or a covered one does not."""
    asking = [via for via in Via if via != Via.FUNCTION]
    facts = {"kind": ToolRule.Kind.TOOL, "risk": "", "via__in": asking, "state_only": False}
    unclassed = Q(**{f"{through}{name}": value for name, value in facts.items()})
    return is_present(through) & unclassed & ~Q(**{f"{through}pk__in": covered_tools().values("pk")})


def unclassed_writing_nodes(through: str = "") -> Q:
    return is_present(through) & Q(
        **{f"{through}kind": ToolRule.Kind.NODE, f"{through}risk": "", f"{through}via": Via.WRITE}
    )


def with_rules_to_fix(agents: QuerySet[Agent]) -> QuerySet[Any]:
    """Count each agent's rules that wait for an admin, as `unclassed`, `writing_nodes` and `unreviewed`."""
    return agents.annotate(
        unclassed=Count("rules", filter=unclassed_tools("rules__")),
        writing_nodes=Count("rules", filter=unclassed_writing_nodes("rules__")),
        unreviewed=Count("rules", filter=needs_review("rules__") & is_present("rules__")),
    )


def group_of(rule: ToolRule) -> str:
    """Return `tool`, `direct`, `provider`, `function` or `node`. Each has defaults and settings of its own."""
    if rule.kind == ToolRule.Kind.NODE:
        return "node"
    return "direct" if rule.via in DIRECT else rule.via or "tool"


def touches_by_rule(rules: Collection[ToolRule]) -> dict[int, list[Touch]]:
    """Return what each tool or node has reached, by rule id and with possible writes first, in one query."""
    ids = {(rule.agent_id, rule.kind, rule.name): rule.pk for rule in rules}
    touches = Touch.objects.filter(
        agent__in={rule.agent_id for rule in rules}, name__in={rule.name for rule in rules}
    )
    found = defaultdict(list)
    for touch in touches:
        if rule_id := ids.get((touch.agent_id, touch.source, touch.name)):
            found[rule_id].append(touch)
    return found


def reached_by(agent: str) -> list[Reach]:
    """Return everything that the agent's nodes and tools have reached under a class, by category."""
    rules = list(ToolRule.objects.present().filter(agent__name=agent).defer("schema", "description"))
    touches = touches_by_rule(rules)
    found = [Reach(_CATEGORY_BY_VIA[Via(r.via)], r.name, r) for r in rules if r.via in _CATEGORY_BY_VIA]
    for rule in rules:
        for touch in touches.get(rule.pk, ()):
            category = _CATEGORY_BY_FIRST_WORD.get(touch.target.partition(" ")[0], "host")
            found.append(Reach(category, touch.target, rule, touch.writes))
    return sorted(found, key=lambda one: (CATEGORIES.index(one.category), one.target, not one.has_own_rule))


def outside_the_gates(agent: str) -> QuerySet[Touch]:
    return Touch.objects.filter(agent__name=agent, source=Touch.Source.OUTSIDE)
