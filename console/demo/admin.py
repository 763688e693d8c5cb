"""The demo shop's data, to see what the support agent did."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet, Sum
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from console.admin.base import ReadOnlyAdmin, time_column
from console.admin.navigation import Link, add_external_link
from console.models import Order, OrderNote, Refund
from console.policy.roles import Verb
from console.process_state import this_process


def _shop_link(title: Any, icon: str, position: int) -> Link:
    return Link(title, icon, _("Demo"), position, shown=lambda: this_process.shop_in_use)


def add_sample_web_links(url: str) -> None:
    add_external_link(Link(_("Sample sites"), "travel_explore", _("Demo"), 940), f"{url}/", roles=Verb.ENTER)
    add_external_link(Link(_("Sample chat"), "chat", _("Demo"), 950), f"{url}/chat", roles=Verb.ENTER)


@admin.register(Order)
class OrderAdmin(ReadOnlyAdmin):
    sidebar = _shop_link(_("Orders"), "package_2", 910)
    empty_text = _("The demo shop is filled when the console starts with --demo.")
    list_display = fields = readonly_fields = ["number", "item", "total", "refunded", "status", "placed"]

    placed = time_column("placed_at", _("Placed"))

    def get_queryset(self, request: HttpRequest) -> QuerySet[Order]:
        return Order.objects.annotate(refunded=Sum("refunds__amount")).order_by("number")

    @admin.display(description=_("Refunded"))
    def refunded(self, order: Order) -> str | None:
        amount = vars(order)["refunded"]
        return None if amount is None else f"{amount:.2f}"


@admin.register(Refund)
class RefundAdmin(ReadOnlyAdmin):
    sidebar = _shop_link(_("Refunds"), "payments", 920)
    empty_text = _("No refunds yet. Ask the support agent for one.")
    list_display = fields = readonly_fields = ["order", "amount", "reason", "when"]

    when = time_column("created_at", _("When"))


@admin.register(OrderNote)
class OrderNoteAdmin(ReadOnlyAdmin):
    sidebar = _shop_link(_("Notes"), "sticky_note_2", 930)
    empty_text = _("No notes yet. Ask the support agent to add one to an order.")
    list_display = fields = readonly_fields = ["order", "text", "when"]

    when = time_column("created_at", _("When"))
