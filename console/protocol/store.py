"""The parts of messages that concern the store, and a project's settings for storage."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from .records import Digest

MAX_TTL_MINUTES = 100 * 365 * 24 * 60

IndexedFields = Literal[False] | list[str] | None  # As for `put(index=…)`.


@dataclass(frozen=True)
class IndexSettings:
    embed: str
    dims: int | None = None
    fields: list[str] = field(default_factory=lambda: ["$"])


@dataclass(frozen=True)
class SerdeSettings:
    pickle_fallback: bool = False
    # The classes that a checkpoint may rebuild besides those of the graph's state. True: any. None: the project's.
    allowed_classes: Literal[True] | list[tuple[str, ...]] | None = None


@dataclass(frozen=True)
class StorageSettings:
    """What a runner needs of `store` and `checkpointer` in `langgraph.json`."""

    index: IndexSettings | None = None
    default_ttl: float | None = None
    refresh_on_read: bool = True
    serde: SerdeSettings = SerdeSettings()
    refusal: str = ""  # Why the project's graphs must not load.


@dataclass(frozen=True)
class Vectors:
    index: Digest  # Names the settings that made them. Only vectors of one index can be compared.
    values: list[list[float]]


@dataclass(frozen=True)
class GetItem:
    """Its result is an item, as LangGraph's `Item.dict` gives it, or None."""

    namespace: list[str]
    key: str
    refresh_ttl: bool = False
    kind: Literal["get"] = "get"


@dataclass(frozen=True)
class SearchItems:
    """Its result is a list of items. With a `query`, it may instead be `{"unindexed": [...]}`.

    Those items lack the index's vectors. The runner sends these with `IndexItem`, and searches again.
    """

    prefix: list[str]
    filter: dict[str, Any] | None = None
    limit: int = 10
    offset: int = 0
    query: Vectors | None = None
    unranked: list[int] = field(default_factory=list)  # The ids of items that are not to be asked for again.
    refresh_ttl: bool = False
    kind: Literal["search"] = "search"


@dataclass(frozen=True)
class ListNamespaces:
    conditions: list[tuple[Literal["prefix", "suffix"], list[str]]] = field(default_factory=list)
    max_depth: int | None = None
    limit: int = 100
    offset: int = 0
    kind: Literal["list"] = "list"


@dataclass(frozen=True)
class PutItem:
    namespace: list[str]
    key: str
    value: Any  # None deletes the item. Before langgraph 1.3 it need not be an object, and graphs store text.
    fields: IndexedFields = None
    ttl: float | None = None
    vectors: Vectors | None = None
    kind: Literal["put"] = "put"


@dataclass(frozen=True)
class IndexItem:
    id: int
    revision: Digest  # Of the value that was embedded.
    vectors: Vectors
    kind: Literal["index"] = "index"


StoreOp = Annotated[GetItem | SearchItems | ListNamespaces | PutItem | IndexItem, Field(discriminator="kind")]
