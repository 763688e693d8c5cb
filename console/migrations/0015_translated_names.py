from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("console", "0014_aged_side_threads"),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="case",
            options={"ordering": ["id"], "verbose_name": "case"},
        ),
        migrations.AlterModelOptions(
            name="memory",
            options={"ordering": ["-id"], "verbose_name": "memory"},
        ),
        migrations.AlterModelOptions(
            name="version",
            options={"ordering": ["-number"], "verbose_name": "version"},
        ),
    ]
