"""The parts of `apply` that define agents: MCP servers, the prompt library, and versions."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from console.actions.access import Actor
from console.actions.definitions import define_agent, remove_unused, save_prompt, written
from console.actions.errors import Invalid, Refused
from console.actions.mcp_servers import save_server
from console.actions.releases.drafts import configure_graph
from console.models import Agent, McpServer, Prompt
from console.policy.config_file import AgentConfig, ConfigFile
from console.policy.definition import Definition
from console.policy.mcp import ServerConfig

Change = tuple[str, object, object]  # A path, with what it was and what it is.
VERSION_KEYS = ("graph", "configurable", "note", "draft", *Definition.model_fields)


def define(config: ConfigFile, folder: Path, actor: Actor) -> Iterator[Change]:
    for name, server in config.mcp_servers.items():
        with _at(path := f"mcp_servers.{name}"):
            before = McpServer.objects.filter(name=name).values_list("where", flat=True).first()
            wanted = not (server.remove or server.disabled)
            if wanted and save_server(name, _placed(server, folder), actor=actor, applied=True):
                yield path, before, server.where
    for name, parts in config.prompts.items():
        prompt = Prompt.objects.filter(name=name).first() or Prompt(name=name)
        was = {part: getattr(prompt, part) for part in parts.given()}
        if not parts.remove:
            with _at(f"prompts.{name}"):
                versions = save_prompt(prompt, parts.given(), actor=actor, in_service=True)
            yield from ((f"prompts.{name}.{p}", was[p], t) for p, t in parts.given().items() if t != was[p])
            yield from ((f"agents.{one.agent}.version", None, one.number) for one in versions)
    # Members before their teams.
    for name, agent in sorted(config.agents.items(), key=lambda item: bool(item[1].members)):
        with _at(f"agents.{name}"):
            yield from _define(name, agent, actor)


def remove(config: ConfigFile, actor: Actor) -> Iterator[Change]:
    """Last, when the agents have let go of them."""
    unwanted: list[tuple[str, Prompt | McpServer]] = []
    servers = [name for name, one in config.mcp_servers.items() if one.remove or one.disabled]
    unwanted += [(f"mcp_servers.{row}", row) for row in McpServer.objects.filter(name__in=servers)]
    prompts = [name for name, one in config.prompts.items() if one.remove]
    unwanted += [(f"prompts.{row}", row) for row in Prompt.objects.filter(name__in=prompts)]
    for path, row in unwanted:
        with _at(path):
            remove_unused(row, actor=actor)
        yield path, row.name, None


def _define(name: str, wanted: AgentConfig, actor: Actor) -> Iterator[Change]:
    given = {key: value for key, value in wanted.given().items() if key in Definition.model_fields}
    agent = Agent.objects.filter(name=name).first()
    current, version = agent.version if agent else None, None
    note, in_service = wanted.note or "Applied from a file.", not wanted.draft
    if given and (agent or "prompt" in given):
        merged = written(current)
        for key, value in given.items():
            merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
        version = define_agent(name, merged, actor=actor, note=note, in_service=in_service)
        agent = version.agent if version else agent
    if agent and (wanted.graph or wanted.configurable is not None):
        version = configure_graph(
            agent, wanted.graph, wanted.configurable, actor=actor, note=note, in_service=in_service
        )
    if version and (in_service or current is None):
        yield f"agents.{name}.version", current and current.number, version.number
    elif version:
        yield f"agents.{name}.draft", None, version.number


def _placed(server: ServerConfig, folder: Path) -> ServerConfig:
    """A program starts beside the file that names it, or here if only here holds the files that it names."""
    if not server.command:
        return server

    def holds(place: Path) -> bool:
        return any(len(part) < 200 and (place / part).is_file() for part in named)

    named = [part for part in (server.command, *server.args) if not part.startswith("/")]
    base = Path.cwd() if holds(Path.cwd()) and not holds(folder) else folder
    return (
        server.model_copy(update={"cwd": str(base / server.cwd)})
        if server.cwd[:1] not in ("$", "~")
        else server
    )


@contextmanager
def _at(path: str) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        raise Invalid(f"{path}: {error}") from error
