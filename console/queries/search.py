"""Finding tasks, for pages and the API alike."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection
from django.db.models import OuterRef, Q, QuerySet, Subquery, TextField, Value
from django.db.models.functions import Cast, Concat, Replace
from django.utils import translation

from console.models import Call, Task
from console.policy.causes import SENTENCES
from console.policy.lifecycle import Reason, Status
from console.policy.roles import Verb
from console.protocol.values import as_text, to_masked_json
from console.queries.access import can, tasks_for
from console.queries.keyset_pagination import Scan
from console.queries.names import account_ids, agent_ids, any_case
from console.queries.redaction import is_viewer_only
from console.queries.task_inputs import with_inputs
from console.queries.text_search import ID, between, contains_words, may_contain, split_words

# Those that may be large, and that no row on a page shows.
BULKY_FIELDS = ("input", "output", "answer", "context", "config", "sealed_settings")
_PLAIN_LABEL = re.compile(r"[\w:/@-]+", re.ASCII)  # Both databases write it in JSON as it is.
_FOREIGN_LETTERS = re.compile(r"[^\W\x00-\x7f]{1,2}")  # So few that they lie within one sentence.
_USER_MESSAGE_PREFIX = '{"messages": [{"role": "user", "content": '  # As both databases write it.


def search_tasks(
    viewer: User,
    *,
    unused: tuple[str, ...] = BULKY_FIELDS,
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
    period = between("created_at", since, until)
    visible = tasks_for(viewer).filter(period)
    by_id = _id_filter(visible, q.strip())
    accounts = account_ids(user) if user else []
    end_users = _end_users(viewer, user) if user else []
    # Each has an index, and the one that is likely to leave the fewest tasks comes first. Names become ids
    # beforehand, since PostgreSQL plans for the average user or agent when it has to join.
    indexed = [
        by_id,
        thread and Q(thread=thread),
        stop_reason and _partial_index_filter("stop_reason", stop_reason, above=""),
        status not in ("", "succeeded") and Q(status=status),
        mode not in ("", Task.Mode.LIVE) and _partial_index_filter("mode", mode, above=Task.Mode.LIVE),
        background and Q(background=True),
        end_user and _end_user_filter([end_user]),
        requester and Q(requester__in=account_ids(requester)),
        (accounts or end_users) and _any_user(accounts, end_users),
        agent and Q(agent__in=agent_ids(agent)),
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
    if user and not (accounts or end_users):
        tasks = tasks.filter(any_case("user", user))  # A spelling that the index cannot find.
    if tool:
        # Not EXISTS, which PostgreSQL may answer by reading every call. Nor the bare name, whose index it
        # may read once for each task.
        calls = Call.objects.alias(named=Concat("name", Value(""))).exclude(kind=Call.Kind.MODEL)
        calls = calls.filter(any_case("named", tool), task=OuterRef("pk")).order_by()
        tasks = tasks.alias(called=Subquery(calls.values("pk")[:1])).filter(called__isnull=False)
    # A requester's own tasks are a condition with an index already, and so are those of a service's end user.
    first = conditions[:1] if can(viewer, Verb.OBSERVE) or by_id else [Q(requester=viewer)]
    named = [end_user] if end_user else [] if accounts else end_users
    if can(viewer, Verb.ACT_FOR_OTHERS) and named:
        first.append(_end_user_filter(named))
    elif is_viewer_only(viewer) and (end_user or (user and not accounts)):
        first = []  # Where the search stops would show whether a hidden id is in use.
    leading = Task.objects.filter(period, *first)
    words, labels = [] if by_id else split_words(q), metadata or {}
    tasks = tasks.alias(labels=Cast("metadata", TextField())).filter(_labels_prefilter(labels))
    if words:
        tasks = tasks.alias(
            request=Replace(
                Cast("input", TextField()), Value(_USER_MESSAGE_PREFIX), output_field=TextField()
            ),
            cause=Cast("stop_cause", TextField()),
        )
        tasks, unused = tasks.filter(*map(_word_prefilter, words)), (*{*unused} - {"answer"},)

    def matches_as_loaded(task: Task) -> bool:
        """A viewer's tasks are redacted as they are loaded, so what is hidden matches nothing."""
        return (
            end_user in ("", task.user)
            and (user.casefold() in ("", task.user.casefold()) or task.requester_id in accounts)
            and _has_labels(task.metadata, labels)
        )

    def post_filter(batch: list[Task]) -> Iterable[Task]:
        kept = list(filter(matches_as_loaded, batch))
        if not words:
            return kept
        return (task for task, given in with_inputs(kept) if contains_words(_texts(task, given), words))

    return Scan(leading, tasks.defer(*unused), "created_at", post_filter)


def _partial_index_filter(column: str, value: str, *, above: str) -> Q:
    """SQLite uses a partial index only if the query repeats its condition, which misleads PostgreSQL."""
    return Q((column, value)) & (Q((f"{column}__gt", above)) if connection.vendor == "sqlite" else Q())


def _end_user_filter(ids: list[str]) -> Q:
    return Q.create([_partial_index_filter("user", one, above="") for one in ids], Q.OR)


def _end_users(viewer: User, typed: str) -> list[str]:
    """Return the ids in use that it may mean, among the usual spellings. The index finds those at once."""
    usual = {typed, typed.lower(), typed.upper(), typed.capitalize()}
    tasks = tasks_for(viewer)
    if tasks.filter(_end_user_filter([typed])).exists():
        return [typed]
    return [one for one in sorted(usual - {typed}) if tasks.filter(_end_user_filter([one])).exists()]


def _any_user(accounts: list[int], end_users: list[str]) -> Q:
    """No one index serves both kinds of user, so both are asked for only if both have this name."""
    return (Q(requester__in=accounts) if accounts else Q()) | _end_user_filter(end_users)


def _labels_prefilter(labels: dict[str, Any]) -> Q:
    """By the text of the JSON, since each database has its own rules for keys, and for comparing values."""
    texts = (text for pair in labels.items() for text in pair if isinstance(text, str))
    return Q.create([("labels__icontains", text) for text in texts if _PLAIN_LABEL.fullmatch(text)])


def _has_labels(metadata: dict[str, Any], labels: dict[str, Any]) -> bool:
    """A query string has no types, so the text "41" also finds the number."""
    return all(
        any(
            name.casefold() == key.casefold() and _is_label(value, wanted) for name, value in metadata.items()
        )
        for key, wanted in labels.items()
    )


def _is_label(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, str):
        return as_text(value).casefold() == wanted.casefold()
    return value == wanted and isinstance(value, bool) == isinstance(wanted, bool)


def _id_filter(tasks: QuerySet[Task], text: str) -> Q | None:
    """Match the text as a task id, the prefix that pages show, or a thread id.

    Return None if no task has it, since it may be an order number.
    """
    if not ID.fullmatch(text):
        return None
    first, last = (UUID(text.replace("-", "").ljust(32, digit)) for digit in "0f")
    ids = tasks.order_by().values_list("pk", flat=True)
    found = list(ids.filter(pk__range=(first, last))[:100]) or list(
        ids.filter(thread=first)[:100] if first == last else ()
    )
    return Q(pk__in=found) if found else None


def _word_prefilter(word: str) -> Q:
    stored = may_contain(word, texts=("answer", "stop_detail", "user"), json_texts=("request", "labels"))
    reasons = [one for one in Reason if contains_words(_reason_names(one), [word])]
    named = Q(stop_reason__in=reasons) | (
        Q(status=Status.FAILED, stop_reason="") if Reason.ERROR in reasons else Q()
    )
    return stored | named | Q.create([("cause__contains", f'"{code}"') for code in _causes_with(word)], Q.OR)


@cache
def _reason_names(reason: str) -> tuple[str, ...]:
    """Return what pages call a stop reason, in each of their languages."""
    names = []
    for language, _name in settings.LANGUAGES:
        with translation.override(language):
            names.append(translation.gettext(Reason(reason).label))
    return tuple(names)


def _causes_with(word: str) -> set[str]:
    """Return the codes of the causes whose translation may hold the word. Only their English is stored."""
    codes: set[str] = set()
    if foreign := _FOREIGN_LETTERS.search(word):
        for language, _name in settings.LANGUAGES:
            with translation.override(language):
                texts = {code: sentence % defaultdict(int) for code, sentence in SENTENCES.items()}
            codes.update(code for code, text in texts.items() if foreign[0].casefold() in text.casefold())
    return codes


def _texts(task: Task, graph_input: Any) -> Iterator[str]:
    shown = [graph_input, task.answer, task.stop_detail, task.user]
    if reason := task.stop_reason or (Reason.ERROR if task.status == Status.FAILED else ""):
        yield from _reason_names(reason)
    for language, _name in settings.LANGUAGES if task.stop_cause else ():
        with translation.override(language):  # In all, since a page's export is made by the API, in English.
            shown.append(task.stop_text)
    yield from _iter_texts(to_masked_json(shown))
    yield from _iter_texts(to_masked_json(task.metadata), has_messages=False)


def _iter_texts(value: Any, *, has_messages: bool = True) -> Iterator[str]:
    match value:
        case {"messages": list(messages), **rest} if has_messages:
            yield from _iter_texts([messages, rest])
        case {"role": str(), "content": content} if has_messages:
            yield from _iter_texts(content)
        case dict():
            yield from _iter_texts(list(map(list, value.items())), has_messages=has_messages)
        case list():
            for item in value:
                yield from _iter_texts(item, has_messages=has_messages)
        case _:
            yield value if isinstance(value, str) else json.dumps(value)
