import re

from tests.harness import wait_for


def sample_web(stack):
    """Its address, from what `up` printed."""
    return wait_for(lambda: re.search(r"sample web.*(http://\S+)/", stack.web.log_path.read_text()))[1]


def answer(api, task):
    return api.until(task, "succeeded")["answer"]


def why_it_gave_up(api, task):
    ended = api.until(task, "failed")
    assert ended["stop_reason"] == "gave_up", ended["stop_detail"]
    return ended["stop_detail"]
