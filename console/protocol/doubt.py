"""Distinguishes an action's ordinary error from one that leaves it unknown whether it took effect."""

import re
from collections.abc import Iterator

# By class name, because every HTTP and database client has its own hierarchy.
_INTERRUPTED = re.compile(
    r"Timeout|TimedOut|Connection|Disconnect|ProtocolError|IncompleteRead|ChunkedEncoding|ClientPayload"
    r"|^BadStatusLine$|^(SSL|Read|Write|Operational|Interface|Cancelled|BrokenResource|ClosedResource)Error$"
)
_NEVER_SENT = re.compile(
    r"^(gaierror|CallRefused|SSLCertVerificationError|(Connect|Pool)Timeout"
    r"|(ConnectionRefused|Connect|Connect(ion)?Timeout|ClientConnector)Error)$"
)
GATEWAY_ERROR_STATUSES = (502, 504)
TRY_LATER_STATUSES = (429, 503)  # The server says that it has not carried the request out.
_MCP_INTERRUPTED_CODES = (-32000, -32001)  # The connection closed; the request timed out.


def exception_chain(error: BaseException) -> Iterator[BaseException]:
    """Yield the error, its causes or contexts, and the members of exception groups."""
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
    chain = list(exception_chain(error))
    names = [cls.__name__ for each in chain for cls in type(each).__mro__]
    statuses = [getattr(getattr(each, "response", None), "status_code", None) for each in chain]
    if not isinstance(error, Exception) or any(status in GATEWAY_ERROR_STATUSES for status in statuses):
        return True
    if any(
        type(each).__name__ == "MCPError" and getattr(each, "code", 0) in _MCP_INTERRUPTED_CODES
        for each in chain
    ):
        return True
    return any(map(_INTERRUPTED.search, names)) and not was_never_sent(error)


def was_never_sent(error: BaseException) -> bool:
    classes = (cls for each in exception_chain(error) for cls in type(each).__mro__)
    return any(_NEVER_SENT.search(cls.__name__) for cls in classes)


def describe_error(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return describe_error(error.exceptions[0])
    return f"{type(error).__name__}: {str(error)[:2000]}".removesuffix(": ")


def error_name(error: BaseException) -> str:
    return f"{type(error).__module__}:{type(error).__qualname__}"
