"""How large a column is, without reading it."""

from django.db.models import TextField
from django.db.models.functions import Cast, Length


def text_length(column: str) -> Length:
    """The length of its text, also for JSON."""
    return Length(Cast(column, TextField()))
