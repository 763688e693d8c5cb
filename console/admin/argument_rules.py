"""The editor of a tool's rules on arguments. Nothing is saved that has not been previewed as it stands."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from console.actions import argument_rules as actions
from console.actions.access import require
from console.actions.errors import Conflict, Invalid
from console.actions.groups import approver_groups
from console.admin import wording
from console.admin.arguments import arguments
from console.admin.views import page, typed, user_of, whole_number
from console.policy.roles import Verb
from console.policy.values import digest, storable


def editor(request: HttpRequest, tool_id: int) -> HttpResponse:
    user = user_of(request)
    tool = actions.find_tool(tool_id, actor=user)
    rules = actions.rules_of(tool)
    context: dict[str, Any] = {"seen": digest(rules)}
    if request.method == "POST":
        require(user, Verb.CONFIGURE)
        rules, context["seen"], context["unsaved"] = _typed_rules(request), typed(request, "seen"), True
        do, _colon, number = typed(request, "do").partition(":")
        try:
            if do == "save" and typed(request, "previewed") == digest(rules):
                actions.set_rules(tool, rules, actor=user, seen=context["seen"])
                messages.success(request, _("The rules are saved, and judge the next call."))
                return redirect(request.path)
            if do in ("save", "preview"):
                found = actions.preview(tool, rules, actor=user)
                changed = [trial for trial in found.calls if trial.changed]
                same = [trial for trial in found.calls if not trial.changed]
                context |= {"preview": found, "changed": changed, "same": same, "previewed": digest(rules)}
                context["stale"] = do == "save"
            else:
                context["focus"] = _rearrange(rules, do, whole_number(number))
        except (Invalid, Conflict) as refusal:
            context["refusal"] = refusal
    return page(
        request,
        "argument_rules",
        str(tool),
        tool=tool,
        rules=rules,
        effects=wording.RULE_EFFECTS,
        otherwise=wording.RISK_EFFECTS[tool.risk_in_force],
        arguments=arguments({}, tool.schema),
        groups=[group.name for group in approver_groups()],
        **context,
    )


def _typed_rules(request: HttpRequest) -> list[dict[str, Any]]:
    count = min(whole_number(request.POST.get("count")), actions.MOST_RULES + 1)
    return [
        {key: storable(typed(request, f"{key}-{index}")).strip() for key in actions.KEYS}
        | {"not_requester": f"not_requester-{index}" in request.POST}
        for index in range(count)
    ]


def _rearrange(rules: list[dict[str, Any]], do: str, index: int) -> int:
    """Returns the rule to go on with."""
    if do == "add":
        rules.append({"effect": "ask", "approvals": 1})
        return len(rules) - 1
    if do == "remove" and index < len(rules):
        del rules[index]
    elif do == "up" and 0 < index < len(rules):
        rules.insert(index - 1, rules.pop(index))
    return max(0, index - 1)
