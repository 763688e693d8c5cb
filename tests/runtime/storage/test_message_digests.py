from unittest.mock import Mock

import pytest
from django.db import connection
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.base import empty_checkpoint

from console.runtime.storage.checkpoints import Checkpoints, stock_saver
from console.runtime.storage.serializer import Serializer


def test_a_checkpoint_that_cannot_be_stored_takes_no_message_from_the_next(db):
    connection.ensure_connection()

    run = Mock(serializer=Serializer(), enqueue=lambda write: write(Mock()))
    run.task.thread_id = "t"
    saver, config = Checkpoints(run), {"configurable": {"thread_id": "t", "checkpoint_ns": ""}}
    messages = [HumanMessage(str(n)) for n in range(10)]

    def put(**values):
        versions = dict.fromkeys(values, "1")
        checkpoint = empty_checkpoint() | {"channel_values": values, "channel_versions": versions}
        return saver.put(config, checkpoint, {}, versions)

    with pytest.raises(TypeError):
        put(messages=messages, client=object())
    saved = stock_saver(run.serializer).get_tuple(put(messages=messages))
    assert saved.checkpoint["channel_values"]["messages"] == messages
