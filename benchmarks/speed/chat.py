"""A turn of a conversation through the stock SDK, as a chat front end makes it."""

import json
import re
import time

from langgraph_sdk import get_sync_client

from benchmarks.speed.parties import TIMEOUT
from benchmarks.workload.model import ANSWER

TOKENS = re.findall(r"\S+\s*", ANSWER)


def connect(url, key=None):
    return get_sync_client(url=url, api_key=key, timeout=TIMEOUT)


def stream_run(client, thread, **wish):
    """Seconds from the request to the first token. It fails unless every token and the answer arrive."""
    input = {"messages": [{"role": "user", "content": json.dumps(wish)}]}
    tokens, state, first, began = [], None, None, time.monotonic()
    for part in client.runs.stream(thread, "agent", input=input, stream_mode=["messages-tuple", "values"]):
        assert part.event != "error", part.data
        if part.event == "values":
            state = part.data
        elif part.event == "messages" and part.data[0]["content"] and "tool_call_id" not in part.data[0]:
            first = first or time.monotonic()
            tokens.append(part.data[0]["content"])
    assert tokens == TOKENS, f"The stream had other tokens than the model sent: {tokens}"
    assert state["messages"][-1]["content"] == ANSWER, f"The answer differs: {state['messages'][-1]}"
    return first - began
