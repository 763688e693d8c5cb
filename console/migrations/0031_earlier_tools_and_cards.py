from typing import Any

from django.db import migrations
from django.db.models import Exists, OuterRef, Q

_ROUTINE = {
    "unclassed": "Nobody has classed {} yet, so it counts as risky.",
    "risky": "{} is classed as risky, so it always asks.",
}


def mark_discovered(apps: Any, schema_editor: Any) -> None:
    """A rule that no call can have made came from the code, so it leaves the lists if the code lacks it now."""
    calls = apps.get_model("console", "Call").objects.filter(
        name=OuterRef("name"), task__agent=OuterRef("agent")
    )
    rules = apps.get_model("console", "ToolRule").objects.filter(presence="", via="")
    discovered = rules.filter(Q(kind="node") | ~Q(schema={})).filter(
        Q(agent__source="defined") | ~Exists(calls)
    )
    discovered.update(presence="found")


def code_routine_causes(apps: Any, schema_editor: Any) -> None:
    """So that a card that waits during the upgrade offers to remember its decision."""
    pending = apps.get_model("console", "Approval").objects.filter(status="pending", cause__isnull=True)
    for pk, tool, reason in pending.values_list("pk", "tool", "reason"):
        for code, sentence in _ROUTINE.items():
            if reason == sentence.format(tool):
                pending.filter(pk=pk).update(cause=[{"code": code, "params": {"tool": tool}}])


class Migration(migrations.Migration):
    dependencies = [
        ("console", "0030_tool_rule_bounds"),
    ]

    operations = [
        migrations.RunPython(mark_discovered, migrations.RunPython.noop),
        migrations.RunPython(code_routine_causes, migrations.RunPython.noop),
    ]
