"""Graphs for the seams that ordinary agents do not reach. Each hands a whole tool call to a tool that fails once."""

from kit import flaky_lookup, llm, one_node
from langchain_core.runnables import RunnableLambda
from styles import calls, loop_with

_retried = flaky_lookup.with_retry(wait_exponential_jitter=False)
_with_a_spare = RunnableLambda(flaky_lookup.ainvoke).with_fallbacks([flaky_lookup])


async def _retry(state):
    return {"messages": [await _retried.ainvoke(*calls(state))]}


async def _retry_a_batch(state):
    return {"messages": await _retried.abatch(calls(state))}


async def _fall_back(state):
    return {"messages": [await _with_a_spare.ainvoke(*calls(state))]}


async_retry = loop_with(_retry)
batch_retry = loop_with(lambda state: {"messages": _retried.batch(calls(state))})
async_batch_retry = loop_with(_retry_a_batch)
async_fallback = loop_with(_fall_back)
retries_model = one_node(
    lambda state: {"messages": [llm().with_retry(wait_exponential_jitter=False).invoke(state["messages"])]}
)
