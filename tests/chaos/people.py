"""Those who use the console while it is under fire: a requester, an operator, and the model's script."""

import json
import random
import re
import threading
import time
from contextlib import suppress

import httpx
import psycopg

from tests.chaos.holds import Holds
from tests.harness import wait_for
from tests.harness.model import Reply, call

AGENTS = ("prebuilt", "delegating", "one_node", "streaming", "functional", "plain_http")
UNDER_WAY = 20  # Fewer than one worker takes, so that a survivor has room for the other's tasks.
SETTLE_SECONDS = 2


def persist(api, method, path, **request):
    """Send the request until the console answers it, as a client with retries would."""

    def answered():
        with suppress(httpx.TransportError):
            response = api.request(method, path, **request)
            return response.status_code < 500 and response.status_code != 429 and [response]

    return wait_for(answered, 180, f"an answer to {method} {path}")[0]


def plan(seed, number):
    """The task's turns, each a list of (tool, key)."""
    dice = random.Random(f"{seed}:{number}")
    turns = [
        dice.choices(["lookup", "note", "refund", "wipe"], [4, 10, 5, 1], k=dice.randint(1, 2))
        for _ in range(dice.randint(1, 2))
    ]
    return [[(name, f"{number}.{t}.{c}") for c, name in enumerate(turn)] for t, turn in enumerate(turns)]


def _arguments(approval):
    """A tool's, or those that a request has in its body."""
    return approval["args"].get("body", approval["args"])


class Script:
    def __init__(self, model, seed):
        self.seed, self.marker = seed, model.script(self._reply)
        self.answering, self.holds = threading.Event(), Holds()
        self.answering.set()

    def _reply(self, body):
        turns = plan(self.seed, int(body["messages"][0]["content"].split()[-1]))
        turn = sum(message["role"] == "assistant" for message in body["messages"])
        if turn == len(turns):
            return "Done."
        # Like a real model, it never gives the same arguments twice, so they cannot be what stops a repeat.
        calls = [call(name, key=key, amount=random.randrange(2, 10**9)) for name, key in turns[turn]]
        if action := next((each for each in calls if each.name in ("note", "refund")), None):
            self.holds.wait(body.address, **json.loads(action.arguments))
        return Reply(calls=calls, hold=self.answering, delay=random.uniform(0.05, 0.3))


class Requester:
    def __init__(self, stack, marker):
        self.stack, self.api, self.marker = stack, stack.api("requester"), marker
        self.accepted = []  # Task ids, by number.

    def work(self, stop):
        while not stop.wait(0.25):
            with suppress(psycopg.OperationalError):
                for _ in range(min(UNDER_WAY - self.under_way(), 5)):
                    self._submit(len(self.accepted))

    def under_way(self):
        return self.stack.query("SELECT count(*) FROM console_task WHERE status IN ('queued', 'running')")[0][
            0
        ]

    def _submit(self, number):
        body = {"agent": AGENTS[number % len(AGENTS)], "input": f"{self.marker} {number}"}
        response = persist(self.api, "POST", "tasks/", json=body, headers={"Idempotency-Key": str(number)})
        assert response.status_code == 202, response.text
        self.accepted.append(response.json()["id"])


class Operator:
    def __init__(self, stack, journal, seed):
        self.api, self.journal, self.seed = stack.api(), journal, seed
        self.level = "L3"
        self.doubts = {}  # When each approval was first seen.
        self.repeats = 0  # Approvals that asked for an action which they listed as done.
        self.all_awake, self.at_desk = threading.Event(), threading.Event()
        self.all_awake.set()
        self.at_desk.set()

    def work(self, stop):
        while not stop.wait(0.5):
            for approval in self.approvals_to_decide() if self.at_desk.is_set() else ():
                if not self.at_desk.is_set():
                    break
                if approval["kind"] == "in_doubt":
                    self._look_into(approval)
                else:
                    self._decide(approval)

    def approvals_to_decide(self):
        approvals = self.get("approvals/", status="pending")
        return [
            approval
            for approval in approvals
            if approval["kind"] == "in_doubt" or self._choice(approval) != "leave"
        ]

    def keys_in_doubt(self):
        return {_arguments(each)["key"] for each in self.approvals_to_decide() if each["kind"] == "in_doubt"}

    def keys_to_approve(self, tasks):
        """Of the actions of those tasks that wait for nothing but approvals which this operator will grant."""
        pending = self.get("approvals/", status="pending")
        for task in tasks:
            own = [each for each in pending if each["task"] == task]
            if all(each["kind"] != "in_doubt" and self._choice(each) in ("approve", "edit") for each in own):
                yield from (_arguments(each)["key"] for each in own)

    def get(self, path, **params):
        page = {"next": str(httpx.URL(path, params=params | {"limit": 1000}))}
        results = []
        while page["next"]:
            page = persist(self.api, "GET", page["next"]).json()
            results += page["results"]
        return results

    def set_level(self, level):
        if level > self.level:
            self.journal.write("level", level)
        response = persist(self.api, "PUT", "level/", json={"level": level, "reason": "Chaos."})
        assert response.status_code == 200, response.text
        if level < self.level:
            self.journal.write("level", level)
        self.level = level

    def hand_back(self):
        for task in self.get("tasks/", status="manual"):
            persist(self.api, "POST", f"tasks/{task['id']}/hand-back/")

    def _choice(self, approval):
        dice = random.Random(f"{self.seed}:{_arguments(approval)['key']}")
        choice = dice.choices(["approve", "edit", "reject", "leave"], [70, 12, 15, 3])[0]
        return "approve" if choice == "edit" and "body" in approval["args"] else choice

    def _decide(self, approval):
        decision, args = self._choice(approval), _arguments(approval)
        # The operator knows only what the approval says, so an approval that hides a repeat gets it approved.
        if re.search(
            rf'Already performed: .*key(=|": )"{re.escape(args["key"])}"',
            approval["reason"].partition("Refused")[0],
        ):
            self.repeats += 1
            return self._send(approval, "respond", message="That is done already.")
        if decision == "reject":
            self.journal.write("rejected", args["key"])
            return self._send(approval, decision)
        args = args | {"amount": 1} if decision == "edit" else args
        self.journal.write("allowed", **args)
        self._send(approval, decision, args=args if decision == "edit" else approval["args"])

    def _look_into(self, approval):
        # A frozen worker finishes its action when it wakes, so until then nobody can say that it did not happen.
        if not self.all_awake.is_set():
            self.doubts[approval["id"]] = None
            return
        seen = self.doubts[approval["id"]] = self.doubts.get(approval["id"]) or time.monotonic()
        if time.monotonic() - seen < SETTLE_SECONDS:
            return
        if self.journal.happened(_arguments(approval)["key"]):
            return self._send(approval, "respond")
        self.journal.write("again", **_arguments(approval))
        self._send(approval, "approve")

    def _send(self, approval, decision, **body):
        response = persist(
            self.api, "POST", f"approvals/{approval['id']}/decide/", json={"decision": decision, **body}
        )
        assert response.status_code in (200, 409), response.text  # 409: the answer to a first try was lost.
