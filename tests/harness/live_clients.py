"""Clients of the sockets and of SSE, and tasks to follow with them."""

import json
import threading
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass

from websockets.sync.client import connect

from tests.harness.model import Raw, chunk


def open_socket(stack, path, *, token=None, session=None, url=None, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    headers |= {"Cookie": f"sessionid={session}"} if session else {}
    address = f"{(url or stack.url).replace('http', 'ws', 1)}/ws/{path}"
    # The client sends no pings of its own, as a browser does not.
    return connect(address, additional_headers=headers, proxy=None, ping_interval=None, **options)


def task_socket(stack, task, after=0, **options):
    return open_socket(stack, f"tasks/{task['id']}/?after={after}", token=stack.tokens["viewer"], **options)


def console_socket(stack, role="viewer"):
    return open_socket(stack, "console/", token=stack.tokens[role])


def frames(socket, timeout=150):
    deadline = time.monotonic() + timeout
    while True:
        yield json.loads(socket.recv(max(deadline - time.monotonic(), 0)))


def until(source, wanted):
    """What `source` gives, up to the first frame of that kind, or for which `wanted` is true."""
    seen = []
    for frame in source:
        seen.append(frame)
        if wanted(frame) if callable(wanted) else frame["kind"] == wanted:
            return seen
    raise AssertionError(f"It ended without {wanted}. The last frames: {seen[-3:]}")


def events(seen):
    return [frame for frame in seen if "seq" in frame]


@contextmanager
def stream(api, task, query="", **headers):
    """An SSE stream, as frames like a socket's."""
    with api.stream("GET", f"tasks/{task['id']}/stream/{query}", headers=headers) as response:
        assert response.status_code == 200, response.read()
        assert response.headers["Content-Type"] == "text/event-stream"
        yield _parse(response.iter_lines())


def _parse(lines):
    fields, deadline = {}, time.monotonic() + 90
    for line in lines:
        assert time.monotonic() < deadline, "The stream goes on and on."
        if line == ": ping":
            yield {"kind": "ping"}
        elif line and not line.startswith(":"):
            name, _, value = line.partition(": ")
            fields[name] = value
        elif not line and fields:
            data = json.loads(fields["data"])
            if "id" in fields:
                assert (fields["id"], fields["event"]) == (str(data["seq"]), data["kind"])
            yield data if "id" in fields else {"kind": fields["event"], "data": data}
            fields = {}


def quiet_task(stack):
    """A manual task: it has one event, and gets no more until somebody acts."""
    api = stack.api()
    api.set_level("L1", "agent")
    task = api.submit("agent", "Where is my order?")
    api.set_level("L3", "agent")
    return task


def run_in(stack, code):
    """Runs Python in a process of the stack's own, and returns what it prints."""
    done = stack.manage("shell", "--verbosity", "0", "--command", code)
    assert done.returncode == 0, done.stderr
    return done.stdout


@dataclass
class Person:
    name: str
    token: str
    session: str


def new_viewers(stack, count):
    names = [f"viewer-{uuid.uuid4().hex[:8]}" for _ in range(count)]
    code = f"""
from django.test import Client
from console.queries.access import SYSTEM
from console.actions.accounts.tokens import issue_token
from console.actions.accounts.users import ensure_user
for name in {names}:
    user, browser = ensure_user(name, "viewer", actor=SYSTEM), Client()
    browser.force_login(user)
    print(name, issue_token(user, actor=SYSTEM)[1], browser.session.session_key)
"""
    return [Person(*line.split()) for line in run_in(stack, code).splitlines()]


class SlowAnswer:
    """A script for the model, whose answer begins on `begin` and ends on `finish`."""

    WORDS = ["It ", "is\n\n", "on its\u2028", "way."]

    def __init__(self, model):
        self.begin, self.finish = threading.Event(), threading.Event()
        model.holds += [self.begin, self.finish]
        self.prompt = model.script(Raw(self._chunks()))

    def _chunks(self):
        self.begin.wait()
        yield chunk({"role": "assistant", "content": self.WORDS[0]})
        self.finish.wait()
        yield from (chunk({"content": word}) for word in self.WORDS[1:])
        yield chunk({}, finish_reason="stop")
        yield "data: [DONE]\n\n"

    def follow(self, source):
        """Every frame to the task's end. The model is let go on only when its first word has arrived."""
        seen = until(source, "model.started")
        self.begin.set()
        seen += until(source, "delta")
        assert seen[-1]["data"]["text"] == self.WORDS[0]
        self.finish.set()
        return seen + until(source, "task.succeeded")
