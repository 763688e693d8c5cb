"""The ASGI application: pages and the API, event streams, and sockets."""

from channels.routing import ProtocolTypeRouter, URLRouter
from django.urls import path, re_path

from console.api.body_limit import BodyLimit
from console.live.handler import Handler
from console.live.sockets import ConsoleSocket, Socket, TaskSocket

_sockets = [
    path("ws/tasks/<uuid:id>/", TaskSocket.as_asgi()),
    path("ws/console/", ConsoleSocket.as_asgi()),
    re_path("", Socket.as_asgi()),
]

application = ProtocolTypeRouter({"http": BodyLimit(Handler()), "websocket": URLRouter(_sockets)})
