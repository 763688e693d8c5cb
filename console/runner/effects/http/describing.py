"""What a request is as a call: its name, and the arguments that people see and rules judge."""

import email
import email.policy
import json
import posixpath
import re
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit, urlunsplit

from ....protocol.records import SAFE_METHODS, ToolDefinition, Via
from ..credentials import Credentials
from ..recording import MAX_SHOWN_CHARACTERS, fields_for, summary
from .messages import Headers, HttpRequest, decoded, header


def _definition(description: str, via: Via, *arguments: str) -> ToolDefinition:
    schema = {"type": "object", "properties": {name: {} for name in arguments}}
    return ToolDefinition(description, schema, via=via)


_REQUEST = _definition(
    "A request that a node sends without a tool.", Via.HTTP, "url", "path", "query", "headers", "body"
)
_RUN = _definition(
    "A run of a graph on another LangGraph server.", Via.GRAPH, "url", "input", "command", "context"
)
# They choose the operation. Others, such as a request's id, may differ each time that it is built.
_SHOWN_HEADERS = ("range", "soapaction", "x-amz-target")
_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")
_RUN_PATH = re.compile(r"(/threads/[^/]+)?/runs(/stream|/wait)?$")
_TOKEN_PATH = re.compile(r"token|oauth|/auth", re.IGNORECASE)
_GRANT_FIELDS = re.compile(
    r"grant_type|client_.*|.*token.*|scope|audience|resource|assertion|username|password"
)
# What an MCP client sends to open a session and to list its contents.
_MCP_READS = re.compile(
    r"initialize|ping|server/discover|notifications/.*|.*/list|resources/read|prompts/get"
)
_MAX_PARSED_BYTES = 4 * MAX_SHOWN_CHARACTERS


def method_of(request: HttpRequest) -> str:
    """An override counts only towards more caution."""
    overrides = (header(request.headers, name).upper() for name in _OVERRIDES)
    return next((each for each in overrides if each not in ("", *SAFE_METHODS)), request.method.upper())


def name_of(request: HttpRequest) -> str:
    return f"{method_of(request)} {request.parts.hostname}"


def is_read(request: HttpRequest) -> bool:
    return method_of(request) in SAFE_METHODS


def may_ask_for_token(request: HttpRequest) -> bool:
    return _TOKEN_PATH.search(request.parts.path) is not None


def is_token_request(request: HttpRequest) -> bool:
    """As OAuth 2 has it."""
    if (
        request.method != "POST"
        or b"grant_type" not in request.body[:_MAX_PARSED_BYTES] + request.url.encode()
    ):
        return False
    fields = {*(request.json or dict(parse_qsl(f"{request.parts.query}&{request.body.decode('latin-1')}")))}
    return "grant_type" in fields and (
        may_ask_for_token(request) or all(map(_GRANT_FIELDS.fullmatch, fields))
    )


def is_in_mcp_session(request: HttpRequest) -> bool:
    return bool(header(request.headers, "mcp-session-id") or header(request.headers, "mcp-protocol-version"))


def mcp_method(request: HttpRequest) -> str | None:
    """Return `tools/call` or the like, an empty string for a session's upkeep, or None if this is not MCP."""
    in_session = is_in_mcp_session(request)
    if request.method != "POST":
        return "" if in_session else None
    accepts_events = "text/event-stream" in header(request.headers, "accept")
    if (
        not (in_session or accepts_events or "session" in request.parts.query)
        or "jsonrpc" not in request.json
    ):
        return None
    method = str(request.json.get("method", "ping"))  # Without one, it answers the server.
    return "" if _MCP_READS.fullmatch(method) else method


def describe(request: HttpRequest, credentials: Credentials) -> tuple[str, dict[str, Any], ToolDefinition]:
    headers = credentials.in_pairs(request.headers)
    url, query = masked_url(request.url, credentials)
    if request.method == "POST" and _RUN_PATH.search(request.parts.path) and "assistant_id" in request.json:
        # Its thread and its config name this task, so a replay's would differ.
        given = {key: request.json[key] for key in ("input", "command", "context") if request.json.get(key)}
        args = {"url": _RUN_PATH.sub("", url.partition("?")[0]), **credentials.in_data(given)}
        return (
            f"graph {request.json['assistant_id']} at {request.parts.hostname}",
            credentials.hide(args),
            _RUN,
        )
    args = {"url": url, "path": _plain_path(urlsplit(url).path)}
    args |= {"query": _grouped(query)} if query else {}
    if shown := {name.lower(): value for name, value in headers if name.lower() in _SHOWN_HEADERS}:
        args["headers"] = shown
    return name_of(request), credentials.hide(args | _body(request, credentials)), _REQUEST


def masked_url(url: str, credentials: Credentials) -> tuple[str, Headers]:
    """Return the address and its query's pairs."""
    parts = urlsplit(url)
    credentials.found.update(filter(None, [parts.password or parts.username]))
    pairs = parse_qsl(parts.query, keep_blank_values=True)
    masked = credentials.in_pairs(pairs)
    query = parts.query if masked == pairs else urlencode(masked, safe="[]")
    base = credentials.in_text(
        urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, "", ""))
    )
    return f"{base}?{query}" if query else base, masked


def _plain_path(path: str) -> str:
    """As a server reads it, so that `/public/../admin` does not pass a rule for `/public/`."""
    plain = posixpath.normpath(f"/{unquote(path).lstrip('/')}")
    return f"{plain}/" if path.endswith("/") and plain != "/" else plain


def _grouped(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, list[Any]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    return {name: each[0] if len(each) == 1 else each for name, each in values.items()}


def _body(request: HttpRequest, credentials: Credentials) -> dict[str, Any]:
    content_type = header(request.headers, "content-type")
    if not request.is_whole:
        size = header(request.headers, "content-length")
        return {"body_summary": f"{content_type or 'A body'} of {size or 'many'} bytes, too large to show"}
    if not request.body:
        return {}
    body = decoded(request.headers, request.body) or request.body
    parsed = _parsed(body, content_type)
    if parsed is not None:
        parsed = credentials.in_data(parsed)
        text = json.dumps(parsed, ensure_ascii=False)
        return {"body": parsed} if len(text) <= MAX_SHOWN_CHARACTERS else fields_for("body", text)
    try:
        return fields_for("body", body.decode(), credentials.in_text)
    except UnicodeDecodeError:
        return {"body_summary": f"{content_type} {summary(body)}".strip()}


def _parsed(body: bytes, content_type: str) -> Any:
    if content_type.lower().startswith("multipart/"):
        head = f"Content-Type: {content_type}\r\n\r\n".encode("latin-1", "replace")
        message: Any = email.message_from_bytes(head + body, policy=email.policy.HTTP)
        return _grouped([_form_field(part) for part in message.iter_parts()]) or None
    with suppress(ValueError, RecursionError):
        return json.loads(body) if len(body) <= _MAX_PARSED_BYTES else None
    with suppress(ValueError):
        if "x-www-form-urlencoded" in content_type.lower() and len(body) <= _MAX_PARSED_BYTES:
            return _grouped(parse_qsl(body.decode(), keep_blank_values=True, strict_parsing=True))
    return None


def _form_field(part: Any) -> tuple[str, str]:
    name = str(part.get_param("name", "", header="content-disposition"))
    content = part.get_payload(decode=True) or b""
    if (file := part.get_filename()) or b"\x00" in content:
        return name, f"{file or 'A file'} ({summary(content)})"
    return name, content.decode(errors="replace")
