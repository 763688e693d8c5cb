"""The editor of a tool's argument rules. Rules are saved only if they are unchanged since their preview."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from console import wording
from console.actions.accounts.groups import approver_groups
from console.actions.approvals import argument_rules as actions
from console.admin.approvals.arguments import build_arguments
from console.admin.views import current_user, int_or_zero, post_value, render_page
from console.errors import Conflict, Invalid
from console.policy.roles import Verb
from console.policy.values import digest, sanitize_text
from console.queries.access import require


def editor(request: HttpRequest, tool_id: int) -> HttpResponse:
    user = current_user(request)
    tool = actions.find_tool(tool_id, actor=user)
    rules = actions.rules_of(tool)
    context: dict[str, Any] = {"seen": digest(rules)}
    if request.method == "POST":
        require(user, Verb.CONFIGURE)
        rules, context["seen"], context["unsaved"] = _posted_rules(request), post_value(request, "seen"), True
        command, _colon, number = post_value(request, "do").partition(":")
        try:
            if command == "save" and post_value(request, "previewed") == digest(rules):
                actions.set_rules(tool, rules, actor=user, seen=context["seen"])
                messages.success(request, _("The rules are saved, and apply from the next call on."))
                return redirect(request.path)
            if command in ("save", "preview"):
                preview = actions.preview(tool, rules, actor=user)
                changed = [trial for trial in preview.calls if trial.changed]
                same = [trial for trial in preview.calls if not trial.changed]
                context |= {"preview": preview, "changed": changed, "same": same, "previewed": digest(rules)}
                context["stale"] = command == "save"
            else:
                context["focus"] = _rearrange(rules, command, int_or_zero(number))
        except (Invalid, Conflict) as refusal:
            context["refusal"] = refusal
    return render_page(
        request,
        "console/agents/argument_rules.html",
        str(tool),
        tool=tool,
        rules=rules,
        effects=wording.RULE_EFFECTS,
        default_effect=wording.RISK_EFFECTS[tool.risk_in_force],
        arguments=build_arguments({}, tool.schema),
        groups=[group.name for group in approver_groups()],
        **context,
    )


def _posted_rules(request: HttpRequest) -> list[dict[str, Any]]:
    count = min(int_or_zero(request.POST.get("count")), actions.MAX_RULES + 1)
    return [
        {key: sanitize_text(post_value(request, f"{key}-{index}")).strip() for key in actions.KEYS}
        | {"not_requester": f"not_requester-{index}" in request.POST}
        for index in range(count)
    ]


def _rearrange(rules: list[dict[str, Any]], command: str, index: int) -> int:
    """Add, remove or move up a rule in place, and return the index of the rule to focus."""
    if command == "add":
        rules.append({"effect": "ask", "approvals": 1})
        return len(rules) - 1
    if command == "remove" and index < len(rules):
        del rules[index]
    elif command == "up" and 0 < index < len(rules):
        rules.insert(index - 1, rules.pop(index))
    return max(0, index - 1)
