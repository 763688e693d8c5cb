"""A task's steps, each with the step that it ran in, its branch and its time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from console.models import Event, Task
from console.playback.branches import Branch, find_forks
from console.playback.questions import questions_of
from console.playback.steps import Step, group_into_steps
from console.policy.lifecycle import Status

START, END = "__start__", "__end__"
_STATUS_EVENTS = {f"task.{status}" for status in Status.values}
WORKING = ("started", "resumed", "slow")


@dataclass(eq=False)
class Entry:
    step: Step
    inner_place: str = ""  # The place of the steps that run inside it.
    parent: "Entry | None" = None
    branch: Branch | None = None  # Set on a node that has to be told from others in its parent.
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


class Tree:
    def __init__(self, task: Task, events: list[Event]) -> None:
        self.task = task
        self.entries = [Entry(step) for step in group_into_steps(task, events, questions_of(task)).values()]
        self.children: dict[Entry | None, list[Entry]] = defaultdict(list)
        self._find_parents()
        self.forks = self._find_forks()
        # Nodes run in parallel, so in the order of events a call could follow a node that is not its own.
        self.entries = list(self._depth_first(None))
        self.working_ms = self._compute_timings(events)

    def holds_graph(self, entry: Entry) -> bool:
        """Whether it is a subgraph, or a tool that ran a sub-agent."""
        return any(child.step.kind == "node" for child in self.children.get(entry, ()))

    def _find_parents(self) -> None:
        calls = {row[0]: row[1:] for row in self.task.calls.values_list("pk", "key", "place", "via")}
        parents: dict[str, Entry] = {}
        # The ledger frees the keys of a failed attempt's calls, so what ran inside one finds it by name.
        freed: dict[str, Entry] = {}
        for entry in self.entries:
            step, inside = entry.step, entry.step.place
            if step.kind == "node":
                entry.inner_place, inside = step.place, step.facts.get("inside", "")
                if inside and inside not in parents and (caller := freed.get(step.facts["path"][-2])):
                    parents[inside] = caller
            elif step.kind == "note":
                inside = ""
            elif row := calls.get(step.facts.get("call", 0)):
                entry.inner_place, place, step.via = row
                inside = inside or place
                if not place and entry.name:
                    freed[entry.name] = entry
            entry.parent = parents.get(inside)
            self.children[entry.parent].append(entry)
            if entry.inner_place:
                parents[entry.inner_place] = entry

    def _find_forks(self) -> list[list[Branch]]:
        forks = []
        for parent, children in self.children.items():
            nodes = {child.step.id: child for child in children if child.step.kind == "node"}
            found = find_forks([each.step for each in nodes.values()], parent.inner_place if parent else "")
            for branch in (branch for fork in found for branch in fork):
                for node in branch.nodes:
                    nodes[node.id].branch = nodes[node.id].branch or branch
                    branch.first_model_call = branch.first_model_call or self._first_model_call(
                        nodes[node.id]
                    )
            forks += found
            # Parallel subgraphs begin in any order, and their steps are interleaved.
            children.sort(key=lambda entry: entry.branch.position if entry.branch else entry.step.seq)
        return forks

    def _first_model_call(self, node: Entry) -> Step | None:
        """Not inside a tool, whose arguments say what it was asked."""
        for child in self.children.get(node, ()):
            if child.step.kind == "model":
                return child.step
            if child.step.kind == "node" and (found := self._first_model_call(child)):
                return found
        return None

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
            elapsed = last.at - entry.step.history[0].at
            entry.waited_ms = max(0.0, elapsed.total_seconds() * 1000 - entry.working_ms)
            took = entry.step.duration_ms
            if entry.step.kind == "node" or self.holds_graph(entry):
                if entry.step.state in WORKING:
                    entry.working_ms = now - entry.start_ms
                elif took is not None:
                    entry.working_ms = took
            elif took is not None:
                # Pausing and resuming for an approval is the node's time, and not the call's.
                entry.start_ms, entry.working_ms = max(0.0, clock[last.seq] - took), took
        return now
