from django.core.management import call_command
from jsonschema import Draft202012Validator

from console.actions.agents.levels import set_level


def test_the_schema_is_valid_and_made_without_warnings(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    assert "text/event-stream" in (tmp_path / "schema.yaml").read_text()


def test_real_answers_and_refusals_fit_the_schema(api, operator, task, approval):
    set_level("L2", "Drill", actor=operator)
    document = api.get("schema/").json()
    ids = {"tasks": task.pk, "approvals": approval.pk, "tokens": 0}
    bodies = [None, {"decision": "approve"}, {"agent": "clerk", "input": "Hello"}]
    seen = set()

    for path, methods in document["paths"].items():
        route = path.removeprefix("/api/v1/")
        url = route.format(id=ids.get(route.split("/")[0]), call=approval.call_id, other=task.pk, digest=0)
        for method, operation in methods.items():
            for body in [None] if method == "get" else bodies:
                response = api.send(method.upper(), url, body)
                content = operation["responses"][str(response.status_code)]["content"]
                schema = content[response["Content-Type"]]["schema"]
                if not response.streaming and "yaml" not in response["Content-Type"]:
                    Draft202012Validator(document | schema).validate(response.json())
                seen.add(response.status_code)

    assert seen == {200, 202, 400, 403, 404, 409}
