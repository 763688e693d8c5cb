"""docker-compose.yml without a Docker engine: its own commands, run as processes."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
import yaml
from redis import AuthenticationError, Redis

from tests.harness import GRAPHS, ROOT, free_port, program, wait_for
from tests.harness.api import Api
from tests.harness.model import call
from tests.harness.processes import Process, clean_env
from tests.harness.stack import SECRET_KEY, answers

pytestmark = pytest.mark.slow

FILE = ROOT / "docker-compose.yml"
SECRETS = {"SECRET_KEY": SECRET_KEY, "POSTGRES_PASSWORD": "p@ss/word#1"}


def services(**dotenv):
    def fill(found):
        name, operator, text = found.groups()
        if operator == "+":
            return text if name in dotenv else '""'
        return dotenv[name] if operator == "?" else dotenv.get(name, text)

    innermost = re.compile(r"\$\{(\w+):([-?+])([^{}]*)\}")
    return yaml.safe_load(innermost.sub(fill, innermost.sub(fill, FILE.read_text())))["services"]


@pytest.fixture
def compose_config(tmp_path):
    for command in (["docker-compose"], ["docker", "compose"]):
        if (
            shutil.which(command[0])
            and not subprocess.run([*command, "version"], capture_output=True).returncode
        ):
            command += ["--file", shutil.copy(FILE, tmp_path), "config", "--format", "json"]
            return lambda c=command, **env: subprocess.run(
                c, env=clean_env(**env), capture_output=True, text=True
            )
    pytest.skip("Docker Compose is not installed. This test needs no Docker engine, only docker-compose.")


def test_compose_accepts_the_file_and_insists_on_each_secret(compose_config):
    config = json.loads(compose_config(**SECRETS).stdout)["services"]
    assert [port["host_ip"] for each in config.values() for port in each.get("ports", [])] == ["127.0.0.1"]
    for name in SECRETS:
        refused = compose_config(**SECRETS | {name: None})
        assert refused.returncode
        assert f"Set {name}" in refused.stderr


def test_any_variable_of_the_dotenv_file_reaches_a_worker(compose_config, tmp_path):
    (tmp_path / ".env").write_text("ON_CALL_URL=json://pager\nOPENAI_MODEL=small\nREDIS_URL=redis://other")
    given = json.loads(compose_config(**SECRETS).stdout)["services"]["worker"]["environment"]
    assert (given["ON_CALL_URL"], given["OPENAI_MODEL"]) == ("json://pager", "small")
    assert given["REDIS_URL"] == "redis://redis:6379/0"


def test_the_image_is_built_for_the_projects_that_the_console_runs(compose_config, tmp_path):
    several = "/graphs/a:/graphs/b"
    for env, expected in [
        ({}, ""),
        ({"GRAPHS_DIR": "./ours"}, "/graphs/langgraph.json"),
        ({"GRAPHS_DIR": "./ours", "GRAPH_PROJECTS": several}, several),
    ]:
        worker = json.loads(compose_config(**SECRETS, **env).stdout)["services"]["worker"]
        assert (
            worker["build"]["args"]["AGENTOPS_GRAPHS"] == worker["environment"]["AGENTOPS_GRAPHS"] == expected
        )
    assert worker["build"]["additional_contexts"] == {"graphs": str(tmp_path / "ours")}


def test_compose_and_the_image_agree_on_the_prefix_and_the_mount():
    worker, dockerfile = services(**SECRETS)["worker"], (ROOT / "Dockerfile").read_text()
    assert f'AGENTOPS_RUNNER_PREFIX="{worker["environment"]["AGENTOPS_RUNNER_PREFIX"]}"' in dockerfile
    assert f"/graphs {worker['volumes'][0].split(':')[1]} " in dockerfile


def test_the_password_has_only_names_that_graphs_are_not_given(compose_config, tmp_path):
    (tmp_path / ".env").write_text("POSTGRES_PASSWORD=open-sesame")
    given = json.loads(compose_config(SECRET_KEY=SECRET_KEY).stdout)["services"]["worker"]["environment"]
    holders = {name for name, value in given.items() if "open-sesame" in (value or "")}
    assert holders == {"PGPASSWORD", "AGENTOPS_REDIS_PASSWORD"}


@pytest.fixture
def redis(tmp_path):
    """The port of a Redis that was started, and found healthy, by the file's own commands."""
    defined, port = services(**SECRETS)["redis"], free_port()
    server, *options = defined["command"]
    command = [program(server, install="redis-server"), *options, "--bind", "127.0.0.1", "--port", port]
    client, *check = defined["healthcheck"]["test"][1:]

    def healthy(_):
        env = clean_env(**defined["environment"])
        return not subprocess.run([client, "-p", str(port), *check], env=env, capture_output=True).returncode

    with Process(command, tmp_path / "redis.log", ready=healthy, cwd=tmp_path):
        yield port


def test_redis_serves_nobody_without_the_password(redis):
    with Redis("127.0.0.1", redis) as client, pytest.raises(AuthenticationError):
        client.ping()


def test_a_worker_has_time_to_drain():
    worker = services(**SECRETS)["worker"]
    grace = int(worker["stop_grace_period"].removesuffix("s"))
    assert grace > int(worker["environment"]["AGENTOPS_DRAIN_SECONDS"])


def test_its_commands_and_health_checks_run_a_task_through_an_approval(tmp_path, postgres, redis, model):
    defined = services(**SECRETS, GRAPHS_DIR=str(GRAPHS.parent))
    database, port = postgres.create_database(), free_port()
    local = {
        "@postgres:5432/agentops": f"@127.0.0.1:{postgres.port}/{database}",
        "redis://redis:6379/0": f"redis://127.0.0.1:{redis}/0",
        defined["worker"]["environment"]["AGENTOPS_RUNNER_PREFIX"]: "",  # Its account is only in the image.
        "/graphs": str(GRAPHS.parent),
        "0.0.0.0": "127.0.0.1",
        "8000": str(port),
    }
    programs = {"agentops": [sys.executable, ROOT / "manage.py"], "python": [sys.executable]}

    def here(text):
        return re.sub("|".join(map(re.escape, local)), lambda found: local[found[0]], text)

    def prepared(service, command):
        given = defined[service]["environment"]
        env = {name: model.env.get(name) if value is None else here(value) for name, value in given.items()}
        return [*programs[command[0]], *map(here, command[1:])], {"env": clean_env(**env), "cwd": tmp_path}

    def run(service, command):
        command, options = prepared(service, command)
        return subprocess.run(command, capture_output=True, text=True, **options)

    def healthy(service):
        return run(service, defined[service]["healthcheck"]["test"][1:]).returncode == 0

    migrated = run("migrate", defined["migrate"]["command"])
    assert migrated.returncode == 0, migrated.stderr
    assert not healthy("web")
    assert not healthy("worker")

    with ExitStack() as running:
        processes = []
        for number, service in enumerate(["web", *["worker"] * defined["worker"]["deploy"]["replicas"]]):
            command, options = prepared(service, defined[service]["command"])
            processes.append(
                running.enter_context(Process(command, tmp_path / f"{service}-{number}.log", **options))
            )
        token = run("web", ["agentops", "token", "me", "--role", "operator"]).stdout.strip()
        url = f"http://127.0.0.1:{port}"
        wait_for(lambda: answers(f"{url}/readyz"), what="the web process")
        workers = "SELECT count(*) FROM console_worker"
        wait_for(lambda: postgres.execute(workers, database=database) == [(2,)], what="two workers")
        assert healthy("web")
        assert healthy("worker")

        api = running.enter_context(Api(url, token))
        mounted = json.loads(GRAPHS.read_text())["graphs"]
        assert set(mounted) <= {
            name for (name,) in postgres.execute("SELECT name FROM console_agent", database=database)
        }
        (tmp_path / "agents.yaml").write_text("agents: {support: {tools: {refund: risky}}}")
        assert run("web", ["agentops", "apply", "agents.yaml"]).returncode == 0
        postgres.execute(
            "INSERT INTO console_order VALUES (7, 'Kettle', 80, 'paid', now())", database=database
        )
        task = api.submit(
            "support", model.script("refund", call("refund", order_id=7, amount=5, reason="Late"), "Done.")
        )
        api.decide(api.pending(task)[0], "approve")
        assert api.until(task, "succeeded")["answer"] == "Done."
        assert postgres.execute("SELECT amount FROM console_refund", database=database) == [(5,)]

        # Tasks run without Redis too, so only this shows that its password was accepted.
        with Redis("127.0.0.1", redis, password=SECRETS["POSTGRES_PASSWORD"]) as client:
            assert client.info("commandstats")["cmdstat_brpop"]["calls"]
            assert not {"errorstat_NOAUTH", "errorstat_WRONGPASS"} & client.info("errorstats").keys()

        for process in processes:
            process.terminate()
        assert [process.wait() for process in processes[1:]] == [0, 0]
