"""Breakpoints, `NodeInterrupt`, and the edits that people make to the state at either."""

from collections.abc import Iterator
from typing import Any, Literal

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import CONF, CONFIG_KEY_CHECKPOINT_NS, CONFIG_KEY_READ, NULL_TASK_ID
from langgraph.channels import UntrackedValue
from langgraph.errors import GraphInterrupt
from langgraph.pregel import Pregel
from langgraph.types import Command, PregelExecutableTask, StateSnapshot

from ..protocol.causes import because
from ..protocol.keys import RAISED_POSITION
from ..protocol.messages import AtBreakpoint
from ..protocol.records import EditableState, Problem, ProblemKind
from ..protocol.values import as_text, to_masked_json
from . import places
from .chat_models.replies import readable
from .frames import Frame
from .loading.discovery import reducers_of
from .run import Run

Side = Literal["before", "in", "after"]

# A breakpoint is a question whose position no interrupt() reaches. A node may raise any number of times.
_POSITIONS = {"before": 1_000_000, "after": 1_000_001, "in": RAISED_POSITION}


def guard(frame: Frame, task: PregelExecutableTask, side: Side, nodes: Any) -> None:
    """LangGraph lets any resume pass a breakpoint, even one after a crash, so the ledger guards it."""
    if (
        not (nodes == "*" or task.name in (nodes or ()))
        or (frame.place, _POSITIONS[side]) in frame.run.answers
    ):
        return
    # An edit that is routed anew takes a step of its own, which gives the node another place.
    if side == "before" and _was_routed_anew(frame):
        return
    _ask(frame, task, side, _POSITIONS[side])


def on_raised(frame: Frame, task: PregelExecutableTask, error: BaseException | None) -> None:
    """A node that raises `NodeInterrupt` takes no answer. It runs again, on a state that a person may edit."""
    if not (isinstance(error, GraphInterrupt) and error.args and error.args[0]):
        return
    if frame.latched or frame.awaits_answer:
        return
    run, value, position = frame.run, to_masked_json(error.args[0][0].value), _POSITIONS["in"]
    while (frame.place, position) in run.answers:
        position += 1
    if run.edits.get(frame.superstep):
        # A replay has come this far without stopping. The next run applies them.
        frame.latch()
    elif run.answers.get((frame.place, position - 1), True) is None and position > _POSITIONS["in"]:
        cause = because("interrupted_again", node=frame.node, value=as_text(value)[:500])
        run.halt(Problem(ProblemKind.ERROR, cause))
        frame.latch()
    else:
        _ask(frame, task, "in", position, error.args[0][0])


def apply_edits(frame: Frame, loop: Any) -> None:
    """Call it before a loop's first step. The edits become writes of its checkpoint, once."""
    if not frame.run.edits or places.is_detached(frame, loop):
        return
    if not (updates := frame.run.edits.pop(places.of_superstep(frame, loop, loop.step), None)):
        return
    forked = loop.input.update if isinstance(loop.input, Command) else None
    merged = reducers_of(loop.channels)
    # LangGraph applies all of a checkpoint's updates together, and a key without a reducer takes only one.
    latest = {key: value for update in updates for key, value in update.items() if key not in merged}
    loop.checkpoint_pending_writes = [
        (writer, key, latest.get(key, value) if writer == NULL_TASK_ID else value)
        for writer, key, value in loop.checkpoint_pending_writes
    ]
    made = [(key, value) for writer, key, value in loop.checkpoint_pending_writes if writer == NULL_TASK_ID]
    wanted = [
        *latest.items(),
        *(write for update in updates for write in update.items() if write[0] in merged),
    ]
    if writes := [write for write in wanted if write not in made]:
        earlier = forked.items() if isinstance(forked, dict) else forked or ()
        loop.input = Command(update=[*(write for write in earlier if write[0] not in latest), *writes])


async def route_anew(run: Run, graph: Pregel, config: RunnableConfig) -> bool:
    """As `update_state` does, follow the last node's conditional edges from each edited state.

    Return whether that may have written a checkpoint.
    """
    unstarted = run.edits.keys() - {each.superstep for each in run.start.steps}
    if not unstarted:
        return False
    for stopped, state, parent in _stopped_graphs(graph, await graph.aget_state(config, subgraphs=True)):
        if not state.metadata or state.metadata.get("source") != "loop":
            continue
        done, upcoming = (places.of_saved_superstep(parent, state.metadata["step"] + n) for n in (0, 1))
        last = {each.node for each in run.start.steps if each.superstep == done}
        routers = getattr(getattr(stopped, "builder", None), "branches", {})
        if (
            upcoming in unstarted
            and len(run.edits[upcoming]) == len(last) == 1
            and routers.get(node := last.pop())
        ):
            namespace = {CONFIG_KEY_CHECKPOINT_NS: state.config[CONF].get(CONFIG_KEY_CHECKPOINT_NS, "")}
            inside: RunnableConfig = {**config, CONF: config[CONF] | namespace}
            await graph.aupdate_state(inside, run.edits.pop(upcoming)[0], as_node=node)
    return True


def _stopped_graphs(
    graph: Any, state: StateSnapshot, parent: str = ""
) -> Iterator[tuple[Any, StateSnapshot, str]]:
    """Yield the graph and the subgraphs that LangGraph finds, each with its state and its node's place."""
    yield graph, state, parent
    subgraphs = dict(graph.get_subgraphs())
    for task in state.tasks:
        if state.metadata and isinstance(task.state, StateSnapshot):
            superstep = places.of_saved_superstep(parent, state.metadata["step"] + 1)
            yield from _stopped_graphs(subgraphs[task.name], task.state, places.of_task(superstep, task))


def _was_routed_anew(frame: Frame) -> bool:
    metadata = frame.loop.checkpoint_metadata
    if frame.parent is None or metadata.get("source") != "update":
        return False
    superstep = places.of_superstep(frame.parent, frame.loop, metadata.get("step", 0))
    return any(edited == superstep for edited, _ in frame.run.start.edits)


def _ask(frame: Frame, task: PregelExecutableTask, side: Side, position: int, raised: Any = None) -> None:
    value, id = (to_masked_json(raised.value), raised.id) if raised else (None, "")
    state = _state(frame, task, side)
    frame.ask(AtBreakpoint(frame.node, frame.place, position, side, value, state, id), raised)


def _state(frame: Frame, task: PregelExecutableTask, side: Side) -> EditableState | None:
    """Return None unless the graph has a state, and will go on from a checkpoint."""
    loop, nodes = frame.loop, [each for each in frame.ancestors() if each.parent and not each.call]
    if isinstance(loop.stream_keys, str) or not frame.superstep or frame.parent is None:
        return None
    if any(
        not each.loop.checkpointer or (each.parent and places.is_detached(each.parent, each.loop))
        for each in nodes
    ):
        return None
    keys = [key for key in loop.stream_keys if not isinstance(loop.channels.get(key), UntrackedValue)]
    values = task.config[CONF][CONFIG_KEY_READ](keys, side == "after")
    step = task.config["metadata"]["langgraph_step"] + (side == "after")
    return EditableState(
        places.of_superstep(frame.parent, loop, step),
        to_masked_json({key: _with_plain_messages(value) for key, value in values.items()}),
        keys,
        reducers_of({key: loop.channels.get(key) for key in keys}),
    )


def _with_plain_messages(value: Any) -> Any:
    if isinstance(value, BaseMessage):
        return readable(value) | {"id": value.id}
    return [*map(_with_plain_messages, value)] if isinstance(value, list) else value
