from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("console", "0002_roles_and_audit_guard"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]
    operations = [
        migrations.AddField(
            model_name="approval",
            name="requester",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                default=0,
                on_delete=models.DO_NOTHING,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
            preserve_default=False,
        ),
        migrations.RunSQL(
            "UPDATE console_approval SET requester_id = "
            "(SELECT requester_id FROM console_task WHERE id = console_approval.task_id)",
            migrations.RunSQL.noop,
        ),
        migrations.AddIndex("approval", models.Index(fields=["requester", "id"], name="own_cards")),
        migrations.AddIndex(
            "approval", models.Index(fields=["requester", "decided_at"], name="own_decided_cards")
        ),
    ]
