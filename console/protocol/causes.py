"""Why something happened, as codes with parameters. `policy/causes/` words them for each reader."""

from dataclasses import dataclass, field
from typing import Any

VERBATIM = "text"


@dataclass(frozen=True)
class Cause:
    """Sentences, each `{code, params}`. A parameter is text, a number, or a list of such sentences."""

    sentences: list[dict[str, Any]] = field(default_factory=list)

    def __add__(self, other: "Cause") -> "Cause":
        return Cause([*self.sentences, *other.sentences])

    def __hash__(self) -> int:
        return hash(frozenset(self.codes))

    def __bool__(self) -> bool:
        return bool(self.sentences)

    @property
    def codes(self) -> set[str]:
        return {sentence["code"] for sentence in self.sentences}


NO_CAUSE = Cause()


def because(code: str, /, **params: "str | int | Cause") -> Cause:
    data = {name: value.sentences if isinstance(value, Cause) else value for name, value in params.items()}
    return Cause([{"code": code, "params": data}])


def verbatim(text: str) -> Cause:
    """Words that are not the console's, and so stay as they are: an error's message, or a person's reason."""
    return because(VERBATIM, text=text) if text else NO_CAUSE


def stored_cause(sentences: list[dict[str, Any]] | None, english: str) -> Cause:
    """A row from before codes has only its English."""
    return Cause(sentences) if sentences else verbatim(english)
