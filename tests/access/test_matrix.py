import re

import pytest
from django.urls import URLResolver, get_resolver
from websockets.exceptions import InvalidStatus

from console.live.routing import application
from tests.access.helpers import Caller, address, admitted, rows_of
from tests.access.matrix import MATRIX
from tests.access.rules import ANY_ROLE, PUBLIC
from tests.harness.live_clients import open_socket

pytestmark = pytest.mark.slow

HTTP = [rule for rule in MATRIX if rule.method != "SOCKET"]
SOCKETS = [rule for rule in MATRIX if rule.method == "SOCKET"]
AUDITED_DOWNLOADS = ("api/v1/audit/export/", "api/v1/tasks/export/")


@pytest.fixture(autouse=True)
def _no_probes(monkeypatch):
    """/readyz reads from a thread, which would contend with the test's transaction for SQLite's tables."""
    monkeypatch.setattr("console.api.health._PROBES", {})


def walk(patterns, prefix=""):
    for entry in patterns:
        route = prefix + re.sub(r"\(\?P(<\w+>)[^)]*\)", r"\1", str(entry.pattern)).strip("^$")
        yield from walk(entry.url_patterns, route) if isinstance(entry, URLResolver) else [route]


def test_every_route_has_a_line_in_the_matrix_and_every_line_a_route():
    routers = application.application_mapping
    http = {route for route in walk(get_resolver().url_patterns) if not route.startswith("langgraph/")}

    assert sorted(http ^ {rule.route for rule in HTTP}) == [], "Mend tests/access/matrix.py."
    assert set(walk(routers["websocket"].routes)) - {""} == {rule.route for rule in SOCKETS}


@pytest.mark.parametrize("role", sorted(PUBLIC))
def test_a_role_may_use_just_its_routes_and_no_get_or_refusal_changes_anything(request, role, rows):
    caller = Caller(request.getfixturevalue(role))
    cases = [(rule, rows, rule.who) for rule in HTTP]
    own = rows_of(caller.user) if role in ANY_ROLE else {}
    if own:
        cases += [(rule, own, rule.own) for rule in HTTP if any(f"/{word}/<" in rule.route for word in own)]

    faults, named = [], {f"<{word}>": str(row) for word, row in (rows | own).items()}
    for rule, ids, allowed in cases:
        data = {key: named.get(str(value), value) for key, value in rule.data.items()}
        response = caller.send(rule.method, address(rule.route, ids), data)
        said = f"{rule} on {'another' if ids is rows else 'its own'} row answered {response.status_code}"
        if admitted(response) != (role in allowed):
            faults.append(f"{said}, but should {'admit' if role in allowed else 'refuse'} {role}")
        writes = response.writes
        if rule.route in AUDITED_DOWNLOADS and admitted(response):
            assert [sql.partition(" (")[0] for sql in writes] == ['INSERT INTO "console_auditentry"'], said
        elif writes and (rule.method == "GET" or not admitted(response)):
            faults.append(f"{said}, and ran {writes[0][:100]}")
    assert not faults, "\n".join(faults)


def test_a_method_that_has_no_line_is_refused_or_only_reads(admin, rows):
    caller, declared = Caller(admin), {(rule.method, rule.route) for rule in HTTP}
    ours = {
        rule.route for rule in HTTP if "object_id" not in rule.route
    }  # The others treat all but POST as GET.
    form = {"decision": "approve", "do": "cancel", "level": "L1", "reason": "Why not"}

    for route in sorted(ours):
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE") if "api/" in route else ("GET", "POST"):
            if (method, route) not in declared:
                response = caller.send(method, address(route, rows), form)
                assert not response.writes, (method, route)
                is_a_page = ("GET", route) in declared and "api/" not in route
                assert is_a_page or not admitted(response), f"{method} /{route} needs a line in matrix.py"


def test_a_token_opens_no_page(admin, rows):
    assert not admitted(Caller(admin).send("GET", "/admin/", session=False))


def test_every_change_by_a_session_needs_its_csrf_token_and_our_origin(admin, rows):
    caller, token = Caller(admin, enforce_csrf_checks=True), "a" * 32
    caller.cookies["csrftoken"] = token

    for rule in HTTP:
        if rule.method != "GET":
            for headers in ({}, {"X-CSRFToken": token, "Origin": "http://testserver:81"}):
                response = caller.send(rule.method, address(rule.route, rows), session=True, **headers)
                assert (response.status_code, response.writes) == (403, []), rule
                assert "CSRF" in response.text, rule
    own = {"X-CSRFToken": token, "Origin": "http://testserver"}
    assert caller.send("POST", "/admin/tokens/create/", **own).writes


def test_a_role_may_open_just_its_sockets(embedded):
    def opens(rule, task, role):
        path = address(rule.route, {"tasks": task["id"]}).removeprefix("/ws/")
        try:
            with open_socket(embedded, path, token=embedded.tokens.get(role)):
                return True
        except InvalidStatus as refusal:
            assert refusal.response.status_code in (403, 404)  # noqa: PT017
            return False

    embedded.api().set_level("L1", "agent")
    tasks = {role: embedded.api(role).submit("agent", "Hello") for role in ("requester", "operator")}

    for rule in SOCKETS:
        assert {role for role in PUBLIC if opens(rule, tasks["operator"], role)} == rule.who, rule
        assert opens(rule, tasks["requester"], "requester") == ("requester" in rule.own), rule
    for task in tasks.values():
        embedded.api().post(f"tasks/{task['id']}/cancel/")
