"""Patterns for personal data and keys. Each runs in time linear in the length of the text."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import regex

from console.policy.prefilters import EVERYWHERE, AfterName, InNumber, InWord, Prefilter

SENSITIVE_FIELDS = (
    *("address", "addr", "street", "phone", "telephone", "mobile", "tel", "email", "e_mail"),
    *("ssn", "passport", "id_card", "id_number", "card_number", "cvv", "iban"),
    *("password", "secret", "api_key", "access_token", "authorization"),
    *("地址", "住址", "电话", "手机号", "邮箱", "身份证", "护照", "卡号", "密码"),
)


@dataclass(frozen=True)
class Detector:
    """If the pattern has a group named `hide`, only that is hidden."""

    mask: str
    source: str
    prefilter: Prefilter = EVERYWHERE
    validate: Callable[[str], bool] = bool

    @cached_property
    def pattern(self) -> "regex.Pattern[str]":
        return regex.compile(self.source)

    @cached_property
    def partial_pattern(self) -> "regex.Pattern[str]":
        """Never matches whole, so a partial match is the first place at which more text could matter."""
        return regex.compile(f"(?:{self.source})(*FAIL)")


def _number_pattern(*forms: str) -> str:
    """Match a form, but not within a longer number, a fraction or a hex id. `\\b` fails next to Chinese."""
    start = r"(?=[0-9+(])(?:(?<![0-9A-Fa-f]|[0-9]\.)|(?<=\\u[0-9a-f]{4}))"
    return rf"(?a){start}(?:{'|'.join(forms)})(?![0-9A-Fa-f]|\.\d)"


def _is_card_number(text: str) -> bool:
    """Apply Luhn's check, which some UnionPay cards lack. Three digits after 16 may be the security code."""
    digits = [int(character) for character in text if character.isdigit()]

    def passes_luhn(number: list[int]) -> bool:
        return (sum(number[::-2]) + sum(sum(divmod(2 * digit, 10)) for digit in number[-2::-2])) % 10 == 0

    return passes_luhn(digits) or (len(digits) >= 16 and (text.startswith("62") or passes_luhn(digits[:16])))


_BIRTH_MONTH_DAY = r"(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])"
_LOCAL = r"[\p{Latin}0-9._%+-]"  # A character of an e-mail address's local part.
_KEY_PREFIX = (
    r"sk-|sk_(?:live|test)_|rk_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|aoc_"
    r"|whsec_|hf_|AIza|A[KS]IA|LTAI|AKID"
)

DETECTORS = (
    Detector(
        "[key]",
        rf"(?a)(?<![A-Za-z0-9])(?:(?:{_KEY_PREFIX})[\w-]{{16,}}+|(?<![_-])eyJ[\w-]{{8,}}+\.[\w-]++\.[\w-]*+)",
        InWord(f"{_KEY_PREFIX}|eyJ"),
    ),
    Detector("[key]", r"(?a)[Bb]earer (?P<hide>[\w.~+/=-]{16,}+)", Prefilter("earer ")),
    Detector(
        "[key]",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[^-]++|-(?!--))*+(?:-----END [A-Z ]++-----)?",
        Prefilter("-----BEGIN "),
    ),
    Detector(
        "[e-mail]",
        rf"(?:(?<=\\[nrt])|(?<!{_LOCAL}|\\)){_LOCAL}++@(?:[\p{{Latin}}0-9-]++\.){{1,9}}[A-Za-z]{{2,}}+",
        InWord("@"),
    ),
    Detector(
        "[id number]",
        _number_pattern(
            rf"[1-8]\d{{5}}[ -]?(?:19|20)\d\d{_BIRTH_MONTH_DAY}[ -]?\d{{3}}[\dXx]",  # Chinese residents'
            rf"[1-8]\d{{7}}{_BIRTH_MONTH_DAY}\d{{3}}",  # The same, before 1999
            r"\d{3}-\d\d-\d{4}",  # US social security
        ),
        InNumber(),
    ),
    Detector(
        "[card number]",
        _number_pattern(
            r"[2-6]\d{12,18}", r"[2-6]\d{3}([ -])(?:\d{4}\1\d{4}\1\d{4}(?:\1\d{3})?|\d{6}\1\d{4,5})"
        ),
        InNumber(),
        _is_card_number,
    ),
    Detector(
        "[phone]",
        _number_pattern(
            r"\+[1-9](?:[ ()-]{0,2}\d){7,14}",
            r"(?:(?:00)?86[ -]?)?1[3-9]\d[ -]?\d{4}[ -]?\d{4}",  # Chinese mobile
            r"(?:\(0\d{2,3}\) ?|0\d{2,3}[ -])\d{3,4} ?\d{4}",  # Chinese or British, with an area code
            r"07\d{3} ?\d{6}",  # British mobile
            r"(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}",  # North American
        ),
        InNumber(),
    ),
)

_WORD_GAP = regex.compile(r"[\W_]+|(?<=\p{Ll})(?=\p{Lu})")
_QUOTED = r""""(?:[^"\\]++|\\[\s\S])*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
_BRACKETED = r"(?P<nest>[\[{](?:[^\[\]{}]++|(?&nest))*+[\]}]?)"


def split_words(name: str) -> list[str]:
    return [word for word in _WORD_GAP.split(name) if word]


def _spellings(name: str) -> str:
    return "[ _.-]?".join(map(regex.escape, split_words(name)))


def field_name_pattern(names: Iterable[str]) -> str:
    """Match the names, also as the end of a longer one: `address` in `shippingAddress`, `address_line_2`."""
    spelt = "|".join(map(_spellings, names))
    start = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z])|(?![A-Za-z]))"
    return rf"{start}(?i:(?:{spelt})(?:e?s|[ _-]?(?:number|no|line|号码?))?(?:[ _-]?[0-9])?)"


def field_detector(mask: str, names: tuple[str, ...]) -> Detector:
    """Match `"address": "…"`, `address=…` or a line `Address: …`.

    An unquoted value may hold commas, so it runs to the end of its line.
    """
    keyed = rf"""\\?["'] ?: ?(?P<hide>{_QUOTED}|{_BRACKETED}|\\[^\n]++|[^\n,}}]++)"""
    bare = rf"\*{{0,2}} ?[:=]\*{{0,2}}+ *+(?P<hide>{_QUOTED}|[^\n。]++)"
    prefilter = AfterName("[:=]", tuple(map(_spellings, names)))
    return Detector(mask, rf"{field_name_pattern(names)}(?:{keyed}|{bare})", prefilter)
