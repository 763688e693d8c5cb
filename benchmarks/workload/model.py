"""A model server with no state. The request is JSON that says how it should behave."""

import json
import sys

from tests.harness.model import Reply, ScriptedModel, call

ANSWER = "I looked at all three pages, and the order is on its way to you now. " * 2


class Model(ScriptedModel):
    def next_reply(self, body):
        wish = json.loads(body["messages"][0]["content"])
        results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
        if wish.get("refund"):
            return Reply(results[0]) if results else call("refund", key="a")
        reply = Reply(ANSWER, delay=wish.get("latency", 0))
        if len(results) < wish.get("reads", 3):
            reply.text, reply.calls = "", [call("lookup", page=len(results), size=wish.get("size", 40))]
        return reply


if __name__ == "__main__":
    print(json.dumps(Model().env), flush=True)
    sys.stdin.read()
