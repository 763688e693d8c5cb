"""A client of the REST API. Tasks and approvals may be given as their dicts or their ids."""

import time
from contextlib import nullcontext

import httpx

from tests.harness import WAIT_SECONDS, wait_for

ENDED = ("succeeded", "failed", "cancelled")


def _id(thing):
    return thing["id"] if isinstance(thing, dict) else thing


def _json(response, status=200):
    __tracebackhide__ = True
    assert response.status_code == status, f"{response.url}: {response.status_code} {response.text[:2000]}"
    return response.json()


def _unwatched(task):
    return nullcontext(lambda: None)


class Api(httpx.Client):
    def __init__(self, url, token, watch=_unwatched):
        """`watch(id)` is a context. It gives a cheap function for that task's status, or None if unknown."""
        super().__init__(
            base_url=f"{url}/api/v1/",
            headers={"Authorization": f"Bearer {token}"},
            timeout=30,
            trust_env=False,
            verify=False,  # Plain HTTP on loopback; loading the certificates costs each client 100 ms.
            limits=httpx.Limits(max_keepalive_connections=0),  # Tests restart the server.
        )
        self.token, self._watch = token, watch

    def submit(self, agent, input, **body):
        return _json(self.post("tasks/", json={"agent": agent, "input": input, **body}), 202)

    def replay(self, task):
        return _json(self.post(f"tasks/{_id(task)}/replay/"), 202)

    def fork(self, task, seq, **body):
        return _json(self.post(f"tasks/{_id(task)}/fork/", json={"seq": seq, **body}), 202)

    def task(self, task):
        return _json(self.get(f"tasks/{_id(task)}/"))

    def until(self, task, *statuses, timeout=WAIT_SECONDS):
        __tracebackhide__ = True
        return self._wait(task, statuses or ENDED, lambda now: now, timeout)

    def pending(self, task, count=1, timeout=WAIT_SECONDS):
        __tracebackhide__ = True

        def approvals(now):
            found = self.all("approvals/", task=now["id"], status="pending")
            return sorted(found, key=_id) if len(found) == count else None

        return self._wait(task, ["waiting"], approvals, timeout)

    def _wait(self, task, statuses, result, timeout):
        __tracebackhide__ = True
        now, asked = {}, time.monotonic()

        def reached():
            nonlocal asked
            # Asking the API at every turn would cost the console as much as running the task.
            if status() not in (None, *statuses, *ENDED) and time.monotonic() < asked + 1:
                return None
            asked = time.monotonic()
            now.update(self.task(task))
            if now["status"] in statuses:
                return result(now)
            assert now["status"] not in ENDED, (
                f"The task ended as {now['status']}, not {' or '.join(statuses)}: "
                f"{now.get('stop_reason')}: {now.get('stop_detail') or now.get('answer')}"
            )

        try:
            with self._watch(_id(task)) as status:
                return wait_for(reached, timeout, f"the task to be {' or '.join(statuses)}")
        except AssertionError as error:
            error.add_note(f"The task: {now}")
            raise

    def decide(self, approval, decision, **body):
        return self.post(f"approvals/{_id(approval)}/decide/", json={"decision": decision, **body})

    def events(self, task):
        return self.all(f"tasks/{_id(task)}/events/")

    def all(self, path, **params):
        """Every page of a list."""
        page = _json(self.get(path, params=params))
        results = page["results"]
        while page["next"]:
            page = _json(self.get(page["next"]))
            results += page["results"]
        return results

    def set_level(self, level, agent=None):
        body = {"level": level, "reason": "A test."} | ({"agent": agent} if agent else {})
        return _json(self.put("level/", json=body))

    def reset_levels(self):
        now = _json(self.get("level/"))
        for agent, level in {None: now["level"], **now["agents"]}.items():
            if level != "L3":
                self.set_level("L3", agent)
