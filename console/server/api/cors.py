"""Which sites' pages may call the server API. The caller's credentials are needed all the same."""

import re

from django.http import HttpRequest, HttpResponseBase
from django.utils.cache import patch_vary_headers

from console.models import AllowedOrigin
from console.server.queries.access import agents_with

_EXPOSED = "Content-Location, Location, Retry-After, X-Pagination-Next, X-Pagination-Total"


def add_cors_headers(request: HttpRequest, response: HttpResponseBase) -> None:
    patch_vary_headers(response, ["Origin"])
    if not 0 < len(origin := request.headers.get("Origin", "")) <= 300:
        return
    projects = (agents_with("origins") | agents_with("origin_pattern")).values_list("server_keys", flat=True)
    naming = [keys for keys in projects if _names(keys, origin)]
    everyone = any("*" in keys.get("origins", ()) for keys in projects)
    if not (naming or everyone or AllowedOrigin.objects.filter(origin=origin).exists()):
        return
    response["Access-Control-Allow-Origin"] = origin
    response["Access-Control-Expose-Headers"] = _EXPOSED
    # Never for "*": any site could then act with a visitor's cookies.
    if any(keys.get("cookies") for keys in naming):
        response["Access-Control-Allow-Credentials"] = "true"
    if request.method == "OPTIONS":
        response["Access-Control-Allow-Methods"] = "GET, POST, PUT, PATCH, DELETE"
        response["Access-Control-Allow-Headers"] = request.headers.get("Access-Control-Request-Headers", "")
        response["Access-Control-Max-Age"] = "600"


def _names(keys: dict[str, str], origin: str) -> bool:
    pattern = keys.get("origin_pattern")
    return origin in keys.get("origins", ()) or bool(pattern and re.fullmatch(pattern, origin))
