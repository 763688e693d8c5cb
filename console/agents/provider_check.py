"""Tests the connection to a provider."""

from django.utils.translation import gettext as _

from console import vault
from console.actions.audit import audit
from console.errors import Invalid
from console.models import Provider
from console.policy.roles import Verb
from console.protocol.values import mask_secrets
from console.queries.access import Actor, require
from console.queries.providers import key_of


def check_connection(provider: Provider, *, actor: Actor) -> list[str]:
    """Ask the provider for its models. It costs no tokens."""
    import openai

    require(actor, Verb.CONFIGURE)
    audit("provider.tested", provider, actor=actor)
    try:
        with openai.OpenAI(
            base_url=provider.address, api_key=key_of(provider), timeout=5, max_retries=0
        ) as client:
            return sorted(mask_secrets(str(model.id)) for model in client.models.list().data)
    except openai.AuthenticationError as error:
        raise Invalid(_("%(address)s refused the API key.") % {"address": provider.address}) from error
    except openai.APIStatusError as error:
        raise Invalid(
            _("%(address)s/models answered with status %(status_code)s.")
            % {"address": provider.address, "status_code": error.status_code}
        ) from error
    except openai.APIConnectionError as error:
        raise Invalid(
            mask_secrets(f"{provider.address} cannot be reached: {error.__cause__ or error}")
        ) from error
    except vault.UnreadableSecret as error:
        raise Invalid(str(error)) from error
    except (openai.APIError, AttributeError, TypeError, ValueError) as error:
        raise Invalid(
            _("%(address)s/models did not answer with a list of models.") % {"address": provider.address}
        ) from error
