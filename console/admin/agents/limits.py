"""Prices, quotas and degradation rules."""

from typing import Any

from django.contrib import admin
from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils.translation import gettext_lazy as _

from console.admin.forms import SettingsAdmin
from console.admin.navigation import MODELS_AND_LIMITS, Link
from console.models import DegradationRule, Price, Quota
from console.server.actions.accounts import END_USERS_USERNAME
from console.templatetags.console import account_name, badge, dollars


def _limit_column(field: str, label: Any, formatter: Any) -> Any:
    def cell(self: Any, row: Any) -> Any:
        return _("No limit") if getattr(row, field) is None else formatter(getattr(row, field))

    return admin.display(cell, description=label, ordering=field)


@admin.register(Price)
class PriceAdmin(SettingsAdmin):
    sidebar = Link(_("Prices"), "sell", MODELS_AND_LIMITS, 230)
    can_add = True
    empty_text = _("Well-known models have a price already. Add one for any other, or to override it.")
    list_display = ["model", "per_input", "per_output"]
    fields = ["model", "input", "output"]

    per_input = _limit_column("input", _("A million input tokens"), dollars)
    per_output = _limit_column("output", _("A million output tokens"), dollars)


@admin.register(Quota)
class QuotaAdmin(SettingsAdmin):
    sidebar = Link(_("Quotas"), "speed", MODELS_AND_LIMITS, 240)
    can_add = True
    empty_text = _("No quotas yet. Each user may start 600 tasks a minute, with no daily limit.")
    list_display = ["applies_to", "tasks", "tokens", "cost", "submissions_per_minute"]
    list_select_related = ["user"]
    empty_labels = {"user": _("Everyone")}
    offered_accounts = [END_USERS_USERNAME]
    fieldsets = [
        (None, {"fields": ["user", "end_user"]}),
        (
            _("Each day"),
            {
                "fields": ["daily_tasks", "daily_tokens", "daily_cost"],
                "description": _(
                    "For each user, from 00:00 UTC. Left empty: no limit. Past one, a new task waits for "
                    "the next day or uses the cheaper model, as its agent is set."
                ),
            },
        ),
        (
            _("Bursts"),
            {"fields": ["submissions_per_minute"], "description": _("Past this, a new task is refused.")},
        ),
    ]

    tasks = _limit_column("daily_tasks", _("Tasks a day"), intcomma)
    tokens = _limit_column("daily_tokens", _("Tokens a day"), intcomma)
    cost = _limit_column("daily_cost", _("Spend a day"), dollars)

    @admin.display(description=_("For"))
    def applies_to(self, quota: Quota) -> str:
        if quota.end_user:
            return _("End user %(user)s") % {"user": quota.end_user}
        return account_name(quota.user) if quota.user else str(_("Everyone without a quota of their own"))


@admin.register(DegradationRule)
class DegradationRuleAdmin(SettingsAdmin):
    sidebar = Link(_("Degradation rules"), "trending_down", MODELS_AND_LIMITS, 250)
    can_add = True
    empty_text = _("No level drops by itself. Add a rule to lower it when errors, rejections or spend rise.")
    list_display = ["scope", "metric", "condition", "drops_to"]
    list_select_related = ["agent"]
    empty_labels = {"agent": _("All agents")}
    fieldsets = [
        (
            None,
            {
                "fields": ["agent", "metric", "threshold", "window_minutes", "min_samples", "drop_to"],
                "description": _(
                    "The level drops by itself, and every page says why. Only a person raises it."
                ),
            },
        )
    ]

    @admin.display(description=_("For"))
    def scope(self, rule: DegradationRule) -> str:
        return str(rule.agent or _("All agents"))

    @admin.display(description=_("Condition"))
    def condition(self, rule: DegradationRule) -> str:
        if rule.metric == DegradationRule.Metric.HOURLY_SPEND:
            return _("Over %(amount)s") % {"amount": dollars(rule.threshold)}
        return _("Over %(threshold)g%% of at least %(min_samples)d, within %(window_minutes)d min") % vars(
            rule
        )

    @admin.display(description=_("Drops to"))
    def drops_to(self, rule: DegradationRule) -> str:
        return badge(rule.drop_to)
