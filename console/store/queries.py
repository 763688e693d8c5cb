"""What a graph reads in the store, and which items a person may see."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.contrib.auth.models import AnonymousUser, User
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from console.db import clock
from console.errors import NotFound
from console.models import HiddenItem, ItemWriter, StoreItem, StoreVectors
from console.models.store import LABEL_END, SHARED
from console.policy.roles import Verb
from console.protocol.store import GetItem, ListNamespaces, SearchItems, Vectors
from console.protocol.task_context import ACCOUNT_PREFIX, END_USER_PREFIX, owner_of
from console.queries.access import Actor, can
from console.store import rules

AREAS = ["private", "shared"]
CHUNK_SIZE = 500
MAX_UNINDEXED = 100  # That a runner is asked to embed at a time.


@dataclass(frozen=True)
class Unindexed:
    """A search cannot rank yet, since these items have no vectors of its index."""

    items: list[StoreItem]


def unexpired_items() -> QuerySet[StoreItem]:
    return StoreItem.objects.filter(Q(expires_at=None) | Q(expires_at__gt=clock.now()))


def items_for(actor: Actor | AnonymousUser) -> QuerySet[StoreItem]:
    """The shared area is for admins alone, since graphs may have left anybody's data there."""
    if can(actor, Verb.CONFIGURE):
        return unexpired_items()
    if isinstance(actor, User) and can(actor, Verb.ENTER):
        for_end_users = Q(requester=actor, owner__startswith=END_USER_PREFIX)
        return unexpired_items().filter(Q(owner=owner_of(actor.pk, "")) | for_end_users)
    return StoreItem.objects.none()


def find_item(items: QuerySet[StoreItem], item_id: int) -> StoreItem:
    if (item := items.filter(pk=item_id).first()) is None:
        raise NotFound(_("There is no such item in the store."))
    return item


def narrow(
    items: QuerySet[StoreItem],
    *,
    area: str = "",
    end_user: str = "",
    account: str = "",
    namespace: Sequence[str] = (),
    key: str = "",
) -> QuerySet[StoreItem]:
    """Apply the filters of a person's list."""
    filters = (
        (area, Q(owner=SHARED) if area == "shared" else ~Q(owner=SHARED)),
        (end_user, Q(owner=owner_of(0, end_user))),
        (account, Q(requester__username=account, owner__startswith=ACCOUNT_PREFIX)),
        (key, Q(key=key)),
    )
    return under_prefix(items, namespace).filter(*(condition for given, condition in filters if given))


def items_seen_by(owner: str) -> QuerySet[StoreItem]:
    """Return the owner's items, and the shared ones that they have neither replaced nor deleted."""
    replaced = unexpired_items().filter(owner=owner, address=OuterRef("address"))
    hidden = HiddenItem.objects.filter(owner=owner, item=OuterRef("pk"))
    both_areas = unexpired_items().filter(owner__in=(owner, SHARED))
    return both_areas.filter(Q(owner=owner) | (~Exists(replaced) & ~Exists(hidden)))


def under_prefix(items: QuerySet[StoreItem], prefix: Sequence[str]) -> QuerySet[StoreItem]:
    """A range, since SQLite's LIKE ignores case."""
    if not (path := rules.path_of(prefix)):
        return items
    return items.filter(path__gte=path, path__lt=path[:-1] + chr(ord(LABEL_END) + 1))


def erasable_items(owner: str) -> QuerySet[StoreItem]:
    """Return the owner's items, and the shared ones that were written for nobody else."""
    others = ItemWriter.objects.filter(item=OuterRef("item")).exclude(owner=owner)
    only_theirs = ItemWriter.objects.filter(~Exists(others), owner=owner)
    return StoreItem.objects.filter(Q(owner=owner) | Q(pk__in=only_theirs.values("item")))


def items_written_with_others(owner: str) -> QuerySet[StoreItem]:
    return StoreItem.objects.filter(writers__owner=owner).exclude(pk__in=erasable_items(owner))


def get_item(owner: str, get: GetItem) -> StoreItem | None:
    return items_seen_by(owner).filter(address=rules.address_of(get.namespace, get.key)).first()


def as_data(item: StoreItem) -> dict[str, Any]:
    """As LangGraph's `Item.dict` gives it."""
    times = {"created_at": item.created_at.isoformat(), "updated_at": item.updated_at.isoformat()}
    return {"namespace": item.namespace, "key": item.key, "value": item.value, **times}


def list_namespaces(owner: str, listing: ListNamespaces) -> list[tuple[str, ...]]:
    items = items_seen_by(owner)
    for side, labels in listing.conditions:
        if side == "prefix":
            items = under_prefix(items, labels[: labels.index("*")] if "*" in labels else labels)
    paths = items.order_by().values_list("path", flat=True).distinct()
    found = {
        tuple(namespace[: listing.max_depth])
        for namespace in (path.split(LABEL_END)[:-1] for path in paths)
        if all(rules.namespace_matches(namespace, *condition) for condition in listing.conditions)
    }
    return sorted(found)[_page(listing)]


def search_items(owner: str, search: SearchItems) -> list[tuple[StoreItem, float | None]] | Unindexed:
    """Return items with their scores: the best first for a query, and otherwise the newest."""
    items, page = under_prefix(items_seen_by(owner), search.prefix), _page(search)
    if not (search.filter or search.query):
        return [(item, None) for item in items[page]]
    ids = _filtered(items, search.filter) if search.filter else iter(items.values_list("pk", flat=True))
    scores: dict[int, float | None] = {}
    if search.query:
        candidates = list(ids)
        indexed = items.filter(vectors__index=search.query.index).order_by().values_list("pk", flat=True)
        known = {*indexed, *search.unranked}
        if unindexed := [pk for pk in candidates if pk not in known]:
            return Unindexed(list(StoreItem.objects.filter(pk__in=unindexed[:MAX_UNINDEXED])))
        scores = _scores(candidates, search.query)
        ids = iter(sorted(candidates, key=lambda pk: (scores.get(pk) is None, -(scores.get(pk) or 0))))
    wanted = list(islice(ids, page.start, page.stop))
    found = StoreItem.objects.in_bulk(wanted)
    return [(found[pk], scores.get(pk)) for pk in wanted if pk in found]


def _page(op: SearchItems | ListNamespaces) -> slice:
    start, size = (min(max(number, 0), 2**31) for number in (op.offset, op.limit))
    return slice(start, start + size)


def _filtered(items: QuerySet[StoreItem], conditions: dict[str, object]) -> Iterator[int]:
    """The filter is applied here, so that it means the same in both databases. They only narrow the search."""
    for wanted in conditions.values():
        if isinstance(wanted, str) and len(wanted) < 200:
            items = items.filter(text__contains=rules.as_json(wanted))
    for chunk in _chunks(list(items.values_list("pk", flat=True))):
        texts = dict(StoreItem.objects.filter(pk__in=chunk).order_by().values_list("pk", "text"))
        yield from (pk for pk in chunk if pk in texts and rules.matches(json.loads(texts[pk]), conditions))


def _scores(ids: list[int], query: Vectors) -> dict[int, float | None]:
    score, vectors = rules.scorer(query.values[0]), StoreVectors.objects.filter(index=query.index)
    return {
        pk: score(bytes(data))
        for chunk in _chunks(ids)
        for pk, data in vectors.filter(item__in=chunk).values_list("item", "data")
    }


def _chunks(ids: list[int]) -> Iterator[list[int]]:
    return (ids[start : start + CHUNK_SIZE] for start in range(0, len(ids), CHUNK_SIZE))
