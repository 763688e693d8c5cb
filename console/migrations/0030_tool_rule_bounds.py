import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("console", "0029_settings_within_bounds"),
    ]

    operations = [
        migrations.AlterField(
            model_name="toolrule",
            name="cache_seconds",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="For a read: reuse the result of the same arguments. Left empty: never.",
                null=True,
                validators=[
                    django.core.validators.MaxValueValidator(
                        31622400, "Give at most %(limit_value)s seconds, which is a year."
                    )
                ],
                verbose_name="cache seconds",
            ),
        ),
        migrations.AlterField(
            model_name="toolrule",
            name="max_calls",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Left empty: no limit.",
                null=True,
                validators=[django.core.validators.MaxValueValidator(2147483647)],
                verbose_name="calls per task",
            ),
        ),
    ]
