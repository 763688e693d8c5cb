import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from console.queries.migrations import has_unapplied_migrations

MIGRATION = "from django.db import migrations\nclass Migration(migrations.Migration):\n    replaces = {}\n"


def test_a_record_from_a_later_version_is_no_missing_migration(db):
    MigrationRecorder(connection).record_applied("console", "9999_later")
    assert not has_unapplied_migrations()


@pytest.mark.parametrize("app", ["console", "axes", "sessions"])
def test_any_apps_newest_migration_is_missed(db, app):
    MigrationRecorder.Migration.objects.filter(app=app).latest("name").delete()
    assert has_unapplied_migrations()


def test_a_squashed_migration_needs_no_record_of_its_own(db, settings, tmp_path, monkeypatch):
    (folder := tmp_path / "squashed_sessions").mkdir()
    (folder / "__init__.py").touch()
    (folder / "0001_squashed.py").write_text(MIGRATION.format([("sessions", "0001_initial")]))
    monkeypatch.syspath_prepend(tmp_path)
    settings.MIGRATION_MODULES = {"sessions": folder.name}
    assert not has_unapplied_migrations()
