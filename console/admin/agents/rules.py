"""Tool rules: a table that sets the class of many at once, and a form for one rule's limits."""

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
from console.policy.roles import Verb
from console.protocol.values import sanitize_text
from console.templatetags.console import json_block

_UNREVIEWED = "unreviewed"  # Matches no radio button, so that choosing "None" is a change too.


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
    """Return the context of console/agents/rules_table.html. Tools and nodes are separate: their defaults differ."""
    ordered = rules.select_related("agent").defer("schema").order_by("-kind", "agent__name", "name")
    found = paginate(request, ordered.annotate(argument_rule_count=Count("argument_rules")), 300)
    changes = ClassesForm(request.POST).changes()
    for rule in found.rows:
        # A form that is redisplayed with an error keeps the posted choice.
        rule.initial_risk = _UNREVIEWED if rule.needs_review else rule.risk
        rule.selected_risk = changes.get(rule.pk, rule.initial_risk)
    groups = {kind: [rule for rule in found.rows if rule.kind == kind] for kind in ToolRule.Kind.values}
    return {
        "rules": found,
        "rule_groups": groups,
        # Most nodes never need a class, so their group is collapsed until one has it.
        "open_groups": {ToolRule.Kind.TOOL, *(rule.kind for rule in found.rows if rule.initial_risk)},
        "risks": wording.RISK_EFFECTS,
        "any_unclassed": any(not rule.risk for rule in groups[ToolRule.Kind.TOOL]),
    }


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
    readonly_fields = ["description", "arguments"]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj and obj.kind == ToolRule.Kind.NODE:
            return [(None, {"fields": ["risk", "idempotent", "timeout", "max_calls"]})]
        return [
            (None, {"fields": ["description", "risk", "idempotent"]}),
            (_("Limits"), {"fields": ["timeout", "max_calls", "polling"]}),
            (_("Only for read tools"), {"fields": ["fallback", "cache_seconds", "cache_shared"]}),
            (_("Input schema"), {"fields": ["arguments"]}),
        ]

    @admin.display(description=_("Arguments"))
    def arguments(self, rule: ToolRule) -> str:
        return json_block(rule.schema)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        require_role(request.user, self.view_roles)
        rules = ToolRule.objects.all()
        if agent := sanitize_text(request.GET.get("agent", "")):
            rules = rules.filter(agent__name=agent)
        if "unclassed" in request.GET:
            rules = rules.filter(risk="")
        return render_page(
            request, "console/agents/rules.html", str(_("Tool rules")), **rules_table_context(request, rules)
        )
