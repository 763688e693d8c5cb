"""The worker's side of the gate for model calls: answer from the ledger, or reserve, retry and settle."""

import asyncio
import random
import time
from dataclasses import dataclass

from console import vault
from console.actions import wakeups
from console.actions.ledger import model_calls
from console.actions.ledger.model_calls import Admission, CallRequest
from console.actions.tasks.transactions import record_limit
from console.db import clock
from console.models import Call, Task
from console.policy import retries
from console.policy.budgets import PATIENT
from console.policy.lifecycle import Reason, Status, Stop
from console.protocol import messages
from console.protocol.causes import because
from console.protocol.providers import Fault
from console.protocol.records import CallKind
from console.protocol.values import mask_secrets, to_masked_json
from console.queries.providers import Route
from console.worker.action_gate import ActionGate
from console.worker.call_records import call_of, outcome_of, record_of
from console.worker.rate_limit_queue import rate_limit_queues
from console.worker.run import Run, Stopped


@dataclass(frozen=True)
class _Started:
    request: CallRequest
    admission: Admission


class ModelGate:
    def __init__(self, run: Run, actions: ActionGate, *, trusted: bool) -> None:
        self.run, self._actions, self._trusted = run, actions, trusted
        self._started: dict[str, _Started] = {}  # By key.

    @property
    def awaits_reply(self) -> bool:
        return bool(self._started)

    async def begin(self, asked: messages.BeginModelCall) -> messages.ModelAdmission:
        if asked.draft.kind != CallKind.MODEL:
            raise ValueError("This is no call of a model.")
        request = CallRequest(
            call_of(asked.draft, trusted=self._trusted),
            Route.requested(asked.endpoint, asked.provider),
            asked.prompt,
            asked.input_tokens,
            asked.max_output_tokens,
            asked.settings,
            asked.may_act,
        )
        admission = await self._admit(request, self._actions.confirm_inside_action(asked.inside_action))
        call, endpoint, unusable_key = admission.call, asked.endpoint, ""
        if call.status == Call.Status.STARTED:
            self._started[call.key] = _Started(request, admission)
            try:
                endpoint = admission.route.endpoint(request.route)
            except vault.UnreadableSecret as error:
                unusable_key = str(error)
        limits = self.run.task.agent.timeouts_in_force
        return messages.ModelAdmission(
            record_of(call),
            outcome_of(call),
            endpoint,
            unusable_key,
            limits.silence,
            limits.reply,
            timeouts_are_set=limits != PATIENT,
        )

    def stream(self, delta: messages.Delta) -> None:
        call, text = self._started[delta.key].admission.call, mask_secrets(delta.text)
        wakeups.send_delta(self.run.task.pk, call=call.pk, attempt=call.tries, offset=delta.offset, text=text)

    def finish(self, done: messages.FinishModelCall) -> None:
        started, reply = self._started.pop(done.key), to_masked_json(done.reply)
        call, route = started.admission.call, started.admission.route
        call.position, call.finished_at = done.position, clock.now()
        self.run.enqueue(
            lambda task: model_calls.finish(
                task, started.request, started.admission, done.result, reply, done.usage
            )
        )
        # The next gate commits it, unless other tasks wait for its share of the rate limit or its cached reply.
        if call.cache_key or (route.provider and route.provider.is_limited):
            self.run.flush_now(then=rate_limit_queues[route.address].call_ended)

    async def fail(self, failed: messages.FailModelCall) -> messages.Retry:
        started, failure = self._started.pop(failed.key), failed.failure
        call = started.admission.call
        call.error_type = mask_secrets(failed.error_type)[:300]
        delay = retries.delay(failure, call.tries - call.first_model_tries, random.random())
        if started.request.may_act and failure.fault != Fault.RATE_LIMIT:
            delay = None
        again = await self.run.write(
            lambda task: model_calls.fail(
                task, started.request, started.admission, failure, failed.usage, delay
            )
        )
        rate_limit_queues[started.admission.route.address].call_ended()
        if not again:
            return messages.Retry(None)
        inside_action = self._actions.confirm_inside_action(failed.inside_action)
        if delay and delay > retries.MAX_INLINE_WAIT_SECONDS and not inside_action:
            self.run.halt(
                Stop(Status.QUEUED, Reason.RATE_LIMITED, failure.cause + because("will_try_again"), delay)
            )
            raise Stopped
        return messages.Retry(delay or 0)

    async def _admit(self, request: CallRequest, inside_action: bool) -> Admission:
        run = self.run

        def begin(task: Task, first_in_line: bool) -> Admission:
            admission = model_calls.begin(
                task, request, inside_action=inside_action, first_in_line=first_in_line
            )
            run.ask_for_more(task, admission.stop)
            return admission

        async def ask(first_in_line: bool) -> Admission:
            run.require_open(inside_action=inside_action)
            admission = await run.write(lambda task: begin(task, first_in_line))
            if admission.stop:
                run.stop_at_gate(admission.stop)
            return admission

        admission = await ask(rate_limit_queues[request.route.address].empty)
        if not admission.wait:
            return admission
        queue, began, noted = rate_limit_queues[admission.route.address], time.monotonic(), False
        waits_for = because("waits_for_provider", provider=str(admission.route.provider))
        ticket = queue.join(run)
        try:
            while True:
                await asyncio.wait([ticket], timeout=1)
                run.require_open(inside_action=inside_action)
                if ticket.done() and not (admission := await ask(True)).wait:
                    return admission
                waited = time.monotonic() - began + admission.wait
                if waited > 1 and not noted:
                    noted = True
                    run.enqueue(lambda task: record_limit(task, "provider", waits_for))
                if (
                    waited > retries.MAX_INLINE_WAIT_SECONDS
                    and not inside_action
                    and (
                        admission.wait > retries.MAX_INLINE_WAIT_SECONDS
                        or await queue.should_make_room(ticket)
                    )
                ):
                    delay = max(admission.wait - 1, random.uniform(1, 5))
                    run.halt(Stop(Status.QUEUED, Reason.RATE_LIMITED, waits_for, delay))
                    raise Stopped
                if ticket.done():
                    await queue.wait_for_room(min(admission.wait, 1))
        finally:
            queue.leave(ticket, served=not admission.wait)
