from typing import Any

from django.contrib import admin
from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import Count, Q, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from console.admin.base import ConfigurationAdmin
from console.admin.rules import rules_table, save_classes
from console.models import Agent, LevelChange, ToolRule
from console.models.level import level_in_force
from console.policy.levels import Level, stricter
from console.templatetags.console import badge, toned


class AgentAdmin(ConfigurationAdmin):
    empty_text = _("No agents yet. Set AGENTOPS_GRAPHS to the path of your langgraph.json, and restart.")
    list_display = ["name", "state", "in_force", "tools", "budget"]
    ordering = ["name"]
    change_form_before_template = "console/parts/agent.html"
    fieldsets = [
        (_("Budget of each task"), {"fields": ["budget_model_calls", "budget_tokens", "budget_steps"]}),
        (_("Approvals"), {"fields": ["approval_expiry"]}),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Agent]:
        tool = Q(rules__kind=ToolRule.Kind.TOOL)
        return Agent.objects.order_by("name").annotate(
            tool_count=Count("rules", filter=tool),
            unclassed=Count("rules", filter=tool & Q(rules__risk="")),
            overall=Subquery(LevelChange.objects.filter(agent=None).values("level")[:1]),
        )

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], **kwargs: Any
    ) -> HttpResponse:
        agent = kwargs["obj"]
        context |= {**rules_table(request, agent.rules.all()), "level_in_force": level_in_force(agent)}
        return super().render_change_form(request, context, **kwargs)

    def save_related(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        super().save_related(request, *args, **kwargs)
        save_classes(request)

    @admin.display(description=_("State"))
    def state(self, agent: Agent) -> str:
        if not agent.load_error:
            return toned(_("Ready"), "good")
        cause = Truncator(agent.load_error.strip().rpartition("\n")[2]).chars(120)
        return format_html("<span>{} {}</span>", toned(_("Cannot run"), "bad"), cause)

    @admin.display(description=_("Level in force"))
    def in_force(self, agent: Any) -> str:
        return badge(stricter(agent.overall or Level.L3, agent.level))

    @admin.display(description=_("Tools"))
    def tools(self, agent: Any) -> str:
        if not agent.unclassed:
            return str(agent.tool_count)
        counts = {"count": agent.unclassed, "all": agent.tool_count}
        text = ngettext("%(count)d of %(all)d unclassed", "%(count)d of %(all)d unclassed", agent.unclassed)
        return toned(text % counts, "warn")

    @admin.display(description=_("Budget of each task"))
    def budget(self, agent: Agent) -> str:
        return _("%(calls)s model calls, %(tokens)s tokens, %(steps)s steps") % {
            "calls": intcomma(agent.budget_model_calls),
            "tokens": intcomma(agent.budget_tokens),
            "steps": intcomma(agent.budget_steps),
        }
