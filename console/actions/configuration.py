"""Changing agents, tool rules and other settings. Used by both the admin's forms and `apply`."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Model, ProtectedError
from django.utils.translation import gettext as _

from console import vault
from console.actions.audit import Erasable, audit
from console.actions.configuration_hooks import hooks_for
from console.errors import Conflict, InvalidField
from console.policy.roles import Verb
from console.queries.access import Actor, require
from console.queries.references import require_unused


@transaction.atomic
def configure(row: Model, values: dict[str, Any], *, actor: Actor) -> bool:
    """Set `values` on a new or stored row, and audit those that differ. Returns whether any did."""
    require(actor, Verb.CONFIGURE)
    adding = row._state.adding
    stored = type(row)() if adding else type(row)._default_manager.select_for_update().get(pk=row.pk)
    for name, value in values.items():
        setattr(row, name, value)
    try:
        # The console's own accounts have names that nobody else may take.
        row.full_clean(exclude=() if adding else {"username"} - values.keys())
    except ValidationError as error:
        field, (message, *_more) = next(iter(error.message_dict.items()))
        raise InvalidField(row, field, message) from error
    hooks = hooks_for(row)
    if not adding:
        hooks.before_update(row, stored, values)
    changed = [name for name in values if getattr(stored, name, None) != getattr(row, name)]
    if "name" in changed and not adding:
        require_unused(stored, renaming=True)
    if adding or changed:
        # Only the given fields: the level and the discovered fields change under their own locks.
        row.save(update_fields=None if adding else changed)
        _audit_change("added" if adding else "changed", row, stored, changed, actor)
        hooks.after_save(row, changed)
    return adding or bool(changed)


def _audit_change(verb: str, row: Model, stored: Model, changed: list[str], actor: Actor) -> None:
    hooks = hooks_for(row)
    changes = {
        name: {"to": "(not recorded)"}
        if name in hooks.unaudited_fields
        else {"from": _audit_value(stored, name), "to": _audit_value(row, name)}
        for name in changed
    }
    personal = {name: changes.pop(name) for name in hooks.personal_fields if name in changes}
    content = Erasable(personal, user=getattr(row, "user_id", row.pk)) if personal else None
    audit(f"{row._meta.model_name}.{verb}", row, content, actor=actor, **changes)


def _audit_value(row: Model, name: str) -> Any:
    value = getattr(row, name, None)
    if name in vault.secret_fields(row):
        return vault.describe(value or "")
    return str(value) if isinstance(value, Model) else value


@transaction.atomic
def remove(row: Model, *, actor: Actor) -> None:
    require(actor, Verb.CONFIGURE)
    require_unused(row)
    audit(f"{row._meta.model_name}.removed", row, actor=actor)
    try:
        row.delete()
    except ProtectedError as error:
        raise Conflict(
            _("“%(row)s” is still used by “%(other)s”.")
            % {"row": row, "other": next(iter(error.protected_objects))}
        ) from error
    hooks_for(row).after_delete(row)
