"""Unreliable services, classing a request, and taking a task to its end."""

import threading
import time
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

from tests.effects.kinds import POST
from tests.effects.services import Handler


@contextmanager
def service_at(port):
    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        server.received, server.answers = {}, {}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def finish(trial, task, answers=()):
    """Approve everything, and return what the task said with the kinds of its approvals."""
    task, approvals = trial.approve_all(task, answers)
    return trial.said(task), [each["kind"] for each in approvals]


def let_posts_run(trial):
    trial.decide(trial.submit("by_requests"), "reject")
    trial.classes(**{POST: "write"})


def drops(trial, times, seconds=0):
    def answer(handler, request):
        handler.close_connection = True
        return handler.whole(b"done") if len(trial.received()) > times else time.sleep(seconds)

    return answer
