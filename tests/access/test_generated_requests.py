"""Schemathesis makes requests from the OpenAPI schema, both ones that fit it and ones that do not."""

from itertools import pairwise

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.db import transaction
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error

from tests.access.helpers import Caller

pytestmark = pytest.mark.slow


def test_no_generated_request_breaks_the_server(admin, rows):
    headers = {"Authorization": f"Bearer {Caller(admin).token}", "Host": "testserver"}
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/", WSGIHandler())
    statuses = set()

    @settings(
        max_examples=10,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(data=st.data())
    def send(operation, data):
        case = data.draw(st.one_of([operation.as_strategy(mode) for mode in GenerationMode]))
        # A made-up id or agent gets no further than the look-up. A real task's stream would never end.
        words = operation.path.split("/")
        if not operation.path.endswith("/stream/"):
            for word, name in pairwise(words):
                if name.startswith("{") and word in rows and data.draw(st.sampled_from([True, True, False])):
                    case.path_parameters[name.strip("{}")] = str(rows[word])
        if isinstance(case.body, dict) and "agent" in case.body and data.draw(st.booleans()):
            case.body["agent"] = "clerk"
        with transaction.atomic():
            response = case.call(headers=headers)
            transaction.set_rollback(True)
        case.validate_response(response, checks=[not_a_server_error])
        statuses.add(response.status_code)

    for operation in schema.get_all_operations():
        send(operation.ok())

    assert statuses >= {200, 202, 400, 404, 409}
