"""Runs the `auth` of a project's `langgraph.json`, as LangGraph's server would."""

import asyncio
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any
from urllib.parse import parse_qsl
from uuid import UUID

from ..protocol.values import as_text, fields_of
from . import private_names
from .run_config import User

_USER_KEYS = ("identity", "display_name", "is_authenticated", "permissions")


class Denied(Exception):
    def __init__(self, status: int, detail: str) -> None:
        self.status, self.detail = status, detail


class ProjectAuth:
    def __init__(self) -> None:
        self.load: Callable[[], Any] | None = None  # A runner serves one project, and sets this as it loads.
        self._auth: Any = None

    async def authenticate(self, request: dict[str, Any]) -> dict[str, Any]:
        """Return the user's fields."""
        handler = (await self._loaded())._authenticate_handler
        if handler is None:
            raise TypeError("The project's auth has no @auth.authenticate function.")
        arguments = _arguments_for(handler, request)
        with _denying(401):
            user = await asyncio.to_thread(handler, **arguments)
            fields = _fields_of(await user if inspect.isawaitable(user) else user)
        if not fields.get("is_authenticated", True):
            raise Denied(401, "The project's auth has not accepted these credentials.")
        return fields

    async def authorize(
        self, user: dict[str, Any], resource: str, action: str, value: dict[str, Any]
    ) -> dict[str, Any]:
        """Return the handler's `filter`, and the `value` as it has left it."""
        auth = await self._loaded()
        keys = ((resource, action), (resource, "*"), ("*", action))
        handlers = next((auth._handlers[key] for key in keys if key in auth._handlers), auth._global_handlers)
        if not handlers:
            return {"filter": {}, "value": value}
        value = {key: _typed(key, item) for key, item in value.items()}
        context = auth.types.AuthContext(user["permissions"], User(user), resource, action)
        with _denying(403):
            verdict = await handlers[-1](ctx=context, value=value)
        if verdict is False:
            raise Denied(403, "Forbidden")
        if not (verdict is None or verdict is True or isinstance(verdict, dict)):
            raise TypeError(f"An auth handler returned {type(verdict).__name__}, not a filter or a bool.")
        return {"filter": verdict if isinstance(verdict, dict) else {}, "value": value}

    async def _loaded(self) -> Any:
        if self.load is None:
            raise Denied(503, "This worker's copy of the project has no auth.")
        if self._auth is None:
            private_names.check(private_names.IN_AUTH)
            self._auth = await asyncio.to_thread(self.load)
        return self._auth


project_auth = ProjectAuth()


@contextmanager
def _denying(status: int) -> Iterator[None]:
    """The SDK's `HTTPException` and Starlette's have the same attributes."""
    try:
        yield
    except AssertionError as error:
        raise Denied(status, str(error) or "The project's auth has refused this.") from error
    except Exception as error:
        chosen, detail = getattr(error, "status_code", None), getattr(error, "detail", None)
        if not isinstance(chosen, int) or detail is None:
            raise
        raise Denied(chosen if 400 <= chosen < 600 else status, as_text(detail)) from error


def _arguments_for(handler: Callable[..., Any], request: dict[str, Any]) -> dict[str, Any]:
    headers = {name.encode("latin-1"): text.encode("latin-1") for name, text in request["headers"].items()}
    scope = {"type": "http", "headers": [*headers.items()], "query_string": request["query"].encode()}
    scope |= {key: request[key] for key in ("method", "path", "path_params")}
    offered: dict[str, Callable[[], Any]] = {
        "request": lambda: _starlette_request(scope, request["body"]),
        "scope": lambda: scope,
        "headers": lambda: headers,
        "authorization": lambda: request["headers"].get("authorization"),
        "query_params": lambda: dict(parse_qsl(request["query"])),
        "scopes": list,
    }
    plain = ("method", "path", "path_params", "body")
    names = inspect.signature(handler).parameters
    return {name: request[name] for name in names if name in plain} | {
        name: offered[name]() for name in names if name in offered
    }


def _starlette_request(scope: dict[str, Any], body: Any) -> Any:
    async def receive() -> dict[str, Any]:
        return {"type": "http.request", "body": b"" if body is None else as_text(body).encode()}

    return import_module("starlette.requests").Request(scope, receive)


def _fields_of(user: Any) -> dict[str, Any]:
    if isinstance(user, str):
        user = {"identity": user}
    public = {key: value for key, value in getattr(user, "__dict__", {}).items() if key[0] != "_"}
    fields = dict(fields_of(user) or public)
    for key in _USER_KEYS:
        with suppress(AttributeError, NotImplementedError):
            fields[key] = getattr(user, key)
    if not isinstance(fields.get("identity"), str | int | UUID):
        raise TypeError("@auth.authenticate must return an id, or a user with an `identity`.")
    return fields | {"identity": str(fields["identity"]), "permissions": [*(fields.get("permissions") or ())]}


def _typed(key: str, value: Any) -> Any:
    """Give a handler the types that the SDK declares."""
    if key in ("namespace", "suffix") and value is not None:
        return tuple(value)
    if key in ("thread_id", "run_id", "assistant_id", "cron_id") and value is not None:
        return UUID(value)
    return value
