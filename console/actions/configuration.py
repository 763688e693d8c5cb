"""Changing agents, tool rules and the like. The admin's forms and `apply` both end here."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Model, ProtectedError

from console.actions import quotas, vault
from console.actions.access import Actor, require
from console.actions.audit import audit
from console.actions.errors import Conflict, Invalid
from console.models import Agent, Quota
from console.policy.roles import Verb


@transaction.atomic
def configure(row: Model, values: dict[str, Any], *, actor: Actor) -> bool:
    """Set `values` on a new or stored row, and audit those that differ. Returns whether any did."""
    require(actor, Verb.CONFIGURE)
    adding = row._state.adding
    stored = type(row)() if adding else type(row)._default_manager.select_for_update().get(pk=row.pk)
    for name, value in values.items():
        setattr(row, name, value)
    try:
        row.full_clean()
    except ValidationError as error:
        field, (message, *_) = next(iter(error.message_dict.items()))
        raise Invalid(f"{row}: {field}: {message}", field=field) from error
    changes = {
        name: {"from": getattr(stored, name, None), "to": getattr(row, name)}
        for name in values
        if getattr(stored, name, None) != getattr(row, name)
    }
    if adding or changes:
        # Only the named fields: the level and what workers discover change under their own locks.
        row.save(update_fields=None if adding else list(changes))
        if "api_key" in changes:
            changes["api_key"] = {side: vault.describe(key or "") for side, key in changes["api_key"].items()}
        audit(f"{row._meta.model_name}.{'added' if adding else 'changed'}", row, actor=actor, **changes)
        _take_effect(row)
    return adding or bool(changes)


@transaction.atomic
def remove(row: Model, *, actor: Actor) -> None:
    require(actor, Verb.CONFIGURE)
    audit(f"{row._meta.model_name}.removed", row, actor=actor)
    try:
        row.delete()
    except ProtectedError as error:
        raise Conflict(f"“{row}” is still used by “{next(iter(error.protected_objects))}”.") from error
    _take_effect(row)


def _take_effect(row: Model) -> None:
    if isinstance(row, Agent | Quota):
        transaction.on_commit(quotas.reconsider_cool_downs)
