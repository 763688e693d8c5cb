"""What `configure` and `remove` must do for particular models, besides validating, saving and auditing."""

from collections.abc import Collection
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Model
from django.utils.translation import gettext as _

from console.actions.agents.renamed_tools import forbid_other_names
from console.actions.tasks import quotas
from console.errors import InvalidField
from console.models import Agent, AgentKey, Provider, Quota, RedactionRule, Schedule, ToolRule
from console.policy.levels import Risk
from console.queries.providers import address_clash
from console.schedules.actions import reschedule


class Hooks:
    """Each method runs in the change's transaction, and may raise to refuse it."""

    personal_fields: tuple[str, ...] = ()  # Audited where erasure can reach them.
    unaudited_fields: tuple[str, ...] = ()  # The audit log says only that they changed.

    def before_update(self, row: Any, stored: Any, given: Collection[str]) -> None:
        """`row` is valid and not yet saved. `given` names the fields that were set, changed or not."""

    def after_save(self, row: Any, changed: Collection[str]) -> None:
        pass

    def after_delete(self, row: Any) -> None:
        pass


class _ProviderHooks(Hooks):
    def before_update(self, row: Provider, stored: Provider, given: Collection[str]) -> None:
        # Otherwise whoever may change an address could have a key that they may not read sent to them.
        if "base_url" not in given or stored.address == row.address:
            return
        if stored.api_key and "api_key" not in given:
            cause = _("A key is not carried to a new address. Give it again, or remove it.")
            raise InvalidField(row, "api_key", cause)
        if holders := ", ".join(stored.agent_keys.values_list("agent__name", flat=True)):
            cause = _("These agents have keys for the old address: %(agents)s. Remove them first.")
            raise InvalidField(row, "base_url", cause % {"agents": holders})

    def after_save(self, row: Provider, changed: Collection[str]) -> None:
        if clash := address_clash(row):
            raise InvalidField(row, "base_url", clash)


class _AgentKeyHooks(Hooks):
    def after_save(self, row: AgentKey, changed: Collection[str]) -> None:
        if clash := address_clash(row.provider):
            raise InvalidField(row, "provider", clash)


class _LimitHooks(Hooks):
    """A changed limit may let tasks start that wait for their quota."""

    def after_save(self, row: Agent | Quota, changed: Collection[str]) -> None:
        transaction.on_commit(quotas.recheck_delayed_tasks)

    def after_delete(self, row: Agent | Quota) -> None:
        transaction.on_commit(quotas.recheck_delayed_tasks)


class _ToolRuleHooks(Hooks):
    def after_save(self, row: ToolRule, changed: Collection[str]) -> None:
        if "risk" in changed and row.risk == Risk.FORBIDDEN:
            forbid_other_names(row)


class _ScheduleHooks(Hooks):
    personal_fields = Schedule.personal

    def after_save(self, row: Schedule, changed: Collection[str]) -> None:
        reschedule(row.pk, changed)


class _UserHooks(Hooks):
    personal_fields = ("email", "first_name", "last_name")


class _RedactionRuleHooks(Hooks):
    unaudited_fields = ("text",)  # It may spell out what it hides, and viewers read the log.


_HOOKS: dict[type[Model], type[Hooks]] = {
    Agent: _LimitHooks,
    AgentKey: _AgentKeyHooks,
    Provider: _ProviderHooks,
    Quota: _LimitHooks,
    RedactionRule: _RedactionRuleHooks,
    Schedule: _ScheduleHooks,
    ToolRule: _ToolRuleHooks,
    User: _UserHooks,
}


def hooks_for(row: Model) -> Hooks:
    return _HOOKS.get(row._meta.model, Hooks)()
