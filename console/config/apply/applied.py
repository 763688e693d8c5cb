"""Helpers that write rows for each section of a file, and collect the changes made."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Model

from console import vault
from console.actions.configuration import configure, remove
from console.config.schema.config_file import Removable
from console.errors import Invalid, InvalidField, Refused
from console.queries.access import Actor
from console.queries.people import people
from console.server.actions.accounts import END_USERS_USERNAME


@dataclass(frozen=True)
class Change:
    path: str
    before: Any
    after: Any


@dataclass
class ApplyResult:
    actor: Actor
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def set(
        self, path: str, row: Model, given: dict[str, Any], columns: Mapping[str, str] | None = None
    ) -> None:
        """Save the values and record the changes. `columns` maps keys to differently named columns."""
        names = {key: (columns or {}).get(key, key) for key in given}
        before: dict[str, Any] = {key: getattr(row, name, None) for key, name in names.items()}
        # An empty value in the file is stored as NULL in a numeric column, and as "" in a text column.
        after = {
            key: "" if new is None and isinstance(before[key], str) else new for key, new in given.items()
        }
        try:
            configure(row, {names[key]: value for key, value in after.items()}, actor=self.actor)
        except InvalidField as error:
            key = next((key for key, name in names.items() if name == error.field), error.field)
            missing = row._state.adding and key not in given
            raise Invalid(f"{path}.{key}: {'is needed' if missing else error.cause}") from error
        for key in given:
            if before[key] != after[key]:
                display = vault.describe if key in vault.secret_fields(row) else lambda value: value
                self.changes.append(Change(f"{path}.{key}", display(before[key]), display(after[key])))

    def set_or_remove(self, path: str, row: Model, wanted: Removable, given: dict[str, Any]) -> None:
        if wanted.remove:
            self.remove(path, row)
        else:
            self.set(path, row, given)

    def check_variable(self, path: str, variable: str, check: Callable[[str], Any]) -> Any:
        """Return `check(secret)`, or None if the variable is not set here: the workers may still have it."""
        try:
            return check(vault.reveal(vault.env_reference(variable)))
        except vault.UnreadableSecret:
            self.notes.append(f"{path}: {variable} is not set here, so it was not checked. Workers need it.")
            return None
        except Invalid as error:
            raise Invalid(f"{path}: {variable}: {error}") from error

    def remove(self, path: str, row: Model) -> None:
        if row._state.adding:
            return
        self.changes.append(Change(path, str(row), None))
        with errors_at(path):
            remove(row, actor=self.actor)


def get_or_build(model_class: type[Model], **lookup: Any) -> Any:
    return model_class._default_manager.filter(**lookup).first() or model_class(**lookup)


@contextmanager
def errors_at(path: str) -> Iterator[None]:
    """Re-raise a `Refused` error as `Invalid`, prefixed with its path in the file."""
    try:
        yield
    except Refused as error:
        raise Invalid(f"{path}: {error}") from error


def find_user(path: str, name: str) -> User:
    accounts = people() | User.objects.filter(username=END_USERS_USERNAME)
    if user := accounts.filter(username=name).first():
        return user
    raise Invalid(f"{path}: There is no such user. The command `token` adds one.")
