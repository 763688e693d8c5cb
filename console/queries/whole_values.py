"""Finds the whole value that a preview stands for, on behalf of a user."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.db.models.lookups import GreaterThan
from django.utils.translation import gettext as _

from console.errors import Forbidden, NotFound
from console.formats.packed_json import is_binary, is_text, json_pieces
from console.models import AuditContent, Message, Task
from console.models.redaction import Personal
from console.policy.attachments import decode_image
from console.protocol import packed
from console.protocol.large_values import LARGE_BYTES, read_preview
from console.protocol.secrets import mask, masking
from console.protocol.values import as_text, to_masked_json
from console.queries.access import tasks_for
from console.queries.large_values import shown_content, shown_value
from console.queries.redaction import is_redacted_for, is_viewer_only, redact_for_user
from console.queries.sizes import text_length
from console.queries.task_settings import secrets_in_thread

MAX_ANSWER_BYTES = 1 << 20  # Of one that a page draws.


class WholeValue(NamedTuple):
    is_text: bool  # Or else it is JSON.
    pieces: Iterable[str]


def read_value(user: User, task: Task, digest: str) -> WholeValue | bytes:
    """`task` is one that the user may see. Secrets are hidden."""
    from console.runner.stock_storage import unpack_as_data  # It imports LangGraph, which is slow.

    if is_redacted_for(user, task):
        raise _hidden_error()
    secrets = [*secrets_in_thread(task)]

    def masked_data(content: bytes) -> Any:
        with masking(secrets):
            return to_masked_json(unpack_as_data(content))

    if content := shown_content(digest, task.thread_id):
        if is_binary(content):
            with masking(secrets):
                return packed.unpack(packed.masked(content))
        if not is_text(content):
            return WholeValue(False, json_pieces(content, masked_data))
        with masking(secrets):
            return WholeValue(True, [mask(unpack_as_data(content))])
    for row in _large_rows(task):
        if digest in (taken := row.shorten()):
            return WholeValue(isinstance(taken[digest], str), [as_text(to_masked_json(taken[digest]))])
    raise _missing_error()


def read_image(user: User, task: Task, digest: str) -> bytes:
    """Return the image that a value holds in base64."""
    value = read_value(user, task, digest)
    if isinstance(value, WholeValue) and value.is_text and (image := decode_image("".join(value.pieces))):
        return image
    raise NotFound(_("This value is not an image that a page may show."))


def task_with_value(user: User, digest: str) -> Task:
    """Return a task through which the user may download a stored value."""
    tasks = tasks_for(user).filter(thread__attachment_links__attachment=digest).only("id")
    if task := (tasks.filter(requester=user) if is_viewer_only(user) else tasks).first():
        return task
    raise _hidden_error() if is_viewer_only(user) else _missing_error()


def has_readable_answer(task: Task) -> bool:
    """Whether its answer is a preview of one that a page can draw whole."""
    preview = read_preview(task.answer)
    return preview is not None and preview.size <= MAX_ANSWER_BYTES


def whole_answer(user: User, task: Task) -> str:
    """It is small enough to be redacted, so a viewer gets it too."""
    preview = read_preview(task.answer)
    stored = shown_value(preview.digest, task.thread_id) if preview and has_readable_answer(task) else None
    # A person may have typed the preview, and with it the size.
    if stored is None or len(text := as_text(stored)) > MAX_ANSWER_BYTES:
        return task.answer
    return redact_for_user(user, task, text)


def _large_rows(task: Task) -> Iterator[Personal]:
    """Yield the rows that a list or a stream may have shortened as it read them."""
    yield Task.objects.get(pk=task.pk)
    tables: list[QuerySet[Any]] = [
        task.approvals.all(),
        task.events.all(),
        AuditContent.objects.filter(task=task),
        task.calls.defer("result"),
        Message.objects.filter(thread=task.thread_id),
    ]
    for rows in tables:
        sizes = (text_length(name) for name in rows.model.previewed)
        large = rows.filter(Q(*(GreaterThan(size, LARGE_BYTES // 2) for size in sizes), _connector=Q.OR))
        for pk in large.values_list("pk", flat=True):
            yield from rows.filter(pk=pk)


def _hidden_error() -> Forbidden:
    return Forbidden(_("Large values are hidden from viewers, since redacting one would take too long."))


def _missing_error() -> NotFound:
    return NotFound(_("There is no such value. Retention may have deleted it."))
