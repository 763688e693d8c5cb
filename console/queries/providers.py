"""Which provider, model and key a call goes to."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace

from django.db.models import OuterRef, QuerySet, Subquery
from django.utils.translation import gettext as _

from console import db, vault
from console.errors import Invalid
from console.models import AgentKey, Call, Provider, Task
from console.models.provider import OPENAI_URL, normalize_url
from console.process_state import this_process
from console.protocol.providers import Api, Endpoint, ModelKind

NOT_CONFIGURED = (
    "No model provider is configured. Set OPENAI_API_KEY, or give the provider “default” a key or an "
    "address under Providers. To try the console without one, run `up --demo`."
)
_OPENAI_MODEL = "gpt-4.1-mini"
# What follows a server's root in the addresses of its APIs, which share one account.
_API_PATH = re.compile(r"(/openai(/v1|/deployments/[^/]+)?|/v1|/v1beta(/openai)?)$")
_AZURE_HOST = re.compile(r"https://[^/]+\.(azure\.(com|us|cn)|azure-api\.net)(/|$)")
# An agent's cheaper and fallback models are for all its clients, but these APIs have only their maker's.
_MODEL_NAMES: dict[str, tuple[str, ...]] = {Api.ANTHROPIC: ("claude",), Api.GEMINI: ("gemini", "gemma")}


@dataclass(frozen=True)
class Route:
    model: str
    address: str  # Empty for a model whose client the runner cannot configure.
    provider: Provider | None = None
    stored_key: str = ""
    provider_name: str = ""  # Set by the console's own models. A graph's model has only an address.
    kind: ModelKind = ModelKind.CHAT
    api: str = Api.OPENAI
    portable: bool = True

    @classmethod
    def requested(cls, endpoint: Endpoint, provider_name: str) -> "Route":
        return cls(
            endpoint.model,
            endpoint.address,
            provider_name=provider_name,
            kind=endpoint.kind,
            api=endpoint.api,
            portable=endpoint.portable,
        )

    @property
    def is_azure(self) -> bool:
        """There, `model` may name a deployment, which can be called anything."""
        return self.api == Api.AZURE or bool(_AZURE_HOST.match(self.address))

    def endpoint(self, requested: "Route") -> Endpoint:
        """Return where the runner is to call, with a key unless the graph's own will do. Raises `UnreadableSecret`."""
        key = ""
        if self.stored_key:
            key = vault.reveal(self.stored_key)
        elif self.provider and self.address != requested.address:
            key = key_of(self.provider)
        return Endpoint(self.model, self.address, key, self.kind, self.api)


@db.Prepared
def _providers(*, agent: db.Param) -> QuerySet[Provider]:
    own_key = AgentKey.objects.filter(agent=agent, provider=OuterRef("pk")).values("api_key")
    return Provider.objects.annotate(own_key=Subquery(own_key)).order_by("base_url")


@db.cached_setting
def _providers_of(agent: int) -> list[tuple[str, Provider]]:
    return [(provider.address, provider) for provider in _providers.all(agent=agent)]


def route_for(task: Task, call: Call, requested: Route) -> Route:
    """Choose the model, provider and key. `requested` is what the graph's own model object specifies."""
    if not requested.address:
        return requested
    if call.first_model_tries and (fallback := fallback_for(task, requested)):
        return fallback
    cheaper = task.agent.cheaper_model
    if task.economy and requested.api != Api.OLLAMA and _may_call(requested, cheaper):
        requested = replace(requested, model=cheaper)
    return _at_own_provider(task.agent_id, requested)


def fallback_for(task: Task, requested: Route) -> Route | None:
    """Return where a call goes once its own model has failed, or None if it has nowhere to go."""
    agent = task.agent
    if not requested.address or requested.kind != ModelKind.CHAT:
        return None
    own, model = _at_own_provider(agent.pk, requested), agent.fallback_model or requested.model
    other = next((row for _, row in _providers_of(agent.pk) if row.pk == agent.fallback_provider_id), None)
    if other is None:
        return replace(own, model=model) if _may_call(requested, agent.fallback_model) else None
    if other.address in _own_addresses(requested):
        return replace(own, model=model, provider=other, stored_key=_stored_key(other))
    if not requested.portable:
        return None
    address, api = other.address, Api.OPENAI
    if requested.api == Api.AZURE and "/openai/deployments/" in address:
        api = Api.AZURE
    elif _AZURE_HOST.match(address) and not address.endswith("/v1"):
        address = f"{_API_PATH.sub('', address)}/openai/v1"
    return Route(model, address, other, _stored_key(other), api=api)


def _may_call(requested: Route, model: str) -> bool:
    """Another model's vectors would not match those that are stored, so only chat models are replaced."""
    names = _MODEL_NAMES.get(requested.api, ("",))
    return bool(model) and requested.kind == ModelKind.CHAT and any(name in model.lower() for name in names)


def _own_addresses(requested: Route) -> list[str]:
    """Return the addresses by which a provider may be this model's, the most exact first."""
    address = normalize_url(requested.address)
    if requested.api == Api.OPENAI:
        return [address]
    root = _API_PATH.sub("", address)
    return [
        address,
        *(root + path for path in ("", "/openai", "/openai/v1", "/v1", "/v1beta", "/v1beta/openai")),
    ]


def _at_own_provider(agent_id: int, requested: Route) -> Route:
    providers = _providers_of(agent_id)
    for address in _own_addresses(requested):
        if matches := [row for row_address, row in providers if row_address == address]:
            # The environment can give the default provider another's address. Prefer the one with a key or
            # limits, so that neither loses them.
            provider = max(matches, key=lambda row: (_has_settings(row), row.name == requested.provider_name))
            return replace(requested, provider=provider, stored_key=_stored_key(provider))
    return requested


def provider_for(agent_id: int, name: str | None) -> tuple[Provider, str]:
    """Return the named or default provider, with the agent's key for it. Raises `UnreadableSecret`."""
    for provider in _providers.all(agent=agent_id):
        if provider.name == (name or Provider.DEFAULT):
            own = vars(provider)["own_key"]
            return provider, vault.reveal(own) if own else key_of(provider)
    if name:
        raise Invalid(f"The provider “{name}” has been removed.")
    return Provider(), key_of(Provider())


def default_model_of(provider: Provider) -> str:
    """Return the model to ask for when an agent names none, or "" if nobody has named one for this server."""
    if provider.model_names:
        return provider.model_names[0]
    # The stand-in's name means nothing to a real server.
    is_default = provider.name == Provider.DEFAULT and not this_process.stand_in_model
    named = os.environ.get("OPENAI_MODEL", "").strip()
    if named and (is_default or provider.address == Provider().address):
        return named
    return _OPENAI_MODEL if provider.address == OPENAI_URL else ""


def no_model_advice(provider: Provider) -> str:
    if provider.base_url:
        return _(
            "No model is named for the provider “%(provider)s”. List its models under Providers, or name one "
            "in the agent's definition."
        ) % {"provider": provider}
    return _("No model is named. Set OPENAI_MODEL, or list the models of “default” under Providers.")


def _stored_key(provider: Provider) -> str:
    return vars(provider)["own_key"] or provider.api_key


def _has_settings(provider: Provider) -> bool:
    return provider.is_limited or bool(_stored_key(provider))


def address_clash(provider: Provider) -> str:
    """Return why the provider cannot share its address, or an empty string.

    A graph's own model is matched to a provider by address alone.
    """
    providers = list(Provider.objects.all())
    default = next((row for row in providers if not row.base_url), None)
    duplicate = next(
        (row for row in providers if default and row.base_url and row.address == default.address), None
    )
    if not (default and duplicate and provider in (default, duplicate)):
        return ""
    if default.is_limited or default.api_key or default.agent_keys.exists() or _replaces_key(duplicate):
        return _(
            "“%(other)s” and “default” have the same address, %(address)s, and a graph's own model can have the "
            "key and limits of only one. Keep one provider for this address. For a second key, add an agent key."
        ) % {"other": duplicate, "address": duplicate.address}
    return ""


def _replaces_key(provider: Provider) -> bool:
    with suppress(vault.UnreadableSecret):  # Its variable may be set only on the workers.
        return provider.environment_key not in ("", key_of(provider))
    return False


def key_of(provider: Provider) -> str:
    """Raises `UnreadableSecret`. Local servers often take no key, but the SDK insists on one."""
    return vault.reveal(provider.api_key) if provider.api_key else provider.environment_key or "not-needed"
