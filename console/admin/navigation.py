"""The sidebar. The links without a heading are always visible, and the other sections are collapsed."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from console.policy.roles import Verb
from console.queries.access import can


@dataclass(frozen=True)
class Link:
    title: Any
    icon: str
    route: str
    verb: Verb
    external_url: str = ""  # An address outside the console, in place of a route.

    @property
    def url(self) -> str:
        return self.external_url or reverse(f"admin:{self.route}")


_added: dict[Any, list[Link]] = {}


def add_links(section: Any, *links: Link, first: bool = False) -> None:
    known = _added.get(section, [])
    _added[section] = [*links, *known] if first else [*known, *links]


def _sections() -> dict[str, list[Link]]:
    sections = {
        "": [
            Link(_("Home"), "home", "index", Verb.ENTER),
            Link(_("Approvals"), "approval", "approvals", Verb.ENTER),
            Link(_("Manual queue"), "support_agent", "manual", Verb.ENTER),
            Link(_("Tasks"), "list_alt", "tasks", Verb.ENTER),
            Link(_("Start a task"), "add_circle", "start", Verb.SUBMIT),
            Link(_("Agents"), "smart_toy", "console_agent_changelist", Verb.OBSERVE),
            Link(_("Releases"), "rocket_launch", "releases", Verb.OBSERVE),
            Link(_("Workers"), "dns", "workers", Verb.OBSERVE),
            Link(_("Audit log"), "receipt_long", "console_auditentry_changelist", Verb.OBSERVE),
        ],
        _("Agent setup"): [
            Link(_("Define an agent"), "edit_note", "define", Verb.CONFIGURE),
            Link(_("Prompt library"), "menu_book", "console_prompt_changelist", Verb.OBSERVE),
            Link(_("Tool rules"), "rule", "console_toolrule_changelist", Verb.OBSERVE),
            Link(_("MCP servers"), "hub", "mcp_servers", Verb.OBSERVE),
            Link(_("Schedules"), "schedule", "console_schedule_changelist", Verb.OBSERVE),
            Link(_("Web access"), "public", "console_webaccess_changelist", Verb.CONFIGURE),
            Link(_("Databases"), "database", "console_database_changelist", Verb.CONFIGURE),
        ],
        _("Models and limits"): [
            Link(_("Providers"), "cloud", "console_provider_changelist", Verb.CONFIGURE),
            Link(_("Agent keys"), "badge", "console_agentkey_changelist", Verb.CONFIGURE),
            Link(_("Prices"), "sell", "console_price_changelist", Verb.OBSERVE),
            Link(_("Quotas"), "speed", "console_quota_changelist", Verb.OBSERVE),
            Link(_("Degradation rules"), "trending_down", "console_degradationrule_changelist", Verb.OBSERVE),
            Link(_("Level history"), "history", "console_levelchange_changelist", Verb.OBSERVE),
        ],
        _("Notifications"): [
            Link(_("Channels"), "forum", "console_channel_changelist", Verb.CONFIGURE),
            Link(_("Webhook hosts"), "webhook", "console_webhookhost_changelist", Verb.CONFIGURE),
            Link(_("Deliveries"), "outbox", "console_delivery_changelist", Verb.OBSERVE),
        ],
        _("People and data"): [
            Link(_("Users"), "group", "auth_user_changelist", Verb.CONFIGURE),
            Link(_("Approver groups"), "groups", "auth_group_changelist", Verb.OBSERVE),
            Link(_("API tokens"), "key", "tokens", Verb.ENTER),
            Link(_("Memories"), "psychology", "memories", Verb.ENTER),
            Link(_("Redaction"), "visibility_off", "console_redactionrule_changelist", Verb.CONFIGURE),
            Link(_("Retention"), "auto_delete", "console_retention_changelist", Verb.CONFIGURE),
        ],
    }
    for title, links in _added.items():
        sections.setdefault(str(title), []).extend(links)
    return sections


def navigation(request: HttpRequest) -> dict[str, Any]:
    sections = {
        title: allowed
        for title, links in _sections().items()
        if (allowed := [link for link in links if can(request.user, link.verb)])
    }
    matching = [link for links in sections.values() for link in links if request.path.startswith(link.url)]
    current = next((link for link in matching if link.route != "index" or link.url == request.path), None)
    return {"sections": sections, "current": current}
