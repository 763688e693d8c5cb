"""The worker stores a checkpoint's values without building them, in the very form of LangGraph's own savers."""

import enum
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from console.protocol.records import Blob
from console.worker.storage.opaque import OpaqueSerializer, unpack_checkpoint

STOCK = JsonPlusSerializer(allowed_msgpack_modules=[(__name__, "Colour")])


class Colour(enum.Enum):
    RED = "red"


LEAVES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False),
    st.text(),
    st.binary(),
    st.sampled_from([Colour.RED, AIMessage("hi"), datetime(2026, 1, 1, tzinfo=UTC), {1, 2}]),
)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.integers(0, 9), inner)
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(st.text(), VALUES, max_size=4))
def test_a_sqlite_checkpoint_reads_the_same_whichever_of_the_two_wrote_it(values):
    checkpoint = empty_checkpoint() | {"channel_values": values}
    blobs = {name: Blob(*STOCK.dumps_typed(value)) for name, value in values.items() if value is not None}
    ours = OpaqueSerializer().dumps_typed(checkpoint | {"channel_values": values | blobs})
    assert STOCK.loads_typed(ours) == checkpoint

    read = unpack_checkpoint(STOCK.dumps_typed(checkpoint)[1])
    rebuilt = {
        name: STOCK.loads_typed((blob.type, blob.data)) for name, blob in read["channel_values"].items()
    }
    assert read | {"channel_values": rebuilt} == checkpoint
