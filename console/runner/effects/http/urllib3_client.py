"""urllib3, and so requests and botocore."""

import itertools
import re
from contextvars import ContextVar
from inspect import signature
from typing import Any
from urllib.parse import urlsplit

from ....protocol.doubt import TRY_LATER_STATUSES
from ...wrapping import Function, wrap
from .gate import gate_for, is_action, must_read
from .messages import HttpRequest, HttpResponse, buffer, chunks_of, text_pairs
from .standard_client import parsed, url_of

_has_passed: ContextVar[bool] = ContextVar("agentops_request_has_passed", default=False)


def install(urllib3: Any) -> None:
    parameters = [*signature(urllib3.HTTPConnectionPool.urlopen).parameters][1:]

    def urlopen(original: Function, pool: Any, /, *args: Any, **named: Any) -> Any:
        def send(request: HttpRequest, **changes: Any) -> Any:
            body = request.body if request.is_whole else itertools.chain([request.body], rest)
            if options.get("body") is not None:
                changes |= {"body": body, "body_pos": None}
            if request is not whole:
                target = options["url"].replace(whole.parts.path, request.parts.path)
                changes |= {"url": target, "headers": dict(request.headers), "chunked": False}
            token = _has_passed.set(True)  # It calls itself to retry.
            try:
                return original(pool, **options | changes)
            finally:
                _has_passed.reset(token)

        def transmit(request: HttpRequest) -> HttpResponse:
            def close() -> None:
                if not response.isclosed():  # Its connection has more of this response to give.
                    response.close()
                response.release_conn()

            changes = {"redirect": False, "retries": retries} if follows_redirects else {}
            if is_action():
                changes["retries"] = without_repeats(retries)
            response = send(
                request, preload_content=False, decode_content=False, release_conn=False, **changes
            )
            read = getattr(response, "read1", None) if not response.chunked else None
            chunks = (
                iter(lambda: read(1 << 16, decode_content=False), b"")
                if read
                else response.stream(None if response.chunked else 1 << 16, decode_content=False)
            )
            headers = text_pairs(response.headers.iteritems())
            return HttpResponse(
                response.status, response.reason or "", headers, chunks, close, original=response
            )

        options = dict(zip(parameters, args, strict=False)) | named
        target, headers = options["url"], options.get("headers")
        is_absolute = not target.startswith("/") and urlsplit(target).hostname
        url = target if is_absolute else url_of(pool.scheme, pool.host, pool.port, target)
        head = HttpRequest(
            options["method"].upper(), url, text_pairs((pool.headers if headers is None else headers).items())
        )
        if _has_passed.get() or (caller := must_read(head)) is None:
            return original(pool, *args, **named)
        rest = chunks_of(options.get("body"), "latin-1" if urllib3.__version__ < "2" else "utf-8")
        whole = HttpRequest(head.method, head.url, head.headers, *buffer(rest))
        if (gate := gate_for(caller, whole, PermissionError)) is None:
            return send(whole)
        retries = urllib3.Retry.from_int(options.get("retries"), options.get("redirect", True), pool.retries)
        follows_redirects = options.get("redirect", True) and whole.is_whole
        try:
            ours = gate.send(transmit)
        except urllib3.exceptions.MaxRetryError as error:
            if "reason" not in vars(error):
                error.reason = reason_of(error)
            raise
        response = their_response(ours, options)
        is_retried = retries.is_retry(whole.method, ours.status)
        if ours.status in TRY_LATER_STATUSES and is_retried and retries.raise_on_status:
            response.drain_conn()
            cause = urllib3.exceptions.ResponseError
            raise urllib3.exceptions.MaxRetryError(
                pool, target, cause(cause.SPECIFIC_ERROR.format(status_code=ours.status))
            )
        if follows_redirects and response.get_redirect_location():
            return follow(pool, response, retries, options | {"body": whole.body or None})
        return response

    def reason_of(error: Exception) -> Exception | None:
        """An error from the ledger has only its message, and requests chooses its own by the reason's class."""
        named = re.search(r"\(Caused by (\w+)\(", str(error))
        kind = getattr(urllib3.exceptions, named[1], None) if named else None
        return kind and kind.__new__(kind)

    def follow(pool: Any, response: Any, retries: Any, options: dict[str, Any]) -> Any:
        """A pool that is used without a manager follows redirects itself, and each must pass the gate."""
        try:
            retries = retries.increment(options["method"], options["url"], response=response, _pool=pool)
        except urllib3.exceptions.MaxRetryError:
            if retries.raise_on_redirect:
                response.drain_conn()
                raise
            return response
        response.drain_conn()
        retries.sleep_for_retry(response)
        location = response.get_redirect_location()
        given = options.get("headers")
        headers = urllib3.response.HTTPHeaderDict(pool.headers if given is None else given)
        changes = {"url": location, "headers": headers, "retries": retries, "body_pos": None}
        dropped = [] if pool.is_same_host(location) else [*retries.remove_headers_on_redirect]
        if response.status == 303:
            dropped += [name for name in headers if name.lower().startswith("content-")]
            changes |= {"method": "GET", "body": None, "chunked": False}
        for name in dropped:
            headers.discard(name)
        return pool.urlopen(**options | changes)

    def without_repeats(retries: Any) -> Any:
        """It may still retry what was never sent or was turned away. The last such answer is recorded as one."""
        statuses = [each for each in retries.status_forcelist if each in TRY_LATER_STATUSES]
        return retries.new(read=False, other=0, status_forcelist=statuses, raise_on_status=False)

    def their_response(ours: HttpResponse, options: dict[str, Any]) -> Any:
        inner = parsed(ours, options["method"])
        retries = ours.original.retries if ours.original else options.get("retries")
        return urllib3.HTTPResponse(
            body=inner,
            headers=ours.headers,
            status=ours.status,
            version=11,
            reason=ours.reason,
            preload_content=options.get("preload_content", True),
            decode_content=options.get("decode_content", True),
            original_response=inner,
            retries=retries if isinstance(retries, urllib3.Retry) else None,
            request_method=options["method"],
            request_url=options.get("request_url", options["url"]),
        )

    wrap(urllib3.HTTPConnectionPool, "urlopen", urlopen)
