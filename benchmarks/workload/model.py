"""A model server with no state. The newest user message is JSON that says how it should behave.

`reads` calls of `lookup` come first, one in each reply, with `size` and `kind` as arguments. Or `refunds` calls of
`refund`, all in one reply. `latency` is the seconds before a reply, and `pace` those after each streamed chunk.
"""

import json
import sys
import time

from tests.harness.model import Raw, Reply, ScriptedModel, call
from tests.harness.wire_formats import OpenAIChat

ANSWER = "I looked at all three pages, and the order is on its way to you now. " * 2


class Model(ScriptedModel):
    def next_reply(self, body):
        messages = body["messages"]
        asked = max(index for index, message in enumerate(messages) if message["role"] == "user")
        request = messages[asked]["content"]
        wish = json.loads(request if isinstance(request, str) else request[0]["text"])
        results = [message["content"] for message in messages[asked:] if message["role"] == "tool"]
        if refunds := wish.get("refunds"):
            return Reply(results[0]) if results else [call("refund", key=str(key)) for key in range(refunds)]
        reply = Reply(ANSWER, delay=wish.get("latency", 0))
        if len(results) < wish.get("reads", 3):
            arguments = {"size": 40} | {name: wish[name] for name in ("size", "kind") if name in wish}
            reply.text, reply.calls = "", [call("lookup", page=len(results), **arguments)]
        if wish.get("pace") and body.get("stream"):
            return Raw(_paced(OpenAIChat(body, reply).stream(), wish["pace"]))
        return reply


def _paced(chunks, seconds):
    yield next(chunks)  # It has no text, and the first token comes with it.
    for chunk in chunks:
        yield chunk
        time.sleep(seconds)


if __name__ == "__main__":
    print(json.dumps(Model().env), flush=True)
    sys.stdin.read()
