"""The demo shop's data, to see what the support agent did."""

from django.contrib import admin
from django.db.models import QuerySet, Sum
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from console.admin.base import ReadOnlyAdmin, time_column
from console.admin.navigation import Link, add_links
from console.models import Order
from console.policy.roles import Verb


def add_shop_links() -> None:
    add_links(
        _("Demo"),
        Link(_("Orders"), "package_2", "console_order_changelist", Verb.OBSERVE),
        Link(_("Refunds"), "payments", "console_refund_changelist", Verb.OBSERVE),
        Link(_("Notes"), "sticky_note_2", "console_ordernote_changelist", Verb.OBSERVE),
        first=True,
    )


def add_sample_web_links(url: str) -> None:
    add_links(
        _("Demo"),
        Link(_("Sample sites"), "travel_explore", "", Verb.ENTER, f"{url}/"),
        Link(_("Sample chat"), "chat", "", Verb.ENTER, f"{url}/chat"),
    )


class OrderAdmin(ReadOnlyAdmin):
    empty_text = _("The demo shop is filled when the console starts with --demo.")
    list_display = fields = readonly_fields = ["number", "item", "total", "refunded", "status", "placed"]

    placed = time_column("placed_at", _("Placed"))

    def get_queryset(self, request: HttpRequest) -> QuerySet[Order]:
        return Order.objects.annotate(refunded=Sum("refunds__amount")).order_by("number")

    @admin.display(description=_("Refunded"))
    def refunded(self, order: Order) -> str | None:
        amount = vars(order)["refunded"]
        return None if amount is None else f"{amount:.2f}"


class RefundAdmin(ReadOnlyAdmin):
    empty_text = _("No refunds yet. Ask the support agent for one.")
    list_display = fields = readonly_fields = ["order", "amount", "reason", "when"]

    when = time_column("created_at", _("When"))


class OrderNoteAdmin(ReadOnlyAdmin):
    list_title = _("Notes")
    empty_text = _("No notes yet. Ask the support agent to add one to an order.")
    list_display = fields = readonly_fields = ["order", "text", "when"]

    when = time_column("created_at", _("When"))
