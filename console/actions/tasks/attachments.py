"""Storing attachments, and linking them to the threads and cases that have them."""

from collections.abc import Collection, Mapping
from typing import Any
from uuid import UUID

import zstandard
from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext as _

from console.errors import Invalid
from console.models import Attachment, AttachmentLink, Thread
from console.policy.attachments import files_in, first_bytes, image_type
from console.protocol.attachments import size_of


def attach_files(thread: Thread, graph_input: Any, contents: Mapping[str, str]) -> None:
    """Store `contents`, as `detach_files` returns them. The input may also refer to files sent earlier."""
    if not (sizes := {(file.digest, file.size) for file in files_in(graph_input)}):
        return
    # In order, and locked, so that neither another submission nor the clean-up gets in between.
    for digest, size in sorted(sizes):
        stored = Attachment.objects.filter(kind=Attachment.Kind.FILE).select_for_update(no_key=True)
        if text := contents.get(digest):
            columns = {
                "compressed": zstandard.compress(text.encode()),
                "image_type": image_type(first_bytes(text)),
            }
            stored.only("pk").get_or_create(columns, pk=digest)
        else:
            own = AttachmentLink.objects.filter(
                thread__requester=thread.requester_id, thread__user=thread.user
            )
            earlier = stored.filter(pk=digest, pk__in=own.values("attachment")).first()
            text = earlier.base64_text if earlier else ""
        if not text or size_of(text) != size:
            raise unknown_file_error()
    link_attachments({digest for digest, _ in sizes}, thread_id=thread.pk)


def unknown_file_error() -> Invalid:
    return Invalid(
        _("The input refers to a file that is not stored for it. Send the file itself."), field="input"
    )


def attachments_of(**holder: Any) -> set[str]:
    return set(AttachmentLink.objects.filter(**holder).values_list("attachment", flat=True))


def link_attachments(digests: Collection[str], **holder: Any) -> None:
    """`holder` is `thread_id` or `case`. Each file must have another link, or be locked."""
    links = [AttachmentLink(attachment_id=digest, **holder) for digest in digests]
    AttachmentLink.objects.bulk_create(links, ignore_conflicts=True)


def unlink_attachments(threads: Collection[UUID], *only: Q) -> None:
    if AttachmentLink.objects.filter(*only, thread__in=threads).delete()[0]:
        delete_unused_attachments()


@transaction.atomic
def delete_unused_attachments() -> None:
    unused = Attachment.objects.filter(~Exists(AttachmentLink.objects.filter(attachment=OuterRef("pk"))))
    # A submission locks a file that it links to. Once these are locked, no link to them can be on its way.
    if locked := list(unused.select_for_update(skip_locked=True).values_list("pk", flat=True)):
        unused.filter(pk__in=locked).only("pk").delete()
