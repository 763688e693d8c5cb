"""Saving MCP servers' connection settings, and the results of the workers' probes."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _
from pydantic import ValidationError

from console import vault
from console.actions.audit import Erasable, audit
from console.config.schema import mcp
from console.config.schema.mcp import ServerConfig
from console.db import clock
from console.db.short_transactions import short_transaction
from console.errors import Conflict, Invalid
from console.models import McpProbe, McpServer, ToolRule
from console.policy.faults import model_fault, quoted
from console.policy.levels import Risk
from console.policy.roles import Verb
from console.protocol.keys import MCP_SOURCE_KEY
from console.protocol.values import digest, mask_secrets, sanitize_text
from console.queries.access import Actor, require


@transaction.atomic
def save_server(name: str, config: ServerConfig, *, actor: Actor, applied: bool = False) -> bool:
    """Return whether anything changed. Only `apply` may set a command or an environment variable."""
    require(actor, Verb.CONFIGURE)
    if not 0 < len(name := sanitize_text(name).strip()) <= 200:
        raise Invalid(_("A server needs a name of at most 200 characters."), field="name")
    text = config.model_dump_json(exclude_defaults=True)
    if not applied and (config.command or "${" in text):
        message = (
            _("“%(name)s” starts a program, which only the command “apply” may set up. Give it this file.")
            if config.command
            else _(
                "“%(name)s” names a variable, which only the command “apply” may set up. Give it this file."
            )
        )
        raise Invalid(message % {"name": name})
    server = McpServer.objects.select_for_update().filter(name=name).first() or McpServer(name=name)
    if server.pk and server.applied == applied and _stored_config(server) == text:
        return False
    verb = "changed" if server.pk else "added"
    server.connection, server.where, server.applied = (
        vault.encrypt(text),
        mask_secrets(config.where)[:500],
        applied,
    )
    server.listing = server.listing and config.filter_tools(server.listing)  # Used during an outage.
    server.listing_digest = ""
    server.save()
    server.probes.all().delete()
    audit(f"mcpserver.{verb}", server, actor=actor, where=server.where)
    return True


@transaction.atomic
def import_servers(document: Any, *, actor: Actor) -> list[str]:
    """Import an `mcpServers` file that was pasted into a page, all or nothing."""
    require(actor, Verb.CONFIGURE)
    if not isinstance(servers := mcp.servers_from_client_config(document), dict) or not servers:
        raise Invalid(_('There are no servers in it. It should begin like {"mcpServers": {"name": {"url": …'))
    names = []
    for name, entry in servers.items():
        config = parse_config(name, entry)
        if not config.disabled:
            save_server(name, config, actor=actor)
            names.append(name)
    return names


def parse_config(name: str, entry: Any) -> ServerConfig:
    try:
        return ServerConfig.model_validate(entry)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, (name[:200], *first["loc"])))
        own_words = first["msg"].removeprefix("Input ").removeprefix("Value error, ")
        raise Invalid(_("%s.") % (model_fault(quoted(where), first) or f"{where}: {own_words}")) from error


@short_transaction()
def record_probe(
    server: McpServer, worker: str, found: dict[str, Any] | str, connections: int, *, refused: bool = False
) -> None:
    """`found` is the server's listing, or the error text."""
    current = McpServer.objects.select_for_update(no_key=True).filter(
        pk=server.pk, connection=server.connection
    )
    if not current.values("pk").first():
        return
    if isinstance(found, dict):
        listing_digest = digest(found)
        current.exclude(listing_digest=listing_digest).update(listing=found, listing_digest=listing_digest)
    now, error = clock.now(), mask_secrets(found) if isinstance(found, str) else ""
    McpProbe.objects.filter(server=server, at__lt=now - timedelta(minutes=5)).delete()
    fields = {"at": now, "error": error, "refused": refused, "connections": connections}
    McpProbe.objects.update_or_create(server=server, worker=worker, defaults=fields)


def authorize_test_call(rule: ToolRule, args: Any, *, actor: Actor) -> McpServer:
    """Authorize and audit an administrator's test call of a tool, outside any task."""
    require(actor, Verb.CONFIGURE)
    server = McpServer.objects.filter(name=rule.schema.get(MCP_SOURCE_KEY, [""])[0]).first()
    if server is None or rule.risk != Risk.READ:
        raise Conflict(_("Only an MCP tool that is classed as read can be tried."))
    audit("toolrule.tried", rule, Erasable({"args": args}, user=getattr(actor, "pk", None)), actor=actor)
    return server


def _stored_config(server: McpServer) -> str | None:
    try:
        return vault.reveal(server.connection)
    except vault.UnreadableSecret:
        return None
