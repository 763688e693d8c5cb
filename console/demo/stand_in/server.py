"""OpenAI's chat completions, streamed or not, and embeddings, on a loopback port."""

import json
import re
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import BaseModel

from console.demo.loopback import LoopbackServer, QuietHandler
from console.demo.stand_in import defined, memory, research, support
from console.demo.stand_in.chat import Reply, Request
from console.memory.embeddings import STAND_IN

# Each rule answers its own agents' requests, and returns None for any other.
RULES: list[Callable[[Request], Reply | None]] = [memory.answer, research.answer, support.answer]
SECONDS_PER_WORD = 0.03  # So that people can see the text stream.
_MAX_REQUEST_BYTES = 16 * 2**20
_WORD = re.compile(r"[\u3000-\u9fff]{1,2}|[^\s\u3000-\u9fff]+\s*|\s+")
_MAX_PACED_WORDS = 100


def start_stand_in() -> str:
    """Serve until the process ends. Returns the base URL."""
    return LoopbackServer(_Handler).start("stand-in") + "/v1"


class _Handler(QuietHandler):
    def do_POST(self) -> None:
        try:
            length = int(self.headers.get("Content-Length", 0))
            if not 0 <= length <= _MAX_REQUEST_BYTES:
                return self._send_error(413, "The stand-in takes requests of up to 16 MiB.")
            body = self.rfile.read(length)
            if self.path == "/v1/embeddings":
                return self._send(200, _embeddings(_EmbeddingsRequest.model_validate_json(body).input))
            if self.path != "/v1/chat/completions":
                return self._send_error(404, "The stand-in serves only chat completions and embeddings.")
            request = Request.model_validate_json(body)
        except ValueError as error:
            return self._send_error(400, f"This is not a request that the stand-in takes: {error}")
        reply = next(filter(None, (rule(request) for rule in RULES)), None) or defined.answer(request)
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": STAND_IN}
        if not request.stream:
            return self._send(200, head | _completion(request, reply))
        self._send_headers(200, "text/event-stream")
        for chunk in _chunks(request, reply):
            data = json.dumps(head | {"object": "chat.completion.chunk"} | chunk)
            self.wfile.write(f"data: {data}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")

    def _send_headers(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def _send(self, status: int, document: dict[str, Any]) -> None:
        self._send_headers(status, "application/json")
        self.wfile.write(json.dumps(document).encode())

    def _send_error(self, status: int, message: str) -> None:
        self._send(status, {"error": {"message": message, "type": "invalid_request_error"}})


class _EmbeddingsRequest(BaseModel):
    input: list[str]


def _embeddings(texts: list[str]) -> dict[str, Any]:
    data = [
        {"object": "embedding", "index": n, "embedding": memory.vector(text)} for n, text in enumerate(texts)
    ]
    return {"object": "list", "data": data, "model": STAND_IN}


def _completion(request: Request, reply: Reply) -> dict[str, Any]:
    message = {"role": "assistant", "content": reply.text} | _tool_calls(reply)
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(reply)}
    return {"object": "chat.completion", "choices": [choice], "usage": _usage(request, reply)}


def _chunks(request: Request, reply: Reply) -> Iterator[dict[str, Any]]:
    def chunk(delta: dict[str, Any], finish_reason: str | None = None) -> dict[str, Any]:
        return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield chunk({"role": "assistant", "content": ""})
    for count, word in enumerate(_WORD.findall(reply.text)):
        if count < _MAX_PACED_WORDS:
            time.sleep(SECONDS_PER_WORD)
        yield chunk({"content": word})
    yield chunk(_tool_calls(reply), _finish_reason(reply))
    if request.stream_options and request.stream_options.include_usage:
        yield {"choices": [], "usage": _usage(request, reply)}


def _tool_calls(reply: Reply) -> dict[str, Any]:
    if not reply.tool:
        return {}
    function = {"name": reply.tool, "arguments": json.dumps(reply.args, ensure_ascii=False)}
    call = {"index": 0, "id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}
    return {"tool_calls": [call]}


def _finish_reason(reply: Reply) -> str:
    return "tool_calls" if reply.tool else "stop"


def _usage(request: Request, reply: Reply) -> dict[str, int]:
    """Count each word as one token."""
    read = sum(len(_WORD.findall(message.text)) for message in request.messages)
    written = len(_WORD.findall(f"{reply.text}{reply.tool} {reply.args or ''}"))
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
