"""Storing the large values of a task. They are attachments of its thread, and are deleted like its files."""

from uuid import UUID

import zstandard
from django.db import transaction

from console import db
from console.actions.tasks.attachments import attachments_of, link_attachments
from console.db.short_transactions import short_transaction
from console.models import Attachment, AttachmentLink, Task
from console.protocol import packed
from console.protocol.large_values import digest_of
from console.protocol.secrets import has_secret

# The ORM would send the bytes as text of twice their size.
_INSERT = f"""INSERT INTO console_attachment (digest, kind, image_type, compressed, masked)
    VALUES (%s, '{Attachment.Kind.VALUE}', '', %s, %s) ON CONFLICT DO NOTHING"""


def keep_value(task: Task, digest: str, content: bytes | bytearray, *, state_only: bool) -> bool:
    """Store a value for a leased task's thread, or return False if the task's fence has moved.

    Without `content`, the thread has the value already. The task is locked only once the heavy part is done.
    """
    if content and digest_of(content) != digest:
        raise ValueError("A large value does not match its digest.")
    compressed = zstandard.compress(content)
    masked = zstandard.compress(packed.masked(bytes(content))) if has_secret(content) else None
    with short_transaction():
        # Locked, so that the clean-up does not get between this and the link.
        if content and not Attachment.objects.filter(pk=digest).select_for_update(no_key=True).exists():
            db.execute(_INSERT, digest, compressed, masked)
        leased = Task.objects.filter(pk=task.pk, fence=task.fence, lease_until__isnull=False)
        if not leased.select_for_update(no_key=True).exists():
            transaction.set_rollback(True)
            return False
        _link({digest} if content else set(), {digest}, task.thread_id, state_only=state_only)
    return True


def share_values(digests: set[str], source: UUID, target: UUID) -> None:
    """Give the `target` thread those of these values that the `source` thread has."""
    _link(digests & attachments_of(thread=source), digests, target, state_only=False)


def _link(new: set[str], used: set[str], thread: UUID, *, state_only: bool) -> None:
    link_attachments(new, thread_id=thread, state_only=state_only)
    if not state_only:
        AttachmentLink.objects.filter(thread=thread, attachment__in=used).update(state_only=False)
