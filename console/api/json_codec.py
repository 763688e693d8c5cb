"""The API's JSON parser and renderer."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import IO, Any

from rest_framework.exceptions import ParseError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request

from console.errors import TooLarge
from console.policy import limits
from console.policy.attachments import BASE64_BYTES, size_in_json
from console.policy.limits import is_too_deep
from console.protocol.values import to_masked_json

BODY_TOO_LARGE = (
    f"The body is larger than the limit of {limits.BODY_BYTES:,} bytes. "
    "Only the files of a task may come on top of that, in base64 and from a user who may start tasks."
)
_TOO_DEEP = f"The body is nested deeper than the limit of {limits.JSON_DEPTH} levels."


class Parser(BaseParser):
    """For a `JSONParser`, DRF would apply Django's limit on a body, which has no room for files."""

    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        if not isinstance(body := parse_json(stream.read()), dict):
            raise ParseError("The body must be a JSON object.")
        return body


def parse_json(data: bytes) -> Any:
    """Raises `ParseError` or `TooLarge`. Only the files under `input` may take a body past its limit."""
    # Only base64 may make a body large. Megabytes of brackets would take gigabytes once parsed.
    if len(data) > limits.BODY_BYTES < len(data.translate(None, BASE64_BYTES + b"\\")):
        raise TooLarge(BODY_TOO_LARGE)
    try:
        body = json.loads(
            data,
            parse_int=_parse_integer,
            parse_float=_parse_finite_float,
            parse_constant=_parse_finite_float,
        )
    except RecursionError as error:
        raise ParseError(_TOO_DEEP) from error
    except ValueError as error:
        raise ParseError(f"The body is not valid JSON: {error}.") from error
    if is_too_deep(body):
        raise ParseError(_TOO_DEEP)
    if len(data) > limits.BODY_BYTES < len(data) - size_in_json(_input_of(body)):
        raise TooLarge(BODY_TOO_LARGE)
    return body


def _input_of(body: Any) -> Any:
    match body:
        case {"input": given} | {"method": "run.start", "params": {"input": given}}:
            return given
    return None


def _parse_integer(text: str) -> int:
    if len(text) > 20 or int(text) not in limits.JSON_INTEGERS:
        raise ParseError(f"The integer {text[:40]} does not fit in 64 bits. Send it as a string.")
    return int(text)


def _parse_finite_float(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ParseError(f"The body holds {text[:40]}, which is not a finite number.")
    return number


class Renderer(JSONRenderer):
    """Masks known secrets in responses, since the ledger keeps exact payloads."""

    def render(
        self,
        data: Any,
        accepted_media_type: str | None = None,
        renderer_context: Mapping[str, Any] | None = None,
    ) -> bytes:
        return super().render(to_masked_json(data), accepted_media_type, renderer_context)


class AlwaysJson(DefaultContentNegotiation):
    """A client that accepts only `text/event-stream` still needs to read why it was refused."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type
