from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.actions.accounts.tokens import issue_token
from console.actions.accounts.users import ensure_user
from console.actions.agents.levels import set_level
from console.models import (
    Agent,
    Channel,
    Database,
    McpServer,
    Price,
    Provider,
    Quota,
    WebhookHost,
    Worker,
)
from console.queries.access import SYSTEM
from tests.harness.store import store_item

LISTS = [
    *("", "tasks/", "threads/", "approvals/", "approvals/?decided", "manual/", "workers/", "auth/user/"),
    *("mcp/", "tokens/", "memories/", "store/"),
    *(f"console/{name}/" for name in ("agent", "toolrule", "levelchange", "auditentry")),
    *(f"console/{name}/" for name in ("provider", "agentkey", "price", "quota", "degradationrule")),
    *(f"console/{name}/" for name in ("channel", "webhookhost", "delivery", "database", "schedule")),
]


def test_lists_make_as_many_queries_at_30_rows_as_at_1(client, admin, make_task, make_approval):
    def add_rows(numbers):
        for number in numbers:
            make_approval()
            make_approval(status="approved")
            make_task(status="manual")
            Worker.objects.create(name=f"worker {number}", concurrency=1)
            agent = Agent.objects.create(name=f"agent {number}")
            agent.rules.create(name="pay")
            agent.degradation_rules.create(metric="rejections", threshold=50)
            agent.keys.create(provider=Provider.objects.create(name=number), api_key="env:KEY")
            Price.objects.create(model=number, input=1, output=2)
            Channel.objects.create(name=number, url="env:URL")
            WebhookHost.objects.create(origin=f"https://{number}.test", secret="env:SECRET")
            Database.objects.create(name=number, file="a.db", tables=["a"])
            agent.schedules.create(name=number, user=admin, cron="@daily", last_task=make_task())
            set_level("L2", "A test", actor=SYSTEM, agent_name=f"agent {number}")
            Quota.objects.create(user=(user := ensure_user(f"user{number}", "viewer", actor=SYSTEM)))
            McpServer.objects.create(name=number)
            issue_token(user, actor=SYSTEM)
            store_item(user)
            user.memories.create(agent=agent, text="Likes tea.", task=make_task())

    def count(path):
        with CaptureQueriesContext(connection) as queries:
            assert client.get(f"/admin/{path}").status_code == 200
        assert not [one for one in queries if "COUNT(*)" in one["sql"] and "WHERE" not in one["sql"]]
        return len(queries)

    client.force_login(admin)
    add_rows(range(1))
    at_one_row = {path: count(path) for path in LISTS}
    add_rows(range(1, 30))
    assert {path: count(path) for path in LISTS} == at_one_row


def test_every_page_warns_until_a_worker_is_consuming(client, viewer):
    client.force_login(viewer)
    Worker.objects.create(name="lost", concurrency=1, heartbeat_at=timezone.now() - timedelta(hours=1))
    page = client.get("/admin/workers/").text
    assert "No worker is taking tasks." in page
    assert "<code>agentops worker</code>" in page  # An installed package has no manage.py.
    assert "Not answering" in page
    Worker.objects.create(name="fresh", concurrency=1)
    assert "No worker is taking tasks." not in client.get("/admin/status/").text


def test_the_home_page_puts_an_action_in_doubt_before_older_cards(client, operator, make_approval):
    older = [make_approval() for _ in range(5)]
    doubtful = make_approval(kind="in_doubt")
    client.force_login(operator)
    assert list(client.get("/admin/").context["approvals"]) == [doubtful, *older[:4]]
