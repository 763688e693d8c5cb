"""Chooses what a run gives its graph: the task's input, a fork's edit, a client's command, or None, which resumes."""

from dataclasses import replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import NULL_TASK_ID
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.pregel import Pregel
from langgraph.types import Command, Send

from ..protocol.attachments import references_in
from ..protocol.large_values import values_in
from ..protocol.values import as_list
from .breakpoints import route_anew
from .loops import shielded
from .run import Run
from .storage.checkpoints import Checkpointer
from .storage.history import with_history


class CheckpointMissing(Exception):
    pass


async def graph_input(
    run: Run, graph: Pregel, checkpointer: Checkpointer, config: RunnableConfig
) -> tuple[Any, RunnableConfig]:
    """Return the input, and the config with the address of the checkpoint to start from."""
    given = (run.start.input, run.start.state_edit, run.start.command, run.answers, run.edits)
    if references_in(given) or values_in(given):
        await shielded(run.launch(_put_contents_back(run)))
    start = run.start
    has_input = start.client is None or start.client.has_input
    if start.first_of_thread and start.first_run and not start.checkpoint:
        return start.input if has_input else as_command(start.command), config
    saved = await checkpointer.aget_tuple(config)
    if _writer_of(saved) == str(run.about.task_id):
        if not await route_anew(run, graph, config):
            checkpointer.newest = saved
        return None, config
    address = start.client.checkpoint if start.client else {}
    if address and (saved is None or address["checkpoint_id"] != saved.checkpoint["id"]):
        config = {**config, "configurable": config["configurable"] | address}
        if (saved := await checkpointer.aget_tuple(config)) is None:
            raise CheckpointMissing("The checkpoint to start from has been deleted.")
    if not has_input:
        return as_command(start.command), config
    if start.checkpoint:
        return await _from_originals_checkpoint(run, graph, config, saved), config
    if start.first_of_thread:
        return start.input, config
    messages = None
    if saved and "messages" in graph.channels:
        # As of the checkpoint itself: new input discards the writes of a step that did not finish.
        messages = (await graph.aget_state(saved.config)).values.get("messages")
    return await with_history(run, messages, _writer_of(saved)), config


async def _put_contents_back(run: Run) -> None:
    """An input refers only to files. If it has a preview, someone has typed that text."""
    input = await run.attachments.with_contents(run.start.input)
    rest = (replace(run.start, input=None), run.answers, run.edits)
    start, run.answers, run.edits = await run.with_contents(rest)
    run.start = replace(start, input=input)


def as_command(given: dict[str, Any]) -> Command[Any] | None:
    """Build a client's `update` and `goto` from their JSON."""
    if not given:
        return None
    update, goto = given.get("update"), as_list(given.get("goto") or [])
    return Command(
        update=[*map(tuple, update)] if isinstance(update, list) else update,
        goto=[one if isinstance(one, str) else Send(one["node"], one.get("input")) for one in goto],
    )


def _writer_of(saved: CheckpointTuple | None) -> Any:
    return saved.metadata.get("task") if saved else None


async def _from_originals_checkpoint(
    run: Run, graph: Pregel, config: RunnableConfig, saved: CheckpointTuple | None
) -> Any:
    """Return the input of a replay or fork that has written no checkpoint of its own yet."""
    if saved is None or saved.checkpoint["id"] != run.start.checkpoint:
        raise CheckpointMissing("The original's checkpoints have been deleted.")
    edit = run.start.state_edit
    if any(writer == NULL_TASK_ID for writer, *_ in saved.pending_writes or ()):
        return None
    if edit is None:  # A checkpoint that a client's command has forked holds the command's writes.
        return None if saved.metadata.get("source") == "fork" else as_command(run.start.command)
    if not edit.as_node:
        return Command(update=edit.in_order or edit.update)
    await graph.aupdate_state(config, edit.update, as_node=edit.as_node)
    return None
