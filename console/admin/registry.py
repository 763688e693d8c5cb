"""Registers the model admins. Other apps' admins are left out: they check Django's permissions, not roles."""

from django.contrib.admin import AdminSite
from django.contrib.auth.models import Group, User

from console import models
from console.admin.accounts import groups, users
from console.admin.agents import agents, limits, prompts, providers, rules, tool_settings
from console.admin.operations import records, redaction, retention
from console.demo import admin as shop
from console.notifications.admin import channels, deliveries
from console.schedules import admin as schedules


def register(site: AdminSite) -> None:
    site.unregister([User, Group])  # Importing Django's user admin, to build on it, registers these.
    site.register(models.Agent, agents.AgentAdmin)
    site.register(models.ToolRule, rules.ToolRuleAdmin)
    site.register(models.Prompt, prompts.PromptAdmin)
    site.register(models.Provider, providers.ProviderAdmin)
    site.register(models.AgentKey, providers.AgentKeyAdmin)
    site.register(models.Price, limits.PriceAdmin)
    site.register(models.Quota, limits.QuotaAdmin)
    site.register(models.DegradationRule, limits.DegradationRuleAdmin)
    site.register(models.RedactionRule, redaction.RedactionRuleAdmin)
    site.register(models.Retention, retention.RetentionAdmin)
    site.register(models.Schedule, schedules.ScheduleAdmin)
    site.register(models.WebAccess, tool_settings.WebAccessAdmin)
    site.register(models.Database, tool_settings.DatabaseAdmin)
    site.register(models.Channel, channels.ChannelAdmin)
    site.register(models.WebhookHost, channels.WebhookHostAdmin)
    site.register(models.Delivery, deliveries.DeliveryAdmin)
    site.register(Group, groups.GroupAdmin)
    site.register(User, users.UserAdmin)
    site.register(models.LevelChange, records.LevelChangeAdmin)
    site.register(models.AuditEntry, records.AuditEntryAdmin)
    site.register(models.Order, shop.OrderAdmin)
    site.register(models.Refund, shop.RefundAdmin)
    site.register(models.OrderNote, shop.OrderNoteAdmin)
