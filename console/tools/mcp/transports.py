"""Builds a server's HTTP or stdio transport, and registers the secrets in its settings for masking."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable
from typing import Any, TextIO
from urllib.parse import urlsplit

from dotenv import dotenv_values

from console.models import McpServer
from console.protocol.secrets import (
    register_argument_secrets,
    register_named_secrets,
    register_secrets,
    register_url_secrets,
)
from console.queries.mcp_servers import config_of

_VARIABLE = re.compile(r"\$\{(?:env:)?([^}]*?)(?::-([^}]*))?\}")


def transport_to(server: McpServer, http_client: Callable[..., Any], stderr: TextIO) -> Any:
    from fastmcp.client.transports import SSETransport, StdioTransport, StreamableHttpTransport

    config = config_of(server)
    expand = _expand_variables if server.applied else str
    if config.url:
        url, headers = expand(config.url), {name: expand(text) for name, text in config.headers.items()}
        secret = (text for name, text in headers.items() if re.search("auth|key|token|secret", name, re.I))
        path = urlsplit(url).path
        register_secrets(*(text.rpartition(" ")[2] for text in secret), path)
        register_url_secrets(url)
        if config.sse or path.rstrip("/").endswith("/sse"):
            return SSETransport(url, headers=headers, httpx_client_factory=http_client)
        return StreamableHttpTransport(url, headers=headers, httpx_client_factory=http_client)
    # `python` means the console's own, as it would with its environment activated.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)])
    cwd = os.path.expanduser(expand(config.cwd))
    if not os.path.isdir(cwd or "."):
        raise LookupError(f"Its folder, {cwd}, does not exist on this worker. Create it, or set `cwd`.")
    stored = (
        _read_env_file(os.path.join(cwd, os.path.expanduser(expand(config.env_file))))
        if config.env_file
        else {}
    )
    env = {"PATH": path} | stored | {name: expand(text) for name, text in config.env.items()}
    register_named_secrets(env)
    register_url_secrets(" ".join(env.values()))
    command = os.path.expanduser(expand(config.command))
    command, *args = [command] if config.args or shutil.which(command) else shlex.split(command)
    args += map(expand, config.args)
    register_argument_secrets(args)
    # A file, since a worker's stderr may have no descriptor for the child to inherit.
    return StdioTransport(
        command,
        args,
        env=env,
        cwd=cwd or None,
        keep_alive=False,
        log_file=stderr,
    )


def _read_env_file(path: str) -> dict[str, str]:
    if not os.path.isfile(path):
        raise LookupError(f"Its env_file, {path}, does not exist on this worker.")
    values = dotenv_values(path, encoding="utf-8-sig", interpolate=False)
    return {name: value for name, value in values.items() if value is not None}


def _expand_variables(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        if (known := os.environ.get(found[1], found[2])) is None:
            raise LookupError(f"The variable {found[1]} is not set in this process.")
        return known

    return _VARIABLE.sub(value, text)
