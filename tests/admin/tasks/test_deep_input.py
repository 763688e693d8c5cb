import pytest
from django.urls import reverse

from console.models import Agent, Task
from console.policy.limits import JSON_DEPTH


@pytest.mark.parametrize(("levels", "status"), [(JSON_DEPTH, 200), (JSON_DEPTH + 1, 400)])
def test_a_forms_json_has_the_same_limit_on_nesting_as_the_api(client, operator, levels, status):
    Agent.objects.create(name="sorter", input_schema={"type": "object", "properties": {"data": {}}})
    client.force_login(operator)
    text = '{"data": ' + "[" * (levels - 1) + "]" * (levels - 1) + "}"
    answer = client.post(reverse("admin:submit"), {"agent": "sorter", "input": text})
    assert (answer.status_code, Task.objects.exists()) == (status, status == 200)
    assert ("nested deeper" in answer.text) == (status == 400)
