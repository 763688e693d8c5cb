"""Which provider, model and key a call goes to."""

import os
from dataclasses import dataclass

from django.db.models import OuterRef, QuerySet, Subquery
from django.utils.translation import gettext as _

from console.actions import vault
from console.actions.access import Actor, require
from console.actions.audit import audit
from console.actions.errors import Invalid
from console.models import AgentKey, Call, Provider, Task, batch
from console.models.prepared import Given, Prepared
from console.models.provider import comparable
from console.policy.roles import Verb
from console.policy.values import shown


@dataclass(frozen=True)
class Route:
    model: str
    address: str  # Empty for a model that is not OpenAI-compatible.
    provider: Provider | None = None
    stored_key: str = ""


def ensure_default_provider() -> None:
    Provider.objects.get_or_create(name=Provider.DEFAULT)


@Prepared
def _providers(*, agent: Given) -> QuerySet[Provider]:
    own_key = AgentKey.objects.filter(agent=agent, provider=OuterRef("pk")).values("api_key")
    # One that names the address outranks the default, which takes it from the environment.
    return Provider.objects.annotate(own_key=Subquery(own_key)).order_by("-base_url")


@batch.once
def _providers_of(agent: int) -> list[tuple[str, Provider]]:
    return [(provider.address, provider) for provider in _providers.all(agent=agent)]


def route_for(task: Task, call: Call, asked: Route) -> Route:
    """`asked` is what the graph's own model names."""
    if not asked.address:
        return asked
    agent, model, address = task.agent, asked.model, comparable(asked.address)
    if call.first_model_tries:
        model = agent.fallback_model or model
    elif task.economy:
        model = agent.cheaper_model or model
    fallback = agent.fallback_provider_id if call.first_model_tries else None
    for its_address, provider in _providers_of(agent.pk):
        if provider.pk == fallback if fallback else its_address == address:
            key = vars(provider)["own_key"] or provider.api_key
            return Route(model, asked.address if its_address == address else its_address, provider, key)
    return Route(model, asked.address)


def key_of(provider: Provider) -> str:
    """Raises `vault.Unreadable`. Local servers often take no key, but the SDK insists on one."""
    from_environment = os.environ.get("OPENAI_API_KEY", "").strip() if not provider.base_url else ""
    return vault.reveal(provider.api_key) if provider.api_key else from_environment or "not-needed"


def check_connection(provider: Provider, *, actor: Actor) -> list[str]:
    """Ask the provider for its models. It costs no tokens."""
    import openai

    require(actor, Verb.CONFIGURE)
    audit("provider.tested", provider, actor=actor)
    try:
        with openai.OpenAI(
            base_url=provider.address, api_key=key_of(provider), timeout=5, max_retries=0
        ) as client:
            return sorted(shown(str(model.id)) for model in client.models.list().data)
    except openai.AuthenticationError as error:
        raise Invalid(_("%(address)s refused the API key.") % {"address": provider.address}) from error
    except openai.APIStatusError as error:
        raise Invalid(
            _("%(address)s/models answered with status %(status_code)s.")
            % {"address": provider.address, "status_code": error.status_code}
        ) from error
    except openai.APIConnectionError as error:
        raise Invalid(shown(f"{provider.address} cannot be reached: {error.__cause__ or error}")) from error
    except vault.Unreadable as error:
        raise Invalid(str(error)) from error
    except (openai.APIError, AttributeError, TypeError, ValueError) as error:
        raise Invalid(
            _("%(address)s/models did not answer with a list of models.") % {"address": provider.address}
        ) from error
