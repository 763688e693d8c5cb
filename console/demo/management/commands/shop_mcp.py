from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from django.db import connection

from console.demo.shop.seed import seed_shop
from console.management import process
from console.management.arguments import port_number
from console.management.base import ConsoleCommand, require_migrated


class Command(ConsoleCommand):
    help = (
        "Serve the demo shop as an MCP server: over stdio, or with --port, over streamable HTTP on loopback."
    )
    requires_system_checks = ()  # They load every page's code, while a client waits for its first answer.

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=port_number, help="Serve http://127.0.0.1:PORT/mcp.")

    def handle(self, *, port: int | None, **options: Any) -> None:
        from console.demo.shop.mcp_server import shop_server

        listener = None if port is None else process.listen("127.0.0.1", port)
        require_migrated()
        seed_shop()
        connection.close()
        with suppress(KeyboardInterrupt):
            if listener is None:
                return shop_server().run("stdio", show_banner=False)
            port = listener.getsockname()[1]
            print(f"The demo shop is at http://127.0.0.1:{port}/mcp", flush=True)
            shop_server().run("http", show_banner=False, host="127.0.0.1", port=port, sockets=[listener])
