"""On PostgreSQL, a mark that changes with every commit that changes a setting. See `console.db.settings_cache`."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

TABLES = (
    *("agent", "agentkey", "argumentrule", "channel", "database", "levelchange", "mcpserver", "price"),
    *("provider", "quota", "redactionrule", "toolrule", "version", "webhookhost"),
)
STATEMENTS = [
    "CREATE TABLE console_settingsmark (only_row boolean PRIMARY KEY DEFAULT true, mark uuid NOT NULL)",
    "INSERT INTO console_settingsmark (mark) VALUES (gen_random_uuid())",
    # Volatile, so that it sees what was committed while its statement waited for a lock.
    """CREATE FUNCTION console_settings_mark() RETURNS text LANGUAGE plpgsql VOLATILE AS $$
    BEGIN RETURN (SELECT mark::text FROM console_settingsmark); END $$""",
    # A provider's pacing is no setting, and changes with every call.
    """CREATE FUNCTION console_settings_changed() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE pacing text[] := '{requests_until,tokens_until}';
    BEGIN
        IF TG_OP <> 'UPDATE' OR to_jsonb(OLD) - pacing <> to_jsonb(NEW) - pacing THEN
            UPDATE console_settingsmark SET mark = gen_random_uuid();
        END IF;
        RETURN NULL;
    END $$""",
    # Deferred, so that the mark's row is the last lock that a transaction takes.
    *(
        f"CREATE CONSTRAINT TRIGGER console_settings_changed AFTER INSERT OR UPDATE OR DELETE ON console_{table} "
        "DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION console_settings_changed()"
        for table in TABLES
    ),
]


def create(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in STATEMENTS if editor.connection.vendor == "postgresql" else ():
        editor.execute(statement)


def drop(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor == "postgresql":
        editor.execute("DROP FUNCTION console_settings_mark, console_settings_changed CASCADE")
        editor.execute("DROP TABLE console_settingsmark")


class Migration(migrations.Migration):
    dependencies = [("console", "0032_large_values")]
    operations = [migrations.RunPython(create, drop)]
