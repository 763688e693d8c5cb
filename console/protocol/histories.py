"""A checkpoint's long history as a tree of digests, so that a step adds little however long the history is."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping

from .keys import DIGESTS_TYPE
from .records import Blob

_MAX_LISTED = 8
_GROUP_ENDS = "012"  # The digits that end a group, which so has about five members.


def digest_of(stored: Blob) -> str:
    return hashlib.sha256(stored.data).hexdigest()[:24]


def grouped(digests: list[str], store: Callable[[Blob], str]) -> list[str]:
    """Return a short list that stands for the same messages. `store` returns a group's digest.

    Groups end where their digests say, so most are the same at the next step, even if the history is trimmed.
    """
    rest: list[str] = []
    while len(digests) > _MAX_LISTED:
        groups, start = [], 0
        for end, digest in enumerate(digests, 1):
            if digest[0] in _GROUP_ENDS and end - start > 1:
                groups.append(store(Blob(DIGESTS_TYPE, " ".join(digests[start:end]).encode())))
                start = end
        digests, rest = groups, digests[start:] + rest
    return digests + rest


def members_of(stored: Blob) -> list[str]:
    """Return nothing for a message."""
    return stored.data.decode().split() if stored.type == DIGESTS_TYPE else []


def messages_of(digests: Iterable[str], found: Mapping[str, Blob]) -> Iterator[Blob]:
    for stored in map(found.__getitem__, digests):
        yield from messages_of(members, found) if (members := members_of(stored)) else [stored]
