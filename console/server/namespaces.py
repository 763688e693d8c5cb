"""The namespaces of subgraphs, as a client expects them.

The runner gives each tool call's subgraphs a range of large numbers. LangGraph counts a node's subgraphs from 0, and
leaves the 0 out.
"""

from collections.abc import Sequence

from console.protocol.keys import SUBGRAPHS_PER_CALL


class PlainNamespaces:
    """Numbers them in the order in which they appear."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, ...], dict[str, int]] = {}

    def of(self, namespace: Sequence[str]) -> list[str]:
        plain = []
        for depth, part in enumerate(namespace):
            if not (part.isdecimal() and int(part) >= SUBGRAPHS_PER_CALL):
                plain.append(part)
                continue
            siblings = self._numbers.setdefault(tuple(namespace[:depth]), {})
            if number := siblings.setdefault(part, len(siblings)):
                plain.append(str(number))
        return plain
