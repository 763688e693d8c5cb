"""What the model gate needs to know about providers' clients and their errors."""

import email.utils
import time
from contextlib import suppress
from typing import Any

from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_openai.chat_models.base import BaseChatOpenAI

from console.policy.doubt import causes, describe
from console.policy.retries import Failure, Fault
from console.policy.secrets import remember

_BILLING = ("insufficient_quota", "billing_hard_limit_reached", "billing_not_active")
_LONGEST_RETRY_AFTER = 24 * 3600


def without_retries(model: BaseChatModel) -> BaseChatModel:
    """The gate owns retries. The SDK's are switched off on its clients; the model's own field is not read again."""
    if not isinstance(model, BaseChatOpenAI):
        return model
    update: dict[str, Any] = {}
    for root_name, name in (("root_client", "client"), ("root_async_client", "async_client")):
        if (root := getattr(model, root_name)) is not None:
            remember(root.api_key)
            update[root_name] = root.with_options(max_retries=0)
            update[name] = update[root_name].chat.completions
    if model.stream_usage is None:  # LangChain asks for usage only from OpenAI's own address.
        update["stream_usage"] = True
    return model.model_copy(update=update)


def classify(error: Exception) -> Failure:
    status = getattr(error, "status_code", None)
    body = getattr(error, "body", None)
    detail = str(body.get("message") or error)[:500] if isinstance(body, dict) else describe(error)[:500]
    names = " ".join(cls.__name__ for each in causes(error) for cls in type(each).__mro__)
    if status == 402 or any(getattr(error, name, None) in _BILLING for name in ("code", "type")):
        return Failure(Fault.BILLING, detail)
    if status in (401, 403):
        return Failure(Fault.AUTHENTICATION, detail)
    if isinstance(error, ContextOverflowError) or (status in (400, 413) and "context" in detail.lower()):
        return Failure(Fault.CONTEXT_LENGTH, detail)
    if status == 429:
        return Failure(Fault.RATE_LIMIT, detail, _retry_after(error))
    if isinstance(status, int):
        retried = status >= 500 or status in (408, 409)
        return (
            Failure(Fault.SERVER, detail, _retry_after(error)) if retried else Failure(Fault.REQUEST, detail)
        )
    if "Timeout" in names:
        return Failure(Fault.TIMEOUT, detail)
    if any(name in names for name in ("Connection", "TransportError", "Incomplete")):
        return Failure(Fault.CONNECTION, detail)
    return Failure(Fault.SERVER if "APIError" in names else Fault.OTHER, detail)


def _retry_after(error: Exception) -> float:
    headers = getattr(getattr(error, "response", None), "headers", {})
    readings = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    )
    for read in readings:
        with suppress(KeyError, ValueError):
            return min(_LONGEST_RETRY_AFTER, max(0, read()))
    return 0
