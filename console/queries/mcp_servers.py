"""MCP servers' stored settings, and what workers last found."""

from datetime import timedelta

from console import vault
from console.config.schema.mcp import ServerConfig
from console.db import clock
from console.models import McpProbe, McpServer, Worker


def config_of(server: McpServer) -> ServerConfig:
    """Raises `UnreadableSecret`."""
    return ServerConfig.model_validate_json(vault.reveal(server.connection))


def current_probes(within: timedelta) -> list[McpProbe]:
    """Return the recent probes of running workers.

    In a container a new worker has the host and process id of the last, so probes from before its start are
    left out.
    """
    alive = Worker.objects.alive().order_by("started_at").values_list("name", "started_at")
    started = {name.rpartition(":")[0]: at for name, at in alive}
    recent = McpProbe.objects.filter(worker__in=started, at__gt=clock.now() - within)
    return [probe for probe in recent if probe.at >= started[probe.worker]]
