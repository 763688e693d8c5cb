"""The four roles, and the triggers that make the audit log append-only and versions immutable."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

REFUSAL = "The audit log is append-only"
FIXED = "A version is never changed"
GUARD = {
    "postgresql": [
        f"CREATE FUNCTION console_audit_guard() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END $$",
        "CREATE TRIGGER console_audit_guard BEFORE UPDATE OR DELETE ON console_auditentry FOR EACH ROW EXECUTE FUNCTION console_audit_guard()",
        f"CREATE FUNCTION console_version_guard() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{FIXED}'; END $$",
        "CREATE TRIGGER console_version_guard BEFORE UPDATE ON console_version FOR EACH ROW EXECUTE FUNCTION console_version_guard()",
    ],
    "sqlite": [
        f"CREATE TRIGGER console_audit_no_{verb} BEFORE {verb} ON console_auditentry BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
        for verb in ("update", "delete")
    ]
    + [
        f"CREATE TRIGGER console_version_no_update BEFORE UPDATE ON console_version BEGIN SELECT RAISE(ABORT, '{FIXED}'); END"
    ],
}


def create(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for name in ("viewer", "requester", "operator", "admin"):
        apps.get_model("auth", "Group").objects.get_or_create(name=name)
    for statement in GUARD[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("console", "0001_initial"), ("auth", "0012_alter_user_first_name_max_length")]
    operations = [migrations.RunPython(create)]
