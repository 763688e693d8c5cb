"""Which provider, model and key a call goes to."""

import os
from dataclasses import dataclass

from console.actions import vault
from console.actions.access import Actor, require
from console.actions.audit import audit
from console.actions.errors import Invalid
from console.models import Call, Provider, Task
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


def route_for(task: Task, call: Call, asked: Route) -> Route:
    """`asked` is what the graph's own model names."""
    if not asked.address:
        return asked
    agent, model, provider = task.agent, asked.model, None
    if call.first_model_tries:
        model, provider = agent.fallback_model or model, agent.fallback_provider
    elif task.economy:
        model = agent.cheaper_model or model
    if provider is None:
        # One that names the address outranks the default, which takes it from the environment.
        matches = (
            each
            for each in Provider.objects.order_by("-base_url")
            if each.address == comparable(asked.address)
        )
        provider = next(matches, None)
    if provider is None:
        return Route(model, asked.address)
    own_key = agent.keys.filter(provider=provider).values_list("api_key", flat=True).first()
    address = asked.address if provider.address == comparable(asked.address) else provider.address
    return Route(model, address, provider, own_key or provider.api_key)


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
        raise Invalid(f"{provider.address} refused the API key.") from error
    except openai.APIStatusError as error:
        raise Invalid(f"{provider.address}/models answered with status {error.status_code}.") from error
    except openai.APIConnectionError as error:
        raise Invalid(shown(f"{provider.address} cannot be reached: {error.__cause__ or error}")) from error
    except vault.Unreadable as error:
        raise Invalid(str(error)) from error
    except (openai.APIError, AttributeError, TypeError, ValueError) as error:
        raise Invalid(f"{provider.address}/models did not answer with a list of models.") from error
