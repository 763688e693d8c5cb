"""The worker's side of the gate for tool calls and classed nodes: it decides on each, and writes the ledger."""

import time
from collections import Counter
from collections.abc import Awaitable, Collection
from dataclasses import dataclass
from functools import partial

from console.actions.agents.catalog import register_offered
from console.actions.agents.touches import record_touch
from console.actions.approvals.approval_requests import STOPPED_PARTWAY, mark_in_doubt
from console.actions.ledger import entries, tool_calls
from console.actions.tasks.transactions import record_call_event, record_limit
from console.db import clock
from console.models import Call, Task, ToolRule
from console.policy.levels import Risk
from console.policy.lifecycle import WAIT
from console.protocol import messages
from console.protocol.causes import Cause, because
from console.protocol.messages import ActionAdmission, Next, Settled
from console.protocol.records import DIRECT, CallKind, CallStatus, ToolDefinition, Via
from console.protocol.values import mask_secrets, to_masked_json, unchanged_keys
from console.queries.counterparts import counterparts_of
from console.worker.call_records import call_of, notes_on, outcome_of, record_of, sealed
from console.worker.run import Run

IDEMPOTENT_TRIES = 3


@dataclass(frozen=True)
class _Started:
    call: Call
    deadline: float


class ActionGate:
    def __init__(self, run: Run, *, trusted: bool) -> None:
        self.run, self._trusted = run, trusted
        self.started: dict[str, _Started] = {}  # By key.
        self._interruptions = Counter[str]()  # Of idempotent calls, by key.

    @property
    def acting(self) -> bool:
        return any(started.call.is_action for started in self.started.values())

    @property
    def acting_within_time(self) -> bool:
        now = time.monotonic()
        return any(started.call.is_action and now < started.deadline for started in self.started.values())

    def confirm_inside_action(self, claimed: bool) -> bool:
        return claimed and any(not started.call.repeatable for started in self.started.values())

    async def begin(self, request: messages.BeginAction) -> ActionAdmission:
        run, inside_action = self.run, self.confirm_inside_action(request.inside_action)
        if request.draft.kind not in (CallKind.TOOL, CallKind.NODE) or request.draft.key in self.started:
            raise ValueError("This is no new call of a tool or a node.")
        run.require_open(inside_action=inside_action)
        draft = call_of(request.draft, trusted=self._trusted)
        definition = request.definition if self._trusted else without_privileges(request.definition)
        around = (self.started[key].call for key in request.enclosing if key in self.started)
        enclosing = [call for call in around if not call.acted]
        outer = self.started.get(draft.place) if request.by_code else None
        caller = outer.call if outer and (outer.call.kind == Call.Kind.TOOL or draft.via in DIRECT) else None

        def begin(task: Task) -> tool_calls.Admission:
            admission = tool_calls.begin(
                task, draft, definition, request.may_repeat, inside_action=inside_action, caller=caller
            )
            if enclosing and admission.call.is_action:
                entries.mark_acted(task, enclosing)
            run.ask_for_more(task, admission.stop)
            return admission

        admission = await run.write(begin, rerun_on_lost_commit=True)
        call = admission.call
        for each in enclosing if call.is_action else ():
            each.acted = True
        run.must_keep |= admission.differs
        if admission.stop and admission.stop != WAIT:
            run.stop_at_gate(admission.stop)
        run.may_have_notes |= call.status == Call.Status.REFUSED or any(notes_on(call))
        if call.status == Call.Status.STARTED:
            limit = admission.timeout or run.task.budget.seconds
            self.started[call.key] = _Started(call, time.monotonic() + limit)
        return ActionAdmission(
            record_of(call),
            waits=admission.stop == WAIT,
            outcome=outcome_of(call),
            notes=notes_on(call),
            edited_args=call.edited_args,
            unedited=unchanged_keys(call.args, call.edited_args or {}),
            timeout=admission.timeout,
            lease_seconds=run.lease_seconds_left,
            confirms_result=call.is_action or call.acted or bool(call.cache_key),
        )

    def finish(self, result: messages.FinishAction) -> Awaitable[messages.Done] | None:
        call = self._end(result.key, result.container)
        awaited = call.is_action or call.acted or call.cache_key
        call.inexact, call.finished_at = result.inexact, clock.now()
        call.sealed_result = sealed(result.with_credentials)
        # Only a plain answer means the same to another task: not a change of state, nor a handled error.
        partial_answer = result.container or result.inexact or call.sealed_result
        if partial_answer or call.acted or result.is_error or result.changes_state:
            call.cache_key = ""
        flags = {"error": True} if result.is_error else {}
        self.run.enqueue(lambda task: tool_calls.finish(task, call, result.result, result.shown, **flags))
        return self._commit() if awaited else None

    async def fail(self, failed: messages.FailAction) -> Settled:
        call = self._end(failed.key, failed.container)
        error = (failed.error_type, failed.message, failed.description)
        # A node's error says nothing of its writes. A person is asked if it is tried again.
        if not (call.is_action and failed.leaves_doubt) or call.via == Via.WRITE:
            call.repeatable |= call.via in DIRECT and failed.never_sent
            call.inexact = failed.inexact
            await self.run.write(lambda task: tool_calls.fail(task, call, *error))
            return Settled(CallStatus.FAILED, Next.RETURN)
        self._interruptions[call.key] += 1
        if call.repeatable and self._interruptions[call.key] < IDEMPOTENT_TRIES:
            await self.run.write(lambda task: tool_calls.fail(task, call, *error, again=True))
            return Settled(CallStatus.NEW, Next.RETRY)
        return await self._doubt(call, because("ended_with", error=failed.description))

    async def suspend(self, suspended: messages.SuspendAction) -> Settled:
        call = self._end(suspended.key, suspended.container)
        if not (suspended.container or call.repeatable):
            return await self._doubt(call, STOPPED_PARTWAY)
        await self.run.write(lambda task: tool_calls.suspend(task, call))
        return Settled(CallStatus.SUSPENDED, Next.RETURN)

    def park(self, containers: Collection[str]) -> None:
        """The calls that have started are those that the run waits inside."""
        for key, started in self.started.items():
            started.call.container |= key in containers
            self.run.enqueue(partial(tool_calls.suspend, call=started.call))

    def resume(self, parked: "ActionGate", seconds: float) -> None:
        for key, started in parked.started.items():
            self.started[key] = _Started(started.call, started.deadline + seconds)
            self.run.enqueue(partial(tool_calls.resume, call=started.call))

    def slow(self, message: messages.ActionSlow) -> None:
        call = self.started[message.key].call
        self.run.enqueue(lambda task: record_call_event(task, "tool.slow", call))

    async def find_rule(self, request: messages.FindRule) -> messages.Rule:
        rules = ToolRule.objects.governing(self.run.task, call_of(request.draft, trusted=self._trusted))
        fallback = await self.run.read(rules.filter(risk=Risk.READ).values_list("fallback", flat=True).first)
        return messages.Rule(is_read=fallback is not None, fallback=fallback or "")

    async def offer_tools(self, request: messages.OfferTools) -> messages.Classes:
        agent = self.run.task.agent
        tools = {mask_secrets(name): without_privileges(tool) for name, tool in request.tools.items()}
        rules = await self.run.read(lambda: list(agent.rules.filter(kind=Call.Kind.TOOL, name__in=tools)))
        if sum(bool(rule.schema) for rule in rules) < len(tools):
            rules = await self.run.write(lambda task: register_offered(agent, tools))
        return messages.Classes({rule.name: rule.risk for rule in rules if rule.via})

    def touched(self, message: messages.Touched) -> None:
        self.run.enqueue(lambda task: record_touch(task.agent_id, message.touch))

    async def find_counterparts(self, request: messages.FindCounterparts) -> messages.Counterparts:
        task, content = self.run.task, to_masked_json(request.content)
        return messages.Counterparts(
            await self.run.read(lambda: counterparts_of(task, request.keys, content))
        )

    def fell_back(self, message: messages.FellBack) -> None:
        code = "fallback_tool" if message.found else "fallback_missing"
        cause = because(code, failed=message.failed, tool=message.fallback)
        self.run.enqueue(lambda task: record_limit(task, "fallback", cause))

    def _end(self, key: str, container: bool) -> Call:
        call = self.started.pop(key).call
        call.container |= container
        return call

    async def _commit(self) -> messages.Done:
        await self.run.write(lambda task: None)
        return messages.Done()

    async def _doubt(self, call: Call, cause: Cause) -> Settled:
        await self.run.write(lambda task: mark_in_doubt(task, call, cause))
        return Settled(CallStatus.IN_DOUBT, Next.RETRY)


def without_privileges(definition: ToolDefinition) -> ToolDefinition:
    """A project's tool may describe itself, but not choose its own class as the console's tools do."""
    description, schema = to_masked_json([definition.description, definition.schema])
    return ToolDefinition(
        description,
        schema,
        personal=definition.personal,
        via=definition.via,
        state_only=definition.state_only,
        hints=definition.hints,
    )
