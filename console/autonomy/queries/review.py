"""The tools that wait for a class, each once however many agents have it, with the evidence on it."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Count, QuerySet

from console.autonomy.rules.suggesting import Evidence, Suggestion, suggest
from console.models import Call, ToolRule, Touch
from console.protocol.keys import MCP_SOURCE_KEY
from console.protocol.records import DIRECT, MCP_SERVER
from console.protocol.values import digest
from console.queries.names import of_agent
from console.queries.touches import (
    RECENT_CALLS,
    covered_tools,
    touches_by_rule,
    unclassed_tools,
    unclassed_writing_nodes,
)

MAX_TOOLS = 300


@dataclass(frozen=True)
class SharedTool:
    key: str
    rules: list[ToolRule]  # Those that lack a class.
    classed: list[ToolRule]  # The same tool in other agents.
    reached: list[Touch]
    runs: int

    @property
    def first(self) -> ToolRule:
        return self.rules[0]

    @property
    def field(self) -> str:
        return "-".join(["class", self.key, *(str(rule.pk) for rule in self.rules)])

    @cached_property
    def suggestion(self) -> Suggestion:
        tool = self.first
        acts_itself = tool.via in DIRECT or tool.kind == ToolRule.Kind.NODE
        seen = [
            touch.target for touch in self.reached if touch.writes and not touch.target.endswith(MCP_SERVER)
        ]
        is_opaque = bool(tool.via) or MCP_SOURCE_KEY in tool.schema or bool(tool.hints)
        return suggest(
            Evidence(
                "" if acts_itself else tool.name,
                tool.description,
                tool.hints,
                [tool.name] if acts_itself else seen,
                self.runs,
                is_opaque or any(touch.target.endswith(MCP_SERVER) for touch in self.reached),
                [other.risk for other in self.classed],
            )
        )


def lacking_class() -> QuerySet[ToolRule]:
    return ToolRule.objects.filter(unclassed_tools() | unclassed_writing_nodes(), agent__archived=False)


def identity_of(rule: ToolRule) -> str:
    """Agents share a tool if it describes itself in the same way in one project. A name alone proves nothing."""
    is_tool = rule.kind == ToolRule.Kind.TOOL
    is_universal = rule.via in DIRECT or MCP_SOURCE_KEY in rule.schema
    owner = ("" if is_universal else rule.agent.project) if is_tool and rule.schema else rule.agent_id
    return digest(owner, rule.kind, rule.name, rule.via, rule.description, rule.schema, rule.hints)


def tools_to_review(agent: str = "") -> list[SharedTool]:
    """With `agent`, its tools. Each still comes with the other agents that share it."""
    waiting = lacking_class().filter(of_agent(agent))
    wanted = set(waiting.values_list("pk", flat=True))
    rules = (
        ToolRule.objects.present()
        .filter(name__in=waiting.values("name"), agent__archived=False)
        .select_related("agent")
    )
    same: dict[str, list[ToolRule]] = defaultdict(list)
    for rule in rules.defer("agent__input_schema", "agent__outline").order_by("-kind", "name", "agent__name"):
        same[identity_of(rule)].append(rule)
    every_rule = [rule for rules_of_tool in same.values() for rule in rules_of_tool]
    touches, runs = touches_by_rule(every_rule), _recent_runs({rule.name for rule in every_rule})
    covered = set(covered_tools().values_list("pk", flat=True))
    found = []
    for key, shared in same.items():
        unclassed = [rule for rule in shared if rule.asks_for_want_of_class and rule.pk not in covered]
        if any(rule.pk in wanted for rule in unclassed):
            reached = {(one.target, one.writes): one for rule in shared for one in touches.get(rule.pk, ())}
            found.append(
                SharedTool(
                    key,
                    unclassed,
                    [rule for rule in shared if rule.risk],
                    sorted(reached.values(), key=lambda touch: not touch.writes),
                    sum(runs[rule.agent_id, rule.name] for rule in shared),
                )
            )
    return found


def _recent_runs(names: set[str]) -> Counter[tuple[int, str]]:
    newest = Call.objects.order_by("-id").values_list("pk", flat=True).first() or 0
    done = Call.objects.without_checks().filter(
        name__in=names, pk__gt=newest - RECENT_CALLS, status=Call.Status.DONE, member="", task__mode="live"
    )
    counts = done.order_by().values_list("task__agent", "name").annotate(count=Count("pk"))
    return Counter({(agent, name): count for agent, name, count in counts})
