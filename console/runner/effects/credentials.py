"""Finds the credentials in a request, a response or a command, by the names that they are given."""

import re
from base64 import b64decode
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from ...protocol.secrets import MASK

_ALWAYS = (
    r"(?:api|access|private|secret|subscription|auth|app|license|account)[_-]?keys?|secret|pwd|passphrase"
    r"|passw(?:or)?d(?:\d|[_-]?confirm(?:ation)?)?|credentials?|authorization|cookie|jwt|assertion"
)
# These also name short labels, such as a currency's `token`, which a person must see.
_IF_LONG = r"token|signature|session[_-]?id|(?<![a-z])(?:auth|sig|pass|appid)"
_MIN_LENGTH = 8  # Also of a value that is hidden wherever else it turns up.
_ALWAYS_NAME, _IF_LONG_NAME = (re.compile(f"(?:{names})]?$", re.IGNORECASE) for names in (_ALWAYS, _IF_LONG))
_KEY_NAME = re.compile(r"(?<!idempotency-)(?<![a-z_])(key|code)$", re.IGNORECASE)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?=.*[A-Za-z0-9]{12}|(?:.*?[a-z\d][A-Z]){3})[\w+=-]{16,}")
_MAX_FOUND = 100  # That are looked for elsewhere.
_VALUE = r"""(?P<value>(?<=")[^"\n]+|(?<=')[^'\n]+|[^\s"'&;,<>|-][^\s"'&;,<>|]*)"""
_SCHEME = "(?:Bearer|Basic|Token|Bot|Api-?Key|Key|Digest|OAuth|SSWS)"
_NAMED = re.compile(
    rf"""(?P<name>{_ALWAYS}|{_IF_LONG})["']?]?(?:[ \t]*[=:][ \t]*|>)["']?(?:{_SCHEME} )?{_VALUE}""",
    re.IGNORECASE,
)
_OPTION = re.compile(
    rf"""(?<!\S)--?[\w-]{{0,30}}?(?P<name>{_ALWAYS}|{_IF_LONG})\s+["']?{_VALUE}""", re.IGNORECASE
)
_CURL_USER = re.compile(r"""(?<!\S)-[uU]["']?[^\s:]*:(?P<value>[^\s"']+)""")  # Elsewhere it may be `-url=…`.
_EXPANSION = re.compile(r"^\$|\$[({]|`")
_UNNAMED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"://[^\s/:@]*:(?P<value>[^\s/]+)@",
        r"://(?P<value>[^\s/:@]{16,})@",
        r"\bBearer (?P<value>[\w.~+/=-]{8,})",
        r"""(?<!\S)(?:-u |--(?:proxy-)?user[ =])["']?[^\s:]*:(?!//)(?P<value>[^\s"']+)""",
        r"""\b(?:mysql\w*|mariadb|sshpass)\b.{0,200}? -p ?["']?(?P<value>[^\s"']+)""",
        r"""(?:\bcookie: |(?<!\S)(?:-b|--cookie) ["']?)(?P<value>[\w-]+=[^\s"';]*(?:; ?[\w-]+=[^\s"';]*)*)""",
        r"<(?:\w+:)?password\s[^<>]{0,300}>(?P<value>[^<]+)",
        r"\bpassword '(?P<value>[^']+)'",  # In SQL.
        r"[?&]key=(?P<value>[\w.~%-]{16,})",
        r"/bot(?P<value>\d+(?::|%3A)[\w-]{20,})",  # Telegram's.
        # Knowing the address of a webhook is all that it takes to use it.
        r"(?://hooks?\.|/(?:web)?hooks?\w*/)[^\s?]{0,300}?(?<![\w-])(?P<value>[\w-]{20,})/?(?![^\s?\"'])",
    )
]


class Credentials:
    """Each method returns its argument with credentials masked, and remembers those for `hide`."""

    def __init__(self, *, for_shell: bool = False) -> None:
        self._for_shell = for_shell
        self.found: set[str] = set()

    def in_data(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            is_secret = name.lower() == "auth" or _ALWAYS_NAME.search(name)
            return {
                key: self.in_data(item, "secret" if is_secret else str(key)) for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.in_data(item, name) for item in value]
        if isinstance(value, str) or type(value) is int:
            return self._masked(str(value)) if _is_secret(name, str(value)) else self._in_leaf(value)
        return value

    def in_pairs(self, pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        """For headers and queries."""
        return [(name, self._in_pair(name, value)) for name, value in pairs]

    def in_text(self, text: str) -> str:
        for_curl = [_CURL_USER] if "curl" in text.lower() else []
        for pattern in (*_UNNAMED, *for_curl, _NAMED, _OPTION):
            text = pattern.sub(self._in_match, text)
        return text

    def hide(self, value: Any) -> Any:
        """Mask what has been found so far, in text or JSON data."""
        long = [each for each in self.found.copy() if len(each) >= _MIN_LENGTH]
        spellings = {spell(each) for each in long for spell in (str, unquote, quote, quote_plus)}
        return _without(value, sorted(spellings, key=len, reverse=True)) if spellings else value

    def in_error(self, text: str) -> str:
        return self.hide(self.in_text(text))

    def _in_leaf(self, value: str | int) -> str | int:
        return self.in_text(value) if isinstance(value, str) else value

    def _in_pair(self, name: str, value: str) -> str:
        if not (
            _is_secret(name, value)
            or (name.lower().endswith("-key") and _KEY_NAME.search(name) and len(value) >= 2 * _MIN_LENGTH)
        ):
            return self.in_text(value)
        scheme, _, rest = value.partition(" ")
        if name.lower().endswith("cookie"):
            cookies = value.split(";")[: 1 if name.lower() == "set-cookie" else None]
            # A short one is a setting, such as a language.
            self.found.update(
                each for pair in cookies if len(each := pair.partition("=")[2]) >= 2 * _MIN_LENGTH
            )
        elif rest:
            self.found.add(rest)
        if scheme.lower() == "basic":
            with suppress(ValueError):
                self.found.add(b64decode(rest).decode().partition(":")[2])
        return self._masked(value)

    def _in_match(self, match: re.Match[str]) -> str:
        name, value = match.groupdict().get("name"), match["value"]
        # What a shell would run or look up is no credential, and a person must see it.
        if (name and not _is_secret(name, value)) or (self._for_shell and _EXPANSION.search(value)):
            return match[0]
        start, end = (at - match.start() for at in match.span("value"))
        return match[0][:start] + self._masked(value) + match[0][end:]

    def _masked(self, value: str) -> str:
        if value != MASK and len(self.found) < _MAX_FOUND:
            self.found.add(value)
        return MASK


def _is_secret(name: str, value: str) -> bool:
    if _ALWAYS_NAME.search(name):
        return bool(value)
    if _KEY_NAME.search(name):
        return _RANDOM.fullmatch(value) is not None
    return len(value) >= _MIN_LENGTH and _IF_LONG_NAME.search(name) is not None


def _without(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _without(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, secrets) for item in value]
    for secret in secrets if isinstance(value, str) else ():
        value = value.replace(secret, MASK)
    return value
