from typing import Any

from django.contrib import admin, messages
from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import Count, Q, QuerySet, Subquery
from django.forms import ModelForm
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from console import wording
from console.admin.agents.rules import rules_table_context, save_classes
from console.admin.fields import NamesField
from console.admin.forms import PlainNumbersForm, SettingsAdmin
from console.admin.navigation import Link
from console.errors import format_choices
from console.models import Agent, LevelChange, ToolRule
from console.models.level import level_in_force
from console.models.tool_rule import is_present
from console.policy.budgets import PRESETS, Budget
from console.policy.levels import Level, stricter
from console.queries.touches import (
    outside_the_gates,
    reached_by,
    with_rules_to_fix,
)
from console.templatetags.console import badge, dollars, tone_badge

_BUDGET_FIELDS = ["budget_model_calls", "budget_tokens", "budget_steps", "budget_cost", "budget_seconds"]
_FIELDSETS = [
    (_("Budget of each task"), None, [*_BUDGET_FIELDS, "over_budget"]),
    (
        _("Loops and branches"),
        _(
            "A loop is a fourth identical call in a row, or a short cycle that repeats. The model is warned first."
        ),
        ["on_loop", "max_branches"],
    ),
    (
        _("Daily spend"),
        _(
            "The cap and each user's quota decide when a new task starts. They stop no task that is under way."
        ),
        ["daily_spend_cap", "over_quota", "cheaper_model"],
    ),
    (
        _("When the model is slow or fails"),
        _("Rate limits, server errors and time-outs are tried again first. Then the fallback is asked."),
        ["timeouts", "silence_timeout", "reply_timeout", "fallback_model", "fallback_provider"],
    ),
    (_("Model cache"), _("A reply from the cache costs nothing, and is marked."), ["model_cache_seconds"]),
    (
        _("Approvals"),
        _("A task that waits for a decision holds no worker."),
        ["approval_expiry", "requesters_answer"],
    ),
    (
        _("Callers and end users"),
        _("A service or an admin may set any key, and name the end user for whom a task runs."),
        ["open_keys", "store_writes"],
    ),
    (
        _("Workers"),
        _("Its tasks go to the workers that were started with this --queue, or with none."),
        ["queue"],
    ),
]


class AgentForm(PlainNumbersForm):
    open_keys = NamesField(
        label=_("Open keys"), required=False, help_text=Agent._meta.get_field("open_keys").help_text
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for part, default in Budget()._asdict().items():
            if field := self.fields.get(f"budget_{part}"):
                field.widget.attrs["placeholder"] = _("%(limit)s, then ask for more") % {
                    "limit": intcomma(default)
                }


class ArchivedFilter(admin.SimpleListFilter):
    """The page has a link of its own for this, so the filter offers no choices."""

    title = _("Archived")
    parameter_name = "archived"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[Any]:
        return []

    def has_output(self) -> bool:
        return True  # Django would skip a filter that has no choices.

    def queryset(self, request: HttpRequest, queryset: QuerySet[Agent]) -> QuerySet[Agent]:
        return queryset.filter(archived=bool(self.value()))


@admin.register(Agent)
class AgentAdmin(SettingsAdmin):
    form = AgentForm
    sidebar = Link(_("Agents"), "smart_toy", position=60)
    empty_text = _("No agents yet. Define one, or set AGENTOPS_GRAPHS to the path of your langgraph.json.")
    list_display = ["name", "state", "in_force", "tools", "budget"]
    list_filter = [ArchivedFilter]
    ordering = ["name"]
    change_list_template = "console/agents/agents.html"
    change_form_before_template = "console/agents/agent.html"
    empty_labels = {"fallback_provider": _("The same one")}

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        presets = {"presets": PRESETS if self.has_change_permission(request) else {}}
        budget = render_to_string("console/agents/presets.html", presets)
        return [
            (title, {"fields": fields, "description": description or budget})
            for title, description, fields in _FIELDSETS
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if request.GET.get("archived"):
            return super().changelist_view(request, {"title": _("Archived agents"), "shows_archived": True})
        return super().changelist_view(request, {"archived_count": Agent.objects.filter(archived=True).count})

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        changelist.has_filters = False  # Or else Unfold would draw a button for an empty panel.
        return changelist

    def get_queryset(self, request: HttpRequest) -> QuerySet[Agent]:
        tool = Q(rules__kind=ToolRule.Kind.TOOL) & is_present("rules__")
        return with_rules_to_fix(Agent.objects.order_by("name")).annotate(
            tool_count=Count("rules", filter=tool),
            global_level=Subquery(LevelChange.objects.filter(agent=None).values("level")[:1]),
        )

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], **kwargs: Any
    ) -> HttpResponse:
        agent = kwargs["obj"]
        context |= {
            **rules_table_context(request, agent.rules.all()),
            "level_in_force": level_in_force(agent),
            "reached": [(wording.TOUCH_CATEGORIES[one.category], one) for one in reached_by(agent.name)],
            "outside": outside_the_gates(agent.name),
            "never_governed": wording.NEVER_GOVERNED,
            "app_not_served": "http.app" in agent.ignored_keys and wording.APP_NOT_SERVED,
        }
        context["own_level"] = agent.level_changes.first()
        return super().render_change_form(request, context, **kwargs)

    def save_model(self, request: HttpRequest, obj: Any, form: ModelForm, change: bool) -> None:
        super().save_model(request, obj, form, change)
        declared = [*obj.context_schema.get("properties", {})]
        undeclared = [key for key in obj.open_keys if key not in declared]
        # Not refused, since a graph may read any key of `configurable` without declaring it.
        if undeclared and "open_keys" in form.changed_data:
            warning = _(
                "The graph does not declare these open keys: %(keys)s. Check their spelling: they work only if "
                "it reads them from configurable. It declares: %(declared)s."
            )
            names = {"keys": format_choices(undeclared), "declared": format_choices(declared)}
            messages.warning(request, warning % names)

    def save_related(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        super().save_related(request, *args, **kwargs)
        save_classes(request)

    @admin.display(description=_("State"))
    def state(self, agent: Any) -> str:
        if agent.archived:
            return tone_badge(_("Archived"), "plain")
        if not agent.load_error:
            return (
                tone_badge(_("Needs review"), "warn") if agent.unreviewed else tone_badge(_("Ready"), "good")
            )
        cause = Truncator(agent.load_error_summary).chars(120)
        return format_html("<span>{} {}</span>", tone_badge(_("Cannot run"), "bad"), cause)

    @admin.display(description=_("Level in force"))
    def in_force(self, agent: Any) -> str:
        return badge(stricter(agent.global_level or Level.L3, agent.level))

    @admin.display(description=_("Tools"))
    def tools(self, agent: Any) -> str:
        counts = {"count": agent.unclassed, "all": agent.tool_count}
        text = ngettext("%(count)d of %(all)d unclassed", "%(count)d of %(all)d unclassed", agent.unclassed)
        tools = tone_badge(text % counts, "warn") if agent.unclassed else str(agent.tool_count)
        if not (count := agent.writing_nodes):
            return tools
        nodes = ngettext("%(count)d unclassed node writes", "%(count)d unclassed nodes write", count)
        return format_html("<span>{} {}</span>", tools, tone_badge(nodes % {"count": count}, "warn"))

    @admin.display(description=_("Budget of each task"))
    def budget(self, agent: Agent) -> str:
        calls, tokens, steps = agent.budget.model_calls, agent.budget.tokens, agent.budget.steps
        counts = ", ".join(
            [
                ngettext("%(count)s model call", "%(count)s model calls", calls) % {"count": intcomma(calls)},
                ngettext("%(count)s token", "%(count)s tokens", tokens) % {"count": intcomma(tokens)},
                ngettext("%(count)s step", "%(count)s steps", steps) % {"count": intcomma(steps)},
            ]
        )
        return counts if agent.budget_cost is None else f"{counts}, {dollars(agent.budget_cost)}"
