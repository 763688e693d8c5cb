"""The demo shop that the support agent works on."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.models.redaction import Personal


class Order(models.Model):
    class Status(models.TextChoices):
        PAID = "paid", _("Paid")
        SHIPPED = "shipped", _("Shipped")
        DELIVERED = "delivered", _("Delivered")
        CANCELLED = "cancelled", _("Cancelled")

    number = models.PositiveIntegerField(_("number"), primary_key=True)
    item = models.CharField(_("item"), max_length=200)
    total = models.DecimalField(_("total"), max_digits=10, decimal_places=2)
    status = models.CharField(_("status"), max_length=10, choices=Status)
    placed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["number"]
        verbose_name = _("order")
        verbose_name_plural = _("orders")

    def __str__(self) -> str:
        return _("Order %(number)s") % {"number": self.number}


class Refund(Personal):
    order = models.ForeignKey(Order, models.CASCADE, verbose_name=_("order"), related_name="refunds")
    amount = models.DecimalField(_("amount"), max_digits=10, decimal_places=2)
    reason = models.TextField(_("reason"))
    created_at = models.DateTimeField(default=timezone.now)

    personal = ("reason",)

    class Meta:
        ordering = ["-id"]
        verbose_name = _("refund")
        verbose_name_plural = _("refunds")

    def __str__(self) -> str:
        return _("%(amount)s for order %(number)s") % {"amount": self.amount, "number": self.order_id}


class OrderNote(Personal):
    order = models.ForeignKey(Order, models.CASCADE, verbose_name=_("order"), related_name="notes")
    text = models.TextField(_("text"))
    created_at = models.DateTimeField(default=timezone.now)

    personal = ("text",)

    class Meta:
        ordering = ["-id"]
        verbose_name = _("order note")
        verbose_name_plural = _("order notes")

    def __str__(self) -> str:
        return _("Note on order %(number)s") % {"number": self.order_id}
