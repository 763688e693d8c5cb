"""The model gate's transactions. Each function takes a locked task."""

from copy import copy
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any

from console.actions.ledger import entries, rate_limits, replays
from console.actions.ledger.prompt_storage import store_prompt
from console.actions.tasks import budgets, quotas
from console.actions.tasks.transactions import record_call_event, record_limit
from console.db import clock
from console.models import Call, Task
from console.policy.lifecycle import Stop
from console.protocol.causes import because
from console.protocol.providers import Failure, Fault, ModelKind, Usage
from console.protocol.values import digest, mask_secrets
from console.queries.prices import cost_of, expected_cost
from console.queries.providers import Route, fallback_for, route_for


@dataclass(frozen=True)
class CallRequest:
    """A model call as the graph requested it."""

    draft: Call
    route: Route
    prompt: list[dict[str, Any]]
    input_tokens: int  # An estimate.
    max_output_tokens: int  # Zero if the graph sets no limit.
    settings: str  # A digest of all else that affects the reply, if the agent caches replies.
    may_act: bool = False  # Through a provider-side tool.

    @property
    def counts(self) -> bool:
        """Whether it is one of the budget's model calls. A graph may embed hundreds of texts for one answer."""
        return self.route.kind != ModelKind.EMBEDDINGS


@dataclass(frozen=True)
class Admission:
    """With neither `stop` nor `wait`, the call has started or is settled in the ledger."""

    call: Call
    route: Route
    stop: Stop | None = None
    wait: float = 0  # Seconds until the provider's limits may have room.


def begin(task: Task, request: CallRequest, *, inside_action: bool, first_in_line: bool) -> Admission:
    """Reserve one attempt against the budget and the provider's limits, or return why it cannot start."""
    if task.is_replay and replays.answers_model_call(task, request.draft, request.route.kind):
        call, end = replays.begin_model_call(task, request.draft, request.prompt)
        return Admission(call, request.route, end)
    call = entries.find(task, request.draft)
    if entries.can_reuse_outcome(task, call):
        return Admission(call, request.route)
    if isinstance(stop := entries.authorize(task, call, inside_action=inside_action), Stop):
        return Admission(call, request.route, stop)
    if call.status == Call.Status.FAILED:
        call.tries = call.errors = call.first_model_tries = 0
    route = route_for(task, call, request.route)
    call.name, call.provider = mask_secrets(route.model)[:200], route.provider
    # A candidate version that was answered from the cache would look free and instant.
    # A runner that has yet to hear that the cache is on sends no settings.
    if (
        (lifetime := task.agent.model_cache_seconds)
        and not (task.background or request.may_act)
        and request.settings
    ):
        call.cache_key = digest(
            task.agent_id, task.owner, route.model, route.address, request.settings, request.prompt
        )
        if hit := entries.take_cached(task, call, lifetime):
            return Admission(_from_cache(task, call, hit, request, route), route)

    cost = expected_cost(route, request.input_tokens)
    if cost is None and (no_price := quotas.before_unpriced_call(task, call.name)):
        return Admission(call, route, no_price)
    if over_budget := budgets.before_model_call(
        task, request.input_tokens, cost, counts=request.counts, inside_action=inside_action
    ):
        return Admission(call, route, over_budget)
    # Providers count the longest possible reply.
    max_tokens = request.input_tokens + request.max_output_tokens
    if route.provider and (
        wait := rate_limits.try_acquire(route.provider, max_tokens, first_in_line=first_in_line)
    ):
        return Admission(call, route, wait=wait)
    # An attempt that crashed keeps its reservation, since the provider may have billed it.
    call.reserved_tokens, call.reserved_cost = request.input_tokens, round(cost or Decimal(0), 8)
    task.model_calls += request.counts
    task.reserved_tokens += call.reserved_tokens
    task.reserved_cost += call.reserved_cost
    if cost is None:
        task.cost = None
    _start(task, call, request, route)
    task.lease_cache.started_model_calls[call.pk] = copy(call)
    return Admission(call, route)


def finish(
    task: Task, request: CallRequest, admission: Admission, result: bytes, reply: dict[str, Any], usage: Usage
) -> None:
    if call := _take_started_call(task, admission):
        billed = _record_usage(task, call, request, admission, usage)
        call.result, call.value, call.position = result, reply, admission.call.position
        if admission.route.is_azure:  # For `expected_cost`.
            call.value = reply | {"model": usage.response_model}
        call.finished_at = admission.call.finished_at
        duration = entries.close(task, call, Call.Status.DONE)
        record_call_event(task, "model.finished", call, reply=reply, duration_ms=duration, **billed)


def fail(
    task: Task,
    request: CallRequest,
    admission: Admission,
    failure: Failure,
    usage: Usage | None,
    delay: float | None,
) -> bool:
    """Record a failed attempt. Return whether another follows: after `delay`, or on a fallback model."""
    agent, may_fall_back = task.agent, delay is None and not admission.call.first_model_tries
    falls_back = may_fall_back and not (request.may_act or failure.client_retries)
    falls_back = falls_back and fallback_for(task, request.route) is not None
    will_retry = falls_back or delay is not None
    if failure.retry_after and delay:  # Applies even if a pause, a crash or another branch ends this run.
        task.not_before = max(task.not_before, clock.now() + timedelta(seconds=delay))
    if call := _take_started_call(task, admission):
        billed = _record_usage(task, call, request, admission, usage)
        call.message, call.error_type = mask_secrets(str(failure)), admission.call.error_type
        call.errors += failure.fault != Fault.MALFORMED
        if falls_back:
            call.first_model_tries = call.tries
        duration = entries.close(task, call, Call.Status.NEW if will_retry else Call.Status.FAILED)
        if will_retry:
            record_call_event(
                task,
                "model.retrying",
                call,
                error=call.message,
                cause=failure.cause.sentences,
                attempt=call.tries,
                delay=round(delay or 0, 2),
                duration_ms=duration,
                **billed,
            )
        else:
            error = {"error": call.message, "cause": failure.cause.sentences}
            record_call_event(task, "model.failed", call, **error, duration_ms=duration, **billed)
        if falls_back:
            names = {"failed": call.name, "model": agent.fallback_model or call.name}
            cause = (
                because("fallback_provider", **names, provider=str(agent.fallback_provider))
                if agent.fallback_provider_id
                else because("fallback_model", **names)
            )
            record_limit(task, "fallback", cause)
    return will_retry


def _start(task: Task, call: Call, request: CallRequest, route: Route) -> None:
    call.prompt = store_prompt(task, request.prompt)
    entries.start(task, call)
    record_call_event(
        task, "model.started", call, messages=len(request.prompt), api=route.api, operation=route.kind
    )


def _from_cache(task: Task, call: Call, hit: Call, request: CallRequest, route: Route) -> Call:
    call.result, call.value, call.cache_key, call.cost = hit.result, hit.value, "", Decimal(0)
    _start(task, call, request, route)
    entries.close(task, call, Call.Status.DONE)
    record_call_event(
        task,
        "model.finished",
        call,
        reply=call.value,
        duration_ms=0,
        cost=0,
        cached=True,
        **_event_data(Usage(0, 0)),
    )
    return call


def _take_started_call(task: Task, admission: Admission) -> Call | None:
    """Return the call if it is still started, or None if this is a retry of a committed write."""
    cached = task.lease_cache.started_model_calls.pop(admission.call.pk, None)
    return cached or Call.objects.filter(pk=admission.call.pk, status=Call.Status.STARTED).first()


def _record_usage(
    task: Task, call: Call, request: CallRequest, admission: Admission, usage: Usage | None
) -> dict[str, Any]:
    """Replace the reservation with the actual usage. Return what this attempt was billed, for its event."""
    task.reserved_tokens -= call.reserved_tokens
    task.reserved_cost = max(task.reserved_cost - call.reserved_cost, Decimal(0))
    if usage is None:  # The provider rejected the request, which costs nothing.
        task.model_calls -= request.counts
        return {}
    route = admission.route
    for counted in (task, call):
        counted.input_tokens += usage.input_tokens
        counted.output_tokens += usage.output_tokens
    cost = cost_of(route, usage)
    if cost is not None:
        call.cost, task.known_cost = (call.cost or 0) + cost, task.known_cost + cost
    task.cost = None if cost is None or task.cost is None else task.known_cost
    if route.provider:
        counted_output = max(usage.output_tokens, request.max_output_tokens)
        rate_limits.adjust_tokens(
            route.provider,
            usage.input_tokens + counted_output - request.input_tokens - request.max_output_tokens,
        )
    return {**_event_data(usage), "cost": None if cost is None else float(cost)}


def _event_data(usage: Usage) -> dict[str, Any]:
    always = ("input_tokens", "output_tokens", "estimated", "cached_tokens")
    data = {name: value for name, value in vars(usage).items() if value or name in always}
    return data | ({"response_model": mask_secrets(usage.response_model)} if usage.response_model else {})
