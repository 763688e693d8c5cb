"""The product as real processes, in either mode."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from uuid import UUID

import httpx
import psycopg
import yaml

from tests.harness import ROOT, free_port
from tests.harness.api import Api
from tests.harness.processes import Process, clean_env
from tests.harness.servers import Postgres, Redis, shared
from tests.harness.templates import SECRET_KEY, postgres_template, sqlite_template

MANAGE = [sys.executable, str(ROOT / "manage.py")]
LET_GO = {"AGENTOPS_KEEP_SECONDS": "0"}


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, verify=False).status_code == 200


class Stack:
    """In embedded mode `workers` holds the one process, which is also `web`. `prefix` starts each process."""

    def __init__(
        self, tmp_dir, mode="embedded", env=None, workers=1, demo=False, postgres=None, redis=None, prefix=()
    ):
        assert mode in ("embedded", "production")
        assert not (demo and mode == "production"), "Only `up` takes --demo."
        self.folder = Path(tmp_dir)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.mode = mode
        self._manage = [*prefix, *MANAGE]
        self.home = self.folder / "home"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._clients = {}
        own = {"AGENTOPS_HOME": self.home, "EFFECTS_FILE": self.folder / "effects.jsonl"}
        if mode == "production":
            self.postgres, self.redis = (
                (postgres or shared(Postgres)).start(),
                (redis or shared(Redis)).start(),
            )
            template, self.tokens = postgres_template(self.postgres)
            self.database = self.postgres.create_database(template)
            own["DATABASE_URL"] = self.postgres.url(self.database)
            own["REDIS_URL"] = self.redis.url(self.redis.create_database())
            own["SECRET_KEY"] = SECRET_KEY
        else:
            template, self.tokens = sqlite_template()
            shutil.copytree(template, self.home)
        self.env = clean_env(**own | (env or {}))
        if mode == "production":
            # It would only load the projects a second time, to register their agents.
            lighter = {"AGENTOPS_GRAPHS": ""} if workers else {}
            self.web = self._process("web", ["serve", "--port", self.port], self._serves, **lighter)
            self.workers = []
            for _ in range(workers):
                self._new_worker()
        else:
            command = ["up", "--port", self.port, *(["--demo"] if demo else [])]
            self.web = self._process("up", command, lambda up: self._serves(up) and self._works(up))
            self.workers = [self.web]

    def _process(self, name, args, ready, **env):
        options = {"cwd": self.folder, "env": self.env | {key: str(value) for key, value in env.items()}}
        return Process([*self._manage, *args], self.folder / f"{name}.log", ready=ready, **options)

    def _new_worker(self, *args, **env):
        name = f"worker-{len(self.workers) + 1}"
        self.workers.append(self._process(name, ["worker", *args], self._works, **env))
        return self.workers[-1]

    def _serves(self, process):
        return answers(f"{self.url}/healthz")

    def _works(self, process):
        # A worker's name is HOST:PID:RANDOM.
        return self.query("SELECT 1 FROM console_worker WHERE name LIKE %s", [f"%:{process.pid}:%"])

    @property
    def keeps_runs(self):
        return self.env.get("AGENTOPS_KEEP_SECONDS") != "0"

    @property
    def processes(self):
        return list(dict.fromkeys([self.web, *self.workers]))

    def start(self):
        stopped = [process for process in self.processes if not process.running]
        for process in stopped:
            process.start(wait=False)
        for process in stopped:
            process.wait_until_ready()
        return self

    def stop(self):
        for process in self.processes:
            process.kill()

    def restart(self):
        """Kill every process without warning, and start them again."""
        self.stop()
        self.start()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.stop()
            raise

    def __exit__(self, *error):
        self.stop()

    def add_worker(self, *args, **env):
        return self._new_worker(*args, **env).start()

    def manage(self, *args, **env):
        command = [*self._manage, *map(str, args)]
        return subprocess.run(command, env=self.env | env, cwd=self.folder, capture_output=True, text=True)

    def apply(self, configuration, *, load=True):
        """Turn `load` off to save the seconds of loading projects that a worker has already registered."""
        path = self.folder / "apply.yaml"
        path.write_text(yaml.safe_dump(configuration))
        done = self.manage("apply", path, **({} if load else {"AGENTOPS_GRAPHS": ""}))
        assert done.returncode == 0, done.stderr
        return done

    def query(self, sql, params=()):
        """Rows as tuples. The placeholder is %s in both modes."""
        if self.mode == "production":
            return self.postgres.execute(sql, params, database=self.database)
        with closing(sqlite3.connect(self.home / "db.sqlite3", timeout=30, isolation_level=None)) as db:
            return db.execute(sql.replace("%s", "?") if params else sql, params).fetchall()

    def _connect(self):
        if self.mode == "production":
            return psycopg.connect(self.postgres.url(self.database), autocommit=True, connect_timeout=2)
        return sqlite3.connect(f"{(self.home / 'db.sqlite3').as_uri()}?mode=ro", uri=True, timeout=0)

    @contextmanager
    def _watch(self, task):
        """Yields a function that reads the task's status from the database, or None if it cannot."""
        sql = f"SELECT status FROM console_task WHERE id = '{UUID(str(task)).hex}'"
        with ExitStack() as opened:
            connection = cache(lambda: opened.enter_context(closing(self._connect())))

            def status():
                with suppress(sqlite3.Error, psycopg.Error):
                    for (found,) in connection().execute(sql).fetchall():
                        return found

            yield status

    def effects(self):
        path = Path(self.env["EFFECTS_FILE"])
        # What follows the last newline is still being written.
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def api(self, role="operator"):
        if role not in self._clients or self._clients[role].is_closed:
            self._clients[role] = Api(self.url, self.tokens[role], self._watch)
        return self._clients[role]
