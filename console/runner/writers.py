"""The two ways in which a node's code writes without returning: to the stream, and straight to the state."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import CONF, CONFIG_KEY_CHECKPOINT_NS, CONFIG_KEY_RUNTIME, CONFIG_KEY_SEND

from ..protocol.messages import CustomEvent
from ..protocol.values import digest, json_size, to_masked_json
from .client_stream import namespace_of
from .frames import Frame, current

MAX_EVENT_BYTES = 100_000


def with_writers(config: RunnableConfig, node: Frame) -> RunnableConfig:
    def send(writes: Any) -> None:
        node.send(writes := list(writes))
        for frame in (current.get() or node).ancestors():
            if frame is node or not frame.call:
                break
            frame.sent += writes  # If the ledger answers the call, it has to make these again.

    def write_event(data: Any) -> None:
        data = whole = to_masked_json(data)
        run = node.run
        if (size := json_size(data)) > MAX_EVENT_BYTES:
            data = f"[An event of {size:,} bytes is not shown. The limit is {MAX_EVENT_BYTES:,}.]"
        if run.written and run.written[name := (node.place, digest(data))]:  # The node runs again.
            run.written[name] -= 1
        else:
            run.notify(CustomEvent(node.node, node.place, data))
            if run.stream:
                run.stream.write_mode("custom", namespace_of(config[CONF][CONFIG_KEY_CHECKPOINT_NS]), whole)

    own = {CONFIG_KEY_SEND: send}
    # A node that streams a subgraph in this mode reads the events itself.
    if not (node.loop.stream and "custom" in node.loop.stream.modes):
        own[CONFIG_KEY_RUNTIME] = config[CONF][CONFIG_KEY_RUNTIME].override(stream_writer=write_event)
    return {**config, CONF: {**config[CONF], **own}}
