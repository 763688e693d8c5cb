"""Finding tasks and entries of the audit log, for pages and the API alike."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db import connection
from django.db.models import OuterRef, Q, QuerySet, Subquery, TextField, Value
from django.db.models.functions import Cast, Concat, Replace
from django.utils.translation import gettext as _

from console.errors import Invalid
from console.models import Agent, AuditEntry, Call, Task
from console.policy import personal_data, redaction
from console.policy.roles import Verb
from console.protocol import secrets
from console.protocol.values import as_text, to_masked_json
from console.queries.access import can, require, tasks_for
from console.queries.keyset_pagination import Scan
from console.queries.redaction import is_viewer_only

MAX_WORDS = 10

_WORD = re.compile(r'["“]([^"”]+)["”]|(\S+)')
_ID = re.compile(r"[0-9a-f]{8}(?:(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})?", re.IGNORECASE)
_PLAIN_LABEL = re.compile(r"[\w:/@-]+", re.ASCII)  # Both databases write it in JSON as it is.
_USER_MESSAGE_PREFIX = '{"messages": [{"role": "user", "content": '  # As both databases write it.
_MASKS = {
    redaction.REDACTED,
    redaction.REDACTION_TIMED_OUT,
    secrets.MASK,
    *(kind.mask for kind in personal_data.DETECTORS),
}
_MASK = re.compile("|".join(map(re.escape, _MASKS)))


def search_tasks(
    viewer: User,
    *,
    unused: tuple[str, ...] = (),
    q: str = "",
    thread: UUID | None = None,
    stop_reason: str = "",
    status: str = "",
    mode: str = "",
    user: str = "",
    end_user: str = "",
    requester: str = "",
    metadata: dict[str, Any] | None = None,
    agent: str = "",
    tool: str = "",
    background: bool = False,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Scan[Task]:
    """`unused` names columns that the caller does not show, so they need not be loaded."""
    period = _between("created_at", since, until)
    visible = tasks_for(viewer).filter(period)
    by_id = _id_filter(visible, q.strip())
    account = _account_id(user) if user else None
    # Each has an index, and the one that is likely to leave the fewest tasks comes first. Names become ids
    # beforehand, since PostgreSQL plans for the average user or agent when it has to join.
    indexed = [
        by_id,
        thread and Q(thread=thread),
        stop_reason and _partial_index_filter("stop_reason", stop_reason, above=""),
        status not in ("", "succeeded") and Q(status=status),
        mode not in ("", Task.Mode.LIVE) and _partial_index_filter("mode", mode, above=Task.Mode.LIVE),
        background and Q(background=True),
        end_user and _end_user_filter(end_user),
        requester and Q(requester=_account_id(requester)),
        user and _user_filter(user, account),
        agent and Q(agent=Agent.objects.filter(name=agent).values_list("pk", flat=True).first()),
        status == "succeeded" and Q(status=status),
    ]
    conditions = [condition for condition in indexed if isinstance(condition, Q)]
    tasks = visible.filter(*conditions, Q(mode=mode) if mode == Task.Mode.LIVE else Q())
    tasks = tasks.select_related("agent", "requester", "version")
    tasks = tasks.defer(
        "agent__input_schema", "agent__context_schema", "agent__outline", "version__definition"
    )
    if not (background or by_id or thread):
        tasks = tasks.filter(background=False)
    if tool:
        # Not EXISTS, which PostgreSQL may answer by reading every call. Nor the bare name, whose index it
        # may read once for each task.
        calls = Call.objects.alias(named=Concat("name", Value(""))).exclude(kind=Call.Kind.MODEL)
        calls = calls.filter(task=OuterRef("pk"), named=tool).order_by()
        tasks = tasks.alias(called=Subquery(calls.values("pk")[:1])).filter(called__isnull=False)
    # A requester's own tasks are a condition with an index already, and so are those of a service's end user.
    first = conditions[:1] if can(viewer, Verb.OBSERVE) or by_id else [Q(requester=viewer)]
    if can(viewer, Verb.ACT_FOR_OTHERS) and (named := end_user or (user if account is None else "")):
        first.append(_end_user_filter(named))
    elif is_viewer_only(viewer) and (end_user or (user and account is None)):
        first = []  # Where the search stops would show whether a hidden id is in use.
    leading = Task.objects.filter(period, *first)
    words, labels = [] if by_id else _split_words(q), metadata or {}
    if words:
        tasks = tasks.alias(
            request=Replace(Cast("input", TextField()), Value(_USER_MESSAGE_PREFIX), output_field=TextField())
        )
        tasks, unused = tasks.filter(*map(_word_prefilter, words)), (*{*unused} - {"input", "answer"},)
    if labels:
        tasks = tasks.alias(labels=Cast("metadata", TextField())).filter(_labels_prefilter(labels))

    def matches_as_loaded(task: Task) -> bool:
        """A viewer's tasks are redacted as they are loaded, so what is hidden matches nothing."""
        return (
            end_user in ("", task.user)
            and (user in ("", task.user) or task.requester_id == account)
            and _has_labels(task.metadata, labels)
            and (not words or _contains_words(task, words))
        )

    return Scan(leading, tasks.defer(*unused), "created_at", matches_as_loaded)


def search_audit_log(
    viewer: User,
    *,
    q: str = "",
    actor: str = "",
    action: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
) -> Scan[AuditEntry]:
    """The text search skips `data`, which is redacted."""
    require(viewer, Verb.OBSERVE)
    entries = AuditEntry.objects.filter(_between("at", since, until))
    conditions = [Q(pair) for pair in (("action", action), ("actor", actor)) if pair[1]]
    columns = ("actor", "action", "subject", "subject_id")
    texts = [Q.create([(f"{name}__icontains", word) for name in columns], Q.OR) for word in _split_words(q)]
    leading = entries.filter(action=action) if action else entries
    return Scan(leading, entries.filter(*conditions, *texts).select_related("content"), "at")


def _between(column: str, since: datetime | None, until: datetime | None) -> Q:
    if since and until and until <= since:
        raise Invalid(_("The end of the range must be later than its start."), field="until")
    return Q.create([(f"{column}__{lookup}", at) for lookup, at in (("gte", since), ("lt", until)) if at])


def _partial_index_filter(column: str, value: str, *, above: str) -> Q:
    """SQLite uses a partial index only if the query repeats its condition, which misleads PostgreSQL."""
    return Q((column, value)) & (Q((f"{column}__gt", above)) if connection.vendor == "sqlite" else Q())


def _account_id(name: str) -> int | None:
    return User.objects.filter(username=name).values_list("pk", flat=True).first()


def _end_user_filter(user: str) -> Q:
    return _partial_index_filter("user", user, above="")


def _user_filter(name: str, account: int | None) -> Q:
    """No one index serves both kinds of user, so both are asked for only if both have this name."""
    if account is None:
        return _end_user_filter(name)
    is_both = Task.objects.filter(_end_user_filter(name)).exists()
    return Q(requester=account) | (_end_user_filter(name) if is_both else Q())


def _labels_prefilter(labels: dict[str, Any]) -> Q:
    """By the text of the JSON, since each database has its own rules for keys, and for comparing values."""
    texts = (text for pair in labels.items() for text in pair if isinstance(text, str))
    return Q.create([("labels__contains", text) for text in texts if _PLAIN_LABEL.fullmatch(text)])


def _has_labels(metadata: dict[str, Any], labels: dict[str, Any]) -> bool:
    """A query string has no types, so the text "41" also finds the number."""
    return all(
        key in metadata
        and (
            as_text(metadata[key]) == wanted
            if isinstance(wanted, str)
            else metadata[key] == wanted and isinstance(metadata[key], bool) == isinstance(wanted, bool)
        )
        for key, wanted in labels.items()
    )


def _split_words(text: str) -> list[str]:
    words = [phrase or word for phrase, word in _WORD.findall(text)]
    if len(words) > MAX_WORDS:
        raise Invalid(
            _("A search has at most %(most)s words. Put a phrase in quotes.") % {"most": MAX_WORDS},
            field="q",
        )
    return words


def _id_filter(tasks: QuerySet[Task], text: str) -> Q | None:
    """Match the text as a task id, the prefix that pages show, or a thread id.

    Return None if no task has it, since it may be an order number.
    """
    if not _ID.fullmatch(text):
        return None
    first, last = (UUID(text.replace("-", "").ljust(32, digit)) for digit in "0f")
    ids = tasks.order_by().values_list("pk", flat=True)
    found = list(ids.filter(pk__range=(first, last))[:100]) or list(
        ids.filter(thread=first)[:100] if first == last else ()
    )
    return Q(pk__in=found) if found else None


def _word_prefilter(word: str) -> Q:
    # SQLite, and PostgreSQL in the C locale, ignore case only in ASCII.
    forms = {word} if word.isascii() else {word, word.lower(), word.upper(), word.capitalize()}
    escaped = (json.dumps(form, ensure_ascii=connection.vendor == "sqlite")[1:-1] for form in forms)
    return Q.create(
        [
            *(("answer__icontains", form) for form in forms),
            *(("request__icontains", form) for form in escaped),
        ],
        Q.OR,
    )


def _contains_words(task: Task, words: list[str]) -> bool:
    """Return whether the words are in the task as it was loaded, which for a viewer is redacted.

    Masks are removed first: a letter of "[e-mail]" would otherwise match only if the address had it.
    """
    text = _MASK.sub("\0", "\0".join(_iter_texts(to_masked_json([task.input, task.answer])))).casefold()
    return all(word.casefold() in text for word in words)


def _iter_texts(value: Any) -> Iterator[str]:
    match value:
        case {"messages": list(messages), **rest}:
            yield from _iter_texts([messages, rest])
        case {"role": str(), "content": content}:
            yield from _iter_texts(content)
        case dict():
            yield from _iter_texts(list(map(list, value.items())))
        case list():
            for item in value:
                yield from _iter_texts(item)
        case _:
            yield value if isinstance(value, str) else json.dumps(value)
