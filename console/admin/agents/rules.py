"""Tool rules: a table that sets the class of many at once, and a form for one rule's limits."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.contrib import admin, messages
from django.db import transaction
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from console import wording
from console.actions.configuration import configure
from console.admin.action_forms import ActionForm, TextField
from console.admin.forms import SettingsAdmin
from console.admin.navigation import AGENT_SETUP, Link
from console.admin.pages import page
from console.admin.roles import require_role
from console.admin.views import (
    FormResult,
    current_user,
    form_handler,
    int_or_zero,
    paginate,
    render_page,
)
from console.models import ToolRule
from console.models.tool_rule import is_present
from console.policy.levels import Risk
from console.policy.roles import Verb
from console.protocol.records import Via
from console.protocol.values import sanitize_text
from console.queries.names import agent_ids
from console.queries.touches import group_of, touches_by_rule
from console.templatetags.console import json_block

_UNREVIEWED = "unreviewed"  # Matches no radio button, so that choosing "None" is a change too.
_CACHE = ("cache_seconds", "cache_shared")
# The settings that mean something for each group, besides the class, `idempotent`, `timeout` and `max_calls`.
_FURTHER_SETTINGS = {
    "tool": ("polling", "fallback", *_CACHE),
    "function": ("polling", *_CACHE),
    "direct": _CACHE,
}
_LIMITS_NOTES = {
    "function": _("They apply once it has a class."),
    "provider": _("They do not apply while it is classed as read."),
}


@dataclass(frozen=True)
class RuleGroup:
    key: str
    title: str
    intro: str
    rules: list[ToolRule]

    @property
    def may_lack_class(self) -> bool:
        return self.key in ("function", "node")

    @property
    def any_ask(self) -> bool:
        return any(rule.asks_for_want_of_class for rule in self.rules)

    @property
    def is_open(self) -> bool:
        """Most nodes never need a class, so their group is collapsed until one has or needs it."""
        return self.key != "node" or self.any_ask or any(rule.risk for rule in self.rules)


class ClassesForm(ActionForm):
    """Has a field for each rule in the submitted table, beside the class that the table showed for it."""

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.fields = {name: TextField(show_hidden_initial=True) for name in data if name.startswith("risk-")}

    def add_initial_prefix(self, field_name: str) -> str:
        return f"was-{field_name}"

    def changes(self) -> dict[int, str]:
        """Return the new classes, by rule id."""
        data = self.validated()
        return {int_or_zero(name.removeprefix("risk-")): data[name] for name in self.changed_data}


def rules_table_context(request: HttpRequest, rules: QuerySet[ToolRule]) -> dict[str, Any]:
    """Return the context of console/agents/rules_table.html. The groups' defaults differ."""
    ordered = (
        rules.filter(is_present())
        .select_related("agent")
        .defer("schema")
        .order_by("-kind", "agent__name", "name")
    )
    found = paginate(request, ordered.annotate(argument_rule_count=Count("argument_rules")), 300)
    changes = ClassesForm(request.POST).changes()
    for rule in found.rows:
        # A form that is redisplayed with an error keeps the posted choice.
        rule.initial_risk = _UNREVIEWED if rule.needs_review else rule.risk
        rule.selected_risk = changes.get(rule.pk, rule.initial_risk)
    _add_touches(found.rows)
    groups = [
        RuleGroup(key, str(title), str(intro), members)
        for key, (title, intro) in wording.RULE_GROUPS.items()
        if (members := [rule for rule in found.rows if group_of(rule) == key])
    ]
    return {"rules": found, "rule_groups": groups, "risks": wording.RISK_EFFECTS}


def _add_touches(rules: Collection[Any]) -> None:
    """Set what console/agents/reached.html shows."""
    touches = touches_by_rule(rules)
    for rule in rules:
        rule.reached = touches.get(rule.pk, [])
        rule.is_belied = rule.risk == Risk.READ and any(touch.writes for touch in rule.reached)


@transaction.atomic
def save_classes(request: HttpRequest) -> int:
    """Save only the rows that this user changed, so as not to overwrite another user's newer choice."""
    changed = ClassesForm(request.POST).changes()
    rules = ToolRule.objects.filter(pk__in=changed).order_by("pk")
    return sum(configure(rule, _risk_values(changed[rule.pk]), actor=current_user(request)) for rule in rules)


def _risk_values(risk: str) -> dict[str, str]:
    return {"risk": risk} if risk else {"risk": "", "replaces": ""}


@page("rules/class/", name="class_rules", roles=Verb.CONFIGURE)
@form_handler
def set_classes(request: HttpRequest) -> FormResult:
    count = save_classes(request)
    messages.success(
        request, ngettext("%(count)d rule changed.", "%(count)d rules changed.", count) % {"count": count}
    )
    return FormResult(go_to=f"{reverse('admin:console_toolrule_changelist')}?{request.GET.urlencode()}")


@admin.register(ToolRule)
class ToolRuleAdmin(SettingsAdmin):
    sidebar = Link(_("Tool rules"), "rule", AGENT_SETUP, 130)
    change_form_template = "console/agents/tool.html"
    change_form_before_template = "console/agents/tool_intro.html"
    readonly_fields = ["description", "arguments"]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        group = group_of(obj) if obj else "tool"
        if group == "node":
            return [(None, {"fields": ["risk", "idempotent", "timeout", "max_calls"]})]
        offered = () if obj and obj.via == Via.MAIL else _FURTHER_SETTINGS.get(group, ())

        def kept(*names: str) -> list[str]:
            # One that `apply` has set stays, so that it can be cleared.
            return [name for name in names if name in offered or getattr(obj, name)]

        limits = {
            "fields": ["timeout", "max_calls", *kept("polling")],
            "description": _LIMITS_NOTES.get(group),
        }
        fieldsets: list[tuple[Any, dict[str, Any]]] = [
            (None, {"fields": ["description", "risk", "idempotent"]}),
            (_("Limits"), limits),
            (_("Only for read tools"), {"fields": kept("fallback", *_CACHE)}),
            (_("Input schema"), {"fields": ["arguments"] if group in ("tool", "function") else []}),
        ]
        return [(title, options) for title, options in fieldsets if options["fields"]]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        kwargs["help_texts"] = {"risk": wording.RULE_GROUPS[group_of(obj) if obj else "tool"][1]}
        return super().get_form(request, obj, change, **kwargs)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], **kwargs: Any
    ) -> HttpResponse:
        _add_touches([kwargs["obj"]])
        return super().render_change_form(request, context, **kwargs)

    @admin.display(description=_("Arguments"))
    def arguments(self, rule: ToolRule) -> str:
        return json_block(rule.schema)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        require_role(request.user, self.view_roles)
        rules = ToolRule.objects.filter(agent__archived=False)
        if agent := sanitize_text(request.GET.get("agent", "")):
            rules = ToolRule.objects.filter(agent__in=agent_ids(agent))
        if "unclassed" in request.GET:
            rules = rules.filter(risk="", state_only=False)
        return render_page(
            request, "console/agents/rules.html", str(_("Tool rules")), **rules_table_context(request, rules)
        )
