"""The demo shop that the support agent works on."""

from django.db import models
from django.utils import timezone

from console.models.redaction import Personal


class Order(models.Model):
    class Status(models.TextChoices):
        PAID = "paid"
        SHIPPED = "shipped"
        DELIVERED = "delivered"
        CANCELLED = "cancelled"

    number = models.PositiveIntegerField(primary_key=True)
    item = models.CharField(max_length=200)
    total = models.DecimalField(max_digits=10, decimal_places=2)
    status = models.CharField(max_length=10, choices=Status)
    placed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["number"]

    def __str__(self) -> str:
        return f"Order {self.number}"


class Refund(Personal):
    order = models.ForeignKey(Order, models.CASCADE, related_name="refunds")
    amount = models.DecimalField(max_digits=10, decimal_places=2)
    reason = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    personal = ("reason",)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.amount} for order {self.order_id}"


class OrderNote(Personal):
    order = models.ForeignKey(Order, models.CASCADE, related_name="notes")
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    personal = ("text",)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Note on order {self.order_id}"
