"""A request to a model's API that a graph makes without LangChain is a model call too.

Its reply is recorded whole before the graph's client gets it. That client does its own retrying.
"""

import asyncio
import itertools
import json
import time
from collections.abc import Awaitable, Callable, Iterator
from contextvars import copy_context
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, Self
from urllib.parse import parse_qsl
from weakref import WeakKeyDictionary

from langchain_core.messages import AIMessage, ChatMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from ...protocol.messages import BeginModelCall, ModelAdmission
from ...protocol.providers import Api, Endpoint, Failure, Fault, ModelKind, Usage
from ...protocol.records import Draft, RecordedOutcome
from ...protocol.secrets import register_secrets
from ...protocol.values import digest
from ..effects.credentials import Credentials
from ..effects.http.messages import HttpRequest, HttpResponse, decoded, header, made_up, without
from ..frames import Frame, await_gate
from ..loops import Outcome, Start, give_up_on, in_thread, on_running_loop, wait_in_thread
from ..run import Pause
from . import adapters, mcp_approvals, replies, wire_formats
from .failures import classify
from .offered_tools import call_model
from .request import Attempt, ModelRequest
from .usage import usage_in
from .wire_formats import Operation

_KEY_HEADERS = {Api.ANTHROPIC: "x-api-key", Api.GEMINI: "x-goog-api-key", Api.AZURE: "api-key"}
_FIRST_POSITION = 2**29
_positions: WeakKeyDictionary[Frame, Iterator[int]] = WeakKeyDictionary()
_STATUS = "HTTP "  # Begins the `error_type` of a request that the provider has turned away.


class ErrorResponse(Exception):
    """It reaches the graph's client as the response that it is."""

    def __init__(self, record: dict[str, Any]) -> None:
        documents = _documents_in(record)
        super().__init__(f"{record['status']} {record['reason']}")
        self.record, self.status_code, self.body = record, record["status"], next(iter(documents), {})
        self.response = SimpleNamespace(headers={name.lower(): value for name, value in record["headers"]})


@dataclass(frozen=True)
class _DirectRequest(ModelRequest):
    http: HttpRequest
    operation: Operation
    transmit: Callable[[HttpRequest], Any]
    credentials: Credentials

    has_messages = False
    own_tries = 0

    @property
    def name(self) -> str:
        return self.operation.model

    @property
    def body(self) -> dict[str, Any]:
        return self.http.json

    def digest_of(self, prompt: list[dict[str, Any]]) -> str:
        """Neither this nor its position may match a LangChain client's call, whose record has another form."""
        return digest(self.name, prompt, self.operation.api)

    def take_position(self, frame: Frame) -> int:
        return next(_positions.setdefault(frame, itertools.count(_FIRST_POSITION)))

    def with_body(self, changes: dict[str, Any]) -> Self:
        changed = {key: value for key, value in (self.body | changes).items() if value or key not in changes}
        return replace(self, http=self.http.with_json(changed))

    def answered(self, text: str) -> ChatResult:
        raise ErrorResponse(_error(409, text))  # Nobody but the provider can write its reply.

    def merged(self, results: list[ChatResult]) -> ChatResult:
        """A stream has the last reply's events, and all the output in the event that ends it."""
        outputs = [each.generations[0].message.additional_kwargs.get("tool_outputs", []) for each in results]
        record = (results[-1].llm_output or {})["response"]
        documents = _documents_in(record)
        wire_formats.response_in(documents)["output"] = mcp_approvals.merged_items(outputs)
        content_type = header(record["headers"], "content-type")
        events = (f"event: {each.get('type')}\ndata: {json.dumps(each)}\n\n" for each in documents)
        body = "".join(events) if "event-stream" in content_type else json.dumps(documents[0])
        return results[-1].model_copy(
            update={"llm_output": {"response": made_up(body.encode(), content_type)}}
        )

    def rebuilt_error(self, recorded: RecordedOutcome) -> Exception | None:
        if recorded.error_type.startswith(_STATUS):
            return ErrorResponse(_error(int(recorded.error_type.removeprefix(_STATUS)), recorded.message))
        return super().rebuilt_error(recorded)

    def describe(self, frame: Frame, draft: Draft) -> BeginModelCall:
        operation, parts = self.operation, self.http.parts
        address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{operation.base_path}"
        assert operation.kind
        endpoint = Endpoint(operation.model, address, kind=operation.kind, api=operation.api, portable=False)
        prompt = [replies.readable(message) for message in self.messages]
        whole = [{"content": content} for _, content in wire_formats.prompt_of(self.body)]
        draft.digest = digest(parts.path, self.body)  # A chat call's is replaced.
        return BeginModelCall(
            draft,
            endpoint,
            "",
            prompt,
            replies.estimate_tokens(whole, self.body.get("tools")),
            0 if operation.api == Api.ANTHROPIC else wire_formats.output_limit(self.body),
            digest(parts.path, self.body) if frame.run.state.caches_replies else "",
            frame.inside_action,
            self.may_act,
        )

    async def attempt(
        self, frame: Frame, admission: ModelAdmission, tokens: int, *, must_stream: bool
    ) -> Attempt:
        if admission.unusable_key:
            return Attempt(failure=Failure(Fault.OTHER, admission.unusable_key))
        request, heard = self._sent_to(admission.endpoint), SimpleNamespace(at=time.monotonic())
        context = frame.inner(admission.call, None).entered(self.context)
        started = self.start(
            context, lambda: (self._afetch if self.is_async else self._fetch)(request, heard)
        )
        is_stream = self.body.get("stream") or ":stream" in self.http.parts.path
        limit = admission.silence_timeout if is_stream else admission.reply_timeout
        ends: list[asyncio.Future[Any]] = [work := asyncio.wrap_future(started.future), frame.run.aborted]
        while not any(each.done() for each in ends) and (left := heard.at + limit - time.monotonic()) > 0:
            await asyncio.wait(ends, timeout=left, return_when=asyncio.FIRST_COMPLETED)
        if not work.done() or work.cancelled():
            give_up_on(started)
            if frame.run.aborted.done():
                raise Pause
            return self._failed(TimeoutError(f"nothing came for {limit:g} s."), tokens)
        outcome: Outcome = work.result()
        if isinstance(outcome.error, Exception):
            return self._failed(outcome.error, tokens)
        if (record := outcome.unwrap())["status"] >= 300:
            return replace(
                self._failed(ErrorResponse(record), tokens), error_type=f"{_STATUS}{record['status']}"
            )
        return self._replied(record, tokens)

    def _sent_to(self, endpoint: Endpoint) -> HttpRequest:
        """With the agent's cheaper model and its own key, if the worker has chosen those."""
        request, own = self.http, self.operation.model
        if self.may_act and "input" in self.body:
            given = self.body["input"]
            given = given if isinstance(given, list) else [{"role": "user", "content": given}]
            added = len(self.messages) - len(wire_formats.prompt_of(self.body))
            if (items := mcp_approvals.with_answers(given, self.messages, added)) != given:
                request = request.with_json(self.body | {"input": items})
        if endpoint.model != own:
            request = (
                request.with_json(request.json | {"model": endpoint.model})
                if "model" in self.body
                else request
            )
            path = request.parts.path.replace(f"s/{own}", f"s/{endpoint.model}")
            request = replace(request, url=request.parts._replace(path=path).geturl())
        if endpoint.api_key:
            register_secrets(endpoint.api_key)
            name = _KEY_HEADERS.get(self.operation.api) or (
                "api-key" if header(request.headers, "api-key") else ""
            )
            key = (name, endpoint.api_key) if name else ("authorization", f"Bearer {endpoint.api_key}")
            request = replace(request, headers=[*without(request.headers, key[0]), key])
        return request

    def _fetch(self, request: HttpRequest, heard: Any) -> dict[str, Any]:
        response, chunks = self.transmit(request), []
        try:
            for chunk in response.chunks:
                chunks.append(chunk)
                heard.at = time.monotonic()
        finally:
            response.close()
        return _record(response, chunks)

    async def _afetch(self, request: HttpRequest, heard: Any) -> dict[str, Any]:
        response, chunks = await self.transmit(request), []
        try:
            async for chunk in response.achunks():
                chunks.append(chunk)
                heard.at = time.monotonic()
        finally:
            await response.aclose()
        return _record(response, chunks)

    def _failed(self, error: Exception, tokens: int) -> Attempt:
        failure = classify(error)
        failure = replace(failure, detail=self.credentials.in_error(failure.detail), client_retries=True)
        is_billed = failure.fault in (Fault.TIMEOUT, Fault.OTHER) and not isinstance(error, ErrorResponse)
        return Attempt(None, Usage(tokens, 0, estimated=True) if is_billed else None, failure, error)

    def _replied(self, record: dict[str, Any], tokens: int) -> Attempt:
        documents = _documents_in(record)
        is_embedding = self.operation.kind == ModelKind.EMBEDDINGS
        text = "Vectors" if is_embedding else wire_formats.reply_text(documents).strip()
        written = 0 if is_embedding else replies.estimate_tokens([{"content": text}])
        output = wire_formats.response_in(documents).get("output") if self.may_act else None
        reply = AIMessage(text, additional_kwargs={"tool_outputs": output} if output else {})
        reply.tool_calls = wire_formats.tool_calls_in(documents)
        result = ChatResult(generations=[ChatGeneration(message=reply)], llm_output={"response": record})
        return Attempt(result, usage_in(documents, Usage(tokens, written, estimated=True)))


def _documents_in(record: dict[str, Any]) -> list[dict[str, Any]]:
    return wire_formats.documents_in(decoded(record["headers"], record["body"]) or b"")


def _record(response: HttpResponse, chunks: list[bytes]) -> dict[str, Any]:
    return replace(response, headers=without(response.headers, "set-cookie")).as_record(b"".join(chunks))


def _error(status: int, message: str) -> dict[str, Any]:
    record = made_up(json.dumps({"error": {"code": status, "message": message}}).encode(), status=status)
    return record | {"headers": [*record["headers"], ("x-should-retry", "false")]}


class DirectModelCall:
    def __init__(self, frame: Frame, request: HttpRequest, operation: Operation) -> None:
        self._frame, self._request, self._operation = frame, request, operation

    def send(self, transmit: Callable[[HttpRequest], HttpResponse]) -> HttpResponse:
        return wait_in_thread(self._frame.run.launch(self._call(self._described(transmit, in_thread))))

    async def asend(self, transmit: Callable[[HttpRequest], Awaitable[HttpResponse]]) -> HttpResponse:
        call = self._call(self._described(transmit, on_running_loop()))
        return await await_gate(self._frame.run.launch(call), self._frame)

    def _described(self, transmit: Any, start: Start) -> _DirectRequest:
        prompt, credentials = wire_formats.prompt_of(self._request.json), Credentials()
        credentials.in_pairs([*self._request.headers, *parse_qsl(self._request.parts.query)])
        self._frame.run.credentials.found |= credentials.found
        if self._operation.kind == ModelKind.EMBEDDINGS:
            prompt = [("user", text) for text in adapters.excerpts([content for _, content in prompt])]
        messages: list[Any] = [
            AIMessage(content) if role == "assistant" else ChatMessage(role=role, content=content)
            for role, content in prompt
        ]
        no_model: Any = None
        facts = (self._request, self._operation, transmit, credentials)
        return _DirectRequest(no_model, messages, {}, start, copy_context(), *facts)

    async def _call(self, request: _DirectRequest) -> HttpResponse:
        try:
            if self._operation.kind == ModelKind.EMBEDDINGS:
                result = await adapters.pass_gate_as(self._frame, request, ModelKind.EMBEDDINGS)
            else:
                result = await call_model(self._frame, request)
        except ErrorResponse as error:
            # One that the ledger has rebuilt has only its message.
            return HttpResponse.from_record(getattr(error, "record", None) or _error(400, str(error)))
        assert result.llm_output
        return HttpResponse.from_record(result.llm_output["response"])
