"""Channels and webhook hosts. Their addresses and secrets are write-only."""

from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, Subquery
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminTextInputWidget

from console.admin.fields import AddressField, SecretField, describe_secret
from console.admin.forms import SecretAdmin, SecretForm
from console.admin.navigation import Link
from console.admin.pages import page
from console.admin.views import FormResult, current_user, form_handler
from console.models import Channel, Delivery, WebhookHost
from console.notifications.actions.webhook_hosts import check_secret, new_secret
from console.notifications.admin.deliveries import status_badge
from console.notifications.senders import channels
from console.policy.roles import Verb


def _service_name(address: str) -> str:
    return channels.service_name(address, from_browser=True)


class ChannelForm(SecretForm):
    address = AddressField(
        check=_service_name,
        help_text=_(
            "An Apprise URL, such as mailtos://user:password@example.com, feishu://TOKEN, dingtalk://TOKEN or "
            "wecombot://KEY; or a Slack or Discord webhook's own address. Stored encrypted, and never shown again."
        ),
    )


@admin.register(Channel)
class ChannelAdmin(SecretAdmin):
    sidebar = Link(_("Channels"), "forum", _("Notifications"), 310)
    form = ChannelForm
    empty_text = _("No channels yet. Add one to be told by mail or in a chat when something needs a person.")
    list_display = ["name", "service", "topics", "last_delivery"]
    readonly_fields = ["stored_secret"]
    change_form_outer_before_template = "console/notifications/channel.html"

    def get_queryset(self, request: HttpRequest) -> Any:
        last = Delivery.objects.filter(channel=OuterRef("pk")).values("status")[:1]
        return super().get_queryset(request).annotate(last_status=Subquery(last))

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        return [
            (None, {"fields": ["name", *(["stored_secret"] if obj else []), "address"]}),
            (_("Notify about"), {"fields": Channel.TOPICS}),
            (_("Agents"), {"fields": ["agents_may_send"]}),
        ]

    def derived_values(self, secret: str) -> dict[str, Any]:
        return {"service": _service_name(secret)}

    @admin.display(description=_("Address"))
    def stored_secret(self, channel: Channel) -> str:
        return " · ".join(filter(None, [channel.service, describe_secret(channel.url)]))

    @admin.display(description=_("Topics"))
    def topics(self, channel: Channel) -> str:
        topics = [self.opts.get_field(topic) for topic in Channel.TOPICS if getattr(channel, topic)]
        return capfirst(", ".join(str(topic.verbose_name) for topic in topics) or str(_("none")))

    @admin.display(description=_("Last message"))
    def last_delivery(self, channel: Any) -> str:
        return status_badge(channel.last_status) if channel.last_status else "–"


class WebhookHostForm(SecretForm):
    new_secret = SecretField(
        column="secret",
        label=_("Signing secret"),
        label_to_replace=_("New signing secret"),
        check=check_secret,
        widget=UnfoldAdminTextInputWidget({"autocomplete": "off", "spellcheck": "false"}),
        help_text=_(
            "Copy it to the receiver before you save. It is stored encrypted, and never shown again."
        ),
    )

    class Meta:
        help_texts = {"origin": _("Such as hooks.example.com, which means HTTPS, or http://intranet:8080.")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance.pk:
            self.fields["new_secret"].initial = new_secret()


@admin.register(WebhookHost)
class WebhookHostAdmin(SecretAdmin):
    sidebar = Link(_("Webhook hosts"), "webhook", _("Notifications"), 320)
    form = WebhookHostForm
    empty_text = _(
        "No host is allowed, so a task with a webhook is refused. Add the server that should get them."
    )
    list_display = ["origin", "stored_secret"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["origin", *(["stored_secret"] if obj else []), "new_secret"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        # The origin is fixed, so that one host's secret never signs messages for another.
        return ["origin", "stored_secret"] if obj else []

    @admin.display(description=_("Signing secret"))
    def stored_secret(self, host: WebhookHost) -> str:
        return describe_secret(host.secret)


@page("channels/<int:channel_id>/test/", name="test_channel", roles=Verb.CONFIGURE)
@form_handler
def test_channel(request: HttpRequest, channel_id: int) -> FormResult:
    return FormResult(
        reveal=channels.send_test(get_object_or_404(Channel, pk=channel_id), actor=current_user(request))
    )
