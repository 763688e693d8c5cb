"""Rules and groups, changed through the pages, the API and `apply`."""

import re

import pytest
from django.contrib.auth.models import Group

from console.actions.accounts.groups import save_group
from console.actions.approvals.argument_rules import set_rules
from console.config.apply import apply_config
from console.config.schema import config_file
from console.errors import Invalid
from console.models import AuditEntry
from console.policy.schemas import validation_error
from console.queries.access import SYSTEM
from console.queries.argument_rules import rules_of
from console.queries.people import member_names
from tests.harness.caller import Caller, refusal

SMALL = {"when": "amount <= 50", "effect": "run"}
LARGE = {"when": "amount > 1000", "effect": "ask", "approvals": 2, "group": "finance"}
FILE = """
groups: {finance: [operator, admin]}
agents:
  desk:
    tools:
      refund:
        rules:
          - {when: amount <= 50, effect: Run}
          - {when: amount > 1000, approvals: 2, group: finance, not_requester: true, expiry: 600}
"""


def apply(text):
    return apply_config(config_file.parse(text.encode()), actor=SYSTEM)


def test_a_file_sets_rules_and_groups_that_the_gate_then_uses(desk, admin):
    assert (len(apply(FILE).changes), apply(FILE).changes) == (3, [])
    assert desk.call(amount=5).status == "started"
    approval = desk.approval(amount=5000)
    assert (approval.needed, approval.groups, approval.barred) == (2, ["finance"], ["operator"])

    apply("agents: {desk: {tools: {refund: {timeout: 5}}}}")
    assert len(rules_of(desk.tool)) == 2
    with pytest.raises(Invalid, match=f"groups.finance: Approval #{approval.pk} waits"):
        apply("{groups: {finance: remove}, agents: {desk: {tools: {refund: {rules: []}}}}}")
    assert len(rules_of(desk.tool)) == 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("amount <= 50", "amout <= 50", r"refund\.rules\.0\.when: There is no argument “amout”"),
        ("amount <= 50", "amount\u00a0<= 50", r"rules\.0\.when: It holds a no-break space"),
        ("group: finance", "group: finanse", r"rules\.1\.group: There is no group “finanse”.*: finance"),
        ("expiry: 600", "escalate_after: 60", r"rules\.1\.escalate_to: An escalation needs both"),
        ("[operator, admin]", "[nobody]", r"groups\.finance: There is no user “nobody”"),
        ("{finance: [", "{Admin: [", "is a role"),
    ],
)
def test_a_fault_in_a_file_is_named_and_changes_nothing(desk, admin, old, new, cause):
    with pytest.raises(Invalid, match=cause):
        apply(FILE.replace(old, new))
    assert (rules_of(desk.tool), Group.objects.filter(name="finance").exists()) == ([], False)


def test_the_api_previews_rules_on_recent_calls_and_saves_only_when_told(desk, admin):
    api, path = Caller(admin), f"tools/{desk.tool.pk}/rules/"
    for amount in (5, 500, 5000, "lots"):
        desk.call(amount=amount)
    assert api.put("groups/", {"name": "finance", "members": ["admin"]}).json()["members"] == ["admin"]

    found = api.post(f"{path}preview/", {"rules": [SMALL, LARGE]}).json()
    after = {one["args"]["amount"]: (one["after"]["effect"], one["changed"]) for one in found["calls"]}
    assert after == {5: ("run", True), 500: ("ask", False), 5000: ("ask", True), "lots": ("ask", True)}
    assert "cannot be evaluated" in found["calls"][0]["after"]["why"]
    assert found["warnings"] == ["Rule 2: It needs 2 approvals. 1 person in “finance” may decide."]
    assert api.get(path).json() == {"rules": []}

    saved = api.put(path, {"rules": [SMALL, LARGE]}).json()
    assert api.put(path, saved).json() == saved == api.get(path).json()
    assert desk.approval(amount=6000).needed == 2
    assert AuditEntry.objects.filter(action="toolrule.changed").count() == 1


@pytest.mark.parametrize(
    ("rule", "field"),
    [
        ({"effect": "allow"}, "rules.1.effect"),
        ({"effect": "ask", "people": 2}, "rules.1.people"),
        ({"effect": "ask", "approvals": 0}, "rules.1.approvals"),
        ({"effect": "ask", "expiry": 2**40}, "rules.1.expiry"),
        ({"effect": "run", "when": "__import__('os')"}, "rules.1.when"),
        ({"effect": "ask", "group": "a\0"}, "rules.1.group"),
        ("run", "rules.1"),
    ],
)
def test_the_api_names_the_rule_at_fault(desk, admin, rule, field):
    response = Caller(admin).put(f"tools/{desk.tool.pk}/rules/", {"rules": [SMALL, rule]})
    assert refusal(response)
    assert (response.json()["field"], rules_of(desk.tool)) == (field, [])


def test_the_editor_saves_only_what_was_previewed_and_not_over_anothers_change(client, desk, admin):
    def send(do, page, when):
        hidden = dict(re.findall(r'name="(seen|previewed)" value="(\w*)"', page.text))
        return client.post(url, {"do": do, "count": 1, "when-0": when, "effect-0": "run", **hidden})

    client.force_login(admin)
    url = f"/admin/console/toolrule/{desk.tool.pk}/rules/"
    previewed = send("preview", client.get(url), "amount < 5")
    altered = send("save", previewed, "amount < 500")
    assert ("Not saved yet" in altered.text, rules_of(desk.tool)) == (True, [])

    set_rules(desk.tool, [SMALL], actor=SYSTEM)
    late = send("save", altered, "amount < 500")
    assert "Someone has changed these rules" in late.text
    assert 'value="amount &lt; 500"' in late.text
    assert [rule["when"] for rule in rules_of(desk.tool)] == [SMALL["when"]]


def test_an_admin_keeps_a_groups_members_and_cannot_remove_one_in_use(client, desk, admin):
    client.force_login(admin)
    assert "is a role" in client.post("/admin/auth/group/add/", {"name": "Operator"}).text
    client.post("/admin/auth/group/add/", {"name": "finance", "members": ["operator"]})
    group = Group.objects.get(name="finance")
    url = f"/admin/auth/group/{group.pk}/"
    assert 'value="operator"' in client.get(f"{url}change/").text
    client.post(f"{url}change/", {"name": "other", "members": ["admin"]})
    assert member_names(Group.objects.get(name="finance")) == ["admin"]

    set_rules(desk.tool, [LARGE], actor=SYSTEM)
    assert "is still used by" in client.post(f"{url}delete/", {"post": "yes"}).text
    set_rules(desk.tool, [], actor=SYSTEM)
    assert client.post(f"{url}delete/", {"post": "yes"}).status_code == 302
    assert not Group.objects.filter(name="finance").exists()


def test_a_roles_group_is_out_of_the_forms_reach(client, admin):
    client.force_login(admin)
    role = Group.objects.get(name="admin")
    client.post(f"/admin/auth/group/{role.pk}/delete/", {"post": "yes"})
    with pytest.raises(Invalid, match="is a role"):
        save_group(" admin ", [], actor=admin)
    assert member_names(role) == ["admin"]


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        (
            {"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "integer"}]},
            "“[0]” must be a whole number",
        ),
        ({"items": [{"type": "integer"}]}, "cannot be used"),
        ({"items": {"pattern": r"\p{L}"}}, "cannot be used"),
    ],
)
def test_a_servers_schema_in_another_dialect_gives_a_sentence(schema, problem):
    assert problem in validation_error(["a"], schema)
