"""Changes to the store: by graphs, inside their task's transaction, and by people."""

from collections.abc import Collection
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from console.actions.audit import audit
from console.db import clock
from console.db.short_transactions import short_transaction
from console.models import HiddenItem, ItemWriter, StoreItem, StoreVectors
from console.models.store import SHARED
from console.policy.roles import Verb
from console.protocol.store import PutItem
from console.protocol.task_context import owner_of
from console.protocol.values import sanitize_text
from console.queries.access import Actor, require
from console.store import rules
from console.store.queries import CHUNK_SIZE, erasable_items, find_item, items_for, items_seen_by

EXPIRED_ITEMS = StoreItem.objects.filter(expires_at__lte=Now())
_MAX_INDEXES = 4  # For each item. An index whose settings have changed is never used again.


def write_item(owner: str, requester_id: int, put: PutItem, vectors: bytes | None, *, shared: bool) -> None:
    """Put or delete an item as its owner sees the store. `vectors` are those of `put`, packed."""
    here = StoreItem.objects.filter(address=rules.address_of(put.namespace, put.key))
    if put.value is None:
        _delete(here.filter(owner__in=(owner, SHARED) if shared else (owner,)))
        for item in here.filter(owner=SHARED).select_for_update(no_key=True).only("pk"):
            HiddenItem.objects.get_or_create(item=item, owner=owner)
        return
    if shared:
        _delete(here.filter(owner=owner))  # Or else the graph would not read what it wrote.
        item = _save_shared(put, requester_id, writer=owner)
    else:
        item = _save(put, requester_id, owner)
    if put.vectors and vectors is not None:
        StoreVectors.objects.create(item=item, index=put.vectors.index, data=vectors)


@transaction.atomic
def write_own_item(put: PutItem, *, actor: User, end_user: str) -> None:
    """For a client of the server API. Like a graph's writes, it is not audited."""
    require(actor, Verb.ACT_FOR_OTHERS if end_user else Verb.SUBMIT)
    rules.check_put(put)
    write_item(owner_of(actor.pk, end_user), actor.pk, put, None, shared=False)


@transaction.atomic(savepoint=False)
def index_item(owner: str, item_id: int, revision: str, index: str, vectors: bytes) -> None:
    """Save the vectors of an item that had none, unless it has changed since it was embedded."""
    item = items_seen_by(owner).filter(pk=item_id).select_for_update(no_key=True).first()
    if item and item.revision == revision:
        item.vectors.get_or_create(index=index, defaults={"data": vectors})
        oldest = list(item.vectors.order_by("-pk").values_list("pk", flat=True)[_MAX_INDEXES:])
        item.vectors.filter(pk__in=oldest).delete()


@transaction.atomic(savepoint=False)
def refresh_items(ids: Collection[int]) -> None:
    """Start their time to live again. A locked one is being written or refreshed already."""
    items = StoreItem.objects.filter(pk__in=ids).select_for_update(skip_locked=True, no_key=True)
    for pk, minutes in items.values_list("pk", "ttl_minutes"):
        if minutes is not None:
            StoreItem.objects.filter(pk=pk).update(expires_at=clock.now() + timedelta(minutes=minutes))


@transaction.atomic
def put_shared_item(put: PutItem, *, actor: Actor) -> StoreItem:
    require(actor, Verb.CONFIGURE)
    rules.check_put(put)
    item = StoreItem.objects.get(pk=_save_shared(put, None, writer=SHARED).pk)
    audit("storeitem.saved", item, actor=actor, namespace=item.namespace, key=item.key)
    return item


@transaction.atomic
def delete_item(item_id: int, *, actor: Actor) -> None:
    item = find_item(items_for(actor).select_for_update(), item_id)
    audit("storeitem.deleted", item, actor=actor, area=item.area)
    item.delete()


@short_transaction()
def delete_expired_items() -> None:
    _delete(EXPIRED_ITEMS, skip_locked=True)


def erase_items(owner: str) -> bool:
    """Delete a batch of what the store holds of this owner. Return whether that was the last."""
    if _delete(erasable_items(owner)) == CHUNK_SIZE:
        return False
    HiddenItem.objects.filter(owner=owner).delete()
    ItemWriter.objects.filter(owner=owner).delete()
    return True


def _save_shared(put: PutItem, requester_id: int | None, *, writer: str) -> StoreItem:
    item = _save(put, requester_id, SHARED)
    item.hidden_from.all().delete()  # What they deleted was the earlier value.
    item.writers.get_or_create(owner=writer)
    return item


def _save(put: PutItem, requester_id: int | None, owner: str) -> StoreItem:
    now = clock.now()
    changed = {
        "requester_id": requester_id,
        "text": rules.as_json(put.value),
        "fields": put.fields and [*map(sanitize_text, put.fields)],
        "ttl_minutes": put.ttl,
        "expires_at": None if put.ttl is None else now + timedelta(minutes=put.ttl),
        "updated_at": now,
    }
    item = StoreItem(
        owner=owner,
        path=rules.path_of(put.namespace),
        key=sanitize_text(put.key),
        address=rules.address_of(put.namespace, put.key),
        created_at=now,
        **changed,
    )
    StoreItem.objects.bulk_create(
        [item], update_conflicts=True, unique_fields=["address", "owner"], update_fields=list(changed)
    )
    item.vectors.all().delete()
    return item


def _delete(items: QuerySet[StoreItem], *, skip_locked: bool = False) -> int:
    """Delete a batch. The lock keeps another transaction from adding a row that refers to one of them."""
    locked = items.order_by("pk").select_for_update(skip_locked=skip_locked)
    ids = list(locked.values_list("pk", flat=True)[:CHUNK_SIZE])
    StoreItem.objects.filter(pk__in=ids).only("pk").delete()
    return len(ids)
