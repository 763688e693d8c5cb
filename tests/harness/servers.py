"""Throwaway PostgreSQL, PgBouncer and Redis servers on free loopback ports."""

import atexit
import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import psycopg
import redis

from tests.harness import free_port, program
from tests.harness.processes import Process


def nginx_program():
    return program("nginx", install="nginx-light", folders=["/usr/sbin"])


def _postgres_folder():
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if pg_config := shutil.which("pg_config"):
        folders.insert(
            0, subprocess.run([pg_config, "--bindir"], capture_output=True, text=True).stdout.strip()
        )
    return Path(program("postgres", install="postgresql", folders=folders)).resolve().parent


def pgvector_folder():
    """The programs of a PostgreSQL that has pgvector: the usual one, or the one that PGVECTOR_BIN names."""
    folder = Path(os.environ.get("PGVECTOR_BIN") or _postgres_folder())
    shared_files = [folder.parent / "share", Path("/usr/share/postgresql") / folder.parent.name]
    if not any(next(place.glob("**/vector.control"), None) for place in shared_files):
        program("pgvector", install="postgresql-VERSION-pgvector, or set PGVECTOR_BIN")
    return folder


def _unprivileged():
    """Options for Popen. PostgreSQL and PgBouncer refuse to run as root."""
    if os.geteuid() != 0:
        return {}
    user = pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


class Server:
    """Made stopped. `start()` it, or use it as a context manager."""

    stop_signal = signal.SIGTERM

    def __init__(self):
        # Not under pytest's tmp_path, which only its owner may enter.
        self.folder = Path(tempfile.mkdtemp(prefix=f"agentops-{type(self).__name__.lower()}-"))
        self.port = free_port()
        self.process = None
        self._numbers = itertools.count(1)

    def start(self):
        if not self.process.running:
            self.process.start()
        return self

    def stop(self):
        if self.process.running:
            self.process.thaw()
            self.process.signal(self.stop_signal)
            self.process.wait()
        self.process.kill()

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.close()


class Postgres(Server):
    stop_signal = signal.SIGINT  # SIGTERM would wait for the clients to leave.

    def __init__(self, programs=None, data=None, fsync=False):
        """`data` is a folder for databases that outlive the server."""
        self.programs = programs = programs or _postgres_folder()
        super().__init__()
        options = {"cwd": self.folder, "env": os.environ | {"LC_ALL": "C"}, **_unprivileged()}
        data = data or self.folder / "data"
        data.mkdir(parents=True, exist_ok=True)
        if "user" in options:
            for folder in (self.folder, data):
                os.chown(folder, options["user"], options["group"])
        initdb = [programs / "initdb", "-D", data, "-U", "agentops", "-A", "trust", "-E", "UTF8", "--no-sync"]
        if not (data / "PG_VERSION").exists():
            made = subprocess.run(initdb, capture_output=True, text=True, **options)
            assert made.returncode == 0, made.stderr
        config = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "max_connections": 300,
            "fsync": "on" if fsync else "off",
        }
        self.process = Process(
            [programs / "postgres", "-D", data, *(f"--{name}={value}" for name, value in config.items())],
            self.folder / "postgres.log",
            ready=self._answers,
            **options,
        )

    def _answers(self, process):
        with suppress(psycopg.OperationalError):
            return self.execute("SELECT 1")

    def url(self, database="postgres"):
        return f"postgresql://agentops@127.0.0.1:{self.port}/{database}"

    def execute(self, sql, params=(), *, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True, connect_timeout=5) as connection:
            cursor = connection.execute(sql, params or None)
            return cursor.fetchall() if cursor.description else []

    def create_database(self, template="template1"):
        name = f"agentops_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name

    def dump(self, database):
        return self._client("pg_dump", "--no-owner", self.url(database))

    def load(self, database, sql):
        self._client("psql", "--set=ON_ERROR_STOP=1", self.url(database), input=sql)

    def _client(self, name, *arguments, input=None):
        done = subprocess.run([self.programs / name, *arguments], input=input, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout


class PgBouncer(Server):
    """Transaction mode, with so few server connections that every client keeps getting another's."""

    def __init__(self):
        server = program("pgbouncer", install="pgbouncer", folders=["/usr/sbin"])
        super().__init__()
        self.folder.chmod(0o755)
        self.url = f"postgresql://agentops@127.0.0.1:{self.port}/pooled"
        self.process = Process(
            [server, self.folder / "pgbouncer.ini"],
            self.folder / "pgbouncer.log",
            ready=self._answers,
            cwd=self.folder,
            **_unprivileged(),
        )

    def in_front_of(self, postgres, database):
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\npooled = host=127.0.0.1 port={postgres.port} dbname={database} user=agentops\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        return self

    def _answers(self, process):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url, connect_timeout=5) as connection:
            return connection.execute("SELECT 1").fetchall()


class Redis(Server):
    """Keeps nothing on disk, so a restart loses its data."""

    def __init__(self):
        server = program("redis-server", install="redis-server")
        super().__init__()
        self.process = Process(
            [server, "--port", self.port, "--bind", "127.0.0.1", "--save", "", "--databases", 256],
            self.folder / "redis.log",
            ready=self._answers,
            cwd=self.folder,
        )

    def _answers(self, process):
        with suppress(redis.ConnectionError), self.client() as client:
            return client.ping()

    def url(self, database=0):
        return f"redis://127.0.0.1:{self.port}/{database}"

    def client(self, database=0):
        return redis.Redis.from_url(self.url(database))

    def create_database(self):
        return next(self._numbers)


@cache
def shared(kind):
    """The one server of its kind that this test process shares between stacks."""
    server = kind()
    atexit.register(server.close)
    return server.start()
