"""The stand-in's rules for memory: what it keeps, and vectors that count shared words."""

import re
import zlib

from console.demo.stand_in.chat import Reply, Request, unwrap_untrusted

_DIMENSIONS = 512
_FIRST_PERSON = re.compile(r"\b(I|my)\b|我", re.IGNORECASE)
_WORD = re.compile(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]{3,}")
_STOP_WORDS = {
    "the",
    "and",
    "are",
    "you",
    "what",
    "which",
    "have",
    "does",
    "any",
    "for",
    "我",
    "的",
    "是",
    "吗",
}


def answer(request: Request) -> Reply | None:
    if not request.system.startswith("List the lasting facts"):
        return None
    sentences = re.findall(r"[^.!?。！？\n]+[.!?。！？]?", " ".join(request.texts("user")))
    facts = [
        sentence.strip()
        for sentence in sentences
        if _FIRST_PERSON.search(sentence) and sentence[-1] not in "?？"
    ]
    return Reply("\n".join(f"- {fact}" for fact in facts) or "NONE")


def recalled_facts(request: Request) -> list[str]:
    return unwrap_untrusted(request.system.partition("## What you remember of this user")[2]).splitlines()


def vector(text: str) -> list[float]:
    counts = [0.0] * _DIMENSIONS
    for word in {word.removesuffix("s") for word in set(_WORD.findall(text.lower())) - _STOP_WORDS} or {text}:
        counts[zlib.crc32(word.encode(errors="replace")) % _DIMENSIONS] = 1
    return counts
