"""The log of what was sent to channels and webhooks."""

from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _

from console.admin.base import ReadOnlyAdmin, time_column
from console.admin.idempotent_forms import idempotent_form_handler
from console.admin.navigation import Link
from console.admin.pages import page
from console.admin.views import FormResult, current_user
from console.models import Delivery
from console.notifications.actions.deliveries import send_again
from console.policy.roles import Verb
from console.templatetags.console import json_block, link, time_tag, tone_badge

_TONES = {"pending": "warn", "delivered": "good", "failed": "bad", "dropped": "plain", "merged": "plain"}


def status_badge(status: str) -> str:
    return tone_badge(Delivery.Status(status).label, _TONES[status])


@admin.register(Delivery)
class DeliveryAdmin(ReadOnlyAdmin):
    sidebar = Link(_("Deliveries"), "outbox", _("Notifications"), 330)
    empty_text = _("Every message to a channel or a webhook will be listed here, with how it went.")
    list_display = ["when", "receiver", "about", "state", "last_try"]
    list_filter = ["status", "kind"]
    fields = readonly_fields = ["when", "kind", "receiver", "about", "state", "history", "content"]
    change_form_outer_before_template = "console/notifications/delivery.html"

    when = time_column("created_at", _("When"))

    @admin.display(description=_("About"))
    def about(self, delivery: Delivery) -> str:
        path = delivery.payload.get("path") or reverse("admin:task", args=[delivery.task_id])
        return link(delivery.payload.get("title", delivery.event), path)

    @admin.display(description=_("Status"))
    def state(self, delivery: Delivery) -> str:
        badge = status_badge(delivery.status)
        if delivery.status == Delivery.Status.PENDING and not delivery.next_at:
            return format_html("<span>{} {}</span>", badge, _("It waits for the burst of failures to end."))
        if not (delivery.next_at and delivery.attempts):
            return badge
        return format_html("<span>{} {} {}</span>", badge, _("Next try:"), time_tag(delivery.next_at))

    @admin.display(description=_("Last try"))
    def last_try(self, delivery: Delivery) -> str:
        return delivery.attempts[-1]["detail"] if delivery.attempts else "–"

    @admin.display(description=_("Tries"))
    def history(self, delivery: Delivery) -> str:
        tries = ((time_tag(attempt["at"]), attempt["detail"]) for attempt in delivery.attempts)
        return format_html_join("", "<p>{} · {}</p>", tries) or "–"

    @admin.display(description=_("Message"))
    def content(self, delivery: Delivery) -> str:
        if delivery.kind == Delivery.Kind.WEBHOOK:
            return json_block(delivery.payload)
        return format_html('<div class="verbatim">{}</div>', delivery.payload["text"])


@page("deliveries/<int:delivery_id>/resend/", name="resend", roles=Verb.ENTER)
@idempotent_form_handler
def resend(request: HttpRequest, delivery_id: int) -> FormResult:
    send_again(delivery_id, actor=current_user(request))
    return FormResult(go_to=reverse("admin:console_delivery_changelist"))
