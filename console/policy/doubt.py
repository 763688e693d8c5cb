"""Tells an action's ordinary error from one that leaves open whether it took effect."""

import re
from collections.abc import Iterator

# By class name, because every HTTP and database client has its own hierarchy.
_CUT_OFF = re.compile(
    r"Timeout|TimedOut|Connection|Disconnect|ProtocolError|IncompleteRead|ChunkedEncoding|ClientPayload"
    r"|^(Read|Write|Operational|Interface|Cancelled|BrokenResource|ClosedResource)Error$"
)
_NEVER_SENT = re.compile(r"^(ConnectionRefusedError|gaierror|ConnectError|ConnectTimeout|PoolTimeout)$")
_GATEWAY_GAVE_UP = (502, 504)
_MCP_CUT_OFF = (-32000, -32001)  # The connection closed; the request timed out.


def causes(error: BaseException) -> Iterator[BaseException]:
    """The error, and all that led to it or is grouped in it."""
    seen, queue = set(), [error]
    for each in queue:
        if id(each) not in seen:
            seen.add(id(each))
            yield each
            queue.extend(filter(None, [each.__cause__ or each.__context__]))
            queue.extend(each.exceptions if isinstance(each, BaseExceptionGroup) else ())


def leaves_doubt(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return any(map(leaves_doubt, error.exceptions))
    chain = list(causes(error))
    names = [cls.__name__ for each in chain for cls in type(each).__mro__]
    statuses = [getattr(getattr(each, "response", None), "status_code", None) for each in chain]
    if not isinstance(error, Exception) or any(status in _GATEWAY_GAVE_UP for status in statuses):
        return True
    if any(type(each).__name__ == "MCPError" and getattr(each, "code", 0) in _MCP_CUT_OFF for each in chain):
        return True
    return any(map(_CUT_OFF.search, names)) and not any(map(_NEVER_SENT.search, names))


def describe(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return describe(error.exceptions[0])
    return f"{type(error).__name__}: {str(error)[:2000]}".removesuffix(": ")


def error_name(error: BaseException) -> str:
    return f"{type(error).__module__}:{type(error).__qualname__}"
