"""Fits a checkpoint to a graph whose nodes have changed since it was written.

LangGraph skips whatever is addressed to a node that it does not know, so the task would end early as a
success. Here such a node gets a placeholder. If it had finished, the placeholder takes its recorded writes
and the graph goes on. If it had not, the placeholder fails the task.
"""

from collections import defaultdict
from typing import Any

from langchain_core.runnables import RunnablePassthrough
from langgraph._internal import _constants as keys
from langgraph.channels import (
    EphemeralValue,
    LastValueAfterFinish,
    NamedBarrierValue,
    NamedBarrierValueAfterFinish,
)
from langgraph.pregel._read import PregelNode
from langgraph.types import Command

from ..protocol.causes import because
from ..protocol.records import Problem, ProblemKind
from .frames import Frame

BRANCH, JOIN = "branch:to:", "join:"
PLACEHOLDER = "agentops_gone"  # In a placeholder's metadata.


def node_removed(node: str) -> Problem:
    return Problem(ProblemKind.AGENT_CHANGED, because("step_gone", node=node))


def fit(frame: Frame, loop: Any) -> bool:
    """Adapt the loop's checkpoint to its graph, before the first step. Return whether anything changed."""
    resuming = loop.input is None or isinstance(loop.input, Command)
    if not loop.config[keys.CONF].get(keys.CONFIG_KEY_RESUMING, resuming):
        return False
    values, writes = loop.checkpoint["channel_values"], loop.checkpoint_pending_writes
    unknown = {*values, *(channel for _, channel, _ in writes)} - loop.channels.keys()
    sends = [*values.get(keys.TASKS, ()), *(value for _, channel, value in writes if channel == keys.TASKS)]
    missing = {send.node for send in sends} - loop.nodes.keys()
    branches = [name for name in unknown if name.startswith(BRANCH)]
    joins = [name for name in sorted(unknown) if name.startswith(JOIN)]
    if not (missing or branches or joins):
        return False
    loop.channels = dict(loop.channels)
    for name in branches:
        missing.add(name.removeprefix(BRANCH))
        deferred = isinstance(values.get(name), list | tuple)
        _restore(loop, name, LastValueAfterFinish(Any) if deferred else EphemeralValue(Any, guard=False))
    for name in joins:
        members, target = _parse_join(name)
        seen = values.get(name, set())
        barrier = NamedBarrierValue if isinstance(seen, set) else NamedBarrierValueAfterFinish
        if target not in loop.nodes and (seen if isinstance(seen, set) else seen[0]) == set(members):
            missing.add(target)
            _restore(loop, name, barrier(str, set(members)))
        elif not _migrate_join(loop, name):
            frame.unwind(Problem(ProblemKind.AGENT_CHANGED, because("join_changed", node=target)))
    _add_placeholders(loop, missing)
    return True


def _parse_join(join: str) -> tuple[list[str], str]:
    members, _, target = join.removeprefix(JOIN).rpartition(":")
    return members.split("+"), target


def _restore(loop: Any, name: str, channel: Any) -> None:
    values = loop.checkpoint["channel_values"]
    loop.channels[name] = channel.from_checkpoint(values[name]) if name in values else channel


def _migrate_join(loop: Any, old: str) -> bool:
    """A join is named after its nodes, so renaming one makes a new join. Tell it which nodes have finished."""
    values, versions = loop.checkpoint["channel_values"], loop.checkpoint["channel_versions"]
    stored = values.pop(old, set())
    seen, *finished = [stored] if isinstance(stored, set) else stored
    version = versions.pop(old, None)
    if not seen and all(channel != old for _, channel, _ in loop.checkpoint_pending_writes):
        return True
    if (successor := _successor(loop, old)) is None:
        return False
    new, renamed = successor
    loop.channels[new].seen = {renamed[name] for name in seen if name in renamed}
    if finished and isinstance(loop.channels[new], NamedBarrierValueAfterFinish):
        loop.channels[new].finished = finished[0]
    if version is not None:
        versions[new] = version
    loop.checkpoint_pending_writes = [
        (task, new, renamed[value]) if channel == old else (task, channel, value)
        for task, channel, value in loop.checkpoint_pending_writes
        if channel != old or value in renamed
    ]
    return True


def _successor(loop: Any, old: str) -> tuple[str, dict[str, str]] | None:
    """Return the join that replaced this one, and the new name of each node that it still waits for."""
    members, target = _parse_join(old)
    for new in loop.channels:
        if new.startswith(JOIN) and new not in loop.checkpoint["channel_versions"]:
            new_members, new_target = _parse_join(new)
            kept = {name: name for name in members if name in new_members}
            dropped = [name for name in members if name not in kept]
            added = [name for name in new_members if name not in kept]
            if (new_target == target or (target not in loop.nodes and kept)) and len(added) in (
                0,
                len(dropped),
            ):
                return new, kept | dict(zip(dropped, added, strict=False))
    return None


def _add_placeholders(loop: Any, names: set[str]) -> None:
    loop.nodes, loop.trigger_to_nodes = dict(loop.nodes), defaultdict(list, loop.trigger_to_nodes)
    for name in names:
        # LangGraph finds a node's recorded writes by its name and all of its triggers.
        joins = [
            join
            for join in loop.checkpoint["channel_versions"]
            if join.startswith(JOIN) and _parse_join(join)[1] == name
        ]
        triggers = [BRANCH + name, *joins]
        for trigger in triggers:
            loop.channels.setdefault(trigger, EphemeralValue(Any, guard=False))
            loop.trigger_to_nodes[trigger] = [name]
        loop.nodes[name] = PregelNode(
            channels=[], triggers=triggers, metadata={PLACEHOLDER: True}, bound=RunnablePassthrough()
        )
