import re
import subprocess

import httpx
import pytest

from tests.harness import free_port, wait_for
from tests.harness.api import Api
from tests.harness.processes import Process, clean_env
from tests.harness.stack import answers

# With a cold cache, every dependency is downloaded.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def sign_in(client, username, password):
    client.get("/admin/login/")
    form = {"username": username, "password": password, "csrfmiddlewaretoken": client.cookies["csrftoken"]}
    return client.post("/admin/login/?next=/admin/", data=form)


@pytest.mark.parametrize("installed", ["from_wheel", "from_git"])
def test_an_install_runs_the_demo_with_working_pages(installed, request, tmp_path):
    agentops = request.getfixturevalue(installed) / "agentops"
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    options = {"cwd": tmp_path, "env": clean_env(PYTHONPATH=None)}
    command = [agentops, "up", "--demo", "--port", port]
    with (
        Process(command, tmp_path / "up.log", ready=lambda _: answers(f"{url}/readyz"), **options) as up,
        httpx.Client(base_url=url, follow_redirects=True, trust_env=False, timeout=30) as client,
    ):
        password = wait_for(lambda: re.search(r"(?i)password:? +(\S+)", up.log()), what="the password")[1]
        home = sign_in(client, "admin", password)
        assert home.url.path == "/admin/"
        assert "stand-in" in home.text

        made = subprocess.run([agentops, "token", "me", "--role", "operator"], capture_output=True, **options)
        with Api(url, made.stdout.decode().strip()) as api:
            task = api.until(api.submit("support", "Where is order 1002?"), "succeeded")
        assert "delivered" in task["answer"]

        paths = {*re.findall(r'href="(/admin/[^"#?]*)"', home.text), f"/admin/tasks/{task['id']}/"}
        pages = [client.get(path) for path in paths - {"/admin/logout/"}]
        assets = {path for page in pages for path in re.findall(r'"(/static/[^"]+)"', page.text)}
        assert len(pages) > 5
        assert {"console", "unfold"} <= {path.split("/")[2] for path in assets}
        assert [each.url for each in [*pages, *map(client.get, assets)] if each.status_code != 200] == []

        up.terminate()
        assert up.wait() == 0
    assert (tmp_path / ".agentops" / "db.sqlite3").exists()
