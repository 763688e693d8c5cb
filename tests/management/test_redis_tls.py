"""Every client of Redis, against a real server that speaks TLS."""

import json
import subprocess

import pytest

from tests.harness import free_port, program
from tests.harness.processes import clean_env
from tests.harness.servers import Redis
from tests.harness.stack import MANAGE, SECRET_KEY

pytestmark = pytest.mark.slow

TRY_EACH_CLIENT = """
import json
from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from agentops.celery import app
from console.actions import wakeups
from console.api import health
clients = {
    "celery's producer": lambda: app.connection_for_write().ensure_connection(max_retries=0),
    "celery's consumer": lambda: app.connection_for_read().ensure_connection(max_retries=0),
    "channels": lambda: async_to_sync(get_channel_layer().group_send)("console", {"type": "test"}),
    "followers": lambda: wakeups._redis().ping(),
    "readyz": health._check_redis,
}
outcomes = {}
for name, connect in clients.items():
    try:
        connect()
        outcomes[name] = "connected"
    except Exception as error:
        outcomes[name] = str(error)
print(json.dumps(outcomes))
"""


class TlsRedis(Redis):
    """Its certificate is self-signed, for 127.0.0.1 only. The plain port is for the test to look in."""

    def start(self):
        self.certificate, key, self.tls_port = self.folder / "cert.pem", self.folder / "key.pem", free_port()
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=redis -addext subjectAltName=IP:127.0.0.1"
        command = [program("openssl", install="openssl"), *request.split()]
        subprocess.run([*command, "-keyout", key, "-out", self.certificate], check=True, capture_output=True)
        super().start()
        with self.client() as client:
            client.config_set("tls-cert-file", str(self.certificate), "tls-key-file", str(key))
            client.config_set("tls-auth-clients", "no", "tls-port", self.tls_port)
            client.execute_command("ACL", "SETUSER", "console", "on", ">a-password", "~*", "&*", "+@all")
        return self

    def tls_url(self, host="127.0.0.1", query=""):
        return f"rediss://console:a-password@{host}:{self.tls_port}/0{query}"


@pytest.fixture(scope="module")
def tls_redis():
    with TlsRedis() as server:
        yield server


def manage(redis_url, *args, **env):
    unused = "postgresql://agentops@/unused"
    env = clean_env(DATABASE_URL=unused, REDIS_URL=redis_url, SECRET_KEY=SECRET_KEY, **env)
    return subprocess.run([*MANAGE, *args], env=env, capture_output=True, text=True)


def connect(server, url, **env):
    """How each client fared, and how many commands that can carry a password the server got."""
    with server.client() as client:
        client.config_resetstat()
        done = manage(url, "shell", "--verbosity", "0", "--command", TRY_EACH_CLIENT, **env)
        counts = client.info("commandstats")
    assert done.returncode == 0, done.stderr
    sign_ins = sum(counts.get(f"cmdstat_{name}", {}).get("calls", 0) for name in ("auth", "hello"))
    return json.loads(done.stdout), sign_ins


def test_no_password_goes_to_a_server_that_nobody_vouches_for(tls_redis):
    # A graph's project may have a Celery of its own, whose variable must not replace our address.
    outcomes, sign_ins = connect(tls_redis, tls_redis.tls_url(), CELERY_BROKER_URL=tls_redis.tls_url())
    assert [name for name, outcome in outcomes.items() if "certificate verify failed" not in outcome] == []
    assert sign_ins == 0


def test_nor_to_one_whose_certificate_names_another_host(tls_redis):
    url = tls_redis.tls_url("localhost", f"?ssl_ca_certs={tls_redis.certificate}")
    outcomes, sign_ins = connect(tls_redis, url)
    assert [name for name, outcome in outcomes.items() if "Hostname mismatch" not in outcome] == []
    assert sign_ins == 0


def test_a_private_authority_can_be_named(tls_redis):
    # With Celery's spelling, which redis-py does not know.
    url = tls_redis.tls_url(query=f"?ssl_ca_certs={tls_redis.certificate}&ssl_cert_reqs=CERT_REQUIRED")
    outcomes, sign_ins = connect(tls_redis, url)
    assert set(outcomes.values()) == {"connected"}
    assert sign_ins >= len(outcomes)


@pytest.mark.parametrize(
    ("scheme", "query", "said"),
    [
        ("rediss", "ssl_cert_reqs=requird", "must be required or none"),
        ("rediss", "ssl_ca_certs=/no/such.pem", "/no/such.pem"),
        ("redis", "ssl_cert_reqs=required", "must begin with rediss://"),
    ],
)
def test_a_mistaken_option_stops_the_start(tls_redis, scheme, query, said):
    done = manage(f"{scheme}://127.0.0.1:{tls_redis.tls_port}/0?{query}", "check")
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (1, True, False)
