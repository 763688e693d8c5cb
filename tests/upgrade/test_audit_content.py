"""What old audit entries quote is still read, and can now be erased."""

import pytest

pytestmark = pytest.mark.slow


def test_old_arguments_are_shown_until_their_task_is_erased(opened):
    api, task = opened.api("admin"), opened.facts["tasks"]["finished"]

    def entry():
        (found,) = (
            one for one in api.all("audit/", action="approval.edited") if one["data"]["task"] == task["id"]
        )
        return found

    was = entry()
    assert (was["data"]["asked"]["amount"], was["data"]["args"]["amount"]) == (5, 4)
    stored = opened.query("SELECT data FROM console_auditentry WHERE subject_type = 'approval'")
    assert "amount" not in str(stored)
    with pytest.raises(Exception, match="append-only"):
        opened.query("UPDATE console_auditentry SET actor = 'x'")

    for approval in opened.api().all("approvals/", status="pending", kind="in_doubt"):
        opened.api().decide(approval, "respond")
    done = opened.manage("erase", task["requester"], "--yes")
    assert done.returncode == 0, done.stderr
    assert entry() == was | {"data": was["data"] | {"asked": "(deleted)", "args": "(deleted)"}}
