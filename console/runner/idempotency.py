from contextvars import ContextVar

current_key: ContextVar[str | None] = ContextVar("agentops_idempotency_key", default=None)


def idempotency_key() -> str | None:
    """A key for the running tool call: the same on each retry of it, and different for any other call.

    Pass it to a service that drops duplicates, then mark the tool `idempotent`. Outside a task it is None.
    """
    return current_key.get()
