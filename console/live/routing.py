"""The ASGI application: pages and the API, event streams, and sockets."""

from typing import Any

from channels.routing import ProtocolTypeRouter, URLRouter
from django.core.handlers.asgi import ASGIHandler
from django.urls import path, re_path

from console.api.body_limit import BodyLimit
from console.live.sockets import ConsoleSocket, Socket, TaskSocket
from console.live.sse import StreamHandler

_http: list[Any] = [
    path("api/v1/tasks/<uuid:id>/stream/", StreamHandler()),  # type: ignore[arg-type]
    re_path("", ASGIHandler()),  # type: ignore[arg-type]
]
_sockets = [
    path("ws/tasks/<uuid:id>/", TaskSocket.as_asgi()),
    path("ws/console/", ConsoleSocket.as_asgi()),
    re_path("", Socket.as_asgi()),
]

application = ProtocolTypeRouter({"http": BodyLimit(URLRouter(_http)), "websocket": URLRouter(_sockets)})
