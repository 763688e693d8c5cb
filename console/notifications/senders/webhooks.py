"""Sends one webhook request, signed according to Standard Webhooks (https://www.standardwebhooks.com)."""

import asyncio
import json
import re
from functools import cache
from typing import Any

import httpx

from console import vault
from console.db import clock
from console.errors import Invalid
from console.models import WebhookHost
from console.notifications.actions.outcome import Outcome
from console.notifications.actions.webhook_hosts import check_secret

TIMEOUT_SECONDS = 15
_MAX_RETRY_AFTER_SECONDS = 86_400

tls_context = cache(httpx.create_ssl_context)


def send(host: WebhookHost, url: str, message_id: str, payload: Any) -> Outcome:
    from standardwebhooks import Webhook

    try:
        check_secret(secret := vault.reveal(host.secret).strip())
    except (vault.UnreadableSecret, Invalid) as error:
        return Outcome(False, str(error))
    body, now = json.dumps(payload), clock.now()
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
