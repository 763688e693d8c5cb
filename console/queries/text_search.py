"""What the searches of tasks and of the audit log share: words, ids and ranges of time.

SQL narrows the rows down by their stored text. The words are then matched against each row as it was loaded,
which for a viewer is redacted, so that a search cannot confirm what a page would hide.
"""

import json
import re
from collections.abc import Iterable
from datetime import datetime

from django.db import connection
from django.db.models import Q
from django.utils.translation import gettext as _

from console.errors import Invalid
from console.policy import personal_data, redaction
from console.protocol import secrets
from console.queries.names import case_forms

MAX_WORDS = 10
# A task's id, whole or as pages show it.
ID = re.compile(r"[0-9a-fA-F]{8}(?:(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})?")

_WORD = re.compile(r'["“]([^"”]+)["”]|(\S+)')
_MASKS = {
    redaction.REDACTED,
    redaction.REDACTION_TIMED_OUT,
    secrets.MASK,
    *(kind.mask for kind in personal_data.DETECTORS),
}
MASK = re.compile("|".join(map(re.escape, _MASKS)))


def between(column: str, since: datetime | None, until: datetime | None) -> Q:
    if since and until and until <= since:
        raise Invalid(_("The end of the range must be later than its start."), field="until")
    return Q.create([(f"{column}__{lookup}", at) for lookup, at in (("gte", since), ("lt", until)) if at])


def split_words(text: str) -> list[str]:
    words = [phrase or word for phrase, word in _WORD.findall(text)]
    if len(words) > MAX_WORDS:
        raise Invalid(
            _("A search has at most %(most)s words. Put a phrase in quotes.") % {"most": MAX_WORDS},
            field="q",
        )
    return words


def may_contain(word: str, *, texts: Iterable[str] = (), json_texts: Iterable[str] = ()) -> Q:
    """Whether the word is in any of these columns. `json_texts` are JSON that was cast to text."""
    forms = case_forms(word)
    escaped = [json.dumps(form, ensure_ascii=connection.vendor == "sqlite")[1:-1] for form in forms]
    return Q.create(
        [
            *((f"{column}__icontains", form) for column in texts for form in forms),
            *((f"{column}__icontains", form) for column in json_texts for form in escaped),
        ],
        Q.OR,
    )


def contains_words(texts: Iterable[str], words: list[str]) -> bool:
    """Masks are removed first: a letter of "[e-mail]" would otherwise match only if the address had it."""
    text = MASK.sub("\0", "\0".join(texts)).casefold()
    return all(word.casefold() in text for word in words)
