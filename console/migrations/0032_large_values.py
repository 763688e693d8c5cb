from typing import Any

import django.db.models.deletion
import zstandard
from django.db import migrations, models
from django.db.migrations.exceptions import IrreversibleError


def compress_files(apps: Any, schema_editor: Any) -> None:
    attachments = apps.get_model("console", "Attachment").objects
    for digest in list(attachments.values_list("pk", flat=True)):
        text = attachments.values_list("base64_text", flat=True).get(pk=digest)
        attachments.filter(pk=digest).update(compressed=zstandard.compress(text.encode()))


def require_nothing_to_lose(apps: Any, schema_editor: Any) -> None:
    if any(apps.get_model("console", name).objects.exists() for name in ("Attachment", "OutputMessage")):
        raise IrreversibleError("Files, large values or long histories are stored. Restore a backup instead.")


class Migration(migrations.Migration):
    dependencies = [("console", "0031_earlier_tools_and_cards")]

    operations = [
        migrations.AddField(
            model_name="attachment",
            name="compressed",
            field=models.BinaryField(default=b"", help_text="Its content, in Zstandard."),
            preserve_default=False,
        ),
        migrations.RunPython(compress_files, migrations.RunPython.noop),
        migrations.RemoveField(model_name="attachment", name="base64_text"),
        migrations.AddField(
            model_name="attachment",
            name="kind",
            field=models.CharField(
                choices=[("file", "File"), ("value", "Value")], default="file", max_length=5
            ),
        ),
        migrations.AddField(
            model_name="attachment",
            name="masked",
            field=models.BinaryField(
                help_text="Likewise, with the console's secrets hidden, if it has any.", null=True
            ),
        ),
        migrations.AddField(
            model_name="attachmentlink",
            name="state_only",
            field=models.BooleanField(default=False, help_text="It goes with the thread's checkpoints."),
        ),
        migrations.AlterField(
            model_name="attachment",
            name="digest",
            field=models.CharField(
                help_text="SHA-256 of its content.", max_length=64, primary_key=True, serialize=False
            ),
        ),
        migrations.CreateModel(
            name="OutputMessage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("digest", models.CharField(max_length=32)),
                ("text", models.TextField(help_text="JSON. As text, keys keep their order.")),
                (
                    "thread",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="console.thread",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("thread", "number"), name="output_messages_in_order")
                ],
            },
        ),
        migrations.RunPython(migrations.RunPython.noop, require_nothing_to_lose),
    ]
