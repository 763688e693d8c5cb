"""Chooses what a run gives its graph: the task's input, a fork's edit, or None, which resumes."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import NULL_TASK_ID
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.pregel import Pregel
from langgraph.types import Command

from ..protocol.attachments import references_in
from .breakpoints import route_anew
from .loops import shielded
from .run import Run
from .storage.checkpoints import Checkpointer
from .storage.history import with_history


class CheckpointMissing(Exception):
    pass


async def graph_input(run: Run, graph: Pregel, checkpointer: Checkpointer, config: RunnableConfig) -> Any:
    if references_in((run.start.input, run.start.state_edit, run.answers)):
        whole = run.attachments.with_contents((run.start, run.answers))
        run.start, run.answers = await shielded(run.launch(whole))
    start = run.start
    if start.first_of_thread and start.first_run and not start.checkpoint:
        return start.input
    saved = await checkpointer.aget_tuple(config)
    last_task: Any = saved.metadata.get("task") if saved else None
    if last_task == str(run.about.task_id):
        if not await route_anew(run, graph, config):
            checkpointer.newest = saved
        return None
    if start.checkpoint:
        return await _from_originals_checkpoint(run, graph, config, saved)
    if start.first_of_thread:
        return start.input
    messages = None
    if saved and "messages" in graph.channels:
        # As of the checkpoint itself: new input discards the writes of a step that did not finish.
        messages = (await graph.aget_state(saved.config)).values.get("messages")
    return await with_history(run, messages, last_task)


async def _from_originals_checkpoint(
    run: Run, graph: Pregel, config: RunnableConfig, saved: CheckpointTuple | None
) -> Any:
    """Return the input of a replay or fork that has written no checkpoint of its own yet."""
    if saved is None or saved.checkpoint["id"] != run.start.checkpoint:
        raise CheckpointMissing("The original's checkpoints have been deleted.")
    edit = run.start.state_edit
    if edit is None or any(writer == NULL_TASK_ID for writer, *_ in saved.pending_writes or ()):
        return None
    if not edit.as_node:
        return Command(update=edit.in_order or edit.update)
    await graph.aupdate_state(config, edit.update, as_node=edit.as_node)
    return None
