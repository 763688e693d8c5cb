"""Three servers of LangGraph's API, on the same Python and the same graph."""

import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.environments import console_environment, peer_environment
from benchmarks.speed.meters import tree_cpu
from benchmarks.speed.parties import WORKLOAD, start_console
from tests.harness import free_port
from tests.harness.processes import Process, clean_env
from tests.harness.servers import Postgres, Redis
from tests.harness.stack import answers

AEGRA = ("aegra-cli==0.11.0", "aegra-api==0.11.0")
LANGGRAPH_DEV = ("langgraph-cli[inmem]==0.4.40", "langgraph-api==0.16.7", "langgraph-runtime-inmem==0.36.7")
_QUIET = {
    "LOG_LEVEL": "WARNING",
    "LANGSMITH_TRACING": "false",
    "LANGGRAPH_CLI_NO_ANALYTICS": 1,
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "OTEL_TARGETS": "",
}


@dataclass(eq=False)
class Server:
    name: str
    url: str
    processes: list[Process]
    cpu: Callable[[], Counter]
    key: str | None = None


@contextmanager
def serve_console(options):
    with start_console(options, python=console_environment() / "python") as console:
        url, key = f"{console.stack.url}/langgraph", console.stack.tokens["service"]
        yield Server("console", url, console.processes, console.cpu, key)


@contextmanager
def serve_aegra(options):
    """As its own Compose file runs it: `aegra serve`, with the Redis broker and 30 runs at once."""
    command = [peer_environment("aegra", *AEGRA) / "aegra", "serve"]
    with Postgres(fsync=True) as postgres, Redis() as redis:
        env = options.model_env | {
            "DATABASE_URL": postgres.url(postgres.create_database()),
            "REDIS_URL": redis.url(),
            "REDIS_BROKER_ENABLED": "true",
            "ENV_MODE": "PRODUCTION",
        }
        with _serve(
            "Aegra", command, "/health", env, PostgreSQL=postgres.process, Redis=redis.process
        ) as server:
            yield server


def serve_langgraph_dev(options):
    command = [
        peer_environment("langgraph-dev", *LANGGRAPH_DEV) / "langgraph",
        "dev",
        "--no-browser",
        "--no-reload",
    ]
    command += ["--allow-blocking", "--n-jobs-per-worker", 30, "--server-log-level", "WARNING"]
    return _serve("langgraph dev", command, "/ok", options.model_env)


@contextmanager
def _serve(name, command, health, env, **services):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(WORKLOAD / "graph.py", folder)
        project = {"dependencies": ["."], "graphs": {"agent": "./graph.py:graph"}}
        Path(folder, "langgraph.json").write_text(json.dumps(project))
        with Process(
            [*command, "--host", "127.0.0.1", "--port", port],
            Path(folder, f"{name}.log"),
            ready=lambda process: answers(url + health),
            cwd=folder,
            env=clean_env(**env, **_QUIET),
        ) as process:
            parts = {"server": process, **services}
            polling = [each for part, each in parts.items() if part != "PostgreSQL"]
            yield Server(name, url, polling, lambda: Counter({n: tree_cpu(p.pid) for n, p in parts.items()}))
