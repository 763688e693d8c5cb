"""Lowers the settings that were accepted before they had a limit, and that no date or column can hold."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

COUNT, YEAR = 2**31 - 1, 366 * 86_400
LIMITS = {
    "Agent": {
        **dict.fromkeys(["approval_expiry", "model_cache_seconds", "budget_seconds"], YEAR),
        **dict.fromkeys(["budget_model_calls", "budget_tokens", "budget_steps"], COUNT),
    },
    "ToolRule": {"cache_seconds": YEAR, "max_calls": COUNT},
    "Provider": dict.fromkeys(["requests_per_minute", "tokens_per_minute", "concurrent_calls"], COUNT),
    "Quota": dict.fromkeys(["daily_tasks", "submissions_per_minute"], COUNT),
    "DegradationRule": {"min_samples": COUNT},
}


def lower_settings(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for model, limits in LIMITS.items():
        rows = apps.get_model("console", model).objects
        for column, limit in limits.items():
            rows.filter(**{f"{column}__gt": limit}).update(**{column: limit})


class Migration(migrations.Migration):
    dependencies = [("console", "0028_archived_agents_and_bounds")]
    operations = [migrations.RunPython(lower_settings, migrations.RunPython.noop)]
