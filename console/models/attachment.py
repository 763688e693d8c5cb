import zstandard
from django.db import models
from django.db.models import Q

from console.models.evaluation import Case
from console.models.task import Thread


class Attachment(models.Model):
    """A file that came with a task's input, or a large value. It is stored once, and deleted with its last link."""

    class Kind(models.TextChoices):
        FILE = "file"  # Its content is its base64 text as it was sent, since the graph must get just that.
        VALUE = "value"  # Its content is MessagePack.

    digest = models.CharField(primary_key=True, max_length=64, help_text="SHA-256 of its content.")
    kind = models.CharField(max_length=5, choices=Kind, default=Kind.FILE)
    image_type = models.CharField(max_length=20, blank=True, help_text="Set if a page may show it.")
    compressed = models.BinaryField(help_text="Its content, in Zstandard.")
    masked = models.BinaryField(
        null=True, help_text="Likewise, with the console's secrets hidden, if it has any."
    )

    def __str__(self) -> str:
        return self.digest

    @property
    def base64_text(self) -> str:
        return zstandard.decompress(self.compressed).decode()


class AttachmentLink(models.Model):
    """Says that a thread or a case has an attachment."""

    attachment = models.ForeignKey(Attachment, models.PROTECT, related_name="links")
    thread = models.ForeignKey(
        Thread, models.CASCADE, null=True, related_name="attachment_links", db_index=False
    )
    case = models.ForeignKey(Case, models.CASCADE, null=True, related_name="attachment_links", db_index=False)
    state_only = models.BooleanField(default=False, help_text="It goes with the thread's checkpoints.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["thread", "attachment"], name="attachment_once_per_thread"),
            models.UniqueConstraint(fields=["case", "attachment"], name="attachment_once_per_case"),
            models.CheckConstraint(
                condition=Q(thread=None) ^ Q(case=None), name="attachment_link_has_one_holder"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.attachment_id} of {self.thread_id or self.case_id}"
