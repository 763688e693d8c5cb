"""The parts of `apply` that define agents: MCP servers, the prompt library, and versions."""

from collections.abc import Iterator
from pathlib import Path

from console.actions import configuration
from console.actions.agents.archiving import archive_agent, unarchive_agent
from console.actions.agents.definitions import authored_definition, define_agent, save_prompt
from console.actions.agents.mcp_servers import save_server
from console.config.apply.applied import Change, errors_at, get_or_build
from console.config.schema.config_file import AgentConfig, ConfigFile
from console.config.schema.definition import Definition
from console.config.schema.mcp import ServerConfig
from console.models import Agent, McpServer, Prompt, Version
from console.queries.access import Actor
from console.releases.actions.drafts import configure_graph

VERSION_KEYS = ("graph", "configurable", "note", "draft", *Definition.model_fields)


def apply_definitions(config: ConfigFile, folder: Path, actor: Actor) -> Iterator[Change]:
    for name, server in config.mcp_servers.items():
        with errors_at(path := f"mcp_servers.{name}"):
            before = McpServer.objects.filter(name=name).values_list("where", flat=True).first()
            wanted = not (server.remove or server.disabled)
            if wanted and save_server(name, _resolve_paths(server, folder), actor=actor, applied=True):
                yield Change(path, before, server.where)
    for name, parts in config.prompts.items():
        prompt = get_or_build(Prompt, name=name)
        previous = {part: getattr(prompt, part) for part in parts.given()}
        if not parts.remove:
            with errors_at(f"prompts.{name}"):
                versions = save_prompt(prompt, parts.given(), actor=actor, in_service=True)
            yield from (
                Change(f"prompts.{name}.{p}", previous[p], t)
                for p, t in parts.given().items()
                if t != previous[p]
            )
            for version in versions:
                kind = "version" if version.switches.exists() else "draft"
                yield Change(f"agents.{version.agent}.{kind}", None, version.number)
    # Members before their teams.
    teams = _team_names() | {name for name, agent in config.agents.items() if agent.members}
    for name, agent in sorted(config.agents.items(), key=lambda item: item[0] in teams):
        with errors_at(f"agents.{name}"):
            yield from _apply_version(name, agent, actor)
            if agent.given().get("archived") is False:
                yield from _set_archived(name, False, actor)


def remove_definitions(config: ConfigFile, actor: Actor) -> Iterator[Change]:
    """Archive agents, and remove MCP servers and prompts. Call this last, once nothing refers to them."""
    archived = [name for name, one in config.agents.items() if one.archived]
    teams = _team_names()
    for name in sorted(archived, key=lambda name: name not in teams):
        with errors_at(f"agents.{name}.archived"):
            yield from _set_archived(name, True, actor)
    unwanted: list[tuple[str, Prompt | McpServer]] = []
    servers = [name for name, one in config.mcp_servers.items() if one.remove or one.disabled]
    unwanted += [(f"mcp_servers.{row}", row) for row in McpServer.objects.filter(name__in=servers)]
    prompts = [name for name, one in config.prompts.items() if one.remove]
    unwanted += [(f"prompts.{row}", row) for row in Prompt.objects.filter(name__in=prompts)]
    for path, row in unwanted:
        with errors_at(path):
            configuration.remove(row, actor=actor)
        yield Change(path, row.name, None)


def _team_names() -> set[str]:
    return {one.agent.name for one in Version.objects.defined().in_service() if one.definition["members"]}


def _set_archived(name: str, archived: bool, actor: Actor) -> Iterator[Change]:
    agent, action = Agent.objects.filter(name=name).first(), archive_agent if archived else unarchive_agent
    if agent and action(agent, actor=actor):
        yield Change(f"agents.{name}.archived", not archived, archived)


def _apply_version(name: str, wanted: AgentConfig, actor: Actor) -> Iterator[Change]:
    given = {key: value for key, value in wanted.given().items() if key in Definition.model_fields}
    agent = Agent.objects.filter(name=name).first()
    current, version = agent.version if agent else None, None
    note, in_service = wanted.note or "Applied from a file.", not wanted.draft
    if given and (agent or "prompt" in given):
        merged = authored_definition(current)
        for key, value in given.items():
            merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
        version = define_agent(name, merged, actor=actor, note=note, in_service=in_service)
        agent = version.agent if version else agent
    if agent and (wanted.graph or wanted.configurable is not None):
        version = configure_graph(
            agent, wanted.graph, wanted.configurable, actor=actor, note=note, in_service=in_service
        )
    if version and (in_service or current is None):
        yield Change(f"agents.{name}.version", current and current.number, version.number)
    elif version:
        yield Change(f"agents.{name}.draft", None, version.number)


def _resolve_paths(server: ServerConfig, folder: Path) -> ServerConfig:
    """Resolve a server's env file and working directory against the config file's folder.

    The server starts in the current directory instead if only that has the files its command names.
    """
    if not server.command:
        return server
    if server.env_file:
        # VS Code keeps its file in .vscode, inside the folder that this variable names.
        workspace = folder.parent if folder.name in (".vscode", ".cursor") else folder
        env_file = server.env_file.replace("${workspaceFolder}", str(workspace))
        resolved = env_file if env_file[0] in "$~" else str(workspace / env_file)
        server = server.model_copy(update={"env_file": resolved})

    def has_named_file(directory: Path) -> bool:
        return any(len(part) < 200 and (directory / part).is_file() for part in named)

    named = [part for part in (server.command, *server.args) if not part.startswith("/")]
    base = Path.cwd() if has_named_file(Path.cwd()) and not has_named_file(folder) else folder
    return (
        server.model_copy(update={"cwd": str(base / server.cwd)})
        if server.cwd[:1] not in ("$", "~")
        else server
    )
