"""Replaces the counters that LangGraph keeps per node with ones kept per frame.

In stock LangGraph, the tools of one node share a count of interrupts and of subgraphs. Then answering one call from
the ledger, or two threads changing places, would give a sub-agent another's checkpoint or answer.
"""

from contextvars import ContextVar
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import CONF, CONFIG_KEY_SCRATCHPAD
from langgraph._internal._scratchpad import PregelScratchpad
from langgraph.types import PregelExecutableTask

from ..protocol.keys import SUBGRAPHS_PER_CALL
from .frames import require_frame

# The nodes and the input of the graph whose loop is being made.
starting_graph: ContextVar[tuple[list[str], Any]] = ContextVar("agentops_starting_graph")


def _next_question() -> int:
    frame = require_frame()
    frame.container = True
    frame.interrupts += 1
    return frame.interrupts - 1


def _next_subgraph() -> int:
    """The number ends the subgraph's checkpoint namespace, so each tool call gets a range of its own."""
    frame = require_frame()
    frame.container = True
    shared, frame.keeps_memory = frame.keeps_memory or frame.target is None, False
    return frame.number_child("subgraph", *starting_graph.get()) + (
        0 if shared else int(frame.place[:12], 16) * SUBGRAPHS_PER_CALL
    )


class _FrameScratchpad(PregelScratchpad):
    @property
    def resume(self) -> list[Any]:
        """Answers come from the ledger, so a task always goes on with `None` as its input."""
        return require_frame().answers()

    @resume.setter
    def resume(self, stored: list[Any]) -> None:
        pass


def with_scratchpad(config: RunnableConfig, task: PregelExecutableTask) -> RunnableConfig:
    stock = task.config[CONF][CONFIG_KEY_SCRATCHPAD]
    scratchpad = _FrameScratchpad(
        step=stock.step,
        stop=stock.stop,
        call_counter=stock.call_counter,
        interrupt_counter=_next_question,
        get_null_resume=lambda consume: None,
        resume=[],
        subgraph_counter=_next_subgraph,
    )
    return {**config, CONF: {**config[CONF], CONFIG_KEY_SCRATCHPAD: scratchpad}}
