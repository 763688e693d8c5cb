"""The hosts that webhooks may go to, and their signing secrets."""

import base64
import re
import secrets

from django.utils.translation import gettext as _

from console.errors import Invalid
from console.models import WebhookHost
from console.policy.origins import BadAddress, origin_of

_SECRET_PATTERN = re.compile(r"whsec_(?:[A-Za-z0-9+/]{4}){8,22}(?:[A-Za-z0-9+/]{2,3}={0,2})?")


def new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def check_secret(secret: str) -> None:
    if not _SECRET_PATTERN.fullmatch(secret):
        raise Invalid(_("A signing secret is whsec_ followed by 24 to 64 random bytes in base64."))


def host_for(url: str) -> WebhookHost:
    try:
        origin = origin_of(url)
    except BadAddress as error:
        raise Invalid(str(error), field="webhook") from error
    if host := WebhookHost.objects.filter(origin=origin).first():
        return host
    raise Invalid(
        _("%(origin)s is not allowed. An admin can add it under Webhook hosts.") % {"origin": origin},
        field="webhook",
    )
