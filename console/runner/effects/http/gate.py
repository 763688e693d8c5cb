"""Decides what a request is, and takes it through the gate for that."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ....protocol.doubt import GATEWAY_ERROR_STATUSES
from ....protocol.messages import ActionAdmission
from ....protocol.records import MCP_SERVER, Via
from ...action_gate import performing
from ...chat_models import wire_formats
from ...chat_models.direct import DirectModelCall
from ...frames import Frame, require_frame
from ...loops import Outcome, in_thread, on_running_loop
from ...outcomes import Redacted
from ..callers import Caller, Place, find_actor, find_caller
from ..credentials import Credentials
from ..direct_calls import Answer, DirectCall, Open, check_late, draft_of, require_live
from ..recording import Recording, excerpt, without_credentials
from . import describing
from .messages import HttpRequest, HttpResponse, decoded, header, made_up, without

_MAX_READ_AT_ONCE = 1 << 20  # A response of a known length up to this is recorded before its caller sees it.
_NO_BODY = (204, 304)


def must_read(head: HttpRequest) -> Caller | None:
    """Return the caller if the body is needed, for `gate_for`. Otherwise the request is sent untouched."""
    if (caller := find_caller()) is None:
        return None
    if head.method == "POST" and wire_formats.is_model_path(head.parts.path):
        return caller
    if (caller := find_actor()) is None:
        return None
    if head.method == "CONNECT" or header(head.headers, "upgrade"):
        caller.note_ungoverned(f"connection to {head.parts.hostname}")
        return None
    is_read = describing.is_read(head)
    in_session = describing.is_in_mcp_session(head)
    if caller.place == Place.STEP or in_session or (not is_read and _may_be_no_action(head, caller)):
        return caller
    caller.note(describing.name_of(head), writes=not is_read)
    return None


def _may_be_no_action(head: HttpRequest, caller: Caller) -> bool:
    """Inside a tool, a body is read only if that may spare the tool a false flag."""
    may_be_mcp = "text/event-stream" in header(head.headers, "accept")
    return caller.place == Place.LATE or may_be_mcp or describing.may_ask_for_token(head)


def gate_for(caller: Caller, request: HttpRequest, error_class: type[Exception]) -> "Gate | None":
    """Return None if the request is simply sent."""
    name, is_read = describing.name_of(request), describing.is_read(request)
    if describing.is_token_request(request):
        return None
    path = request.parts.path
    if operation := wire_formats.is_model_path(path) and wire_formats.operation_of(path, request.json):
        if caller.frame:
            return DirectModelCall(caller.frame, request, operation) if operation.kind else None
        if caller.place == Place.LATE:
            require_live(caller, name, error_class)
        caller.note(f"{name} (a model)", writes=False)
        return None
    if (method := describing.mcp_method(request)) is not None:
        if caller.place == Place.TOOL:
            caller.note(f"{request.parts.hostname} {MCP_SERVER}", writes=False)
        if not method or caller.place == Place.TOOL or _is_for_a_tool(caller, request):
            return None
    if caller.place == Place.STEP and caller.frame:
        return Exchange(caller.frame, request, error_class)
    if caller.place == Place.LATE and not is_read:
        name, args, definition = describing.describe(request, Credentials())
        check_late(caller, draft_of(name, args, definition), definition, error_class)
    else:
        caller.note(name, writes=not is_read)
    return None


def is_action() -> bool:
    """For an adapter, while it sends a request that has passed the gate. Its client must then not repeat it."""
    return require_frame().is_action


def _is_for_a_tool(caller: Caller, request: HttpRequest) -> bool:
    """An MCP session sends from where it was opened, also for a tool call that has passed its own gate."""
    params = request.json.get("params")
    name = str(params.get("name")) if isinstance(params, dict) else "/"
    frames = (each for each in performing.copy() if not caller.frame or each.run is caller.frame.run)
    return any(each.call and each.call.via == Via.TOOL and each.call.name.endswith(name) for each in frames)


class Exchange:
    """A request as an action or a read."""

    def __init__(self, frame: Frame, request: HttpRequest, error_class: type[Exception]) -> None:
        self._request, self._credentials = request, Credentials()
        name, args, self._definition = describing.describe(request, self._credentials)
        # What is masked in a read's address may be what it asks for, such as a page's token.
        draft = draft_of(name, args, self._definition, *[request.url] * describing.is_read(request))
        self._call = DirectCall(frame, draft, self._definition, self._credentials, error_class)
        self._body, self._is_whole, self._length = Recording(), False, ""

    def send(self, transmit: Callable[[HttpRequest], HttpResponse]) -> HttpResponse:
        def perform(admission: ActionAdmission) -> Any:
            self._call.spent = not self._request.is_whole
            response = transmit(self._request)
            if not self._is_read_at_once(response, admission):
                return self._open(response, self._tee(response), self._closing(response))
            try:
                return self._whole(response, b"".join(response.chunks), admission)  # type: ignore[arg-type]
            finally:
                response.close()

        return self._response(self._call.begin(perform, in_thread).result().unwrap())

    async def asend(self, transmit: Callable[[HttpRequest], Awaitable[HttpResponse]]) -> HttpResponse:
        async def perform(admission: ActionAdmission) -> Any:
            self._call.spent = not self._request.is_whole
            response = await transmit(self._request)
            if not self._is_read_at_once(response, admission):
                return self._open(response, self._atee(response), self._closing(response))
            try:
                return self._whole(response, b"".join([each async for each in response.achunks()]), admission)
            finally:
                await response.aclose()

        return self._response(await self._call.wait_for(self._call.begin(perform, on_running_loop())))

    def _is_read_at_once(self, response: HttpResponse, admission: ActionAdmission) -> bool:
        length = header(response.headers, "content-length")
        is_short = length.isdecimal() and int(length) <= _MAX_READ_AT_ONCE
        has_none = response.status in _NO_BODY or self._request.method == "HEAD"
        return is_short or has_none or _leaves_doubt(response, admission)

    def _whole(self, response: HttpResponse, body: bytes, admission: ActionAdmission) -> Redacted:
        if _leaves_doubt(response, admission):
            raise ConnectionError(f"A gateway answered {response.status} {response.reason}.")
        return _redacted(response, body, self._credentials, is_whole=True)

    def _open(self, response: HttpResponse, chunks: Any, close: Any) -> Open:
        def recording() -> Redacted:
            body = self._body.data
            return _redacted(
                response, body or b"", self._credentials, is_whole=self._is_whole and body is not None
            )

        self._length = header(response.headers, "content-length")
        return Open(replace(response, chunks=chunks, close=close), recording, lambda: not self._body.size)

    def _closing(self, response: HttpResponse) -> Callable[[], Any]:
        def close() -> Any:
            self._call.finish()
            return response.close()

        return close

    def _is_last(self, chunk: bytes) -> bool:
        """A client that knows the length does not read on to the end."""
        self._body.add(chunk)
        self._is_whole = self._length == str(self._body.size)
        return self._is_whole

    def _tee(self, response: HttpResponse) -> Iterator[bytes]:
        try:
            for chunk in response.chunks:  # type: ignore[union-attr]
                if self._is_last(chunk):
                    self._call.finish().result().unwrap()
                yield chunk
        except Exception as error:
            self._call.finish(Outcome(error=error)).result().unwrap()
            raise
        self._is_whole = True
        self._call.finish().result().unwrap()

    async def _atee(self, response: HttpResponse) -> AsyncIterator[bytes]:
        try:
            async for chunk in response.achunks():
                if self._is_last(chunk):
                    await self._call.wait_for(self._call.finish())
                yield chunk
        except Exception as error:
            await self._call.wait_for(self._call.finish(Outcome(error=error)))
            raise
        self._is_whole = True
        await self._call.wait_for(self._call.finish())

    def _response(self, result: Any) -> HttpResponse:
        if isinstance(result, Answer):
            result = self._answered(result)
        return result if isinstance(result, HttpResponse) else HttpResponse.from_record(result)

    def _answered(self, answer: Answer) -> dict[str, Any]:
        value = {"message": answer.message} if answer.value is None else answer.value
        with suppress(ValueError):
            value = json.loads(answer.message) if answer.message.startswith(("{", "[")) else value
        if self._definition.via != Via.GRAPH:
            return made_up(json.dumps(value).encode())
        if value == {"message": answer.message}:
            value = {"messages": [{"type": "ai", "content": answer.message}]}
        if self._request.parts.path.endswith("/stream"):
            return made_up(f"event: values\ndata: {json.dumps(value)}\n\n".encode(), "text/event-stream")
        return made_up(json.dumps(value).encode())


Gate = Exchange | DirectModelCall


def _leaves_doubt(response: HttpResponse, admission: ActionAdmission) -> bool:
    return admission.call.is_action and response.status in GATEWAY_ERROR_STATUSES


def _redacted(response: HttpResponse, body: bytes, credentials: Credentials, *, is_whole: bool) -> Redacted:
    exact = response.as_record(body, is_whole=is_whole)
    headers, plain = credentials.in_pairs(response.headers), decoded(response.headers, body)
    masked = exact | {"headers": headers}
    if (clean := without_credentials(plain or b"", credentials)) != plain:
        framing = without(headers, "content-encoding", "content-length", "transfer-encoding")
        masked |= {"headers": [*framing, ("Content-Length", str(len(clean)))], "body": clean}
    shown: dict[str, Any] = {"status": response.status} | ({"body": excerpt(clean)} if clean else {})
    with suppress(ValueError, RecursionError):
        shown |= {"body": json.loads(shown.get("body", ""))}
    return Redacted(exact, masked, shown, not is_whole, is_error=response.status >= 400)
