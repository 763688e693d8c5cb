"""The manual's scrape configuration and the example alert rules, in a real Prometheus."""

import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml

from tests.harness import ROOT, free_port, program, wait_for
from tests.harness.processes import Process
from tests.harness.stack import answers

pytestmark = pytest.mark.slow

ALERTS = ROOT / "examples/prometheus/alerts.yml"
CASES = Path(__file__).with_name("alerts_test.yml")


def promtool(*args, **options):
    command = [program("promtool", install="prometheus"), *args]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    return done.returncode, done.stdout + done.stderr


def test_every_alert_fires_when_it_should_and_not_otherwise():
    code, said = promtool("test", "rules", CASES)
    assert code == 0, said
    assert set(re.findall(r'alertname="(\w+)"', CASES.read_text())) == set(
        re.findall(r"alert: (\w+)", ALERTS.read_text())
    )


def test_prometheus_scrapes_as_the_manual_says(equipped, model_server, tmp_path):
    server, api = program("prometheus", install="prometheus"), equipped.api()
    (approval,) = api.pending(task := api.submit("ledger", {"prompt": model_server.script("Done.")}))
    api.decide(approval, "approve")
    api.until(task, "succeeded")

    manual = (ROOT / "docs/how-to/monitor.md").read_text()
    config = yaml.safe_load(re.search(r"```yaml\n(rule_files:.*?)```", manual, re.DOTALL)[1])
    ours = {"scheme": "http", "static_configs": [{"targets": [f"127.0.0.1:{equipped.port}"]}]}
    config["scrape_configs"][0] |= ours
    config["global"] = {"scrape_interval": "2s", "evaluation_interval": "1s"}
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    token = equipped.manage("token", "prometheus", "--role", "viewer").stdout
    (tmp_path / "agentops.token").write_text(token)
    shutil.copy(ALERTS, tmp_path)

    address = f"127.0.0.1:{free_port()}"
    prometheus = Process(
        [
            server,
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={address}",
        ],
        tmp_path / "prometheus.log",
        ready=lambda process: answers(f"http://{address}/-/ready"),
        cwd=tmp_path,
    )

    def ask(path, **params):
        return httpx.get(f"http://{address}/api/v1/{path}", params=params, trust_env=False).json()["data"]

    try:
        prometheus.start()
        succeeded = 'agentops_tasks_ended_total{agent="ledger", outcome="succeeded"} > 0'
        wait_for(lambda: ask("query", query=succeeded)["result"], what="the task to be counted")
        assert [each["value"][1] for each in ask("query", query="agentops_level")["result"]] == ["3"]
        wait_for(
            lambda: (
                {(rule["health"], rule["state"]) for rule in ask("rules")["groups"][0]["rules"]}
                == {("ok", "inactive")}
            ),
            what="every rule to be evaluated, and quiet",
        )
    finally:
        prometheus.kill()

    served = httpx.get(
        f"{equipped.url}/metrics", headers={"Authorization": f"Bearer {token.strip()}"}, trust_env=False
    )
    assert promtool("check", "metrics", input=served.raise_for_status().text) == (0, "")
