"""Claims, retries and expires deliveries. Delivery is at least once: a sender may die after sending."""

import random
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from console.actions.audit import audit
from console.db import clock
from console.errors import NotFound
from console.models import Delivery
from console.notifications.actions.outcome import Outcome
from console.policy.roles import Verb
from console.protocol.values import mask_secrets
from console.queries.access import Actor, require

Status = Delivery.Status

RETRY_DELAYS = (2, 10, 60, 300, 1800, 7200, 18_000, 36_000, 36_000)  # Seconds after each failed try.
CLAIM_TIMEOUT = timedelta(seconds=30)  # Longer than any try may take.
DELIVERY_RETENTION = timedelta(days=30)
_MAX_STORED_ATTEMPTS = 30


def due() -> QuerySet[Delivery]:
    return Delivery.objects.filter(status=Status.PENDING, next_at__lte=clock.now())


def claim(kind: str, receiver: str) -> Delivery | None:
    """Claim the receiver's next due delivery. If several workers pick the same one, only one wins."""
    waiting = due().filter(kind=kind, receiver=receiver).order_by("next_at", "id")
    while delivery := waiting.all().first():
        unclaimed = due().filter(pk=delivery.pk, next_at=delivery.next_at)
        delivery.tries, delivery.next_at = delivery.tries + 1, clock.now() + CLAIM_TIMEOUT
        if unclaimed.update(tries=delivery.tries, next_at=delivery.next_at):
            return delivery
    return None


def record_attempt(delivery: Delivery, outcome: Outcome) -> None:
    now = clock.now()
    attempt = {"at": now.isoformat(), "ok": outcome.ok, "detail": mask_secrets(outcome.detail)}
    status, next_at = Status.DELIVERED if outcome.ok else Status.FAILED, None
    if not (outcome.ok or outcome.final) and delivery.tries <= len(RETRY_DELAYS):
        wait = max(RETRY_DELAYS[delivery.tries - 1] * random.uniform(0.9, 1.1), outcome.retry_after)
        status, next_at = Status.PENDING, now + timedelta(seconds=wait)
    attempts = [*delivery.attempts, attempt][-_MAX_STORED_ATTEMPTS:]
    _still_claimed(delivery).update(status=status, next_at=next_at, attempts=attempts)


def drop(delivery: Delivery) -> None:
    _still_claimed(delivery).update(status=Status.DROPPED, next_at=None, tries=delivery.tries - 1)


def _still_claimed(delivery: Delivery) -> QuerySet[Delivery]:
    return Delivery.objects.filter(pk=delivery.pk, next_at=delivery.next_at)


@transaction.atomic
def send_again(delivery_id: int, *, actor: Actor) -> Delivery:
    require(actor, Verb.STEER)
    if (delivery := Delivery.objects.select_for_update().filter(pk=delivery_id).first()) is None:
        raise NotFound(_("There is no such delivery."))
    delivery.status, delivery.tries, delivery.next_at = Status.PENDING, 0, clock.now()
    delivery.save()
    audit("delivery.repeated", delivery, actor=actor)
    return delivery


def delete_old_deliveries() -> None:
    old = Delivery.objects.filter(created_at__lt=clock.now() - DELIVERY_RETENTION).exclude(
        status=Status.PENDING
    )
    if found := list(old.order_by("created_at").values_list("pk", flat=True)[:500]):
        Delivery.objects.filter(pk__in=found).delete()
