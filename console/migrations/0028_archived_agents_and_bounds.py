import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("console", "0027_tool_hints"),
    ]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="archived",
            field=models.BooleanField(default=False, help_text="It takes no new tasks. Its history stays."),
        ),
        migrations.AddField(
            model_name="mcpprobe",
            name="refused",
            field=models.BooleanField(default=False, help_text="The server answered, and refused the token."),
        ),
        migrations.AddField(
            model_name="schedule",
            name="last_cause",
            field=models.JSONField(blank=True, default=list, editable=False),
        ),
        migrations.AlterField(
            model_name="agent",
            name="approval_expiry",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Seconds until an undecided approval is rejected. Left empty: never.",
                null=True,
                validators=[
                    django.core.validators.MaxValueValidator(
                        31622400, "Give at most %(limit_value)s seconds, which is a year."
                    )
                ],
                verbose_name="approval expiry",
            ),
        ),
        migrations.AlterField(
            model_name="agent",
            name="budget_model_calls",
            field=models.PositiveIntegerField(
                blank=True,
                null=True,
                validators=[django.core.validators.MaxValueValidator(2147483647)],
                verbose_name="model calls",
            ),
        ),
        migrations.AlterField(
            model_name="agent",
            name="budget_seconds",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Seconds on a worker. Waiting for people is not counted.",
                null=True,
                validators=[
                    django.core.validators.MaxValueValidator(
                        31622400, "Give at most %(limit_value)s seconds, which is a year."
                    )
                ],
                verbose_name="running time",
            ),
        ),
        migrations.AlterField(
            model_name="agent",
            name="budget_steps",
            field=models.PositiveIntegerField(
                blank=True,
                null=True,
                validators=[django.core.validators.MaxValueValidator(2147483647)],
                verbose_name="steps",
            ),
        ),
        migrations.AlterField(
            model_name="agent",
            name="budget_tokens",
            field=models.PositiveIntegerField(
                blank=True,
                null=True,
                validators=[django.core.validators.MaxValueValidator(2147483647)],
                verbose_name="tokens",
            ),
        ),
        migrations.AlterField(
            model_name="agent",
            name="model_cache_seconds",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Reuse the reply to the same user's exact same prompt. Left empty: never.",
                null=True,
                validators=[
                    django.core.validators.MaxValueValidator(
                        31622400, "Give at most %(limit_value)s seconds, which is a year."
                    )
                ],
                verbose_name="model cache seconds",
            ),
        ),
        migrations.AlterField(
            model_name="degradationrule",
            name="min_samples",
            field=models.PositiveIntegerField(
                default=10,
                help_text="A rate of fewer is not judged.",
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(2147483647),
                ],
                verbose_name="fewest samples",
            ),
        ),
        migrations.AlterField(
            model_name="provider",
            name="concurrent_calls",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Across all workers. Left empty: no limit.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(2147483647),
                ],
                verbose_name="concurrent calls",
            ),
        ),
        migrations.AlterField(
            model_name="provider",
            name="requests_per_minute",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Across all workers. Left empty: no limit.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(2147483647),
                ],
                verbose_name="requests per minute",
            ),
        ),
        migrations.AlterField(
            model_name="provider",
            name="tokens_per_minute",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Across all workers. Left empty: no limit.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(2147483647),
                ],
                verbose_name="tokens per minute",
            ),
        ),
        migrations.AlterField(
            model_name="quota",
            name="daily_tasks",
            field=models.PositiveIntegerField(
                blank=True,
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(2147483647),
                ],
                verbose_name="tasks a day",
            ),
        ),
        migrations.AlterField(
            model_name="quota",
            name="submissions_per_minute",
            field=models.PositiveIntegerField(
                default=600,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(2147483647),
                ],
                verbose_name="submissions per minute",
            ),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(
                condition=models.Q(("subject_type", "schedule")),
                fields=["subject_id", "id"],
                name="audit_entries_of_schedule",
            ),
        ),
    ]
