"""Compares two tasks step by step."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, islice, pairwise
from operator import attrgetter
from typing import Any

from console.models import Approval, Call, Message, Task
from console.playback.differences import Change, align, changes
from console.playback.timeline import Timeline
from console.playback.tree import Entry
from console.policy.causes import stored_text
from console.policy.histories import in_ranges
from console.policy.lifecycle import Reason, Status
from console.protocol.causes import Cause
from console.protocol.records import Via
from console.protocol.values import digest
from console.queries.counterparts import real_differences
from console.queries.outputs import restore_histories

MAX_CHANGES = 5


@dataclass(frozen=True)
class Finding:
    text: str
    seq: int


@dataclass
class Row:
    left: Entry | None
    right: Entry | None
    inherited: bool = False  # It ran before the point at which the other task was forked from this one.
    unreached: bool = False  # The original had not finished it, so its replay could not.
    values: tuple[dict[str, Any], dict[str, Any]] = field(default_factory=lambda: ({}, {}))

    @property
    def entry(self) -> Entry:
        either = self.right or self.left
        assert either is not None
        return either

    @cached_property
    def differs(self) -> list[str]:
        """`path` if the tasks took different steps here, or else the aspects in which the step differs."""
        if self.inherited or self.unreached:
            return []
        if not (self.left and self.right and _identity(self.left) == _identity(self.right)):
            return ["path"]
        left, right = self.values
        return [aspect for aspect in left if left[aspect] != right.get(aspect)]

    @property
    def changes(self) -> list[Change]:
        if self.differs in ([], ["path"]):
            return []
        found = (
            changes(self.values[0][aspect], self.values[1][aspect], (aspect,)) for aspect in self.differs
        )
        return [change for each in found for change in islice(each, MAX_CHANGES)]


class Side:
    def __init__(self, task: Task) -> None:
        self.task, self.timeline = task, Timeline(task)
        last_call = max((entry.step.facts.get("call", 0) for entry in self.timeline.entries), default=0)
        self.calls = {call.pk: call for call in task.calls.filter(pk__lte=last_call).defer("result")}

    def children(self, parent: Entry | None) -> list[Entry]:
        """Return the steps inside `parent`. Parallel nodes start in any order, so they are sorted."""
        steps = (entry for entry in self.timeline.children.get(parent, []) if _is_of_graph(entry))
        together = groupby(steps, lambda entry: entry.step.facts.get("superstep") or entry)
        return [
            entry for _, group in together for entry in sorted(group, key=attrgetter("name", "inner_place"))
        ]

    def values(self, entry: Entry) -> dict[str, Any]:
        call = self.call_of(entry)
        if call is None:
            return {"outcome": entry.step.state}
        if call.kind == Call.Kind.MODEL:
            prompt = [self._messages.get(number) for number in in_ranges(call.prompt)]
            reply = _without_ids(call.value) if isinstance(call.value, dict) else call.message
            return {"model": call.name, "prompt": prompt, "reply": reply, "outcome": call.status}
        result = call.message if call.value is None else call.value
        # A classed node's arguments are the whole state, whose messages have new ids in each task.
        is_state = call.kind == Call.Kind.NODE and call.via != Via.WRITE
        given = {} if is_state else {"arguments": call.args_in_force}
        return {**given, "result": result, "outcome": call.status}

    def call_of(self, entry: Entry) -> Call | None:
        return self.calls.get(entry.step.facts.get("call", 0))

    def fingerprint(self, entry: Entry) -> str:
        if entry.step.kind == "node":
            return digest(_identity(entry), entry.inner_place)
        call = self.call_of(entry)
        return digest(_identity(entry), call.digest if call else "")

    @cached_property
    def _messages(self) -> dict[int, Any]:
        last = max((last for call in self.calls.values() for _, last in call.prompt), default=0)
        stored = Message.objects.filter(thread=self.task.thread_id, number__lte=last)
        return {message.number: _without_ids(message.data) for message in stored}


class Comparison:
    def __init__(self, left: Task, right: Task) -> None:
        self.left, self.right = left, right
        restore_histories([left, right], bounded=True)
        self._sides = Side(left), Side(right)
        self.complete = all(side.timeline.complete for side in self._sides)
        self.replay = next(
            (one for one, other in ((right, left), (left, right)) if _replays(one, other)), None
        )
        # A replay ends where its original's record does, unless today's code gets further.
        self._cut_short = self.replay if self.replay and self.replay.status != Status.SUCCEEDED else None
        self.rows = list(self._top_level())

    @cached_property
    def first(self) -> int | None:
        """The index of the row with the first difference."""
        differing = [(at, row) for at, row in enumerate(self.rows) if row.differs]
        for position, (at, row) in enumerate(differing):
            # A step is listed before those inside it, though they may be the cause of its different result.
            following = differing[position + 1][1].entry.parent if position + 1 < len(differing) else None
            only_result_differs = not {"path", "arguments"} & set(row.differs)
            if not (only_result_differs and _is_within(following, row)):
                return at
        return None

    @property
    def first_row(self) -> Row | None:
        return None if self.first is None else self.rows[self.first]

    @property
    def compares_outputs(self) -> bool:
        """A replay that has no final output has none to differ."""
        return self._cut_short is None

    @property
    def replay_finding(self) -> Finding | None:
        return finding_of(self.replay) if self.replay else None

    @property
    def endings_differ(self) -> bool:
        if not (self.left.ended and self.right.ended):
            return False
        if replay := self._cut_short:
            original = self.left if replay is self.right else self.right
            if original.answered_by or (original.ended_at or replay.created_at) > replay.created_at:
                return False  # It had no ending for the replay to reach.
        left, right = self.left, self.right
        if left.stop_reason == right.stop_reason == Reason.ERROR:
            return any(real_differences(left, left.stop_detail, None, right, right.stop_detail))
        return left.stop_reason != right.stop_reason

    @property
    def output_changes(self) -> list[Change]:
        if not self.compares_outputs:
            return []
        left, right = (
            {"answer": task.answer or None, "output": _without_messages(task.output)}
            for task in (self.left, self.right)
        )
        if self.replay and not any(real_differences(self.left, left, None, self.right, right)):
            return []
        return list(islice(changes(left, right), 10 * MAX_CHANGES))

    def _top_level(self) -> Iterator[Row]:
        one, other = self._sides
        left, right = self._steps(one, None), self._steps(other, None)
        shared_left, shared_right = (
            _count_inherited_steps(left, self.left, self.right),
            _count_inherited_steps(right, self.right, self.left),
        )
        for entry in left[:shared_left]:
            yield Row(entry, None, inherited=True)
        for entry in right[:shared_right]:
            yield Row(None, entry, inherited=True)
        yield from self._pair_rows(left[shared_left:], right[shared_right:])

    def _steps(self, side: Side, parent: Entry | None) -> list[Entry]:
        """Leave out questions if either task is a replay, since a replay never asks any."""
        steps = side.children(parent)
        if not (self.left.is_replay or self.right.is_replay):
            return steps
        return [e for e in steps if not ((call := side.call_of(e)) and call.kind == Call.Kind.QUESTION)]

    def _pair_rows(self, left: list[Entry], right: list[Entry]) -> Iterator[Row]:
        one, other = self._sides
        for at_left, at_right in align([*map(_identity, left)], [*map(_identity, right)]):
            row = Row(
                None if at_left is None else left[at_left], None if at_right is None else right[at_right]
            )
            row.unreached = self._is_unreached(row)
            if row.left and row.right:
                before, after = one.values(row.left), other.values(row.right)
                if _is_skipped_node(row.left) or _is_skipped_node(row.right):
                    before.pop("arguments", None)
                row.values = before, self._without_variations(before, after)
            yield row
            if row.unreached and not (row.left and row.right):
                continue
            if any(entry and entry.step.skip_reason for entry in (row.left, row.right)):
                continue  # A recorded result replaces all that happened inside the call.
            inside_left = self._steps(one, row.left) if row.left else []
            inside_right = self._steps(other, row.right) if row.right else []
            if any(map(_is_skipped_node, (*inside_left, *inside_right))):
                inside_left, inside_right = _writes_in(inside_left), _writes_in(inside_right)
            yield from self._pair_rows(inside_left, self._reorder_to_match(inside_left, inside_right))

    def _is_unreached(self, row: Row) -> bool:
        if (replay := self._cut_short) is None:
            return False
        side, recorded, replayed = (
            (0, row.left, row.right) if replay is self.right else (1, row.right, row.left)
        )
        if recorded is None or (
            replayed and (replayed.name != recorded.name or not replayed.step.unfinished)
        ):
            return False
        # The ledger keeps one of a retried call's failures, so the replay stops short of the step's own.
        if (
            replayed
            and recorded.step.state == "failed"
            and "matches_so_far" in Cause(replay.stop_cause or []).codes
        ):
            return True
        call = self._sides[side].call_of(recorded)
        unfinished = not call.settled if call else recorded.step.unfinished
        return unfinished or recorded.step.events[-1].at > replay.created_at

    def _without_variations(self, before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
        """A prompt or arguments that differ only by the time or a made-up id count as the same."""
        return after | {
            aspect: before[aspect]
            for aspect in {"prompt", "arguments"} & before.keys() & after.keys()
            if not any(real_differences(self.left, before[aspect], None, self.right, after[aspect]))
        }

    def _reorder_to_match(self, left: list[Entry], right: list[Entry]) -> list[Entry]:
        """Put `right` in the order of `left` if they are the same steps: parallel calls and subgraphs have no order."""
        if any(entry.step.kind == "node" for entry in right) and not (_overlap(left) or _overlap(right)):
            return right  # Subgraphs that ran one after the other do have one.
        one, other = self._sides
        wanted, found = [*map(one.fingerprint, left)], [*map(other.fingerprint, right)]
        if Counter(wanted) != Counter(found):
            return right
        alike = defaultdict(list)
        for fingerprint, entry in zip(found, right, strict=True):
            alike[fingerprint].append(entry)
        return [alike[fingerprint].pop(0) for fingerprint in wanted]


def _replays(task: Task, other: Task) -> bool:
    return task.is_replay and task.origin_id == other.pk


def finding_of(replay: Task) -> Finding | None:
    """Return the first difference that the replay itself has met."""
    if event := replay.events.filter(kind="replay.differs").first():
        return Finding(stored_text(event.data.get("cause"), event.data["detail"]), event.seq)
    return (
        Finding(replay.stop_text, replay.last_seq) if replay.stop_reason == Reason.REPLAY_DIVERGED else None
    )


def _is_of_graph(entry: Entry) -> bool:
    """A request for more budget is the console's own, and comes wherever the budget happens to run out."""
    return entry.step.kind != "note" and entry.step.facts.get("kind") != Approval.Kind.BUDGET


def _identity(entry: Entry) -> tuple[str, str]:
    return entry.step.kind, "" if entry.step.kind == "model" else entry.name


def _is_skipped_node(entry: Entry) -> bool:
    """Whether the recorded result of a node that writes stood in for the whole node, with all of its calls."""
    return entry.step.via == Via.WRITE and bool(entry.step.skip_reason)


def _writes_in(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.step.via == Via.WRITE]


def _overlap(entries: list[Entry]) -> bool:
    """Whether any step began before another had ended."""
    spans = sorted((entry.step.seq, entry.step.last_seq) for entry in entries)
    return any(start < end for (_, end), (start, _) in pairwise(spans))


def _is_within(entry: Entry | None, row: Row) -> bool:
    return entry is not None and (entry in (row.left, row.right) or _is_within(entry.parent, row))


def _count_inherited_steps(steps: list[Entry], task: Task, other: Task) -> int:
    """Count the steps of `task` that `other` inherited as its fork. Checkpoint ids increase with time."""
    if other.origin_id != task.pk or other.origin_seq is None:
        return 0
    reached = (
        at for at, entry in enumerate(steps) if entry.step.facts.get("checkpoint", "") >= other.checkpoint
    )
    return next(reached, len(steps))


def _without_ids(message: dict[str, Any]) -> dict[str, Any]:
    """Drop tool call ids, since a provider generates new ones each time."""
    kept = {key: value for key, value in message.items() if key != "tool_call_id"}
    if calls := message.get("tool_calls"):
        kept["tool_calls"] = [{"name": call["name"], "args": call["args"]} for call in calls]
    return kept


def _without_messages(output: Any) -> Any:
    """Drop the messages, since the steps and the answer already show them."""
    match output:
        case {"messages": list(), **rest}:
            return rest
        case str() | {"additional_kwargs": _} | [*_, {"additional_kwargs": _}] | None:
            return {}
    return output
