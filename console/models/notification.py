import uuid

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.models.approval import Approval
from console.models.task import Task
from console.policy.origins import BadAddress, parse_allowed_origin


class Channel(models.Model):
    """A mailbox, a chat or anything else that Apprise can reach."""

    TOPICS = ("approvals", "escalations", "in_doubt", "failures", "levels")
    SECRETS = ("url",)

    name = models.CharField(_("name"), max_length=100, unique=True)
    url = models.TextField(_("address"))  # See console.vault.
    service = models.CharField(_("service"), max_length=100, blank=True, editable=False)
    approvals = models.BooleanField(_("new approvals"), default=True)
    escalations = models.BooleanField(_("escalations"), default=True)
    in_doubt = models.BooleanField(_("actions in doubt"), default=True)
    failures = models.BooleanField(_("failed tasks"), default=True)
    levels = models.BooleanField(_("level changes"), default=True)
    agents_may_send = models.BooleanField(
        _("agents may send to it"), default=False, help_text=_("With the tool send_message.")
    )

    class Meta:
        ordering = ["name"]
        verbose_name, verbose_name_plural = _("channel"), _("channels")

    def __str__(self) -> str:
        return self.name


class WebhookHost(models.Model):
    """A server to which a task's webhook may go."""

    SECRETS = ("secret",)

    origin = models.CharField(_("host"), max_length=300, unique=True)
    secret = models.TextField(_("signing secret"))  # See console.vault.

    class Meta:
        ordering = ["origin"]
        verbose_name, verbose_name_plural = _("webhook host"), _("webhook hosts")

    def __str__(self) -> str:
        return self.origin

    def clean(self) -> None:
        try:
            self.origin = self.origin and parse_allowed_origin(self.origin)
        except BadAddress as error:
            raise ValidationError({"origin": str(error)}) from error


class Delivery(models.Model):
    """One message for one receiver: an outbox entry until it is sent, and then its log."""

    class Kind(models.TextChoices):
        CHANNEL = "channel", _("Channel")
        WEBHOOK = "webhook", _("Webhook")

    class Status(models.TextChoices):
        PENDING = "pending", _("Pending")
        DELIVERED = "delivered", _("Delivered")
        FAILED = "failed", _("Failed")
        DROPPED = "dropped", _("No longer needed")
        MERGED = "merged", _("In a summary")

    uid = models.UUIDField(default=uuid.uuid4, editable=False)
    kind = models.CharField(_("kind"), max_length=10, choices=Kind)
    receiver = models.CharField(_("receiver"), max_length=300)  # A channel's name, or a webhook's host.
    url = models.TextField(blank=True)  # A run's webhook. A task's is on the task.
    channel = models.ForeignKey(Channel, models.SET_NULL, null=True, related_name="deliveries")
    task = models.ForeignKey(Task, models.CASCADE, null=True, related_name="deliveries")
    approval = models.ForeignKey(Approval, models.CASCADE, null=True, related_name="deliveries")
    event = models.CharField(_("event"), max_length=40)
    payload = models.JSONField()

    status = models.CharField(_("status"), max_length=10, choices=Status, default=Status.PENDING)
    tries = models.PositiveSmallIntegerField(_("tries"), default=0)
    attempts = models.JSONField(default=list)
    # While a try is under way, this is when its sender is presumed dead. A pending delivery without one is
    # held, since it may go into a summary.
    next_at = models.DateTimeField(null=True, default=timezone.now)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        ordering = ["-id"]
        verbose_name, verbose_name_plural = _("delivery"), _("deliveries")
        indexes = [
            models.Index(fields=["next_at"], condition=Q(status="pending"), name="deliveries_due"),
            models.Index(fields=["status", "id"]),
        ]

    def __str__(self) -> str:
        return f"{self.event} → {self.receiver}"

    @property
    def message_id(self) -> str:
        """The same on every try, so that a receiver can detect a duplicate."""
        return f"msg_{self.uid.hex}"
