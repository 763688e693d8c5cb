"""What every route shares: the caller, the body, errors in the SDKs' shape, and pages of results."""

import json
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar
from uuid import UUID

from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.views.decorators.csrf import csrf_exempt
from pydantic import BaseModel, Field, TypeAdapter, ValidationError, model_validator
from rest_framework.exceptions import ParseError

from console.api.errors import NO_DATABASE
from console.api.json_codec import parse_json
from console.db.errors import DATABASE_CONNECTION_ERRORS
from console.errors import Gone, Invalid, Refused, TooLarge, TooManyRequests
from console.protocol.values import sanitize_value, to_masked_json
from console.server.api.callers import identify
from console.server.api.cors import add_cors_headers
from console.server.queries.access import Caller
from console.server.queries.shapes import with_contents
from console.vault import UnreadableSecret

B = TypeVar("B", bound=BaseModel)
Handler = Callable[..., Any]
Json = dict[str, Any]
logger = logging.getLogger(__name__)

_UUID = TypeAdapter(UUID)
_ID_PARAMETERS = ("thread_id", "run_id", "cron_id")


class Unsupported(Refused):
    """docs/reference/server-api.md lists these. Clients would retry a 501."""

    status = 422

    def __init__(self, what: str, instead: str = "") -> None:
        super().__init__(f"{what} is not supported by AgentOps Console. {instead}".strip())


class Body(BaseModel):
    """Unknown keys are ignored, since the SDKs add new ones, and null means that a key is not given."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return (
            {key: item for key, item in given.items() if item is not None}
            if isinstance(given, dict)
            else given
        )


class Page(Body):
    limit: Annotated[int, Field(ge=1, le=1000)] = 10
    offset: Annotated[int, Field(ge=0, lt=2**31)] = 0
    sort_order: Literal["asc", "desc"] = "desc"
    select: list[str] = []

    @property
    def window(self) -> slice:
        """It has one more than the page, which tells whether another follows."""
        return slice(self.offset, self.offset + self.limit + 1)


@dataclass(frozen=True)
class Call:
    request: HttpRequest
    caller: Caller
    json: Any

    def body(self, model: type[B]) -> B:
        return model.model_validate({} if self.json is None else self.json)

    def query(self, model: type[B]) -> B:
        """A list may come as repeated keys, with commas, or as JSON."""
        given: Json = {}
        for name, texts in self.request.GET.lists():
            is_list = name in model.model_fields and isinstance(model.model_fields[name].default, list)
            texts = sanitize_value(texts)
            given[name] = _items_in(texts) if is_list else texts[-1] or None
        return model.model_validate(given)


def _items_in(texts: list[str]) -> list[str]:
    return [item for text in texts for part in text.strip("[]").split(",") if (item := part.strip('" '))]


def route(**handlers: Handler) -> Callable[..., HttpResponseBase]:
    """Each handler takes the `Call` and the path's parameters, and returns a response, JSON data or None."""

    @csrf_exempt  # No session is accepted.
    def view(request: HttpRequest, **params: Any) -> HttpResponseBase:
        try:
            response = _respond(request, handlers, params)
        except Exception as error:
            response = error_response(error, request.path)
        return with_cors(request, response)

    view.methods = [*map(str.upper, handlers)]  # type: ignore[attr-defined]
    return view


def with_cors(request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
    try:
        add_cors_headers(request, response)
    except DATABASE_CONNECTION_ERRORS as error:
        return error_response(error, request.path)
    return response


def _respond(request: HttpRequest, handlers: dict[str, Handler], params: Json) -> HttpResponseBase:
    if request.method == "OPTIONS":
        return HttpResponse()
    body = _read_body(request)
    caller = identify(request, params, body)
    request.user = caller.account  # Redaction goes by it.
    if (handler := handlers.get(str(request.method).lower())) is None:
        allowed = ", ".join(map(str.upper, handlers))
        return json_response({"detail": f"This route takes {allowed}."}, 405, headers={"Allow": allowed})
    for name in params.keys() & _ID_PARAMETERS:
        try:
            params[name] = _UUID.validate_python(params[name])
        except ValidationError as error:
            raise Invalid(f"Invalid {name.replace('_id', ' ID')}: must be a UUID.") from error
    result = handler(Call(request, caller, body), **sanitize_value(params))
    if isinstance(result, HttpResponseBase):
        return result
    return (
        HttpResponse(status=204) if result is None else json_response(result, thread=params.get("thread_id"))
    )


def _read_body(request: HttpRequest) -> Any:
    if not (data := request.read()):
        return None
    # A page on any site can send another type without asking first.
    if request.content_type != "application/json":
        raise Invalid("Send the body as JSON, with `Content-Type: application/json`.")
    return sanitize_value(parse_json(data))


def json_response(
    data: Any, status: int = 200, *, headers: dict[str, str] | None = None, thread: UUID | None = None
) -> HttpResponse:
    data = to_masked_json(data)
    text = json.dumps(with_contents(data, thread) if thread else data)
    return HttpResponse(text, content_type="application/json", status=status, headers=headers)


def page_response(page: Page, rows: Sequence[Json], *, always: Iterable[str] = ()) -> HttpResponse:
    """`rows` are those of the page's `window`."""
    if page.select and rows:
        if unknown := set(page.select) - rows[0].keys():
            raise Invalid(f"`select` has no “{min(unknown)[:100]}”. It has: {', '.join(rows[0])}.")
        rows = [{key: row[key] for key in (*page.select, *always)} for row in rows]
    headers = {"X-Pagination-Next": str(page.offset + page.limit)} if len(rows) > page.limit else {}
    return json_response(rows[: page.limit], headers=headers)


def error_response(error: Exception, path: str) -> HttpResponse:
    status, detail = status_and_detail(error, path)
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if status in (429, 503):
        headers["Retry-After"] = str(error.retry_after if isinstance(error, TooManyRequests) else 5)
    return json_response({"detail": detail}, status, headers=headers)


def status_and_detail(error: Exception, path: str) -> tuple[int, str]:
    match error:
        case ValidationError():
            first = error.errors()[0]
            return 422, f"`{'.'.join(map(str, first['loc']))[:200] or 'body'}`: {first['msg']}."
        case Invalid() if not isinstance(error, TooLarge):
            return 422, str(error)
        case Gone():
            return 404, str(error)
        case Refused():
            return error.status, str(error)
        case ParseError():
            return 422, str(error.detail)
        case SuspiciousOperation() | UnreadableSecret():
            return 400, str(error)
    if isinstance(error, DATABASE_CONNECTION_ERRORS):
        logger.warning("The server API cannot use the database: %s", error)
        return 503, NO_DATABASE
    logger.error("The server API failed on %s", path, exc_info=error)
    return 500, "The server failed. Its log has the cause."
