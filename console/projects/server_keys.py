"""The keys of a `langgraph.json` that the server API honours: `auth` and `http.cors`."""

from re import Pattern
from typing import Any

from console.projects.storage_keys import OptionalSection
from console.protocol.store import StorageSettings
from console.protocol.values import sanitize_value


class Auth(OptionalSection):
    path: str = ""
    disable_studio_auth: bool = True  # Studio never gets past a project's auth here.


class _Cors(OptionalSection):
    allow_origins: list[str] = []
    allow_origin_regex: Pattern[str] | None = None
    allow_credentials: bool = False
    # An allowed origin may use any method and header, and read those that the SDKs need.
    allow_methods: list[str] = []
    allow_headers: list[str] = []
    expose_headers: list[str] = []
    max_age: int = 0


class Http(OptionalSection):
    cors: _Cors = _Cors()


def server_keys(auth: Auth, http: Http, storage: StorageSettings) -> dict[str, Any]:
    """Return what a web process needs to know, which may not have the project's files."""
    cors = http.cors
    keys = {
        "auth": bool(auth.path),
        "origins": [origin.rstrip("/").lower() for origin in cors.allow_origins],
        "origin_pattern": cors.allow_origin_regex and cors.allow_origin_regex.pattern,
        "cookies": cors.allow_credentials,
        "index": storage.index is not None,
        "default_ttl": storage.default_ttl,
        "keeps_ttl": not storage.refresh_on_read,
    }
    return sanitize_value({key: value for key, value in keys.items() if value})
