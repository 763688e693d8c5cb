"""The keys `store` and `checkpointer` of a `langgraph.json`."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from console.protocol.store import MAX_TTL_MINUTES, IndexSettings, SerdeSettings, StorageSettings

_Minutes = Annotated[float, Field(ge=0, le=MAX_TTL_MINUTES)]


class Section(BaseModel):
    """Keeps the keys that it does not know, so that they can be named."""

    model_config = ConfigDict(extra="allow")

    def ignored_keys(self) -> list[str]:
        extra = (self.model_extra or {}).items()
        inner = ((name, part) for name, part in vars(self).items() if isinstance(part, Section))
        return [
            *(key for key, value in extra if value and not key.startswith("$")),
            *(f"{name}.{key}" for name, part in inner for key in part.ignored_keys()),
        ]


class OptionalSection(Section):
    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value not in (None, {})}


class _Index(OptionalSection):
    embed: str = Field(min_length=1)
    dims: int | None = Field(None, ge=1)
    fields: list[str] = []


class _ItemTtl(OptionalSection):
    default_ttl: _Minutes = 0
    refresh_on_read: bool = True
    # An item is never read once it has expired, and is deleted within seconds.
    omit_expired: bool = True
    sweep_interval_minutes: _Minutes = 0


class Store(OptionalSection):
    index: _Index | None = None
    ttl: _ItemTtl = _ItemTtl()


class CheckpointTtl(OptionalSection):
    default_ttl: _Minutes = 0
    strategy: Literal["delete", "keep_latest"] = "delete"
    sweep_interval_minutes: _Minutes = 5


class _Serde(Section):
    pickle_fallback: bool | None = None
    allowed_msgpack_modules: bool | list[Annotated[list[str], Field(min_length=2)]] | None = None
    # It allows classes in checkpoints that were written as JSON, and the console has none.
    allowed_json_modules: bool | list[list[str]] | None = None

    @property
    def settings(self) -> SerdeSettings:
        allowed: Any = self.allowed_msgpack_modules
        if allowed is not True and "allowed_msgpack_modules" in self.model_fields_set:
            allowed = [(".".join(module), name) for *module, name in allowed or ()]
        return SerdeSettings(bool(self.pickle_fallback), allowed)


class Checkpointer(OptionalSection):
    ttl: CheckpointTtl = CheckpointTtl()
    serde: _Serde = _Serde()


def storage_settings(store: Store, checkpointer: Checkpointer, refusal: str) -> StorageSettings:
    given = store.index
    index = IndexSettings(given.embed, given.dims, given.fields or ["$"]) if given else None
    return StorageSettings(
        index, store.ttl.default_ttl or None, store.ttl.refresh_on_read, checkpointer.serde.settings, refusal
    )
