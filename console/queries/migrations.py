"""Whether the database's tables are those of this code."""

from collections.abc import Iterator
from importlib.util import find_spec
from pkgutil import iter_modules

from django.apps import apps
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder


def has_unapplied_migrations() -> bool:
    # A plan imports every migration. It is needed only if a file has no record, as a squashed one may not.
    if MigrationRecorder(connection).applied_migrations().keys() >= set(_migration_files()):
        return False
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def _migration_files() -> Iterator[tuple[str, str]]:
    """Yield the app's label and the name of each migration that Django's loader would import."""
    for app in apps.get_app_configs():
        package, _ = MigrationLoader.migrations_module(app.label)
        if package and (spec := find_spec(package)):
            for module in iter_modules(spec.submodule_search_locations or []):
                if not module.ispkg and module.name[0] not in "_~":
                    yield app.label, module.name
