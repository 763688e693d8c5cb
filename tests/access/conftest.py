import pytest
from django.apps import apps
from django.contrib.auth.models import User

from console.actions.accounts.users import ensure_user
from console.actions.agents.definitions import define_agent
from console.actions.agents.levels import set_level
from console.demo.shop.seed import seed_shop
from console.models import Agent, McpServer, Provider, ToolRule
from console.queries.access import SYSTEM
from tests.access.helpers import release_rows, rows_of


@pytest.fixture
def rows(db, model_server):
    """Somebody else's, and those that belong to nobody."""
    tool = Agent.objects.create(name="clerk").rules.create(name="refund")
    set_level("L2", "A test", actor=SYSTEM)
    seed_shop()
    provider = Provider.objects.create(name="a-scripted", base_url=model_server.env["OPENAI_BASE_URL"])
    return rows_of(ensure_user("somebody", "requester", actor=SYSTEM)) | {
        **release_rows(),
        "tools": tool.pk,
        "users": User.objects.get(username="somebody").pk,
        "agents": define_agent("scribe", {"prompt": "Write."}, actor=SYSTEM).agent_id,
        "mcp": McpServer.objects.create(name="records").pk,
        "trials": ToolRule.objects.first().pk,
        "providers": provider.pk,
        "schedules": tool.agent.schedules.create(
            name="off", user=User.objects.get(username="author"), input="Hello", cron="@daily", enabled=False
        ).pk,
    }


@pytest.fixture
def anonymous(db):
    return None


@pytest.fixture
def roleless(db):
    """Has all that Django's admin goes by, short of being a superuser."""
    user = User.objects.create_user("roleless", is_staff=True)
    user.user_permissions.set(apps.get_model("auth.Permission").objects.all())
    return user
