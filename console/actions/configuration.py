"""Changing agents, tool rules and other settings. Used by both the admin's forms and `apply`."""

from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Model, ProtectedError
from django.utils.translation import gettext as _

from console import vault
from console.actions.agents.renamed_tools import forbid_other_names
from console.actions.audit import Erasable, audit
from console.actions.tasks import quotas
from console.errors import Conflict, Invalid
from console.models import Agent, AgentKey, Provider, Quota, RedactionRule, Schedule, ToolRule
from console.policy.levels import Risk
from console.policy.roles import Verb
from console.queries.access import Actor, require
from console.queries.providers import address_clash
from console.queries.references import require_unused
from console.schedules.actions import reschedule

_PERSONAL_FIELDS: dict[type, tuple[str, ...]] = {
    User: ("email", "first_name", "last_name"),
    Schedule: ("input",),
}


class InvalidField(Invalid):
    def __init__(self, row: Model, field: str, cause: str) -> None:
        super().__init__(f"{row}: {field}: {cause}", field=field)
        self.cause = cause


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
        field, (message, *_more) = next(iter(error.message_dict.items()))
        raise InvalidField(row, field, message) from error
    if isinstance(row, Provider) and isinstance(stored, Provider) and not adding and "base_url" in values:
        _refuse_keys_at_new_address(stored, row, key_given="api_key" in values)
    changes = {
        name: {"from": getattr(stored, name, None), "to": getattr(row, name)}
        for name in values
        if getattr(stored, name, None) != getattr(row, name)
    }
    if "name" in changes and not adding:
        require_unused(stored, renaming=True)
    if adding or changes:
        # Only the given fields: the level and the discovered fields change under their own locks.
        row.save(update_fields=None if adding else list(changes))
        if isinstance(row, Provider | AgentKey):
            _refuse_address_clash(row)
        for name in changes.keys() & vault.secret_fields(row):
            changes[name] = {side: vault.describe(key or "") for side, key in changes[name].items()}
        if isinstance(row, RedactionRule) and "text" in changes:
            changes["text"] = {"to": "(not recorded)"}  # Viewers read the log, and it is never erased.
        audited = {
            name: {side: str(value) if isinstance(value, Model) else value for side, value in change.items()}
            for name, change in changes.items()
        }
        personal = {
            name: audited.pop(name) for name in _PERSONAL_FIELDS.get(type(row), ()) if name in audited
        }
        content = Erasable(personal, user=getattr(row, "user_id", row.pk)) if personal else None
        audit(
            f"{row._meta.model_name}.{'added' if adding else 'changed'}", row, content, actor=actor, **audited
        )
        if isinstance(row, Schedule):
            reschedule(row.pk, changes)
        if isinstance(row, ToolRule) and "risk" in changes and row.risk == Risk.FORBIDDEN:
            forbid_other_names(row)
        _recheck_quotas_on_commit(row)
    return adding or bool(changes)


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
    _recheck_quotas_on_commit(row)


def _refuse_keys_at_new_address(stored: Provider, row: Provider, *, key_given: bool) -> None:
    """Otherwise whoever may change an address could have a key that they may not read sent to them."""
    if stored.address == row.address:
        return
    if stored.api_key and not key_given:
        raise InvalidField(
            row, "api_key", "A key is not carried to a new address. Give it again, or remove it."
        )
    if holders := ", ".join(stored.agent_keys.values_list("agent__name", flat=True)):
        raise InvalidField(
            row, "base_url", f"These agents have keys for the old address: {holders}. Remove them first."
        )


def _refuse_address_clash(row: Provider | AgentKey) -> None:
    if clash := address_clash(row.provider if isinstance(row, AgentKey) else row):
        raise InvalidField(row, "provider" if isinstance(row, AgentKey) else "base_url", clash)


def _recheck_quotas_on_commit(row: Model) -> None:
    if isinstance(row, Agent | Quota):
        transaction.on_commit(quotas.recheck_delayed_tasks)
