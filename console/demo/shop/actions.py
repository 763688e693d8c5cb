"""The demo shop. It represents an external system, so the gates authorize and record its calls."""

from decimal import Decimal

from django.db import transaction
from django.db.models import Sum

from console.errors import Conflict, Invalid, NotFound
from console.models import Order, OrderNote, Refund
from console.protocol.values import sanitize_text


def find_order(number: int, *, lock: bool = False) -> Order:
    orders = Order.objects.select_for_update() if lock else Order.objects.all()
    if order := orders.filter(pk=number).first():
        return order
    raise NotFound(f"There is no order {number}.")


def refundable(order: Order) -> Decimal:
    return order.total - (order.refunds.aggregate(sum=Sum("amount"))["sum"] or 0)


@transaction.atomic
def add_note(number: int, text: str) -> OrderNote:
    if not text.strip():
        raise Invalid("The note is empty.", field="text")
    return find_order(number).notes.create(text=sanitize_text(text.strip()))


@transaction.atomic
def refund(number: int, amount: Decimal, reason: str) -> Refund:
    # Two tasks can refund one order together; the lock makes the slower one see the first refund.
    order = find_order(number, lock=True)
    if not amount.is_finite() or amount <= 0:
        raise Invalid("The amount must be above zero.", field="amount")
    if amount > (left := refundable(order)):
        raise Conflict(f"Only {left:.2f} of order {number} can still be refunded.")
    if amount != round(amount, 2):
        raise Invalid("The amount must be in whole cents.", field="amount")
    return order.refunds.create(amount=amount, reason=sanitize_text(reason))


@transaction.atomic
def cancel_order(number: int, reason: str) -> Decimal:
    """Cancel an order that has not shipped, and refund what is left of its price. Returns that amount."""
    order = find_order(number, lock=True)
    if order.status != Order.Status.PAID:
        raise Conflict(f"Order {number} is already {order.status}, so it cannot be cancelled.")
    order.status = Order.Status.CANCELLED
    order.save(update_fields=["status"])
    if left := refundable(order):
        order.refunds.create(amount=left, reason=sanitize_text(reason))
    return left
