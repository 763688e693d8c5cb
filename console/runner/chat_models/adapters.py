"""Takes providers' embeddings and completion models through the model gate, dressed as chat models.

Their calls take no position among a step's chat calls, so those keep the names that they had without them.
"""

import itertools
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult, Generation, LLMResult

from ...protocol.messages import BeginModelCall
from ...protocol.providers import Api, Endpoint, ModelKind
from ...protocol.records import CallKind, Draft
from ...protocol.values import digest
from ..frames import Frame, await_gate, current
from ..loops import Outcome, Start, in_thread, on_running_loop, wait_in_thread
from ..wrapping import Function
from . import clients, providers, replies
from .gate import key_of, pass_gate
from .request import ModelRequest

# Besides those of `Api`: the packages whose embeddings come from a service. Others compute them, or wrap these.
_HOSTED = ("aws", "cohere", "fireworks", "google_vertexai", "ibm", "mistralai", "together", "voyageai")
_BATCH_SIZE = 1000  # Texts in one call of the ledger's, so that its vectors fit in a message.
_SHOWN_TEXTS, _SHOWN_CHARACTERS = 10, 2000
_CALLBACK_OPTIONS = ("callbacks", "tags", "metadata", "run_name", "run_id")
# Recorded calls are matched by position, and no chat call reaches these.
_FIRST_COMPLETION_POSITION = 2**30
_completion_positions: WeakKeyDictionary[Frame, Iterator[int]] = WeakKeyDictionary()


class _Adapter(BaseChatModel):
    """Its reply is what people read. The exact result travels beside it, serialized."""

    wrapped: Any
    kind: ModelKind
    call: Function  # Takes the wrapped model.
    serializer: Any

    @property
    def _llm_type(self) -> str:
        return self.kind

    def _generate(self, *args: Any, **options: Any) -> ChatResult:
        return self._as_reply(self.call(self.wrapped))

    async def _agenerate(self, *args: Any, **options: Any) -> ChatResult:
        return self._as_reply(await self.call(self.wrapped))

    _generate_with_cache, _agenerate_with_cache = _generate, _agenerate

    def _as_reply(self, value: Any) -> ChatResult:
        if isinstance(value, LLMResult):
            choices = [choice for prompt in value.generations for choice in prompt]
            ending = (choices[-1].generation_info if choices else None) or {}
            facts = {key: ending.get(key) for key in ("finish_reason", "done", "done_reason")}
            facts["finish_reason"] = facts["finish_reason"] or facts.pop("done_reason")
            shown = AIMessage("\n\n".join(choice.text for choice in choices), response_metadata=facts)
            value = {
                "texts": [[(each.text, each.generation_info) for each in one] for one in value.generations],
                "llm_output": value.llm_output,
            }
        else:
            vectors = value if len(value) == 0 or hasattr(value[0], "__len__") else [value]
            shown = AIMessage(f"Vectors: {len(vectors)} × {len(vectors[0]) if len(vectors) else 0}")
        packed = {"result": self.serializer.pack(value)}
        return ChatResult(generations=[ChatGeneration(message=shown)], llm_output=packed)


@dataclass(frozen=True)
class _AdaptedRequest(ModelRequest):
    model: _Adapter
    texts: list[Any]
    arguments: dict[str, Any]  # All else that the graph passed, which affects the result.

    @property
    def own_tries(self) -> int:
        return providers.own_tries(self.model.wrapped, self.arguments)

    def sent_to(self, endpoint: Endpoint, timeout: float) -> "_AdaptedRequest":
        wrapped = clients.configure(self.model.wrapped, endpoint)
        return replace(self, model=self.model.model_copy(update={"wrapped": wrapped}))

    def describe(self, frame: Frame, draft: Draft) -> BeginModelCall:
        wrapped, kind = self.model.wrapped, self.model.kind
        endpoint = providers.endpoint_of(wrapped, self.arguments, kind)
        draft.digest = digest(kind, endpoint.model, self.texts, self.arguments)
        limit = providers.max_output_tokens(wrapped, self.arguments) if kind == ModelKind.COMPLETION else 0
        settings = {name: value for name, value in vars(wrapped).items() if _is_setting(value)}
        return BeginModelCall(
            draft,
            endpoint,
            "",
            [replies.readable(message) for message in self.messages],
            replies.estimate_tokens([{"content": self.texts}]),
            limit * len(self.texts),
            digest(draft.digest, settings) if frame.run.state.caches_replies else "",
            frame.inside_action,
        )


def _is_setting(value: Any) -> bool:
    return isinstance(value, str | int | float | list | dict)


def is_hosted(embeddings_class: type) -> bool:
    """Return whether a provider's package defines this class. A graph's subclass reaches it through `super()`."""
    package = embeddings_class.__module__.partition(".")[0]
    return package.startswith("langchain_") and providers.api_of(embeddings_class) in (*Api, *_HOSTED)


def _governing_frame(model: Any) -> Frame | None:
    """None outside a task, as when a graph builds its index on import, and inside another model call."""
    frame = current.get()
    governed = frame and not isinstance(frame.target, BaseChatModel) and providers.api_of(model.__class__)
    return frame if governed else None


def _launch(
    frame: Frame,
    model: Any,
    kind: ModelKind,
    call: Function,
    texts: list[Any],
    arguments: dict[str, Any],
    start: Start,
) -> Future[Outcome]:
    adapter = _Adapter(wrapped=model, kind=kind, call=call, serializer=frame.run.serializer)
    shown = excerpts(texts) if kind == ModelKind.EMBEDDINGS else texts
    messages: list[BaseMessage] = [HumanMessage(str(text)) for text in shown]
    request = _AdaptedRequest(adapter, messages, {}, start, copy_context(), texts, arguments)
    return frame.run.launch(_call(frame, request))


def excerpts(texts: list[Any]) -> list[str]:
    shown = [str(text)[:_SHOWN_CHARACTERS] for text in texts[:_SHOWN_TEXTS]]
    return shown + ([f"… and {len(texts) - len(shown)} more"] if len(texts) > len(shown) else [])


async def _call(frame: Frame, request: _AdaptedRequest) -> bytes:
    result = await pass_gate_as(frame, request, request.model.kind)
    assert result.llm_output
    return result.llm_output["result"]


async def pass_gate_as(frame: Frame, request: ModelRequest, kind: ModelKind) -> ChatResult:
    """For a request whose `describe` gives the draft its digest."""
    draft = Draft(CallKind.MODEL, "", place=frame.place, node=frame.node, member=frame.member)
    begin, position = request.describe(frame, draft), None
    if kind == ModelKind.COMPLETION:
        position = next(_completion_positions.setdefault(frame, itertools.count(_FIRST_COMPLETION_POSITION)))
        draft.key = key_of(frame, draft.digest, position)
    else:
        draft.key = frame.key_for(draft.digest)  # Never by position: another text has another vector.
        if frame.run.original:
            _stand_in_for_recorded(frame, draft, begin.endpoint.model)
    return await pass_gate(frame, request, begin, position)


def _stand_in_for_recorded(frame: Frame, draft: Draft, model: str) -> None:
    """A replay embeds a changed text anew. The original's call is then not missed, since a text may hold the time."""
    if all(row.key != draft.key for row in frame.expected):
        same_model = (row for row in frame.expected if row.kind == CallKind.MODEL and row.name == model)
        frame.taken.update(itertools.islice((row.key for row in same_model if row.key not in frame.taken), 1))


# Embeddings


def _embedding_calls(
    frame: Frame, original: Function, model: Any, args: Any, options: dict[str, Any], start: Start
) -> Iterator[Future[Outcome]]:
    """Start each call when the one before it has been awaited."""
    given, *rest = args or [options.pop("texts" if "texts" in options else "text")]
    is_query = "query" in original.__name__
    arguments = options | {"positional": rest, "is_query": is_query}
    batches = [given] if is_query else [list(given)]
    if not (is_query or rest or options):  # An option may be a list that goes with the texts.
        batches = [batches[0][at : at + _BATCH_SIZE] for at in range(0, len(batches[0]), _BATCH_SIZE)]
    for batch in batches:

        def call(copy: Any, batch: Any = batch) -> Any:
            return original(copy, batch, *rest, **options)

        yield _launch(
            frame, model, ModelKind.EMBEDDINGS, call, [batch] if is_query else batch, arguments, start
        )


def embed(original: Function, model: Any, /, *args: Any, **options: Any) -> Any:
    if (frame := _governing_frame(model)) is None:
        return original(model, *args, **options)
    calls = _embedding_calls(frame, original, model, args, options, in_thread)
    return _joined(frame, [wait_in_thread(call) for call in calls])


async def aembed(original: Function, model: Any, /, *args: Any, **options: Any) -> Any:
    if (frame := _governing_frame(model)) is None:
        return await original(model, *args, **options)
    calls = _embedding_calls(frame, original, model, args, options, on_running_loop())
    return _joined(frame, [await await_gate(call) for call in calls])


def _joined(frame: Frame, results: list[bytes]) -> list[Any]:
    return [item for result in results for item in frame.run.serializer.unpack(result)]


# Completion models


def _completion_call(
    frame: Frame, original: Function, model: BaseLLM, start: Start, prompts: Any, *args: Any, **options: Any
) -> Future[Outcome]:
    options |= dict(zip(("stop", "callbacks"), args, strict=False))
    arguments = {name: value for name, value in options.items() if name not in _CALLBACK_OPTIONS}

    def call(copy: BaseLLM) -> Any:
        return original(copy, prompts, **options)

    return _launch(frame, model, ModelKind.COMPLETION, call, list(prompts), arguments, start)


def _completions(frame: Frame, result: bytes) -> LLMResult:
    stored = frame.run.serializer.unpack(result)
    generations: Any = [
        [Generation(text=text, generation_info=info) for text, info in each] for each in stored["texts"]
    ]
    return LLMResult(generations=generations, llm_output=stored["llm_output"])


def complete(original: Function, model: BaseLLM, /, *args: Any, **options: Any) -> Any:
    if (frame := _governing_frame(model)) is None:
        return original(model, *args, **options)
    call = _completion_call(frame, original, model, in_thread, *args, **options)
    return _completions(frame, wait_in_thread(call))


async def acomplete(original: Function, model: BaseLLM, /, *args: Any, **options: Any) -> Any:
    if (frame := _governing_frame(model)) is None:
        return await original(model, *args, **options)
    call = _completion_call(frame, original, model, on_running_loop(), *args, **options)
    return _completions(frame, await await_gate(call))


def stream(original: Function, model: BaseLLM, /, *args: Any, **options: Any) -> Iterator[str]:
    """Like a chat model's, the stream gets the whole reply as one chunk."""
    if _governing_frame(model):
        yield model.invoke(*args, **options)
    else:
        yield from original(model, *args, **options)


async def astream(original: Function, model: BaseLLM, /, *args: Any, **options: Any) -> AsyncIterator[str]:
    if _governing_frame(model):
        yield await model.ainvoke(*args, **options)
    else:
        async for text in original(model, *args, **options):
            yield text
