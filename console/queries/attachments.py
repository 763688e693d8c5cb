"""Reading attachments. Whoever has a reference gets the file only through a thread that has it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from console.errors import Forbidden, NotFound
from console.models import Attachment, Task
from console.policy.attachments import File, files_in
from console.protocol.attachments import REFERENCE, size_of
from console.queries.redaction import is_redacted_for


def attachments_in(threads: Iterable[str | UUID]) -> QuerySet[Attachment]:
    return Attachment.objects.filter(links__thread__in=[*_console_threads(map(str, threads))])


def content_of(reference: str, threads: Iterable[str]) -> str:
    """Return the file's base64 text, or "" if none of the threads has it."""
    if not (match := REFERENCE.fullmatch(reference)):
        return ""
    found = attachments_in(threads).filter(pk=match["digest"], kind=Attachment.Kind.FILE).first()
    text = found.base64_text if found else ""
    return text if size_of(text) == int(match["size"]) else ""  # Limits go by the size that it states.


def read_file(user: User, task: Task, digest: str) -> tuple[Attachment, File]:
    """`task` is one that the user may see. A file cannot be redacted, so it is hidden from a viewer."""
    if is_redacted_for(user, task):
        raise Forbidden(_("Files are hidden from viewers, since they cannot be redacted."))
    file = next((file for file in files_in(task.input) if file.digest == digest), None)
    stored = file and attachments_in([task.thread_id]).filter(pk=digest, kind=Attachment.Kind.FILE).first()
    if not (file and stored):
        raise NotFound(_("The task has no such file."))
    return stored, file


def images_among(tasks: Iterable[Task]) -> set[str]:
    """Return the digests of the tasks' files that a page may show. It makes no query if there are no files."""
    digests = [file.digest for task in tasks for file in files_in(task.input)]
    return set(Attachment.objects.filter(pk__in=digests).exclude(image_type="").values_list("pk", flat=True))


def _console_threads(names: Iterable[str]) -> Iterator[UUID]:
    for name in names:
        with suppress(ValueError):  # A graph may name a thread as it likes.
            yield UUID(name)
