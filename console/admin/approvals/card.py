"""Everything that a card shows about an approval."""

from ast import literal_eval
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.contrib.auth.models import User
from django.http import HttpRequest

from console import wording
from console.actions.approvals.approval_requests import DEFAULT_BUDGET
from console.actions.approvals.bulk_decisions import BULK_KINDS
from console.admin.approvals.arguments import (
    ABSENT,
    Argument,
    build_arguments,
    schema_types,
)
from console.admin.tasks.state_form import StateKey, editable_keys
from console.admin.tasks.usage import Meter, budget_meters
from console.admin.views import (
    current_user,
)
from console.models import Approval, Call, Remember, Task, Touch
from console.policy.causes import for_reader
from console.policy.questions import Decision, Shape, describe_breakpoint, describe_budget
from console.policy.roles import Verb
from console.policy.variations import Difference, differences
from console.protocol.records import DIRECT, Via
from console.protocol.values import as_text
from console.queries import repeated_actions, rule_evaluation
from console.queries.access import can, may_answer
from console.queries.approval_context import ApprovalContext, approval_contexts
from console.queries.grants import remember_choices
from console.queries.inbox import History, node_touches, thread_histories, vote_refusal_reason
from console.queries.shortfalls import Approvers, Shortfall, may_fall_short, shortfall_of
from console.queries.task_requests import user_request
from console.templatetags.diffs import replacement_keys
from console.templatetags.values import is_block

_SHORT_DESCRIPTION = 200
_OPEN_DESCRIPTION = 1000  # A longer one is a prompt for the model, and would bury the call.
_RESPONDED_PART: dict[str, str] = {Via.HTTP: "body", Via.GRAPH: "body", Via.COMMAND: "stdout"}


@dataclass(frozen=True)
class Card:
    """An approval, with everything that console/approvals/card.html shows about it."""

    approval: Approval
    user: User
    history: History | None = None
    first_request: str = ""  # The first request of the thread, if this is a later turn.
    circumstances: ApprovalContext | None = None
    shortfall: Shortfall | None = None
    touches: Sequence[Touch] = ()  # What its node has been seen to reach.
    remember: Sequence[Remember] = ()  # What this user's approval can decide besides this call.
    is_tool_described_above: bool = False  # By an earlier card of the page.

    @property
    def tool_description(self) -> str:
        approval = self.approval
        has_one = approval.description and approval.tool and approval.shape == Shape.GATE
        return str(wording.DESCRIPTIONS.get(approval.call.via, approval.description)) if has_one else ""

    @property
    def has_long_description(self) -> bool:
        return len(self.tool_description) > _SHORT_DESCRIPTION

    @property
    def is_description_open(self) -> bool:
        return len(self.tool_description) <= _OPEN_DESCRIPTION and not self.is_tool_described_above

    @property
    def description_opening(self) -> str:
        """The first paragraph of a description that is folded for its length, if that one is short."""
        first = self.tool_description.strip().partition("\n\n")[0]
        return (
            first
            if len(first) <= 2 * _SHORT_DESCRIPTION and len(self.tool_description) > _OPEN_DESCRIPTION
            else ""
        )

    @property
    def own_description(self) -> str:
        """What the graph says about this question, as opposed to what a tool says about itself."""
        approval = self.approval
        if approval.shape not in (Shape.BATCHED, Shape.PER_CALL, Shape.INBOX, Shape.ELICITATION):
            return ""
        # LangChain's middleware repeats the call in Python's notation, and the card has it already.
        text, found, args = approval.description.rpartition(f"\n\nTool: {approval.tool}\nArgs: ")
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            if found and literal_eval(args) == approval.args:
                return text
        return approval.description

    @property
    def console_description(self) -> str:
        """What the console says about a question of its own, in the reader's language."""
        approval = self.approval
        if approval.shape == Shape.BUDGET:
            return for_reader(describe_budget(by_default=approval.call.name == DEFAULT_BUDGET))
        if approval.shape == Shape.BREAKPOINT:
            return for_reader(describe_breakpoint(approval.args))
        return approval.description

    @property
    def repeat_likelihood(self) -> str:
        pending = self.approval.status == Approval.Status.PENDING
        return self.approval.repeat if pending else ""

    @property
    def earlier_result(self) -> str:
        """The result of the identical earlier call, to prefill Respond in place of repeating it."""
        if (earlier := self.earlier_call) and earlier.outcome == Call.Status.DONE:
            return _as_response(earlier)
        if self.repeat_likelihood != "same" or not self.history:
            return ""
        done = (
            call for call in self.history.calls if call.outcome in (Call.Status.DONE, Call.Status.ANSWERED)
        )
        same = (
            call
            for call in done
            if repeated_actions.was_performed([call], self.approval.tool, self.approval.args)
        )
        return next((call.message or _as_response(call) for call in same), "")

    @cached_property
    def earlier_call(self) -> Call | None:
        return self.approval.earlier_call if self.approval.status == Approval.Status.PENDING else None

    @property
    def differences(self) -> list[Difference]:
        return [*differences(self.earlier_call.args, self.approval.args)] if self.earlier_call else []

    @property
    def is_done_already(self) -> bool:
        return self.repeat_likelihood == "same" or bool(self.earlier_call and self.earlier_call.tries)

    @property
    def preselected(self) -> bool:
        """Whether a bulk review selects it by default. One that needs a second look is not selected."""
        now = self.circumstances
        has_changed = now and (now.later or now.code_changed or now.session_lost)
        return not (
            self.approval.task.restored_from
            or self.repeat_likelihood in repeated_actions.LIKELY_REPEATS
            or has_changed
            or self.earlier_call
        )

    @property
    def may_decide(self) -> bool:
        return can(self.user, Verb.DECIDE) or may_answer(self.user, self.approval)

    @cached_property
    def state_keys(self) -> list[StateKey]:
        return editable_state(self.approval) if self.approval.status == Approval.Status.PENDING else []

    @property
    def needs_edit(self) -> bool:
        """Whether a node has raised `NodeInterrupt`, which it most likely does again on the same state."""
        return bool(self.state_keys) and "in" in self.approval.args

    @property
    def cannot_approve_reason(self) -> str | None:
        """Why this user may not approve it, or None if they may."""
        return vote_refusal_reason(self.approval, self.user)

    @property
    def may_edit(self) -> bool:
        return Decision.EDIT in self.approval.decisions and not rule_evaluation.ineligibility_reason(
            self.approval, self.user
        )

    @property
    def allows_bulk(self) -> bool:
        return self.approval.kind in BULK_KINDS and self.approval.status == Approval.Status.PENDING

    @property
    def request(self) -> Any:
        """A whole conversation would bury the card, so its title stands for it."""
        request = user_request(self.approval.task)
        is_drawn = isinstance(request, str) or (isinstance(request, dict) and "messages" not in request)
        return request if is_drawn else self.approval.task.title

    @cached_property
    def arguments(self) -> list[Argument]:
        return form_arguments(self.approval)

    @property
    def given_args(self) -> dict[str, Any]:
        return {one.name: one.value for one in self.arguments if one.value is not ABSENT}

    @cached_property
    def long_args(self) -> dict[str, Any]:
        given = self.given_args
        in_diff = replacement_keys(given) or ()
        return {name: value for name, value in given.items() if is_block(value) or name in in_diff}

    @property
    def short_args(self) -> dict[str, Any]:
        return {name: value for name, value in self.given_args.items() if name not in self.long_args}

    @property
    def original_args(self) -> Any:
        """The agent's arguments, in the order of the edited ones."""
        args = self.approval.args
        return (
            {name: args[name] for name in self.given_args if name in args} | args
            if isinstance(args, dict)
            else args
        )

    @property
    def is_node(self) -> bool:
        return self.approval.call.kind == Call.Kind.NODE

    @property
    def is_direct(self) -> bool:
        return self.approval.call.via in DIRECT

    @property
    def response_texts(self) -> tuple[str, str] | None:
        """The label of Respond's box and what it does, unless they are a tool's."""
        return wording.RESPONSES.get(self.approval.call.via)

    @property
    def rejection_text(self) -> str | None:
        return wording.REJECTIONS.get(self.approval.call.via)

    @property
    def meters(self) -> list[Meter]:
        return budget_meters(self.approval.task)

    @property
    def wants_json(self) -> bool:
        types = schema_types(self.approval.schema, self.approval.schema)
        return bool(types) and "string" not in types


def _as_response(call: Call) -> str:
    """Return the part of a call's result that Respond stands in for."""
    if (part := _RESPONDED_PART.get(call.via)) and isinstance(call.value, dict):
        return as_text(call.value.get(part, ""))
    return as_text(call.value)


def form_arguments(approval: Approval) -> list[Argument]:
    if approval.shape == Shape.ELICITATION:
        return build_arguments({}, approval.schema)
    args = approval.args_in_force
    return build_arguments(args, approval.schema) if approval.tool and isinstance(args, dict) else []


def editable_state(approval: Approval) -> list[StateKey]:
    """Return the state that the graph stands at, if this is a breakpoint where it can be edited."""
    if approval.shape != Shape.BREAKPOINT or not (found := approval.call.args):
        return []
    return [*editable_keys(found["state"], {"state": found["keys"], "reducers": found["reducers"]})]


def build_cards(request: HttpRequest, approvals: Iterable[Approval], *, brief: bool = False) -> list[Card]:
    """Build a card for each approval, in a constant number of queries. `brief` ones are for a bulk review."""
    approval_list = list(approvals)
    pending = [one.task for one in approval_list if one.status == Approval.Status.PENDING and not brief]
    history_by_thread = thread_histories(task.thread_id for task in pending)
    later_turns = [task.thread_id for task in pending if task.number > 1]
    first_tasks = Task.objects.filter(thread__in=later_turns, number=1).only("thread", "title", "requester")
    first_requests = {task.thread_id: task.title for task in first_tasks}
    context_by_approval, touches = approval_contexts(approval_list), node_touches(approval_list)
    approvers = Approvers.current() if any(map(may_fall_short, approval_list)) else Approvers()
    choices = {} if brief else remember_choices(approval_list, current_user(request))
    first_to_describe = {one.description: one for one in reversed(approval_list)}
    return [
        Card(
            one,
            current_user(request),
            history=history_by_thread.get(one.task.thread_id),
            first_request=first_requests.get(one.task.thread_id, ""),
            circumstances=context_by_approval.get(one.pk),
            shortfall=shortfall_of(one, approvers),
            touches=touches.get(one.pk, ()),
            remember=choices.get(one.pk, ()),
            is_tool_described_above=first_to_describe[one.description] is not one,
        )
        for one in approval_list
    ]
