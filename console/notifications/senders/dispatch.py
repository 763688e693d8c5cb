"""Sends due deliveries. Each receiver gets its own threads, so a slow one delays only itself."""

import logging
import threading

from django.db import connection

from console.errors import Invalid
from console.models import Approval, Delivery
from console.notifications.actions import deliveries
from console.notifications.actions.bursts import release_failures
from console.notifications.actions.outcome import Outcome
from console.notifications.actions.webhook_hosts import host_for
from console.notifications.senders import channels, webhooks

logger = logging.getLogger(__name__)

# Per receiver and worker. Chat messages should arrive in order; a webhook host may serve many tasks.
_MAX_SENDERS = {Delivery.Kind.CHANNEL.value: 1, Delivery.Kind.WEBHOOK.value: 4}
_senders: dict[threading.Thread, tuple[str, str]] = {}


def send_due_deliveries() -> None:
    for finished in [sender for sender in _senders if not sender.is_alive()]:
        del _senders[finished]
    release_failures()
    for kind, receiver in deliveries.due().order_by().values_list("kind", "receiver").distinct():
        if list(_senders.values()).count((kind, receiver)) < _MAX_SENDERS[kind]:
            sender = threading.Thread(
                target=send_to_receiver, args=(kind, receiver), name="deliver", daemon=True
            )
            _senders[sender] = kind, receiver
            sender.start()


def send_to_receiver(kind: str, receiver: str) -> None:
    try:
        while delivery := deliveries.claim(kind, receiver):
            approval = delivery.approval if delivery.tries > 1 else None
            if approval and approval.status != Approval.Status.PENDING:
                deliveries.drop(delivery)
            else:
                deliveries.record_attempt(delivery, _send(delivery))
    except Exception as error:
        logger.warning("Deliveries to %s stopped, and will be taken up again: %r", receiver, error)
    finally:
        connection.close()


def _send(delivery: Delivery) -> Outcome:
    channel, url = delivery.channel, ""
    if delivery.kind == Delivery.Kind.WEBHOOK and delivery.task:
        try:
            host = host_for(url := delivery.url or delivery.task.webhook)
        except Invalid as refusal:
            return Outcome(False, str(refusal), final=True)
    elif channel is None:
        return Outcome(False, "The channel has been removed.", final=True)
    connection.close()  # Do not hold a pooled connection while waiting for the receiver.
    try:
        if channel:
            message = delivery.payload
            return channels.send(
                channel, message["title"], message["text"], path=message["path"], tone=message["tone"]
            )
        return webhooks.send(host, url, delivery.message_id, delivery.payload)
    except Exception as error:
        logger.exception("Delivery %s could not be sent", delivery.pk)
        return Outcome(False, f"It could not be sent: {type(error).__name__}. The worker's log has more.")
