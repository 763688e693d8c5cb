"""LangGraph's store: the items that graphs keep from one thread to the next."""

import json
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.protocol.task_context import ACCOUNT_PREFIX, END_USER_PREFIX
from console.protocol.values import digest, to_masked_json

SHARED = ""  # The owner of the shared area's items.
LABEL_END = "\x1f"


class StoreItem(models.Model):
    """An item of one owner's private area, or of the shared one."""

    owner = models.CharField(max_length=260, blank=True, help_text="As `owner_of` names them. Empty: shared.")
    requester = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="Of the task that last wrote it.",
    )
    # A prefix is a range of this column, so its migration gives it the collation "C" on PostgreSQL.
    path = models.TextField(help_text="The labels of its namespace, each followed by LABEL_END.")
    key = models.TextField()
    address = models.CharField(max_length=32, help_text="A digest of both, since a key may be long.")
    text = models.TextField(help_text="The value as JSON. A JSON column would reorder its keys.")
    fields = models.JSONField(null=True, help_text="What is embedded. Null: the default. False: nothing.")
    ttl_minutes = models.FloatField(null=True)
    expires_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-updated_at", "-id"]
        verbose_name = _("store item")
        constraints = [models.UniqueConstraint(fields=["address", "owner"], name="one_item_per_owner")]
        indexes = [
            models.Index(fields=["owner", "path"]),
            models.Index(fields=["updated_at", "id"]),
            models.Index(fields=["expires_at"], condition=~models.Q(expires_at=None), name="expiring_items"),
        ]

    def __str__(self) -> str:
        """Without its namespace or key, which may be personal."""
        return f"Store item {self.pk}"

    @property
    def namespace(self) -> list[str]:
        return self.path.split(LABEL_END)[:-1]

    @property
    def value(self) -> Any:
        return json.loads(self.text)

    @property
    def masked_value(self) -> Any:
        return to_masked_json(self.value)

    @property
    def is_shared(self) -> bool:
        return self.owner == SHARED

    @property
    def area(self) -> str:
        return "shared" if self.is_shared else "private"

    @property
    def end_user(self) -> str:
        return self.owner.removeprefix(END_USER_PREFIX) if self.owner.startswith(END_USER_PREFIX) else ""

    @property
    def account_name(self) -> str:
        """The name of the account that owns it, if one does."""
        return self.requester.username if self.requester and self.owner.startswith(ACCOUNT_PREFIX) else ""

    @property
    def revision(self) -> str:
        return digest(self.text, self.fields)


class StoreVectors(models.Model):
    """An item's embeddings under one project's `store.index`."""

    item = models.ForeignKey(StoreItem, models.CASCADE, related_name="vectors", db_index=False)
    index = models.CharField(max_length=32)
    data = models.BinaryField(help_text="As `console.store.rules.pack_vectors` writes them.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "index"], name="each_item_indexed_once")]

    def __str__(self) -> str:
        return f"Vectors of store item {self.item_id}"


class HiddenItem(models.Model):
    """A shared item that a graph has deleted for one owner."""

    item = models.ForeignKey(StoreItem, models.CASCADE, related_name="hidden_from", db_index=False)
    owner = models.CharField(max_length=260, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "owner"], name="each_item_hidden_once")]

    def __str__(self) -> str:
        return f"Store item {self.item_id}, hidden"


class ItemWriter(models.Model):
    """For whom a shared item was written, so that an erasure finds it."""

    item = models.ForeignKey(StoreItem, models.CASCADE, related_name="writers", db_index=False)
    owner = models.CharField(max_length=260, blank=True, db_index=True, help_text="Empty: an admin put it.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "owner"], name="each_item_writer_once")]

    def __str__(self) -> str:
        return f"A writer of store item {self.item_id}"
