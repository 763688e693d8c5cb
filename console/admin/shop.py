"""The demo shop's data, to see what the support agent did."""

from django.contrib import admin
from django.db.models import QuerySet, Sum
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from console.admin.base import ReadOnlyAdmin, time_column
from console.models import Order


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
