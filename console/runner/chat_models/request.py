"""One attempt at a model call: stream it to the panel, time it, and check what came back."""

import asyncio
import time
from contextlib import closing
from contextvars import Context
from dataclasses import dataclass, field, replace
from typing import Any, Self
from uuid import UUID, uuid4

from langchain_core.callbacks import (
    AsyncCallbackManagerForLLMRun,
    BaseCallbackHandler,
    CallbackManagerForLLMRun,
)
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tracers._streaming import _StreamingCallbackHandler

from ...protocol.keys import PROVIDER
from ...protocol.messages import BeginModelCall, Delta, ModelAdmission
from ...protocol.providers import Endpoint, Failure, Fault, Usage
from ...protocol.records import Draft, RecordedOutcome
from ...protocol.secrets import mask_partial, masking
from ...protocol.values import digest, mask_secrets, sanitize_text
from ..client_stream import StreamedReply
from ..frames import Frame
from ..loops import Start, Work, give_up_on, in_thread, task_holding_graph_loop
from ..outcomes import rebuilt_error
from ..run import Pause, Run
from . import clients, mcp_approvals, offers, providers, replies, translation
from .failures import classify
from .usage import usage_of
from .whole_replies import as_whole
from .wire import Wire

_DELTA_SECONDS = 0.05


@dataclass(frozen=True)
class ModelRequest:
    model: BaseChatModel
    messages: list[BaseMessage]
    options: dict[str, Any]
    start: Start
    context: Context
    may_act: bool = field(default=False, kw_only=True)  # Through a provider-side tool.
    caller: Any = field(default=None, kw_only=True)  # LangChain's run manager for the graph's call.

    has_messages = True  # They are LangChain's, as is the reply, so both can be changed.

    @property
    def name(self) -> str:
        return providers.declared_name(self.model, self.options)

    @property
    def body(self) -> dict[str, Any]:
        """The parts of the provider's request that offer tools."""
        return offers.body_of(self.model, self.options)

    def digest_of(self, prompt: list[dict[str, Any]]) -> str:
        return digest(self.name, prompt)

    def take_position(self, frame: Frame) -> int:
        return next(frame.model_calls)

    def with_body(self, changes: dict[str, Any]) -> Self:
        """A key whose value is None is left out."""
        model, options = offers.with_body(self.model, self.options, changes)
        return replace(self, model=model, options=options)

    async def attempt(
        self, frame: Frame, admission: ModelAdmission, tokens: int, *, must_stream: bool
    ) -> "Attempt":
        return await _attempt_call(frame, self, admission, tokens, must_stream=must_stream)

    def answered(self, text: str) -> ChatResult:
        """Return a person's words as the reply."""
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text))])

    def merged(self, results: list[ChatResult]) -> ChatResult:
        """Return one reply for those that the provider's approval step has taken."""
        return mcp_approvals.merged(results)

    def rebuilt_error(self, recorded: RecordedOutcome) -> Exception | None:
        return rebuilt_error(recorded)

    @property
    def is_async(self) -> bool:
        return self.start is not in_thread

    @property
    def asks_for_stream(self) -> bool:
        return bool(getattr(self.model, "streaming", False) or self.options.get("stream"))

    @property
    def own_tries(self) -> int:
        return providers.own_tries(self.model, self.options)

    def sent_to(self, endpoint: Endpoint, timeout: float) -> "ModelRequest":
        """Return the request as one attempt makes it."""
        model, options = clients.configure_chat(self.model, self.options, endpoint, timeout)
        translated = not isinstance(model, type(self.model))
        messages = translation.plain_messages(self.messages) if translated else self.messages
        return replace(self, model=model, messages=messages, options=options)

    def describe(self, frame: Frame, draft: Draft) -> BeginModelCall:
        model, options = self.model, self.options
        prompt = [replies.readable(message) for message in self.messages]
        return BeginModelCall(
            draft,
            providers.endpoint_of(model, options),
            (model.metadata or {}).get(PROVIDER, ""),
            prompt,
            replies.estimate_tokens(prompt, options.get("tools")),
            providers.max_output_tokens(model, options),
            self._settings() if frame.run.state.caches_replies else "",
            frame.inside_action,
            self.may_act,
        )

    def _settings(self) -> str:
        """Two prompts that hold different secrets look the same once they are masked."""
        with masking(()):
            prompt = [replies.readable(message) for message in self.messages]
        return digest(self.model._get_invocation_params(**self.options), prompt)


@dataclass(frozen=True)
class Attempt:
    result: ChatResult | None = None
    usage: Usage | None = None  # None if the provider turned the request away.
    failure: Failure | None = None
    error: BaseException | None = None
    error_type: str = ""  # To record in place of the error's class.


class _ChunkCollector(BaseCallbackHandler, _StreamingCallbackHandler):
    """Makes LangChain stream the reply, and keeps the raw chunks that it would merge and drop."""

    run_inline = raise_error = True

    def __init__(self, to_client: StreamedReply | None) -> None:
        self.to_client = to_client
        self.chunks: list[AIMessageChunk] = []
        self.text = ""
        self.last_chunk_at = time.monotonic()
        self.abandoned = False

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        if self.abandoned:
            raise Pause
        self.last_chunk_at = time.monotonic()
        if isinstance(message := getattr(chunk, "message", None), AIMessageChunk):
            self.chunks.append(message)
            self.text += message.text
            if self.to_client:
                self.to_client.add(message)

    def tap_output_aiter(self, run_id: UUID, output: Any) -> Any:
        return output

    def tap_output_iter(self, run_id: UUID, output: Any) -> Any:
        return output


async def _attempt_call(
    frame: Frame, request: ModelRequest, admission: ModelAdmission, tokens: int, *, must_stream: bool
) -> Attempt:
    """`tokens` is the estimate for the prompt."""
    if admission.unusable_key:
        return Attempt(failure=Failure(Fault.OTHER, admission.unusable_key))
    stream, caller = frame.run.stream, request.caller
    to_client = stream.open_reply(admission.call.key, caller) if stream and caller else None
    endpoint, collector = admission.endpoint, _ChunkCollector(to_client)
    own = providers.own_timeout(getattr(request.model, "wrapped", request.model), request.options)
    # A busy worker asks for whole replies, which are cheaper. That must not decide whether a call times out.
    must_stream = must_stream or admission.timeouts_are_set or own is not None
    manager = _manager(request, collector, wanted=must_stream or frame.run.state.watched or bool(to_client))
    streams = request.model._should_stream(async_api=request.is_async, run_manager=manager, **request.options)
    limit = admission.silence_timeout if streams else admission.reply_timeout
    if own and not admission.timeouts_are_set:
        limit = own + 1  # The client's own error comes first, which the graph may expect.
    sent = request.sent_to(endpoint, limit)
    model = sent.model
    generate: Any = model._agenerate_with_cache if request.is_async else model._generate_with_cache
    context = frame.inner(admission.call, model).entered(request.context)
    with closing(Wire(endpoint.address, limit + 1, clients.key_headers(endpoint))) as wire:
        wire.listen(context)
        started = request.start(context, lambda: generate(sent.messages, run_manager=manager, **sent.options))
        attempt = await _await_reply(frame.run, admission, started, collector, wire, limit, tokens)
        if attempt.failure and to_client:
            to_client.withdraw()
        if attempt.result and collector.chunks and not request.asks_for_stream:
            return replace(attempt, result=as_whole(attempt.result, endpoint.api, wire))
        return attempt


async def _await_reply(
    run: Run,
    admission: ModelAdmission,
    started: Work,
    collector: _ChunkCollector,
    wire: Wire,
    limit: float,
    tokens: int,
) -> Attempt:
    key, endpoint = admission.call.key, admission.endpoint
    work, sent, silence = asyncio.wrap_future(started.future), 0, 0.0
    while not (work.done() or run.aborted.done() or silence >= limit):
        ends: list[asyncio.Future[Any]] = [work, run.aborted]
        tick, began = _DELTA_SECONDS if run.state.watched else min(limit / 4, 1), time.monotonic()
        await asyncio.wait(ends, timeout=tick, return_when=asyncio.FIRST_COMPLETED)
        # Silence is counted in ticks, so that neither a frozen process nor a neighbour's code adds to it.
        if max(collector.last_chunk_at, wire.last_byte_at) >= began:
            silence = 0
        elif task_holding_graph_loop() in (None, run.about.task_id):
            silence += tick
        if not work.done() and (text := mask_partial(sanitize_text(collector.text))[sent:]):
            run.notify(Delta(key, sent, text), at_once=True)
            sent += len(text)

    def failed(failure: Failure, error: Exception | None = None) -> Attempt:
        if collector.chunks:
            return Attempt(None, usage_of(endpoint, wire, collector.chunks, None, tokens), failure, error)
        # A reply that came too late, or could not be parsed, is billed all the same.
        billed = failure.fault in (Fault.TIMEOUT, Fault.OTHER)
        return Attempt(None, Usage(tokens, 0, estimated=True) if billed else None, failure, error)

    if not work.done() or work.cancelled():
        collector.abandoned = True
        if run.aborted.done():
            work.cancel()
            raise Pause
        give_up_on(started)
        return failed(Failure(Fault.TIMEOUT, f"nothing came for {limit:g} s."))
    outcome = work.result()
    if isinstance(outcome.error, Exception):
        return failed(classify(outcome.error, wire), outcome.error)
    result: ChatResult = outcome.unwrap()
    reply = result.generations[0].message
    usage = usage_of(endpoint, wire, collector.chunks, reply, tokens)
    if flaw := replies.malformed_call(reply, collector.chunks):
        return Attempt(usage=usage, failure=Failure(Fault.MALFORMED, mask_secrets(flaw)))
    if (collector.chunks or wire.streamed) and replies.stream_ended_early(
        endpoint.api, reply, collector.chunks
    ):
        return Attempt(
            usage=usage, failure=Failure(Fault.CONNECTION, "the stream ended before the reply did.")
        )
    return Attempt(result, usage)


def _manager(
    request: ModelRequest, collector: _ChunkCollector, *, wanted: bool
) -> AsyncCallbackManagerForLLMRun | CallbackManagerForLLMRun:
    model = request.model
    # LangChain's fake models lose tool calls when they stream, and a stream has only one choice.
    whole = all(method.__module__.startswith("langchain_core.") for method in (model._stream, model._astream))
    whole = whole or (request.options.get("n") or getattr(model, "n", None) or 1) > 1
    # A stream costs several times the CPU of a whole reply. A model that was built to stream still does.
    whole = whole or not (wanted or request.asks_for_stream)
    manager_class = AsyncCallbackManagerForLLMRun if request.is_async else CallbackManagerForLLMRun
    return manager_class(run_id=uuid4(), handlers=[] if whole else [collector], inheritable_handlers=[])
