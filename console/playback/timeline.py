"""A task's steps in the order in which the player shows them, with the edges that led to each node."""

from typing import Any

from console.models import Task
from console.models.retention import Part
from console.playback.branches import describe_branches
from console.playback.tree import END, START, Tree
from console.queries.pruned import require_not_pruned

MAX_EVENTS = 20_000


class Timeline(Tree):
    def __init__(self, task: Task) -> None:
        require_not_pruned(task, Part.PAYLOADS, Part.EVENTS)
        self.complete = task.last_seq <= MAX_EVENTS
        events = task.events.filter(seq__lte=min(task.last_seq, MAX_EVENTS)).exclude(kind="custom")
        super().__init__(task, list(events))
        describe_branches(task, self.forks)
        self._link_nodes()

    def drawing(self) -> dict[str, Any]:
        """Return the current graph plus what else this task visited. An edge is [from, to, conditional]."""
        outline = self.task.agent.outline
        edges = {
            (source, target): conditional
            for source, target, conditional in outline.get("edges", [])
            # LangGraph draws a router that does not declare its branches as if it led to the end.
            if conditional or target != END or source not in outline.get("routers", [])
        }
        for entry in self.entries:
            for source in entry.came_from:
                edges.setdefault((source, entry.top_node), True)
        visited = (entry.top_node for entry in self.entries)
        nodes = dict.fromkeys([*outline.get("nodes", []), *visited, *(end for edge in edges for end in edge)])
        return {
            "nodes": [node for node in nodes if node],
            "edges": [[*edge, conditional] for edge, conditional in edges.items()],
        }

    def _link_nodes(self) -> None:
        known = {(source, target) for source, target, _ in self.task.agent.outline.get("edges", [])}
        superstep: str | None = None
        before: dict[str, list[str]] = {}  # The branches that each node took, by its name.
        now: dict[str, list[str]] = {START: []} if self.task.origin_seq is None else {}
        for entry in self.entries:
            facts = entry.step.facts
            if entry.step.kind == "node" and entry.parent is None:
                if facts.get("superstep") != superstep:
                    superstep, before, now = facts.get("superstep"), now, {}
                now.setdefault(entry.name, []).extend(facts.get("next", []))
                # A node that joins several branches is named by none of them.
                entry.came_from = (
                    [name for name, taken in before.items() if entry.name in taken]
                    or [name for name in before if (name, entry.name) in known]
                    or list(before)
                )
            elif entry.step.events[0].kind == "task.succeeded" and "by" not in facts:
                entry.came_from = list(now)
