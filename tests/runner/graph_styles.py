"""Names of graphs in tests/graphs that do the same thing, written in different ways."""

STYLES = [
    *(
        "agent",
        "tool_node",
        "hand_written",
        "hand_written_async",
        "blocks_the_loop",
        "subgraph",
        "sync_subgraph",
    ),
    *("forgetful_subgraph", "detached_subgraph", "functional", "factory", "managed_factory"),
]

STREAMED = ["agent", "tool_node"]  # The first calls its model from a coroutine, the second from a thread.
UNSTREAMED = ["unstreamed", "unstreamed_sync"]
