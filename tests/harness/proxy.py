"""nginx, configured by the example in the manual."""

from contextlib import contextmanager

from tests.harness import ROOT, free_port
from tests.harness.processes import Process
from tests.harness.servers import nginx_program
from tests.harness.stack import answers


@contextmanager
def behind_nginx(stack, folder):
    """Gives the proxy's address."""
    host = f"127.0.0.1:{free_port()}"
    manual = (ROOT / "docs/how-to/deploy.md").read_text().split("```nginx")[1].split("```")[0]
    site = manual.replace("443 ssl", host).replace("http://127.0.0.1:8000", stack.url)
    paths = " ".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {paths} {site} }}"
    )
    command = [nginx_program(), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with Process(command, folder / "nginx.log", ready=lambda _: answers(f"http://{host}/healthz")):
        yield f"http://{host}"
