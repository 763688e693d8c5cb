"""The config, context and user that a graph gets, laid out as LangGraph's server lays them out."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any
from uuid import UUID

from langchain_core.runnables import RunnableConfig
from langgraph.pregel.main import _coerce_context
from pydantic import BaseModel

from ..protocol.keys import TASK_CONTEXT
from ..protocol.messages import Inquiry, StartRun
from .loading.graph_schemas import context_fields

NO_ID = str(UUID(int=0))


class User(Mapping[str, Any]):
    """Graphs read the server's user both as an object and as a mapping."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        name = fields["identity"]
        usual = {"identity": name, "display_name": name, "is_authenticated": True, "permissions": ()}
        self._fields = usual | dict(fields)

    def __getattr__(self, key: str) -> Any:
        if key not in vars(self).get("_fields", ()):
            raise AttributeError(key)
        return self._fields[key]

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return f"User(identity={self.identity!r})"


def server_keys(agent: str, thread: str, run: str, user: User) -> dict[str, Any]:
    return {
        "thread_id": thread,
        "run_id": run,
        "graph_id": agent,
        "assistant_id": agent,
        "langgraph_auth_user": user,
        "langgraph_auth_user_id": user.identity,
        "langgraph_auth_permissions": [*user.permissions],
    }


def base_config(start: StartRun | Inquiry, context_schema: Any, **own: Any) -> RunnableConfig:
    """The context is in `configurable` too, where graphs from before `Runtime` look for it."""
    given = start.settings
    thread = (start.thread or NO_ID) if isinstance(start, Inquiry) else str(start.about.threads[0])
    own = server_keys(start.agent, thread, NO_ID, User(given.user | {"identity": start.identity})) | own
    configurable = _defaults(start, context_schema) | given.context | given.config.get("configurable", {})
    config: Any = given.config | {"configurable": configurable | own}
    ids = {key: own[key] for key in ("run_id", "graph_id", "assistant_id")}
    return config | {"metadata": given.metadata | ids}


def config_for(start: StartRun, context_schema: Any) -> RunnableConfig:
    own = {"run_id": str(start.about.task_id), TASK_CONTEXT: start.about}
    if start.client:
        own["assistant_id"] = start.client.assistant_id
    return base_config(start, context_schema, **own)


def context_for(start: StartRun, config: RunnableConfig, schema: Any) -> Any:
    """Return None if the schema has required fields, and the task gives no field at all."""
    own = start.settings.context
    if schema is None:
        return own or None
    fields = context_fields(schema)
    keys = {*fields, *(alias for name in fields for alias in _aliases(schema, name))}
    given = {key: value for key, value in (config["configurable"] | own).items() if key in keys}
    if not (is_dataclass(schema) or issubclass(schema, BaseModel)):
        return given | own
    chosen = {*own, *start.settings.config.get("configurable", ()), *start.definition}
    if "user_id" in given and "user_id" not in chosen:
        aliases, user = [*_aliases(schema, "user_id")], given.pop("user_id")
        if given.keys().isdisjoint(aliases):
            # The graph's ids may be of a type that the end user's is not.
            with suppress(TypeError, ValueError):
                return _coerce_context(schema, given | {aliases[0] if aliases else "user_id": user})
    try:
        return _coerce_context(schema, given)
    except (TypeError, ValueError):
        if chosen & given.keys():
            raise
        return None


def _aliases(schema: Any, name: str) -> Iterator[str]:
    """Callers use these, since a pydantic model's JSON schema does."""
    if field := getattr(schema, "model_fields", {}).get(name):
        choices = getattr(field.validation_alias, "choices", [field.validation_alias])
        yield from (choice for choice in choices if isinstance(choice, str))


def _defaults(start: StartRun | Inquiry, context_schema: Any) -> dict[str, Any]:
    user = {"user_id": start.identity} if "user_id" in context_fields(context_schema) else {}
    return user | (start.definition if start.graph else {})
