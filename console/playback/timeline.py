"""All of a task's steps, each with its nesting, its time and the edges that led to it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from console.models import Event, Task
from console.models.retention import Part
from console.playback.steps import Step, group_into_steps
from console.policy.lifecycle import Status
from console.queries.pruned import require_not_pruned

MAX_EVENTS = 20_000
START, END = "__start__", "__end__"
_STATUS_EVENTS = {f"task.{status}" for status in Status.values}


@dataclass(eq=False)
class Entry:
    step: Step
    inner_place: str = ""  # The place of the steps that run inside it.
    parent: "Entry | None" = None
    start_ms: float = 0
    working_ms: float = 0
    waited_ms: float = 0
    came_from: list[str] = field(default_factory=list)

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def name(self) -> str:
        return self.step.facts.get(self.step.kind, "")

    @property
    def top_node(self) -> str:
        """Its top-level node in the graph's drawing."""
        if self.parent:
            return self.parent.top_node
        if self.step.events[0].kind == "task.succeeded" and self.came_from:
            return END
        return self.name if self.step.kind == "node" else ""


class Timeline:
    def __init__(self, task: Task) -> None:
        require_not_pruned(task, Part.PAYLOADS, Part.EVENTS)
        self.task = task
        self.complete = task.last_seq <= MAX_EVENTS
        events = list(task.events.filter(seq__lte=min(task.last_seq, MAX_EVENTS)))
        self.entries = [Entry(step) for step in group_into_steps(events).values() if step.kind != "custom"]
        self.children: dict[Entry | None, list[Entry]] = defaultdict(list)
        self._build_tree()
        # Nodes run in parallel, so in the order of events a call could follow a node that is not its own.
        self.entries = list(self._depth_first(None))
        self.working_ms = self._compute_timings(events)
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

    def _build_tree(self) -> None:
        calls = {row[0]: row[1:] for row in self.task.calls.values_list("pk", "key", "place", "via")}
        parents: dict[str, Entry] = {}
        for entry in self.entries:
            step = entry.step
            if step.kind == "node":
                entry.inner_place, inside = step.place, step.facts.get("inside", "")
            elif step.kind == "note":
                inside = ""
            else:
                unknown = ("", step.place, step.via)
                entry.inner_place, inside, step.via = calls.get(step.facts.get("call", 0), unknown)
            entry.parent = parents.get(inside)
            self.children[entry.parent].append(entry)
            if entry.inner_place:
                parents[entry.inner_place] = entry

    def _depth_first(self, parent: Entry | None) -> Iterator[Entry]:
        for entry in self.children.get(parent, []):
            yield entry
            yield from self._depth_first(entry)

    def _compute_timings(self, events: list[Event]) -> float:
        """Count only the time that the task was running, or an hour's wait would flatten every other bar."""
        clock, now, running = {event.seq: 0.0 for event in events[:1]}, 0.0, False
        latest = events[0].at if events else None
        for before, event in pairwise(events):
            assert latest is not None
            if before.kind in _STATUS_EVENTS:
                running = before.kind == "task.running"
            if running and event.kind != "lease.lost":
                now += max(0.0, (event.at - latest).total_seconds() * 1000)
            clock[event.seq], latest = now, max(latest, event.at)
        for entry in self.entries:
            first, last = entry.step.events[0], entry.step.events[-1]
            entry.start_ms, entry.working_ms = clock[first.seq], clock[last.seq] - clock[first.seq]
            entry.waited_ms = max(0.0, (last.at - first.at).total_seconds() * 1000 - entry.working_ms)
            if entry.step.kind != "node" and (took := last.data.get("duration_ms")) is not None:
                # Pausing and resuming for an approval is the node's time, and not the call's.
                entry.start_ms, entry.working_ms = max(0.0, clock[last.seq] - took), took
        return now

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
