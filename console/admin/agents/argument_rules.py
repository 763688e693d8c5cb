"""The editor of a tool's argument rules. Rules are saved only if they are unchanged since their preview."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from console import wording
from console.actions.approvals import argument_rules as actions
from console.admin.action_forms import ActionForm, NumberField, TextField
from console.admin.approvals.arguments import build_arguments
from console.admin.pages import page
from console.admin.views import current_user, int_or_zero, render_page
from console.errors import Conflict, Invalid
from console.models import ToolRule
from console.policy.levels import Risk
from console.policy.roles import Verb
from console.protocol.values import digest, sanitize_text, sanitize_value
from console.queries.access import can, require
from console.queries.argument_rules import (
    MAX_RULES,
    InvalidRule,
    as_mapping,
    build_rules,
    find_tool,
    passes_no_gate,
    preview_rules,
    rules_of,
    too_few_approvers,
    with_run_rule,
)
from console.queries.people import approver_groups


class RuleForm(ActionForm):
    """One rule as it was typed. Its prefix is its index."""

    when, effect, approvals = TextField(strip=True), TextField(strip=True), TextField(strip=True)
    group, escalate_to = TextField(strip=True), TextField(strip=True)
    expiry, escalate_after = TextField(strip=True), TextField(strip=True)
    spot_check = TextField(strip=True)
    not_requester = forms.BooleanField(required=False)

    def add_prefix(self, field_name: str) -> str:
        return f"{field_name}-{self.prefix}"

    def clean(self) -> dict[str, Any]:
        # The page hides the share of a rule that lets nothing run.
        share = (
            self.cleaned_data["spot_check"].removesuffix("%") if self.cleaned_data["effect"] == "run" else ""
        )
        return sanitize_value(self.cleaned_data | {"spot_check": share})


class EditorForm(ActionForm):
    count = NumberField()
    seen = TextField()  # The digest of the stored rules that the person started from.
    previewed = TextField()  # The digest of the rules that were last previewed.
    do = TextField()

    def clean_do(self) -> tuple[str, int]:
        command, _colon, index = self.cleaned_data["do"].partition(":")
        return command, int_or_zero(index)

    def clean(self) -> dict[str, Any]:
        indexes = range(min(self.cleaned_data["count"], MAX_RULES + 1))
        return self.cleaned_data | {
            "rules": [RuleForm(self.data, prefix=str(n)).validated() for n in indexes]
        }


@page("console/toolrule/<int:tool_id>/rules/", name="argument_rules", roles=Verb.OBSERVE)
def editor(request: HttpRequest, tool_id: int) -> HttpResponse:
    user = current_user(request)
    tool = find_tool(tool_id, actor=user)
    rules = rules_of(tool)
    stored, command, index = rules, "", 0
    context: dict[str, Any] = {"seen": digest(stored)}
    # No rule lets an unclassed tool run, so a proposal comes with the class that the tool counts as already.
    if classes_too := "propose" in request.GET and not tool.risk and tool.asks_for_want_of_class:
        tool.risk = Risk.RISKY
    if request.method == "POST":
        require(user, Verb.CONFIGURE)
        data = EditorForm(request.POST).validated()
        rules, (command, index) = data["rules"], data["do"]
        context |= {"seen": data["seen"], "unsaved": True}
    elif "propose" in request.GET and can(user, Verb.CONFIGURE):
        proposed = with_run_rule(
            stored, sanitize_text(request.GET["propose"]), int_or_zero(request.GET.get("spot_check"))
        )
        rules, command, context["unsaved"] = proposed, "preview", True
    try:
        if command in ("save", "preview"):
            previewed = digest(_checked(tool, rules, stored))
            if command == "save" and data["previewed"] == previewed:
                actions.set_rules(tool, rules, actor=user, seen=context["seen"], class_as_risky=classes_too)
                messages.success(request, _("The rules are saved, and apply from the next call on."))
                return redirect(request.path)
            preview = preview_rules(tool, rules, actor=user)
            changed = [trial for trial in preview.calls if trial.changed]
            same = [trial for trial in preview.calls if not trial.changed]
            context |= {"preview": preview, "changed": changed, "same": same, "previewed": previewed}
            context["stale"] = command == "save"
        elif command:
            context["focus"] = _rearrange(rules, command, index)
    except (Invalid, Conflict) as refusal:
        context["refusal"] = refusal
    return render_page(
        request,
        "console/agents/argument_rules.html",
        str(tool),
        tool=tool,
        rules=rules,
        classes_too=classes_too,
        effects=wording.RULE_EFFECTS,
        default_effect=wording.RISK_EFFECTS[tool.risk_in_force],
        runs_freely=passes_no_gate(tool),
        examples=wording.CONDITION_EXAMPLES.get(tool.via, wording.CONDITION_EXAMPLES[""]),
        arguments=build_arguments({}, tool.schema),
        groups=[group.name for group in approver_groups()],
        **context,
    )


def _checked(
    tool: ToolRule, rules: list[dict[str, Any]], stored: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Return the rules as they would be stored. A file may name people who have yet to sign in, but a form not."""
    for index, rule in enumerate(rules):
        if rule["approvals"] == "" and rule["effect"] == "ask":
            raise InvalidRule(index, "approvals", _("Say how many people must approve."))
    built = build_rules(tool, rules)
    for index, one in enumerate(built):
        # One that is stored already must not stand in the way of another change.
        if as_mapping(one) not in stored and (shortage := too_few_approvers(one)):
            raise InvalidRule(index, "approvals", shortage)
    return [as_mapping(one) for one in built]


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
