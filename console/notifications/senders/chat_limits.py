"""Works around chat quirks that Apprise misses: limits counted in bytes, and errors sent as HTTP 200."""

import logging
import sys
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import requests

_BYTE_LIMIT_PLUGINS = ("dingtalk", "wecombot", "feishu", "lark")
_ERROR_IN_BODY_PLUGINS = ("dingtalk", "wecombot")
_SECONDS_BETWEEN_PARTS = 1


class _BodyCheckingRequests:
    """Replaces `requests` in a plugin that checks only the status, turning an error body into HTTP 400."""

    def __getattr__(self, name: str) -> Any:
        return getattr(requests, name)

    def post(self, *args: Any, **options: Any) -> requests.Response:
        response = requests.post(*args, **options)
        with suppress(ValueError, AttributeError):
            if response.ok and (reply := response.json()).get("errcode") not in (None, 0, "0"):
                refusal = (
                    f"The service refused the message: {reply.get('errmsg')} (errcode {reply['errcode']})."
                )
                logging.getLogger("apprise").warning("%s", refusal)
                response.status_code = HTTPStatus.BAD_REQUEST.value
        return response


def configure_service(service: Any, message: str) -> None:
    """Make the service report errors, and split long messages unless its URL sets another overflow mode."""
    from apprise import OverflowMode

    plugin = type(service).__module__
    if plugin.rpartition(".")[2] in _ERROR_IN_BODY_PLUGINS:
        vars(sys.modules[plugin])["requests"] = _BodyCheckingRequests()
    if plugin.rpartition(".")[2] in _BYTE_LIMIT_PLUGINS:
        service.body_maxlen //= len(max(message).encode())
    if service.overflow_mode == OverflowMode.UPSTREAM:
        service.overflow_mode = OverflowMode.SPLIT
    # Apprise's default pause between parts would exceed the send timeout.
    service.request_rate_per_sec = min(service.request_rate_per_sec, _SECONDS_BETWEEN_PARTS)
