"""The approval inbox and its cards."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from console.actions.access import approvals_for
from console.actions.approvals import decide
from console.admin import wording
from console.admin.arguments import ABSENT, Argument, arguments, edited, types_of
from console.admin.usage import Meter, budget_meters
from console.admin.views import Done, change, page, paged, read_json, typed, user_of
from console.models import Approval, Call
from console.policy.questions import Decision


@dataclass(frozen=True)
class Card:
    """An approval as it is drawn."""

    approval: Approval

    @cached_property
    def arguments(self) -> list[Argument]:
        args = self.approval.args
        return arguments(args, self.approval.schema) if self.approval.tool and isinstance(args, dict) else []

    @property
    def given(self) -> dict[str, Any]:
        return {one.name: one.value for one in self.arguments if one.value is not ABSENT}

    @property
    def is_node(self) -> bool:
        return self.approval.call.kind == Call.Kind.NODE

    @property
    def meters(self) -> list[Meter]:
        return budget_meters(self.approval.task)

    @property
    def wants_json(self) -> bool:
        types = types_of(self.approval.schema, self.approval.schema)
        return bool(types) and "string" not in types


def _cards(request: HttpRequest) -> QuerySet[Approval]:
    cards = approvals_for(request.user).select_related("task__agent", "task__requester", "call")
    return cards.defer("task__output", "task__agent__input_schema", "call__result", "call__args")


def pending_cards(request: HttpRequest) -> QuerySet[Approval]:
    return _cards(request).filter(status=Approval.Status.PENDING)


def inbox(request: HttpRequest) -> HttpResponse:
    if "decided" in request.GET:
        decided = _cards(request).exclude(status=Approval.Status.PENDING).order_by("-id")
        return page(request, "decided", _("Approvals"), approvals=paged(request, decided))
    pending = paged(request, pending_cards(request), 25)
    cards = [Card(approval) for approval in pending.rows]
    return page(request, "inbox", _("Approvals"), approvals=pending, cards=cards)


def card_page(request: HttpRequest, approval_id: int) -> HttpResponse:
    card = Card(get_object_or_404(_cards(request), pk=approval_id))
    return page(request, "approval", _("Approval %(id)s") % {"id": approval_id}, card=card)


@change
def decide_card(request: HttpRequest, approval_id: int) -> Done:
    approval = get_object_or_404(approvals_for(request.user), pk=approval_id)
    decision, message = typed(request, "decision"), typed(request, "message")
    details: dict[str, Any] = {"message": message}
    if decision == Decision.EDIT and isinstance(approval.args, dict):
        args = edited(approval.args, approval.schema, request.POST)
        if _same(args, approval.args) and Decision.APPROVE in approval.decisions:
            decision = Decision.APPROVE  # Or the model would be told of a change that nobody made.
        else:
            details["args"] = args
    elif decision == Decision.RESPOND and "json" in request.POST and message.strip():
        details = {"value": read_json(message, label=_("The answer"), field="message")}
    approval = decide(approval_id, decision, actor=user_of(request), **details)
    return Done(f"{wording.BADGES[approval.status][0]}: {approval}")


def _same(one: Any, other: Any) -> bool:
    """As JSON, in which `true` is not 1."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)
