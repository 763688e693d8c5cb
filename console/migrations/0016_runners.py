from typing import Any

from django.db import migrations, models


def guard_versions(apps: Any, editor: Any) -> None:
    """SQLite adds or drops a column by making the table again, which loses its trigger."""
    if editor.connection.vendor == "sqlite":
        editor.execute(
            "CREATE TRIGGER IF NOT EXISTS console_version_no_update BEFORE UPDATE ON console_version "
            "BEGIN SELECT RAISE(ABORT, 'A version is never changed'); END"
        )


class Migration(migrations.Migration):
    dependencies = [
        ("console", "0015_translated_names"),
    ]

    operations = [
        migrations.RunPython(migrations.RunPython.noop, guard_versions),
        migrations.AddField(
            model_name="approval",
            name="fingerprint",
            field=models.CharField(blank=True, help_text="Of the project's code that asked.", max_length=32),
        ),
        migrations.AddField(
            model_name="task",
            name="crashes",
            field=models.PositiveSmallIntegerField(
                default=0, help_text="Of runners, with this task as the suspect."
            ),
        ),
        migrations.AddField(
            model_name="task",
            name="crashes_nearby",
            field=models.PositiveSmallIntegerField(default=0, help_text="With another task as the suspect."),
        ),
        migrations.AddField(
            model_name="task",
            name="fingerprint",
            field=models.CharField(
                blank=True, help_text="Of the project's code in its last run.", max_length=32
            ),
        ),
        migrations.AddField(
            model_name="version",
            name="fingerprint",
            field=models.CharField(
                blank=True, help_text="Of the graph's code when it was made.", max_length=32
            ),
        ),
        migrations.AddField(
            model_name="worker",
            name="graphs",
            field=models.JSONField(
                default=dict, help_text="The fingerprint of each project's graph that it can run."
            ),
        ),
        migrations.AddField(
            model_name="worker",
            name="load_errors",
            field=models.JSONField(default=dict, help_text="Why it cannot run each of the others."),
        ),
        migrations.AddField(
            model_name="worker",
            name="reload_error",
            field=models.TextField(blank=True, help_text="Why the last reload kept old code, if it did."),
        ),
        migrations.AddField(
            model_name="worker",
            name="reloads_asked",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="worker",
            name="reloads_done",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="worker",
            name="runners",
            field=models.JSONField(default=list, help_text="{project, pid, state, tasks, held_by} of each."),
        ),
        migrations.RunPython(guard_versions, migrations.RunPython.noop),
    ]
