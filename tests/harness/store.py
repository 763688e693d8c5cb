"""Items of the store, in the database of pytest's own process."""

from console.models import StoreItem
from console.protocol.store import PutItem
from console.protocol.task_context import owner_of
from console.store.actions import write_item


def store_item(account, end_user="", *, namespace=("notes",), key="k", value=None, shared=False):
    """Write it as a graph does."""
    put = PutItem([*namespace], key, value or {"text": "Likes tea."})
    write_item(owner_of(account.pk, end_user), account.pk, put, None, shared=shared)
    return StoreItem.objects.first()
