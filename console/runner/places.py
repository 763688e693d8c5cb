"""Names for supersteps and nodes that are the same whenever they run again, in any process."""

from typing import Any

from langgraph._internal import _constants as keys
from langgraph.types import PregelExecutableTask, PregelTask

from ..protocol.values import digest
from .frames import Frame


def of_node(parent: Frame, task: PregelExecutableTask, loop: Any) -> tuple[str, str]:
    """Return the names of the node's superstep and of its place."""
    superstep = of_superstep(parent, loop, task.config["metadata"]["langgraph_step"])
    return superstep, of_task(superstep, task)


def of_task(superstep: str, task: PregelExecutableTask | PregelTask) -> str:
    return digest(superstep, task.name, task.path)


def of_superstep(parent: Frame, loop: Any, step: int) -> str:
    return digest(parent.place, *_graph_and_step(parent, loop, step))[:12]


def of_graph_run(parent: Frame, loop: Any) -> str:
    """Name what all the steps of one run of a graph share."""
    return f"{parent.place} {_graph_and_step(parent, loop, loop.step)[0]}"


def subgraph_number(parent: Frame, loop: Any) -> str:
    """Empty in the parent's own graph. Graphs with a thread of their own are counted apart."""
    number = _graph_and_step(parent, loop, loop.step)[0]
    return f"t{number}" if isinstance(number, int) else number


def of_saved_superstep(parent_place: str, step: int) -> str:
    """As `of_superstep` names it, for the top-level graph or the first subgraph of a node, before either runs."""
    return digest(parent_place, "0" if parent_place else "", step)[:12]


def is_detached(parent: Frame, loop: Any) -> bool:
    """A graph invoked with a thread of its own starts afresh on resume, at whatever step it has reached."""
    return parent.parent is not None and loop is not parent.loop and not loop.is_nested


def _graph_and_step(parent: Frame, loop: Any, step: int) -> tuple[Any, int]:
    """Which of the graphs that the parent runs this is, and the step within that run of it."""
    if is_detached(parent, loop):
        if loop not in parent.detached_graphs:
            number = parent.number_child("detached", sorted(loop.nodes), loop.input)
            parent.detached_graphs[loop] = (number, step)
        number, first_step = parent.detached_graphs[loop]
        return number, step - first_step
    if parent.parent is None or loop is parent.loop:
        return "", step
    counter = loop.config[keys.CONF].get(keys.CONFIG_KEY_CHECKPOINT_NS, "").split(keys.NS_SEP)[-1]
    return counter if counter.isdigit() else "0", step
