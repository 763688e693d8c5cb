"""What the tests of the server API do over and over."""

from uuid import uuid4

import httpx

from tests.harness import wait_for
from tests.harness.model import call


def new_thread(client, **options):
    return client.threads.create(**options)["thread_id"]


def says(text):
    return {"messages": [{"role": "user", "content": text}]}


def texts(values):
    return [message["content"] for message in values["messages"]]


def data_of(parts, event):
    return [part.data for part in parts if part.event == event]


def until_status(client, run, status):
    def has_it():
        return client.runs.get(run["thread_id"], run["run_id"])["status"] == status

    wait_for(has_it, what=f"the run to be {status}")


def start_held(client, thread, gate, label="held"):
    """Start a run of `steps` that stays in its second node until the file `gate` exists."""
    run = client.runs.create(thread, "steps", input={"log": [label], "until": str(gate)})
    wait_for(lambda: client.threads.get_state(thread)["next"] == ["second"], what="the second node")
    return run


def refund_script(model):
    """Return an order, and a request for which the model asks for its refund until it has a result."""
    order = uuid4().hex[:8]

    def reply(body):
        last = body["messages"][-1]
        return f"Done: {last['content']}" if last["role"] == "tool" else call("refund", order=order)

    return order, model.script(reply)


def read_until(parts, is_last):
    """Take parts from a stream, up to the first that `is_last` accepts."""
    taken = []
    for part in parts:
        taken.append(part)
        if is_last(part):
            return taken
    raise AssertionError(f"The stream ended first: {taken}")


def is_notice(part):
    return part.event == "custom" and part.data.get("type") == "agentops.waiting"


def request(server, method, path, body=None, *, key=None, **headers):
    key = key or server.key
    headers |= {"x-api-key": key} if key else {}
    return httpx.request(method, server.url + path, json=body, headers=headers, timeout=120, trust_env=False)


def on_screen(parts):
    """Return the texts that a chat shows after these `messages-tuple` parts, as the SDKs put them together."""
    shown = {}
    for message, _ in data_of(parts, "messages"):
        if message["type"] == "remove":
            del shown[message["id"]]
        else:
            shown[message["id"]] = shown.get(message["id"], "") + message["content"]
    return [*shown.values()]


def checkpoint_before(client, thread, node):
    history = client.threads.get_history(thread, limit=100)
    return next(state["checkpoint"] for state in reversed(history) if state["next"] == [node])
