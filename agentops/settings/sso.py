"""Single sign-on (docs/reference/security.md#single-sign-on). Unless it is set up, django-allauth is never imported."""

from importlib.util import find_spec as _find_spec
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from agentops import environment as env
from agentops.settings.base import INSTALLED_APPS, MIDDLEWARE

_ROLES = ("viewer", "requester", "service", "operator", "admin")


def _groups_by_role() -> dict[str, list[str]]:
    import yaml

    try:
        parsed: Any = yaml.load(env.text("AGENTOPS_OIDC_ROLES"), yaml.BaseLoader)
        groups = {role: [names] if isinstance(names, str) else [*names] for role, names in parsed.items()}
        all_names = [name for names in groups.values() for name in names]
        if (
            all_names
            and groups.keys() <= {*_ROLES}
            and all(name and isinstance(name, str) for name in all_names)
        ):
            return groups
    except (yaml.YAMLError, AttributeError):
        pass
    raise ImproperlyConfigured(
        f"AGENTOPS_OIDC_ROLES must give groups for any of {', '.join(_ROLES)}, "
        "as in {admin: platform, operator: [support, on-call]}."
    )


OIDC_TOKEN_HOURS = env.number("AGENTOPS_OIDC_TOKEN_HOURS", 12, minimum=1, maximum=876_000)
OIDC_NAME = ""  # Empty if single sign-on is off.

if _issuer := env.url("AGENTOPS_OIDC_ISSUER", "https", "http"):
    # Only TLS authenticates the provider's responses.
    if _issuer.scheme != "https" and _issuer.hostname not in ("127.0.0.1", "localhost", "::1"):
        raise ImproperlyConfigured("AGENTOPS_OIDC_ISSUER must be an https address.")
    if not env.text("AGENTOPS_OIDC_CLIENT_ID"):
        raise ImproperlyConfigured("Single sign-on also needs AGENTOPS_OIDC_CLIENT_ID.")
    OIDC_ROLES = _groups_by_role()
    if not _find_spec("allauth"):
        raise ImproperlyConfigured(
            "Single sign-on needs an extra. In the clone: pip install -c requirements.txt -e '.[oidc]'"
        )

    OIDC_NAME = env.text("AGENTOPS_OIDC_NAME", _issuer.hostname or "")
    OIDC_GROUPS_CLAIM = env.text("AGENTOPS_OIDC_GROUPS_CLAIM", "groups")

    INSTALLED_APPS += ["allauth", "allauth.account", "allauth.socialaccount"]
    INSTALLED_APPS += ["allauth.socialaccount.providers.openid_connect"]
    MIDDLEWARE += ["allauth.account.middleware.AccountMiddleware"]
    SOCIALACCOUNT_ADAPTER = "console.admin.accounts.sso.Adapter"
    SOCIALACCOUNT_PROVIDERS = {
        "openid_connect": {
            "APP": {
                "provider_id": "sso",
                "client_id": env.text("AGENTOPS_OIDC_CLIENT_ID"),
                "secret": env.text("AGENTOPS_OIDC_CLIENT_SECRET"),
                "settings": {
                    "server_url": _issuer.geturl().rstrip("/"),
                    "oauth_pkce_enabled": True,
                    "scope": [
                        "openid",
                        *env.text("AGENTOPS_OIDC_SCOPES", "profile email").replace(",", " ").split(),
                    ],
                },
            }
        }
    }
elif env.text("AGENTOPS_OIDC_CLIENT_ID"):
    raise ImproperlyConfigured("Single sign-on also needs AGENTOPS_OIDC_ISSUER.")
