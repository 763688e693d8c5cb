"""Sends one webhook request, signed according to Standard Webhooks (https://www.standardwebhooks.com)."""

import asyncio
import base64
import json
import re
import secrets
from functools import cache
from typing import Any

import httpx
from django.utils import timezone
from django.utils.translation import gettext as _

from console.actions import vault
from console.actions.errors import Invalid
from console.actions.notifications.outcome import Outcome
from console.models import WebhookHost
from console.policy.origins import BadAddress, origin_of

TIMEOUT_SECONDS = 15
_MAX_RETRY_AFTER_SECONDS = 86_400
_SECRET_PATTERN = re.compile(r"whsec_(?:[A-Za-z0-9+/]{4}){8,22}(?:[A-Za-z0-9+/]{2,3}={0,2})?")

tls_context = cache(httpx.create_ssl_context)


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


def send(host: WebhookHost, url: str, message_id: str, payload: Any) -> Outcome:
    from standardwebhooks import Webhook

    try:
        check_secret(secret := vault.reveal(host.secret).strip())
    except (vault.UnreadableSecret, Invalid) as error:
        return Outcome(False, str(error))
    body, now = json.dumps(payload), timezone.now()
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "AgentOps-Console",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, now, body),
    }
    try:
        return _to_outcome(asyncio.run(_post(url, body, headers)))
    except TimeoutError:
        return Outcome(False, f"No answer within {TIMEOUT_SECONDS} s.")
    except httpx.HTTPError as error:
        return Outcome(False, f"No answer: {str(error) or type(error).__name__}")


async def _post(url: str, body: str, headers: dict[str, str]) -> httpx.Response:
    """POST with one deadline for the whole request. The response body is never read."""
    async with (
        asyncio.timeout(TIMEOUT_SECONDS),
        httpx.AsyncClient(verify=tls_context(), timeout=None, follow_redirects=False) as client,
        client.stream("POST", url, content=body, headers=headers) as response,
    ):
        return response


def _to_outcome(response: httpx.Response) -> Outcome:
    detail = f"HTTP {response.status_code}"
    if response.is_redirect:
        detail += ". A redirect is not followed."
    wait = response.headers.get("Retry-After", "")
    return Outcome(
        response.is_success,
        detail,
        final=response.status_code == httpx.codes.GONE,
        retry_after=min(int(wait), _MAX_RETRY_AFTER_SECONDS) if re.fullmatch("[0-9]{1,9}", wait) else 0,
    )
