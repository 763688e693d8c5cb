import pytest

from console import vault
from console.models import Channel, WebhookHost
from tests.notifications.helpers import SECRET


@pytest.fixture
def channel(db, receiver):
    return Channel.objects.create(name="ops", url=vault.encrypt(f"json://{receiver.host}/chat"))


@pytest.fixture
def host(db, receiver):
    return WebhookHost.objects.create(origin=receiver.url, secret=vault.encrypt(SECRET))
