"""Any order of what people, workers and crashes do, through the actions, against a model of the promises."""

from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from console.actions.agents.levels import set_level
from console.actions.approvals.decisions import decide, expire_approvals
from console.actions.ledger import tool_calls
from console.actions.tasks import controls, leases
from console.actions.tasks.submissions import submit_task
from console.errors import Conflict
from console.models import Agent, Approval, Call, Task
from console.policy.lifecycle import ENDED, Status, Stop
from console.protocol.values import digest
from tests.harness.leases import claim_next, holding
from tests.harness.seeded import SEEDED

RISKS = {"lookup": "read", "note": "write", "keyed_note": "write", "refund": "risky", "wipe": "forbidden"}
REPEATABLE = ("lookup", "keyed_note")
DEFINITION = tool_calls.ToolDefinition("", {"type": "object", "properties": {"amount": {"type": "integer"}}})
plans = st.lists(st.sampled_from(["refund", "note", *RISKS]), min_size=1, max_size=2)
picks = st.integers(0, 5)
decisions = st.sampled_from(["approve", "edit", "reject", "respond"])
rulings = st.lists(st.tuples(picks, decisions, st.sampled_from([1, 3, 0])), min_size=1, max_size=3)


@dataclass
class Intended:
    """One call of a task's plan, and what people have said about it."""

    tool: str
    args: dict
    approved: bool = False
    closed: bool = False  # Rejected, answered by a person, or recorded as done.
    may_start: int = 1


@dataclass
class Run:
    """A worker's pass through a plan, which like a node starts from the top each time."""

    lease: leases.Lease
    position: int = 0
    in_flight: Call | None = None


@dataclass
class Expected:
    plan: list[Intended]
    end: str | None = None


def among(items, pick):
    return items[pick % len(items)]


class Console(RuleBasedStateMachine):
    def __init__(self, actor, seen):
        super().__init__()
        self.actor, self.seen = actor, seen
        self.undo = ExitStack()
        self.undo.enter_context(transaction.atomic())
        self.undo.callback(transaction.set_rollback, True)
        self.levels = {None: "L3", "clerk": "L3"}
        self.tasks, self.runs, self.zombies = {}, [], []

    def teardown(self):
        self.undo.close()

    @property
    def level(self):
        return min(self.levels.values())

    @initialize(rest=plans, rulings=rulings)
    def open_in_mid_flight(self, rest, rulings):
        """Random steps from an empty console seldom get as far as an approval."""
        for first in ("refund", "refund", "note"):
            self.submit([first, *rest], follow_up=False)
            self.work(pick=0, steps=1, claim=True)
        self.crash(pick=0)
        self.decide(rulings)

    @rule(plan=plans, follow_up=st.booleans())
    def submit(self, plan, follow_up):
        thread = Task.objects.values_list("thread", flat=True).first() if follow_up else None
        task = submit_task("clerk", "Go.", actor=self.actor, thread_id=thread)
        assert task.status == ("manual" if self.level == "L1" else "queued")
        self.tasks[task.pk] = Expected([Intended(tool, {"amount": n}) for n, tool in enumerate(plan)])

    @rule(pick=picks, steps=st.integers(1, 5), claim=st.booleans())
    def work(self, pick, steps, claim):
        if (claim or not self.runs) and (task := claim_next("worker")):
            assert self.level != "L1"
            assert not task.approvals.pending().exists()
            assert not task.thread.tasks.filter(number__lt=task.number).exclude(status__in=ENDED).exists()
            self.runs.insert(pick := 0, Run(leases.lease_of(task)))
        run = among(self.runs, pick) if self.runs else None
        for _ in range(steps):
            if run in self.runs:
                self._step(run)

    def _step(self, run):
        expected = self.tasks[run.lease.task_id]
        with holding(run.lease) as task:
            if run.position == len(expected.plan):
                expected.end = expected.end or "succeeded"
                return self._release(run, task, Stop(Status.SUCCEEDED))
            intended = expected.plan[run.position]
            if run.in_flight:
                tool_calls.finish(task, run.in_flight, b"", "done")
                intended.closed, run.in_flight, run.position = True, None, run.position + 1
                return
            args = {"amount": run.position}
            draft = Call(
                key=str(run.position),
                kind="tool",
                name=intended.tool,
                args=args,
                digest=digest(intended.tool, args),
            )
            admission = tool_calls.begin(task, draft, DEFINITION, inside_action=False)
            if admission.stop:
                self._release(run, task, admission.stop)
            elif admission.call.status == Call.Status.STARTED:
                assert (expected.end, task.status) == (None, "running")
                self._perform(intended, admission.call)
                run.in_flight = admission.call
            else:
                assert intended.closed or intended.tool == "wipe"
                run.position += 1

    def _perform(self, intended, call):
        assert self.level != "L1"
        assert intended.tool != "wipe"
        assert not intended.closed
        assert (
            intended.approved
            or intended.tool == "lookup"
            or (intended.tool != "refund" and self.level == "L3")
        )
        assert call.args_in_force == intended.args
        assert intended.may_start > 0 or intended.tool in REPEATABLE
        intended.may_start -= 1
        self.seen[f"{intended.tool} ran"] += 1

    def _release(self, run, task, stop):
        leases.release(task, stop)
        self.runs.remove(run)

    @precondition(lambda self: self.runs)
    @rule(pick=picks)
    def crash(self, pick):
        run = among(self.runs, pick)
        self.runs.remove(run)
        self.zombies.append(run)
        stored = Task.objects.filter(pk=run.lease.task_id)
        stored.update(lease_until=timezone.now() - timedelta(seconds=1))
        leases.reclaim_expired()
        task, expected = stored.get(), self.tasks[run.lease.task_id]
        if task.stop_reason == "worker_lost":
            assert sum(each.lease.task_id == task.pk for each in self.zombies) >= 3
            expected.end = "failed"
        if run.in_flight and run.in_flight.name not in REPEATABLE:
            assert task.approvals.pending().get(call=run.in_flight).kind == "in_doubt"

    @rule(rulings=rulings)
    def decide(self, rulings):
        for pick, decision, steps in rulings:
            if approvals := [*Approval.objects.pending()]:
                self._decide(among(approvals, pick), decision, 100 + pick)
                self.work(pick=0, steps=steps, claim=steps > 0)

    def _decide(self, approval, decision, amount):
        decision = decision if decision in approval.decisions else "approve"
        decision = decision if decision in approval.decisions else "reject"  # Its task has ended.
        intended = self._intended(approval)
        assert approval.args == intended.args
        args = {"amount": amount} if decision == "edit" else None
        decide(approval.pk, decision, actor=self.actor, args=args, message="Because.")
        self.seen[f"{approval.kind} decided"] += 1
        if decision in ("approve", "edit"):
            intended.approved, intended.args = True, args or intended.args
            intended.may_start += approval.kind == "in_doubt"
        else:
            intended.closed = True

    @rule(pick=picks)
    def decide_too_late(self, pick):
        if approvals := [*Approval.objects.exclude(status="pending")]:
            with pytest.raises(Conflict):
                decide(among(approvals, pick).pk, "approve", actor=self.actor)

    @rule(pick=picks)
    def expire(self, pick):
        if approvals := [*Approval.objects.pending()]:
            approval = among(approvals, pick)
            Approval.objects.filter(pk=approval.pk).exclude(expires_at=None).update(expires_at=timezone.now())
            expire_approvals()
            approval.refresh_from_db()
            assert approval.status == ("pending" if approval.kind == "in_doubt" else "expired")
            self._intended(approval).closed |= approval.status == "expired"
            self.seen[f"{approval.kind} {approval.status}"] += 1

    def _intended(self, approval):
        return self.tasks[approval.task_id].plan[int(approval.call.key)]

    @rule(level=st.sampled_from(["L3", "L2", "L1"]), agent=st.sampled_from([None, "clerk"]))
    def change_level(self, level, agent):
        pending = [*Approval.objects.pending()]
        set_level(level, "A test.", actor=self.actor, agent_name=agent)
        self.levels[agent] = level
        assert [*Approval.objects.pending()] == pending

    @rule(pick=picks)
    def cancel(self, pick):
        task_id = among([*self.tasks], pick)
        if self.tasks[task_id].end:
            with pytest.raises(Conflict):
                controls.cancel_task(task_id, actor=self.actor)
        else:
            controls.cancel_task(task_id, actor=self.actor)
            self.tasks[task_id].end = "cancelled"

    @rule(
        pick=picks,
        action=st.sampled_from([controls.pause_task, controls.resume_task, controls.hand_back_task]),
    )
    def steer(self, pick, action):
        with suppress(Conflict):
            action(among([*self.tasks], pick), actor=self.actor)

    @invariant()
    def a_worker_that_lost_its_lease_can_write_nothing(self):
        for zombie in self.zombies[-2:]:
            with holding(zombie.lease) as task:
                assert task is None
            assert leases.find_lost([zombie.lease]) == [zombie.lease]
            assert leases.renew([zombie.lease]) == []

    @invariant()
    def every_task_has_ended_as_expected_or_somebody_will_move_it(self):
        asking = set(Approval.objects.pending().values_list("task", flat=True))
        rows = Task.objects.values_list("pk", "status", "stop_reason", "lease_until")
        assert {row[0] for row in rows} == set(self.tasks)
        for task_id, status, reason, lease in rows:
            assert (status if status in ENDED else None) == self.tasks[task_id].end
            assert (lease is not None) == any(run.lease.task_id == task_id for run in self.runs)
            assert status != "waiting" or task_id in asking
            assert status != "queued" or task_id not in asking
            assert status != "held" or reason == "paused" or self.level == "L1"


def test_the_promises_hold_in_any_order_of_events(operator):
    agent = Agent.objects.create(name="clerk", approval_expiry=3600)
    for name, risk in RISKS.items():
        agent.rules.create(name=name, risk=risk, idempotent=name == "keyed_note")
    seen = Counter()
    run_state_machine_as_test(
        lambda: Console(operator, seen), settings=settings(SEEDED, max_examples=25, stateful_step_count=20)
    )
    # Or else the machine passed by never getting anywhere.
    assert seen.keys() >= {"refund ran", "action decided", "in_doubt decided"}
