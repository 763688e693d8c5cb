"""Applies the sections of a file in order, in one transaction."""

from collections.abc import Iterator
from pathlib import Path

from django.db import transaction
from django.db.models import Model

from console import vault
from console.actions.accounts import groups
from console.config.apply import definitions
from console.config.apply.agents import apply_agent, apply_degradation
from console.config.apply.applied import ApplyResult, Change, errors_at, find_user, get_or_build
from console.config.apply.notifications import apply_notifications
from console.config.apply.schedules import apply_schedules
from console.config.apply.tool_settings import apply_tool_settings
from console.config.schema.config_file import ConfigFile, GroupConfig, ProviderConfig, Removable
from console.errors import Invalid
from console.models import (
    Agent,
    AllowedOrigin,
    Price,
    Provider,
    Quota,
    RedactionRule,
    Retention,
)
from console.policy.origins import BadAddress, parse_site_origin
from console.policy.roles import Verb
from console.queries.access import Actor, require
from console.queries.people import approver_groups, member_names


@transaction.atomic
def apply_config(config: ConfigFile, *, actor: Actor, folder: Path | None = None) -> ApplyResult:
    """`folder` is the directory that contains the file."""
    require(actor, Verb.CONFIGURE)
    # Lock up front, so that concurrent applies are serialised whatever order their files list things in.
    list(Agent.objects.select_for_update(no_key=True).filter(name__in=config.agents).values("pk"))
    list(Provider.objects.select_for_update(no_key=True).filter(name__in=config.providers).values("pk"))
    result = ApplyResult(actor)
    # The default provider goes first, since another may be taking over its URL.
    for name, provider in sorted(config.providers.items(), key=lambda item: item[0] != Provider.DEFAULT):
        if not provider.remove:
            _apply_provider(name, provider, config, result)
    for name, group in config.groups.items():
        if not group.remove:
            _apply_group(name, group, result)
    result.changes += definitions.apply_definitions(config, folder or Path.cwd(), actor)
    for name, agent in config.agents.items():
        apply_agent(name, agent, result)
    for path, row, wanted in _prices_and_quotas(config):
        if wanted.remove or wanted.given():
            result.set_or_remove(path, row, wanted, wanted.given())
    apply_notifications(config, result)
    apply_tool_settings(config, result)
    apply_schedules(config, result)
    apply_degradation("degradation", None, config.degradation, result)
    if config.allowed_origins is not None:
        _apply_allowed_origins(config.allowed_origins, result)
    _apply_redaction(config.redaction.given(), result)
    if ages := config.retention.given():
        result.set("retention", get_or_build(Retention, pk=1), ages)
    # Removals go last, once no agent refers to these rows.
    for name, group in config.groups.items():
        if group.remove:
            _apply_group(name, group, result)
    result.changes += definitions.remove_definitions(config, actor)
    for name, provider in config.providers.items():
        if provider.remove and name == Provider.DEFAULT:
            raise Invalid(f"providers.{name}: It cannot be removed. Set its keys to null instead.")
        if provider.remove:
            result.remove(f"providers.{name}", get_or_build(Provider, name=name))
    return result


def _apply_provider(name: str, wanted: ProviderConfig, config: ConfigFile, result: ApplyResult) -> None:
    provider, given = get_or_build(Provider, name=name), wanted.given()
    if wanted.api_key:
        given["api_key"] = vault.env_reference(wanted.api_key)
    if provider.pk and (given.get("base_url", provider.base_url) or "") != provider.base_url:
        # Keys do not carry over to a new URL. Those that the file lists are set again with their agents.
        agents_with_key = [
            agent for agent, agent_config in config.agents.items() if name in agent_config.api_keys
        ]
        for key in provider.agent_keys.filter(agent__name__in=agents_with_key):
            result.remove(f"agents.{key.agent}.api_keys.{name}", key)
    if given:
        result.set(f"providers.{name}", provider, given, {"models": "model_names"})


def _prices_and_quotas(config: ConfigFile) -> Iterator[tuple[str, Model, Removable]]:
    for model, price in config.prices.items():
        yield f"prices.{model}", get_or_build(Price, model=model), price
    yield "quotas.everyone", get_or_build(Quota, user=None, end_user=""), config.quotas.everyone
    for name, quota in config.quotas.users.items():
        user = find_user(f"quotas.users.{name}", name)
        yield f"quotas.users.{name}", get_or_build(Quota, user=user), quota
    for name, quota in config.quotas.end_users.items():
        yield f"quotas.end_users.{name}", get_or_build(Quota, end_user=name), quota


def _apply_group(name: str, wanted: GroupConfig, result: ApplyResult) -> None:
    group = approver_groups().filter(name=name).first()
    before, after = group and member_names(group), None
    with errors_at(f"groups.{name}"):
        if not wanted.remove:
            members = (before or []) if wanted.members is None else wanted.members
            after = member_names(groups.save_group(name, members, actor=result.actor))
        elif group:
            groups.remove_group(group, actor=result.actor)
    if before != after:
        result.changes.append(Change(f"groups.{name}", before, after))


def _apply_allowed_origins(texts: list[str], result: ApplyResult) -> None:
    try:
        origins = [*dict.fromkeys(map(parse_site_origin, texts))]
    except BadAddress as error:
        raise Invalid(f"allowed_origins: {error}") from error
    for row in AllowedOrigin.objects.exclude(origin__in=origins):
        result.remove("allowed_origins", row)
    for index, origin in enumerate(origins):
        if not AllowedOrigin.objects.filter(origin=origin).exists():
            result.set(f"allowed_origins.{index}", AllowedOrigin(), {"origin": origin})


def _apply_redaction(lists: dict[str, list[str] | None], result: ApplyResult) -> None:
    for key, texts in lists.items():
        if texts is None:
            continue
        rules = RedactionRule.objects.filter(kind=(kind := key.removesuffix("s")))
        for rule in rules.exclude(text__in=texts):
            result.remove(f"redaction.{key}", rule)
        for index, text in enumerate(texts):
            if not rules.filter(text=text).exists():
                result.set(f"redaction.{key}.{index}", RedactionRule(kind=kind), {"text": text})
