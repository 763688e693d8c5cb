"""The environment variables that stored secrets refer to, which no project's runner may have."""

import re
from collections.abc import Iterator
from contextlib import suppress

from django.apps import apps
from django.db.models import Model

from console import vault
from console.models import Call, McpServer
from console.models.task_settings import WithSettings

_MCP_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)")
# An MCP server's settings may name these for a path. The model's key is the shell's as much as the console's: a
# graph's own client cannot be built without it.
_SHARED = re.compile(
    r"HOME|PATH|PWD|USER|LANG|TZ|TMPDIR|SSL_CERT_\w+|\w+_(PROXY|proxy)"
    r"|OPENAI_(API_KEY|API_BASE|BASE_URL|MODEL|ORG_ID|ORGANIZATION|PROJECT_ID)"
)


def secret_columns() -> Iterator[tuple[type[Model], str]]:
    """Yield each column that holds an encrypted secret or a reference to one."""
    for model in apps.get_app_config("console").get_models():
        for column in {field.name for field in model._meta.fields}.intersection(vault.secret_fields(model)):
            yield model, column


def referenced_variables() -> frozenset[str]:
    names = set[str]()
    for model, column in secret_columns():
        if issubclass(model, Call | WithSettings):  # Their secrets are never references, and they are many.
            continue
        stored = model._base_manager.filter(**{f"{column}__startswith": vault.env_reference("")})
        names.update(map(vault.referenced_variable, stored.values_list(column, flat=True)))
    for connection in McpServer.objects.filter(applied=True).values_list("connection", flat=True):
        with suppress(vault.UnreadableSecret):
            names.update(_MCP_VARIABLE.findall(vault.reveal(connection)))
    return frozenset(name for name in names if not _SHARED.fullmatch(name))
