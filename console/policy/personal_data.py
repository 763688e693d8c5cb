"""What personal data and keys look like. Each pattern takes time in proportion to the text."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import regex

FIELDS = (
    *("address", "addr", "street", "phone", "telephone", "mobile", "tel", "email", "e_mail"),
    *("ssn", "passport", "id_card", "id_number", "card_number", "cvv", "iban"),
    *("password", "secret", "api_key", "access_token", "authorization"),
    *("地址", "住址", "电话", "手机号", "邮箱", "身份证", "护照", "卡号", "密码"),
)


@dataclass(frozen=True)
class Kind:
    """If the pattern has a group named `hide`, only that is hidden."""

    mask: str
    source: str
    confirms: Callable[[str], bool] = bool

    @cached_property
    def pattern(self) -> "regex.Pattern[str]":
        return regex.compile(self.source)

    @cached_property
    def unfinished(self) -> "regex.Pattern[str]":
        """Never matches whole, so a partial match is the first place at which more text could matter."""
        return regex.compile(f"(?:{self.source})(*FAIL)")


def _number(*forms: str) -> str:
    """Not part of a longer number, a fraction or a hexadecimal id. `\\b` would not do next to Chinese."""
    start = r"(?=[0-9+(])(?:(?<![0-9A-Fa-f]|[0-9]\.)|(?<=\\u[0-9a-f]{4}))"
    return rf"(?a){start}(?:{'|'.join(forms)})(?![0-9A-Fa-f]|\.\d)"


def _is_card(text: str) -> bool:
    """By Luhn's check, which some UnionPay cards lack. Three digits after sixteen may be the security code."""
    digits = [int(character) for character in text if character.isdigit()]

    def checks(number: list[int]) -> bool:
        return (sum(number[::-2]) + sum(sum(divmod(2 * digit, 10)) for digit in number[-2::-2])) % 10 == 0

    return checks(digits) or (len(digits) >= 16 and (text.startswith("62") or checks(digits[:16])))


_BORN = r"(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])"
_LOCAL = r"[\p{Latin}0-9._%+-]"

KINDS = (
    Kind(
        "[key]",
        r"(?a)(?<![A-Za-z0-9])(?:(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|aoc_"
        r"|whsec_|hf_|AIza|A[KS]IA|LTAI|AKID)[\w-]{16,}+|(?<![_-])eyJ[\w-]{8,}+\.[\w-]++\.[\w-]*+)",
    ),
    Kind("[key]", r"(?a)[Bb]earer (?P<hide>[\w.~+/=-]{16,}+)"),
    Kind("[key]", r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[^-]++|-(?!--))*+(?:-----END [A-Z ]++-----)?"),
    Kind(
        "[e-mail]",
        rf"(?:(?<=\\[nrt])|(?<!{_LOCAL}|\\)){_LOCAL}++@(?:[\p{{Latin}}0-9-]++\.){{1,9}}[A-Za-z]{{2,}}+",
    ),
    Kind(
        "[id number]",
        _number(
            rf"[1-8]\d{{5}}[ -]?(?:19|20)\d\d{_BORN}[ -]?\d{{3}}[\dXx]",  # Chinese residents'
            rf"[1-8]\d{{7}}{_BORN}\d{{3}}",  # The same, before 1999
            r"\d{3}-\d\d-\d{4}",  # US social security
        ),
    ),
    Kind(
        "[card number]",
        _number(r"[2-6]\d{12,18}", r"[2-6]\d{3}([ -])(?:\d{4}\1\d{4}\1\d{4}(?:\1\d{3})?|\d{6}\1\d{4,5})"),
        _is_card,
    ),
    Kind(
        "[phone]",
        _number(
            r"\+[1-9](?:[ ()-]{0,2}\d){7,14}",
            r"(?:(?:00)?86[ -]?)?1[3-9]\d[ -]?\d{4}[ -]?\d{4}",  # Chinese mobile
            r"(?:\(0\d{2,3}\) ?|0\d{2,3}[ -])\d{3,4} ?\d{4}",  # Chinese or British, with an area code
            r"07\d{3} ?\d{6}",  # British mobile
            r"(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}",  # North American
        ),
    ),
)

_WORD_GAP = regex.compile(r"[\W_]+|(?<=\p{Ll})(?=\p{Lu})")
_QUOTED = r""""(?:[^"\\]++|\\[\s\S])*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
_BRACKETED = r"(?P<nest>[\[{](?:[^\[\]{}]++|(?&nest))*+[\]}]?)"


def words(name: str) -> list[str]:
    return [word for word in _WORD_GAP.split(name) if word]


def field_name(names: Iterable[str]) -> str:
    """A pattern for the names as the end of a longer one: `address` is in `shippingAddress` and `address_line_2`."""
    spelt = "|".join("[ _.-]?".join(map(regex.escape, words(name))) for name in names)
    start = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z])|(?![A-Za-z]))"
    return rf"{start}(?i:(?:{spelt})(?:e?s|[ _-]?(?:number|no|line|号码?))?(?:[ _-]?[0-9])?)"


def field_in_text(name: str) -> str:
    """`"address": "…"`, `address=…` or a line `Address: …`. A bare value may hold commas, so it ends with its line."""
    keyed = rf"""\\?["'] ?: ?(?P<hide>{_QUOTED}|{_BRACKETED}|\\[^\n]++|[^\n,}}]++)"""
    bare = rf"\*{{0,2}} ?[:=]\*{{0,2}}+ *+(?P<hide>{_QUOTED}|[^\n。]++)"
    return rf"{name}(?:{keyed}|{bare})"
