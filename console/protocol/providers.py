"""The parts of messages that describe a model's provider, and what a call of it used or why it failed."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from .causes import Cause, because
from .records import Count, Name

MAX_OWN_TRIES = 20


class Api(StrEnum):
    """The APIs whose clients the gate can configure, by OpenTelemetry's names for them."""

    OPENAI = "openai"  # Or any server that is compatible with it.
    AZURE = "azure.ai.openai"
    ANTHROPIC = "anthropic"
    GEMINI = "gcp.gemini"
    OLLAMA = "ollama"


OPENAI_FORMAT = (Api.OPENAI, Api.AZURE)


class Fault(StrEnum):
    """Each value begins the error that the graph gets. `policy.causes` has the same words, for translation."""

    RATE_LIMIT = "The provider's rate limit was reached"
    SERVER = "The provider had a server error"
    CONNECTION = "The provider could not be reached, or the connection broke"
    TIMEOUT = "The model did not answer in time"
    MALFORMED = "The model wrote a tool call whose arguments are not complete JSON"
    AUTHENTICATION = "The provider refused the API key, so check the key and its permissions"
    BILLING = "The provider account is out of credit or over its quota, so check its billing"
    CONTEXT_LENGTH = "The prompt is longer than the model's context window"
    REQUEST = "The provider refused the request"
    OTHER = "The model call failed"


@dataclass(frozen=True)
class Failure:
    fault: Fault
    detail: str = ""
    retry_after: Annotated[float, Field(ge=0, le=24 * 3600)] = 0
    final: bool = False  # The provider says not to retry.
    tries: Annotated[int, Field(ge=0, le=MAX_OWN_TRIES)] = 0  # As many as the graph's client would have made.
    client_retries: bool = False  # The graph's own client gets the failure, and does what it does on its own.

    def __str__(self) -> str:
        return f"{self.fault}: {self.detail}" if self.detail else f"{self.fault}."

    @classmethod
    def recorded_as(cls, message: str) -> "Failure":
        """The ledger keeps a failure as its sentence."""
        opening, _, detail = message.partition(": ")
        fault = next((each for each in Fault if each == opening.removesuffix(".")), None)
        return cls(fault, detail) if fault else cls(Fault.OTHER, message)

    @property
    def cause(self) -> Cause:
        fault = because(f"fault_{self.fault.name.lower()}")
        return (
            because("fault_with_detail", fault=fault, detail=self.detail)
            if self.detail
            else because("fault", fault=fault)
        )


@dataclass(frozen=True)
class Usage:
    input_tokens: Count
    output_tokens: Count
    estimated: bool = False
    # The tokens below are parts of those above, with prices of their own.
    cached_tokens: Count = 0
    cache_write_tokens: Count = 0
    cache_write_1h_tokens: Count = 0  # Part of `cache_write_tokens`.
    audio_input_tokens: Count = 0
    audio_output_tokens: Count = 0
    web_searches: Count = 0
    file_searches: Count = 0
    response_model: Name = ""  # As the reply names it.


class ModelKind(StrEnum):
    CHAT = "chat"
    COMPLETION = "completion"
    EMBEDDINGS = "embeddings"


@dataclass(frozen=True)
class Endpoint:
    model: str
    address: str  # Empty for a model whose client the gate cannot configure.
    api_key: str = field(default="", repr=False)  # Empty: the model keeps the key that it was built with.
    kind: ModelKind = ModelKind.CHAT
    api: Name = Api.OPENAI  # Or else its LangChain package's name for the provider, if it has one.
    portable: bool = True  # The request can be put to an OpenAI-compatible server.
