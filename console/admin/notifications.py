"""Channels, webhook hosts and the delivery log. An address or a secret can be written here, and never read."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import OuterRef, Subquery
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminTextInputWidget

from console.actions import vault
from console.actions.access import require
from console.actions.notifications import channels, webhooks
from console.actions.notifications.deliveries import send_again
from console.admin.base import ReadOnlyAdmin, time_column
from console.admin.forms import LimitsAdmin, SecretField, secret_in_words
from console.admin.views import Done, change, user_of
from console.models import Channel, Delivery, WebhookHost
from console.policy.roles import Verb
from console.templatetags.console import moment, raw, toned

_TONES = {"pending": "warn", "delivered": "good", "failed": "bad", "dropped": "plain"}


def _status_badge(status: str) -> str:
    return toned(Delivery.Status(status).label, _TONES[status])


def _service_name(address: str) -> str:
    return channels.service_name(address, from_browser=True)


class ChannelForm(forms.ModelForm):
    address = SecretField(
        label=_("Address"),
        check=_service_name,
        help_text=_(
            "An Apprise URL, such as mailtos://user:password@example.com, feishu://TOKEN, dingtalk://TOKEN or "
            "wecombot://KEY; or a Slack or Discord webhook's own address. Stored encrypted, and never shown again."
        ),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.fields["address"].required, self.fields["address"].label = False, _("New address")


class ChannelAdmin(LimitsAdmin):
    form = ChannelForm  # type: ignore[assignment]
    view_verb = Verb.CONFIGURE
    can_add = True
    empty_text = _("No channels yet. Add one to be told by mail or in a chat when something needs a person.")
    list_display = ["name", "service", "told_of", "last_delivery"]
    readonly_fields = ["stored"]
    change_form_outer_before_template = "console/parts/channel.html"

    def get_queryset(self, request: HttpRequest) -> Any:
        last = Delivery.objects.filter(channel=OuterRef("pk")).values("status")[:1]
        return super().get_queryset(request).annotate(last_status=Subquery(last))

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        return [
            (None, {"fields": ["name", *(["stored"] if obj else []), "address"]}),
            (_("Tell it of"), {"fields": Channel.TOPICS}),
            (_("Agents"), {"fields": ["agents_may_send"]}),
        ]

    def entered(self, obj: Any, form: forms.ModelForm, change: bool) -> dict[str, Any]:
        typed = form.cleaned_data["address"]
        new = {"url": vault.seal(typed), "service": _service_name(typed)} if typed else {}
        return super().entered(obj, form, change) | new

    @admin.display(description=_("Address"))
    def stored(self, channel: Channel) -> str:
        return " · ".join(filter(None, [channel.service, secret_in_words(channel.url)]))

    @admin.display(description=_("Topics"))
    def told_of(self, channel: Channel) -> str:
        topics = [self.opts.get_field(topic) for topic in Channel.TOPICS if getattr(channel, topic)]
        return capfirst(", ".join(str(topic.verbose_name) for topic in topics) or str(_("none")))

    @admin.display(description=_("Last message"))
    def last_delivery(self, channel: Any) -> str:
        return _status_badge(channel.last_status) if channel.last_status else "–"


class WebhookHostForm(forms.ModelForm):
    new_secret = SecretField(
        label=_("Signing secret"),
        check=webhooks.check_secret,
        widget=UnfoldAdminTextInputWidget({"autocomplete": "off", "spellcheck": "false"}),
        help_text=_(
            "Copy it to the receiver before you save. It is stored encrypted, and never shown again."
        ),
    )

    class Meta:
        help_texts = {"origin": _("Such as hooks.example.com, which means HTTPS, or http://intranet:8080.")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        field = self.fields["new_secret"]
        if self.instance.pk:
            field.required, field.label = False, _("New signing secret")
        else:
            field.initial = webhooks.new_secret()


class WebhookHostAdmin(LimitsAdmin):
    form = WebhookHostForm  # type: ignore[assignment]
    view_verb = Verb.CONFIGURE
    can_add = True
    empty_text = _(
        "No host is allowed, so a task with a webhook is refused. Add the server that should get them."
    )
    list_display = ["origin", "stored"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["origin", *(["stored"] if obj else []), "new_secret"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        # Or else one host's secret would sign messages for another.
        return ["origin", "stored"] if obj else []

    def entered(self, obj: Any, form: forms.ModelForm, change: bool) -> dict[str, Any]:
        typed = form.cleaned_data["new_secret"]
        return super().entered(obj, form, change) | ({"secret": vault.seal(typed)} if typed else {})

    @admin.display(description=_("Signing secret"))
    def stored(self, host: WebhookHost) -> str:
        return secret_in_words(host.secret)


class DeliveryAdmin(ReadOnlyAdmin):
    empty_text = _("Every message to a channel or a webhook will be listed here, with how it went.")
    list_display = ["when", "receiver", "about", "state", "last_try"]
    list_filter = ["status", "kind"]
    fields = readonly_fields = ["when", "kind", "receiver", "about", "state", "history", "content"]
    change_form_outer_before_template = "console/parts/delivery.html"

    when = time_column("created_at", _("When"))

    @admin.display(description=_("About"))
    def about(self, delivery: Delivery) -> str:
        path = delivery.payload.get("path") or reverse("admin:task", args=[delivery.task_id])
        return format_html(
            '<a class="link" href="{}">{}</a>', path, delivery.payload.get("title", delivery.event)
        )

    @admin.display(description=_("Status"))
    def state(self, delivery: Delivery) -> str:
        badge = _status_badge(delivery.status)
        if not (delivery.next_at and delivery.attempts):
            return badge
        return format_html("<span>{} {} {}</span>", badge, _("Next try:"), moment(delivery.next_at))

    @admin.display(description=_("Last try"))
    def last_try(self, delivery: Delivery) -> str:
        return delivery.attempts[-1]["detail"] if delivery.attempts else "–"

    @admin.display(description=_("Tries"))
    def history(self, delivery: Delivery) -> str:
        tries = ((moment(attempt["at"]), attempt["detail"]) for attempt in delivery.attempts)
        return format_html_join("", "<p>{} · {}</p>", tries) or "–"

    @admin.display(description=_("Message"))
    def content(self, delivery: Delivery) -> str:
        if delivery.kind == Delivery.Kind.WEBHOOK:
            return raw(delivery.payload)
        return format_html('<div class="verbatim">{}</div>', delivery.payload["text"])


@change
def test_channel(request: HttpRequest, channel_id: int) -> Done:
    require(request.user, Verb.CONFIGURE)
    return Done(reveal=channels.send_test(get_object_or_404(Channel, pk=channel_id), actor=user_of(request)))


@change
def resend(request: HttpRequest, delivery_id: int) -> Done:
    send_again(delivery_id, actor=user_of(request))
    return Done(go_to=reverse("admin:console_delivery_changelist"))
