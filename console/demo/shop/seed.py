from datetime import timedelta
from decimal import Decimal

from django.db import transaction
from django.utils import timezone

from console.models import Order

# Number, item, total, status, age in days.
_ORDERS = [
    (1001, "Desk lamp", "39.90", Order.Status.SHIPPED, 9),
    (1002, "Ceramic teapot set", "100.00", Order.Status.DELIVERED, 7),
    (1003, "Mechanical keyboard", "129.00", Order.Status.PAID, 2),
    (1004, "Wool blanket", "74.50", Order.Status.DELIVERED, 2),
    (1005, "Coffee grinder", "58.00", Order.Status.PAID, 1),
    (1006, "Noise-cancelling headphones", "249.00", Order.Status.PAID, 0),
]


@transaction.atomic
def seed_shop() -> None:
    """Add the demo orders that are missing. Those that exist keep their status, refunds and notes."""
    now = timezone.now()
    orders = [
        Order(number=number, item=item, total=Decimal(total), status=status, placed_at=now - timedelta(days))
        for number, item, total, status, days in _ORDERS
    ]
    Order.objects.bulk_create(orders, ignore_conflicts=True)
