"""The rows of the tree on a task's page: what folds, what it adds up to, and what is open.

An open page asks again after every event. So the tree is built from events without their contents, and only the rows
that have changed are read in full.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from django.db.models import Func, JSONField

from console.models import Event, Task
from console.playback.branches import Branch, describe_branches
from console.playback.steps import Step
from console.playback.tree import WORKING, Entry, Tree
from console.policy.lifecycle import Status

_BULKY_KEYS = ("args", "result", "reply", "data", "answer", "value", "changed")
# These bypass the redaction of rows, so none may hold what a person or a model wrote.
_STRUCTURAL_KEYS = frozenset(
    (
        *("node", "path", "place", "inside", "superstep", "subgraph", "next"),
        *("call", "approval", "kind", "tool", "model"),
        *("via", "risk", "verdict", "by", "not_before", "stop_reason", "cached", "shadow", "replayed"),
        *("duration_ms", "input_tokens", "output_tokens", "cost"),
    )
)
# A closed row shows nothing of these but their structure.
_ONLY_IN_DETAILS = ("node.", "tool.finished", "tool.failed", "model.started", "custom")
_PAUSED = ("paused", "suspended")


class _WithoutBulk(Func):
    template = "json_remove(%(expressions)s, {})".format(", ".join(f"'$.{key}'" for key in _BULKY_KEYS))
    output_field = JSONField()

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "(%(expressions)s - {})".format(" - ".join(f"'{key}'" for key in _BULKY_KEYS))
        return self.as_sql(compiler, connection, template=template, **context)


@dataclass
class Usage:
    model_calls: int = 0
    tool_calls: int = 0
    tokens: int = 0
    known_cost: Decimal = Decimal(0)
    unpriced: bool = False

    def add(self, other: "Usage") -> None:
        self.model_calls += other.model_calls
        self.tool_calls += other.tool_calls
        self.tokens += other.tokens
        self.known_cost += other.known_cost
        self.unpriced |= other.unpriced


@dataclass(eq=False)
class Row:
    """A step, or one of the several subgraphs that a step ran."""

    id: str
    seq: int
    parent: "Row | None"
    step: Step | None = None
    branch: Branch | None = None
    children: list["Row"] = field(default_factory=list)
    state: str = ""
    working_ms: float = 0
    usage: Usage = field(default_factory=Usage)  # A tool call is counted in the rows around it, not its own.
    changed: int = 0  # The last event that made a difference to how it is drawn.
    folds: bool = False
    waits: bool = False  # It, or something inside it, waits for a person.
    # It, or something inside it, runs, waits, has failed, or is where the task stopped.
    notable: bool = False
    open: bool = False  # Its details show without a click.

    @property
    def kind(self) -> str:
        return self.step.kind if self.step else "branch"


class Outline:
    def __init__(self, task: Task) -> None:
        self.task = task
        events = list(_bare_events(task))
        self._tree = Tree(task, events)
        self._last_status = max((each.seq for each in events if each.kind.startswith("task.")), default=0)
        # A branch is numbered and described by comparison with the others.
        self._fork_changed = {
            branch: changed
            for fork in self._tree.forks
            for changed in [max((each.first_model_call or each.nodes[0]).seq for each in fork)]
            for branch in fork
        }
        self.rows: list[Row] = []
        top = self._add_rows(None, None)
        self._open_cause_of_failure([row for row in top if row.kind == "node"])
        self.rows.sort(key=lambda row: row.seq)

    def changed_rows(self, after: int, *, start: int, limit: int) -> tuple[list[Row], int]:
        """Return the rows that have changed since the event `after`, from the event `start` on, parents first.

        The number is where to start for the rest, or 0.
        """
        found = [row for row in self.rows if row.changed > after and row.seq >= start]
        rest = found[limit].seq if len(found) > limit else 0
        rows = [row for row in found if not rest or row.seq < rest]
        self._read_contents(rows)
        branches = {row.branch for row in rows}
        describe_branches(self.task, [fork for fork in self._tree.forks if not branches.isdisjoint(fork)])
        return rows, rest

    def _add_rows(self, entry: Entry | None, parent: Row | None) -> list[Row]:
        rows: list[Row] = []
        subgraphs: dict[Branch, tuple[Row, list[Entry]]] = {}
        for child in self._tree.children.get(entry, ()):
            if not (child.branch and child.branch.is_subgraph):
                rows.append(self._add_step(child, parent))
                continue
            if child.branch not in subgraphs:
                row = Row(
                    f"branch-{child.step.place}", child.step.seq, parent, branch=child.branch, folds=True
                )
                subgraphs[child.branch] = row, []
                rows.append(row)
                self.rows.append(row)
            row, nodes = subgraphs[child.branch]
            nodes.append(child)
            row.children.append(self._add_step(child, row))
        for row, nodes in subgraphs.values():
            row.working_ms = max(node.start_ms + node.working_ms for node in nodes) - nodes[0].start_ms
            row.state = next((each.state for each in row.children if each.state != "finished"), "finished")
            self._sum_up(row)
        return rows

    def _add_step(self, entry: Entry, parent: Row | None) -> Row:
        step, branch = entry.step, entry.branch
        row = Row(step.id, step.seq, parent, step, None if branch and branch.is_subgraph else branch)
        self.rows.append(row)
        row.state, row.working_ms, row.usage = step.state, entry.working_ms, _usage_of(step)
        row.changed = max(step.last_seq, self._fork_changed[branch] if branch else 0)
        row.folds, row.children = self._tree.holds_graph(entry), self._add_rows(entry, row)
        if step.kind not in ("note", "custom"):
            row.waits = row.open = step.awaits_person
            stopped_here = row.state in ("stopped", *_PAUSED) and self.task.status != Status.SUCCEEDED
            row.notable = row.waits or stopped_here or row.state in ("failed", *WORKING)
            if row.state != "finished":  # How it is drawn depends on the task's status.
                row.changed = max(row.changed, self._last_status)
        self._sum_up(row)
        return row

    def _sum_up(self, row: Row) -> None:
        for child in row.children:
            row.usage.add(child.usage)
            row.usage.tool_calls += bool(child.step and child.step.facts.get("tool"))
            row.changed = max(row.changed, child.changed)
            row.waits |= child.waits
            row.notable |= child.notable
        if row.waits and row.state in (*_PAUSED, *WORKING):
            row.state = "waiting"

    def _open_cause_of_failure(self, nodes: list[Row]) -> None:
        """An error passes through every step around the one that raised it. Only that one shows it."""
        if self.task.status != Status.FAILED:
            return
        for row in [node for node in nodes if node.state == "failed"] or nodes[-1:]:
            while inner := _failed_inside(row):
                row = inner
            row.open |= row.state == "failed"

    def _read_contents(self, rows: list[Row]) -> None:
        wanted = {
            event.seq: event
            for row in rows
            for event in (row.step.history if row.step else ())
            if row.open or not event.kind.startswith(_ONLY_IN_DETAILS)
        }
        wanted |= {
            row.step.last_seq: row.step.events[-1] for row in rows if row.step and row.kind == "custom"
        }
        for event in self.task.events.filter(seq__in=wanted).only("task", "seq", "data"):
            wanted[event.seq].data = event.data
        for row in rows:
            if row.step:
                row.step = replace(row.step)  # Without the facts that it has cached.


def _failed_inside(row: Row) -> Row | None:
    """A failed call that was not its step's last has been dealt with."""
    steps = [child for child in row.children if child.kind != "custom"]
    candidates = [child for child in steps[:-1] if child.kind in ("node", "branch")] + steps[-1:]
    return next((child for child in reversed(candidates) if child.state == "failed"), None)


def _bare_events(task: Task) -> Iterator[Event]:
    events = task.events.filter(seq__lte=task.last_seq).annotate(slim=_WithoutBulk("data"))
    for seq, kind, at, data in events.values_list("seq", "kind", "at", "slim"):
        bare = {key: value for key, value in data.items() if key in _STRUCTURAL_KEYS or value is True}
        yield Event(seq=seq, kind=kind, at=at, data=bare)


def _usage_of(step: Step) -> Usage:
    usage = Usage(model_calls=int(step.kind == "model"))
    for data in (event.data for event in step.events if "input_tokens" in event.data):
        usage.tokens += data["input_tokens"] + data.get("output_tokens", 0)
        usage.known_cost += Decimal(str(data.get("cost") or 0))
        usage.unpriced |= data.get("cost") is None
    return usage
