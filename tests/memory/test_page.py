from datetime import timedelta

import pytest
from django.utils import timezone

from console.models import Memory


@pytest.fixture
def found(client, admin, requester, agent):
    client.force_login(admin)
    for text, end_user, days in (("Likes tea", "ada", 0), ("Lives in Oslo", "", 3), ("Has a cat", "bo", 40)):
        at = timezone.now() - timedelta(days=days)
        Memory.objects.create(user=requester, agent=agent, end_user=end_user, text=text, created_at=at)
    return lambda query: {
        one.text for one in client.get(f"/admin/memories/?{query}").context["cl"].result_list
    }


def test_memories_are_found_by_text_person_and_age(found, client):
    assert found("q=OSLO") == {"Lives in Oslo"}
    assert found("end_user=Ada") == found("learned=day") == {"Likes tea"}
    assert found("learned=week&user=requester") == {"Likes tea", "Lives in Oslo"}
    assert found("learned=earlier") == {"Has a cat"}
    assert len(found("q=&user=&end_user=&learned=")) == 3
    assert client.get("/admin/memories/?learned=soon").status_code == 400


def test_deleting_one_asks_first_and_quotes_it(found, client):
    assert 'data-confirm="Delete “Likes tea”?' in client.get("/admin/memories/").text
